"""The active documents of each version.

A header holds the state at the head. The state at any other version follows from the version that
learned the batch and from its rows in `batch_changes`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from ..bitmaps import Masks, count_documents, decode_mask, encode_mask
from ..bulk import BulkInserter
from ..database import Database, split_parameters
from ..tables import batch_changes, batch_headers
from . import batches, headers, replacements
from .headers import BatchHeader
from .versions import Ancestry

_CHANGES = BulkInserter(batch_changes)

Change = tuple[int, bool, int]  # a version, whether it activates or deactivates, and a mask


@dataclass
class DocumentDelta:
    """The learned documents that one version activates and deactivates."""

    activated: Masks = field(default_factory=dict)
    deactivated: Masks = field(default_factory=dict)

    @property
    def activated_count(self) -> int:
        return count_documents(self.activated)

    @property
    def deactivated_count(self) -> int:
        return count_documents(self.deactivated)

    def compute_active_mask(self, header: BatchHeader) -> int:
        """Return the batch's active mask after this delta."""
        mask = header.active_mask | self.activated.get(header.batch_id, 0)
        return mask & ~self.deactivated.get(header.batch_id, 0)


def iterate_active_contents(
    database: Database, model_id: int, delta: DocumentDelta | None = None
) -> Iterator[batches.DocumentContents]:
    """Yield the documents that are active at the head, or after `delta`, in order of learning."""
    delta = delta or DocumentDelta()
    with database.read() as connection:
        active = headers.list_active_headers(connection, model_id, delta.activated)
    masks = {header.batch_id: delta.compute_active_mask(header) for header in active}
    return batches.iterate_contents(database, active, masks)


def apply_delta(connection: sa.Connection, delta: DocumentDelta) -> None:
    """Update the state at the head."""
    changed = headers.get_headers(connection, delta.activated.keys() | delta.deactivated.keys())
    headers.set_active_masks(
        connection, {id: delta.compute_active_mask(each) for id, each in changed.items()}
    )
    named = {id: mask for id, mask in delta.activated.items() if changed[id].has_ids}
    replacements.set_superseded(connection, named, False)


def record_delta(connection: sa.Connection, delta: DocumentDelta, version: int) -> None:
    """Update the state at the head, and log the change for rollbacks."""
    if delta.activated or delta.deactivated:
        apply_delta(connection, delta)
        rows = [
            (batch_id, version, activates, encode_mask(mask))
            for activates, masks in ((True, delta.activated), (False, delta.deactivated))
            for batch_id, mask in masks.items()
        ]
        _CHANGES.insert_rows(connection, rows)


def compute_rollback_delta(
    connection: sa.Connection, model_id: int, head: Ancestry, target: Ancestry
) -> DocumentDelta:
    first_difference = head.find_first_difference(target)
    has_changed = sa.exists().where(
        batch_changes.c.batch_id == batch_headers.c.batch_id,
        batch_changes.c.version >= first_difference,
    )
    is_affected = (batch_headers.c.version >= first_difference) | has_changed
    affected = list(headers.iterate_headers(connection, model_id, is_affected))
    expected = compute_reachable_masks(connection, affected, [target])
    delta = DocumentDelta()
    for header in affected:
        if activated := expected[header.batch_id] & ~header.active_mask:
            delta.activated[header.batch_id] = activated
        if deactivated := header.active_mask & ~expected[header.batch_id]:
            delta.deactivated[header.batch_id] = deactivated
    return delta


def compute_reachable_masks(
    connection: sa.Connection, learned: Sequence[BatchHeader], ancestries: Collection[Ancestry]
) -> Masks:
    """Return the stored documents of these batches that are active in any of the versions."""
    changes = _read_changes(connection, [header.batch_id for header in learned])
    masks = dict.fromkeys((header.batch_id for header in learned), 0)
    for header in learned:
        for ancestry in ancestries:
            if header.version in ancestry:
                mask = _fold_changes(changes[header.batch_id], ancestry)
                masks[header.batch_id] |= header.stored_mask & mask
                if masks[header.batch_id] == header.stored_mask:
                    break
    return masks


def _fold_changes(changes: Iterable[Change], ancestry: Ancestry) -> int:
    active_mask = -1
    for version, activates, mask in changes:
        if version in ancestry:
            active_mask = active_mask | mask if activates else active_mask & ~mask
    return active_mask


def _read_changes(
    connection: sa.Connection, batch_ids: Sequence[int]
) -> Mapping[int, list[Change]]:
    changes = defaultdict(list)
    query = sa.select(batch_changes).order_by(batch_changes.c.batch_id, batch_changes.c.version)
    for chunk in split_parameters(batch_ids):
        for row in connection.execute(query.where(batch_changes.c.batch_id.in_(chunk))):
            changes[row.batch_id].append((row.version, row.activates, decode_mask(row.mask)))
    return changes
