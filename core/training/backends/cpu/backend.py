"""Runs the CPU kernels on a pool of threads that update shared weights without locks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import override

import numpy as np

from ....corpus.array_file import CHUNK_SIZE
from ..base import PassRequest, PassResult, TrainingBackend, TrainingCorpus
from ..layout import CONTEXT_CENTER, CONTEXT_PER_WORD, Layout
from . import occurrences, statistics
from .corpus import create_view
from .hot_rows import HotRows
from .occurrences import RefitOptions
from .spans import KernelArguments, train_spans
from .worker import Worker

_TOKENS_PER_THREAD = 1 << 20  # trained in a fraction of a second
_MIN_TOKENS_PER_THREAD = 8000  # Fewer do not amortize the cost of waking a thread.
_WORDS_PER_MIN_TOKEN = 50  # Selecting the hot rows is linear in the word count.


class CpuBackend(TrainingBackend):
    """Trains every layout on `thread_count` threads. One thread gives reproducible results.

    It also runs the refits and corpus statistics, whichever back end trains the large passes.
    """

    def __init__(self, layout: Layout, thread_count: int) -> None:
        super().__init__(layout)
        self._thread_count = thread_count
        self._pool = ThreadPoolExecutor(thread_count, "wordgraft-train")
        self._workers: list[Worker] = []

    @property
    @override
    def tokens_per_call(self) -> int:
        return _TOKENS_PER_THREAD * self._thread_count

    @override
    def train_spans(self, request: PassRequest) -> PassResult:
        token_count, ngram_count = _count_entries(request.spans), len(request.ngrams.weights)
        workers = self._get_workers(request.corpus, token_count, ngram_count)
        hot_rows = HotRows.from_targets(request.targets, len(workers))
        shared = _create_arguments(request, self.layout, hot_rows)
        return self._run_workers(lambda index: train_spans(shared, workers[index]), workers)

    @override
    def close(self) -> None:
        self._pool.shutdown()

    def find_occurrences(
        self, corpus: TrainingCorpus, probabilities: np.ndarray, seed: int
    ) -> np.ndarray:
        """Return (log position, word row) samples, drawn with the per-word `probabilities`."""
        view, end = create_view(corpus), corpus.token_log.length
        span = self._get_workers(corpus)[0].span
        return np.concatenate([
            occurrences.find_occurrences(
                view, start, min(start + CHUNK_SIZE, end), probabilities, seed, span
            )
            for start in range(0, max(end, 1), CHUNK_SIZE)
        ])  # fmt: skip

    def train_occurrences(self, request: PassRequest, options: RefitOptions, cost: int) -> None:
        """Train the samples in `request.spans`. `cost`, in tokens, determines the thread count."""
        layout = self.layout
        if options.trains_inputs and layout.context == CONTEXT_PER_WORD:
            # The inputs are independent, so the frozen ones can be skipped.
            layout = layout._replace(context=CONTEXT_CENTER)
        shared = _create_arguments(request, layout, HotRows.create_empty())
        workers = self._get_workers(request.corpus, cost)
        self._run_workers(
            lambda index: occurrences.train_occurrences(shared, options, workers[index]), workers
        )

    def count_cooccurrences(
        self, table: np.ndarray, corpus: TrainingCorpus, spans: np.ndarray, sign: float
    ) -> None:
        """Add the co-occurrence counts of `spans`, times `sign`, to the pair table `table`."""
        view, radius = create_view(corpus), self.layout.radius
        workers = self._get_workers(corpus, _count_entries(spans))

        def count_shard(index: int) -> None:
            span = workers[index].span
            statistics.count_cooccurrences(
                table, view, spans, radius, sign, span, index, len(workers)
            )

        self._run_workers(count_shard, workers)

    def sum_context_vectors(
        self, corpus: TrainingCorpus, subsampled_corpus: TrainingCorpus, spans: np.ndarray,
        span_words: np.ndarray, vectors: np.ndarray, row_limit: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
        """Return the distinct `span_words`, their weighted context sums, and the total weights.

        See `statistics.sum_context_vectors` for the parameters.
        """
        rows, slots = np.unique(span_words, return_inverse=True)
        sums = np.zeros((len(rows), vectors.shape[1]), np.float32)
        total_weights, span = np.zeros(len(rows)), self._get_workers(corpus)[0].span
        views = create_view(corpus), create_view(subsampled_corpus)
        statistics.sum_context_vectors(
            *views, spans, span_words, slots, vectors, row_limit, span, sums, total_weights
        )
        span.seen_words.pop_items()
        return rows, sums, total_weights

    def _get_workers(
        self, corpus: TrainingCorpus, token_count: int = 0, ngram_count: int = 0
    ) -> list[Worker]:
        """Return one worker for each thread that `token_count` tokens can keep busy."""
        word_count = len(corpus.inverse_sqrt_weights)
        min_tokens = max(_MIN_TOKENS_PER_THREAD, word_count // _WORDS_PER_MIN_TOKEN)
        count = max(1, min(self._thread_count, token_count // min_tokens))
        while len(self._workers) < count:
            self._workers.append(Worker.from_layout(self.layout))
        workers = [w.ensure_capacity(word_count, ngram_count) for w in self._workers[:count]]
        self._workers[:count] = workers
        return workers

    def _run_workers(self, function: Callable[[int], None], workers: list[Worker]) -> PassResult:
        """Call `function` with each worker's index in parallel, and return the rows they used."""
        futures = [self._pool.submit(function, index) for index in range(1, len(workers))]
        try:
            function(0)
        finally:
            for future in futures:
                future.result()
        return _drain_workers(workers)


def _count_entries(spans: np.ndarray) -> int:
    return int((spans[:, 1] - spans[:, 0]).sum())


def _create_arguments(request: PassRequest, layout: Layout, hot_rows: HotRows) -> KernelArguments:
    return KernelArguments(
        spans=request.spans,
        span_rates=request.span_rates,
        next_span=np.zeros(1, np.int64),
        seed=request.seed,
        corpus=create_view(request.corpus, request.counts_occurrences),
        layout=layout,
        weights=request.weights,
        ngrams=request.ngrams,
        targets=request.targets,
        rates=request.rates,
        hot_rows=hot_rows,
    )


def _drain_workers(workers: list[Worker]) -> PassResult:
    """Return the union of the workers' row sets and the sum of their counts, and clear them."""
    first, counts = workers[0], workers[0].span.occurrence_counts
    for worker in workers[1:]:
        words = worker.span.seen_words.pop_items()
        first.span.seen_words.add_items(words)
        counts[words] += worker.span.occurrence_counts[words]
        worker.span.occurrence_counts[words] = 0
        first.written_outputs.add_items(worker.written_outputs.pop_items())
        first.written_ngrams.add_items(worker.written_ngrams.pop_items())
    words = first.span.seen_words.pop_items()
    word_counts, counts[words] = counts[words], 0
    outputs, ngrams = first.written_outputs.pop_items(), first.written_ngrams.pop_items()
    return PassResult(words, word_counts, outputs, ngrams)
