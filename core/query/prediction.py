"""Predicts the word at a gap in a context, using the model's output layer."""

from collections.abc import Sequence

import numpy as np
import regex

from ..errors import InvalidInput
from ..index.array_utils import select_top_k
from ..index.versioned_array import VersionedArray
from ..state import array_names
from .neighbors import check_topn
from .tokenization import encode_contents, preserve_known_words
from .view import ModelView, Scored

GAP = "_"
_GAP_PATTERN = regex.compile(
    r"(?<![\w\p{M}])_(?![\w\p{M}])|(?<=[\p{Han}\p{Hiragana}])_|_(?=[\p{Han}\p{Hiragana}])"
)
_REDUNDANCY_EXPONENT = 0.6  # Tuned on held-out words of text and held-out items of baskets.
_MIN_NODES_PER_ROUND = 64


def predict_words(view: ModelView, context: str | Sequence[str], topn: int) -> list[Scored]:
    """Return the `topn` most probable words for the gap in `context`. See `Vectors.predict`."""
    check_topn(topn)
    settings = view.settings
    context_rows, hidden = _compute_hidden_layer(view, *_split_context(view, context))
    weights = view.arrays.get(array_names.OUTPUT_WEIGHTS)
    is_single_leaf = settings.objective == "hierarchical" and view.vocabulary.row_count == 1
    if weights is None or not (len(weights) or is_single_leaf):
        raise InvalidInput("An imported model has no output layer until it trains on documents.")
    # A basket's own items are not recommended for it.
    basket_rows = context_rows[(context_rows >= 0) & (settings.window == "document")]
    excluded_rows = np.union1d(view.vocabulary.hidden_rows, basket_rows)
    if settings.objective == "hierarchical":
        rows, log_probabilities = _search_tree(view, weights, hidden, topn, excluded_rows)
    else:
        log_probabilities = _compute_log_softmax(view, weights, hidden)
        rows = np.delete(np.arange(len(log_probabilities)), excluded_rows)
        rows, log_probabilities = select_top_k(rows, log_probabilities[rows], topn)
    return view.build_results(rows, np.exp(log_probabilities).astype(np.float32))


def _split_context(view: ModelView, context: str | Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the tokens before and after the gap."""
    if isinstance(context, str):
        segments = [_tokenize_text(view, text) for text in _GAP_PATTERN.split(context, maxsplit=2)]
    else:
        segments = [[]]
        for token in context:
            if token == GAP:
                segments.append([])
            else:
                segments[-1].append(token)
    if len(segments) > 2:
        raise InvalidInput(f"The context must have at most one gap ({GAP!r}), got two or more.")
    return segments[0], segments[1] if len(segments) == 2 else []


def _tokenize_text(view: ModelView, text: str) -> list[str]:
    lexicon, ids = encode_contents(view, [preserve_known_words(view, text)])
    return lexicon.get_tokens(ids[:-1])


def _compute_hidden_layer(
    view: ModelView, left_tokens: list[str], right_tokens: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the served words within the window, and their combined input vector."""
    settings = view.settings
    resolved = map(view.vocabulary.resolve_rows, (left_tokens, right_tokens))
    left, right = (rows[rows >= 0] for rows in resolved)
    if settings.window != "document":
        left, right = left[-settings.window :], right[: settings.window]
    rows = np.concatenate([left, right])
    if settings.window == "document":
        rows = np.unique(rows)
    if len(rows):
        inputs = view.take_rows(rows)
    elif view.ngrams and (left_tokens or right_tokens):
        inputs = view.resolve_words(left_tokens[-1:] + right_tokens[:1])[1]
    else:
        raise InvalidInput("No word of the context is in the vocabulary.")
    if settings.architecture in ("skipgram", "ivlbl"):
        # These are trained on single inputs, so a mean of inputs predicts only frequent words.
        # Deviations from the mean vector are summed instead, discounted for redundancy.
        scale = len(inputs) ** (1 - _REDUNDANCY_EXPONENT)
        inputs = view.mean_vector + (inputs - view.mean_vector) * scale
    if settings.position_weights and (positions := view.arrays.get(array_names.POSITION_WEIGHTS)):
        inputs *= positions.take_rows(np.arange(-len(left), len(right)) + len(positions) // 2)
    return rows, inputs.mean(axis=0)


def _compute_log_softmax(
    view: ModelView, weights: VersionedArray, hidden: np.ndarray
) -> np.ndarray:
    """Return the float64 log probability of every row, normalized over the served rows."""
    settings, counts = view.settings, view.vocabulary.all_counts
    logits = weights.map_rows(lambda rows: rows @ hidden).astype(np.float64)
    if len(view.arrays.get(array_names.OUTPUT_BIAS, ())):
        logits += view.arrays[array_names.OUTPUT_BIAS].to_numpy()
    if settings.objective is not None:  # Logits are trained relative to the noise distribution.
        logits += settings.ns_exponent * np.log(np.maximum(counts, 1))
    logits[view.vocabulary.hidden_rows] = -np.inf
    logits -= logits.max()
    return logits - np.log(np.exp(logits).sum())


def _search_tree(
    view: ModelView,
    weights: VersionedArray,
    hidden: np.ndarray,
    topn: int,
    excluded_rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `topn` most probable rows and their log probabilities, by best-first search.

    Probability decreases along a path, so pruning nodes below the `topn`-th leaf is exact.
    """
    nodes, node_scores = np.array([view.metadata.tree_root]), np.zeros(1)
    rows, scores = np.empty(0, np.int64), np.empty(0)
    while True:
        leaves = np.flatnonzero(nodes < 0)
        if len(leaves):
            leaves = leaves[~np.isin(~nodes[leaves], excluded_rows)]
            rows, scores = np.append(rows, ~nodes[leaves]), np.append(scores, node_scores[leaves])
            rows, scores = select_top_k(rows, scores, topn)
        threshold = scores[-1] if len(scores) == topn else -np.inf
        is_frontier = (nodes >= 0) & (node_scores >= threshold)
        nodes, node_scores = nodes[is_frontier], node_scores[is_frontier]
        if not len(nodes):
            return rows, scores
        order = np.argsort(-node_scores)
        expanded, deferred = np.split(order, [max(_MIN_NODES_PER_ROUND, len(order) // 4)])
        logits = (weights.take_rows(nodes[expanded]) @ hidden).astype(np.float64)
        left_scores = -np.logaddexp(0, logits)
        edge_scores = np.stack([left_scores, left_scores + logits], axis=1)
        nodes = np.append(
            nodes[deferred], view.arrays[array_names.TREE_CHILDREN].take_rows(nodes[expanded])
        )
        node_scores = np.append(node_scores[deferred], node_scores[expanded, None] + edge_scores)
