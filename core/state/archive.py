"""The file that `Model.save` writes: a single ZIP archive, so that it is replaced atomically."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import CorruptData
from ..runtime.sync import create_directory, write_atomically
from .delta import StateDelta

FILE_NAME = "model.wordgraft"
_CHECKPOINT_MEMBER = "state"


def write_archive(directory: Path, checkpoint: StateDelta, paths: Iterable[Path]) -> None:
    """Durably write `checkpoint` and the files at `paths` to the archive in `directory`."""
    create_directory(directory)
    with write_atomically(directory / FILE_NAME) as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open(_CHECKPOINT_MEMBER, "w", force_zip64=True) as member:
            checkpoint.write(member)
        for path in paths:
            archive.write(path, path.name)


def read_state(directory: Path) -> StateDelta:
    """Return the checkpoint of the archive in `directory`.

    Raises CorruptData or UnsupportedFormat if it cannot be parsed.
    """
    with _open_archive(directory) as archive:
        return StateDelta.read(archive.read(_CHECKPOINT_MEMBER))


def extract_files(directory: Path, output_directory: Path) -> None:
    """Extract the corpus files of the archive in `directory` to `output_directory`.

    Raises CorruptData if the archive is invalid.
    """
    with _open_archive(directory) as archive:
        names = [name for name in archive.namelist() if name != _CHECKPOINT_MEMBER]
        archive.extractall(output_directory, names)


@contextmanager
def _open_archive(directory: Path) -> Iterator[zipfile.ZipFile]:
    path = directory / FILE_NAME
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, KeyError) as error:
        raise CorruptData(f"The archive {path} is corrupt: {error}") from error
