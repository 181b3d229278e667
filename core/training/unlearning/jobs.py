"""The epoch loop of an unlearning job, and the job that retrains all rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import override

import numpy as np

from ...corpus.reader import split_range
from ...corpus.vocabulary import Vocabulary
from .. import hyperparameters
from ..alignment import Aligner
from ..averaging import VectorAverager
from ..backends.cpu.backend import CpuBackend
from ..imports import ImportedWeights
from ..parameters import Parameters
from ..passes import PassRunner
from ..sampler import CorpusSampler, draw_spans
from ..schedule import TrainingSchedule
from ..tables import SamplingTables


@dataclass
class JobContext:
    """The components that unlearning jobs use to train and publish rows."""

    vocabulary: Vocabulary
    parameters: Parameters
    imported: ImportedWeights
    schedule: TrainingSchedule
    sampler: CorpusSampler
    tables: SamplingTables
    runner: PassRunner
    cpu_backend: CpuBackend
    averager: VectorAverager
    aligner: Aligner


class UnlearningJob(ABC):
    """Shuffled epochs at a decaying learning rate.

    A job's state is derived from the model and `seed`, so it can be recreated at any point.
    """

    def __init__(self, context: JobContext, seed: int) -> None:
        self._context, self._seed = context, seed
        self._epoch_count = context.schedule.epoch_count
        self._epoch_index, self._sample_groups = -1, list[np.ndarray]()

    def train_interval(self, start: float, end: float) -> None:
        """Train the schedule from `start` to `end`, both fractions of the whole job."""
        schedule = self._context.schedule
        start, end = start * self._epoch_count, end * self._epoch_count
        for epoch_index in range(int(start), min(int(end) + 1, self._epoch_count)):
            if epoch_index != self._epoch_index:
                # Early epochs cover words that occur only in old text; late ones favor recent text.
                is_late = 2 * epoch_index >= self._epoch_count
                half_life = schedule.settings.half_life if is_late else None
                generator = np.random.default_rng([self._seed, epoch_index])
                self._sample_groups = self._draw_epoch(generator, half_life)
                self._epoch_index = epoch_index
            for group_index, samples in enumerate(self._sample_groups):
                bounds = np.clip([start - epoch_index, end - epoch_index], 0, 1) * len(samples)
                first, stop = bounds.astype(np.int64)
                if first < stop:
                    epochs = epoch_index + np.arange(first, stop) / len(samples)
                    rates = schedule.compute_epoch_rates(epochs / self._epoch_count)
                    self._train_samples(samples[first:stop], rates, group_index)

    @abstractmethod
    def publish_vectors(self) -> None:
        """Serve the rows that the finished job has trained."""

    @abstractmethod
    def _draw_epoch(
        self, generator: np.random.Generator, half_life: int | None
    ) -> list[np.ndarray]:
        """Return the shuffled samples of one epoch, in groups that are trained alternately."""

    @abstractmethod
    def _train_samples(self, samples: np.ndarray, rates: np.ndarray, group_index: int) -> None:
        """Train `samples`, a slice of group `group_index`, at `rates`."""


class RetrainJob(UnlearningJob):
    """Trains all rows on the whole corpus."""

    @override
    def publish_vectors(self) -> None:
        context, imported = self._context, self._context.imported
        is_trained = context.vocabulary.count.array > 0
        is_trained[: imported.word_count] = False
        is_trained[imported.original_words.rows.array] = True
        context.aligner.align_weights()
        context.averager.publish_rows(np.flatnonzero(is_trained))

    @override
    def _draw_epoch(
        self, generator: np.random.Generator, half_life: int | None
    ) -> list[np.ndarray]:
        end = self._context.sampler.log_length
        if half_life:
            return [generator.permutation(draw_spans(generator, 0, end, end, half_life))]
        return [generator.permutation(split_range(0, end, hyperparameters.SPAN_LENGTH))]

    @override
    def _train_samples(self, samples: np.ndarray, rates: np.ndarray, group_index: int) -> None:
        self._context.runner.train_spans(samples, rates)
