"""Makes `Thread.start` raise where it would block forever under memory pressure.

CPython waits for the new thread to signal that it has started. A thread that cannot allocate its
first frame exits before that. `ThreadPoolExecutor.submit` holds a process-wide lock during this
wait, so one such thread would block every executor, and with them the event loop.
"""

import threading
from typing import Any

_POLL_SECONDS = 0.1


class _StartEvent(threading.Event):
    def __init__(self, thread_handle: Any) -> None:
        super().__init__()
        self._thread_handle = thread_handle

    def wait(self, timeout: float | None = None) -> bool:
        while not super().wait(_POLL_SECONDS):
            if self._thread_handle.is_done() and not self.is_set():
                raise RuntimeError("A new thread exited before it started, for lack of memory.")
        return True


def install_thread_start_check() -> None:
    """Patch `threading.Thread` for this process. It has no public hook for this."""
    initialize = threading.Thread.__init__

    def initialize_with_check(thread: Any, *arguments: Any, **options: Any) -> None:
        initialize(thread, *arguments, **options)
        thread._started = _StartEvent(thread._os_thread_handle)

    threading.Thread.__init__ = initialize_with_check  # type: ignore[method-assign, assignment]
