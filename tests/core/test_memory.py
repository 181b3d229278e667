"""Tests of `Model.estimate_memory`."""

import random

import pytest

from wordgraft.core import Model, Settings
from wordgraft.core.state import array_names


@pytest.mark.parametrize("subwords", [False, True])
def test_memory_estimate_is_close_to_the_size_of_the_new_arrays(subwords):
    model = Model(Settings(vector_size=256, min_count=2, epochs=1, subwords=subwords), threads=1)
    words = [random.Random(seed).randbytes(6).hex() for seed in range(400)]
    model.stage_documents([(None, [words, words[:300]])])
    estimate = model.estimate_memory()
    model.run_update()

    sizes = {name: patch.values.nbytes for name, patch in model.create_checkpoint().arrays.items()}
    snapshot_arrays = (
        array_names.SERVED_VECTORS,
        array_names.OUTPUT_WEIGHTS,
        array_names.NGRAM_WEIGHTS,
    )
    allocated = sum(sizes.values()) + sum(sizes[name] for name in snapshot_arrays)
    assert 0.9 * allocated < estimate <= allocated
    assert model.estimate_memory() == 0
