"""The table definitions. Every change needs a migration.

Documents are stored in batches, so that a corpus costs a row per megabyte and not per line. Sets
of a batch's documents are bitmaps, in the columns named `mask`; see `bitmaps`.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)


class UtcDateTime(sa.TypeDecorator[datetime]):
    """A timezone-aware datetime, stored as naive UTC so that both databases agree."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def get_utc_now() -> datetime:
    return datetime.now(UTC)


def _define_id() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _define_foreign_key(name: str, parent: str, **options: Any) -> Column[int]:
    return Column(name, BigInteger, sa.ForeignKey(f"{parent}.id", ondelete="CASCADE"), **options)


def _define_document_key() -> list[Column[int]]:
    return [
        _define_foreign_key("batch_id", "batches", primary_key=True),
        Column("position", Integer, primary_key=True),
    ]


def _define_partial_index(name: str, condition: sa.ColumnElement[bool], *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=condition, postgresql_where=condition)


# A query uses a partial index only if it repeats the index's condition.
NEEDS_COMPACTION = sa.literal_column("needs_compaction") == sa.true()
HAS_INACTIVE = sa.literal_column("version").is_not(None) & (
    sa.literal_column("active_mask") != sa.literal_column("stored_mask")
)

metadata = sa.MetaData()

# One row. Its id prefixes every blob name, so that two databases never share weight files.
installation = Table("installation", metadata, Column("id", Text, primary_key=True))

models = Table(
    "models",
    metadata,
    _define_id(),
    Column("name", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("created", UtcDateTime, nullable=False),
    Column("head", BigInteger, nullable=False, default=0),
    Column("epoch", BigInteger, nullable=False, default=0),  # fences earlier workers
    Column("words", BigInteger, nullable=False, default=0),
    Column("tokens", BigInteger, nullable=False, default=0),
    Column("documents", BigInteger, nullable=False, default=0),
    Column("rehearsal_owed", BigInteger, nullable=False, default=0),
    Column("cost_ratio", Double, nullable=False, default=1.0),
    Column("vocabulary_version", BigInteger, nullable=False, default=0),
    # The row of a deleted model remains, under an invalid name, until its data is erased.
    Column("deleted", Boolean, nullable=False, server_default=sa.false()),
    sqlite_autoincrement=True,
)

tasks = Table(
    "tasks",
    metadata,
    _define_id(),
    _define_foreign_key("model_id", "models"),  # null while the status is "staging"
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("arguments", JSON(none_as_null=True)),
    Column("documents", BigInteger, nullable=False, default=0),
    Column("unchanged", BigInteger, nullable=False, default=0),
    Column("size", BigInteger, nullable=False, default=0),
    Column("progress", Double, nullable=False, default=0.0),
    Column("attempts", Integer, nullable=False, default=0),
    Column("version", BigInteger),
    Column("outcome", JSON(none_as_null=True)),  # {"note"} or {"code", "message"}
    Column("created", UtcDateTime, nullable=False),
    Column("finished", UtcDateTime),
    Column("replaced", BigInteger, nullable=False, server_default="0"),
    Column("restored", BigInteger, nullable=False, server_default="0"),
    Column("retries", Integer, nullable=False, server_default="0"),
    Index("tasks_by_model", "model_id", "status", "id"),
    sqlite_autoincrement=True,
)

batches = Table(
    "batches",
    metadata,
    _define_id(),
    Column("body", LargeBinary, nullable=False),  # MessagePack; nil for an erased document
    sqlite_autoincrement=True,
)

# Separate from `batches`, since SQLite rewrites an entire row to update one column.
batch_headers = Table(
    "batch_headers",
    metadata,
    _define_foreign_key("batch_id", "batches", primary_key=True),
    Column("model_id", BigInteger),  # null while the upload is staged
    Column("task_id", BigInteger, nullable=False),  # outlives the task's row
    Column("created", UtcDateTime, nullable=False),
    Column("version", BigInteger),  # first trained version; null if its task is queued or failed
    Column("size", BigInteger, nullable=False),
    Column("has_ids", Boolean, nullable=False),
    Column("min_date", UtcDateTime),  # of the documents in `dated_mask`
    Column("max_date", UtcDateTime),
    Column("needs_compaction", Boolean, nullable=False),  # the body holds erased documents
    Column("dated_mask", LargeBinary, nullable=False),
    Column("stored_mask", LargeBinary, nullable=False),
    Column("active_mask", LargeBinary, nullable=False),  # at the model's head
    Index("batch_headers_by_model", "model_id", "batch_id"),
    Index("batch_headers_by_task", "task_id"),
    _define_partial_index("batch_headers_to_compact", NEEDS_COMPACTION, "batch_id"),
    _define_partial_index("batch_headers_with_inactive", HAS_INACTIVE, "model_id", "batch_id"),
    sqlite_with_rowid=False,
)

# The documents that a version deleted or replaced, or that it restored.
batch_changes = Table(
    "batch_changes",
    metadata,
    _define_foreign_key("batch_id", "batches", primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("activates", Boolean, primary_key=True),
    Column("mask", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

batch_labels = Table(
    "batch_labels",
    metadata,
    _define_foreign_key("batch_id", "batches", primary_key=True),
    Column("label", Text, primary_key=True),
    Column("mask", LargeBinary, nullable=False),
    Index("batch_labels_by_label", "label"),
    sqlite_with_rowid=False,
)

# Only documents with an id or a date have a row here.
details = Table(
    "details",
    metadata,
    *_define_document_key(),
    Column("name", Text),
    Column("digest", LargeBinary),
    Column("date", UtcDateTime),
    Column("superseded", Boolean, nullable=False, server_default=sa.false()),
    Index("details_by_name", "name", "superseded"),
    sqlite_with_rowid=False,
)

# A document, and the one with the same id that undoing its post restores.
replacements = Table(
    "replacements",
    metadata,
    *_define_document_key(),
    Column("replaced_key", BigInteger, nullable=False),
    Index("replacements_by_replaced_key", "replaced_key"),
    sqlite_with_rowid=False,
)

# See `pruning`.
pruned_values = Table(
    "pruned_values",
    metadata,
    _define_foreign_key("model_id", "models", primary_key=True),
    Column("field", Text, primary_key=True),
    Column("value", BigInteger, primary_key=True),
    Column("version", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

versions = Table(
    "versions",
    metadata,
    _define_foreign_key("model_id", "models", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("parent", BigInteger),
    Column("kind", Text, nullable=False),
    Column("created", UtcDateTime, nullable=False),
    Column("keep", Boolean, nullable=False, default=False),
    Column("retained", Boolean, nullable=False, default=True),  # false: only part of a chain
    Column("checkpoint", Text),
    Column("delta", Text),  # relative to the parent
    Column("undone", JSON, nullable=False),  # [first, last] ranges of rolled-back versions
    Column("report", JSON, nullable=False),
    Column("size", BigInteger, nullable=False, server_default="0"),  # total file bytes
    Column("last_used", UtcDateTime),  # the time of the last request for this version
)

# The served words, for SQL clients. Current if `models.vocabulary_version` equals `models.head`.
vocabulary = Table(
    "vocabulary",
    metadata,
    _define_foreign_key("model_id", "models", primary_key=True),
    Column("word_id", Integer, primary_key=True),
    Column("word", Text, nullable=False),
    Column("count", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Backup leases. Unreferenced blobs are not deleted while a row here is unexpired.
backup_leases = Table(
    "holds",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires", UtcDateTime, nullable=False),
)
