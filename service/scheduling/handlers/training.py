"""Handlers of model-level tasks: rehearsal, retraining, rollback and import."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from wordgraft.core.errors import InvalidInput
from wordgraft.core.report import Report, TreeReport
from wordgraft.core.settings import Settings
from wordgraft.core.state.delta import StateDelta, merge_deltas

from ...errors import ModelNotEmpty
from ...schemas.records import Task
from ...schemas.validation import describe_validation_errors
from ...storage.repositories import document_history, versions
from ...storage.repositories.tasks import TaskRecord
from ...storage.weights import ChainReader
from ..committer import PendingVersion
from ..context import ModelContext


def train_backlog(context: ModelContext, record: TaskRecord) -> list[Task]:
    committer = context.committer
    if not committer.rehearsal_backlog:
        return committer.commit_tasks([record.task], "The rehearsal backlog is empty.")
    return committer.commit_version(replace(context.session.train_backlog(), tasks=[record.task]))


def retrain_model(context: ModelContext, record: TaskRecord) -> list[Task]:
    overrides, committer = record.arguments["settings"], context.committer
    pending = context.session.retrain_model(override_settings(committer.settings, overrides))
    for name, value in overrides.items():
        if value is not None and (actual := pending.changes.metadata.settings[name]) != value:
            raise InvalidInput(
                f"{name} is fixed at {actual!r} by the imported vectors; received {value!r}."
            )
    return committer.commit_version(replace(pending, tasks=[record.task]))


def roll_back_model(context: ModelContext, record: TaskRecord) -> list[Task]:
    store, model, session, committer = context
    start_time, number = time.perf_counter(), record.arguments["version"]
    with store.database.read() as connection:
        tree = versions.get_version(connection, model.id, number).report.tree
        target = versions.get_ancestry(connection, model.id, number)
        delta = document_history.compute_rollback_delta(
            connection, model.id, committer.ancestry, target
        )
    session.unload_model()
    # Loading the entire chain verifies its checksums before it becomes the head.
    metadata = ChainReader.open(store, model.id).load_version(number, merge_deltas).metadata
    report = Report(
        documents=delta.activated_count,
        documents_removed=delta.deactivated_count,
        tree=TreeReport(nodes=tree.nodes, kept=tree.nodes, cost_ratio=tree.cost_ratio),
        note=f"Restored version {number}.",
        seconds=time.perf_counter() - start_time,
    )
    task = replace(record.task, documents=report.documents_removed, restored=report.documents)
    write_documents = partial(document_history.apply_delta, delta=delta)
    empty_delta = StateDelta(metadata, {}, is_checkpoint=False)
    return committer.commit_version(
        PendingVersion("rollback", report, empty_delta, [task], write_documents, target)
    )


def import_vectors(context: ModelContext, record: TaskRecord) -> list[Task]:
    if context.committer.head:
        raise ModelNotEmpty(context.model.name)
    pending = context.session.import_vectors(record)
    return context.committer.commit_version(replace(pending, tasks=[record.task]))


def override_settings(settings: Settings, overrides: dict[str, Any]) -> Settings:
    """Return `settings` with `overrides` applied. Raises InvalidInput."""
    try:
        return settings.apply_overrides(**overrides)
    except ValidationError as error:
        raise InvalidInput(describe_validation_errors(error.errors(), Settings)) from None
    except TypeError:
        raise InvalidInput("'self' is not a setting.") from None
