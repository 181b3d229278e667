"""Compares predictions with probabilities computed over the entire vocabulary."""

import numpy as np
import pytest

from tests.query.snapshots import assert_results_close, build_snapshot, make_words
from wordgraft.core import InvalidInput
from wordgraft.core.state import array_names

WORD_COUNT, VECTOR_SIZE = 700, 6
WORDS = make_words(WORD_COUNT)
_rng = np.random.default_rng(0)
INPUT_WEIGHTS, OUTPUT_WEIGHTS = _rng.normal(size=(2, WORD_COUNT, VECTOR_SIZE)).astype(np.float32)
BIAS, POSITION_WEIGHTS = (
    np.float32(_rng.normal(size=WORD_COUNT)),
    np.float32(_rng.normal(size=(4, VECTOR_SIZE))),
)
COUNTS = _rng.integers(5, 500, WORD_COUNT) * (np.arange(WORD_COUNT) % 7 != 6)
TEXT, CONTEXT_ROWS = "w0 W1 unheard w2 _, w3.", [1, 2, 3]


def build_random_tree():
    subtree_roots, children = [~row for row in range(WORD_COUNT)], []
    while len(subtree_roots) > 1:
        children.append([subtree_roots.pop(_rng.integers(len(subtree_roots))) for _ in range(2)])
        subtree_roots.append(len(children) - 1)
    return np.int32(children)


TREE_CHILDREN = build_random_tree()


def build_predictor(extra_arrays=None, **settings):
    extra_arrays = {
        array_names.OUTPUT_WEIGHTS: OUTPUT_WEIGHTS,
        array_names.TREE_CHILDREN: TREE_CHILDREN,
    } | (extra_arrays or {})
    return build_snapshot(
        WORDS,
        INPUT_WEIGHTS,
        COUNTS,
        extra_arrays=extra_arrays,
        tree_root=WORD_COUNT - 2,
        **({"window": 2} | settings),
    )


def compute_tree_probabilities(hidden):
    probabilities, stack = np.zeros(WORD_COUNT), [(WORD_COUNT - 2, 1.0)]
    while stack:
        node, probability = stack.pop()
        if node < 0:
            probabilities[~node] = probability
        else:
            right_probability = 1 / (1 + np.exp(-np.float64(hidden @ OUTPUT_WEIGHTS[node])))
            stack += zip(
                TREE_CHILDREN[node],
                (probability * (1 - right_probability), probability * right_probability),
                strict=True,
            )
    return probabilities


def compute_softmax(scores):
    weights = np.exp(np.float64(scores)) * COUNTS**0.75
    return weights / weights.sum()


def select_top_k(probabilities, k, excluded_rows=()):
    rows = [row for row in np.argsort(-probabilities) if COUNTS[row] and row not in excluded_rows]
    return [(WORDS[row], probabilities[row]) for row in rows[:k]]


@pytest.mark.parametrize("k", [1, 10, 1000])
def test_tree_search_matches_exhaustive_top_k(k):
    assert_results_close(
        build_predictor().predict("w2 _", k),
        select_top_k(compute_tree_probabilities(INPUT_WEIGHTS[2]), k),
    )
    cbow_probabilities = compute_tree_probabilities(INPUT_WEIGHTS[CONTEXT_ROWS].mean(axis=0))
    assert_results_close(
        build_predictor(architecture="cbow").predict(TEXT, k), select_top_k(cbow_probabilities, k)
    )


def test_skipgram_sums_centered_context_vectors():
    mean_input = np.average(INPUT_WEIGHTS, axis=0, weights=COUNTS)
    expected = compute_softmax(
        OUTPUT_WEIGHTS
        @ (mean_input + (INPUT_WEIGHTS[CONTEXT_ROWS] - mean_input).sum(axis=0) / 3**0.6)
    )
    assert_results_close(
        build_predictor(objective="negative").predict(TEXT), select_top_k(expected, 10)
    )


def test_vlbl_applies_position_weights_and_bias():
    vectors = build_predictor(
        {array_names.OUTPUT_BIAS: BIAS, array_names.POSITION_WEIGHTS: POSITION_WEIGHTS},
        architecture="vlbl",
    )
    hidden = (INPUT_WEIGHTS[CONTEXT_ROWS] * POSITION_WEIGHTS[:3]).mean(axis=0)
    assert_results_close(
        vectors.predict(TEXT), select_top_k(compute_softmax(OUTPUT_WEIGHTS @ hidden + BIAS), 10)
    )


@pytest.mark.parametrize("objective", ["hierarchical", "negative"])
def test_document_window_excludes_input_items(objective):
    vectors = build_predictor(window="document", architecture="cbow", objective=objective)
    hidden = INPUT_WEIGHTS[:6].mean(axis=0)
    expected = (
        compute_softmax(OUTPUT_WEIGHTS @ hidden)
        if objective == "negative"
        else compute_tree_probabilities(hidden)
    )
    results = vectors.predict(WORDS[:6], 1000)
    assert_results_close(results[:20], select_top_k(expected, 20, excluded_rows=range(6)))
    assert len(results) == len(vectors) - 6


def test_gap_marker_sets_target_position_and_defaults_to_end():
    vectors = build_predictor({array_names.POSITION_WEIGHTS: POSITION_WEIGHTS}, architecture="vlbl")
    assert vectors.predict("w1 w2") == vectors.predict("w1 w2 _") != vectors.predict("_ w1 w2")
    assert vectors.predict(["w1", "_", "W2"]) == vectors.predict("a_b w1 _ w2")


@pytest.mark.parametrize(("text", "message"), [("w1 _ w2 _", "one gap"), ("no _ such", "No word")])
def test_invalid_context_raises_invalid_input(text, message):
    with pytest.raises(InvalidInput, match=message):
        build_predictor().predict(text)


def test_document_window_accepts_text_or_token_list():
    items = [f"SKU-{row}" for row in range(WORD_COUNT)]
    extra_arrays = {array_names.OUTPUT_WEIGHTS: OUTPUT_WEIGHTS}
    vectors = build_snapshot(
        items, INPUT_WEIGHTS, extra_arrays=extra_arrays, window="document", objective="negative"
    )
    assert vectors.predict("SKU-1, SKU-2") == vectors.predict(["SKU-1", "SKU-2"])


def test_predict_rejects_imported_vectors():
    with pytest.raises(InvalidInput, match="imported"):
        build_snapshot(WORDS, INPUT_WEIGHTS).predict("w1")


def test_attention_returns_softmax_weights_and_requires_time_aware_model():
    extra_arrays = {
        array_names.ATTENTION_SCORES: INPUT_WEIGHTS[:, :3],
        array_names.ATTENTION_BIAS: BIAS[:3],
    }
    time_offsets, weights = build_predictor(
        extra_arrays, architecture="time-aware", time_scope=1
    ).attention("w4")
    expected = np.exp(INPUT_WEIGHTS[4, :3] + BIAS[:3])
    assert time_offsets.tolist() == [-1, 0, 1]
    np.testing.assert_allclose(weights, expected / expected.sum(), 1e-5)
    with pytest.raises(InvalidInput, match="time-aware"):
        build_predictor().attention("w4")
