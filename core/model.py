"""`Model`, the library's entry point for training."""

import itertools
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from .corpus.corpus import DocumentBatch
from .documents import Content, check_document
from .errors import CorruptData, InvalidInput
from .imported import ImportedVectors
from .report import Progress, Report
from .runtime.threads import get_cpu_count
from .settings import Settings
from .state import archive
from .state.delta import StateDelta
from .state.state import State
from .training.imports import derive_settings
from .training.memory import estimate_update_bytes
from .training.pipeline import UpdatePipeline
from .training.progress import ignore_progress
from .vectors import Vectors

_BATCH_SIZE = 4096  # documents
# The two consumers of the state's deltas.
_SNAPSHOT_READER, _STORAGE_READER = "vectors", "store"


class Model:
    """A word embedding model that can be trained incrementally.

    One thread at a time may call its methods. Any number of threads may concurrently query a
    snapshot from `vectors`.

    Args:
        settings: The architecture and hyperparameters. Defaults to `Settings()`.
        threads: The number of training threads. Defaults to the available CPUs. With one thread,
            results depend only on the documents and `settings.seed`.
        cache: The directory for the token log. Defaults to a temporary directory that is deleted
            with the model.

    Raises:
        InvalidInput: If `threads` is less than 1.
    """

    _snapshot: Vectors | None

    def __init__(
        self,
        settings: Settings | None = None,
        threads: int | None = None,
        cache: Path | None = None,
    ) -> None:
        self._open_state(State(), settings or Settings(), threads, cache)
        self._pipeline.corpus.rebuild([])

    def close(self) -> None:
        """Stop the training threads and close the token log. Snapshots remain valid."""
        self._finalizer()

    @property
    def vectors(self) -> Vectors:
        """An immutable snapshot of the current vectors. Read it again after each update."""
        delta, snapshot = self._state.take_delta(_SNAPSHOT_READER), self._snapshot
        if snapshot is None:
            snapshot = Vectors.from_checkpoint(delta)
        elif delta.arrays or delta.metadata != snapshot.metadata:
            snapshot = snapshot.apply_changes(delta)
        self._snapshot = snapshot
        return snapshot

    @property
    def rehearsal_owed(self) -> int:
        """The rehearsal backlog: the number of tokens that `rehearse` would train."""
        return self._pipeline.rehearsal.backlog

    @property
    def is_rehearsal_overdue(self) -> bool:
        """Whether the backlog is so large that rehearsal should take priority over updates."""
        return self._pipeline.rehearsal.is_overdue

    def update(self, documents: Iterable[Content], progress: Progress | None = None) -> Report:
        """Add documents to the corpus and train on them.

        A batch that more than doubles the corpus is trained for full epochs. A smaller one is
        trained once, and its other epochs are added to the backlog for `rehearse`.

        Args:
            documents: Texts, lists of tokens, or `Events`. The iterable is read once.
            progress: Called with the completed fraction of training, several times a second.

        Returns:
            The counts of documents, tokens and new words, and the changes to the model.

        Raises:
            InvalidInput: If `documents` is a string or contains an invalid document. No document
                is added in that case.
            TrainingDiverged: If a weight overflows. The model cannot be trained further.
        """
        if isinstance(documents, str | bytes):
            raise InvalidInput(
                "documents must be an iterable of documents, such as [text], "
                f"got {type(documents).__name__}."
            )
        try:
            self.stage_documents(_iter_checked_batches(documents, self.settings))
        except BaseException:
            self._pipeline.discard_staged_documents()
            raise
        return self.run_update(progress)

    def rehearse(
        self,
        tokens: int | None = None,
        progress: Progress | None = None,
        until: Callable[[], bool] | None = None,
    ) -> Report:
        """Train the backlog that updates and withdrawals have deferred, unlearning first.

        Args:
            tokens: The maximum number of tokens to train. Defaults to the whole backlog.
            progress: Called with the completed fraction, several times a second.
            until: Polled between slices of work. Rehearsal stops when it returns true.

        Returns:
            A report whose `tokens` is the number of tokens trained.

        Raises:
            TrainingDiverged: If a weight overflows. The model cannot be trained further.
        """
        return self._pipeline.run_rehearsal(tokens, progress or ignore_progress, until)

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Save the weights and the token log, so that a loaded model can continue training.

        The save is atomic: if it is interrupted, an earlier save in `directory` stays valid.

        Args:
            directory: The destination, which is created if it does not exist.

        Raises:
            OSError: If `directory` cannot be written.
        """
        corpus = self._pipeline.corpus
        paths = [log.path for log in corpus.logs] + [corpus.postings.path]
        existing_paths = [path for path in paths if path.exists()]
        archive.write_archive(Path(directory), self.create_checkpoint(), existing_paths)

    @classmethod
    def load(cls, directory: str | os.PathLike[str], threads: int | None = None) -> Self:
        """Load a model that `save` wrote.

        Args:
            directory: The directory that was passed to `save`.
            threads: The number of training threads. Defaults to the available CPUs.

        Returns:
            The model, with its token log in a temporary directory.

        Raises:
            CorruptData: If the saved data fails its checksums.
            UnsupportedFormat: If a later release saved the model.
            InvalidInput: If `threads` is less than 1.
            OSError: If `directory` cannot be read.
        """
        model = cls._open_checkpoint(archive.read_state(Path(directory)), threads, None)
        archive.extract_files(Path(directory), model._cache_directory)
        if not model._pipeline.corpus.recover():
            raise CorruptData(f"The token log saved in {directory} does not match its weights.")
        return model

    # The service uses the methods below to run an update in steps and to store its result.

    def stage_documents(self, batches: Iterable[DocumentBatch]) -> int:
        """Add validated `batches` to the next `run_update`. Return the staged document count."""
        return self._pipeline.stage_documents(batches)

    def withdraw_documents(self, keys: Sequence[int]) -> None:
        """Have `run_update` remove the documents with `keys`, and `rehearse` unlearn them."""
        self._pipeline.stage_withdrawals(keys)

    def estimate_memory(self) -> int:
        """Return a lower bound on the bytes that `run_update` and the next snapshot allocate."""
        pipeline = self._pipeline
        return estimate_update_bytes(self.settings, pipeline.vocabulary, pipeline.parameters)

    def run_update(self, progress: Progress | None = None) -> Report:
        """Apply the staged documents and withdrawals. See `update` for the other details."""
        return self._pipeline.run_update(progress or ignore_progress)

    def import_vectors(self, imported: ImportedVectors) -> Report:
        """Initialize an empty model from `imported`, and return a report of the words added.

        The file determines `vector_size`, `lowercase` and the subword settings. Raises InvalidInput
        if the model is not empty, or if its other settings are incompatible with those.
        """
        document_count = self._state.metadata.document_count
        word_count = len(self._pipeline.vocabulary)
        if document_count or word_count:
            raise InvalidInput(
                "Vectors can be imported only into an empty model; this one has "
                f"{document_count} documents and {word_count} words."
            )
        start_time, settings = time.perf_counter(), derive_settings(self.settings, imported)
        self.close()
        self._open_state(State(), settings, self._thread_count, self._cache_directory)
        self._pipeline.corpus.rebuild([])
        self._pipeline.imported.import_vectors(imported)
        self._pipeline.corpus.postings.grow(len(imported.ends))
        note, seconds = " ".join(imported.notes) or None, time.perf_counter() - start_time
        return Report(new_words=len(imported.ends), seconds=seconds, note=note)

    def align_vectors(self, reference: Vectors) -> None:
        """Rotate the model so that its vectors are comparable with those of `reference`.

        Does nothing if the vector sizes differ, no word is shared, or `position_weights` is set.
        """
        if self.settings.vector_size != reference.settings.vector_size:
            return
        rows = self._pipeline.aligner.select_anchors()
        reference_rows = np.asarray(reference.find_rows(self._pipeline.vocabulary.get_words(rows)))
        if (is_shared := reference_rows >= 0).any():
            targets = reference.take_rows(reference_rows[is_shared])
            self._pipeline.aligner.align_model(rows[is_shared], targets)

    def take_delta(self) -> StateDelta:
        """Return the rows written since the last call. They are valid until the next update."""
        return self._state.take_delta(_STORAGE_READER)

    def create_checkpoint(self) -> StateDelta:
        """Return views of the whole state. They are valid until the next update."""
        return self._state.create_checkpoint()

    @classmethod
    def from_checkpoint(
        cls,
        checkpoint: StateDelta,
        *,
        cache: Path | None,
        documents: Callable[[], Iterable[DocumentBatch]],
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Return the model that `checkpoint` holds. `cache` and `threads` are as in `Model`.

        If the token log in `cache` does not match, it is rebuilt from `documents()`, which must
        yield the active documents, and `progress` is called after each batch.
        """
        model = cls._open_checkpoint(checkpoint, threads, cache)
        if not model._pipeline.corpus.recover():
            total = max(checkpoint.metadata.document_count, 1)
            batches = _iter_with_progress(documents(), total, progress or ignore_progress)
            model._pipeline.corpus.rebuild(batches)
        return model

    @classmethod
    def _open_checkpoint(
        cls, checkpoint: StateDelta, thread_count: int | None, cache_directory: Path | None
    ) -> Self:
        model, state = cls.__new__(cls), State(checkpoint)
        settings = Settings(**checkpoint.metadata.settings)
        model._open_state(state, settings, thread_count, cache_directory)
        state.mark_read(_STORAGE_READER)
        return model

    def _open_state(
        self, state: State, settings: Settings, thread_count: int | None,
        cache_directory: Path | None,
    ) -> None:  # fmt: skip
        if thread_count is not None and thread_count < 1:
            raise InvalidInput(f"threads must be at least 1, got {thread_count}.")
        if cache_directory is None:
            cache_directory = Path(tempfile.mkdtemp(prefix="wordgraft-"))
            weakref.finalize(self, shutil.rmtree, cache_directory, ignore_errors=True)
        cache_directory.mkdir(parents=True, exist_ok=True)
        self.settings, self._state, self._cache_directory = settings, state, cache_directory
        self._thread_count = thread_count or get_cpu_count()
        self._pipeline = UpdatePipeline(state, settings, cache_directory, self._thread_count)
        self._snapshot = None
        self._finalizer = weakref.finalize(self, self._pipeline.close)


def _iter_checked_batches(
    documents: Iterable[Content], settings: Settings
) -> Iterator[DocumentBatch]:
    for batch in itertools.batched(documents, _BATCH_SIZE, strict=False):
        for document in batch:
            check_document(document, settings)
        yield None, list(batch)


def _iter_with_progress(
    batches: Iterable[DocumentBatch], total: int, progress: Progress
) -> Iterator[DocumentBatch]:
    document_count = 0
    for keys, documents in batches:
        yield keys, documents
        document_count += len(documents)
        progress(min(1.0, document_count / total))
