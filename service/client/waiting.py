"""Waits for a task with a series of bounded requests, each short enough for a proxy."""

import math
import time

import httpx

from wordgraft.core.report import Progress

from ..schemas.records import Task
from .connection import Connection
from .errors import Refused, TaskFailed, Unreachable

_WAIT_SECONDS = 20.0  # below the idle timeouts of common proxies, which are 30 s or more
_POLL_INTERVAL_SECONDS = 0.25  # the minimum time between two requests, and between progress reports
_RETRY_SECONDS = 60.0  # how long consecutive transient errors are retried
_MAX_BACKOFF_SECONDS = 2.0
_TRANSIENT_STATUSES = 502, 503, 504


def wait_for_task(
    connection: Connection, task: Task | int, progress: Progress | None = None
) -> Task:
    """Return the finished task, once the responding node serves its version.

    Raises TaskFailed if the task failed or was canceled, Unreachable after `connection.timeout`
    seconds if there is no `progress`, and the last error if transient errors persist for
    _RETRY_SECONDS.
    """
    wait_seconds = _POLL_INTERVAL_SECONDS if progress else _WAIT_SECONDS
    deadline = math.inf
    if connection.timeout is not None and not progress:
        deadline = time.monotonic() + connection.timeout
    task_id, first_error_time = get_task_id(task), None
    # tenacity would need a callback each for the deadline, the shortened waits and a retry period
    # that starts at the first error, which is longer than this loop.
    while (start_time := time.monotonic()) < deadline:
        try:
            task = connection.poll_task(task_id, round(min(wait_seconds, deadline - start_time), 3))
        except (Unreachable, Refused) as error:
            if isinstance(task, int) and isinstance(error.__cause__, httpx.ConnectError):
                raise  # the service has never responded, so the URL is probably wrong
            error_time = time.monotonic()
            first_error_time = first_error_time or error_time
            if not _is_transient(error) or error_time - first_error_time >= _RETRY_SECONDS:
                raise
            # A proxy may have aborted the request at its own timeout, so later waits are shorter.
            if (elapsed_seconds := error_time - start_time) >= _POLL_INTERVAL_SECONDS:
                wait_seconds = min(wait_seconds, elapsed_seconds / 2)
            backoff_seconds = max(_POLL_INTERVAL_SECONDS, error_time - first_error_time)
            time.sleep(min(backoff_seconds, _MAX_BACKOFF_SECONDS))
            continue
        if task.status in ("failed", "canceled"):
            raise TaskFailed(task)
        if task.done:
            return task
        first_error_time = None
        if progress:
            progress(task.progress)
        # The service ends a wait at once while it is stopping or the task is blocked.
        time.sleep(max(0, start_time + _POLL_INTERVAL_SECONDS - time.monotonic()))
    raise Unreachable(
        f"Task {task_id} did not finish within timeout={connection.timeout:g} seconds. "
        "It remains stored, and wait() resumes waiting for it."
    )


def get_task_id(task: Task | int) -> int:
    return task if isinstance(task, int) else task.id


def _is_transient(error: Unreachable | Refused) -> bool:
    return isinstance(error, Unreachable) or error.status in _TRANSIENT_STATUSES
