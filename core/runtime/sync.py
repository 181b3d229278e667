"""Flushes files and directories to stable storage. Imports only the standard library."""

import errno
import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_UNSUPPORTED_ERRNOS = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY}


def sync_file(file: IO[bytes]) -> None:
    """Make the contents of `file` durable. Its directory entry needs `sync_directory`."""
    file.flush()
    _sync_descriptor(file.fileno())


def sync_directory(directory: Path) -> None:
    """Make the entries that were created, renamed or deleted in `directory` durable."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def create_directory(directory: Path) -> None:
    """Create `directory` and any missing parent, and sync the entry of each."""
    if not directory.is_dir():
        create_directory(directory.parent)
        directory.mkdir(exist_ok=True)
        sync_directory(directory.parent)


@contextmanager
def write_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file that durably replaces `path` if the block raises no exception.

    An existing file's permissions are preserved. Raises OSError if the directory is missing.
    """
    path.parent.stat()  # so that the error names the directory, not the temporary file
    temporary_path = path.with_name(f".wordgraft-{secrets.token_hex(4)}.part")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                temporary_path.chmod(path.stat().st_mode)
            yield file
            sync_file(file)
        temporary_path.replace(path)
        sync_directory(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def _sync_descriptor(descriptor: int) -> None:
    # On macOS, fsync leaves the data in the drive's volatile cache.
    if (command := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        try:
            fcntl.fcntl(descriptor, command)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED_ERRNOS:  # Network file systems may not support it.
                raise
    os.fsync(descriptor)
