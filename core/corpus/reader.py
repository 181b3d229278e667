"""Kernels that read a span of the token log as subsampled word rows.

A span is a (start, end) range of at most MAX_SPAN_LENGTH entries.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline_kernel
from ..runtime.memory import get_address, pread
from ..runtime.random import draw_uniform
from ..runtime.sparse_set import SparseSet, add_item
from ..text.encoder import BOUNDARY, UNKNOWN
from ..text.strings import ABSENT, StringHashTable, find_string

MAX_SPAN_LENGTH = 2048
MAX_SNAP_DISTANCE = 2048
BUFFER_CAPACITY = MAX_SPAN_LENGTH + MAX_SNAP_DISTANCE + 8
_DEFAULT_SPAN_LENGTH = MAX_SPAN_LENGTH // 2
_ENTRY_BYTES = 4
# Below 1, so that a phrase's component words and overlapping phrases are also trained.
_PHRASE_JOIN_PROBABILITY = 0.8
_unsigned = np.uint64  # an unsigned index omits Numba's check for a negative one


class CorpusView(NamedTuple):
    """The read-only inputs of `read_span`. Valid until the corpus or the vocabulary changes."""

    token_descriptor: int
    time_descriptor: int  # -1 if there are no times
    length: int  # of the token log
    snap_distance: int  # a span's edges advance by up to this many entries to a document boundary
    token_rows: np.ndarray  # int32[token_count]: the word row, or -1
    inverse_sqrt_weight: np.ndarray  # float32[word_count]
    sqrt_threshold: float  # the square root of the subsampling threshold, which is a weight
    counts_occurrences: bool  # whether to update `SpanBuffer.occurrence_counts`
    phrase_pairs: StringHashTable  # see `Phrases.pairs`
    phrase_tokens: np.ndarray  # int32[pair_count]; see `Phrases.token`


class SpanBuffer(NamedTuple):
    """One thread's current span, and the words that it has read since they were last collected."""

    entries: np.ndarray  # int32[BUFFER_CAPACITY]: word rows, BOUNDARY and UNKNOWN
    keep_probabilities: np.ndarray  # float32, parallel to `entries`
    rows: np.ndarray  # int32[BUFFER_CAPACITY]: the word rows that subsampling kept
    times: np.ndarray  # int32, parallel to `entries` after `load_span`, `rows` after `read_span`
    document_ends: np.ndarray  # int32[BUFFER_CAPACITY]: indices in `rows`
    seen_words: SparseSet
    occurrence_counts: np.ndarray  # int32[word_count], before subsampling

    @classmethod
    def create_empty(cls, word_count: int) -> SpanBuffer:
        """Return a buffer for a vocabulary of up to `word_count` words."""
        entries, rows, times, document_ends = np.zeros((4, BUFFER_CAPACITY), np.int32)
        probabilities = np.zeros(BUFFER_CAPACITY, np.float32)
        seen_words, counts = SparseSet.create_empty(word_count), np.zeros(word_count, np.int32)
        return cls(entries, probabilities, rows, times, document_ends, seen_words, counts)


@inline_kernel
def compute_keep_probability(corpus: CorpusView, row: int) -> np.float32:
    """Return word2vec's subsampling probability for the word `row`, not clamped to 1."""
    sqrt_ratio = corpus.inverse_sqrt_weight[np.uint64(row)] * np.float32(corpus.sqrt_threshold)
    return sqrt_ratio + sqrt_ratio * sqrt_ratio


@inline_kernel
def _find_document_start(entries: np.ndarray, start: int, limit: int) -> int:
    """Return the first index in [start, limit] at which a document starts, or else `start`."""
    for index in range(start, limit + 1):
        if index == 0 or entries[index - 1] == BOUNDARY:
            return index
    return start


@inline_kernel
def _join_phrases(corpus: CorpusView, ids: np.ndarray, start: int, end: int, seed: int) -> None:
    """Replace phrases in `ids[start:end]` with the phrase's token id followed by UNKNOWN."""
    for i in range(start, end - 1):
        if ids[i] >= 0:
            address = get_address(ids) + _ENTRY_BYTES * i
            pair_index = find_string(corpus.phrase_pairs, address, 2 * _ENTRY_BYTES)
            token = corpus.phrase_tokens[pair_index] if pair_index != ABSENT else -1
            if token >= 0 and draw_uniform(seed + i) < _PHRASE_JOIN_PROBABILITY:
                ids[i], ids[i + 1] = token, UNKNOWN


@inline_kernel
def load_span(
    corpus: CorpusView, start: int, end: int, seed: int, buffer: SpanBuffer
) -> tuple[int, int]:
    """Load the span [start, end) into `buffer.entries`, `.keep_probabilities` and `.times`.

    Returns the span's range in those arrays, whose index 0 is log offset max(start - 1, 0).
    """
    entries, base = buffer.entries, max(start - 1, 0)
    length = min(end + corpus.snap_distance, corpus.length) - base
    size, offset = _ENTRY_BYTES * length, _ENTRY_BYTES * base
    if length <= 0 or pread(corpus.token_descriptor, get_address(entries), size, offset) != size:
        return 0, 0
    if corpus.time_descriptor >= 0:
        pread(corpus.time_descriptor, get_address(buffer.times), size, offset)
    start_limit = min(start - base + corpus.snap_distance, length)
    start = _find_document_start(entries, start - base, start_limit)
    stop = _find_document_start(entries, min(end - base, length), length)
    if len(corpus.phrase_tokens):
        _join_phrases(corpus, entries, start, stop, seed)
    # Each lookup has its own loop, with no branch on the loaded value, so cache misses overlap.
    for i in range(_unsigned(start), _unsigned(stop)):
        if entries[i] >= 0:
            row = corpus.token_rows[_unsigned(entries[i])]
            entries[i] = row - (row < 0)  # -1 (no row) becomes UNKNOWN
    for i in range(_unsigned(start), _unsigned(stop)):
        probability = compute_keep_probability(corpus, max(entries[i], 0))
        buffer.keep_probabilities[i] = probability * (entries[i] >= 0)
    return start, stop


@inline_kernel
def read_span(corpus: CorpusView, start: int, end: int, seed: int, buffer: SpanBuffer) -> int:
    """Load and subsample the span [start, end) into `buffer`. Return its document count.

    Adjacent spans share no token, since both snap their common edge to the same offset.
    """
    entries = buffer.entries
    start, stop = load_span(corpus, start, end, ~seed, buffer)
    kept_count = document_count = document_start = 0
    for i in range(_unsigned(start), _unsigned(stop)):
        output_index = _unsigned(kept_count)
        buffer.rows[output_index], buffer.times[output_index] = entries[i], buffer.times[i]
        kept_count += draw_uniform(seed + np.int64(i)) < buffer.keep_probabilities[i]
        if entries[i] == BOUNDARY and kept_count > document_start:
            buffer.document_ends[document_count] = document_start = kept_count
            document_count += 1
    for i in range(start, stop if corpus.counts_occurrences else start):
        if buffer.keep_probabilities[_unsigned(i)] > 0:
            add_item(buffer.seen_words, entries[_unsigned(i)])
            buffer.occurrence_counts[_unsigned(entries[_unsigned(i)])] += 1
    for i in range(0 if corpus.counts_occurrences else kept_count):
        add_item(buffer.seen_words, buffer.rows[i])
    buffer.document_ends[document_count] = kept_count
    return document_count + (kept_count > document_start)


def split_range(start: int, end: int, span_length: int = _DEFAULT_SPAN_LENGTH) -> np.ndarray:
    """Return [start, end) as int64[span_count, 2] spans of at most `span_length` entries."""
    starts = np.arange(start, end, span_length)
    return np.stack([starts, np.minimum(starts + span_length, end)], axis=1)


def split_ranges(
    starts: np.ndarray, ends: np.ndarray, span_length: int = _DEFAULT_SPAN_LENGTH
) -> np.ndarray:
    """Return the concatenated result of `split_range` for each of `starts` and `ends`."""
    counts = -(-(ends - starts) // span_length)
    indices = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    span_starts = np.repeat(starts, counts) + span_length * indices
    span_ends = np.minimum(span_starts + span_length, np.repeat(ends, counts))
    return np.stack([span_starts, span_ends], axis=1)
