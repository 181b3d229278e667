"""Connections and transactions, with one interface for SQLite and PostgreSQL."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ..config import Config, ConfigError
from ..errors import DiskFull, Unavailable

Connection = sa.Connection  # opaque to the layers above, which only pass it to repositories

IDLE_TIMEOUT_SECONDS = 6  # PostgreSQL then releases the locks of an unresponsive node

_BUSY_TIMEOUT_SECONDS = 30
_RESERVE_BYTES = 4 << 20

_SQLITE_SETUP = """
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = 33554432;
"""
# Columns with users' text have no statistics, so the planner would misjudge index lookups. The
# cost of a disabled plan would in turn trigger JIT compilation.
_POSTGRES_SETUP = f"""
    SET idle_in_transaction_session_timeout = '{IDLE_TIMEOUT_SECONDS}s';
    SET enable_seqscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
"""
_SQLITE_TRANSIENT_CODES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
)
_POSTGRES_DEFAULTS = {
    "application_name": "wordgraft",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
}
_POSTGRES_DISK_FULL = "53100"
_POSTGRES_READ_ONLY = "25006"
_POSTGRES_IDLE_TIMEOUT = "25P03"


def build_database_url(config: Config) -> sa.URL:
    """Raises ConfigError, which omits the URL because it may hold a password."""
    if config.database_url is None:
        return sa.URL.create("sqlite", database=str(config.data / "wordgraft.db"))
    try:
        url = sa.make_url(config.database_url.strip())
    except sa.exc.ArgumentError, ValueError:
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
        return url.update_query_dict(_POSTGRES_DEFAULTS | dict(url.query))
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise ConfigError(
        "database_url must have the form postgresql://user:password@host/name or sqlite:///file."
    )


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.is_sqlite = url.drivername == "sqlite"
        self._reserve_path = Path(f"{url.database}.reserve") if self.is_sqlite else None
        sqlite_options = {"timeout": _BUSY_TIMEOUT_SECONDS, "check_same_thread": False}
        self.engine = sa.create_engine(
            url,
            isolation_level="AUTOCOMMIT",  # `_begin_transaction` issues BEGIN explicitly
            hide_parameters=True,  # keeps users' text out of logs
            pool_size=8,
            max_overflow=-1 if self.is_sqlite else 24,
            pool_use_lifo=True,
            pool_pre_ping=not self.is_sqlite,
            connect_args=sqlite_options if self.is_sqlite else {},
        )
        # SQLite's busy handler polls with millisecond sleeps, so writers queue on a lock instead.
        self._write_lock: AbstractContextManager[Any] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )
        sa.event.listen(self.engine, "connect", self._configure_connection)

    def _configure_connection(self, connection: Any, _record: Any) -> None:
        if self._reserve_path:
            connection.executescript(_SQLITE_SETUP)
            # Temporary files hold users' text, and VACUUM's is as large as the database.
            directory = str(self._reserve_path.parent.absolute()).replace("'", "''")
            connection.execute(f"PRAGMA temp_store_directory = '{directory}'")
        else:
            connection.execute(_POSTGRES_SETUP)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Yield an autocommit connection. All transactions here may raise Unavailable."""
        with _translate_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Yield a transaction that is durable when the block exits."""
        with self._write_lock, self.read() as connection, self._begin_transaction(connection):
            yield connection

    @contextmanager
    def write_without_sync(self) -> Iterator[sa.Connection]:
        """Yield a transaction that skips its fsync. The next `write` makes it durable."""
        with self._write_lock, self.read() as connection:
            execute = connection.exec_driver_sql
            if self.is_sqlite:
                execute("PRAGMA synchronous = NORMAL")
            try:
                with self._begin_transaction(connection):
                    if not self.is_sqlite:
                        execute("SET LOCAL synchronous_commit = off")
                    yield connection
                if self.is_sqlite:
                    execute("PRAGMA synchronous = FULL")
            except BaseException:
                connection.invalidate()  # so that no later write inherits the setting
                raise

    @contextmanager
    def read_snapshot(self) -> Iterator[sa.Connection]:
        """Yield a read-only snapshot transaction, which has no timeout and blocks no writer."""
        with self.read() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                disable_idle_timeout(connection)
            yield connection

    @contextmanager
    def write_with_reserve(self) -> Iterator[sa.Connection]:
        """Like `write`, for a transaction that leads to freed space. It works on a full disk."""
        with self._write_lock, self.read() as connection:
            if (
                self._reserve_path
                and shutil.disk_usage(self._reserve_path.parent).free < _RESERVE_BYTES
            ):
                self._reserve_path.unlink(missing_ok=True)
                # After a checkpoint, the transaction reuses the log instead of extending it.
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
            with self._begin_transaction(connection):
                yield connection

    def allocate_reserve(self) -> None:
        """Create the file that `write_with_reserve` releases, if enough disk space is free."""
        path = self._reserve_path
        if path and not path.exists() and shutil.disk_usage(path.parent).free > 4 * _RESERVE_BYTES:
            path.write_bytes(os.urandom(_RESERVE_BYTES))  # a file system may compress zeros

    @contextmanager
    def write_schema(self) -> Iterator[sa.Connection]:
        """Yield a transaction without a timeout, in which tables may be dropped and copied."""
        with self.connect_for_maintenance(1000 * _BUSY_TIMEOUT_SECONDS) as connection:
            if self.is_sqlite:  # dropping a table would otherwise delete the rows that refer to it
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            with self._begin_transaction(connection):
                disable_idle_timeout(connection)
                yield connection

    @contextmanager
    def connect_for_maintenance(self, lock_timeout_ms: int) -> Iterator[sa.Connection]:
        """Yield a connection outside a transaction. It is closed afterwards, with its settings."""
        with self._write_lock, self.read() as connection:
            try:
                setting = "PRAGMA busy_timeout" if self.is_sqlite else "SET lock_timeout"
                connection.exec_driver_sql(f"{setting} = {lock_timeout_ms}")
                yield connection
            finally:
                connection.invalidate()

    @contextmanager
    def _begin_transaction(self, connection: sa.Connection) -> Iterator[None]:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
        yield
        connection.commit()

    def close(self) -> None:
        self.engine.dispose()


def disable_idle_timeout(connection: sa.Connection) -> None:
    """Allow the current transaction to be idle for any duration."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def create_upsert(connection: sa.Connection, table: sa.Table) -> Any:
    """Return an INSERT with the `on_conflict_*` methods, which both dialects name alike."""
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


def split_parameters[T](items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Split `items` into chunks that fit the parameter limit of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


def count_rows(connection: sa.Connection, query: sa.Select) -> int:
    rows = query.order_by(None).subquery()
    return connection.execute(sa.select(sa.func.count()).select_from(rows)).scalar_one()


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Translate transient database errors into Unavailable or DiskFull."""
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise Unavailable("Timed out waiting for a database connection. Retry later.") from error
    except sa.exc.DBAPIError as error:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        state = getattr(error.orig, "sqlstate", None)
        if code == sqlite3.SQLITE_FULL or state == _POSTGRES_DISK_FULL:
            raise DiskFull("The database's disk is full. Free some space.") from error
        if (
            code in _SQLITE_TRANSIENT_CODES
            or state in (_POSTGRES_READ_ONLY, _POSTGRES_IDLE_TIMEOUT)
            or error.connection_invalidated
            or (not code and isinstance(error, sa.exc.OperationalError))
        ):
            raise Unavailable("The database is unavailable. Retry later.") from error
        raise
