"""The `tasks` table: the queue, and the record of each finished task."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from ...schemas.records import FINAL_STATUSES, Page, Task, TaskError, TaskKind
from ..bulk import BulkInserter
from ..database import count_rows, split_parameters
from ..tables import models, tasks
from .models import NOT_DELETED

QUEUE_PAGE_SIZE = 2000
IS_UNFINISHED = sa.or_(tasks.c.status == "queued", tasks.c.status == "running")
IN_MODEL = tasks.c.model_id == sa.bindparam("model")
WITH_MODEL_NAME = sa.select(tasks, models.c.name).join(models).where(NOT_DELETED)

_PRUNED_PER_TRANSACTION = 5000
_QUEUED = WITH_MODEL_NAME.where(IN_MODEL, tasks.c.status == "queued")
_QUEUED = _QUEUED.order_by(tasks.c.id).limit(QUEUE_PAGE_SIZE)
_QUEUE_STATES = sa.select(
    models.c.id,
    models.c.name,
    models.c.head,
    models.c.rehearsal_owed,
    sa.select(sa.func.count()).where(tasks.c.model_id == models.c.id, IS_UNFINISHED).label("depth"),
).where(NOT_DELETED)
_LOCK_QUEUE = _QUEUE_STATES.where(models.c.name == sa.bindparam("name")).with_for_update(
    read=True, key_share=True
)


class TaskRecord(NamedTuple):
    """A task, with the columns that only its worker uses."""

    task: Task
    arguments: dict[str, Any]
    size: int  # the size of the stored input, in bytes
    attempt_count: int
    is_committed: bool  # a purge remains queued after its commit until its weights are swept


class QueueState(NamedTuple):
    model_id: int
    model_name: str
    head: int
    rehearsal_backlog: int
    depth: int  # the number of unfinished tasks


class NewTask(NamedTuple):
    model_id: int | None
    kind: TaskKind
    status: str
    created: datetime
    arguments: dict[str, Any] | None = None
    documents: int = 0
    size: int = 0
    unchanged: int = 0
    progress: float = 0.0
    attempts: int = 0


insert_tasks = BulkInserter(tasks, *NewTask._fields).insert_returning_ids


def _build_task(row: sa.Row) -> Task:
    outcome = row.outcome or {}
    return Task(
        row.id,
        row.name,
        row.kind,
        "running" if row.status == "scrubbing" else row.status,
        row.created,
        row.documents,
        row.unchanged,
        row.progress,
        row.version,
        error=TaskError(outcome["code"], outcome["message"]) if "code" in outcome else None,
        note=outcome.get("note"),
        finished=row.finished if row.status in FINAL_STATUSES else None,
        replaced=row.replaced,
        restored=row.restored,
        retries=row.retries,
    )


def _build_record(row: sa.Row) -> TaskRecord:
    is_committed = row.finished is not None
    return TaskRecord(_build_task(row), row.arguments or {}, row.size, row.attempts, is_committed)


def lock_queue(connection: sa.Connection, model_name: str) -> QueueState | None:
    """Return the model's queue state, and block its deletion until the transaction ends."""
    row = connection.execute(_LOCK_QUEUE, {"name": model_name}).first()
    return QueueState(*row) if row else None


def list_queue_states(connection: sa.Connection) -> list[QueueState]:
    return [QueueState(*row) for row in connection.execute(_QUEUE_STATES)]


def list_queued_tasks(connection: sa.Connection, model_id: int) -> list[TaskRecord]:
    """Return the oldest QUEUE_PAGE_SIZE queued tasks, in order."""
    return [_build_record(row) for row in connection.execute(_QUEUED, {"model": model_id})]


def get_tasks(connection: sa.Connection, ids: Sequence[int]) -> dict[int, Task]:
    """Return those of `ids` that exist, by id."""
    return {
        row.id: _build_task(row)
        for chunk in split_parameters(ids)
        for row in connection.execute(WITH_MODEL_NAME.where(tasks.c.id.in_(chunk)))
    }


def list_tasks(
    connection: sa.Connection, model_name: str | None, status: str | None, offset: int, limit: int
) -> Page[Task]:
    query = WITH_MODEL_NAME.order_by(tasks.c.id.desc())
    if model_name is not None:
        query = query.where(models.c.name == model_name)
    if status is not None:
        statuses = [status, "scrubbing"] if status == "running" else [status]
        query = query.where(tasks.c.status.in_(statuses))
    rows = connection.execute(query.offset(offset).limit(limit))
    return Page([_build_task(row) for row in rows], count_rows(connection, query))


def find_import_task(connection: sa.Connection, model_id: int) -> TaskRecord | None:
    """Return the import that the model started from, if any."""
    query = WITH_MODEL_NAME.where(IN_MODEL, tasks.c.kind == "import", tasks.c.status == "succeeded")
    row = connection.execute(query, {"model": model_id}).first()
    return _build_record(row) if row else None


def filter_live_ids(connection: sa.Connection, ids: Sequence[int]) -> set[int]:
    """Return those of `ids` that exist and are not canceled, including staging tasks."""
    query = sa.select(tasks.c.id).outerjoin(models)
    query = query.where(tasks.c.status != "canceled", tasks.c.model_id.is_(None) | NOT_DELETED)
    return {
        task_id
        for chunk in split_parameters(ids)
        for task_id in connection.scalars(query.where(tasks.c.id.in_(chunk)))
    }


def list_failed_task_ids(connection: sa.Connection, model_id: int) -> set[int]:
    query = sa.select(tasks.c.id).where(tasks.c.model_id == model_id, tasks.c.status == "failed")
    return set(connection.scalars(query))


def list_rollback_targets(connection: sa.Connection, model_id: int) -> set[int]:
    """Return the versions that unfinished rollbacks will restore."""
    query = sa.select(tasks.c.arguments).where(IN_MODEL, IS_UNFINISHED, tasks.c.kind == "rollback")
    return {arguments["version"] for arguments in connection.scalars(query, {"model": model_id})}


def prune_tasks(
    connection: sa.Connection, model_id: int, keep_count: int, before: datetime
) -> bool:
    """Delete the oldest records beyond the newest `keep_count`. Return whether more remain.

    Failed tasks, the model's import and tasks that finished after `before` are retained.
    """
    has_more = False
    for status in ("succeeded", "canceled"):
        ids = sa.select(tasks.c.id).where(tasks.c.model_id == model_id, tasks.c.status == status)
        last_id = connection.scalar(ids.order_by(tasks.c.id.desc()).offset(keep_count).limit(1))
        if last_id is not None:
            oldest = ids.where(tasks.c.id <= last_id).order_by(tasks.c.id)
            delete = tasks.delete().where(
                tasks.c.id.in_(oldest.limit(_PRUNED_PER_TRANSACTION)),
                tasks.c.finished < before,
                (tasks.c.kind != "import") | (tasks.c.status == "canceled"),
            )
            has_more |= connection.execute(delete).rowcount > _PRUNED_PER_TRANSACTION // 2
    return has_more
