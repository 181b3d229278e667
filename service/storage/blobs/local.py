"""Blobs in a local or network directory."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from wordgraft.core.runtime.sync import create_directory, sync_directory, sync_file

from ...errors import translate_disk_errors
from .base import MissingBlob

_BUFFER_BYTES = 1 << 20  # most deltas then take one system call


class LocalBlobStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def create_blob(self, name: str) -> Iterator[BinaryIO]:
        # No rename is needed: nothing refers to a file until it is complete.
        path = self._root / name
        with translate_disk_errors():
            create_directory(path.parent)
            try:
                with path.open("wb", buffering=_BUFFER_BYTES) as file:
                    yield file
                    sync_file(file)
                sync_directory(path.parent)
            except BaseException:
                path.unlink(missing_ok=True)
                raise

    def open_blob(self, name: str) -> BinaryIO:
        with translate_disk_errors():
            try:
                return (self._root / name).open("rb")
            except FileNotFoundError:
                raise MissingBlob(name) from None

    def list_names(self, directory: str) -> list[str]:
        return [f"{directory}/{name}" for name in _list_entries(self._root / directory)]

    def list_directories(self) -> list[str]:
        return _list_entries(self._root)

    def delete_blobs(self, names: Iterable[str]) -> None:
        with translate_disk_errors():
            for name in names:
                (self._root / name).unlink(missing_ok=True)

    def delete_directory(self, directory: str) -> None:
        with translate_disk_errors(), suppress(FileNotFoundError):
            shutil.rmtree(self._root / directory)


def _list_entries(directory: Path) -> list[str]:
    with translate_disk_errors():
        return os.listdir(directory) if directory.is_dir() else []  # noqa: PTH208 (only names are needed)
