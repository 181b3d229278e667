"""Tests word queries, with gensim's `KeyedVectors` as the reference implementation."""

import tracemalloc

import numpy as np
import pytest

from tests.query.snapshots import (
    assert_results_close,
    build_keyed_vectors,
    build_snapshot,
    make_clustered_vectors,
    make_words,
)
from wordgraft.core import InvalidInput, UnknownWord
from wordgraft.core.query import neighbors
from wordgraft.core.vectors import Filter, Query, insights

WORDS, MATRIX = make_words(2000), make_clustered_vectors(2000, 30)
VECTORS = build_snapshot(WORDS, MATRIX)
QUERY_VECTOR = np.linspace(-1, 1, 30, dtype=np.float32)


@pytest.fixture(scope="module")
def gensim_vectors():
    return build_keyed_vectors(WORDS, MATRIX)


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("w1", []),
        (["w1", "w2"], ["w3"]),
        ([], ["w3"]),
        ([("w1", 2.5), ("w2", -0.5)], []),
        ([QUERY_VECTOR], []),
        ([QUERY_VECTOR, "w7"], ["w8"]),
        ([(QUERY_VECTOR, 0.1), "w7"], []),
    ],
)
def test_most_similar_matches_gensim(positive, negative, gensim_vectors):
    assert_results_close(
        VECTORS.most_similar(positive, negative), gensim_vectors.most_similar(positive, negative)
    )


def test_weighted_negative_term_is_subtracted(gensim_vectors):
    assert_results_close(
        VECTORS.most_similar("w1", [("w2", 0.3)]), gensim_vectors.most_similar(["w1", ("w2", -0.3)])
    )


def test_3cosadd_and_3cosmul_analogies_match_gensim(monkeypatch, gensim_vectors):
    monkeypatch.setattr(neighbors, "_COSMUL_BLOCK_ROWS", 300)
    assert_results_close(
        VECTORS.analogy("w1", "w2", "w3"), gensim_vectors.most_similar(["w2", "w3"], ["w1"])
    )
    expected = gensim_vectors.most_similar_cosmul(["w2", "w3"], ["w1"])
    assert_results_close(VECTORS.analogy("w1", "w2", "w3", method="3cosmul"), expected)
    assert_results_close(
        VECTORS.most_similar_cosmul([("w2", 2)], "w1"),
        gensim_vectors.most_similar_cosmul(["w2"] * 2, "w1"),
    )


def test_lookups_and_similarities_match_gensim(gensim_vectors):
    assert np.array_equal(VECTORS["w5"], gensim_vectors["w5"])
    np.testing.assert_allclose(
        VECTORS.get_vector("w5", True), gensim_vectors.get_vector("w5", True), 1e-6
    )
    assert VECTORS.distance("w1", "w2") == pytest.approx(
        gensim_vectors.distance("w1", "w2"), abs=1e-6
    )
    word_sets = WORDS[:3], WORDS[5:9]
    assert VECTORS.n_similarity(*word_sets) == pytest.approx(
        gensim_vectors.n_similarity(*word_sets), abs=1e-6
    )
    assert_results_close(
        VECTORS.similar_by_vector(QUERY_VECTOR), gensim_vectors.similar_by_vector(QUERY_VECTOR)
    )
    for start in range(20):
        words = WORDS[start : start + 5]
        assert VECTORS.doesnt_match(words) == gensim_vectors.doesnt_match(words)


@pytest.mark.parametrize("method", ["3cosadd", "3cosmul"])
@pytest.mark.parametrize(
    ("options", "predicate"),
    [
        ({"restrict_vocab": 500}, lambda word, _: int(word[1:]) < 500),
        ({"restrict_vocab": 4}, lambda word, _: int(word[1:]) < 4),
        ({"prefix": "W1"}, lambda word, _: word.startswith("w1")),
        ({"prefix": "x"}, lambda word, _: False),
        ({"allow": ["w1", "W9", "w77", "absent"]}, lambda word, _: word in ("w9", "w77")),
        ({"allow": []}, lambda word, _: False),
        ({"deny": WORDS[::2]}, lambda word, _: int(word[1:]) % 2),
        ({"min_score": 0.9}, lambda _, score: score >= 0.9),
        ({"prefix": "w3", "min_score": 0.6}, lambda word, score: word[1] == "3" and score >= 0.6),
    ],
)
def test_filtered_search_matches_post_filtering(options, predicate, method):
    unfiltered = VECTORS.most_similar("w1", topn=2000, method=method)
    expected = [entry for entry in unfiltered if predicate(*entry)][:150]
    assert VECTORS.most_similar("w1", topn=150, method=method, **options) == expected


def test_batch_search_matches_individual_queries():
    queries = [
        Query("w1"),
        Query(["w1", "w2", QUERY_VECTOR], ["w3"]),
        Query("w4", topn=3, filter=Filter(prefix="w5")),
        Query("w4", "w4"),
        Query(["w5", "w6"], "w7", method="3cosmul"),
        Query("w9"),
    ]
    results = VECTORS.search(queries)
    assert results == [VECTORS.search([query])[0] for query in queries]
    assert list(map(len, results)) == [10, 10, 3, 0, 10, 10]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (Query(), "at least one"),
        (Query([[1.0, 2.0]]), "2 numbers"),
        (Query([QUERY_VECTOR * np.nan]), "finite"),
        (Query([("w1", 1e300)]), "finite"),
        (Query("w1", topn=0), "topn"),
        (Query("w1", method="other"), "method"),
    ],
)
def test_invalid_query_raises_invalid_input(query, message):
    with pytest.raises(InvalidInput, match=message):
        VECTORS.search([query])


def test_similarity_is_independent_of_vector_norm():
    vectors = build_snapshot(["elm", "oak", "big"], [[1, 0], [1, 0.1], [50, 50]])
    assert [word for word, _ in vectors.most_similar("elm")] == ["oak", "big"]
    assert all(VECTORS.similarity(word, word) == 1 for word in WORDS[:200])


def test_zero_vector_produces_finite_scores():
    vectors = build_snapshot(["void", "elm", "oak"], [[0, 0], [1, 0], [1, 1]])
    assert_results_close(vectors.most_similar("elm"), [("oak", 0.70711), ("void", 0)])
    assert vectors.most_similar("void") == [] and vectors.similarity("void", "elm") == 0
    assert np.isfinite([score for _, score in vectors.most_similar_cosmul("void", "elm")]).all()


def test_lookup_prefers_exact_match_to_normalized_form():
    words = ["SKU-7a", "sku-7a", "maple", "café", "don't", "new_york", "ice tea"]
    vectors = build_snapshot(words, np.eye(7), phrases=True)
    spellings = ["SKU-7a", "Sku-7A", "Maple", "cafe\u0301", "don’t", "New  York", "Ice Tea"]
    assert [vectors.entry(word)[0] for word in spellings] == words
    assert "Maple" not in build_snapshot(words, np.eye(7), lowercase=False)


def test_pagination_sorts_by_count_and_filters_by_prefix():
    vectors = build_snapshot(["ash", "año", "elm", "alder", "aspen"], np.eye(5), [5, 9, 7, 0, 6])
    assert vectors.page() == ([("año", 9), ("elm", 7), ("aspen", 6), ("ash", 5)], 4)
    assert vectors.page("A", offset=1, limit=1) == ([("aspen", 6)], 3)


def capture_unknown_word_error(word):
    words = ["government", "governments", "movement", "привет", "cat", "governmant", "cot"]
    vectors = build_snapshot(
        words, np.eye(7), [9, 50, 9, 9, 6, 0, 8], rare_tokens=[("governmint", 2)]
    )
    with pytest.raises(UnknownWord) as exc_info:
        vectors[word]
    return exc_info.value


@pytest.mark.parametrize(
    ("spelling", "expected_suggestions"),
    [
        ("Goverment", ["government", "governments", "movement"]),
        ("govenrment", ["government", "governments"]),
        ("пирвет", ["привет"]),
        ("cut", ["cot", "cat"]),
        ("dog", []),
        ("", []),
        ("\ud800" * 2000, []),
    ],
    ids=ascii,
)
def test_unknown_word_error_suggests_similar_spellings(spelling, expected_suggestions):
    assert capture_unknown_word_error(spelling).suggestions == expected_suggestions


def test_rare_word_count_is_omitted_if_reveal_count_is_false():
    rare_error, unseen_error = (
        capture_unknown_word_error("Governmint"),
        capture_unknown_word_error("Governmunt"),
    )
    assert "seen 2 times, needs 5" in str(rare_error)
    assert rare_error.describe(reveal_count=False) == str(unseen_error).replace("munt", "mint")


def test_unknown_word_queries_do_not_leak_memory():
    vectors = build_snapshot(["elm"], [[1]])

    def measure_query_memory(indices):
        for index in indices:
            with pytest.raises(UnknownWord):
                vectors.most_similar(f"Word {index}")
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    bytes_before, bytes_after = (
        measure_query_memory(range(1000)),
        measure_query_memory(range(1000, 3000)),
    )
    tracemalloc.stop()
    assert bytes_after - bytes_before < 50_000


def test_drift_reports_neighbor_changes_and_distance():
    old_snapshot = build_snapshot(["bank", "river", "money"], [[1, 0], [1, 0.1], [0, 1]])
    new_snapshot = build_snapshot(
        ["bank", "river", "money", "loan"], [[0, 1], [1, 0.1], [0, 1], [0.1, 1]]
    )
    drift = insights.drift(old_snapshot, new_snapshot, "bank", topn=2)
    assert (drift.entered, drift.left, drift.overlap, drift.distance) == (
        ["loan"],
        ["river"],
        0.5,
        1,
    )
    new_word_drift = insights.drift(old_snapshot, new_snapshot, "loan")
    assert (new_word_drift.before, len(new_word_drift.after), new_word_drift.distance) == (
        [],
        3,
        None,
    )
    with pytest.raises(UnknownWord):
        insights.drift(old_snapshot, new_snapshot, "moon")


def test_word_map_preserves_distance_ratios_of_coplanar_vectors():
    angles = np.array([0, 0.2, 0.5, 1.5])
    planar_vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    points = insights.word_map(
        build_snapshot(make_words(4), planar_vectors @ [[0.6, 0, 0.8], [0, 1, 0]]), "W0"
    )
    assert [point.word for point in points] == make_words(4)
    coordinates = np.array([(point.x, point.y) for point in points])
    ratios = np.linalg.norm(coordinates[1:] - coordinates[0], axis=1) / np.linalg.norm(
        planar_vectors[1:] - planar_vectors[0], axis=1
    )
    np.testing.assert_allclose(ratios, ratios[0], 1e-5)
    assert insights.word_map(build_snapshot(["a"], [[1]])) == [insights.Point("a", None, 0, 0)]
