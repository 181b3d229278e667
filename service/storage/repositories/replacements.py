"""Links each posted document to the one with the same id that it replaces, for undo."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from ..bitmaps import BATCH_DOCUMENTS, Masks, group_keys, has_key, iterate_keys, list_positions
from ..bulk import BulkInserter
from ..database import split_parameters
from ..tables import details, replacements
from . import headers
from .headers import BatchHeader

_LINKS = BulkInserter(replacements)
_LINK_KEY = replacements.c.batch_id * BATCH_DOCUMENTS + replacements.c.position
_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_posted, _other = details.alias("posted"), details.alias("other")
_REPEATED_NAMES = sa.select(_posted.c.name).where(
    _posted.c.batch_id.in_(_IDS),
    sa.exists().where(
        _other.c.name == _posted.c.name,
        _other.c.superseded == sa.false(),
        (_other.c.batch_id != _posted.c.batch_id) | (_other.c.position != _posted.c.position),
    ),
)
_REVISIONS = sa.select(
    details.c.name, details.c.batch_id * BATCH_DOCUMENTS + details.c.position, details.c.digest
).where(details.c.name.in_(_REPEATED_NAMES), details.c.superseded == sa.false())


@dataclass
class Reposts:
    """The effect of the repeated ids in a group of posts. Documents are given by key."""

    redundant: Masks = field(default_factory=dict)  # unchanged, or repeated within one post
    unlearned: Masks = field(default_factory=dict)  # redundant, or replaced by a later post
    links: dict[int, int] = field(default_factory=dict)  # posted key -> replaced key
    inactive: set[int] = field(default_factory=set)  # revisions that were already inactive
    unchanged_counts: Counter[int] = field(default_factory=Counter)  # by task id
    replaced_counts: Counter[int] = field(default_factory=Counter)  # by task id


def find_reposts(
    connection: sa.Connection,
    model_id: int,
    posted: Mapping[int, BatchHeader],
    batch_ids: Collection[int],
    reposts: Reposts,
) -> None:
    """Add to `reposts` the effect of the documents in `batch_ids`.

    `posted` holds all batches of the update. The result is the same as if its tasks ran singly.
    """
    rows = connection.execute(_REVISIONS, {"ids": list(batch_ids)}).all()
    other_ids = {key // BATCH_DOCUMENTS for _, key, _ in rows} - posted.keys()
    others = headers.get_headers(connection, other_ids)
    active: dict[str, tuple[int, bytes]] = {}
    revisions = defaultdict(list)
    for name, key, digest in rows:
        batch_id, position = divmod(key, BATCH_DOCUMENTS)
        if header := posted.get(batch_id):
            if header.stored_mask >> position & 1:
                revisions[name].append((header.task_id, key, digest))
        elif (header := others.get(batch_id)) and header.model_id == model_id:
            if header.active_mask >> position & 1:
                active[name] = key, digest
            elif header.version is not None:
                reposts.inactive.add(key)

    redundant_keys, outdated_keys = [], []
    for name, name_revisions in revisions.items():
        name_revisions.sort()
        last_in_task = {task_id: (key, digest) for task_id, key, digest in name_revisions}
        current_key, current_digest = active.get(name, (None, None))
        for task_id, key, digest in name_revisions:
            last_key, last_digest = last_in_task[task_id]
            is_redundant = key != last_key or digest == current_digest
            if key // BATCH_DOCUMENTS in batch_ids:
                if is_redundant:
                    redundant_keys.append(key)
                    reposts.unchanged_counts[task_id] += digest == last_digest
                elif current_key is not None:
                    reposts.links[key] = current_key
                    reposts.replaced_counts[task_id] += 1
            if not is_redundant:
                if current_key is not None and current_key // BATCH_DOCUMENTS in batch_ids:
                    outdated_keys.append(current_key)
                current_key, current_digest = key, digest
    reposts.redundant |= group_keys(redundant_keys)
    reposts.unlearned |= group_keys(redundant_keys + outdated_keys)


def record_reposts(connection: sa.Connection, reposts: Reposts) -> None:
    rows = [(*divmod(key, BATCH_DOCUMENTS), replaced) for key, replaced in reposts.links.items()]
    _LINKS.insert_rows(connection, rows)
    set_superseded(connection, group_keys([*reposts.inactive, *reposts.links.values()]), True)


def set_superseded(connection: sa.Connection, masks: Mapping[int, int], superseded: bool) -> None:
    """Set the index hint that lets a post skip an id's old revisions. It is false if active."""
    for batch_id, mask in masks.items():
        update = details.update().where(
            details.c.batch_id == batch_id,
            details.c.position.in_(list_positions(mask)),
            details.c.superseded != superseded,
        )
        connection.execute(update.values(superseded=superseded))


def find_predecessors(connection: sa.Connection, masks: Mapping[int, int]) -> dict[int, int]:
    """Map each of these documents that replaced another to its predecessor's key."""
    query = sa.select(_LINK_KEY, replacements.c.replaced_key)
    return {
        key: replaced_key
        for chunk in split_parameters(list(masks))
        for key, replaced_key in connection.execute(query.where(replacements.c.batch_id.in_(chunk)))
        if has_key(masks, key)
    }


def find_successors(connection: sa.Connection, keys: Sequence[int]) -> dict[int, int]:
    """Map each document that replaced one of `keys` to that key."""
    query = sa.select(_LINK_KEY, replacements.c.replaced_key)
    return {
        key: replaced_key
        for chunk in split_parameters(keys)
        for key, replaced_key in connection.execute(
            query.where(replacements.c.replaced_key.in_(chunk))
        )
    }


def unlink_documents(connection: sa.Connection, keys: Sequence[int]) -> None:
    """Remove the links to `keys`, so that no undo restores them."""
    for chunk in split_parameters(keys):
        connection.execute(replacements.delete().where(replacements.c.replaced_key.in_(chunk)))


def bypass_documents(
    connection: sa.Connection, masks: Mapping[int, int], exempt: Mapping[int, int]
) -> None:
    """Redirect the links to `masks` to their predecessors, so that no undo restores `masks`.

    Links from the documents in `exempt` are not redirected.
    """
    successors = find_successors(connection, list(iterate_keys(masks)))
    if all(has_key(exempt, key) for key in successors):
        return
    predecessors, rows = find_predecessors(connection, masks), []
    for key, replaced_key in successors.items():
        while has_key(masks, replaced_key) and not has_key(exempt, key):
            replaced_key = predecessors.get(replaced_key, 0)
        if replaced_key:
            rows.append((*divmod(key, BATCH_DOCUMENTS), replaced_key))
    unlink_documents(connection, list(set(successors.values())))
    _LINKS.insert_rows(connection, rows)
