"""The state transitions of tasks.

Two statuses are internal. A "staging" task is an upload that is still arriving. A "scrubbing" task
is a purge that has left its model's queue and waits for the database files to be rewritten.
"""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ...errors import InvalidTaskStatus, TaskCanceled, Unavailable, UnknownTask
from ...schemas.records import FINAL_STATUSES, Selection, Task, TaskError, TaskKind
from ..tables import get_utc_now, models, tasks
from . import headers
from .tasks import IN_MODEL, IS_UNFINISHED, WITH_MODEL_NAME, NewTask, insert_tasks

_DELETION_KINDS = "delete", "purge"
_UPDATE = tasks.update().where(tasks.c.id == sa.bindparam("task"))
_UPDATE_UNFINISHED = tasks.update().where(
    tasks.c.id.in_(sa.bindparam("ids", expanding=True)), IS_UNFINISHED
)


def create_staging_task(connection: sa.Connection, kind: TaskKind) -> int:
    """Create the hidden task that owns an upload until it is complete, and return its id."""
    return insert_tasks(connection, [NewTask(None, kind, "staging", get_utc_now())])[0]


def update_staging_task(connection: sa.Connection, task_id: int, **values: Any) -> None:
    """Update the task and reset its expiry. Raises Unavailable if it has expired."""
    values = {"task": task_id, "created": get_utc_now()} | values
    if not connection.execute(_UPDATE, values).rowcount:
        raise Unavailable("The upload expired while it was stalled. Send it again.")


def delete_staging_tasks(connection: sa.Connection, id_or_cutoff: int | datetime) -> None:
    """Delete one upload by id, or every upload that was last updated before a cutoff time."""
    is_id = isinstance(id_or_cutoff, int)
    is_selected = tasks.c.id == id_or_cutoff if is_id else tasks.c.created < id_or_cutoff
    delete = tasks.delete().where(tasks.c.model_id.is_(None), is_selected).returning(tasks.c.id)
    if task_ids := connection.scalars(delete).all():
        headers.erase_task_documents(connection, task_ids)


def requeue_running_tasks(connection: sa.Connection, model_id: int) -> None:
    is_running = (tasks.c.model_id == model_id) & (tasks.c.status == "running")
    connection.execute(tasks.update().where(is_running).values(status="queued", progress=0))


def update_tasks(connection: sa.Connection, ids: Sequence[int], **values: Any) -> None:
    """Update unfinished tasks. Raises TaskCanceled, to abort the transaction, if one is not."""
    if connection.execute(_UPDATE_UNFINISHED, {"ids": ids} | values).rowcount != len(ids):
        raise TaskCanceled


def mark_running(connection: sa.Connection, ids: Sequence[int], progress: float) -> None:
    """Store progress, and count an attempt for tasks that were queued. Raises TaskCanceled."""
    is_starting = tasks.c.id.in_(ids) & (tasks.c.status == "queued")
    connection.execute(tasks.update().where(is_starting).values(attempts=tasks.c.attempts + 1))
    update_tasks(connection, ids, status="running", progress=progress)


def record_outcome(connection: sa.Connection, group: Sequence[Task]) -> None:
    """Store the outcome that these tasks share. Raises TaskCanceled."""
    first = group[0]
    for task in group:
        if task.unchanged or task.replaced or task.kind in (*_DELETION_KINDS, "rollback"):
            counts = "documents", "unchanged", "replaced", "restored"
            update_tasks(connection, [task.id], **{name: getattr(task, name) for name in counts})
    note = {"note": first.note} if first.note else None
    # The selection of a deletion contains ids and labels, which a purge must erase.
    is_applied_deletion = first.kind in _DELETION_KINDS and first.error is None
    update_tasks(
        connection,
        [task.id for task in group],
        status=first.status,
        version=first.version,
        progress=first.progress,
        finished=first.finished,
        outcome=asdict(first.error) if first.error else note,
        **({"arguments": None} if is_applied_deletion else {}),
    )


def decrement_attempts(connection: sa.Connection, ids: Sequence[int]) -> None:
    """Decrement the attempt count of the tasks that are marked as running."""
    is_running = tasks.c.id.in_(ids) & (tasks.c.status == "running")
    connection.execute(tasks.update().where(is_running).values(attempts=tasks.c.attempts - 1))


def cancel_task(connection: sa.Connection, task_id: int) -> None:
    """Cancel a queued, running or failed task, and erase its documents.

    Raises UnknownTask, or InvalidTaskStatus if the task has already taken effect.
    """
    row = _lock_task(connection, task_id)
    if row.status == "succeeded" or (row.finished and row.status not in FINAL_STATUSES):
        raise InvalidTaskStatus(
            f"Task {task_id} has already taken effect, so it cannot be canceled. "
            "Delete its documents with `task`, or roll back."
        )
    if row.status != "canceled":
        values = {
            "status": "canceled",
            "finished": get_utc_now(),
            "arguments": None,
            "outcome": None,
        }
        connection.execute(_UPDATE, {"task": task_id} | values)
        headers.erase_task_documents(connection, [task_id])


def retry_task(connection: sa.Connection, task_id: int) -> None:
    """Requeue a failed task. An unfinished task is unchanged.

    Raises UnknownTask or InvalidTaskStatus.
    """
    row = _lock_task(connection, task_id)
    if row.status in ("succeeded", "canceled"):
        raise InvalidTaskStatus(
            f"Task {task_id} has status {row.status!r}. Only a failed task can be retried."
        )
    if row.status == "failed":
        if row.kind in ("update", "import") and not row.size:
            raise InvalidTaskStatus(f"Task {task_id} has no stored input. Send its request again.")
        values = {"status": "queued", "attempts": 0, "finished": None, "outcome": None}
        connection.execute(_UPDATE, {"task": task_id, "retries": row.retries + 1} | values)


def _lock_task(connection: sa.Connection, task_id: int) -> sa.Row:
    row = connection.execute(
        WITH_MODEL_NAME.where(tasks.c.id == task_id).with_for_update(of=tasks)
    ).first()
    if row is None:
        raise UnknownTask(task_id)
    return row


def cancel_failed_deletions(connection: sa.Connection, model_id: int, purged: Selection) -> None:
    """Cancel the failed deletions whose stored selection names a purged id or label."""
    query = sa.select(tasks.c.id, tasks.c.arguments).where(
        IN_MODEL, tasks.c.status == "failed", tasks.c.kind.in_(_DELETION_KINDS)
    )
    purged_names = {*purged.ids, *purged.labels}
    for task_id, arguments in connection.execute(query, {"model": model_id}).all():
        if purged_names.intersection([*arguments["ids"], *arguments["labels"]]):
            cancel_task(connection, task_id)


def list_scrubbing_ids(connection: sa.Connection) -> list[int]:
    # Listing the models lets the query use the index.
    of_any_model = tasks.c.model_id.in_(sa.select(models.c.id))
    query = sa.select(tasks.c.id).where(of_any_model, tasks.c.status == "scrubbing")
    return list(connection.scalars(query))


def record_scrub(connection: sa.Connection, ids: Sequence[int], error: TaskError | None) -> None:
    """Mark scrubbing tasks as succeeded, or store the `error` that blocks them."""
    query = sa.select(tasks.c.id, tasks.c.outcome).where(tasks.c.id.in_(ids))
    for task_id, outcome in connection.execute(query).all():
        note = {"note": outcome["note"]} if "note" in (outcome or {}) else {}
        values: dict[str, Any] = {
            "status": "succeeded",
            "finished": get_utc_now(),
            "outcome": note or None,
        }
        if error:
            values = {"outcome": note | asdict(error)}
        connection.execute(_UPDATE, {"task": task_id} | values)
