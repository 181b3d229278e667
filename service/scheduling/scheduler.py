"""Polls the database: loads what other nodes commit, and starts a worker for each model."""

import logging
import threading
import time
from dataclasses import replace
from functools import cache

from wordgraft.core import warmup

from ..config import Config
from ..errors import Unavailable, UnknownModel
from ..schemas.records import TaskError
from ..serving.cache import ModelCache
from ..serving.loader import LoadedModel
from ..serving.resolver import VersionResolver
from ..storage.repositories import tasks
from ..storage.store import Store
from .cleaner import StorageCleaner
from .committer import VersionListener
from .notifier import TaskNotifier
from .worker import TaskWorker

_POLL_SECONDS = 0.1
_ERROR_POLL_SECONDS = 0.5
_WARMUP_DELAY_SECONDS = 0.3

log = logging.getLogger(__name__)


@cache
def _schedule_training_warmup() -> None:
    """Loading kernels holds the GIL, so it is delayed until after the first probes and queries."""
    timer = threading.Timer(_WARMUP_DELAY_SECONDS, warmup.warm_up_training)
    timer.daemon = True
    timer.start()


class TaskScheduler:
    def __init__(
        self,
        store: Store,
        cache: ModelCache,
        resolver: VersionResolver,
        notifier: TaskNotifier,
        config: Config,
        on_commit: VersionListener,
    ) -> None:
        self._store, self._cache, self._resolver = store, cache, resolver
        self._notifier, self._config, self._on_commit = notifier, config, on_commit
        self.cleaner = StorageCleaner(store, notifier)
        self.is_ready = self._is_closed = False
        self._workers: dict[int, TaskWorker] = {}  # by model id
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._previously_awaited_ids: set[int] = set()
        self._threads = [threading.Thread(target=self._run_loop, name="scheduler", daemon=True)]
        self._threads += [] if config.replica else [self.cleaner.thread]
        for thread in self._threads:
            thread.start()

    def wake_worker(self, model_name: str) -> None:
        """Start on a task that this node has just queued, without waiting for the next poll."""
        model = self._cache.models.get(model_name)
        worker = model and self._workers.get(model.id)
        if worker and worker.thread.is_alive():
            worker.wake.set()
        elif not self._config.replica:
            self._wake.set()

    def remove_model(self, model_id: int, model_name: str) -> None:
        """Stop serving and training a deleted model."""
        self._cache.evict_model(model_id, model_name)
        if worker := self._workers.get(model_id):
            worker.stop()
        self.cleaner.wake(sweep_files=True)
        self._wake.set()

    def close(self, deadline: float) -> None:
        """Stop all threads, and wait for them until `deadline` on the monotonic clock."""
        with self._lock:
            self._is_closed = True
            workers = list(self._workers.values())
        self._wake.set()
        self.cleaner.stop()
        for worker in workers:
            worker.stop()
        for thread in (*self._threads, *(worker.thread for worker in workers)):
            thread.join(max(0, deadline - time.monotonic()))

    def _run_loop(self) -> None:
        is_failing = False
        while not self._is_closed:
            self._wake.clear()
            try:
                self._poll_database()
                is_failing = False
            except Exception as error:
                if not is_failing:
                    log.warning("Cannot poll the database.", exc_info=error)
                is_failing = True
                if isinstance(error, Unavailable):
                    self._notifier.notify_blocked(TaskError.from_exception(error))
            self._wake.wait(_ERROR_POLL_SECONDS if is_failing else _POLL_SECONDS)

    def _poll_database(self) -> None:
        # Copied before the query, or a model that is created in between would appear deleted.
        cached_models = list(self._cache.models.values())
        with self._store.database.read() as connection:
            states = {state.model_id: state for state in tasks.list_queue_states(connection)}
        for model in cached_models:
            if model.id not in states:
                self.remove_model(model.id, model.name)
        for state in states.values():
            self._resolver.ensure_served(state.model_name, state.head)
        if not self.is_ready:
            warmup.warm_up_queries()
            self.is_ready = True
        self._notify_waiters()
        self._store.usage.flush_uses()
        if not self._config.replica:
            _schedule_training_warmup()
            for model in list(self._cache.models.values()):
                if model.id in states:
                    self._ensure_worker(model, states[model.id])
            self._remove_stopped_workers(set(states))

    def _ensure_worker(self, model: LoadedModel, state: tasks.QueueState) -> None:
        has_work = state.depth or state.rehearsal_backlog or model.needs_repair
        if self._config.weights_url and not has_work:
            return  # with several training nodes, the first to lock the model trains it
        with self._lock:
            worker = self._workers.get(model.id)
            if worker and worker.thread.is_alive():
                if state.depth:
                    worker.wake.set()
            elif not self._is_closed and self._store.locks.acquire(model.id):
                worker = TaskWorker(
                    self._store, model, self._notifier, self.cleaner, self._config, self._on_commit
                )
                worker.thread.start()
                self._workers[model.id] = worker

    def _remove_stopped_workers(self, live_ids: set[int]) -> None:
        with self._lock:
            for model_id, worker in list(self._workers.items()):
                if model_id not in live_ids and not worker.thread.is_alive():
                    del self._workers[model_id]
                    self.cleaner.wake(sweep_files=True)  # the worker may have written a file

    def _notify_waiters(self) -> None:
        """End the waits for tasks that ran on other nodes. Local workers notify their own."""
        awaited = {task.id: task for task in self._notifier.list_awaited_tasks()}
        ids = [id for id in awaited if self._config.replica or id in self._previously_awaited_ids]
        self._previously_awaited_ids = set(awaited)
        if not ids:
            return
        with self._store.database.read() as connection:
            stored = tasks.get_tasks(connection, ids)
        deleted_error = TaskError(UnknownModel.code, "The model was deleted.")
        for task_id in ids:
            task = stored.get(task_id)
            task = task or replace(awaited[task_id], status="failed", error=deleted_error)
            # A purge with a version and an error is committed, and its scrub is blocked.
            if task.done or (task.version and task.error):
                self._resolver.ensure_served(task.model, task.version or 0)
                self._notifier.notify_waiters([task])
