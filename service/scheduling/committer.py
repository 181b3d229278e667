"""Commits a model's versions: first the weight file, then one transaction, then the snapshot."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from wordgraft.core.report import Report
from wordgraft.core.settings import Settings
from wordgraft.core.state.delta import StateDelta

from ..schemas.records import Task, Version, VersionKind
from ..serving.loader import LoadedModel
from ..storage import backup
from ..storage.database import Connection
from ..storage.repositories import models, task_states, versions, vocabulary
from ..storage.store import Store
from ..storage.tables import get_utc_now
from ..storage.weights import ChainCost, write_weights

VersionListener = Callable[[str, Version], None]  # (model name, committed version)
DocumentWriter = Callable[[Connection], None]  # runs inside the commit's transaction


@dataclass
class PendingVersion:
    kind: VersionKind
    report: Report
    changes: StateDelta
    tasks: Sequence[Task] = ()
    write_documents: DocumentWriter | None = None
    rollback_target: versions.Ancestry | None = None


class VersionCommitter:
    """Owns one epoch of a model. Every write raises FencingError once another epoch has begun."""

    def __init__(self, store: Store, model: LoadedModel, on_commit: VersionListener) -> None:
        self._store, self._model, self._on_commit = store, model, on_commit
        self._snapshot_builder = ThreadPoolExecutor(1, "snapshot")  # overlaps with the file sync
        self.chain_cost = ChainCost()  # the head's chain, once its weights are loaded
        with store.database.write() as connection:
            record = models.increment_epoch(connection, model.id)
            task_states.requeue_running_tasks(connection, model.id)
            self.ancestry = versions.get_ancestry(connection, model.id, record.info.version)
        self._epoch, self.settings = record.epoch, record.info.settings
        self.rehearsal_backlog = record.info.rehearsal_owed
        self.vocabulary_version = record.vocabulary_version
        self.vocabulary_reset_count = 0  # commits that have emptied the vocabulary table
        model.load_head(self.head)

    @property
    def head(self) -> int:
        return self.ancestry.number

    @contextmanager
    def write_fenced(self, sync: bool = True, **model_columns: Any) -> Iterator[Connection]:
        """Yield a transaction that holds the lock on the model's row, and sets `model_columns`."""
        database = self._store.database
        with database.write() if sync else database.write_without_sync() as connection:
            models.update_fenced(
                connection, self._model.id, self._epoch, self.head, **model_columns
            )
            yield connection

    def commit_version(self, pending: PendingVersion) -> list[Task]:
        """Make `pending` the head, and return its tasks as recorded. Raises TaskCanceled."""
        model, changes, number = self._model, pending.changes, self.head + 1
        parent, ancestry = self.head or None, replace(self.ancestry, number=number)
        if target := pending.rollback_target:
            parent, ancestry = target.number, self.ancestry.roll_back(target)
        version = Version(number, parent, pending.kind, get_utc_now(), False, pending.report)
        tasks = _mark_succeeded(pending.tasks, number, pending.report.note)
        metadata = changes.metadata
        columns: dict[str, Any] = {
            "words": metadata.word_count,
            "tokens": metadata.token_count,
            "documents": metadata.document_count,
            "rehearsal_owed": metadata.rehearsal_backlog,
        }
        if pending.kind != "rehearsal":
            columns["cost_ratio"] = pending.report.tree.cost_ratio
        replaces_model = pending.kind not in ("update", "rehearsal")
        if replaces_model:
            columns |= {"settings": changes.metadata.settings, "vocabulary_version": 0}

        vectors_future = self._snapshot_builder.submit(model.build_vectors, parent, changes)
        try:
            name = write_weights(self._store.blobs, model.id, number, changes)
        finally:
            vectors = vectors_future.result()  # it reads arrays that the next update modifies
        file = {"checkpoint" if changes.is_checkpoint else "delta": name, "size": changes.nbytes}
        # A request that sees the new head in the database waits on this lock for its snapshot.
        with model.lock:
            with self.write_fenced(head=number, **columns) as connection:
                _record_tasks(connection, tasks, pending.write_documents)
                if replaces_model:
                    vocabulary.clear_words(connection, model.id)
                versions.add_version(connection, model.id, version, undone=ancestry.undone, **file)
            self.ancestry, self.rehearsal_backlog = ancestry, columns["rehearsal_owed"]
            if replaces_model:
                self.settings, self.vocabulary_version = Settings(**columns["settings"]), 0
                self.vocabulary_reset_count += 1
            model.publish_version(number, vectors)
        self.chain_cost.add_file(changes)
        self._on_commit(model.name, version)
        return tasks

    def commit_tasks(
        self, tasks: Sequence[Task], note: str | None, write_documents: DocumentWriter | None = None
    ) -> list[Task]:
        """Finish tasks that produced no version, and return them as recorded."""
        tasks = _mark_succeeded(tasks, self.head, note)
        with self.write_fenced() as connection:
            _record_tasks(connection, tasks, write_documents)
        return tasks

    def commit_checkpoint(self, checkpoint: StateDelta) -> None:
        """Store a checkpoint of the head, so that loading it needs no earlier file."""
        name = write_weights(self._store.blobs, self._model.id, self.head, checkpoint)
        with self.write_fenced() as connection:
            versions.add_checkpoint(connection, self._model.id, self.head, name, checkpoint.nbytes)
        self.chain_cost.add_file(checkpoint)

    def delete_unreferenced_weights(self, ignore_backups: bool = False) -> None:
        # Listing before the fence excludes any file that a successor is about to commit.
        stored_names = self._store.blobs.list_names(str(self._model.id))
        with self.write_fenced() as connection:
            referenced_names = versions.list_blob_names(connection, self._model.id)
            if backup.is_running(connection) and not ignore_backups:
                return
        self._store.blobs.delete_blobs(set(stored_names) - referenced_names)


def _mark_succeeded(tasks: Sequence[Task], version: int, note: str | None) -> list[Task]:
    # A purge remains running after its commit, until its text is erased from the files.
    status = "running" if tasks and tasks[0].kind == "purge" else "succeeded"
    fields: dict[str, Any] = {"status": status, "version": version or None, "note": note}
    return [replace(t, progress=1.0, finished=get_utc_now(), error=None, **fields) for t in tasks]


def _record_tasks(
    connection: Connection, tasks: Sequence[Task], write_documents: DocumentWriter | None
) -> None:
    if tasks:
        task_states.record_outcome(connection, tasks)
    if write_documents:
        write_documents(connection)
