"""The client's entry point, with the operations that are not specific to one model."""

import os
from typing import Self

from wordgraft.core.report import Progress

from ..schemas.records import ModelInfo, Task, TaskStatus
from ..schemas.resources import PageResponse
from .connection import Connection, PathOrFile, TransferCallback
from .errors import Refused, Unreachable
from .model import RemoteModel
from .waiting import get_task_id, wait_for_task

DEFAULT_URL = "http://127.0.0.1:8000"
_KEY_VARIABLES = "WORDGRAFT_KEY", "WORDGRAFT_ADMIN_KEY", "WORDGRAFT_READ_KEY"


class Client:
    """A thread-safe client of one service. Any request may raise Refused or Unreachable.

    Args:
        url: The service's base URL. Defaults to WORDGRAFT_URL, then to DEFAULT_URL.
        key: The bearer key. Defaults to WORDGRAFT_KEY, WORDGRAFT_ADMIN_KEY or WORDGRAFT_READ_KEY.
        timeout: Seconds for each socket read and write, and for each wait without `progress`.

    Raises:
        InvalidInput: `url` or `key` is malformed.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, timeout: float | None = None
    ) -> None:
        url = url or os.environ.get("WORDGRAFT_URL") or DEFAULT_URL
        if key is None:
            key = next(filter(None, map(os.environ.get, _KEY_VARIABLES)), "")
        self._connection = Connection(url, key.strip(), timeout)
        self.url = self._connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def model(self, name: str = "default") -> RemoteModel:
        """Return a handle to the model `name`, which need not exist. Sends no request."""
        return RemoteModel(self._connection, name)

    def models(self) -> list[ModelInfo]:
        """Return the size and settings of every model."""
        models: list[ModelInfo] = []
        while True:
            page = self._connection.get(PageResponse[ModelInfo], "/models", offset=len(models))
            models += page.results
            if len(models) >= page.total:
                return models

    def task(self, task_id: int) -> Task:
        """Return the current state of the task `task_id`. Raises NotFound."""
        return self._connection.get(Task, f"/tasks/{task_id}")

    def tasks(
        self,
        model: str | None = None,
        status: TaskStatus | None = None,
        offset: int = 0,
        limit: int = 20,
    ) -> PageResponse[Task]:
        """Return a page of the tasks that match `model` and `status`, newest first."""
        params = {"model": model, "status": status, "offset": offset, "limit": limit}
        return self._connection.get(PageResponse[Task], "/tasks", **params)

    def wait(self, task: Task | int, progress: Progress | None = None) -> Task:
        """Return `task` once its version is served. `progress` receives the completed fraction.

        Raises TaskFailed if the task failed or was canceled.
        """
        return wait_for_task(self._connection, task, progress)

    def cancel(self, task: Task | int) -> Task:
        """Stop a queued, running or failed `task`, discard its documents, and return it.

        Raises Refused with the code `invalid_task_status` if the task has already taken effect.
        """
        return self._connection.request(Task, "POST", f"/tasks/{get_task_id(task)}/cancel")

    def retry(self, task: Task | int, *, wait: bool = True) -> Task:
        """Queue a failed `task` again, and return it; with `wait`, once it has succeeded.

        Raises TaskFailed, or Refused with the code `invalid_task_status`.
        """
        queued_task = self._connection.request(Task, "POST", f"/tasks/{get_task_id(task)}/retry")
        return self.wait(queued_task) if wait else queued_task

    def backup(self, to: PathOrFile, progress: TransferCallback | None = None) -> int:
        """Write a zip file of every model to `to`, for `wordgraft restore`. Return its size."""
        return self._connection.download("/backup", to, progress)

    def is_healthy(self) -> bool:
        """Return whether the service responds."""
        return self._is_successful("/health")

    def is_ready(self) -> bool:
        """Return whether the service has loaded every model."""
        return self._is_successful("/ready")

    def metrics(self) -> str:
        """Return the service's metrics in Prometheus's text format."""
        return self._connection.request_bytes("GET", "/metrics").decode()

    def _is_successful(self, path: str) -> bool:
        try:
            self._connection.request_bytes("GET", path)
        except Unreachable, Refused:
            return False
        return True
