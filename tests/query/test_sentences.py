import numpy as np
import pytest

from tests.query.snapshots import build_snapshot, make_clustered_vectors
from wordgraft.core import Events, InvalidInput, UnknownWord
from wordgraft.core.query import sentences
from wordgraft.core.state import array_names
from wordgraft.core.state.delta import Patch, StateDelta
from wordgraft.core.text.ngrams import compute_ngram_buckets
from wordgraft.core.text.strings import pack_strings

WORDS = ["the", "otter", "swims", "new", "york", "new_york", "york_otter", "gone"]
MATRIX, COUNTS = make_clustered_vectors(8, 12), np.array([9000, 20, 8, 300, 30, 25, 5, 0])
VECTORS = build_snapshot(WORDS, MATRIX, COUNTS)


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(sentences, "_BLOCK_ELEMENTS", 24)


def compute_sif_vector(words):
    frequencies = COUNTS / COUNTS.sum()
    weighted_vectors = MATRIX * (1e-3 / (1e-3 + frequencies))[:, None]
    common_component = frequencies @ weighted_vectors
    mean = weighted_vectors[[WORDS.index(word) for word in words]].mean(axis=0)
    residual = mean - common_component * (mean @ common_component) / (
        common_component @ common_component
    )
    return residual / np.linalg.norm(residual)


def test_sentence_vectors_match_sif_reference():
    texts = ["The otter, the unheard gone otter!", ["new", "york"], b"swims"]
    expected = [
        compute_sif_vector(words) for words in (["the", "otter"] * 2, ["new", "york"], ["swims"])
    ]
    np.testing.assert_allclose(VECTORS.sentence_vectors(texts), expected, atol=1e-6)
    assert VECTORS.text_similarity(*texts[:2]) == pytest.approx(expected[0] @ expected[1], abs=1e-6)


def test_phrases_merge_left_to_right_within_each_text():
    vectors = build_snapshot(WORDS, MATRIX, COUNTS, phrases=True)
    expected = [
        compute_sif_vector(["new_york", "otter", "new"]),
        compute_sif_vector(["york", "the", "york_otter"]),
    ]
    results = vectors.sentence_vectors(["New York otter new", "york the york otter"])
    np.testing.assert_allclose(results, expected, atol=1e-6)


def test_exact_vocabulary_matches_take_precedence_over_tokenization():
    vectors = build_snapshot(["SKU-7a", "c++", "c", "sku", "otter"], MATRIX[:5])
    results = vectors.sentence_vectors(["Otter/otter SKU-7a, (c++) C-sku"])
    tokens = ["otter", "otter", "SKU-7a", "c++", "c", "sku"]
    assert np.array_equal(results, vectors.sentence_vectors([tokens]))


@pytest.mark.parametrize("text", ["", "...", "nothing gone", []])
def test_text_without_known_words_raises_invalid_input(text):
    with pytest.raises(InvalidInput, match="index 1 has no known word"):
        VECTORS.sentence_vectors(["otter", text])


def test_single_word_vocabulary_produces_unit_vector():
    assert build_snapshot(["a"], [[0, 2]]).sentence_vectors(["a"]).tolist() == [[0, 1]]


def test_nearest_documents_are_ranked_across_batches():
    batches = [
        ([7, 8, 9], ["new york", "nothing", "the otter swims"]),
        ([], []),
        ([20, 21], [Events(["swims", "otter"], [0, 1]), ["the"]]),
    ]
    results = VECTORS.nearest_documents("otter swims", batches)
    assert [key for key, _ in results[:2]] == [20, 9] and len(results) == 4
    assert dict(results)[7] == pytest.approx(
        VECTORS.text_similarity("otter swims", "new york"), abs=1e-6
    )
    assert VECTORS.nearest_documents("otter swims", batches, topn=1) == [(20, pytest.approx(1))]


def test_oov_vector_averages_allocated_ngram_rows():
    buckets, _ = compute_ngram_buckets(*pack_strings([b"otters"]), 3, 6, 2_000_000)
    extra_arrays = {array_names.NGRAM_BUCKETS: buckets[:2], array_names.NGRAM_WEIGHTS: MATRIX[:2]}
    old_snapshot = build_snapshot(WORDS, MATRIX, COUNTS, extra_arrays=extra_arrays, subwords=True)
    patches = {
        array_names.NGRAM_BUCKETS: Patch(3, np.array([2]), buckets[2:3]),
        array_names.NGRAM_WEIGHTS: Patch(3, np.array([2]), MATRIX[2:3]),
    }
    new_snapshot = old_snapshot.apply_changes(StateDelta(old_snapshot.metadata, patches, False))
    np.testing.assert_allclose(old_snapshot["Otters"], MATRIX[:2].mean(axis=0), 1e-5)
    np.testing.assert_allclose(new_snapshot["otters"], MATRIX[:3].mean(axis=0), 1e-5)
    assert new_snapshot.most_similar("otters") == new_snapshot.similar_by_vector(
        new_snapshot["otters"]
    )
    assert new_snapshot.entry("otters")[1] == 0 and new_snapshot.sentence_vectors(["otters"]).any()
    with pytest.raises(UnknownWord):
        new_snapshot["zzz"]
