"""Runs passes over the corpus on a back end, in slices so that they can report progress."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..corpus.reader import split_range
from ..report import Progress
from ..runtime.sparse_set import SparseSet
from . import hyperparameters
from .averaging import VectorAverager
from .backends.base import PassRequest, PassResult, TrainingBackend
from .parameters import Parameters
from .sampler import CorpusSampler
from .schedule import TrainingSchedule
from .tables import SamplingTables

_MIN_SHUFFLE_ENTRIES = 1 << 20  # Shorter epochs are grouped, to amortize the cost of each call.
# An incremental pass updates the averages after each tenth of the corpus, or this many entries.
_MIN_AVERAGING_INTERVAL = 20_000


class TrainableRows(NamedTuple):
    """The distinct rows that a pass may change. All other weights are frozen."""

    words: np.ndarray
    outputs: np.ndarray


class PassRunner:
    """Builds the requests for `backend`, and records the rows that it writes."""

    def __init__(
        self, backend: TrainingBackend, parameters: Parameters, sampler: CorpusSampler,
        tables: SamplingTables, schedule: TrainingSchedule, averager: VectorAverager,
    ) -> None:  # fmt: skip
        self._backend, self._parameters, self._sampler = backend, parameters, sampler
        self._tables, self._schedule, self._averager = tables, schedule, averager
        self._word_mask, self._output_mask = SparseSet.create_empty(), SparseSet.create_empty()
        token_cost = hyperparameters.estimate_token_cost(schedule.settings, backend.layout.radius)
        self.tokens_per_slice = int(backend.tokens_per_call / token_cost)

    def train_epochs(
        self, start: int, epoch_count: int, progress: Progress,
        trainable: TrainableRows | None = None,
    ) -> None:  # fmt: skip
        """Train shuffled epochs of the log from `start` at a decaying rate; publish the rows."""
        spans = split_range(start, self._sampler.log_length, hyperparameters.SPAN_LENGTH)
        generator = self._schedule.create_generator()
        is_trained = np.zeros(len(self._parameters.words), bool)
        epoch_length = hyperparameters.SPAN_LENGTH * max(len(spans), 1)
        group_size = max(1, _MIN_SHUFFLE_ENTRIES // epoch_length)
        with self._backend.defer_writes():
            for epoch in range(0, epoch_count, group_size):
                count = min(group_size, epoch_count - epoch)
                order = np.concatenate([generator.permutation(len(spans)) for _ in range(count)])
                shuffled = spans[order]
                fractions = (epoch + np.arange(len(order)) / len(spans)) / epoch_count
                for indices in self._iter_slices(shuffled):
                    rates = self._schedule.compute_epoch_rates(fractions[indices])
                    is_trained[self.train_spans(shuffled[indices], rates, trainable).words] = True
                    progress(float(fractions[indices][-1]))
        self._averager.publish_rows(np.flatnonzero(is_trained))

    def train_incrementally(self, spans: np.ndarray, progress: Progress) -> None:
        """Train `spans` once at per-row rates, and update the served averages."""
        interval = max(self._sampler.active_entry_count / 10, _MIN_AVERAGING_INTERVAL)
        for indices in self._iter_slices(spans, interval):
            result = self.train_spans(spans[indices])
            counts = result.occurrence_counts / self._schedule.repetition
            self._averager.update_averages(result.words, counts)
            progress(min(1.0, indices.stop / len(spans)))

    def train_masked(
        self, spans: np.ndarray, trainable: TrainableRows, rate: float, progress: Progress
    ) -> None:
        """Train only the `trainable` rows on `spans`, at a rate from `rate` to a fifth of it."""
        rates = np.linspace(rate, rate / 5, len(spans))
        for indices in self._iter_slices(spans):
            self.train_spans(spans[indices], rates[indices], trainable, snaps_spans=False)
            progress(min(1.0, indices.stop / len(spans)))

    def train_spans(
        self, spans: np.ndarray, span_rates: np.ndarray | None = None,
        trainable: TrainableRows | None = None, snaps_spans: bool = True,
    ) -> PassResult:  # fmt: skip
        """Train `spans` in one call of the back end, and return the rows that it may have changed.

        See `create_request` for `span_rates` and `snaps_spans`.
        """
        request = self.create_request(spans, span_rates, snaps_spans)
        if trainable is None:
            result = self._backend.train_spans(request)
        else:
            result = self._train_with_masks(request, trainable)
        self._parameters.subwords.weights.mark_dirty(result.ngrams)
        self._parameters.mark_written(result.words, result.outputs, trainable is None)
        return result

    def create_request(
        self, spans: np.ndarray, span_rates: np.ndarray | None, snaps_spans: bool
    ) -> PassRequest:
        """Return a request with a new seed. If `span_rates` is None, it uses per-row rates.

        `snaps_spans` aligns `spans` with document boundaries.
        """
        return PassRequest(
            spans=spans,
            span_rates=np.zeros(len(spans)) if span_rates is None else span_rates,
            seed=self._schedule.draw_seed(),
            corpus=self._sampler.create_corpus(snaps_spans),
            weights=self._parameters.weights,
            ngrams=self._parameters.subwords.ngrams,
            targets=self._tables.targets,
            rates=self._schedule.create_rates(is_per_row=span_rates is None),
            counts_occurrences=span_rates is None,
        )

    def _train_with_masks(self, request: PassRequest, trainable: TrainableRows) -> PassResult:
        capacity = len(self._parameters.words) + 1  # An empty mask would mean "all trainable".
        words = self._word_mask = self._word_mask.ensure_capacity(capacity)
        outputs = self._output_mask = self._output_mask.ensure_capacity(capacity)
        words.add_items(trainable.words)
        outputs.add_items(trainable.outputs)
        rates = request.rates._replace(word_mask=words.flags, output_mask=outputs.flags)
        result = self._backend.train_spans(request._replace(rates=rates))
        is_trainable = words.flags[result.words]
        result = PassResult(
            result.words[is_trainable],
            result.occurrence_counts[is_trainable],
            result.outputs[outputs.flags[result.outputs]],
            result.ngrams,
        )
        words.pop_items()
        outputs.pop_items()
        return result

    def _iter_slices(self, spans: np.ndarray, max_entries: float = np.inf) -> Iterator[slice]:
        mean_length = (spans[:, 1] - spans[:, 0]).mean() if len(spans) else 1
        size = max(1, int(min(self.tokens_per_slice, max_entries) / max(mean_length, 1)))
        return (slice(start, start + size) for start in range(0, len(spans), size))
