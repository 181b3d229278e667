"""Tests of behavior that is specific to one architecture or setting."""

import io

import numpy as np
import pytest

from tests.core.models import compute_purity, copy_arrays, create_small_model, generate_documents
from wordgraft.core import Events
from wordgraft.core.formats import export, read_vectors
from wordgraft.core.state import array_names


def insert_pair(documents, pair, interval):
    return [
        words[:5] + pair + words[5:] if i % interval == 0 else words
        for i, words in enumerate(documents)
    ]


def test_phrase_is_added_at_min_count_and_removed_after_withdrawal():
    model = create_small_model(phrases=True, epochs=2)
    model.update(generate_documents(300) + [["a0", "new", "york"]] * 4)
    assert "new_york" not in model.vectors
    assert "new_york" in model.update([["a1", "new", "york", "a2"]]).added_words
    np.testing.assert_array_equal(model.vectors["new york"], model.vectors["new_york"])
    model.withdraw_documents([300, 301])
    model.run_update()
    assert "new_york" not in model.vectors


def test_incremental_updates_detect_the_same_phrases_as_one_batch():
    documents = insert_pair(
        insert_pair(generate_documents(900), ["new", "york"], 9), ["ice", "age"], 50
    )
    batch, stream = (create_small_model(phrases=True, epochs=1) for _ in range(2))
    batch.update(documents)
    for start in range(0, 900, 30):
        stream.update(documents[start : start + 30])
    for model in (batch, stream):
        assert {word for word in model.vectors if "_" in word} == {"new_york", "ice_age"}


def test_noise_table_tracks_counts_without_a_rebuild():
    model = create_small_model(objective="negative", epochs=1)
    model.update(generate_documents(500))
    noise = model._pipeline.tables.noise.entries
    initial_entries = noise.array.copy()
    for _ in range(10):
        model.update([["a0"] * 50 + ["fresh"] * 10])
    np.testing.assert_array_equal(noise.array[: len(initial_entries)], initial_entries)
    expected = copy_arrays(model)[array_names.WORD_COUNTS] ** 0.75
    np.testing.assert_allclose(
        np.bincount(noise.array) / len(noise), expected / expected.sum(), rtol=0.02
    )


def test_misspelled_word_is_nearest_to_its_correct_spelling():
    names = {"a0": "government", "b0": "waterfall"}
    model = create_small_model(subwords=True)
    model.update([[names.get(word, word) for word in words] for words in generate_documents(600)])
    assert "goverrnment" not in model.vectors.index_to_key
    assert model.vectors.most_similar("goverrnment")[0].word == "government"


def test_half_life_speeds_up_adaptation_to_a_new_meaning():
    swap = {"a0": "b0", "b0": "a0"}
    swapped = [
        [swap.get(word, word) for word in words] for words in generate_documents(1500, seed=1)
    ]
    similarity_gaps = {}
    for half_life in (None, 4000):
        model = create_small_model(half_life=half_life, sample=0, epochs=5)
        model.update(generate_documents(4000))
        for start in range(0, len(swapped), 100):
            model.update(swapped[start : start + 100])
            model.rehearse()
        similarity_gaps[half_life] = model.vectors.similarity(
            "a0", "b1"
        ) - model.vectors.similarity("a0", "a1")
    assert similarity_gaps[4000] > max(0.3, similarity_gaps[None] + 0.1)


def test_time_aware_attention_learns_short_and_long_time_gaps():
    """An acute code's context has the same time. A chronic code's is 3 to 8 hours away."""
    generator, documents = np.random.default_rng(0), []
    for _ in range(3000):
        acute, chronic, event_hour = (
            generator.integers(6),
            generator.integers(6),
            generator.integers(8, 16),
        )
        events = [(f"acute{acute}", event_hour), (f"chronic{chronic}", event_hour)]
        events += [(f"sign{acute}{suffix}", event_hour) for suffix in "xy"]
        events += [
            (
                f"trace{chronic}{suffix}",
                event_hour + generator.choice([-1, 1]) * generator.integers(3, 9),
            )
            for suffix in "xyz"
        ]
        documents.append(Events([code for code, _ in events], [60.0 * hour for _, hour in events]))
    model = create_small_model(architecture="time-aware", time_scope=8, sample=0, epochs=10)
    model.update(documents)

    def compute_attention_ratio(code):
        gaps, weights = model.vectors.attention(code)
        return weights[gaps == 0].sum() / weights[abs(gaps) >= 3].mean()

    assert min(compute_attention_ratio(f"acute{i}") for i in range(6)) > 2
    assert max(compute_attention_ratio(f"chronic{i}") for i in range(6)) < 0.5


def test_new_basket_item_is_predicted_before_rehearsal():
    model = create_small_model(window="document", sample=0, epochs=10)
    model.update(generate_documents(600, length=4))
    model.update([["a0", "a1", "SKU-9"], ["a1", "SKU-9", "a2"]] * 20)
    assert "SKU-9" in dict(model.vectors.predict(["a0", "a1"], topn=10))
    assert "SKU-9" not in dict(model.vectors.predict(["b0", "b1"], topn=10))


@pytest.mark.parametrize("objective", ["hierarchical", "negative"])
def test_imported_model_learns_new_words_and_preserves_unposted_vectors(objective):
    source = create_small_model(sample=0, epochs=10)
    source.update(generate_documents(600))
    model = create_small_model(objective=objective, sample=0, epochs=10)
    model.import_vectors(
        read_vectors(io.BytesIO(b"".join(export(source.vectors, "word2vec-binary"))))
    )
    documents = generate_documents(300, topics=range(4))
    model.update([["anew" if word == "a0" else word for word in words] for words in documents])
    model.rehearse()
    assert compute_purity(model.vectors, ["anew", "a1", "b1", "h1"]) == 1
    np.testing.assert_array_equal(model.vectors["h1"], source.vectors["h1"])
