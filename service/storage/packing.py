"""Validates posted documents and packs them into batches for storage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec
import xxhash

from wordgraft.core import documents
from wordgraft.core.documents import Content, Events
from wordgraft.core.errors import InvalidInput
from wordgraft.core.settings import Settings

from ..schemas.records import MAX_LABELS, MAX_NAME_BYTES, Document
from .bitmaps import BATCH_DOCUMENTS

BATCH_BYTES = 1 << 20

encode_body = msgspec.msgpack.encode
decode_body = msgspec.msgpack.Decoder(
    list[bytes | list[str] | Events | None]
).decode  # None: erased


@dataclass
class PackedBatch:
    document_count: int = 0
    body: bytes = b""
    has_ids: bool = False
    details: list[tuple[Any, ...]] = field(default_factory=list)  # position, id, digest, date
    label_masks: dict[str, int] = field(default_factory=dict)
    dates: list[datetime] = field(default_factory=list)
    dated_mask: int = 0


def estimate_size(document: Document | bytes) -> int:
    """Estimate the document's stored bytes in constant time."""
    content = document if isinstance(document, bytes) else document.content
    if isinstance(content, bytes | str):
        return len(content)
    return 16 * len(content.tokens) if isinstance(content, Events) else 8 * len(content)


def pack_documents(posted: Sequence[Document | bytes], settings: Settings) -> Iterator[PackedBatch]:
    """Raises InvalidInput for a document that a model with `settings` cannot learn."""
    batch, size = PackedBatch(), 0
    contents: list[Content] = []
    for number, document in enumerate(posted, 1):
        content = document if isinstance(document, bytes) else document.content
        if isinstance(content, str):
            content = _encode_text(content)
        size += len(content) if isinstance(content, bytes) else estimate_size(document)
        documents.check_document(content, settings)
        if isinstance(document, Document):
            _add_metadata(batch, len(contents), document, content)
        contents.append(content)
        if size >= BATCH_BYTES or len(contents) == BATCH_DOCUMENTS or number == len(posted):
            batch.document_count, batch.body = len(contents), encode_body(contents)
            yield batch
            batch, size, contents = PackedBatch(), 0, []


def validate_name(name: str, field_name: str) -> None:
    """Raise InvalidInput if `name` is not a valid id or label. The error omits its text."""
    size = len(_encode_text(name))
    if not 0 < size <= MAX_NAME_BYTES or "\0" in name:
        raise InvalidInput(
            f"{field_name} must have 1 to {MAX_NAME_BYTES} bytes, none of them NUL; "
            f"received {size:,} bytes."
        )


def convert_to_utc(date: datetime) -> datetime:
    try:
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except OverflowError:
        raise InvalidInput(f"The date {date} is out of range.") from None


def _encode_text(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInput(
            f"Text has a lone surrogate at index {error.start}, which is not valid Unicode."
        ) from None


def _add_metadata(batch: PackedBatch, position: int, document: Document, content: Content) -> None:
    labels = sorted(set(document.labels)) if document.labels else []
    if len(labels) > MAX_LABELS:
        raise InvalidInput(f"A document has {len(labels)} labels; the limit is {MAX_LABELS}.")
    for label in labels:
        validate_name(label, "A label")
        batch.label_masks[label] = batch.label_masks.get(label, 0) | 1 << position
    date, digest = document.date and convert_to_utc(document.date), None
    if date:
        batch.dates.append(date)
        batch.dated_mask |= 1 << position
    if document.id is not None:
        validate_name(document.id, "An id")
        batch.has_ids = True
        digest = xxhash.xxh3_128_digest(encode_body([content, date, labels]))
    if digest or date:
        batch.details.append((position, document.id, digest, date))
