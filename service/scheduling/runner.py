"""Runs one model's queued tasks: batching, progress, attempts and failures."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import pairwise

from wordgraft.core.errors import UnsupportedFormat, WordgraftError

from ..errors import FencingError, OutOfMemory, RepeatedCrash, TaskCanceled, Unavailable
from ..schemas.records import TaskError
from ..storage.database import Database
from ..storage.repositories import task_states, tasks
from ..storage.repositories.tasks import TaskRecord
from ..storage.tables import get_utc_now
from . import handlers
from .context import ModelContext
from .memory import check_available_memory
from .notifier import TaskNotifier

_MAX_BATCH_BYTES = 16 << 20  # total size of the posts that are batched into one update
_LARGE_POST_BYTES = 1 << 20  # a larger post is marked as running before it starts
_LARGE_ALLOCATION_BYTES = 32 << 20  # a larger allocation also marks its task as running
_MAX_ATTEMPTS = 5  # per task, counting transient errors and process crashes
_FIRST_RETRY_SECONDS = 1.0  # doubles with each attempt
_PROGRESS_INTERVAL_SECONDS = 0.5  # storing progress also detects a cancellation
_STREAM_POST_COUNT = 16  # a batch of this many posts indicates a stream
_STREAM_INTERVAL_SECONDS = 0.25  # minimum delay between updates if no request is waiting

log = logging.getLogger(__name__)


class WorkerStopped(Exception):
    """Unwinds a worker's thread."""


# These are not caused by the running task, so they never count as its failure.
WORKER_ERRORS = WorkerStopped, FencingError, Unavailable, OSError, UnsupportedFormat


class TaskRunner:
    """Outlives the worker's sessions, so that batching and backoff persist across errors."""

    def __init__(
        self,
        database: Database,
        model_id: int,
        notifier: TaskNotifier,
        check_stopped: Callable[[], None],
    ) -> None:
        self._database, self._model_id = database, model_id
        self._notifier, self._check_stopped = notifier, check_stopped
        self._context: ModelContext | None = None  # while tasks are running
        self._running_ids: list[int] = []
        # Tasks with id <= _max_unbatched_id run individually after a batch failure.
        self._max_unbatched_id = 0
        self._retry_task_id = 0
        self._retry_time = self._next_batch_time = self._next_progress_time = 0.0
        self._has_finished_task = False

    def fetch_batch(self) -> tuple[list[TaskRecord], bool]:
        """Return the tasks to run next, if any are due, and whether more are queued."""
        time.sleep(max(0, self._next_batch_time - time.monotonic()))
        with self._database.read() as connection:
            queued = tasks.list_queued_tasks(connection, self._model_id)
        if queued and queued[0].task.id == self._retry_task_id:
            delay = self._retry_time - time.monotonic()
            if delay > 0:  # poll, since the task may be canceled during its backoff
                self._next_batch_time = time.monotonic() + min(delay, 0.1)
                return [], True
        batch, size = queued[:1], 0
        for previous, record in pairwise(queued):
            size += previous.size
            if size + record.size > _MAX_BATCH_BYTES:
                break
            if not (self._can_batch(previous) and self._can_batch(record)):
                break
            batch.append(record)
        return batch, len(batch) < len(queued) or len(queued) == tasks.QUEUE_PAGE_SIZE

    def _can_batch(self, record: TaskRecord) -> bool:
        is_retry = record.attempt_count or record.task.id <= self._max_unbatched_id
        return record.task.kind == "update" and not is_retry

    def run_batch(self, context: ModelContext, batch: Sequence[TaskRecord]) -> bool:
        """Run `batch`. Return False if it did not succeed, so the model must be reloaded."""
        ids, first, head = [record.task.id for record in batch], batch[0], context.committer.head
        start_time = time.monotonic()
        self._context, self._running_ids = context, ids
        self._next_progress_time = start_time + _PROGRESS_INTERVAL_SECONDS
        self._notifier.progress.update(dict.fromkeys(ids, 0.0))
        try:
            if first.attempt_count >= _MAX_ATTEMPTS and not first.is_committed:
                raise RepeatedCrash(
                    f"The server crashed in this task, which was attempted {first.attempt_count} "
                    "times. Give the server more memory, and retry the task."
                )
            if first.task.kind != "update" or sum(r.size for r in batch) > _LARGE_POST_BYTES:
                self._store_progress(0.0)
            finished = handlers.handle_tasks(context, batch)
        except WORKER_ERRORS:
            raise
        except TaskCanceled:
            return False
        except Exception as error:
            self._check_stopped()  # an error during shutdown is not the task's failure
            if context.committer.head != head or first.is_committed:  # it may have been committed
                raise
            if len(batch) > 1:
                self._max_unbatched_id = ids[-1]
            else:
                with suppress(TaskCanceled):
                    self._record_failure(context, first, error)
            return False
        finally:
            self._context = None
            for task_id in ids:
                del self._notifier.progress[task_id]
        self._running_ids, self._has_finished_task = [], True
        if len(batch) >= _STREAM_POST_COUNT and not self._notifier.list_awaited_tasks():
            # Larger updates cost less per post, which leaves more CPU time for the task writer.
            self._next_batch_time = start_time + _STREAM_INTERVAL_SECONDS
        self._notifier.notify_waiters(finished)
        return True

    def _record_failure(self, context: ModelContext, record: TaskRecord, error: Exception) -> None:
        """Requeue the task after a transient error, or else fail it. Its documents are kept."""
        task_id, attempt_count = record.task.id, record.attempt_count + 1
        is_unexpected = not isinstance(error, WordgraftError)
        if is_unexpected:
            log.error("Attempt %d of task %d failed.", attempt_count, task_id, exc_info=error)
        is_transient = is_unexpected or isinstance(error, OutOfMemory)
        will_retry = is_transient and attempt_count < _MAX_ATTEMPTS
        detail = TaskError.from_exception(error)
        failed = replace(record.task, status="failed", error=detail, finished=get_utc_now())
        with context.committer.write_fenced() as connection:
            columns = {"attempts": attempt_count, "outcome": asdict(detail), "progress": 0.0}
            task_states.update_tasks(connection, [task_id], status="queued", **columns)
            if not will_retry:
                task_states.record_outcome(connection, [failed])
        self._running_ids, self._retry_task_id = [], task_id if will_retry else 0
        self._retry_time = time.monotonic() + _FIRST_RETRY_SECONDS * 2 ** (attempt_count - 1)
        if not will_retry:
            self._notifier.notify_waiters([failed])

    def requeue_interrupted_tasks(self, has_lock: bool) -> None:
        """An attempt that was interrupted without a crash does not count against its task."""
        if self._running_ids and has_lock:
            with self._database.write() as connection:
                task_states.decrement_attempts(connection, self._running_ids)
                task_states.requeue_running_tasks(connection, self._model_id)
        self._running_ids = []

    def report_progress(self, fraction: float) -> None:
        """Raises WorkerStopped or TaskCanceled to abort training."""
        self._check_stopped()
        if self._context:
            self._notifier.progress.update(dict.fromkeys(self._running_ids, fraction))
            if time.monotonic() > self._next_progress_time:
                with suppress(Unavailable):
                    self._store_progress(fraction)

    def check_memory(self, required_bytes: int) -> None:
        """Count the attempt if it may crash the process. Raises OutOfMemory.

        Other small posts skip that write. One that crashes the process is the first task after
        each restart, so it is counted from then on.
        """
        is_large = required_bytes > _LARGE_ALLOCATION_BYTES
        if is_large or not self._has_finished_task:
            self._store_progress(0.0)
        if is_large:
            check_available_memory(required_bytes)

    def _store_progress(self, fraction: float) -> None:
        if self._context:
            self._next_progress_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
            with self._context.committer.write_fenced(sync=False) as connection:
                task_states.mark_running(connection, self._running_ids, fraction)
