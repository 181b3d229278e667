"""Erases the inactive documents that neither a rollback nor an undo can restore.

Later versions can still contain a pruned document's words, so hashes of its selectable fields
are kept in `pruned_values`. A later purge uses them to find the versions to delete.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa
import xxhash

from ...schemas.records import Selection
from ..bitmaps import BATCH_DOCUMENTS, Masks, group_keys, has_key, iterate_keys
from ..database import create_upsert, split_parameters
from ..tables import get_utc_now, pruned_values
from . import document_history, documents, headers, replacements, versions
from .headers import BatchHeader

UNDO_PERIOD = timedelta(days=30)  # the period in which an undo restores replaced documents
MAX_UNDO_DEPTH = 5  # the number of successive replacements of one id that can be undone

_MAX_BATCHES_PER_STEP = 200
_MAX_DOCUMENTS_PER_STEP = 10_000


class PruningStep(NamedTuple):
    masks: Masks
    values: dict[tuple[str, int], int]  # (field, value): the first version that contains it
    cursor: int  # the batch id to continue after; 0 at the end of a pass


def plan_pruning(connection: sa.Connection, model_id: int, cursor: int) -> PruningStep:
    """Find the prunable documents in a bounded number of batches after `cursor`."""
    candidates = headers.list_partly_inactive(connection, model_id, cursor, _MAX_BATCHES_PER_STEP)
    if not candidates:
        return PruningStep({}, {}, 0)
    ancestries = versions.list_retained_ancestries(connection, model_id)
    reachable = document_history.compute_reachable_masks(connection, candidates, ancestries)
    masks, document_count = {}, 0
    for header in candidates:
        cursor = header.batch_id
        if mask := header.stored_mask & ~reachable[header.batch_id]:
            masks[header.batch_id] = mask
            document_count += mask.bit_count()
            if document_count >= _MAX_DOCUMENTS_PER_STEP:
                break
    by_id = {header.batch_id: header for header in candidates}
    named = {id: mask for id, mask in masks.items() if by_id[id].has_ids}
    for batch_id, mask in _find_restorable(connection, named).items():
        masks[batch_id] &= ~mask
    masks = {id: mask for id, mask in masks.items() if mask}
    values: dict[tuple[str, int], int] = {}
    for batch_id, value in _iterate_values(connection, by_id, masks):
        version = by_id[batch_id].version or 0
        values[value] = min(version, values.get(value, version))
    return PruningStep(masks, values, cursor)


def prune_documents(connection: sa.Connection, model_id: int, step: PruningStep) -> None:
    headers.erase_documents(connection, step.masks)
    replacements.unlink_documents(connection, list(iterate_keys(step.masks)))
    insert = create_upsert(connection, pruned_values)
    upsert = insert.on_conflict_do_update(
        index_elements=list(pruned_values.primary_key),
        set_={"version": insert.excluded.version},
        where=insert.excluded.version < pruned_values.c.version,
    )
    rows = [
        {"model_id": model_id, "field": field, "value": value, "version": version}
        for (field, value), version in step.values.items()
    ]
    connection.execute(upsert, rows)


def find_first_pruned_version(
    connection: sa.Connection, model_id: int, selection: Selection
) -> int | None:
    """Return the first version that may have held a pruned document matching `selection`."""
    value, task, before = pruned_values.c.value, selection.task, selection.before
    alternatives: dict[str, list[sa.ColumnElement[bool]]] = {
        "id": [value.in_(chunk) for chunk in split_parameters([*map(_hash_name, selection.ids)])],
        "label": [
            value.in_(chunk) for chunk in split_parameters([*map(_hash_name, selection.labels)])
        ],
        "task": [] if task is None else [value == task],
        "date": [] if before is None else [value < _convert_to_microseconds(before)],
    }
    query = sa.select(sa.func.min(pruned_values.c.version))
    query = query.where(pruned_values.c.model_id == model_id)
    first_versions = [
        connection.scalar(query.where(pruned_values.c.field == field, sa.or_(*conditions)))
        for field, conditions in alternatives.items()
        if conditions
    ]
    return max(filter(None, first_versions)) if all(first_versions) else None


def delete_pruned_values(connection: sa.Connection, model_id: int, first_version: int) -> None:
    """Call when a purge drops every version from `first_version` on."""
    is_dropped = (pruned_values.c.model_id == model_id) & (pruned_values.c.version >= first_version)
    connection.execute(pruned_values.delete().where(is_dropped))


def _find_restorable(connection: sa.Connection, masks: Masks) -> Masks:
    """Return those of `masks` that at most MAX_UNDO_DEPTH undos of recent posts would restore."""
    # For each later revision, the document of `masks` that it directly or indirectly replaced.
    origins = {key: key for key in iterate_keys(masks)}
    restorable, cutoff = [], get_utc_now() - UNDO_PERIOD
    for _ in range(MAX_UNDO_DEPTH):
        successors = replacements.find_successors(connection, list(origins))
        by_id = headers.get_headers(connection, {key // BATCH_DOCUMENTS for key in successors})
        recent = {id: header.active_mask for id, header in by_id.items() if header.created > cutoff}
        origins = {
            k: origins[old] for k, old in successors.items() if k // BATCH_DOCUMENTS in recent
        }
        restorable += [origin for key, origin in origins.items() if has_key(recent, key)]
    return group_keys(restorable)


def _iterate_values(
    connection: sa.Connection, by_id: Mapping[int, BatchHeader], masks: Masks
) -> Iterator[tuple[int, tuple[str, int]]]:
    dates = defaultdict(list)
    for batch_id, mask in masks.items():
        yield batch_id, ("task", by_id[batch_id].task_id)
        if mask & ~by_id[batch_id].dated_mask:
            dates[batch_id].append(by_id[batch_id].created)
    for row in documents.read_details(connection, masks):
        if row.name is not None:
            yield row.batch_id, ("id", _hash_name(row.name))
        if row.date is not None:
            dates[row.batch_id].append(row.date)
    for batch_id, batch_dates in dates.items():  # `before` matches if it matches the earliest
        yield batch_id, ("date", _convert_to_microseconds(min(batch_dates)))
    for batch_id, label, _ in documents.read_labels(connection, masks):
        yield batch_id, ("label", _hash_name(label))


def _hash_name(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode()) >> 1


def _convert_to_microseconds(date: datetime) -> int:
    return (date - datetime.fromtimestamp(0, UTC)) // timedelta.resolution
