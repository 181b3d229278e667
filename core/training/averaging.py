"""The served vectors: exponential moving averages of the trained vectors."""

import numpy as np

from ..corpus.vocabulary import Vocabulary
from ..settings import Settings
from ..state import array_names
from ..state.state import State
from .backends.cpu.averaging import blend_rows
from .drift import DriftTracker
from .hyperparameters import AVERAGE_WARMUP_COUNT, AVERAGE_WINDOW_SCALE, MAX_AVERAGE_WINDOW
from .parameters import Parameters, check_divergence


class VectorAverager:
    """Maintains `served`. Each method raises TrainingDiverged rather than use a diverged row."""

    def __init__(
        self, state: State, settings: Settings, vocabulary: Vocabulary, parameters: Parameters
    ) -> None:
        self._settings, self._metadata = settings, state.metadata
        self._vocabulary, self._parameters = vocabulary, parameters
        self.served = state.declare_array(
            array_names.SERVED_VECTORS, np.float32, settings.vector_size
        )
        self.drift_tracker = DriftTracker(settings, vocabulary, self.served)

    def update_averages(self, rows: np.ndarray, occurrence_counts: np.ndarray) -> None:
        """Advance the averages of `rows` by their `occurrence_counts` in the last pass."""
        weights = self._vocabulary.weight.array[rows]
        windows = AVERAGE_WINDOW_SCALE * weights * weights / (weights + AVERAGE_WARMUP_COUNT)
        fractions = -np.expm1(-occurrence_counts / windows.clip(1e-9, MAX_AVERAGE_WINDOW))
        self._blend_served(rows, fractions)

    def publish_rows(self, rows: np.ndarray) -> None:
        """Set the served vectors of `rows` to their trained vectors."""
        self._blend_served(rows, np.ones(len(rows)))

    def compose_vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return the vectors that `publish_rows` would serve for `rows`."""
        vectors = np.zeros(self.served.array.shape, np.float32)  # Unwritten pages use no memory.
        self._blend_into(vectors, rows, np.ones(len(rows)))
        composed: np.ndarray = vectors[rows]
        return composed

    def _blend_served(self, rows: np.ndarray, fractions: np.ndarray) -> None:
        self.drift_tracker.save_rows(rows)
        self.served.grow(len(self._vocabulary))
        self._blend_into(self.served.array, rows, fractions)
        self.served.mark_dirty(rows)

    def _blend_into(self, destination: np.ndarray, rows: np.ndarray, fractions: np.ndarray) -> None:
        words, outputs = self._parameters.words.padded, self._parameters.outputs.padded
        check_divergence(words, rows)
        if self._settings.architecture != "glove":  # GloVe serves the sum of both matrices.
            outputs = outputs[:0]
        scale, ngrams = self._metadata.served_scale, self._parameters.subwords.ngrams
        blend_rows(destination, rows, fractions, scale, words, outputs, ngrams)
