"""Weight files. A version is loaded from a chain: a checkpoint and the deltas that follow it."""

import logging
import mmap
import os
import secrets
from collections.abc import Callable, Iterator
from typing import Self

from wordgraft.core.errors import CorruptData
from wordgraft.core.state.delta import StateDelta

from .blobs.base import BlobStore
from .repositories import versions
from .store import Store

_MMAP_THRESHOLD_BYTES = 1 << 22  # smaller files are read, since each mapping holds a descriptor
_MMAP_FLAGS = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)  # the checksum reads every page
_DELTA_OVERHEAD_BYTES = 1 << 17  # the cost of opening and applying one file
_MIN_CHECKPOINT_BYTES = 1 << 23

log = logging.getLogger(__name__)


def write_weights(blobs: BlobStore, model_id: int, version: int, changes: StateDelta) -> str:
    """Write `changes` durably, and return the blob's name."""
    # The random suffix prevents a fenced worker from overwriting its successor's file.
    extension = "checkpoint" if changes.is_checkpoint else "delta"
    name = f"{model_id}/{version:010}-{secrets.token_hex(6)}.{extension}"
    with blobs.create_blob(name) as file:
        changes.write(file)
    return name


class ChainCost:
    """The cost of loading a chain, in equivalent bytes read."""

    def __init__(self) -> None:
        self._checkpoint_bytes = self._delta_bytes = 0

    def add_file(self, changes: StateDelta) -> StateDelta:
        if changes.is_checkpoint:
            self._checkpoint_bytes, self._delta_bytes = changes.nbytes, 0
        else:
            self._delta_bytes += changes.nbytes + _DELTA_OVERHEAD_BYTES
        return changes

    @property
    def delta_ratio(self) -> float:
        """The cost of the deltas divided by that of their checkpoint."""
        return self._delta_bytes / max(self._checkpoint_bytes, _MIN_CHECKPOINT_BYTES)


class ChainReader:
    """Reads a model's chains, and falls back to another chain when a file is corrupt."""

    def __init__(self, blobs: BlobStore, history: dict[int, versions.VersionLink]) -> None:
        self._blobs, self._history = blobs, history
        self.damaged_names: set[str] = set()

    @classmethod
    def open(cls, store: Store, model_id: int, after: int = 0) -> Self:
        """Return a reader of the versions that are newer than `after`."""
        with store.database.read() as connection:
            return cls(store.blobs, versions.get_history(connection, model_id, after))

    def load_version[T](self, version: int, fold: Callable[[Iterator[StateDelta]], T]) -> T:
        """Apply `fold` to the version's chain. Raises CorruptData if it has no intact chain."""
        while True:
            names, damaged_count = self._find_chain(version), len(self.damaged_names)
            try:
                return fold(map(self._read_file, names))
            except CorruptData:
                if len(self.damaged_names) == damaged_count:
                    raise

    def read_deltas(self, start: int, version: int) -> Iterator[StateDelta] | None:
        """Return the deltas from `start` to `version`, or None if deltas do not connect them."""
        names = []
        while version != start:
            link = self._history.get(version)
            if link is None or link.delta is None:
                return None
            names.append(link.delta)
            version = link.parent
        return map(self._read_file, reversed(names))

    def iterate_ancestors(self, version: int) -> Iterator[int]:
        """Yield `version` and its stored ancestors."""
        while version in self._history:
            yield version
            version = self._history[version].parent

    def _find_chain(self, version: int) -> list[str]:
        delta_names: list[str] = []
        for link in map(self._history.__getitem__, self.iterate_ancestors(version)):
            if link.checkpoint and link.checkpoint not in self.damaged_names:
                return [link.checkpoint, *reversed(delta_names)]
            if not link.delta or link.delta in self.damaged_names:
                break
            delta_names.append(link.delta)
        raise CorruptData(f"The weights of version {version} are damaged or missing.")

    def _read_file(self, name: str) -> StateDelta:
        try:
            with self._blobs.open_blob(name) as file:
                if os.fstat(file.fileno()).st_size < _MMAP_THRESHOLD_BYTES:
                    return StateDelta.read(file.read())
                return StateDelta.read(mmap.mmap(file.fileno(), 0, _MMAP_FLAGS, mmap.PROT_READ))
        except CorruptData as error:
            log.warning("Cannot read %s: %s", name, error)
            self.damaged_names.add(name)
            raise
