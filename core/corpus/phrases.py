"""Detects two-token phrases by normalized pointwise mutual information (NPMI)."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from ..documents import MAX_TOKEN_BYTES
from ..runtime.arrays import sort_unique
from ..runtime.jit import inline_kernel, kernel
from ..settings import Settings
from ..state import array_names
from ..state.state import State
from ..text.lexicon import Lexicon
from ..text.strings import pack_strings
from .array_file import CHUNK_SIZE
from .corpus import Corpus
from .pair_counts import (
    add_pair,
    create_pair_table,
    get_pair_count,
    has_capacity,
    hash_pair,
    prefetch_pair,
)
from .postings import SAMPLE_SIZE
from .vocabulary import Vocabulary

_MIN_PAIR_COUNT = 5  # NPMI is unreliable below this count, regardless of min_count
_RESCAN_FACTOR = 1.05  # all pairs are rescored when the corpus size changes by this factor
_PREFETCH_DISTANCE = 16


class Phrases:
    """Maintains the phrases of `corpus`. Each is a token of `vocabulary`, with its pair's count.

    Attributes:
        pairs: Every pair that has been a phrase, as an 8-byte string of two int32 token ids.
        token: The phrase's token id for each of `pairs`, or -1 if it is not currently a phrase.
    """

    def __init__(
        self, state: State, settings: Settings, vocabulary: Vocabulary, corpus: Corpus
    ) -> None:
        self._settings, self._vocabulary, self._corpus = settings, vocabulary, corpus
        self._metadata = state.metadata
        self._bytes = state.declare_array(array_names.PHRASE_BYTES, np.uint8)
        self.pairs = Lexicon(self._bytes, state.declare_array(array_names.PHRASE_ENDS, np.int64))
        self.token = state.declare_array(array_names.PHRASE_TOKENS, np.int32, fill=-1)
        self._counts = state.declare_array(array_names.PHRASE_COUNTS, np.int64)
        self._pair_table: np.ndarray | None = None

    @property
    def _pair_tokens(self) -> np.ndarray:
        """A writable int32[pair_count, 2] view of `pairs`."""
        return self._bytes.array.view(np.int32).reshape(-1, 2)

    def get_referenced_tokens(self) -> np.ndarray:
        """Return the ids of the phrases and their components, which must not be pruned."""
        return np.append(self._pair_tokens, self.token.array[self.token.array >= 0])

    def remap_tokens(self, id_map: np.ndarray) -> None:
        """Replace every token id with its entry in `id_map`."""
        self._pair_tokens[:] = id_map[self._pair_tokens]
        self.token.array[:] = np.where(self.token.array < 0, -1, id_map[self.token.array])
        self.pairs.rebuild_index()
        self._pair_table = None

    def subtract_pairs(self, ids: np.ndarray) -> np.ndarray:
        """Subtract the counts of the pairs in `ids`. Return a token id per phrase occurrence."""
        if self._pair_table is not None:
            _count_pairs(self._pair_table, ids, -1.0)
        if not len(self.pairs):
            return ids[:0]
        indices = self._find_pairs(ids, np.arange(len(ids) - 1), add_missing=False)
        tokens: np.ndarray = self.token.array[indices[indices >= 0]]
        return tokens[tokens >= 0]

    def update(self, start: int, has_withdrawals: bool) -> None:
        """Count the token log from offset `start`, and activate or deactivate phrases.

        If `has_withdrawals` is set, every existing phrase is rescored.
        """
        corpus_size = self._corpus.active_entry_count
        count_start = start
        if self._pair_table is None or not has_capacity(self._pair_table, corpus_size):
            self._pair_table, count_start = create_pair_table(corpus_size), 0
        for _, ids in self._read_overlapping_chunks(count_start):
            _count_pairs(self._pair_table, ids, 1.0)

        scan_size = self._metadata.phrase_scan_size
        needs_rescan = not scan_size / _RESCAN_FACTOR < corpus_size < scan_size * _RESCAN_FACTOR
        if needs_rescan:
            start, self._metadata.phrase_scan_size = 0, corpus_size
        indices = [np.arange(len(self.pairs) if needs_rescan or has_withdrawals else 0)]
        indices += [self._detect_phrases(*chunk) for chunk in self._read_overlapping_chunks(start)]
        self._update_counts(sort_unique(np.concatenate(indices)))

    def _read_overlapping_chunks(self, start: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield offsets and token ids. Chunks overlap by one entry, so that no pair is split."""
        log = self._corpus.token_log
        for offset in range(start, log.length, CHUNK_SIZE):
            yield offset, log.read(offset, min(offset + CHUNK_SIZE + 1, log.length))

    def _get_phrase_counts(self, first_ids: np.ndarray, second_ids: np.ndarray) -> np.ndarray:
        counts: np.ndarray = _compute_phrase_counts(
            self._pair_table,
            first_ids,
            second_ids,
            self._vocabulary.token_count.array,
            self._metadata.token_count,
            max(_MIN_PAIR_COUNT, self._settings.min_count),
            self._settings.phrase_threshold,
        )
        return counts

    def _detect_phrases(self, start: int, ids: np.ndarray) -> np.ndarray:
        """Activate the phrases in `ids`, at log offset `start`. Return their indices in `pairs`."""
        offsets = np.flatnonzero(self._get_phrase_counts(ids[:-1], ids[1:]))
        indices = self._find_pairs(ids, offsets, add_missing=True)
        self.token.grow(len(self.pairs))
        self._counts.grow(len(self.pairs))
        is_new = self.token.array[indices] < 0
        self._create_tokens(sort_unique(indices[is_new]))

        tokens, offsets = self.token.array[indices[is_new]], offsets[is_new]
        has_token = tokens >= 0
        slots = np.flatnonzero(has_token) % SAMPLE_SIZE
        token_offsets = self._corpus.postings.token_offsets
        token_offsets[tokens[has_token], slots] = start + 1 + offsets[has_token]
        return indices

    def _find_pairs(self, ids: np.ndarray, offsets: np.ndarray, add_missing: bool) -> np.ndarray:
        """Return the index in `pairs` of the pair at each of `offsets` in `ids`, or -1."""
        pairs = np.stack([ids[offsets], ids[offsets + 1]], axis=1)
        padded = np.append(pairs, np.zeros(2, np.int32)).view(np.uint8)
        ends = 8 * np.arange(1, len(offsets) + 1)
        return self.pairs.find_packed(padded, ends, add_missing).astype(np.int64)

    def _create_tokens(self, indices: np.ndarray) -> None:
        """Assign a `first_second` token to each pair at `indices`, unless it would be too long."""
        lexicon = self._vocabulary.lexicon
        columns = (lexicon.get_tokens(column) for column in self._pair_tokens[indices].T)
        phrases = [f"{first}_{second}".encode() for first, second in zip(*columns, strict=True)]
        is_valid = np.array([len(phrase) <= MAX_TOKEN_BYTES for phrase in phrases], bool)
        data, ends = pack_strings(list(compress(phrases, is_valid)))
        self.token.write(indices[is_valid], lexicon.find_packed(data, ends, add_missing=True))
        self._vocabulary.grow_token_arrays()
        self._corpus.postings.grow(len(lexicon))

    def _update_counts(self, indices: np.ndarray) -> None:
        """Rescore the active phrases at `indices`, and deactivate those below the threshold."""
        indices = indices[self.token.array[indices] >= 0]
        counts = self._get_phrase_counts(*np.ascontiguousarray(self._pair_tokens[indices].T))
        # Different pairs can share a token, as ("a_b", "c") and ("a", "b_c") do.
        tokens, inverse = np.unique(self.token.array[indices], return_inverse=True)
        count_changes = np.bincount(inverse, counts - self._counts.array[indices], len(tokens))
        self._vocabulary.add_counts(tokens, count_changes.astype(np.int64))
        self._counts.write(indices, counts)
        self.token.write(indices[counts == 0], -1)


@kernel
def _count_pairs(table: np.ndarray, ids: np.ndarray, amount: float) -> None:
    """Add `amount` to the count in `table` of each adjacent pair of `ids` (int32[n])."""
    for i in range(len(ids) - 1):
        prefetch_index = i + _PREFETCH_DISTANCE
        if prefetch_index + 1 < len(ids):
            prefetch_pair(table, hash_pair(ids[prefetch_index], ids[prefetch_index + 1]))
        if min(ids[i], ids[i + 1]) >= 0:
            add_pair(table, hash_pair(ids[i], ids[i + 1]), amount)


@inline_kernel
def _is_npmi_above(
    pair_count: float, first_count: int, second_count: int, total_count: int, threshold: float
) -> bool:
    probability = pair_count / total_count
    pmi = np.log(pair_count * total_count / (float(first_count) * second_count))
    return pmi > -threshold * np.log(probability)


@kernel
def _compute_phrase_counts(
    table: np.ndarray, first_ids: np.ndarray, second_ids: np.ndarray, token_counts: np.ndarray,
    total_count: int, min_count: int, threshold: float,
) -> np.ndarray:  # fmt: skip
    """Return int64[n]: the count of each pair of ids (int32[n]) that is a phrase, and else 0."""
    phrase_counts = np.zeros(len(first_ids), np.int64)
    for i in range(len(first_ids)):
        prefetch_index = i + _PREFETCH_DISTANCE
        if prefetch_index < len(first_ids):
            prefetch_pair(table, hash_pair(first_ids[prefetch_index], second_ids[prefetch_index]))
        first, second = first_ids[i], second_ids[i]
        if min(first, second) >= 0 and first != second:
            pair_count = float(get_pair_count(table, hash_pair(first, second)))
            if pair_count >= min_count and _is_npmi_above(
                pair_count, token_counts[first], token_counts[second], total_count, threshold
            ):
                phrase_counts[i] = pair_count
    return phrase_counts
