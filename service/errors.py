"""The service's errors, in addition to those of the core. Each has a stable `code`."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from wordgraft.core.errors import WordgraftError


class NotFound(WordgraftError):
    code = "not_found"


class UnknownModel(NotFound):
    code = "unknown_model"

    def __init__(self, name: str) -> None:
        super().__init__(f"Model {name!r} does not exist. Post documents to create it.")


class UnknownTask(NotFound):
    code = "unknown_task"

    def __init__(self, task_id: int) -> None:
        super().__init__(f"Task {task_id} does not exist, or its record is no longer retained.")


class UnknownVersion(NotFound):
    code = "unknown_version"

    def __init__(self, number: int) -> None:
        super().__init__(
            f"Version {number} does not exist or is no longer retained. "
            "List the model's versions to choose another."
        )


class EmptyModel(NotFound):
    code = "empty_model"

    def __init__(self, name: str) -> None:
        super().__init__(f"The model {name!r} has no version yet. Post documents and wait.")


class Conflict(WordgraftError):
    """The request is well formed, but conflicts with the current state."""

    code = "conflict"


class ModelExists(Conflict):
    code = "model_exists"


class ModelNotEmpty(Conflict):
    code = "model_not_empty"

    def __init__(self, name: str) -> None:
        super().__init__(f"An import requires an empty model, but {name!r} has a version.")


class TooManyModels(Conflict):
    code = "too_many_models"


class InvalidTaskStatus(Conflict):
    code = "invalid_task_status"


class TaskCanceled(WordgraftError):
    """The task that a worker is running was canceled."""

    code = "canceled"


class RepeatedCrash(WordgraftError):
    code = "crashed"


class OutOfMemory(WordgraftError):
    code = "out_of_memory"


class QueueFull(WordgraftError):
    code = "queue_full"


class Unavailable(WordgraftError):
    """A transient error, such as an unreachable database. The request may be retried."""

    code = "unavailable"


class DiskFull(Unavailable):
    code = "disk_full"


class FencingError(WordgraftError):
    """A worker's model was deleted, or another worker has started a new epoch."""

    code = "fenced"


class InternalError(WordgraftError):
    """Reports an unexpected exception without its message, which may quote a document."""

    code = "internal_error"  # the code in `Task.error`
    http_code = "internal"  # the code in a 500 response

    def __init__(self, cause: BaseException) -> None:
        super().__init__(f"Unexpected {type(cause).__name__}. The server log has the stack trace.")


def convert_os_error(error: OSError) -> Unavailable:
    """Return DiskFull or Unavailable for `error`, with a message that omits its path."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFull("The disk is full. Free some space.")
    return Unavailable(f"Disk I/O failed: {error.strerror}.")


@contextmanager
def translate_disk_errors() -> Iterator[None]:
    """Translate OSError into DiskFull or Unavailable, whose messages omit the path."""
    try:
        yield
    except OSError as error:
        raise convert_os_error(error) from error
