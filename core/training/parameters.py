"""The trainable weights of a model."""

import numpy as np

from ..corpus.vocabulary import Vocabulary, VocabularyDelta
from ..errors import TrainingDiverged
from ..report import Trained
from ..runtime.random import derive_seed
from ..runtime.sparse_set import SparseSet
from ..settings import Settings
from ..state import array_names
from ..state.state import State
from .backends.base import Weights
from .backends.cpu.rows import find_diverged_row, randomize_rows
from .subwords import Subwords


def check_divergence(matrix: np.ndarray, rows: np.ndarray) -> None:
    """Raise TrainingDiverged if one of `rows` of the padded `matrix` has a huge or NaN norm."""
    if (row := find_diverged_row(matrix, rows)) >= 0:
        norm = np.linalg.norm(matrix[row].astype(np.float64))
        raise TrainingDiverged(
            f"Training diverged: row {row} has norm {norm:.3g}. Retrain with a lower alpha."
        )


class Parameters:
    """Allocates and initializes the weights, and records which rows training has written."""

    def __init__(self, state: State, settings: Settings, vocabulary: Vocabulary) -> None:
        self._settings, self._vocabulary = settings, vocabulary
        vector_size, gap_count = settings.vector_size, 2 * settings.time_scope + 1
        self.words = state.declare_matrix(array_names.TRAINED_VECTORS, vector_size)
        self.outputs = state.declare_matrix(array_names.OUTPUT_WEIGHTS, vector_size)
        self.bias = state.declare_array(array_names.OUTPUT_BIAS, np.float32)
        self.positions = state.declare_matrix(array_names.POSITION_WEIGHTS, vector_size, fill=1)
        self.attention = state.declare_array(array_names.ATTENTION_SCORES, np.float32, gap_count)
        self.attention_bias = state.declare_array(array_names.ATTENTION_BIAS, np.float32)
        self.subwords = Subwords(state, settings, vocabulary)
        if settings.position_weights:
            self.positions.grow(2 * int(settings.window))
        if settings.architecture == "time-aware":
            self.attention_bias.grow(gap_count)
        self._written_words = SparseSet.create_empty()
        self._written_outputs = SparseSet.create_empty()

    @property
    def weights(self) -> Weights:
        """Views of the weights, valid until the vocabulary grows."""
        arrays = self.words, self.outputs, self.bias, self.positions, self.attention
        return Weights(*(array.padded for array in (*arrays, self.attention_bias)))

    def apply_vocabulary_delta(self, delta: VocabularyDelta) -> None:
        """Add and initialize the rows of new words, and update the n-grams for `delta`."""
        settings, word_count = self._settings, len(self._vocabulary)
        new_rows = np.arange(len(self.words), word_count)
        self.words.grow(word_count)
        self.outputs.grow(word_count - (settings.objective == "hierarchical"))
        if settings.objective == "nce" or settings.architecture in ("vlbl", "ivlbl", "glove"):
            self.bias.grow(word_count)
        if settings.architecture == "time-aware":
            self.attention.grow(word_count)
        new_outputs = new_rows if settings.architecture == "glove" else new_rows[:0]
        self.initialize_rows(new_rows, new_outputs)
        self.subwords.apply_vocabulary_delta(delta)
        self._written_words = self._written_words.ensure_capacity(word_count)
        self._written_outputs = self._written_outputs.ensure_capacity(word_count)

    def initialize_rows(
        self, words: np.ndarray, outputs: np.ndarray, residual: float = 0.0
    ) -> None:
        """Set the rows `words` and `outputs` to initial values plus `residual` times their own."""
        vector_size, seed = self._settings.vector_size, derive_seed(self._settings.seed, 0)
        randomize_rows(self.words.padded, words, vector_size, seed, residual)
        if self._settings.architecture == "glove":
            randomize_rows(self.outputs.padded, outputs, vector_size, seed // 2, residual)
        else:
            self.outputs.array[outputs] *= residual
        for array, rows in ((self.bias, outputs), (self.attention, words)):
            if len(array):
                array.array[rows] = 0

    def mark_written(
        self, words: np.ndarray, outputs: np.ndarray, includes_shared: bool = False
    ) -> None:
        """Record the distinct rows `words` and `outputs` for the next delta and report.

        `includes_shared` adds the position weights and the attention bias.
        """
        written = [(self.words, words), (self.attention, words)]
        written += [(self.outputs, outputs), (self.bias, outputs)]
        for array, rows in written:
            if len(array):
                array.mark_dirty(rows)
        for array in (self.positions, self.attention_bias):
            if includes_shared and len(array):
                array.mark_all_dirty()
        self._written_words.add_items(words)
        self._written_outputs.add_items(outputs)

    def take_written_counts(self) -> Trained:
        """Return the row counts written since the last call. May raise TrainingDiverged."""
        words, outputs = self._written_words.pop_items(), self._written_outputs.pop_items()
        check_divergence(self.outputs.padded, outputs)
        return Trained(len(words), len(outputs))
