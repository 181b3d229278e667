"""One handler per task kind. A handler commits its work and returns the tasks that it finished."""

from collections.abc import Callable, Sequence

from ...schemas.records import Task, TaskKind
from ...storage.repositories.tasks import TaskRecord
from ..context import ModelContext
from . import documents, training

# The keys are stored in the database. Updates are absent, since they are handled in batches.
_HANDLERS: dict[TaskKind, Callable[[ModelContext, TaskRecord], list[Task]]] = {
    "delete": documents.delete_documents,
    "purge": documents.purge_documents,
    "rehearse": training.train_backlog,
    "retrain": training.retrain_model,
    "rollback": training.roll_back_model,
    "import": training.import_vectors,
}


def handle_tasks(context: ModelContext, records: Sequence[TaskRecord]) -> list[Task]:
    """Run one task, or any number of updates as one version."""
    if records[0].task.kind == "update":
        return documents.learn_documents(context, [record.task for record in records])
    return _HANDLERS[records[0].task.kind](context, records[0])
