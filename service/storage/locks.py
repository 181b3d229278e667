"""Locks that select one training node per model.

They only prevent duplicate work. The epoch in `models` is what makes commits safe.
"""

import fcntl
import logging
import threading
import time
from pathlib import Path
from typing import IO

import sqlalchemy as sa

from ..config import ConfigError
from .database import IDLE_TIMEOUT_SECONDS, Database

# The first 32 bits of the advisory lock keys.
_NODE_LOCK_CLASS, _MODEL_LOCK_CLASS = 0x77670001, 0x77670002
_HEARTBEAT_SECONDS = 1.0

log = logging.getLogger(__name__)


def lock_file(path: Path) -> IO[bytes]:
    """Lock `path` until the returned file is closed. Raises ConfigError if it is locked."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # filelock would only replace this line
    except BlockingIOError:
        file.close()
        raise ConfigError(
            f"Another Wordgraft process is already training on {path.parent}. "
            "Stop it, choose another --data, or start this one with --replica."
        ) from None
    return file


class ModelLocks:
    """For SQLite, where the one training node holds a file lock and so owns every model."""

    def acquire(self, model_id: int) -> bool:
        return True

    def is_held(self, model_id: int) -> bool:
        return True

    def refresh_state(self) -> None:
        """Update `is_held`, which otherwise can be _HEARTBEAT_SECONDS out of date."""

    def release(self, model_id: int) -> None:
        pass


class AdvisoryLocks(ModelLocks):
    """Locks on a dedicated connection, which PostgreSQL closes if the heartbeat stops.

    A node whose weights are not shared is `exclusive`: no other training node may connect.
    """

    def __init__(self, database: Database, exclusive: bool) -> None:
        self._engine, self._is_exclusive = database.engine, exclusive
        self._connection: sa.Connection | None = None
        self._held_ids: set[int] = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        # The locks of a node that lost power expire after the idle timeout.
        deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS + 1
        while not self._query_flag("SELECT true"):
            if time.monotonic() > deadline:
                raise ConfigError(
                    "Another Wordgraft process is already training on this database. Start this "
                    "one with --replica, or give all training nodes the same --weights-url."
                )
            time.sleep(0.1)
        threading.Thread(target=self._send_heartbeats, name="locks", daemon=True).start()

    def acquire(self, model_id: int) -> bool:
        with self._lock:
            if self._query_flag(f"SELECT pg_try_advisory_lock({_MODEL_LOCK_CLASS}, {model_id})"):
                self._held_ids.add(model_id)
            return model_id in self._held_ids

    def is_held(self, model_id: int) -> bool:
        return model_id in self._held_ids

    def refresh_state(self) -> None:
        with self._lock:
            self._query_flag("SELECT true")

    def release(self, model_id: int) -> None:
        with self._lock:
            if model_id in self._held_ids:
                self._held_ids.remove(model_id)
                self._query_flag(f"SELECT pg_advisory_unlock({_MODEL_LOCK_CLASS}, {model_id})")

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._disconnect()

    def _send_heartbeats(self) -> None:
        while not self._closed.wait(_HEARTBEAT_SECONDS):
            self.refresh_state()

    def _query_flag(self, statement: str) -> bool:
        """Return the statement's result, or False and lose every lock if the connection fails."""
        try:
            if self._connection is None and not self._closed.is_set():
                self._connection = self._engine.connect()
                execute = self._connection.exec_driver_sql
                execute(f"SET idle_session_timeout = '{IDLE_TIMEOUT_SECONDS}s'")
                mode = "" if self._is_exclusive else "_shared"
                if not execute(
                    f"SELECT pg_try_advisory_lock{mode}({_NODE_LOCK_CLASS}, 0)"
                ).scalar():
                    self._disconnect()
            return bool(self._connection and self._connection.exec_driver_sql(statement).scalar())
        except sa.exc.SQLAlchemyError:
            if self._held_ids:
                log.warning("Lost the connection that held %d model locks.", len(self._held_ids))
            self._disconnect()
            return False

    def _disconnect(self) -> None:
        self._held_ids.clear()
        if self._connection is not None:
            self._connection.invalidate()  # a pooled connection would keep its locks
            self._connection.close()
            self._connection = None
