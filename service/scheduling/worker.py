"""The thread of one model. It runs tasks first, then maintenance, then rehearsal."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..config import Config
from ..errors import FencingError, Unavailable, translate_disk_errors
from ..schemas.records import TaskError
from ..serving.loader import LoadedModel
from ..storage.store import Store
from .cleaner import StorageCleaner
from .committer import VersionCommitter, VersionListener
from .context import ModelContext
from .maintenance import MaintenanceRunner
from .notifier import TaskNotifier
from .runner import WORKER_ERRORS, TaskRunner, WorkerStopped
from .session import TrainingSession

_IDLE_DELAY_SECONDS = 0.1  # idle time before maintenance starts
_GIL_RELEASE_SECONDS = 0.005  # delay between maintenance steps, so that queries can run
_MIN_REHEARSAL_SLICE_SECONDS = 0.5  # minimum overdue rehearsal between two updates
_MAX_REHEARSAL_SECONDS = 60.0  # per version
_BACKGROUND_RETRY_SECONDS = 60.0
_FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.25, 5.0

log = logging.getLogger(__name__)


class TaskWorker:
    def __init__(
        self,
        store: Store,
        model: LoadedModel,
        notifier: TaskNotifier,
        cleaner: StorageCleaner,
        config: Config,
        on_commit: VersionListener,
    ) -> None:
        self._store, self._model, self._notifier = store, model, notifier
        self._cleaner, self._config, self._on_commit = cleaner, config, on_commit
        self._runner = TaskRunner(store.database, model.id, notifier, self._check_stopped)
        self.wake, self._stop = threading.Event(), threading.Event()
        self._backoff_seconds = _FIRST_BACKOFF_SECONDS
        self._next_background_time = 0.0
        self._slice_seconds, self._previous_backlog = _MIN_REHEARSAL_SLICE_SECONDS, 0
        self.thread = threading.Thread(
            target=self._run_loop, name=f"worker {model.name}", daemon=True
        )

    def stop(self) -> None:
        self._stop.set()
        self.wake.set()

    def _check_stopped(self) -> None:
        if self._stop.is_set() or not self._store.locks.is_held(self._model.id):
            raise WorkerStopped

    def _run_loop(self) -> None:
        locks = self._store.locks
        try:
            while True:
                locks.refresh_state()
                self._check_stopped()
                try:
                    with translate_disk_errors():
                        self._run_session()
                except WorkerStopped, FencingError:
                    raise
                except Exception as error:
                    self._apply_backoff(error)
        except WorkerStopped:
            with suppress(Unavailable):
                self._runner.requeue_interrupted_tasks(locks.is_held(self._model.id))
        except FencingError:
            log.info("The worker of %s was fenced.", self._model.name)
        finally:
            self._notifier.blocking_errors.pop(self._model.name, None)
            locks.release(self._model.id)

    def _run_session(self) -> None:
        """Load the head, and run tasks until the in-memory model must be reloaded."""
        store, model, runner = self._store, self._model, self._runner
        runner.requeue_interrupted_tasks(store.locks.is_held(model.id))
        committer = VersionCommitter(store, model, self._on_commit)
        session = TrainingSession(
            store,
            model,
            committer,
            self._config.threads,
            runner.report_progress,
            runner.check_memory,
        )
        context = ModelContext(store, model, session, committer)
        maintenance = MaintenanceRunner(context, self._config)
        self.wake.set()
        try:
            while self._run_step(context, maintenance):
                if maintenance.is_overdue:
                    maintenance.run_step(is_idle=False)
        finally:
            session.unload_model()

    def _run_step(self, context: ModelContext, maintenance: MaintenanceRunner) -> bool:
        """Run a batch of tasks, or else idle work. Return False if the model must be reloaded."""
        self._check_stopped()
        if not self.wake.is_set():
            return self._run_idle_work(context, maintenance)
        self.wake.clear()
        batch, has_more = self._runner.fetch_batch()
        if has_more:
            self.wake.set()
        if not batch:
            return True
        is_model_valid = self._runner.run_batch(context, batch)
        self._clear_backoff()
        if batch[0].task.kind == "purge":
            self._cleaner.wake()
        if is_model_valid and context.session.is_rehearsal_overdue:
            return self._run_background(partial(self._train_overdue_backlog, context))
        return is_model_valid

    def _apply_backoff(self, error: Exception) -> None:
        """Report an error that no task caused, and wait. All tasks remain queued."""
        log.warning("The worker of %s is blocked.", self._model.name, exc_info=error)
        detail = self._notifier.blocking_errors[self._model.name] = TaskError.from_exception(error)
        self._notifier.notify_blocked(detail, self._model.name)
        self._stop.wait(self._backoff_seconds)
        self._backoff_seconds = min(2 * self._backoff_seconds, _MAX_BACKOFF_SECONDS)

    def _clear_backoff(self) -> None:
        self._backoff_seconds = _FIRST_BACKOFF_SECONDS
        self._notifier.blocking_errors.pop(self._model.name, None)

    def _run_idle_work(self, context: ModelContext, maintenance: MaintenanceRunner) -> bool:
        """Run repair, maintenance and rehearsal until `wake` is set."""
        idle_since = time.monotonic()
        if self.wake.wait(_IDLE_DELAY_SECONDS):
            return True
        if self._model.needs_repair and idle_since >= self._next_background_time:
            context.session.unload_model()
            return self._run_background(context.session.load_model)
        while maintenance.run_step(is_idle=True):
            if self.wake.wait(_GIL_RELEASE_SECONDS):
                return True
        self._clear_backoff()
        if not context.committer.rehearsal_backlog:
            needs_repair = self._model.needs_repair
            self.wake.wait(_BACKGROUND_RETRY_SECONDS if needs_repair else maintenance.idle_timeout)
            return True
        start_time = max(idle_since + self._config.rehearsal_delay, self._next_background_time)
        if self.wake.wait(start_time - time.monotonic()):
            return True
        return self._run_background(partial(self._train_backlog, context))

    def _run_background(self, function: Callable[[], object]) -> bool:
        """Call `function` unless background work is in backoff. Return False if it raised."""
        if time.monotonic() < self._next_background_time:
            return True
        try:
            function()
        except WORKER_ERRORS:
            raise
        except Exception:
            log.exception("Background work on %s failed.", self._model.name)
            self._next_background_time = time.monotonic() + _BACKGROUND_RETRY_SECONDS
            return False
        return True

    def _train_backlog(self, context: ModelContext, min_seconds: float = 0.0) -> None:
        context.session.load_model()
        start_time = time.monotonic()

        def should_stop() -> bool:
            max_seconds = 0 if self.wake.is_set() else _MAX_REHEARSAL_SECONDS
            return time.monotonic() - start_time > max(min_seconds, max_seconds)

        if not should_stop():
            context.committer.commit_version(context.session.train_backlog(should_stop))

    def _train_overdue_backlog(self, context: ModelContext) -> None:
        """The slice doubles while the backlog grows, which bounds it at any rate of posts."""
        self.wake.set()
        self._train_backlog(context, self._slice_seconds)
        backlog = context.committer.rehearsal_backlog
        is_growing = context.session.is_rehearsal_overdue and backlog > self._previous_backlog
        factor = 2 if is_growing else 0.5
        self._slice_seconds = max(factor * self._slice_seconds, _MIN_REHEARSAL_SLICE_SECONDS)
        self._previous_backlog = backlog
