"""The trainable in-memory form of one model."""

import logging
from collections.abc import Callable, Iterable, Iterator

import xxhash

from wordgraft import core  # `core.Model` is imported on first use, which a replica never reaches
from wordgraft.core.documents import check_times
from wordgraft.core.errors import CorruptData
from wordgraft.core.formats import ImportedVectors, read_vectors
from wordgraft.core.report import Progress, Report
from wordgraft.core.settings import Settings
from wordgraft.core.state.delta import merge_deltas

from ..serving.loader import LoadedModel
from ..storage.blobs.base import get_import_name
from ..storage.repositories import tasks
from ..storage.repositories.batches import DocumentContents
from ..storage.repositories.document_history import DocumentDelta, iterate_active_contents
from ..storage.store import Store
from ..storage.weights import ChainReader
from .committer import PendingVersion, VersionCommitter

log = logging.getLogger(__name__)


class TrainingSession:
    """Used by one thread. After any error it is discarded, and a new one loads the head."""

    def __init__(
        self,
        store: Store,
        loaded: LoadedModel,
        committer: VersionCommitter,
        thread_count: int | None,
        progress: Progress,
        check_memory: Callable[[int], None],
    ) -> None:
        """`check_memory` takes the bytes about to be allocated. It and `progress` may raise."""
        self._store, self._loaded, self._committer = store, loaded, committer
        self._thread_count, self._progress = thread_count, progress
        self._check_memory = check_memory
        self._cache_directory = store.cache_directory / str(loaded.id)
        self._model: core.Model | None = None

    @property
    def is_rehearsal_overdue(self) -> bool:
        return self._model is not None and self._model.is_rehearsal_overdue

    def load_model(self) -> core.Model:
        """Return the model at the head. If its weights are lost, this retrains and commits it."""
        if self._model is not None:
            return self._model
        return self._restore_model() if self._committer.head else self._create_model()

    def unload_model(self) -> None:
        model, self._model = self._model, None
        if model is not None:
            model.close()

    def stage_documents(self, documents: Iterable[DocumentContents]) -> int:
        """Stage stored documents, and return how many are staged. Raises InvalidInput."""
        model = self.load_model()

        def check_batch(batch: DocumentContents) -> DocumentContents:
            self._progress(0.0)
            # A retrain or rollback may have changed the settings since the batch was posted.
            check_times(batch.contents, model.settings)
            return batch

        return model.stage_documents(map(check_batch, documents))

    def train_update(self, withdrawn_keys: Iterable[int] = ()) -> PendingVersion:
        """Learn the staged documents, and remove those with `withdrawn_keys`."""
        model = self.load_model()
        model.withdraw_documents(list(withdrawn_keys))
        self._check_memory(model.estimate_memory())
        return PendingVersion("update", model.run_update(self._progress), model.take_delta())

    def train_backlog(self, should_stop: Callable[[], bool] | None = None) -> PendingVersion:
        model = self.load_model()
        report = model.rehearse(progress=self._progress, until=should_stop)
        return PendingVersion("rehearsal", report, model.take_delta())

    def import_vectors(self, record: tasks.TaskRecord) -> PendingVersion:
        model = self._create_model()
        return PendingVersion(
            "import", model.import_vectors(self._read_import(record)), model.take_delta()
        )

    def retrain_model(
        self, settings: Settings | None = None, delta: DocumentDelta | None = None
    ) -> PendingVersion:
        """Train a new model from the import, if any, and the documents active after `delta`."""
        model, report = self._create_model(settings), Report()
        with self._store.database.read() as connection:
            import_record = tasks.find_import_task(connection, self._loaded.id)
        if import_record:
            report = model.import_vectors(self._read_import(import_record))
        if self.stage_documents(self._iterate_active_documents(delta)) or not import_record:
            self._check_memory(model.estimate_memory())
            report = model.run_update(self._progress)
        if snapshot := self._loaded.snapshot:
            model.align_vectors(snapshot.vectors)
        return PendingVersion("retrain", report, model.take_delta())

    def write_checkpoint(self) -> None:
        if self._model is not None:
            self._committer.commit_checkpoint(self._model.create_checkpoint())

    def _create_model(self, settings: Settings | None = None) -> core.Model:
        self.unload_model()
        settings = settings or self._committer.settings
        self._model = core.Model(settings, self._thread_count, self._cache_directory)
        return self._model

    def _read_import(self, record: tasks.TaskRecord) -> ImportedVectors:
        self._check_memory(record.size)  # the vectors and their copies exceed the file's size
        with self._store.blobs.open_blob(get_import_name(record.task.id)) as file:
            digest = xxhash.xxh3_64()
            while chunk := file.read(1 << 20):
                digest.update(chunk)
            if digest.hexdigest() != record.arguments["checksum"]:
                raise CorruptData(
                    f"The file of import {record.task.id} fails its checksum. Restore a backup."
                )
            file.seek(0)
            return read_vectors(file, record.arguments["format"], rescale=record.is_committed)

    def _iterate_active_documents(
        self, delta: DocumentDelta | None = None
    ) -> Iterator[DocumentContents]:
        return iterate_active_contents(self._store.database, self._loaded.id, delta)

    def _restore_model(self) -> core.Model:
        reader, committer = ChainReader.open(self._store, self._loaded.id), self._committer
        try:
            checkpoint = reader.load_version(
                committer.head,
                lambda chain: merge_deltas(map(committer.chain_cost.add_file, chain)),
            )
        except CorruptData as error:
            log.error("Retraining %s from its documents: %s", self._loaded.name, error)
            pending = self.retrain_model()
            pending.report.note = f"Rebuilt from the documents. {error}"
            committer.commit_version(pending)
        else:
            self._model = core.Model.from_checkpoint(
                checkpoint,
                cache=self._cache_directory,
                documents=self._iterate_active_documents,
                threads=self._thread_count,
                progress=lambda _: self._progress(0.0),
            )
            if reader.damaged_names:
                self.write_checkpoint()
                committer.delete_unreferenced_weights()
        self._loaded.needs_repair = False
        return self.load_model()
