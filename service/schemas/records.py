"""The records that every layer of the service and the client share. Times are in UTC."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from wordgraft.core.documents import Content
from wordgraft.core.errors import WordgraftError
from wordgraft.core.report import Report
from wordgraft.core.settings import Settings

from ..errors import InternalError

TaskKind = Literal["update", "delete", "purge", "rehearse", "retrain", "rollback", "import"]
TaskStatus = Literal["queued", "running", "succeeded", "failed", "canceled"]
VersionKind = Literal["update", "rehearsal", "import", "rollback", "retrain"]

FINAL_STATUSES = "succeeded", "failed", "canceled"
MODEL_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
MAX_NUMBER = 2**63 - 1  # upper bound of versions, task ids and offsets
MAX_NAME_BYTES = 512  # maximum size of a document's id or label
MAX_LABELS = 100


@dataclass(frozen=True)
class Page[T]:
    results: list[T]
    total: int


@dataclass(slots=True)
class Document:
    content: Content
    id: str | None = None
    date: datetime | None = None  # UTC if it has no zone
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class StoredDocument:
    key: int  # unique within the installation
    task: int
    content: Content  # text is str
    id: str | None
    date: datetime  # when it was posted, if it had no date of its own
    labels: list[str]


@dataclass(frozen=True)
class Selection:
    """Matches documents that meet every given condition, with any of its values."""

    ids: Sequence[str] = ()
    labels: Sequence[str] = ()
    task: int | None = None
    before: datetime | None = None

    @property
    def has_conditions(self) -> bool:
        return bool(self.ids or self.labels or self.before) or self.task is not None


@dataclass(frozen=True)
class TaskError:
    code: str
    message: str

    @classmethod
    def from_exception(cls, error: Exception) -> Self:
        """An unexpected exception's message is omitted, since it may quote a document."""
        if isinstance(error, WordgraftError):
            return cls(error.code, str(error))
        if isinstance(error, MemoryError):
            return cls("out_of_memory", f"The server ran out of memory. {error}".strip())
        return cls(InternalError.code, str(InternalError(error)))


@dataclass(frozen=True)
class Task:
    id: int
    model: str
    kind: TaskKind
    status: TaskStatus
    created: datetime
    documents: int = 0  # posted, deleted, or withdrawn by a rollback
    unchanged: int = 0  # posted documents whose id already had the same content
    progress: float = 0.0
    version: int | None = None  # the first version that includes the task's changes
    error: TaskError | None = None  # the failure, or the error that blocks an unfinished task
    note: str | None = None  # such as why nothing was trained
    finished: datetime | None = None
    replaced: int = 0  # documents replaced by posted ones with the same ids
    restored: int = 0  # documents reactivated by an undo or a rollback
    retries: int = 0  # the number of times that `retry` has requeued the task

    @property
    def done(self) -> bool:
        return self.status in FINAL_STATUSES


@dataclass(frozen=True)
class Version:
    version: int
    parent: int | None  # the previous version; for a rollback, the restored version
    kind: VersionKind
    created: datetime
    keep: bool
    report: Report


@dataclass(frozen=True)
class ModelInfo:
    name: str
    settings: Settings
    created: datetime
    version: int = 0  # 0 before the first commit
    words: int = 0
    tokens: int = 0
    documents: int = 0
    rehearsal_owed: int = 0
    cost_ratio: float = 1.0
