"""The client's exceptions. `code` is the stable error code of the API."""

from wordgraft.core.errors import WordgraftError

from ..schemas.records import Task


class ClientError(WordgraftError):
    """The base class of the client's exceptions."""


class Unreachable(ClientError):
    """No complete response arrived. A write may or may not have been stored."""

    code = "unreachable"


class Refused(ClientError):
    """The service returned an error response, with the HTTP status code `status`."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code

    def __reduce__(self) -> tuple[type, tuple[int, str, str]]:
        return type(self), (self.status, self.code, str(self))  # pickled by process pools


class NotFound(Refused):
    """The word, model, version or task does not exist."""


class TaskFailed(ClientError):
    """The task failed, or it was canceled and `code` is "canceled"."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.task = task
        self.code = task.error.code if task.error else task.status

    def __str__(self) -> str:
        if self.task.error is None:
            return f"Task {self.task.id} was canceled."
        return f"Task {self.task.id} failed: {self.task.error.message}"
