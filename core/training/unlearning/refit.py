"""The unlearning job that trains only the stale rows, on the occurrences of their words."""

from typing import override

import numpy as np

from ...corpus.reader import MAX_SPAN_LENGTH
from .. import hyperparameters
from ..backends.cpu.occurrences import NOISE_SAMPLE, RefitOptions
from ..backends.layout import WINDOW_BASKET
from .jobs import JobContext, UnlearningJob
from .staleness import RowSelection

_NOISE_ENTRIES_PER_ROW = 16
_MIN_NOISE_ENTRIES = 4096
_BASKET_READ_RADIUS = 128
_READ_RADIUS_SCALE = 8  # times the window radius, to allow for subsampling


class RefitJob(UnlearningJob):
    """Alternates between the inputs and the outputs of `selection`. All other rows are frozen."""

    def __init__(self, context: JobContext, seed: int, selection: RowSelection) -> None:
        super().__init__(context, seed)
        words, nodes, self._ngrams = selection
        vocabulary, tree = context.vocabulary, context.tables.tree
        self._words = self._outputs = words = words[vocabulary.count.array[words] > 0]
        keep_probabilities = context.sampler.compute_keep_probabilities(np.arange(len(vocabulary)))
        input_probabilities = output_probabilities = np.zeros(len(vocabulary))
        subsampled_counts = context.imported.count_posted(words) * keep_probabilities[words]
        input_probabilities[words] = self._compute_sampling_probabilities(subsampled_counts)
        node_probabilities = np.zeros(len(tree.mass))
        if context.tables.is_hierarchical:
            self._outputs = nodes
            node_probabilities[nodes] = self._compute_sampling_probabilities(tree.mass.array[nodes])
            output_probabilities = tree.find_lowest_values(node_probabilities)
        # [2, word_count]: the probability that an epoch samples an occurrence, for each group.
        self._probabilities = np.stack([input_probabilities, output_probabilities])
        self._probabilities *= keep_probabilities
        self._scan_probabilities = (self._probabilities.max(axis=0) * self._epoch_count).clip(max=1)
        self._occurrences = context.cpu_backend.find_occurrences(
            context.sampler.create_corpus(snaps_spans=False), self._scan_probabilities, seed
        )
        self._noise_table, self._noise_sample_count = self._build_noise_table(input_probabilities)
        self._options = self._create_options(node_probabilities)

    @override
    def publish_vectors(self) -> None:
        self._context.averager.publish_rows(self._words)

    def _compute_sampling_probabilities(self, counts: np.ndarray) -> np.ndarray:
        """Return the probabilities that keep rows with `counts` within REFIT_SAMPLE_LIMIT."""
        sample_counts = (self._epoch_count * counts).clip(1)
        return np.minimum(1, hyperparameters.REFIT_SAMPLE_LIMIT / sample_counts)

    def _create_options(self, node_probabilities: np.ndarray) -> RefitOptions:
        layout = self._context.cpu_backend.layout
        radius = min(_READ_RADIUS_SCALE * layout.radius, MAX_SPAN_LENGTH // 2)
        ngram_mask = np.zeros(len(self._context.parameters.subwords.weights), bool)
        ngram_mask[self._ngrams] = True
        return RefitOptions(
            trains_inputs=True,
            read_radius=_BASKET_READ_RADIUS if layout.window == WINDOW_BASKET else radius,
            phrase_seed=self._seed,
            node_probabilities=node_probabilities,
            ngram_mask=ngram_mask,
        )

    def _build_noise_table(self, word_probabilities: np.ndarray) -> tuple[np.ndarray, float]:
        """Return a noise table of the refitted words, and the positions per epoch that use it.

        Each word then has the same ratio of negative to positive samples as in a full pass.
        """
        tables, words = self._context.tables, self._words
        if not tables.uses_noise or not len(words):
            return np.empty(0, np.int32), 0.0
        tables.noise.remove_stale_entries()
        probabilities = tables.noise.compute_probabilities()[words] * word_probabilities[words]
        size = max(_MIN_NOISE_ENTRIES, _NOISE_ENTRIES_PER_ROW * len(words))
        quantiles = (np.arange(size) + 0.5) / size * probabilities.sum()
        table = words[np.searchsorted(probabilities.cumsum(), quantiles)].astype(np.int32)
        return table, probabilities.sum() * self._context.sampler.log_length

    @override
    def _draw_epoch(
        self, generator: np.random.Generator, half_life: int | None
    ) -> list[np.ndarray]:
        end, (positions, rows) = self._context.sampler.log_length, self._occurrences.T
        weights = 1 / self._scan_probabilities[rows]
        if half_life:
            decay = 0.5 ** np.minimum((end - positions) / half_life, 100)
            weights *= decay * np.bincount(rows)[rows] / np.bincount(rows, decay)[rows]
        inputs, outputs = (
            self._occurrences.repeat((counts + generator.random(len(rows))).astype(np.int64), 0)
            for counts in self._probabilities[:, rows] * weights
        )
        noise = np.full((int(self._noise_sample_count + generator.random()), 2), NOISE_SAMPLE)
        noise[:, 0] = generator.integers(end, size=len(noise))
        return [generator.permutation(inputs), generator.permutation(np.vstack([outputs, noise]))]

    @override
    def _train_samples(self, samples: np.ndarray, rates: np.ndarray, group_index: int) -> None:
        context, options = self._context, self._options._replace(trains_inputs=group_index == 0)
        rates = rates * hyperparameters.REFIT_RATE_SCALE
        request = context.runner.create_request(samples, rates, snaps_spans=False)
        if not options.trains_inputs:
            targets = request.targets._replace(noise_table=self._noise_table)
            request = request._replace(targets=targets)
        cost = len(samples) * hyperparameters.get_refit_sample_cost(context.schedule.settings)
        context.cpu_backend.train_occurrences(request, options, cost)
        context.parameters.subwords.weights.mark_dirty(self._ngrams)
        context.parameters.mark_written(self._words, self._outputs)
