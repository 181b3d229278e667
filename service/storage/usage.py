"""Records explicitly requested versions for retention, without blocking queries."""

import threading
import time
from contextlib import suppress
from datetime import datetime

from ..errors import Unavailable
from .database import Database
from .repositories import versions
from .tables import get_utc_now

_REWRITE_INTERVAL_SECONDS = 1.0  # for a version that was already recorded


class VersionUsage:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._pending: dict[tuple[int, int], datetime] = {}
        self._recently_written: set[tuple[int, int]] = set()
        self._next_rewrite_time = 0.0

    def record_use(self, model_id: int, version: int) -> None:
        self._pending[model_id, version] = get_utc_now()

    def flush_uses(self) -> None:
        """Write the pending times. They remain pending if the database is unavailable."""
        with self._lock, suppress(Unavailable):
            if time.monotonic() >= self._next_rewrite_time:
                self._next_rewrite_time = time.monotonic() + _REWRITE_INTERVAL_SECONDS
                self._recently_written.clear()
            pending = self._pending.copy()
            times = {key: pending[key] for key in sorted(pending.keys() - self._recently_written)}
            if times:
                self._recently_written.update(times)
                with self._database.write_without_sync() as connection:
                    versions.record_usage(connection, times)
                for key in times:
                    del self._pending[key]
