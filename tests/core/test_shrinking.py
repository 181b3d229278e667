"""An update scales each row by a power of the ratio of its old and new counts."""

import numpy as np
import pytest

from tests.core.models import (
    compute_tree_codes,
    copy_arrays,
    create_small_model,
    generate_documents,
)
from wordgraft.core.state import array_names
from wordgraft.core.training import hyperparameters
from wordgraft.core.training.passes import PassRunner


def update_without_training(monkeypatch, **settings):
    """Return a model, and its arrays before and after an update that has no new word and no SGD."""
    model = create_small_model(epochs=5, tree_slack=1, **settings)
    model.update(generate_documents(200))
    before = copy_arrays(model)
    monkeypatch.setattr(PassRunner, "train_incrementally", lambda *_: None)
    model.update(generate_documents(20, seed=1, topics=[0, 1]))
    return model, before, copy_arrays(model)


@pytest.mark.parametrize("objective", ["hierarchical", "negative"])
def test_each_row_is_scaled_by_its_count_ratio(objective, monkeypatch):
    model, before, after = update_without_training(
        monkeypatch, architecture="cbow", objective=objective
    )
    old, new = before[array_names.WORD_WEIGHTS], after[array_names.WORD_WEIGHTS]
    count_ratios = {array_names.TRAINED_VECTORS: old / new, array_names.OUTPUT_WEIGHTS: old / new}
    if objective == "hierarchical":
        descendants = [
            list(left | right) for _, (left, right) in sorted(compute_tree_codes(model)[1].items())
        ]
        count_ratios[array_names.OUTPUT_WEIGHTS] = np.array(
            [old[rows].sum() / new[rows].sum() for rows in descendants]
        )
    for name, ratio in count_ratios.items():
        assert ratio.min() < 0.8 and ratio.max() == 1
        expected = before[name] * ratio[:, None] ** hyperparameters.POOLED_SHRINKAGE_EXPONENT
        np.testing.assert_allclose(after[name], expected, rtol=1e-5)
    assert np.array_equal(after[array_names.SERVED_VECTORS], before[array_names.SERVED_VECTORS])


def test_rows_do_not_shrink_without_rehearsal(monkeypatch):
    _, before, after = update_without_training(monkeypatch, rehearsal=False)
    assert np.array_equal(after[array_names.TRAINED_VECTORS], before[array_names.TRAINED_VECTORS])
