"""Finds the words whose served vectors changed most in an update."""

import numpy as np

from ..corpus.vocabulary import Vocabulary
from ..report import Drift
from ..runtime.sparse_set import SparseSet
from ..settings import Settings
from ..state.tracked_array import TrackedArray
from . import hyperparameters
from .backends.cpu.averaging import compute_cosine_distances

_MAX_REPORTED_WORDS = 20
_MIN_DISTANCE = 1e-6
# The drift of rare words and of stop words is mostly noise, so neither is reported.
_MIN_COUNT_SCALE = 4  # times min_count
_MAX_WEIGHT_SCALE = 20  # times the weight at which subsampling starts


class DriftTracker:
    """Copies rows of `served` before their first write, and compares them afterward."""

    def __init__(self, settings: Settings, vocabulary: Vocabulary, served: TrackedArray) -> None:
        self._settings, self._vocabulary, self._served = settings, vocabulary, served
        self._saved_rows = SparseSet.create_empty()
        self._saved_chunks: list[np.ndarray] = []

    def save_rows(self, rows: np.ndarray) -> None:
        """Copy those of the distinct `rows` that can be reported and have no copy yet."""
        self._saved_rows = self._saved_rows.ensure_capacity(len(self._vocabulary))
        rows = rows[(rows < len(self._served)) & ~self._saved_rows.flags[rows]]
        min_count = _MIN_COUNT_SCALE * self._settings.min_count
        rows = rows[self._vocabulary.count.array[rows] >= min_count]
        self._saved_rows.add_items(rows)
        self._saved_chunks.append(self._served.array[rows])

    def take_drifts(self, first_new_row: int) -> list[Drift]:
        """Return the largest drifts of the rows below `first_new_row`, and discard the copies."""
        rows, chunks, self._saved_chunks = self._saved_rows.pop_items(), self._saved_chunks, []
        if not len(rows):
            return []
        rows_by_chunk = np.split(rows, np.cumsum([len(chunk) for chunk in chunks]))
        distances = np.concatenate([
            compute_cosine_distances(self._served.array, chunk_rows, chunk)
            for chunk_rows, chunk in zip(rows_by_chunk, chunks, strict=False)
        ])  # fmt: skip
        vocabulary, total_weight = self._vocabulary, self._vocabulary.total_weight
        sample = hyperparameters.compute_sample(self._settings, total_weight, len(vocabulary))
        max_weight = _MAX_WEIGHT_SCALE * total_weight * sample or np.inf
        distances[(rows >= first_new_row) | (vocabulary.weight.array[rows] > max_weight)] = 0
        largest = np.argsort(-distances, kind="stable")[:_MAX_REPORTED_WORDS]
        largest = largest[distances[largest] > _MIN_DISTANCE]
        words = vocabulary.get_words(rows[largest])
        return list(map(Drift, words, distances[largest].tolist(), strict=True))
