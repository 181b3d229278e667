"""Loads a model's versions from storage, and holds the snapshot that this node serves."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce

from wordgraft.core.errors import CorruptData, UnsupportedFormat, WordgraftError
from wordgraft.core.state.delta import StateDelta
from wordgraft.core.vectors import Vectors

from ..storage.repositories.models import ModelRecord
from ..storage.store import Store
from ..storage.weights import ChainReader
from .snapshot import Snapshot

_RELOAD_INTERVAL_SECONDS = 2.0  # between attempts to load a corrupt head

log = logging.getLogger(__name__)


def load_snapshot(reader: ChainReader, version: int) -> Snapshot:
    """Raises CorruptData or UnsupportedFormat."""

    def fold_chain(chain: Iterator[StateDelta]) -> Vectors:
        return reduce(Vectors.apply_changes, chain, Vectors.from_checkpoint(next(chain)))

    return Snapshot(version, reader.load_version(version, fold_chain))


class LoadedModel:
    def __init__(self, store: Store, record: ModelRecord) -> None:
        self._store = store
        self.id, self.name, self.settings = record.id, record.info.name, record.info.settings
        self.snapshot: Snapshot | None = None
        self.lock = threading.RLock()  # held to replace the snapshot, never to read it
        self.needs_repair = False  # a file of the head's chain is corrupt
        self.load_error: WordgraftError | None = None  # why the head cannot be served
        self._failed_head, self._next_reload_time = 0, 0.0

    @property
    def version(self) -> int:
        return self.snapshot.version if self.snapshot else 0

    def build_vectors(self, parent: int | None, changes: StateDelta) -> Vectors | None:
        """Return the vectors of a version that is being committed; None if they must be loaded."""
        if changes.is_checkpoint:
            return Vectors.from_checkpoint(changes)
        snapshot = self.snapshot
        return (
            snapshot.vectors.apply_changes(changes)
            if snapshot and snapshot.version == parent
            else None
        )

    def publish_version(self, version: int, vectors: Vectors | None) -> None:
        """Serve a committed version. `vectors` is the result of `build_vectors`."""
        if vectors is None:
            self.load_head(version)
        else:
            self._set_snapshot(Snapshot(version, vectors))

    def load_head(self, head: int) -> None:
        """Serve `head` or a later version. If it is corrupt, serve its newest intact ancestor."""
        if self.version >= head:
            return
        with self.lock:
            is_backing_off = self._failed_head == head and time.monotonic() < self._next_reload_time
            if self.version >= head or is_backing_off:
                return
            try:
                self._set_snapshot(self._apply_deltas(head) or self._load_chain(head))
            except (CorruptData, UnsupportedFormat) as error:
                log.error("Cannot load version %d of %s: %s", head, self.name, error)
                self.load_error, self.needs_repair = error, isinstance(error, CorruptData)
                self._failed_head = head
                self._next_reload_time = time.monotonic() + _RELOAD_INTERVAL_SECONDS
                self.snapshot = self.snapshot or self._load_intact_ancestor(head)

    def _set_snapshot(self, snapshot: Snapshot) -> None:
        self.snapshot, self.settings, self.load_error = snapshot, snapshot.vectors.settings, None

    def _apply_deltas(self, head: int) -> Snapshot | None:
        if self.snapshot:
            version, vectors = self.snapshot
            if deltas := ChainReader.open(self._store, self.id, version).read_deltas(version, head):
                with suppress(CorruptData):  # a checkpoint may have replaced them
                    return Snapshot(head, reduce(Vectors.apply_changes, deltas, vectors))
        return None

    def _load_chain(self, head: int) -> Snapshot:
        reader = ChainReader.open(self._store, self.id)
        snapshot = load_snapshot(reader, head)
        self.needs_repair = bool(reader.damaged_names)
        return snapshot

    def _load_intact_ancestor(self, head: int) -> Snapshot | None:
        reader = ChainReader.open(self._store, self.id)
        for version in reader.iterate_ancestors(head):
            with suppress(CorruptData, UnsupportedFormat):
                return load_snapshot(reader, version)
        return None
