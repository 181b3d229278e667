"""Finds the documents that a deletion or a purge affects."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from ...schemas.records import Selection
from ..bitmaps import Masks, group_keys
from . import documents, replacements, tasks
from .document_history import DocumentDelta


@dataclass
class DeletionPlan:
    # Deactivates the active matches. An undo also activates the documents that they replaced.
    delta: DocumentDelta = field(default_factory=DocumentDelta)
    learned: Masks = field(default_factory=dict)  # the matches that were active in any version
    inactive: Masks = field(default_factory=dict)  # the matches that a later undo could restore
    failed: Masks = field(default_factory=dict)  # the matches in failed tasks
    first_version: int | None = None  # the first version that contains any of `learned`


def plan_deletion(connection: sa.Connection, model_id: int, selection: Selection) -> DeletionPlan:
    """A selection by `task` is an undo. Documents that are still queued are not affected."""
    plan, failed_task_ids = DeletionPlan(), tasks.list_failed_task_ids(connection, model_id)
    for header, mask in documents.find_matches(connection, model_id, selection):
        if header.version is not None:
            plan.learned[header.batch_id] = mask
            plan.first_version = min(header.version, plan.first_version or header.version)
            if active := mask & header.active_mask:
                plan.delta.deactivated[header.batch_id] = active
            if header.has_ids and (inactive := mask & ~header.active_mask):
                plan.inactive[header.batch_id] = inactive
        elif header.task_id in failed_task_ids:
            plan.failed[header.batch_id] = mask
    if selection.task is not None:
        predecessors = replacements.find_predecessors(connection, plan.delta.deactivated)
        plan.delta.activated = group_keys(predecessors.values())
    return plan
