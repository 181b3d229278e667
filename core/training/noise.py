"""The noise distribution of negative sampling, updated incrementally as counts change.

A word has table entries in proportion to `weight ** exponent`. Added weight appends entries, and
removed weight leaves stale ones. The table is rebuilt when stale entries exceed a small fraction or
its size doubles, so the amortized cost is proportional to the size of the updates.
"""

import numpy as np

from ..corpus.vocabulary import Vocabulary, VocabularyDelta
from ..state.tracked_array import TrackedArray

_ENTRIES_PER_WORD = 16
_MIN_ENTRIES = 1 << 14
_MAX_STALE_FRACTION = 0.02
_INVERSE_GOLDEN_RATIO = 0.6180339887498949


class NoiseTable:
    """`entries` holds int32 word rows. It is empty until the first delta."""

    def __init__(self, vocabulary: Vocabulary, exponent: float) -> None:
        self._vocabulary, self._exponent = vocabulary, exponent
        self.entries = TrackedArray(np.int32)
        self._scale = self._stale_count = self._max_size = 0.0

    def apply_vocabulary_delta(self, delta: VocabularyDelta) -> None:
        """Append entries for the weight that `delta` added, or rebuild the table."""
        if len(self.entries) and not delta.is_decayed:
            rows = delta.rows
            changes = self._count_entries(rows, self._vocabulary.weight.array[rows])
            changes -= self._count_entries(rows, delta.old_weights)
            self._stale_count -= changes[changes < 0].sum()
            size = len(self.entries) + changes[changes > 0].sum()
            if self._stale_count <= _MAX_STALE_FRACTION * size and size <= self._max_size:
                self.entries.append(np.repeat(rows, changes.clip(0)))
                return
        self._rebuild_table()

    def remove_stale_entries(self) -> None:
        """Rebuild the table if withdrawals have left stale entries."""
        if self._stale_count:
            self._rebuild_table()

    def compute_probabilities(self) -> np.ndarray:
        """Return each word's exact noise probability."""
        powers = self._apply_exponent(self._vocabulary.weight.array)
        probabilities: np.ndarray = powers / powers.sum()
        return probabilities

    def _apply_exponent(self, weights: np.ndarray) -> np.ndarray:
        return np.where(weights > 0, np.maximum(weights, 1e-9) ** self._exponent, 0.0)

    def _count_entries(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        dither = rows * _INVERSE_GOLDEN_RATIO % 1  # makes the rounding unbiased
        return (self._scale * self._apply_exponent(weights) + dither).astype(np.int64)

    def _rebuild_table(self) -> None:
        weights = self._vocabulary.weight.array
        rows, size = np.arange(len(weights)), max(_MIN_ENTRIES, _ENTRIES_PER_WORD * len(weights))
        self._scale = size / max(self._apply_exponent(weights).sum(), 1e-300)
        self._stale_count, self._max_size = 0.0, 2.0 * size
        self.entries.replace(np.repeat(rows.astype(np.int32), self._count_entries(rows, weights)))
