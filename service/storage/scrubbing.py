"""Rewrites the database's files, so that no bytes of deleted rows are left in them."""

import shutil
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa

from ..errors import DiskFull, Unavailable
from .database import Database

_LOCK_TIMEOUT_MS = 100  # a scrub that is waiting for a lock blocks other requests
_MIN_FREE_BYTES = 4 << 20
# The tables that can hold users' text, ids or labels.
_TABLES = "batches", "details", "batch_labels", "pruned_values", "vocabulary", "versions", "tasks"
_LOCK_NOT_AVAILABLE = "55P03"

# `backend_xmin` is visible to every role, unlike `xact_start`. The own snapshot covers running
# and prepared transactions, and sessions without a database include standbys' feedback.
_HAS_OLDER_SNAPSHOT = sa.text("""
    SELECT max(age(xmin)) >= age(CAST(:barrier AS xid)) FROM (
        SELECT backend_xmin AS xmin FROM pg_stat_activity
        WHERE (datname = current_database() OR datname IS NULL) AND usesysid IS NOT NULL
        UNION ALL SELECT xmin FROM pg_replication_slots
    ) AS horizons
""")
_GET_TABLE_STATE = sa.text("""
    SELECT relfilenode, age(relfrozenxid) < age(CAST(:barrier AS xid)) AS is_past_barrier
    FROM pg_class WHERE oid = CAST(:name AS regclass)
""")


class ReaderConflict(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "An open transaction, such as a backup or pg_dump, prevents erasing the deleted text "
            "from the database files. Erasure resumes when that transaction ends."
        )


class Scrub(Protocol):
    """Covers the rows that were deleted before it was created."""

    def rewrite_files(self) -> None:
        """Finish the scrub, or raise Unavailable quickly. Another call resumes it."""


def create_scrub(database: Database) -> Scrub:
    return _SqliteScrub(database) if database.is_sqlite else _PostgresScrub(database)


class _SqliteScrub:
    # secure_delete alone is not sufficient: page splits leave stale copies of cells.
    def __init__(self, database: Database) -> None:
        self._database, self._is_vacuumed = database, False

    def rewrite_files(self) -> None:
        with self._database.connect_for_maintenance(_LOCK_TIMEOUT_MS) as connection:
            if not self._is_vacuumed:
                self._truncate_log(connection)
                self._check_free_space(connection)
                # Some builds keep samples of each index once anyone has run ANALYZE.
                connection.exec_driver_sql("DROP TABLE IF EXISTS sqlite_stat4")
                connection.exec_driver_sql("VACUUM")
                self._is_vacuumed = True
            self._truncate_log(connection)

    def _truncate_log(self, connection: sa.Connection) -> None:
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise ReaderConflict

    def _check_free_space(self, connection: sa.Connection) -> None:
        page_count, free_count, page_size = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_count", "freelist_count", "page_size")
        )
        # VACUUM writes the live pages to a temporary file, and from there to the log.
        required = 2 * (page_count - free_count) * page_size + _MIN_FREE_BYTES
        free = shutil.disk_usage(Path(str(self._database.engine.url.database)).parent).free
        if free < required:
            raise DiskFull(
                f"Erasing the deleted text from the database file needs {required:,} bytes of "
                f"free space, and the disk has {free:,}. Erasure resumes once space is freed."
            )


class _PostgresScrub:
    def __init__(self, database: Database) -> None:
        self._database, self._remaining_tables = database, list(_TABLES)
        with database.read() as connection:
            statement = "SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)"
            self._barrier = connection.exec_driver_sql(statement).scalar_one()

    def rewrite_files(self) -> None:
        with self._database.connect_for_maintenance(_LOCK_TIMEOUT_MS) as connection:
            # A rewrite copies the deleted rows that any snapshot can still see.
            if connection.scalar(_HAS_OLDER_SNAPSHOT, {"barrier": self._barrier}):
                raise ReaderConflict
            while self._remaining_tables:
                self._rewrite_table(connection, self._remaining_tables[0])
                del self._remaining_tables[0]
            # Schema 0001 let the planner sample ids and labels. Only the database's owner can
            # rewrite that catalog; for another role this does nothing.
            self._vacuum_table(connection, "pg_catalog.pg_statistic")

    def _rewrite_table(self, connection: sa.Connection, name: str) -> None:
        parameters = {"barrier": self._barrier, "name": name}
        before = connection.execute(_GET_TABLE_STATE, parameters).one()
        self._vacuum_table(connection, name)
        after = connection.execute(_GET_TABLE_STATE, parameters).one()
        if after.relfilenode == before.relfilenode:  # VACUUM only warns when it skips a table
            raise Unavailable(
                f"Erasing the deleted text needs the database role to own the table {name!r}."
            )
        if not after.is_past_barrier:
            raise ReaderConflict

    def _vacuum_table(self, connection: sa.Connection, name: str) -> None:
        try:
            connection.exec_driver_sql(f"VACUUM FULL {name}")
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
                raise ReaderConflict from error
            raise
