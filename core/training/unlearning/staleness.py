"""Tracks the rows whose training data has been withdrawn faster than the corpus as a whole."""

from typing import NamedTuple

import numpy as np

from ...corpus.vocabulary import Vocabulary
from ...runtime.arrays import sort_unique
from ...state import array_names
from ...state.state import State
from .. import hyperparameters
from ..imports import ImportedWeights
from ..schedule import TrainingSchedule
from ..subwords import Subwords
from ..tables import SamplingTables

# A row may lose this multiple of the corpus's withdrawn fraction without becoming stale.
_BACKGROUND_MARGIN = 2.0
_NOISE_DEVIATIONS = 3.0  # standard deviations of the loss that a random withdrawal causes
_NODE_OVERLAP = 8  # Nested stale nodes share their samples, and an output sample is one step.
_NGRAM_OVERLAP = 4  # stale n-grams that typically share their words


class RowSelection(NamedTuple):
    """Distinct int64 rows of each kind."""

    words: np.ndarray
    nodes: np.ndarray
    ngrams: np.ndarray


class _CusumTest:
    """A CUSUM test for each row of one matrix, and the rows that the active job refits.

    A row's level is its withdrawn fraction plus the allowance at its last loss, so the allowance
    can grow without a write to any row. A stale row has an infinite level until a job starts.
    """

    def __init__(self, state: State, name: str) -> None:
        self.levels = state.declare_array(array_names.STALENESS_LEVELS.format(name), np.float32)
        self.active_rows = state.declare_array(array_names.ACTIVE_STALE_ROWS.format(name), np.int32)

    def add_losses(
        self, rows: np.ndarray, lost: np.ndarray, remaining: np.ndarray,
        thresholds: np.ndarray | float, corpus_fractions: tuple[float, float],
    ) -> np.ndarray:  # fmt: skip
        """Record that `rows` lost `lost` occurrences. Return a mask of those that become stale."""
        (before, after), totals = corpus_fractions, lost + remaining.clip(0)
        self.levels.grow(int(rows.max(initial=-1)) + 1)
        levels = np.maximum(self.levels.array[rows], _BACKGROUND_MARGIN * before) + lost / totals
        noise = _NOISE_DEVIATIONS * np.sqrt((after - before) / totals)
        is_stale = (levels > _BACKGROUND_MARGIN * after + noise + thresholds) | (remaining <= 0)
        self.levels.write(rows, np.where(is_stale, np.inf, levels))
        is_newly_stale: np.ndarray = is_stale & np.isfinite(levels)
        return is_newly_stale


class StalenessTracker:
    """Tests words, tree nodes and n-grams. Stale rows are pending until a job activates them."""

    def __init__(
        self, state: State, vocabulary: Vocabulary, schedule: TrainingSchedule,
        tables: SamplingTables, subwords: Subwords, imported: ImportedWeights,
    ) -> None:  # fmt: skip
        self._vocabulary, self._schedule, self._tables = vocabulary, schedule, tables
        self._subwords, self._imported = subwords, imported
        self._tests = [_CusumTest(state, name) for name in ("words", "nodes", "ngrams")]
        self._words, self._nodes, self._ngrams = self._tests

    def add_losses(
        self, rows: np.ndarray, counts: np.ndarray, keep_probabilities: np.ndarray,
        corpus_fractions: tuple[float, float],
    ) -> float:  # fmt: skip
        """Record that the words `rows` lost `counts`. Return the added refit cost, in tokens.

        `corpus_fractions` is the corpus's cumulative withdrawn fraction before and after.
        """
        settings, tree = self._schedule.settings, self._tables.tree

        def count_samples(
            test: _CusumTest, rows: np.ndarray, lost: np.ndarray, remaining: np.ndarray,
            thresholds: np.ndarray | float,
        ) -> float:  # fmt: skip
            is_newly_stale = test.add_losses(rows, lost, remaining, thresholds, corpus_fractions)
            samples = self._schedule.epoch_count * remaining[is_newly_stale]
            return float(samples.clip(1, hyperparameters.REFIT_SAMPLE_LIMIT).sum())

        weights = np.minimum(self._imported.count_posted(rows), self._vocabulary.weight.array[rows])
        lost, remaining = counts * keep_probabilities, weights * keep_probabilities
        thresholds = hyperparameters.STALE_WORD_COUNT / remaining.clip(1)
        thresholds = np.minimum(hyperparameters.STALE_WORD_FRACTION, thresholds)
        total = count_samples(self._words, rows, lost, remaining, thresholds)
        if self._tables.is_hierarchical:
            nodes, lost = tree.sum_by_ancestor(rows, counts.astype(np.float64))
            remaining, threshold = tree.mass.array[nodes], hyperparameters.STALE_NODE_FRACTION
            total += count_samples(self._nodes, nodes, lost, remaining, threshold) / _NODE_OVERLAP
        if settings.subwords:
            ngrams, lost = self._subwords.sum_by_ngram(rows, counts)
            remaining = self._subwords.ngrams.mass[ngrams]
            threshold = hyperparameters.STALE_NGRAM_FRACTION
            total += (
                count_samples(self._ngrams, ngrams, lost, remaining, threshold) / _NGRAM_OVERLAP
            )
        return total * hyperparameters.get_refit_sample_cost(settings)

    def needs_refit(self, rows: np.ndarray) -> np.ndarray:
        """Return a mask of the words in `rows` that are pending and still have posted text."""
        is_pending = np.isinf(self._words.levels.array[rows])
        mask: np.ndarray = is_pending & (self._imported.count_posted(rows) > 0)
        return mask

    def activate_pending_rows(self) -> None:
        """Make the pending rows the active ones, and reset their levels."""
        for test in self._tests:
            rows = np.flatnonzero(np.isinf(test.levels.array))
            test.levels.write(rows, 0)
            test.active_rows.replace(rows)

    def get_active_rows(self) -> RowSelection:
        """Return the rows of the active job, including the words of its n-grams."""
        words, nodes, ngrams = (test.active_rows.array.astype(np.int64) for test in self._tests)
        words = sort_unique(np.append(words, self._subwords.find_words(ngrams)))
        return RowSelection(words, nodes, ngrams)

    def clear_levels(self) -> None:
        """Discard all recorded losses."""
        for test in self._tests:
            test.levels.replace(test.levels.array[:0])

    def clear_active_rows(self) -> None:
        """Discard the rows of the finished job."""
        for test in self._tests:
            test.active_rows.replace(test.active_rows.array[:0])
