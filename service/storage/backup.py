"""Streams a backup: a zip file of a snapshot of every table, and of every referenced blob.

The format is independent of the database and the blob store, so it also moves data between them.
"""

import logging
import secrets
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any

import msgspec
import sqlalchemy as sa

from wordgraft.core.runtime.zip_stream import stream_zip

from ..errors import DiskFull, Unavailable
from . import tables
from .blobs.base import MissingBlob, get_import_name
from .database import Database
from .repositories import models, versions
from .schema import REVISION
from .store import Store
from .tables import backup_leases, get_utc_now, tasks

MANIFEST_NAME = "wordgraft-backup.json"
CHUNK_BYTES = 1 << 22

_EXCLUDED_TABLES = tables.installation, backup_leases  # a restore keeps the target's rows
_ROW_OVERHEAD_BYTES = 500
_LEASE_DURATION = timedelta(minutes=10)
_LEASE_RENEWAL_SECONDS = 60

log = logging.getLogger(__name__)


class _BlobLease:
    """Prevents the deletion of blobs during a backup. It expires if the process crashes."""

    def __init__(self, database: Database) -> None:
        self._database, self._id, self._next_renewal_time = database, secrets.token_hex(8), 0.0

    def extend_expiry(self) -> None:
        if time.monotonic() >= self._next_renewal_time:
            # A backup must work on a full disk, where no commit can unreference a blob.
            with suppress(DiskFull), self._delete_rows() as connection:
                expiry = get_utc_now() + _LEASE_DURATION
                connection.execute(backup_leases.insert().values(id=self._id, expires=expiry))
            self._next_renewal_time = time.monotonic() + _LEASE_RENEWAL_SECONDS

    def close(self) -> None:
        with suppress(Unavailable), self._delete_rows():
            pass

    @contextmanager
    def _delete_rows(self) -> Iterator[sa.Connection]:
        """Yield a transaction in which this lease and all expired ones are deleted."""
        with self._database.write() as connection:
            is_expired = backup_leases.c.expires < get_utc_now()
            is_obsolete = (backup_leases.c.id == self._id) | is_expired
            connection.execute(backup_leases.delete().where(is_obsolete))
            yield connection


def is_running(connection: sa.Connection) -> bool:
    is_unexpired = backup_leases.c.expires > get_utc_now()
    return bool(connection.scalar(sa.select(sa.exists().where(is_unexpired))))


def stream_backup(store: Store) -> Iterator[bytes]:
    """Yield the zip file in chunks. Closing the generator releases its snapshot and its lease."""
    with closing(_BlobLease(store.database)) as lease, closing(_iterate_members(store)) as members:
        lease.extend_expiry()
        for chunk in stream_zip(members):
            yield chunk
            lease.extend_expiry()


def _iterate_members(store: Store) -> Generator[tuple[str, bytes | Iterator[bytes]]]:
    with store.database.read_snapshot() as connection:
        blob_names = list_referenced_blobs(connection)
        yield MANIFEST_NAME, msgspec.json.encode({"schema": REVISION})
        for table in (t for t in tables.metadata.sorted_tables if t not in _EXCLUDED_TABLES):
            for number, rows in enumerate(_read_row_chunks(connection, table)):
                yield f"tables/{table.name}/{number}", msgspec.msgpack.encode(rows)
    for name in blob_names:
        try:
            file = store.blobs.open_blob(name)
        except MissingBlob:  # the restored model is then rebuilt from its documents
            log.warning("The backup omits %s, which is missing or was just purged.", name)
            continue
        with file:
            yield f"files/{name}", iter(partial(file.read, CHUNK_BYTES), b"")


def list_referenced_blobs(connection: sa.Connection) -> list[str]:
    has_file = (tasks.c.kind == "import") & (tasks.c.status != "canceled") & (tasks.c.size > 0)
    query = sa.select(tasks.c.id).join(tables.models).where(has_file, models.NOT_DELETED)
    names = [get_import_name(id) for id in connection.scalars(query)]
    for model in models.list_models(connection):
        names += sorted(versions.list_blob_names(connection, model.id))
    return names


def _build_filter(table: sa.Table) -> sa.ColumnElement[bool]:
    """Exclude the rows of deleted models, canceled tasks and unfinished uploads."""
    model_ids = sa.select(tables.models.c.id).where(models.NOT_DELETED)
    if table is tables.models:
        return models.NOT_DELETED
    if table is not tables.batches and "batch_id" not in table.c:
        return table.c.model_id.in_(model_ids)
    header = tables.batch_headers.alias()
    return sa.exists().where(
        header.c.batch_id == (table.c.id if table is tables.batches else table.c.batch_id),
        header.c.model_id.in_(model_ids),
        header.c.stored_mask != b"",
    )


def _read_row_chunks(connection: sa.Connection, table: sa.Table) -> Iterator[list[dict[str, Any]]]:
    query = sa.select(table).where(_build_filter(table))
    query = query.execution_options(yield_per=16 if table is tables.batches else 5000)
    chunk, size = [], 0
    for row in connection.execute(query).mappings():
        chunk.append({str(name): value for name, value in row.items()})
        size += _ROW_OVERHEAD_BYTES + len(row.get("body", b""))
        if size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
