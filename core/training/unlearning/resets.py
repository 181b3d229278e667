"""Resets rows to their values before training: the initial values, or the imported vectors."""

from dataclasses import dataclass

import numpy as np

from ...corpus.vocabulary import Vocabulary
from ...settings import Settings
from ...state.tracked_array import TrackedArray
from ..imports import ImportedWeights
from ..parameters import Parameters
from .staleness import RowSelection

_MIN_PEERS = 16
_MAX_PEERS = 512


@dataclass
class WeightResetter:
    """The first step of an unlearning job."""

    settings: Settings
    vocabulary: Vocabulary
    parameters: Parameters
    served: TrackedArray
    imported: ImportedWeights

    def reset_rows(self, selection: RowSelection) -> None:
        """Reset the rows in `selection`. A word's rows are its input, and its output if any."""
        words, nodes, ngrams = selection
        outputs = nodes if self.settings.objective == "hierarchical" else words
        self.imported.save_originals(words)
        self.parameters.initialize_rows(words, outputs)
        self.parameters.subwords.weights.write(ngrams, 0)
        self.imported.restore_originals(words, ngrams)
        self.parameters.mark_written(words, outputs)

    def reset_inactive_words(self, rows: np.ndarray) -> None:
        """Reset the words in `rows` whose count is 0, and set their served vectors to zero."""
        rows = rows[self.vocabulary.count.array[rows] == 0]
        if len(rows):
            self.reset_rows(RowSelection(rows, rows[:0], rows[:0]))
            self.served.write(rows[rows < len(self.served)], 0)

    def reset_model(self, residual: float) -> None:
        """Reset every row, keeping `residual` times the value of those that were not imported."""
        parameters, imported = self.parameters, self.imported
        words, outputs = np.arange(len(parameters.words)), np.arange(len(parameters.outputs))
        parameters.initialize_rows(words[imported.word_count :], outputs, residual)
        parameters.attention.array[:] = parameters.attention_bias.array[:] = 0
        parameters.positions.array[:] = 1
        if imported.word_count:
            saved_words, saved_ngrams = imported.original_words.rows, imported.original_ngrams.rows
            imported.restore_originals(saved_words.array, saved_ngrams.array)
        else:
            parameters.subwords.weights.array *= residual
            parameters.subwords.weights.mark_all_dirty()
        parameters.mark_written(words, outputs, includes_shared=True)

    def add_frequency_means(self, words: np.ndarray) -> None:
        """Add to each of the reset `words` the mean rows of other words of similar frequency.

        Time-aware words share a large component that joint training creates early, and that the
        frozen rows do not determine. Other architectures refit more accurately without this.
        """
        counts = self.vocabulary.count.array
        words = words[(counts[words] > 0) & (words >= self.imported.word_count)]
        others = np.setdiff1d(np.flatnonzero(counts), words, assume_unique=True)
        others = others[np.argsort(counts[others], kind="stable")]
        buckets = np.log2(counts[words]).astype(np.int64)
        for bucket in np.unique(buckets) if len(others) else ():
            first, stop = np.searchsorted(counts[others], [2**bucket, 2 ** (bucket + 1)])
            peers = others[max(first - _MIN_PEERS, 0) : stop + _MIN_PEERS]
            peers = peers[:: 1 + len(peers) // _MAX_PEERS]
            for matrix in (self.parameters.words, self.parameters.outputs):
                matrix.array[words[buckets == bucket]] += matrix.array[peers].mean(axis=0)
