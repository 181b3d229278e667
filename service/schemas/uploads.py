"""Wire types of posted documents. They use msgspec for speed, since a body may hold millions."""

from datetime import UTC, datetime

import msgspec

from wordgraft.core.documents import Content, Events
from wordgraft.core.errors import InvalidInput

from .records import Document


class PostedDocument(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """Has either `text` or `tokens`."""

    id: str | int | None = None
    text: str | None = None
    tokens: list[str] | None = None
    times: list[float] | None = None
    date: str | None = None
    labels: list[str] | None = None

    def __post_init__(self) -> None:
        if (self.text is None) == (self.tokens is None):
            raise ValueError("A document requires either `text` or `tokens`, but not both")
        if self.times is not None and self.tokens is None:
            raise ValueError("`times` requires `tokens`, but the document has `text`")

    @property
    def content(self) -> Content:
        if self.tokens is None:
            return self.text or ""
        return self.tokens if self.times is None else Events(self.tokens, self.times)


class PostedDocuments(msgspec.Struct, forbid_unknown_fields=True):
    documents: list[str | PostedDocument]


def convert_document(posted: str | PostedDocument) -> Document | bytes:
    """Return a string as UTF-8, or else a Document. Raises InvalidInput for an invalid `date`."""
    if isinstance(posted, str):
        return posted.encode()
    return Document(
        posted.content,
        id=None if posted.id is None else str(posted.id),
        date=None if posted.date is None else parse_date(posted.date),
        labels=posted.labels or (),
    )


def parse_date(text: str) -> datetime:
    """Parse ISO 8601 `text` to UTC, which is also the default time zone. Raises InvalidInput."""
    try:
        date = datetime.fromisoformat(text)
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        raise InvalidInput(
            f"{text!r} is not a date in ISO 8601, such as 2024-05-17 or 2024-05-17T09:30:00Z."
        ) from None
