"""Document state as bitmaps that do not depend on task rows; task control; version usage."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_BATCH_DOCUMENTS = 4096
_BATCHES_PER_STEP = 50


def upgrade() -> None:
    connection = op.get_bind()
    is_postgresql = connection.dialect.name == "postgresql"
    _create_tables()
    tables = sa.MetaData()
    tables.reflect(connection, only=lambda name, _: name in _CONVERTED_TABLES)
    _convert_batches(connection, tables.tables)
    _link_replacements()
    for name in ("labels", "removals", "positions"):
        op.drop_table(name)
    op.execute("DELETE FROM details WHERE name IS NULL AND date IS NULL")
    op.drop_index("batches_by_task")
    with op.batch_alter_table("batches", table_kwargs={"sqlite_autoincrement": True}) as batches:
        for name in ("task_id", "documents", "size", "named"):
            batches.drop_column(name)
    _add_columns()

    # Schema 0001 kept the selections of deletions, and discarded the input of failed tasks.
    op.execute(
        "UPDATE tasks SET arguments = NULL WHERE kind IN ('delete', 'purge') "
        "AND finished IS NOT NULL AND status != 'failed'"
    )
    op.execute("UPDATE tasks SET size = 0 WHERE status = 'failed'")
    if is_postgresql:
        _disable_statistics()
    _schedule_scrub(connection, tables.tables["models"], is_postgresql)


_CONVERTED_TABLES = {
    *("models", "tasks", "batches", "details", "labels", "removals"),
    *("batch_headers", "batch_changes", "batch_labels"),
}


def _define_key(name: str, type: Any) -> sa.Column[Any]:
    return sa.Column(name, type, primary_key=True)


def _define_required(name: str, type: Any, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, type, nullable=False, server_default=default)


def _create_child_table(name: str, key: str, parent: str, *columns: sa.Column[Any]) -> None:
    foreign_key = sa.ForeignKey(f"{parent}.id", ondelete="CASCADE")
    key_column: sa.Column[int] = sa.Column(key, sa.BigInteger, foreign_key, primary_key=True)
    op.create_table(name, key_column, *columns, sqlite_with_rowid=False)


def _create_tables() -> None:
    _create_child_table(
        *("batch_headers", "batch_id", "batches"),
        sa.Column("model_id", sa.BigInteger),
        _define_required("task_id", sa.BigInteger),
        _define_required("created", sa.DateTime),
        sa.Column("version", sa.BigInteger),
        _define_required("size", sa.BigInteger),
        _define_required("has_ids", sa.Boolean),
        sa.Column("min_date", sa.DateTime),
        sa.Column("max_date", sa.DateTime),
        _define_required("needs_compaction", sa.Boolean),
        _define_required("dated_mask", sa.LargeBinary),
        _define_required("stored_mask", sa.LargeBinary),
        _define_required("active_mask", sa.LargeBinary),
    )
    op.create_index("batch_headers_by_model", "batch_headers", ["model_id", "batch_id"])
    op.create_index("batch_headers_by_task", "batch_headers", ["task_id"])
    needs_compaction = sa.literal_column("needs_compaction") == sa.true()
    has_inactive = sa.text("version IS NOT NULL AND active_mask != stored_mask")
    for name, columns, where in (
        ("batch_headers_to_compact", ["batch_id"], needs_compaction),
        ("batch_headers_with_inactive", ["model_id", "batch_id"], has_inactive),
    ):
        op.create_index(name, "batch_headers", columns, sqlite_where=where, postgresql_where=where)
    _create_child_table(
        *("batch_changes", "batch_id", "batches"),
        _define_key("version", sa.BigInteger),
        _define_key("activates", sa.Boolean),
        _define_required("mask", sa.LargeBinary),
    )
    _create_child_table(
        *("batch_labels", "batch_id", "batches"),
        _define_key("label", sa.Text),
        _define_required("mask", sa.LargeBinary),
    )
    op.create_index("batch_labels_by_label", "batch_labels", ["label"])
    _create_child_table(
        *("replacements", "batch_id", "batches"),
        _define_key("position", sa.Integer),
        _define_required("replaced_key", sa.BigInteger),
    )
    op.create_index("replacements_by_replaced_key", "replacements", ["replaced_key"])
    _create_child_table(
        *("pruned_values", "model_id", "models"),
        _define_key("field", sa.Text),
        _define_key("value", sa.BigInteger),
        _define_required("version", sa.BigInteger),
    )


def _add_columns() -> None:
    op.add_column("models", _define_required("deleted", sa.Boolean, sa.false()))
    op.drop_column("tasks", "active")
    op.add_column("tasks", _define_required("replaced", sa.BigInteger, "0"))
    op.add_column("tasks", _define_required("restored", sa.BigInteger, "0"))
    op.add_column("tasks", _define_required("retries", sa.Integer, "0"))
    op.add_column("versions", _define_required("size", sa.BigInteger, "0"))
    op.add_column("versions", sa.Column("last_used", sa.DateTime))
    op.drop_index("details_by_name")
    op.add_column("details", _define_required("superseded", sa.Boolean, sa.false()))
    op.create_index("details_by_name", "details", ["name", "superseded"])


def _encode_mask(positions: Iterable[int]) -> bytes:
    mask = sum(1 << position for position in set(positions))
    return mask.to_bytes((mask.bit_length() + 7) // 8, "little")


def _convert_batches(connection: sa.Connection, tables: Any) -> None:
    batches, tasks = tables["batches"], tables["tasks"]
    task_columns = tasks.c.model_id, tasks.c.created, tasks.c.version, tasks.c.active
    query = sa.select(batches, *task_columns).join(tasks).order_by(batches.c.id)
    query, last_id = query.limit(_BATCHES_PER_STEP), 0
    while rows := connection.execute(query.where(batches.c.id > last_id)).all():
        _convert_step(connection, tables, rows)
        last_id = rows[-1].id


def _convert_step(connection: sa.Connection, tables: Any, batch_rows: Any) -> None:
    def select_rows(table: sa.Table) -> sa.Select[Any]:
        return sa.select(table).where(table.c.batch_id.between(batch_rows[0].id, batch_rows[-1].id))

    stored = {}
    for row in batch_rows:
        contents = msgspec.msgpack.decode(row.body)
        stored[row.id] = {index for index, content in enumerate(contents) if content is not None}
    dates, labels = defaultdict[int, dict[int, datetime]](dict), defaultdict(list)
    for row in connection.execute(select_rows(tables["details"])):
        if row.date is not None:
            dates[row.batch_id][row.position] = row.date
    for row in connection.execute(select_rows(tables["labels"])):
        labels[row.batch_id, row.label].append(row.position)

    removals, tasks = tables["removals"], tables["tasks"]
    query = select_rows(removals).add_columns(tasks.c.version, tasks.c.active)
    changes, removed = defaultdict(list), defaultdict(set)
    for row in connection.execute(query.join(tasks, tasks.c.id == removals.c.task_id)):
        if row.position in stored[row.batch_id]:
            changes[row.batch_id, row.version].append(row.position)
            if row.active:
                removed[row.batch_id].add(row.position)

    new_rows = {
        "batch_headers": [
            {
                "batch_id": row.id,
                "model_id": row.model_id,
                "task_id": row.task_id,
                "created": row.created,
                "version": row.version,
                "size": row.size,
                "has_ids": row.named,
                "min_date": min(dates[row.id].values(), default=None),
                "max_date": max(dates[row.id].values(), default=None),
                "needs_compaction": False,
                "dated_mask": _encode_mask(dates[row.id]),
                "stored_mask": _encode_mask(stored[row.id]),
                "active_mask": _encode_mask(stored[row.id] - removed[row.id] if row.active else ()),
            }
            for row in batch_rows
        ],
        "batch_labels": [
            {"batch_id": batch_id, "label": label, "mask": _encode_mask(positions)}
            for (batch_id, label), positions in labels.items()
        ],
        "batch_changes": [
            {
                "batch_id": id,
                "version": version,
                "activates": False,
                "mask": _encode_mask(positions),
            }
            for (id, version), positions in changes.items()
        ],
    }
    for name, rows in new_rows.items():
        if rows:
            connection.execute(tables[name].insert(), rows)


def _link_replacements() -> None:
    """Link each document to the one with the same id that its version removed."""
    op.execute(f"""
        INSERT INTO replacements (batch_id, position, replaced_key)
        SELECT batch_id, position, replaced_key FROM (
            SELECT batch_id, position, is_posted,
                max(key * (1 - is_posted)) OVER (PARTITION BY model_id, version, name)
                    AS replaced_key
            FROM (
                SELECT d.batch_id, d.position, d.name, h.model_id, h.version, 1 AS is_posted,
                    0 AS key
                FROM details d JOIN batch_headers h ON h.batch_id = d.batch_id
                WHERE d.name IS NOT NULL AND h.version IS NOT NULL
                UNION ALL
                SELECT d.batch_id, d.position, d.name, t.model_id, t.version, 0,
                    d.batch_id * {_BATCH_DOCUMENTS} + d.position
                FROM removals r
                JOIN tasks t ON t.id = r.task_id AND t.kind = 'update'
                JOIN details d ON d.batch_id = r.batch_id AND d.position = r.position
            ) AS editions
        ) AS links
        WHERE is_posted = 1 AND replaced_key > 0
    """)


def _disable_statistics() -> None:
    """Planner statistics would retain samples of ids and labels that a purge cannot erase."""
    for table, column, type in (
        ("details", "name", "text"),
        ("details", "digest", "bytea"),
        ("batch_labels", "label", "text"),
        ("pruned_values", "value", "bigint"),
    ):
        # Setting the same type deletes the existing samples and does not rewrite the table.
        op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} TYPE {type}")
        op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} SET STATISTICS 0")


def _schedule_scrub(connection: sa.Connection, models: sa.Table, is_postgresql: bool) -> None:
    """Insert a deleted model, which triggers a scrub of previously deleted data."""
    has_had_models = connection.exec_driver_sql(
        "SELECT pg_sequence_last_value(pg_get_serial_sequence('models', 'id'))"
        if is_postgresql
        else "SELECT seq FROM sqlite_sequence WHERE name = 'models'"
    ).scalar()
    if has_had_models:
        values: dict[str, Any] = {column.name: 0 for column in models.c}
        values |= {"name": "/0", "settings": {}, "created": datetime.now(UTC).replace(tzinfo=None)}
        connection.execute(models.insert(), values)
        op.execute("UPDATE models SET deleted = true WHERE id = 0")
