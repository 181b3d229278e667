"""Resolves the futures of requests that wait for tasks."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cachetools import FIFOCache

from ..schemas.records import Task, TaskError

_MAX_FINISHED_TASKS = 4096  # a task can finish before its request starts to wait


class TaskNotifier:
    def __init__(self) -> None:
        self.progress: dict[int, float] = {}  # by task id; more current than the database
        self.blocking_errors: dict[str, TaskError] = {}  # by model name
        self._lock = threading.Lock()
        self._waiters: dict[int, dict[Future[Task], Task]] = defaultdict(dict)
        # By task id and retry count, since a retried task finishes again.
        self._finished: FIFOCache[tuple[int, int], Task] = FIFOCache(_MAX_FINISHED_TASKS)
        self._is_closed = False

    def add_waiter(self, task: Task) -> Future[Task]:
        future: Future[Task] = Future()
        with self._lock:
            task = self._finished.get((task.id, task.retries), task)
            if task.done or self._is_closed:
                future.set_result(task)
            else:
                self._waiters[task.id][future] = task
        future.add_done_callback(partial(self._remove_canceled_waiter, task.id))
        return future

    def _remove_canceled_waiter(self, task_id: int, future: Future[Task]) -> None:
        if future.cancelled():  # the wait timed out, or its client disconnected
            with self._lock:
                self._waiters[task_id].pop(future, None)
                if not self._waiters[task_id]:
                    del self._waiters[task_id]

    def list_awaited_tasks(self) -> list[Task]:
        with self._lock:
            return [task for waiters in self._waiters.values() for task in waiters.values()]

    def notify_waiters(self, tasks: Iterable[Task]) -> None:
        """End the waits for `tasks`, whether or not they are finished."""
        with self._lock:
            for task in tasks:
                if task.done:
                    self._finished[task.id, task.retries] = task
                for future in self._waiters.pop(task.id, ()):
                    with suppress(InvalidStateError):  # it was canceled
                        future.set_result(task)

    def notify_blocked(self, error: TaskError, model_name: str | None = None) -> None:
        """End the waits on one model, or by default on all models, with `error`."""
        blocked = [task for task in self.list_awaited_tasks() if model_name in (None, task.model)]
        self.notify_waiters(replace(task, error=error) for task in blocked)

    def add_local_state(self, task: Task) -> Task:
        """Return a stored task with this node's progress and blocking error."""
        if task.done:
            return task
        if (progress := self.progress.get(task.id)) is not None:
            task = replace(task, status="running", progress=progress)
        return replace(task, error=self.blocking_errors.get(task.model, task.error))

    def close(self) -> None:
        self._is_closed = True
        self.notify_waiters(map(self.add_local_state, self.list_awaited_tasks()))
