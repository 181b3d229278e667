"""Kernels that compute corpus statistics and train nothing. `spans` is int64[span_count, 2]."""

import numpy as np

from ....corpus.pair_counts import add_pair, hash_pair, prefetch_pair
from ....corpus.reader import CorpusView, SpanBuffer, compute_keep_probability, read_span
from ....runtime.jit import inline_kernel, kernel

_PREFETCH_DISTANCE = 16


@inline_kernel
def hash_unordered_pair(first: int, second: int) -> np.uint64:
    """Return the co-occurrence key of two word rows, in either order."""
    return hash_pair(min(first, second), max(first, second))


@kernel
def compute_keep_probabilities(corpus: CorpusView, rows: np.ndarray) -> np.ndarray:
    """Return float64[len(rows)] subsampling keep probabilities; 1 for an inactive word."""
    probabilities = np.ones(len(rows))
    for i, row in enumerate(rows):
        if corpus.inverse_sqrt_weight[row]:
            probabilities[i] = min(1.0, compute_keep_probability(corpus, row))
    return probabilities


@kernel
def count_cooccurrences(
    table: np.ndarray, corpus: CorpusView, spans: np.ndarray, radius: int, sign: float,
    span: SpanBuffer, shard: int, shard_count: int,
) -> None:  # fmt: skip
    """Add `sign / distance` to `table` for each pair of distinct words within `radius`.

    Only keys in shard `shard` of the table are counted, so threads write to disjoint lines.
    """
    rows, line_count = span.rows, np.uint64(len(table))
    first_line = np.uint64(len(table) * shard // shard_count)
    end_line = np.uint64(len(table) * (shard + 1) // shard_count)
    keys = np.empty(len(rows) * radius, np.uint64)
    amounts = np.empty(len(rows) * radius, np.float32)
    for start, end in spans:
        document_start = count = 0
        for document in range(read_span(corpus, start, end, start, span)):
            for i in range(document_start, span.document_ends[document]):
                for j in range(max(document_start, i - radius), i):
                    keys[count] = hash_unordered_pair(rows[i], rows[j])
                    amounts[count] = sign / (i - j)
                    line = keys[count] & (line_count - np.uint64(1))
                    count += (first_line <= line) & (line < end_line) & (rows[i] != rows[j])
            document_start = span.document_ends[document]
        for i in range(count):
            prefetch_pair(table, keys[min(i + _PREFETCH_DISTANCE, count - 1)])
            add_pair(table, keys[i], amounts[i])


@kernel
def sum_context_vectors(
    corpus: CorpusView, subsampled_corpus: CorpusView, spans: np.ndarray, span_words: np.ndarray,
    slots: np.ndarray, vectors: np.ndarray, row_limit: int, span: SpanBuffer, sums: np.ndarray,
    total_weights: np.ndarray,
) -> None:  # fmt: skip
    """Add the vectors of the words in the same document as `span_words[i]` to `sums[slots[i]]`.

    Only rows below `row_limit` are added. Each is weighted by its keep probability in
    `subsampled_corpus`, which is added to `total_weights`, float64[slot_count]. `vectors` and
    `sums` are float32 matrices of equal width.
    """
    for i in range(len(spans)):
        start = 0
        for document in range(read_span(corpus, spans[i, 0], spans[i, 1], i, span)):
            rows = span.rows[start : span.document_ends[document]]
            start += len(rows)
            has_word = False
            for row in rows:
                has_word |= row == span_words[i]
            for row in rows:
                if has_word and row < row_limit and row != span_words[i]:
                    weight = min(1.0, compute_keep_probability(subsampled_corpus, row))
                    total_weights[slots[i]] += weight
                    for k in range(vectors.shape[1]):
                        sums[slots[i], k] += weight * vectors[row, k]
