"""Rotates a model's weights by orthogonal Procrustes, which preserves all similarities."""

from dataclasses import dataclass

import numpy as np

from ..corpus.vocabulary import Vocabulary
from ..state.tracked_array import TrackedArray
from .averaging import VectorAverager
from .imports import ImportedWeights
from .parameters import Parameters

_MAX_ANCHORS = 10_000
_CHUNK_ROWS = 1 << 14


@dataclass
class Aligner:
    """Fits a rotation on the most frequent words, and applies it to all weights."""

    vocabulary: Vocabulary
    parameters: Parameters
    averager: VectorAverager
    imported: ImportedWeights

    @property
    def is_rotatable(self) -> bool:
        """False with position weights, which are elementwise and so not rotation invariant."""
        return not len(self.parameters.positions)

    @property
    def can_align_weights(self) -> bool:
        """Whether the trained weights can rotate alone. Imported rows fix their orientation."""
        return self.is_rotatable and not self.imported.word_count

    def select_anchors(self) -> np.ndarray:
        """Return the rows of the most frequent active words."""
        counts = self.vocabulary.count.array
        return np.argsort(-counts, kind="stable")[: min(_MAX_ANCHORS, np.count_nonzero(counts))]

    def align_model(self, rows: np.ndarray, targets: np.ndarray) -> None:
        """Rotate the whole model so that the served vectors of `rows` best match `targets`."""
        if self.is_rotatable and len(rows):
            served, imported = self.averager.served, self.imported
            originals = imported.original_words.values, imported.original_ngrams.values
            self._rotate_weights(served.array[rows], targets, served, *originals)

    def align_weights(self) -> None:
        """Rotate the trained weights toward the served vectors, which do not change."""
        if self.can_align_weights and len(rows := self.select_anchors()):
            averager = self.averager
            self._rotate_weights(averager.compose_vectors(rows), averager.served.array[rows])

    def _rotate_weights(
        self, vectors: np.ndarray, targets: np.ndarray, *other_matrices: TrackedArray
    ) -> None:
        left, _, right = np.linalg.svd(_normalize_rows(vectors).T @ _normalize_rows(targets))
        rotation, parameters = (left @ right).astype(np.float32), self.parameters
        matrices = parameters.words, parameters.outputs, parameters.subwords.weights
        for matrix in (*matrices, *other_matrices):
            for start in range(0, len(matrix), _CHUNK_ROWS):
                matrix.array[start : start + _CHUNK_ROWS] @= rotation
            matrix.mark_all_dirty()


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    vectors = np.nan_to_num(vectors)  # A version trained from an overflowing import contains NaN.
    norms = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    normalized: np.ndarray = vectors / norms.clip(1e-30)
    return normalized
