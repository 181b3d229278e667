"""Checks the CPU kernel's gradients for the windows and outputs that it samples at random."""

import numpy as np
import pytest

from tests.core.models import compute_tree_codes, format_settings_id
from tests.core.reference import (
    REFERENCE_SETTINGS,
    TOKENS,
    Example,
    Reference,
    create_reference_model,
    create_request,
    trace_path,
)


def read_example(worker, center):
    """Return the example that `worker` last trained at position `center`."""
    positions, block = worker.positions, worker.block
    window = np.arange(positions.window_first[center], positions.window_last[center] + 1)
    return Example(center, window[window != center], block.rows[center, : block.counts[center]])


@pytest.mark.parametrize("settings", REFERENCE_SETTINGS, ids=format_settings_id)
def test_update_matches_finite_differences(settings):
    model = create_reference_model(settings)
    backend, request = model._pipeline._cpu_backend, create_request(model)
    reference = Reference(model.settings, request)
    backend.train_spans(request)

    (worker,) = backend._workers
    reference.rows = worker.span.rows[: len(TOKENS)]  # A basket has been shuffled.
    reference.assert_update_matches([read_example(worker, i) for i in range(len(TOKENS))])


def test_path_labels_are_the_reversed_tree_codes():
    model = create_reference_model({})
    targets = create_request(model).targets
    for row, code in compute_tree_codes(model)[0].items():
        assert "".join(map(str, trace_path(targets, row).values())) == code[::-1]
