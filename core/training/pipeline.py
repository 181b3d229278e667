"""The update pipeline: count, update the sampling tables, shrink, repair, train and publish."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..corpus.corpus import Corpus, DocumentBatch
from ..corpus.phrases import Phrases
from ..corpus.reader import split_range
from ..corpus.vocabulary import Vocabulary, VocabularyDelta
from ..report import Progress, Report
from ..settings import Settings
from ..state.state import State
from ..tree.diff import TreeDiff
from .alignment import Aligner
from .averaging import VectorAverager
from .backends.cpu.backend import CpuBackend
from .backends.layout import Layout
from .cooccurrence import CooccurrenceTable
from .imports import ImportedWeights
from .new_words import NewWordInitializer
from .parameters import Parameters
from .passes import PassRunner, TrainableRows
from .progress import scale_progress
from .rehearsal import Rehearsal
from .repair import Repairer
from .sampler import CorpusSampler
from .schedule import TrainingSchedule
from .shrinking import shrink_rows
from .staging import StagingArea
from .tables import SamplingTables
from .unlearning.backlog import UnlearningBacklog, Withdrawal
from .unlearning.jobs import JobContext
from .unlearning.resets import WeightResetter
from .unlearning.staleness import StalenessTracker

_MAX_REPORTED_WORDS = 100


class UpdatePipeline:
    """Creates the training components of a model, and calls them in order for each update."""

    def __init__(
        self, state: State, settings: Settings, cache_directory: Path, thread_count: int
    ) -> None:
        self._settings = settings
        self._metadata = metadata = state.metadata
        metadata.settings = settings.model_dump()

        self.vocabulary = vocabulary = Vocabulary(state, settings)
        self.corpus = corpus = Corpus(state, settings, vocabulary, cache_directory, thread_count)
        self._phrases = phrases = Phrases(state, settings, vocabulary, corpus)
        self._staging = StagingArea(metadata, vocabulary, corpus, phrases)
        self._withdrawn_keys: list[int] = []
        self._staging_seconds = 0.0

        self.parameters = parameters = Parameters(state, settings, vocabulary)
        self.averager = averager = VectorAverager(state, settings, vocabulary, parameters)
        served = averager.served
        self.imported = imported = ImportedWeights(state, settings, vocabulary, parameters, served)
        self.aligner = aligner = Aligner(vocabulary, parameters, averager, imported)

        self._cpu_backend = cpu = CpuBackend(Layout.from_settings(settings), thread_count)
        self._schedule = schedule = TrainingSchedule(
            settings, metadata, vocabulary, imported.counts
        )
        self.sampler = sampler = CorpusSampler(settings, vocabulary, corpus, phrases)
        cooccurrences = CooccurrenceTable(sampler, cpu)
        self.tables = tables = SamplingTables(state, settings, vocabulary, cooccurrences)
        self.runner = runner = PassRunner(cpu, parameters, sampler, tables, schedule, averager)

        initializer = NewWordInitializer(settings, parameters, served, sampler, cpu)
        self._repairer = Repairer(schedule, sampler, tables, runner, initializer, cpu.layout.radius)
        self.job_context = JobContext(
            vocabulary, parameters, imported, schedule, sampler, tables, runner, cpu, averager,
            aligner,
        )  # fmt: skip
        self._unlearning = UnlearningBacklog(
            metadata,
            StalenessTracker(state, vocabulary, schedule, tables, parameters.subwords, imported),
            WeightResetter(settings, vocabulary, parameters, served, imported),
            self.job_context,
        )
        self.rehearsal = Rehearsal(metadata, schedule, runner, self._unlearning)

    def close(self) -> None:
        """Stop the training threads and close the logs."""
        self._cpu_backend.close()
        self.corpus.close()

    def stage_documents(self, batches: Iterable[DocumentBatch]) -> int:
        """Add `batches` to the next update, and return the total count of staged documents."""
        start_time = time.perf_counter()
        self._unlearning.invalidate_job()
        self._staging.add_documents(batches)
        self._staging_seconds += time.perf_counter() - start_time
        return self._staging.document_count

    def discard_staged_documents(self) -> None:
        """Undo every `stage_documents` call since the last update."""
        self._staging.discard_documents()

    def stage_withdrawals(self, keys: Sequence[int]) -> None:
        """Have the next update remove the documents with `keys`."""
        self._withdrawn_keys.extend(keys)

    def run_update(self, progress: Progress) -> Report:
        """Apply the staged withdrawals, train the staged documents, and return the report."""
        token_count, vocabulary = self._staging.token_count, self.vocabulary
        with self._create_report() as report:
            report.documents, report.tokens = self._staging.document_count, token_count
            self._unlearning.invalidate_job()
            withdrawal = self._apply_withdrawals()
            report.documents_removed = withdrawal.document_count
            start = self._staging.start
            if self._settings.phrases:
                self._phrases.update(start, has_withdrawals=withdrawal.document_count > 0)
            delta = vocabulary.update_words(token_count)
            is_untrained_import = len(self.parameters.words) < self.imported.word_count
            diff = self._apply_vocabulary_delta(delta, start)
            if is_untrained_import:
                self.imported.initialize_trained_weights()
            self.imported.save_originals(delta.rows)
            if withdrawal.token_count:
                self._unlearning.add_withdrawal(withdrawal)
            report.note = self._explain_skipped_training(delta)

            new_words, can_train = delta.activated_rows, self._metadata.word_count > 1
            if can_train and token_count:
                self._train_staged_documents(delta, diff, progress)
            elif can_train and diff.is_rebuilt and withdrawal.token_count:
                self._repairer.repair_rows(diff, new_words, progress)
            if self._unlearning.promote_to_retrain():
                self.rehearsal.clear_backlog()
            self.averager.publish_rows(new_words)

            report.tree = diff.create_report(self.tables.tree.cost_ratio)
            report.new_words = len(new_words)
            order = np.argsort(-vocabulary.count.array[new_words], kind="stable")
            report.added_words = vocabulary.get_words(new_words[order[:_MAX_REPORTED_WORDS]])
        self._staging.reset_counts()
        return report

    def run_rehearsal(
        self, max_tokens: int | None, progress: Progress, should_stop: Callable[[], bool] | None
    ) -> Report:
        """Train up to `max_tokens` of the backlog or until `should_stop()`; return the report."""
        with self._create_report() as report:
            diff, tree = TreeDiff(), self.tables.tree
            if self.rehearsal.backlog:  # A loaded model has not built its derived tables yet.
                delta = VocabularyDelta.create_empty(len(self.vocabulary))
                diff = self._apply_vocabulary_delta(delta, self.corpus.token_log.length)
            report.tokens = self.rehearsal.train_backlog(max_tokens, progress, should_stop)
            if not diff.node_count:
                diff = TreeDiff(len(tree.children), len(tree.children))
            report.tree = diff.create_report(tree.cost_ratio)
        return report

    @contextmanager
    def _create_report(self) -> Iterator[Report]:
        """Yield a report, and on success add the written rows, the drifts and the duration."""
        start_time, report, first_new_row = time.perf_counter(), Report(), len(self.vocabulary)
        yield report
        report.trained = self.parameters.take_written_counts()
        report.drifted_words = self.averager.drift_tracker.take_drifts(first_new_row)
        report.seconds = self._staging_seconds + time.perf_counter() - start_time
        self._staging_seconds = 0.0

    def _apply_withdrawals(self) -> Withdrawal:
        keys, self._withdrawn_keys = self._withdrawn_keys, []
        if not keys:
            return Withdrawal(0, 0, np.empty(0, np.int64), np.empty(0, np.int64), False)
        documents, previous_count = self.corpus.find_documents(keys), self._metadata.token_count
        is_formative = self._unlearning.is_formative(documents)
        self.tables.cooccurrences.subtract_documents(documents)
        rows, counts = self._staging.withdraw_documents(documents)
        token_count = previous_count - self._metadata.token_count
        return Withdrawal(len(documents.keys), token_count, rows, counts, is_formative)

    def _apply_vocabulary_delta(self, delta: VocabularyDelta, start: int) -> TreeDiff:
        self.parameters.apply_vocabulary_delta(delta)
        diff = self.tables.apply_vocabulary_delta(delta, start)
        # A rebuild reuses the ids of removed nodes, whose weights must be reset.
        self.parameters.outputs.write(diff.added[diff.added < diff.old_node_count], 0)
        return diff

    def _train_staged_documents(
        self, delta: VocabularyDelta, diff: TreeDiff, progress: Progress
    ) -> None:
        start, end = self._staging.start, self.corpus.token_log.length
        tree = self.tables.tree if self.tables.is_hierarchical else None
        shrink_rows(
            self.parameters, self.vocabulary, tree, delta, self._schedule.shrinkage_exponent
        )
        # If most of the corpus is new, full epochs cost no more than the deferred passes would.
        if 2 * self._staging.token_count > self._metadata.token_count:
            self._train_full_epochs(progress)
            return
        self._repairer.repair_rows(diff, delta.activated_rows, scale_progress(progress, 0, 0.3))
        self.runner.train_incrementally(split_range(start, end), scale_progress(progress, 0.3, 1))
        self.rehearsal.add_backlog(self._staging.token_count, end - start)

    def _train_full_epochs(self, progress: Progress) -> None:
        epoch_count = self._schedule.epoch_count
        if self.imported.word_count:  # An import has no outputs, so fit those to it first.
            new_words = np.arange(self.imported.word_count, len(self.vocabulary))
            trainable = TrainableRows(new_words, np.arange(len(self.parameters.outputs)))
            warmup_progress = scale_progress(progress, 0, 0.25)
            self.runner.train_epochs(0, max(1, epoch_count // 3), warmup_progress, trainable)
            progress = scale_progress(progress, 0.25, 1)
        start = 0 if self._settings.rehearsal else self._staging.start
        self.runner.train_epochs(start, epoch_count, progress)
        self._unlearning.record_full_epochs()
        self.rehearsal.clear_backlog()

    def _explain_skipped_training(self, delta: VocabularyDelta) -> str | None:
        """Return the reason that the staged documents cannot be trained, or None."""
        if not self._staging.document_count:
            return None
        if not self._staging.token_count:
            return "Nothing was trained: the documents contain no words."
        if not len(delta.rows):
            min_count = self._settings.min_count
            return f"Nothing was trained: no word has been seen {min_count} times (min_count) yet."
        if self._metadata.word_count < 2:
            return "Nothing was trained: two distinct words are required, and there is only one."
        return None
