"""One node of the service: builds the layers, and starts and stops their threads."""

import time
from collections.abc import Iterator

from .config import Config
from .resources.documents import DocumentService
from .resources.models import ModelService
from .resources.tasks import TaskService
from .resources.training import TrainingService
from .resources.versions import VersionService
from .scheduling.committer import VersionListener
from .scheduling.notifier import TaskNotifier
from .scheduling.scheduler import TaskScheduler
from .scheduling.writer import TaskWriter
from .schemas.records import Version
from .serving.cache import ModelCache
from .serving.resolver import VersionResolver
from .storage import backup
from .storage.store import Store

_CLOSE_TIMEOUT_SECONDS = 4.0


class Node:
    """Locks and migrates the storage, or raises ConfigError. Models load in the background."""

    def __init__(self, config: Config) -> None:
        self.config = config
        # Called on a worker thread with the model's name and each version committed on this node.
        self.version_listeners: list[VersionListener] = []
        self._store, self._notifier = Store(config), TaskNotifier()
        cache = ModelCache(self._store)
        self.resolver = VersionResolver(self._store, cache, config.replica)
        self._scheduler = TaskScheduler(
            self._store, cache, self.resolver, self._notifier, config, self._notify_listeners
        )
        self._writer = TaskWriter(self._store.database, config, self._scheduler.wake_worker)
        self._is_closed = False

        database = self._store.database
        self.models = ModelService(database, cache, self._scheduler, config.max_models)
        self.documents = DocumentService(self._store, cache, self._writer)
        self.tasks = TaskService(database, self.resolver, self._scheduler, self._notifier)
        self.versions = VersionService(database)
        self.training = TrainingService(self._store, self._writer, self.models, self.documents)

    @property
    def is_ready(self) -> bool:
        """Whether the query kernels are compiled and every model is loaded. Does no I/O."""
        return self._scheduler.is_ready and not self._is_closed

    def stream_backup(self) -> Iterator[bytes]:
        """Yield a consistent snapshot of every model as a zip file, in chunks."""
        return backup.stream_backup(self._store)

    def release_waiters(self) -> None:
        """End every current and future wait with the task's current state, for shutdown."""
        self._notifier.close()

    def close(self) -> None:
        """Stop within _CLOSE_TIMEOUT_SECONDS. Unfinished tasks run at the next start."""
        if not self._is_closed:
            self._is_closed = True
            deadline = time.monotonic() + _CLOSE_TIMEOUT_SECONDS
            self._notifier.close()
            self._writer.close()
            self._scheduler.close(deadline)
            self._writer.thread.join(max(0, deadline - time.monotonic()))
            self._store.close()

    def _notify_listeners(self, name: str, version: Version) -> None:
        for listener in self.version_listeners:
            listener(name, version)
