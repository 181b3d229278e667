"""Finding documents by id, label, task or date."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from itertools import batched
from typing import Any

import sqlalchemy as sa

from wordgraft.core.errors import InvalidInput

from ...schemas.records import Page, Selection, StoredDocument
from ..bitmaps import BATCH_DOCUMENTS, Masks, decode_mask, group_keys, list_positions
from ..database import split_parameters
from ..packing import convert_to_utc, validate_name
from ..tables import batch_headers, batch_labels, details
from . import batches, headers
from .headers import BatchHeader

MAX_VALUES = 10_000  # ids and labels in one selection

Match = tuple[BatchHeader, int]  # a batch, and the mask of its matching documents


def validate_selection(selection: Selection) -> Selection:
    """Return `selection` with its date in UTC. Raises InvalidInput."""
    if (value_count := len(selection.ids) + len(selection.labels)) > MAX_VALUES:
        raise InvalidInput(
            f"A selection has {value_count:,} ids and labels; the limit is {MAX_VALUES:,}."
        )
    for name in (*selection.ids, *selection.labels):
        validate_name(name, "An id or label")
    return replace(selection, before=selection.before and convert_to_utc(selection.before))


def encode_selection(selection: Selection) -> dict[str, Any]:
    return asdict(selection) | {"before": selection.before and selection.before.isoformat()}


def decode_selection(arguments: dict[str, Any]) -> Selection:
    before = arguments["before"] and datetime.fromisoformat(arguments["before"])
    return replace(Selection(**arguments), before=before)


def find_matches(connection: sa.Connection, model_id: int, selection: Selection) -> Iterator[Match]:
    """Yield the stored documents that match `selection`, active or not, in order of batch id."""
    masks = _match_names(connection, selection)
    candidates: Iterable[BatchHeader]
    if masks is not None:
        found = headers.get_headers(connection, masks)
        candidates = (found[batch_id] for batch_id in sorted(found))
    elif selection.task is not None:
        candidates = headers.list_task_headers(connection, [selection.task])
    else:
        conditions = []
        if selection.before is not None:
            columns = batch_headers.c.created, batch_headers.c.min_date
            conditions.append(sa.or_(*(column < selection.before for column in columns)))
        candidates = headers.iterate_headers(connection, model_id, *conditions)
    for header in candidates:
        if header.model_id == model_id and selection.task in (None, header.task_id):
            mask = header.stored_mask & (-1 if masks is None else masks[header.batch_id])
            if mask and selection.before is not None:
                mask &= _match_dates(connection, header, selection.before)
            if mask:
                yield header, mask


def _match_names(connection: sa.Connection, selection: Selection) -> Masks | None:
    """Return the documents of any model that match the ids and labels; None if none are given."""
    id_masks = None
    if selection.ids:
        key = details.c.batch_id * BATCH_DOCUMENTS + details.c.position
        query = sa.select(key).where(details.c.name.in_(selection.ids))
        id_masks = group_keys(connection.scalars(query))
    if not selection.labels:
        return id_masks
    labelled = sa.select(batch_labels).where(batch_labels.c.label.in_(selection.labels))
    queries = [labelled]
    if id_masks is not None:
        queries = [
            labelled.where(batch_labels.c.batch_id.in_(c)) for c in split_parameters(list(id_masks))
        ]
    masks: Masks = defaultdict(int)
    for row in (row for each in queries for row in connection.execute(each)):
        masks[row.batch_id] |= decode_mask(row.mask) & (id_masks[row.batch_id] if id_masks else -1)
    return masks


def _match_dates(connection: sa.Connection, header: BatchHeader, before: datetime) -> int:
    mask = ~header.dated_mask if header.created < before else 0
    if header.max_date is not None and header.max_date < before:
        mask |= header.dated_mask
    elif header.min_date is not None and header.min_date < before:
        is_earlier = (details.c.batch_id == header.batch_id) & (details.c.date < before)
        positions = connection.scalars(sa.select(details.c.position).where(is_earlier))
        mask |= sum(1 << position for position in positions)
    return mask


def list_documents(
    connection: sa.Connection,
    model_id: int,
    selection: Selection,
    offset: int,
    limit: int,
    active_count: int,
) -> Page[StoredDocument]:
    """Return a page of the active documents, oldest first.

    `active_count` is the model's total, which saves counting when `selection` has no condition.
    """
    matches, total = [], 0
    for header, mask in find_matches(connection, model_id, selection):
        mask &= header.active_mask
        start, stop = max(offset - total, 0), offset + limit - total
        if start < min(stop, mask.bit_count()):
            matches.append((header, sum(1 << p for p in list_positions(mask)[start:stop])))
        total += mask.bit_count()
        if total >= offset + limit and not selection.has_conditions:
            total = max(total, active_count)
            break
    return Page(list(_load_documents(connection, matches)), total)


def get_documents(
    connection: sa.Connection, model_id: int, keys: Sequence[int]
) -> list[StoredDocument]:
    """Return those of `keys` that are active, in the order of `keys`."""
    masks = group_keys(map(int, keys))
    matches = [
        (header, header.active_mask & masks[batch_id])
        for batch_id, header in headers.get_headers(connection, masks).items()
        if header.model_id == model_id
    ]
    found = {document.key: document for document in _load_documents(connection, matches)}
    return [found[key] for key in keys if key in found]


def _load_documents(
    connection: sa.Connection, matches: Sequence[Match]
) -> Iterator[StoredDocument]:
    for group in batched(matches, 8, strict=False):  # bounds the bodies that are in memory
        masks = {header.batch_id: mask for header, mask in group}
        by_id = {header.batch_id: header for header, _ in group}
        rows = {(row.batch_id, row.position): row for row in read_details(connection, masks)}
        labels = defaultdict(list)
        for batch_id, label, mask in read_labels(connection, masks):
            for position in list_positions(mask):
                labels[batch_id, position].append(label)
        for key, content in zip(*batches.read_contents(connection, masks), strict=True):
            location = divmod(key, BATCH_DOCUMENTS)
            header, row = by_id[location[0]], rows.get(location)
            yield StoredDocument(
                key,
                header.task_id,
                content.decode() if isinstance(content, bytes) else content,
                row.name if row else None,
                row.date if row and row.date else header.created,
                sorted(labels[location]),
            )


def read_details(connection: sa.Connection, masks: Mapping[int, int]) -> Iterator[sa.Row]:
    """Yield the rows of `details` for these documents. Not every document has one."""
    for batch_id, mask in masks.items():
        is_selected = details.c.position.in_(list_positions(mask))
        query = sa.select(details).where(details.c.batch_id == batch_id, is_selected)
        yield from connection.execute(query).all()


def read_labels(
    connection: sa.Connection, masks: Mapping[int, int]
) -> Iterator[tuple[int, str, int]]:
    """Yield a batch id, a label, and the mask of those of these documents that have the label."""
    for chunk in split_parameters(list(masks)):
        query = sa.select(batch_labels).where(batch_labels.c.batch_id.in_(chunk))
        for batch_id, label, encoded in connection.execute(query).all():
            if mask := decode_mask(encoded) & masks[batch_id]:
                yield batch_id, label, mask
