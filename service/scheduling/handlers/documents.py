"""Handlers of the tasks that add and remove documents."""

from dataclasses import replace

from ...schemas.records import Task
from ...storage.bitmaps import BATCH_DOCUMENTS, count_documents, group_keys, iterate_keys
from ...storage.database import Connection
from ...storage.repositories import (
    batches,
    deletions,
    document_history,
    documents,
    headers,
    pruning,
    replacements,
    task_states,
    versions,
)
from ...storage.repositories.document_history import DocumentDelta
from ...storage.repositories.tasks import TaskRecord
from ..context import ModelContext

_NO_MATCH_NOTE = "No document matches."


def learn_documents(context: ModelContext, tasks: list[Task]) -> list[Task]:
    store, model, session, committer = context
    task_ids, reposts = [task.id for task in tasks], replacements.Reposts()
    with store.database.read() as connection:
        posted = {h.batch_id: h for h in headers.list_task_headers(connection, task_ids)}

    def read_changed_documents(group: list[headers.BatchHeader]) -> batches.DocumentContents:
        with store.database.read() as connection:
            if batch_ids := {header.batch_id for header in group if header.has_ids}:
                replacements.find_reposts(connection, model.id, posted, batch_ids, reposts)
            skipped = reposts.unlearned
            masks = {h.batch_id: h.stored_mask & ~skipped.get(h.batch_id, 0) for h in group}
            return batches.read_contents(connection, masks)

    groups = batches.group_headers(posted.values())
    staged_count = session.stage_documents(map(read_changed_documents, groups))
    if reposts.redundant or reposts.links:
        unchanged, replaced = reposts.unchanged_counts, reposts.replaced_counts
        tasks = [replace(t, unchanged=unchanged[t.id], replaced=replaced[t.id]) for t in tasks]

    def write_documents(connection: Connection) -> None:
        headers.erase_documents(connection, reposts.redundant)
        if staged_count:
            headers.mark_learned(connection, task_ids, committer.head + 1)
            delta = DocumentDelta(deactivated=group_keys(reposts.links.values()))
            document_history.record_delta(connection, delta, committer.head + 1)
            replacements.record_reposts(connection, reposts)

    if not staged_count:
        reason = "every document is unchanged" if reposts.redundant else "the post is empty"
        return committer.commit_tasks(tasks, f"Nothing was trained: {reason}.", write_documents)
    replaced_keys = (key for key in reposts.links.values() if key // BATCH_DOCUMENTS not in posted)
    pending = session.train_update(replaced_keys)
    return committer.commit_version(replace(pending, tasks=tasks, write_documents=write_documents))


def delete_documents(context: ModelContext, record: TaskRecord) -> list[Task]:
    store, model, session, committer = context
    selection = documents.decode_selection(record.arguments)
    with store.database.read() as connection:
        plan = deletions.plan_deletion(connection, model.id, selection)
        restored = headers.get_headers(connection, plan.delta.activated).values()
    delta = plan.delta
    count = delta.deactivated_count + count_documents(plan.failed)
    tasks = [replace(record.task, documents=count, restored=delta.activated_count)]

    def write_documents(connection: Connection) -> None:
        headers.erase_documents(connection, plan.failed)
        document_history.record_delta(connection, delta, committer.head + 1)
        # Links between matches are kept, for an undo after this deletion is rolled back.
        replacements.bypass_documents(connection, plan.inactive, exempt=plan.learned)

    if not delta.deactivated:
        return committer.commit_tasks(tasks, None if count else _NO_MATCH_NOTE, write_documents)
    session.stage_documents(batches.iterate_contents(store.database, restored, delta.activated))
    pending = session.train_update(iterate_keys(delta.deactivated))
    return committer.commit_version(replace(pending, tasks=tasks, write_documents=write_documents))


def purge_documents(context: ModelContext, record: TaskRecord) -> list[Task]:
    """Returns no task, since `StorageCleaner` finishes a purge."""
    if not record.is_committed:
        _commit_purge(context, record)
    context.committer.delete_unreferenced_weights(ignore_backups=True)
    with context.committer.write_fenced() as connection:
        task_states.update_tasks(connection, [record.task.id], status="scrubbing")
    return []


def _commit_purge(context: ModelContext, record: TaskRecord) -> None:
    store, model, session, committer = context
    selection = documents.decode_selection(record.arguments)
    with store.database.read() as connection:
        plan = deletions.plan_deletion(connection, model.id, selection)
        first_pruned = pruning.find_first_pruned_version(connection, model.id, selection)
    first_version = min(filter(None, (plan.first_version, first_pruned)), default=None)
    erased, restored = plan.learned | plan.failed, DocumentDelta(plan.delta.activated)
    task = replace(
        record.task, documents=count_documents(erased), restored=restored.activated_count
    )

    def write_documents(connection: Connection) -> None:
        task_states.cancel_failed_deletions(connection, model.id, selection)
        replacements.bypass_documents(connection, plan.learned, exempt={})
        headers.erase_documents(connection, erased)
        if first_version:
            document_history.record_delta(connection, restored, committer.head + 1)
            versions.delete_versions_from(connection, model.id, first_version)
            pruning.delete_pruned_values(connection, model.id, first_version)

    if first_version is None:
        committer.commit_tasks([task], None if erased else _NO_MATCH_NOTE, write_documents)
        return
    pending = session.retrain_model(delta=plan.delta)
    pending.report.documents_removed = count_documents(plan.learned)
    committer.commit_version(replace(pending, tasks=[task], write_documents=write_documents))
