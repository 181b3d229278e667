"""Writing, reading and compacting the stored batches of documents."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from wordgraft.core.documents import Content

from .. import packing
from ..bitmaps import BATCH_DOCUMENTS, decode_mask, encode_mask, list_positions
from ..bulk import BulkInserter
from ..database import Database
from ..packing import BATCH_BYTES, PackedBatch
from ..tables import (
    NEEDS_COMPACTION,
    batch_changes,
    batch_headers,
    batch_labels,
    batches,
    details,
    replacements,
)
from .headers import BatchHeader

_MAX_BATCHES_PER_TRANSACTION = 200
_BATCHES, _HEADERS = BulkInserter(batches, "body"), BulkInserter(batch_headers)
_DETAILS, _LABELS = BulkInserter(details), BulkInserter(batch_labels)
_BODIES = sa.select(batches).where(batches.c.id.in_(sa.bindparam("ids", expanding=True)))


class DocumentContents(NamedTuple):
    keys: list[int]
    contents: list[Content]


class NewBatch(NamedTuple):
    model_id: int | None  # None while the upload is staged
    task_id: int
    batch: PackedBatch


def insert_batches(
    connection: sa.Connection, new_batches: Sequence[NewBatch], created: datetime
) -> None:
    ids = _BATCHES.insert_returning_ids(connection, [(new.batch.body,) for new in new_batches])
    header_rows, detail_rows, label_rows = [], [], []
    for id, (model_id, task_id, batch) in zip(ids, new_batches, strict=True):
        masks = map(encode_mask, (batch.dated_mask, (1 << batch.document_count) - 1, 0))
        header_rows.append(
            (id, model_id, task_id, created, None, len(batch.body), batch.has_ids)
            + (min(batch.dates, default=None), max(batch.dates, default=None), False, *masks)
        )
        detail_rows += [(id, *row, False) for row in batch.details]
        label_rows += [(id, label, encode_mask(mask)) for label, mask in batch.label_masks.items()]
    _HEADERS.insert_rows(connection, header_rows)
    _DETAILS.insert_rows(connection, detail_rows)
    _LABELS.insert_rows(connection, label_rows)


def group_headers(headers: Iterable[BatchHeader]) -> Iterator[list[BatchHeader]]:
    """Yield groups of consecutive batches whose total size is about one full batch."""
    group, size, document_count = [], 0, 0
    for header in headers:
        group.append(header)
        size, document_count = size + header.size, document_count + header.stored_mask.bit_count()
        if size >= BATCH_BYTES or document_count >= BATCH_DOCUMENTS:
            yield group
            group, size, document_count = [], 0, 0
    if group:
        yield group


def read_contents(connection: sa.Connection, masks: Mapping[int, int]) -> DocumentContents:
    """Return the selected documents in the order of `masks`, except concurrently erased ones."""
    bodies = {row.id: row.body for row in connection.execute(_BODIES, {"ids": list(masks)})}
    result = DocumentContents([], [])
    for batch_id, mask in masks.items():
        if batch_id in bodies:
            contents, first_key = packing.decode_body(bodies[batch_id]), batch_id * BATCH_DOCUMENTS
            is_complete = mask == (1 << len(contents)) - 1
            for position in range(len(contents)) if is_complete else list_positions(mask):
                if (content := contents[position]) is not None:
                    result.keys.append(first_key + position)
                    result.contents.append(content)
    return result


def iterate_contents(
    database: Database, headers: Iterable[BatchHeader], masks: Mapping[int, int]
) -> Iterator[DocumentContents]:
    """Yield the documents in `masks`, in the order of `headers`. Holds no idle connection."""
    for group in group_headers(header for header in headers if masks.get(header.batch_id)):
        with database.read() as connection:
            result = read_contents(connection, {h.batch_id: masks[h.batch_id] for h in group})
        if result.keys:
            yield result


def has_uncompacted_batches(connection: sa.Connection) -> bool:
    query = sa.select(batch_headers.c.batch_id).where(NEEDS_COMPACTION).limit(1)
    return connection.scalar(query) is not None


def compact_batches(connection: sa.Connection) -> None:
    """Remove the text, ids and labels of erased documents from about BATCH_BYTES of batches."""
    rows = _lock_headers(connection, NEEDS_COMPACTION)
    _delete_batches(connection, [row.batch_id for row in rows if not row.stored_mask])
    for row in rows:
        if row.stored_mask:
            _compact_batch(connection, row.batch_id, decode_mask(row.stored_mask))


def delete_model_batches(connection: sa.Connection, model_id: int) -> bool:
    """Delete about BATCH_BYTES of a model's batches, and return whether any remain."""
    in_model = batch_headers.c.model_id == model_id
    _delete_batches(connection, [row.batch_id for row in _lock_headers(connection, in_model)])
    return bool(connection.scalar(sa.select(sa.exists().where(in_model))))


def _lock_headers(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[sa.Row]:
    columns = batch_headers.c.batch_id, batch_headers.c.size, batch_headers.c.stored_mask
    query = sa.select(*columns).where(condition).limit(_MAX_BATCHES_PER_TRANSACTION)
    rows, size = [], 0
    # Skipping locked rows avoids a deadlock with a worker's commit.
    for row in connection.execute(query.with_for_update(skip_locked=True)).all():
        rows.append(row)
        size += row.size + 8 * 64 * len(row.stored_mask)  # allows for its rows in `details`
        if size >= BATCH_BYTES:
            break
    return rows


def _delete_batches(connection: sa.Connection, batch_ids: Sequence[int]) -> None:
    if batch_ids:
        connection.execute(batches.delete().where(batches.c.id.in_(batch_ids)))


def _compact_batch(connection: sa.Connection, batch_id: int, stored_mask: int) -> None:
    contents = packing.decode_body(connection.execute(_BODIES, {"ids": [batch_id]}).one().body)
    erased_positions = list_positions((1 << len(contents)) - 1 & ~stored_mask)
    for position in erased_positions:
        contents[position] = None
    body = packing.encode_body(contents)
    connection.execute(batches.update().where(batches.c.id == batch_id).values(body=body))
    update = batch_headers.update().where(batch_headers.c.batch_id == batch_id)
    connection.execute(update.values(size=len(body), needs_compaction=False))
    for table in (details, replacements):
        is_erased = (table.c.batch_id == batch_id) & table.c.position.in_(erased_positions)
        connection.execute(table.delete().where(is_erased))
    for table in (batch_labels, batch_changes):
        in_batch = table.c.batch_id == batch_id
        rows = connection.execute(table.delete().where(in_batch).returning(table)).all()
        masks = [encode_mask(decode_mask(row.mask) & stored_mask) for row in rows]
        kept = [row._asdict() | {"mask": mask} for row, mask in zip(rows, masks, strict=True)]
        if kept := [row for row in kept if row["mask"]]:
            connection.execute(table.insert(), kept)
