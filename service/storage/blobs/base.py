"""The interface of blob storage. A blob is written once and never modified."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol

from wordgraft.core.errors import CorruptData

IMPORT_DIRECTORY = "imports"  # every other directory is named after a model's id


def get_import_name(task_id: int) -> str:
    return f"{IMPORT_DIRECTORY}/{task_id}"


class MissingBlob(CorruptData):
    def __init__(self, name: str) -> None:
        super().__init__(f"The stored file {name!r} is missing.")


class BlobStore(Protocol):
    """Names have the form "directory/file". Every method may raise Unavailable."""

    def create_blob(self, name: str) -> AbstractContextManager[BinaryIO]:
        """The blob is durable when the block exits, and is deleted if the block raises."""

    def open_blob(self, name: str) -> BinaryIO:
        """Return a file that can be memory-mapped. Raises MissingBlob."""

    def list_names(self, directory: str) -> list[str]: ...

    def list_directories(self) -> list[str]: ...

    def delete_blobs(self, names: Iterable[str]) -> None: ...

    def delete_directory(self, directory: str) -> None: ...
