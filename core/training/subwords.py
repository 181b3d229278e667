"""The character n-gram weights, and the mapping from words to their n-gram rows."""

import numpy as np

from ..corpus.vocabulary import Vocabulary, VocabularyDelta
from ..runtime.arrays import sort_unique
from ..settings import Settings
from ..state import array_names
from ..state.state import State
from ..state.tracked_array import TrackedArray
from ..text.ngrams import compute_ngram_buckets
from ..text.strings import select_strings
from .backends.base import Ngrams
from .backends.cpu.subwords import add_ngram_mass


class Subwords:
    """Allocates a row only for the buckets in use. Every array is empty without `subwords`."""

    def __init__(self, state: State, settings: Settings, vocabulary: Vocabulary) -> None:
        self._settings, self._vocabulary = settings, vocabulary
        self.buckets = state.declare_array(array_names.NGRAM_BUCKETS, np.int32)
        self.weights = state.declare_matrix(array_names.NGRAM_WEIGHTS, settings.vector_size)
        self._mass = TrackedArray(np.float64)
        self._ids = TrackedArray(np.int32)
        self._ends = TrackedArray(np.int64)
        self._row_by_bucket = np.empty(0, np.int32)

    @property
    def ngrams(self) -> Ngrams:
        """Views of the arrays, valid until the vocabulary grows."""
        return Ngrams(self.weights.padded, self._mass.array, self._ids.array, self._ends.array)

    def apply_vocabulary_delta(self, delta: VocabularyDelta) -> None:
        """Add the n-grams of new words, and update each n-gram's mass for `delta`."""
        if not self._settings.subwords:
            return
        needs_recount = delta.is_decayed or not len(self._ends)
        self._add_new_words()
        weights = self._vocabulary.weight.array
        if needs_recount:
            self._mass.array[:] = 0
            add_ngram_mass(self.ngrams, np.arange(len(weights)), weights)
        else:
            add_ngram_mass(self.ngrams, delta.rows, weights[delta.rows] - delta.old_weights)

    def sum_by_ngram(self, rows: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the n-gram rows of the words in `rows`, and the sum of `amounts` for each."""
        ends = self._ends.array[rows]
        lengths = ends - np.where(rows > 0, self._ends.array[rows - 1], 0)
        offsets = np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)
        ngrams, inverse = np.unique(self._ids.array[offsets], return_inverse=True)
        return ngrams.astype(np.int64), np.bincount(inverse, np.repeat(amounts, lengths))

    def find_words(self, ngrams: np.ndarray) -> np.ndarray:
        """Return the row of each word that contains one of `ngrams`, with duplicates."""
        offsets = np.flatnonzero(np.isin(self._ids.array, ngrams))
        return np.searchsorted(self._ends.array, offsets, "right")

    def count_new_buckets(self, tokens: np.ndarray) -> int:
        """Return how many n-gram rows the token ids `tokens` would add if they became words."""
        return len(self._hash_tokens(tokens)[2]) if len(tokens) else 0

    def _hash_tokens(self, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the buckets of `tokens`, each token's end offset, and the buckets with no row."""
        settings, lexicon = self._settings, self._vocabulary.lexicon
        if not len(self._row_by_bucket):
            self._row_by_bucket = np.full(settings.bucket, -1, np.int32)
            self._row_by_bucket[self.buckets.array] = np.arange(len(self.buckets))
        words, _ = select_strings(lexicon.data, lexicon.ends, tokens)
        buckets, ends = compute_ngram_buckets(
            words.data, words.ends, settings.min_n, settings.max_n, settings.bucket
        )
        return buckets, ends, sort_unique(buckets[self._row_by_bucket[buckets] < 0])

    def _add_new_words(self) -> None:
        tokens = self._vocabulary.token.array[len(self._ends) :].astype(np.int64)
        if len(tokens):
            buckets, ends, new_buckets = self._hash_tokens(tokens)
            self._row_by_bucket[new_buckets] = len(self.buckets) + np.arange(len(new_buckets))
            self.buckets.append(new_buckets)
            self._ends.append(ends + len(self._ids))
            self._ids.append(self._row_by_bucket[buckets])
        self.weights.grow(len(self.buckets))
        self._mass.grow(len(self.buckets))
