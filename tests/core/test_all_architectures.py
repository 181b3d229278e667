"""Tests that run for every valid combination of architecture, objective and input options."""

import numpy as np
import pytest

from tests.core.models import (
    ALL_SETTINGS,
    adapt_documents,
    compute_purity,
    copy_arrays,
    create_small_model,
    format_settings_id,
    generate_documents,
)
from wordgraft.core import Model
from wordgraft.core.formats import export
from wordgraft.core.state.delta import StateDelta, merge_deltas

pytestmark = pytest.mark.parametrize("settings", ALL_SETTINGS, ids=format_settings_id)


def train_model(settings):
    model = create_small_model(epochs=10, sample=0, **settings)
    model.update(adapt_documents(generate_documents(600, topics=range(7)), settings))
    return model


def test_update_learns_new_words_and_preserves_existing_ones(settings):
    model = train_model(settings)
    existing_words = [f"{letter}{number}" for letter in "abcdefg" for number in range(3)]
    assert compute_purity(model.vectors, existing_words) > 0.9
    report = model.update(adapt_documents(generate_documents(90, topics=[7]), settings))
    model.rehearse()
    assert report.new_words >= 12 and model.rehearsal_owed == 0
    assert compute_purity(model.vectors, ["h0", "h1", "h2"]) > 0.9
    assert compute_purity(model.vectors, existing_words) > 0.9
    assert {word[0] for word, _ in model.vectors.predict(["h1", "h2", "h3"], topn=3)} == {"h"}
    assert b"".join(export(model.vectors, "word2vec")).count(b"\n") == len(model.vectors) + 1


def test_each_delta_chain_prefix_reproduces_its_state(settings, tmp_path):
    model, chain, states = create_small_model(epochs=2, **settings), [], []
    model.update(
        adapt_documents([[f"word{number}", "a0", "a1"] for number in range(900)], settings)
    )
    for seed in range(4):
        with (tmp_path / "delta").open("wb") as file:
            model.take_delta().write(file)
        chain.append(StateDelta.read((tmp_path / "delta").read_bytes()))
        states.append(copy_arrays(model))
        model.update(adapt_documents([["a0", f"new{seed}", "a1"]], settings))
        model.rehearse()
    assert not chain[-1].is_checkpoint
    for length, state in enumerate(states, 1):
        merged = merge_deltas(chain[:length]).arrays
        for name, values in state.items():
            np.testing.assert_array_equal(merged[name].values, values, name)


def test_loaded_model_continues_training(settings, tmp_path):
    model = train_model(settings)
    model.save(tmp_path)
    loaded = Model.load(tmp_path, threads=1)
    assert loaded.vectors.most_similar("a0") == model.vectors.most_similar("a0")
    loaded.update(
        adapt_documents([["b0", "b1", "fresh", "b2", "b3"]] * 4 + [["fresh", "b4", "b5"]], settings)
    )
    loaded.rehearse()
    assert loaded.vectors.most_similar("fresh")[0].word[0] in "bf"
