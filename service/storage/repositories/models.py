"""The `models` table, including the epoch that fences commits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from wordgraft.core.settings import Settings

from ...errors import FencingError, TooManyModels, UnknownModel
from ...schemas.records import ModelInfo
from ..database import count_rows, create_upsert
from ..tables import get_utc_now, models, pruned_values, tasks, versions, vocabulary

TOTAL_COLUMNS = "words", "tokens", "documents", "rehearsal_owed"
NOT_DELETED = ~models.c.deleted

_DELETED_ROWS_PER_TRANSACTION = 5000
_BY_NAME = sa.select(models).where(models.c.name == sa.bindparam("name"), NOT_DELETED)
_FENCED_UPDATE = models.update().where(
    models.c.id == sa.bindparam("model"),
    models.c.epoch == sa.bindparam("expected_epoch"),
    models.c.head == sa.bindparam("expected_head"),
)


class ModelRecord(NamedTuple):
    id: int
    epoch: int
    vocabulary_version: int  # the version in the `vocabulary` table, or 0
    info: ModelInfo


def _build_record(row: sa.Row) -> ModelRecord:
    totals = {name: getattr(row, name) for name in (*TOTAL_COLUMNS, "cost_ratio")}
    info = ModelInfo(row.name, Settings(**row.settings), row.created, row.head, **totals)
    return ModelRecord(row.id, row.epoch, row.vocabulary_version, info)


def get_model(connection: sa.Connection, name: str) -> ModelRecord:
    """Raises UnknownModel."""
    row = connection.execute(_BY_NAME, {"name": name}).first()
    if row is None:
        raise UnknownModel(name)
    return _build_record(row)


def list_models(connection: sa.Connection) -> list[ModelRecord]:
    rows = connection.execute(sa.select(models).where(NOT_DELETED).order_by(models.c.name))
    return [_build_record(row) for row in rows]


def create_model(connection: sa.Connection, name: str, settings: Settings, max_count: int) -> bool:
    """Return whether the model is new. Raises TooManyModels."""
    if connection.execute(_BY_NAME, {"name": name}).first():
        return False
    if count_rows(connection, sa.select(models.c.id).where(NOT_DELETED)) >= max_count:
        raise TooManyModels(
            f"The limit of {max_count} models is reached. Delete one or raise WORDGRAFT_MAX_MODELS."
        )
    insert = create_upsert(connection, models).on_conflict_do_nothing().returning(models.c.id)
    values = {"name": name, "settings": settings.model_dump(), "created": get_utc_now()}
    return connection.execute(insert, values).first() is not None


def mark_deleted(connection: sa.Connection, model_id: int) -> None:
    """Hide the model, release its name and fence its worker. `StorageCleaner` erases its data."""
    update = models.update().where(models.c.id == model_id)
    connection.execute(update.values(deleted=True, name=f"/{model_id}", epoch=models.c.epoch + 1))
    # A model without tasks holds no text. The row lock makes a concurrent first post visible.
    connection.execute(sa.select(models.c.id).where(models.c.id == model_id).with_for_update())
    if not connection.scalar(sa.select(sa.exists().where(tasks.c.model_id == model_id))):
        delete_models(connection, [model_id])


def list_deleted_ids(connection: sa.Connection) -> list[int]:
    return list(connection.scalars(sa.select(models.c.id).where(models.c.deleted)))


def delete_dependent_rows(connection: sa.Connection, model_id: int) -> int:
    """Delete a bounded number of the rows that refer to a model, and return that number."""
    for table in (vocabulary, pruned_values, versions, tasks):
        keys = sa.select(*table.primary_key).where(table.c.model_id == model_id)
        is_selected = sa.tuple_(*table.primary_key).in_(keys.limit(_DELETED_ROWS_PER_TRANSACTION))
        if row_count := connection.execute(table.delete().where(is_selected)).rowcount:
            return row_count
    return 0


def delete_models(connection: sa.Connection, model_ids: Sequence[int]) -> None:
    connection.execute(models.delete().where(models.c.id.in_(model_ids)))


def increment_epoch(connection: sa.Connection, model_id: int) -> ModelRecord:
    """Fence every earlier worker of the model. Raises FencingError if the model is deleted."""
    update = models.update().where(models.c.id == model_id, NOT_DELETED)
    row = connection.execute(update.values(epoch=models.c.epoch + 1).returning(models)).first()
    if row is None:
        raise FencingError
    return _build_record(row)


def update_fenced(
    connection: sa.Connection, model_id: int, epoch: int, expected_head: int, **values: Any
) -> None:
    """Lock and update the model's row. Raises FencingError if its epoch or head has changed."""
    fence = {"model": model_id, "expected_epoch": epoch, "expected_head": expected_head}
    if not connection.execute(_FENCED_UPDATE, fence | {"epoch": epoch} | values).rowcount:
        raise FencingError
