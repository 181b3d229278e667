"""Erases the data of purges, canceled tasks and deleted models, outside the task queues."""

import logging
import shutil
import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from ..errors import DiskFull, translate_disk_errors
from ..schemas.records import TaskError
from ..storage import backup
from ..storage.blobs.base import IMPORT_DIRECTORY, get_import_name
from ..storage.repositories import batches, models, task_states, tasks
from ..storage.scrubbing import ReaderConflict, Scrub, create_scrub
from ..storage.store import Store
from ..storage.tables import get_utc_now
from .notifier import TaskNotifier

_POLL_SECONDS = 1.0
_SWEEP_INTERVAL_SECONDS = 300.0
_RETRY_SECONDS = 0.25  # initial delay; increases while the scrub is blocked
_MAX_RETRY_SECONDS = 2.0
_DISK_FULL_RETRY_FACTOR = 30  # PostgreSQL reports a full disk only after filling it
_REPORT_DELAY_SECONDS = 3.0  # shorter conflicts with readers are not reported
_YIELD_SECONDS = 0.002  # delay between transactions, so that other writers can run
_UPLOAD_EXPIRY = timedelta(hours=1)
_SCRUB_LOCK_ID = -1  # an advisory lock key that is not a valid model id

log = logging.getLogger(__name__)


class _PendingScrub(NamedTuple):
    task_ids: list[int]
    model_ids: list[int]
    scrub: Scrub


class StorageCleaner:
    """One thread per training node. All its work is in the database, so it survives a restart."""

    def __init__(self, store: Store, notifier: TaskNotifier) -> None:
        self._store, self._database, self._notifier = store, store.database, notifier
        self._wake = threading.Event()
        self._is_stopping = False
        self._next_sweep_time = 0.0
        self._pending: _PendingScrub | None = None
        self._blocked_since: float | None = None
        self._scrub_seconds = 0.0  # duration of the last attempt, if it failed
        self.thread = threading.Thread(target=self._run_loop, name="cleaner", daemon=True)

    def wake(self, sweep_files: bool = False) -> None:
        if sweep_files:
            self._next_sweep_time = 0.0
        self._wake.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._wake.set()

    def _run_loop(self) -> None:
        while not self._is_stopping:
            self._wake.clear()
            try:
                with translate_disk_errors():
                    self._clean_storage()
            except Exception as error:
                delay = self._handle_error(error)
            else:
                delay, self._blocked_since = _POLL_SECONDS, None
            self._wake.wait(delay)

    def _handle_error(self, error: Exception) -> float:
        """Report `error` on the waiting purges, and return the delay before the next attempt."""
        if self._blocked_since is None:
            self._blocked_since = time.monotonic()
            level = logging.INFO if isinstance(error, ReaderConflict) else logging.WARNING
            log.log(level, "Storage cleanup is blocked.", exc_info=error)
        blocked_seconds = time.monotonic() - self._blocked_since
        if blocked_seconds >= _REPORT_DELAY_SECONDS or not isinstance(error, ReaderConflict):
            with suppress(Exception):
                self._report_tasks(None, TaskError.from_exception(error))
        delay = min(_RETRY_SECONDS + blocked_seconds / 10, _MAX_RETRY_SECONDS)
        # A failed rewrite blocks posts, so the delay is proportional to its duration.
        factor = _DISK_FULL_RETRY_FACTOR if isinstance(error, DiskFull) else 4
        scrub_seconds, self._scrub_seconds = self._scrub_seconds, 0.0
        return max(delay, factor * scrub_seconds)

    def _clean_storage(self) -> None:
        with self._database.read() as connection:
            task_ids = task_states.list_scrubbing_ids(connection)
            model_ids = models.list_deleted_ids(connection)
        # Files are deleted first, since that requires no free disk space.
        swept_ids = self._pending.model_ids if self._pending else []
        if set(model_ids).difference(swept_ids) or time.monotonic() >= self._next_sweep_time:
            self._next_sweep_time = time.monotonic() + _SWEEP_INTERVAL_SECONDS
            self._sweep_files()
        self._delete_rows(model_ids)
        self._database.allocate_reserve()
        if (task_ids or model_ids) and not self._is_stopping:
            self._scrub_database(task_ids, model_ids)

    def _sweep_files(self) -> None:
        """Delete the files of deleted models and canceled imports, and expired uploads."""
        blobs = self._store.blobs
        directories = [name for name in blobs.list_directories() if name.isdecimal()]
        caches = list(self._store.cache_directory.glob("*"))
        names = (
            name.removeprefix(f"{IMPORT_DIRECTORY}/") for name in blobs.list_names(IMPORT_DIRECTORY)
        )
        import_ids = [int(name) for name in names if name.isdecimal()]
        with self._database.read() as connection:
            model_ids = {str(model.id) for model in models.list_models(connection)}
            required_ids = tasks.filter_live_ids(connection, import_ids)
            is_backup_running = backup.is_running(connection)
        for cache in caches:
            if cache.name not in model_ids:
                shutil.rmtree(cache, ignore_errors=True)
        # Erasure does not wait for a backup, whose restore can rebuild weights but not an import.
        for directory in set(directories) - model_ids:
            blobs.delete_directory(directory)
        if not is_backup_running:
            blobs.delete_blobs(map(get_import_name, set(import_ids) - required_ids))
        with self._database.write() as connection:
            task_states.delete_staging_tasks(connection, get_utc_now() - _UPLOAD_EXPIRY)

    def _delete_rows(self, model_ids: list[int]) -> None:
        """Uses short transactions, so that posts to other models continue."""
        for model_id in model_ids:
            while not self._is_stopping:
                with self._database.write_with_reserve() as connection:
                    has_batches = batches.delete_model_batches(connection, model_id)
                    if not (has_batches or models.delete_dependent_rows(connection, model_id)):
                        break
                time.sleep(_YIELD_SECONDS)
        while not self._is_stopping:
            with self._database.read() as connection:
                if not batches.has_uncompacted_batches(connection):
                    return
            with self._database.write_with_reserve() as connection:
                batches.compact_batches(connection)
            time.sleep(_YIELD_SECONDS)

    def _scrub_database(self, task_ids: list[int], model_ids: list[int]) -> None:
        if not self._store.locks.acquire(_SCRUB_LOCK_ID):
            self._pending = None  # another node is scrubbing
            return
        start_time = time.monotonic()
        try:
            if self._pending is None:
                self._pending = _PendingScrub(task_ids, model_ids, create_scrub(self._database))
            self._pending.scrub.rewrite_files()
            with self._database.write() as connection:
                models.delete_models(connection, self._pending.model_ids)
            self._report_tasks(self._pending.task_ids, None)
            self._pending = None
            self._wake.set()  # handles the requests that arrived during the scrub
        except Exception:
            self._scrub_seconds = time.monotonic() - start_time
            raise
        finally:
            self._store.locks.release(_SCRUB_LOCK_ID)

    def _report_tasks(self, task_ids: list[int] | None, error: TaskError | None) -> None:
        """Record and report the outcome of these purges, or of all that are scrubbing."""
        with self._database.write_with_reserve() as connection:
            task_ids = task_states.list_scrubbing_ids(connection) if task_ids is None else task_ids
            task_states.record_scrub(connection, task_ids, error)
            updated = tasks.get_tasks(connection, task_ids)
        self._notifier.notify_waiters(updated.values())
