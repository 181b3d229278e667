"""Batch headers: which of a batch's documents are stored, and which of those are active."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from ..bitmaps import decode_mask, encode_mask
from ..database import split_parameters
from ..tables import HAS_INACTIVE, batch_headers

_PAGE_SIZE = 2000
_c = batch_headers.c
_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_SELECT = sa.select(batch_headers)
_BY_ID = _SELECT.where(_c.batch_id.in_(_IDS))
_BY_TASK = _SELECT.where(_c.task_id.in_(_IDS)).order_by(_c.task_id, _c.batch_id)
_MARK_LEARNED = (
    batch_headers.update().where(_c.task_id.in_(_IDS)).values(active_mask=_c.stored_mask)
)
# A cancellation may have erased the batch since its header was read.
_UPDATE = batch_headers.update().where(_c.batch_id == sa.bindparam("id"), _c.stored_mask != b"")


@dataclass(slots=True)
class BatchHeader:
    """A row of `batch_headers`, with its masks decoded."""

    batch_id: int
    model_id: int | None
    task_id: int
    created: datetime
    version: int | None
    size: int
    has_ids: bool
    min_date: datetime | None
    max_date: datetime | None
    needs_compaction: bool
    dated_mask: int
    stored_mask: int
    active_mask: int


def _decode_header(row: Sequence[Any]) -> BatchHeader:
    return BatchHeader(*row[:-3], *map(decode_mask, row[-3:]))


def get_headers(connection: sa.Connection, batch_ids: Collection[int]) -> dict[int, BatchHeader]:
    return {
        row.batch_id: _decode_header(row)
        for chunk in split_parameters(list(batch_ids))
        for row in connection.execute(_BY_ID, {"ids": chunk})
    }


def list_task_headers(connection: sa.Connection, task_ids: Sequence[int]) -> list[BatchHeader]:
    return [_decode_header(row) for row in connection.execute(_BY_TASK, {"ids": task_ids})]


def iterate_headers(
    connection: sa.Connection, model_id: int, *conditions: sa.ColumnElement[bool]
) -> Iterator[BatchHeader]:
    """Yield a model's headers in order of batch id. No cursor remains open between pages."""
    query = _SELECT.where(_c.model_id == model_id, *conditions).order_by(_c.batch_id)
    after = 0
    while True:
        rows = connection.execute(query.where(_c.batch_id > after).limit(_PAGE_SIZE)).all()
        yield from map(_decode_header, rows)
        if len(rows) < _PAGE_SIZE:
            return
        after = rows[-1].batch_id


def list_partly_inactive(
    connection: sa.Connection, model_id: int, after: int, limit: int
) -> list[BatchHeader]:
    """Return up to `limit` learned batches with ids above `after` that store inactive documents."""
    query = _SELECT.where(_c.model_id == model_id, HAS_INACTIVE, _c.batch_id > after)
    rows = connection.execute(query.order_by(_c.batch_id).limit(limit))
    return [_decode_header(row) for row in rows]


def list_active_headers(
    connection: sa.Connection, model_id: int, additional_ids: Collection[int] = ()
) -> list[BatchHeader]:
    """Return the batches with an active document, and `additional_ids`, in order of learning."""
    active = iterate_headers(connection, model_id, _c.active_mask != b"")
    by_id = {header.batch_id: header for header in active} | get_headers(connection, additional_ids)
    return sorted(by_id.values(), key=attrgetter("version", "task_id", "batch_id"))


def assign_model(connection: sa.Connection, task_id: int, model_id: int, created: datetime) -> None:
    """Attach the batches of a staged upload to their model."""
    update = batch_headers.update().where(_c.task_id == task_id)
    connection.execute(update.values(model_id=model_id, created=created))


def mark_learned(connection: sa.Connection, task_ids: Sequence[int], version: int) -> None:
    """Activate every stored document of these tasks."""
    connection.execute(_MARK_LEARNED, {"ids": task_ids, "version": version})


def set_active_masks(connection: sa.Connection, masks: Mapping[int, int]) -> None:
    if masks:
        rows = [{"id": id, "active_mask": encode_mask(mask)} for id, mask in masks.items()]
        connection.execute(_UPDATE, rows)


def erase_documents(connection: sa.Connection, masks: Mapping[int, int]) -> None:
    """Make documents unreachable. `batches.compact_batches` removes their text later."""
    rows = [
        {
            "id": id,
            "stored_mask": encode_mask(header.stored_mask & ~masks[id]),
            "active_mask": encode_mask(header.active_mask & ~masks[id]),
        }
        for id, header in get_headers(connection, masks).items()
    ]
    if rows:
        connection.execute(_UPDATE.values(needs_compaction=True), rows)


def erase_task_documents(connection: sa.Connection, task_ids: Sequence[int]) -> None:
    update = batch_headers.update().where(_c.task_id.in_(task_ids))
    connection.execute(update.values(stored_mask=b"", active_mask=b"", needs_compaction=True))
