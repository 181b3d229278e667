"""Inserts tasks into the queue. Concurrent requests share one transaction and its fsync."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from wordgraft.core.settings import Settings

from ..config import Config
from ..errors import ModelNotEmpty, QueueFull, Unavailable, UnknownModel
from ..schemas.records import Task, TaskKind
from ..storage.database import Connection, Database
from ..storage.packing import PackedBatch
from ..storage.repositories import batches, headers, models, task_states, tasks
from ..storage.tables import get_utc_now

_MAX_GROUP_SIZE = 256


@dataclass
class TaskRequest:
    model_name: str
    kind: TaskKind
    arguments: dict[str, Any] | None = None
    staging_id: int | None = None  # the task that already owns the stored part of an upload
    batches: list[PackedBatch] = field(default_factory=list)  # not stored yet
    document_count: int = 0
    size: int = 0


_Submission = tuple[TaskRequest, Future[Task]]


class TaskWriter:
    def __init__(self, database: Database, config: Config, wake_worker: Callable[[str], None]):
        """`wake_worker` is called with a model's name after a task of that model is stored."""
        self._database, self._config, self._wake_worker = database, config, wake_worker
        self._submissions: queue.SimpleQueue[_Submission | None] = queue.SimpleQueue()
        self._is_closed = False
        self.thread = threading.Thread(target=self._run_loop, name="task writer", daemon=True)
        self.thread.start()

    def submit_task(self, request: TaskRequest) -> Future[Task]:
        """Return a future that resolves once the task is durable.

        It raises UnknownModel, TooManyModels, ModelNotEmpty, QueueFull or Unavailable.
        """
        if self._is_closed:
            raise Unavailable("The server is shutting down.")
        future: Future[Task] = Future()
        self._submissions.put((request, future))
        return future

    def close(self) -> None:
        self._is_closed = True
        self._submissions.put(None)

    def _run_loop(self) -> None:
        while True:
            items = [self._submissions.get()]
            while len(items) < _MAX_GROUP_SIZE and not self._submissions.empty():
                items.append(self._submissions.get())
            if group := [item for item in items if item and item[1].set_running_or_notify_cancel()]:
                self._commit_group(group)
            if None in items:
                return

    def _commit_group(self, group: list[_Submission]) -> None:
        try:
            with self._database.write() as connection:
                inserted = self._insert_tasks(connection, [request for request, _ in group])
        except Exception as error:
            # After Unavailable the commit may have succeeded, so it must not be repeated.
            if len(group) == 1 or isinstance(error, Unavailable):
                for _, future in group:
                    future.set_exception(error)
            else:
                for submission in group:
                    self._commit_group([submission])
            return
        for name in {task.model for task in inserted}:
            self._wake_worker(name)
        for (_, future), task in zip(group, inserted, strict=True):
            future.set_result(task)

    def _insert_tasks(self, connection: Connection, requests: list[TaskRequest]) -> list[Task]:
        queues: dict[str, tasks.QueueState] = {}
        created, rows = get_utc_now(), []
        for request in requests:
            if request.model_name not in queues:
                queues[request.model_name] = self._lock_queue(connection, request)
            state = queues[request.model_name]
            if request.kind == "import" and state.head:
                raise ModelNotEmpty(request.model_name)
            # This overestimates for a group, whose requests are then retried individually.
            if state.depth + len(requests) > self._config.max_queue:
                raise QueueFull(
                    f"Model {request.model_name!r} has {state.depth:,} unfinished tasks, which is "
                    "the limit. Retry later."
                )
            inputs = request.arguments, request.document_count, request.size
            rows.append(tasks.NewTask(state.model_id, request.kind, "queued", created, *inputs))

        pairs = list(zip(requests, rows, strict=True))
        new_ids = iter(
            tasks.insert_tasks(connection, [row for r, row in pairs if not r.staging_id])
        )
        inserted, new_batches = [], []
        for request, row in pairs:
            task_id, model_id = request.staging_id or next(new_ids), queues[request.model_name][0]
            new_batches += [batches.NewBatch(model_id, task_id, each) for each in request.batches]
            if request.staging_id:
                task_states.update_staging_task(connection, task_id, **row._asdict())
                _attach_staged_batches(connection, task_id, request, model_id, created)
            inserted.append(
                Task(task_id, request.model_name, row.kind, "queued", created, row.documents)
            )
        batches.insert_batches(connection, new_batches, created)
        return inserted

    def _lock_queue(self, connection: Connection, request: TaskRequest) -> tasks.QueueState:
        state = tasks.lock_queue(connection, request.model_name)
        if state is None and request.kind in ("update", "import"):
            models.create_model(connection, request.model_name, Settings(), self._config.max_models)
            state = tasks.lock_queue(connection, request.model_name)
        if state is None:
            raise UnknownModel(request.model_name)
        return state


def _attach_staged_batches(
    connection: Connection, task_id: int, request: TaskRequest, model_id: int, created: datetime
) -> None:
    headers.assign_model(connection, task_id, model_id, created)
    # Staged batches are not synced, so a database crash can lose some of them.
    staged = headers.list_task_headers(connection, [task_id])
    staged_count = sum(header.stored_mask.bit_count() for header in staged)
    if staged_count + sum(b.document_count for b in request.batches) != request.document_count:
        raise Unavailable("The database restarted during the upload. Send it again.")
