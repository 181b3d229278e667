"""Stored files are synced in an order that survives power loss, and failures are reported."""

import errno
import fcntl
import os
import subprocess
import sys

import pytest

from wordgraft.core.runtime import sync
from wordgraft.core.state import archive
from wordgraft.core.state.delta import StateDelta
from wordgraft.core.state.metadata import Metadata
from wordgraft.service.errors import Unavailable
from wordgraft.service.storage.blobs.local import LocalBlobStore

MACOS_F_FULLFSYNC = 51


@pytest.fixture(params=["fsync", "F_FULLFSYNC"])
def synced_inodes(request, monkeypatch):
    """The inode of each descriptor passed to the platform's strongest sync call, in order."""
    inodes = []

    def record_sync(descriptor, command=MACOS_F_FULLFSYNC):
        assert command == MACOS_F_FULLFSYNC
        inodes.append(os.fstat(descriptor).st_ino)

    if request.param == "fsync":
        monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)
        monkeypatch.setattr(os, "fsync", record_sync)
    else:
        monkeypatch.setattr(fcntl, "F_FULLFSYNC", MACOS_F_FULLFSYNC, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", record_sync)
    return inodes


def save_archive(directory):
    archive.write_archive(directory, StateDelta(Metadata(), {}, is_checkpoint=True), [])


def create_disk_file(directory):
    with LocalBlobStore(directory.parent).create_blob(
        f"{directory.name}/{archive.FILE_NAME}"
    ) as file:
        file.write(b"weights")


@pytest.mark.parametrize("write_file", [save_archive, create_disk_file])
def test_file_and_new_directories_are_synced(write_file, synced_inodes, tmp_path):
    directory = tmp_path / "parent" / "child"
    write_file(directory)
    expected = [tmp_path, directory.parent, directory / archive.FILE_NAME, directory]
    assert synced_inodes == [path.stat().st_ino for path in expected]


def test_full_sync_falls_back_to_fsync_only_if_unsupported(monkeypatch, tmp_path):
    error_numbers, synced_sizes = [errno.ENOTSUP, errno.EIO], []

    def raise_next_error(*_):
        raise OSError(error_numbers.pop(0), "sync failed")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", MACOS_F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", raise_next_error)
    monkeypatch.setattr(os, "fsync", lambda fd: synced_sizes.append(os.fstat(fd).st_size))
    with (tmp_path / "file").open("wb") as file:
        file.write(b"buffered")
        sync.sync_file(file)
        with pytest.raises(OSError, match="sync failed"):
            sync.sync_file(file)
    assert synced_sizes == [len(b"buffered")]


def test_sync_module_does_not_import_numpy():
    script = "import sys, wordgraft.core.runtime.sync; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_directory_deletion_reports_failure_and_is_idempotent(monkeypatch, tmp_path):
    def deny_unlink(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    disk = LocalBlobStore(tmp_path)
    create_disk_file(tmp_path / "1")
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="Permission denied"):
        patch.setattr(os, "unlink", deny_unlink)
        disk.delete_directory("1")
    for _ in range(2):
        disk.delete_directory("1")
        assert disk.list_directories() == []
