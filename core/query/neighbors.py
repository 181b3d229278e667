"""Nearest-neighbor queries on weighted words and vectors, single or batched."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from ..errors import InvalidInput
from ..index.array_utils import normalize_vectors, select_top_k
from ..index.scan import NO_ROW
from ..runtime.threads import map_parallel, partition_range
from .filters import NO_FILTER, Filter
from .view import ModelView, Scored

Key = str | np.ndarray | Sequence[float]  # A word or a raw vector.
Term = Key | tuple[Key, float]  # A key with an optional weight.
Terms = Term | Sequence[Term]
Method = Literal["3cosadd", "3cosmul"]

_NUMBER_TYPES = (int, float, np.number)
_SPARSE_MASK_RATIO = 32  # If a mask allows under 1 row in 32, scoring those rows beats a scan.
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_COSMUL_EPSILON = 1e-6  # Prevents division by zero. The value is gensim's.
_COSMUL_BLOCK_ROWS = 1 << 14


class Query(NamedTuple):
    """A neighbor query. Its own words are excluded from its results.

    Attributes:
        positive: The terms to add. A term is a word or a vector, or a pair of either and a weight.
            Word vectors are normalized first, and raw vectors are not.
        negative: The terms to subtract.
        topn: The maximum number of results.
        method: The scoring function.
        filter: Conditions on the results.
    """

    positive: Terms = ()
    negative: Terms = ()
    topn: int = 10
    method: Method = "3cosadd"
    filter: Filter = NO_FILTER


class _ResolvedTerms(NamedTuple):
    """The concatenated terms of several queries."""

    vectors: np.ndarray  # float64[term_count, vector_size]
    weights: np.ndarray  # float64[term_count]
    rows: np.ndarray  # int64[term_count]: -1 for a term that is not in the vocabulary
    starts: np.ndarray  # int64[query_count]: the index of each query's first term


def check_topn(topn: int) -> None:
    """Raise InvalidInput unless `topn` is positive."""
    if topn < 1:
        raise InvalidInput(f"topn must be at least 1, got {topn}.")


def run_queries(view: ModelView, queries: Sequence[Query]) -> list[list[Scored]]:
    """Return the results of each of `queries`. Terms that sum to zero give no results.

    Raises:
        InvalidInput: A query is malformed.
        UnknownWord: A query has a word without a vector.
    """
    if len(queries) == 1:
        term, negative, topn, method, result_filter = queries[0]
        term = term[0] if isinstance(term, list) and len(term) == 1 else term
        has_defaults = method == "3cosadd" and result_filter is NO_FILTER and len(negative) == 0
        if has_defaults and isinstance(term, str) and topn > 0:
            return [_find_word_neighbors(view, term, topn)]
    groups: dict[tuple[int, Method, Filter], list[int]] = defaultdict(list)
    for index, query in enumerate(queries):
        groups[query.topn, query.method, query.filter].append(index)
    results: list[list[Scored]] = [[] for _ in queries]
    for (topn, method, result_filter), indices in groups.items():
        check_topn(topn)
        if method not in ("3cosadd", "3cosmul"):
            raise InvalidInput(f"method must be '3cosadd' or '3cosmul', got {method!r}.")
        mask, group = result_filter.build_mask(view.vocabulary), [queries[i] for i in indices]
        if method == "3cosmul" or _SPARSE_MASK_RATIO * np.count_nonzero(mask) < len(mask):
            group_results = [_score_allowed_rows(view, query, mask) for query in group]
        else:
            group_results = _scan_index(view, group, mask)
        for index, result in zip(indices, group_results, strict=True):
            results[index] = result
    return results


def _is_number(value: object) -> bool:
    return isinstance(value, _NUMBER_TYPES)


def _is_weighted(term: object) -> bool:
    is_pair = isinstance(term, tuple | list) and len(term) == 2
    return is_pair and not _is_number(term[0]) and _is_number(term[1])  # type: ignore[index]


def _ensure_sequence(terms: Terms) -> Sequence[Term]:
    if isinstance(terms, str) or _is_weighted(terms) or (len(terms) and _is_number(terms[0])):
        return [terms]  # type: ignore[list-item]
    return terms  # type: ignore[return-value]


def _resolve_terms(view: ModelView, queries: Sequence[Query]) -> _ResolvedTerms:
    keys: list[Key] = []
    weights: list[float] = []
    starts = []
    for query in queries:
        starts.append(len(keys))
        for sign, terms in ((1.0, query.positive), (-1.0, query.negative)):
            for term in _ensure_sequence(terms):
                key, weight = (term, 1.0) if type(term) is str or not _is_weighted(term) else term  # type: ignore[str-unpack]
                keys.append(key)  # type: ignore[arg-type]
                weights.append(sign * weight)  # type: ignore[operator]
        if len(keys) == starts[-1]:
            raise InvalidInput("A query needs at least one term in positive or negative, got none.")

    words = {i: key for i, key in enumerate(keys) if isinstance(key, str)}
    rows, vectors = view.resolve_words(list(words.values()))
    vectors = normalize_vectors(vectors)
    if len(words) < len(keys):
        word_rows, word_vectors = rows, vectors
        rows, vectors = np.full(len(keys), -1), np.empty((len(keys), view.vector_size))
        rows[list(words)], vectors[list(words)] = word_rows, word_vectors
        for i, key in enumerate(keys):
            if i not in words:
                if np.shape(key) != (view.vector_size,):
                    raise InvalidInput(
                        f"A query vector must have vector_size={view.vector_size} elements, "
                        f"got {np.size(key)} numbers."
                    )
                vectors[i] = key
    resolved = _ResolvedTerms(vectors, np.array(weights), rows, np.array(starts))
    for name, values in (("vectors", resolved.vectors), ("weights", resolved.weights)):
        if not (magnitude := np.abs(values).max()) <= _FLOAT32_MAX:
            raise InvalidInput(f"Query {name} must be finite in float32, got {magnitude:g}.")
    return resolved


def _normalize_exponents(vectors: np.ndarray) -> np.ndarray:
    """Scale each vector exactly, by a power of two, so that its squared norm cannot underflow."""
    _, exponents = np.frexp(np.abs(vectors).max(axis=-1, keepdims=True))
    scaled: np.ndarray = np.ldexp(vectors, -exponents)
    return scaled


def _compute_cosmul_scores(
    view: ModelView, rows: np.ndarray, vectors: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the 3CosMul (Levy and Goldberg) score of `rows`, with `weights` as exponents."""
    unit_vectors = normalize_vectors(_normalize_exponents(vectors))

    def score_block(block: np.ndarray) -> np.ndarray:
        factors = (1 + view.index.score_rows(block, unit_vectors)) / 2
        numerator, denominator = np.ones((2, len(block)), np.float32)
        for factor, weight in zip(factors, weights.tolist(), strict=True):
            product = numerator if weight > 0 else denominator
            product *= factor ** abs(weight)
        return numerator / (denominator + _COSMUL_EPSILON)

    def score_span(span: tuple[int, int]) -> np.ndarray:
        start, end = span
        blocks = np.array_split(rows[start:end], 1 + (end - start) // _COSMUL_BLOCK_ROWS)
        return np.concatenate(list(map(score_block, blocks)))

    return np.concatenate(map_parallel(score_span, partition_range(len(rows), _COSMUL_BLOCK_ROWS)))


def _score_allowed_rows(view: ModelView, query: Query, mask: np.ndarray) -> list[Scored]:
    """Answer `query` by scoring every row in `mask` exactly, without the quantized scan."""
    vectors, weights, term_rows, _ = _resolve_terms(view, [query])
    is_allowed = mask.copy() if len(mask) else view.vocabulary.all_counts > 0
    is_allowed[term_rows[term_rows >= 0]] = False
    rows = np.flatnonzero(is_allowed)
    if query.method == "3cosmul":
        scores = _compute_cosmul_scores(view, rows, vectors, weights)
    else:
        direction = normalize_vectors(_normalize_exponents(weights @ vectors))
        if not direction.any():
            return []
        scores = view.index.score_rows(rows, direction[None])[0]
    if (min_score := query.filter.min_score) is not None:
        meets_min_score = scores >= np.float64(min_score)
        rows, scores = rows[meets_min_score], scores[meets_min_score]
    return view.build_results(*select_top_k(rows, scores, query.topn))


def _scan_index(view: ModelView, queries: Sequence[Query], mask: np.ndarray) -> list[list[Scored]]:
    """Answer 3CosAdd `queries` that have the same `topn` and filter, in one scan."""
    vectors, weights, term_rows, starts = _resolve_terms(view, queries)
    directions = _normalize_exponents(np.add.reduceat(vectors * weights[:, None], starts))
    term_counts = np.diff(starts, append=len(term_rows))
    excluded_rows = np.full((len(queries), term_counts.max()), -1)
    excluded_rows[np.arange(term_counts.max()) < term_counts[:, None]] = term_rows
    topn, min_score = queries[0].topn, queries[0].filter.min_score
    min_score = -2.0 if min_score is None else float(np.clip(min_score, -2, 2))
    rows, scores = view.index.find_nearest(
        directions, topn, excluded_rows, view.vocabulary.hidden_rows, mask, min_score
    )
    is_result = rows != NO_ROW
    results = iter(view.build_results(rows[is_result], scores[is_result]))
    return [list(islice(results, count)) for count in is_result.sum(axis=1).tolist()]


def _find_word_neighbors(view: ModelView, word: str, topn: int) -> list[Scored]:
    """Answer a query for one `word`. This fast path skips term parsing and batching."""
    word_rows, vectors = view.resolve_words([word])
    rows, scores = view.index.find_nearest(
        vectors.astype(np.float64), topn, word_rows[None], view.vocabulary.hidden_rows
    )
    result_count = rows[0].tolist().index(NO_ROW) if rows[0, -1] == NO_ROW else rows.shape[1]
    return view.build_results(rows[0, :result_count], scores[0, :result_count])
