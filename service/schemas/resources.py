"""Wire types of pages, versions, documents, probes and errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from wordgraft.core.documents import Events
from wordgraft.core.report import Report

from .base import StrictRequest, declare_example
from .records import MAX_NUMBER, StoredDocument, Version, VersionKind


class PageResponse[T](BaseModel):
    results: list[T]
    offset: int
    limit: int
    total: int


@dataclass
class _VersionMetadata:  # a separate base class, so that these fields precede those of Report
    version: int
    parent: int | None
    kind: VersionKind
    created: datetime
    keep: bool


@dataclass
class VersionResponse(Report, _VersionMetadata):
    """A version's metadata and its training report."""

    @classmethod
    def from_version(cls, version: Version) -> Self:
        metadata = {name: value for name, value in vars(version).items() if name != "report"}
        return cls(**metadata, **vars(version.report))


class DocumentResponse(BaseModel):
    """Either `text` or `tokens` is set."""

    id: str | None
    task: int
    date: datetime
    labels: list[str]
    text: str | None = None
    tokens: Sequence[str] | None = None
    times: Sequence[float] | None = None

    @classmethod
    def from_document(cls, document: StoredDocument) -> Self:
        result = cls(id=document.id, task=document.task, date=document.date, labels=document.labels)
        content = document.content
        if isinstance(content, Events):
            result.tokens, result.times = list(content.tokens), list(content.times)
        elif isinstance(content, str | bytes):
            result.text = content if isinstance(content, str) else content.decode()
        else:
            result.tokens = list(content)
        return result


class RollbackRequest(StrictRequest):
    model_config = declare_example(version=1)

    version: int = Field(ge=0, le=MAX_NUMBER)


class KeepRequest(StrictRequest):
    model_config = declare_example(keep=True)

    keep: bool


class StatusResponse(BaseModel):
    status: Literal["available", "ready"]


class ErrorDetail(BaseModel):
    code: str
    message: str


class ErrorResponse(BaseModel):
    error: ErrorDetail
