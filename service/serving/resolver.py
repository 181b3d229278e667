"""The one mapping from a model name and an optional version number to a snapshot."""

import asyncio
import time
from contextlib import suppress

from wordgraft.core.errors import CorruptData

from ..errors import EmptyModel, UnknownModel
from ..storage.repositories import versions
from ..storage.store import Store
from .cache import ModelCache
from .snapshot import Snapshot

_REPLICA_TIMEOUT_SECONDS = 1.0  # how long a replica waits for a version that does not exist yet
_REPLICA_POLL_SECONDS = 0.05


class VersionResolver:
    def __init__(self, store: Store, cache: ModelCache, is_replica: bool) -> None:
        self._store, self._cache, self._is_replica = store, cache, is_replica

    async def resolve_version(self, name: str, version: int | None = None) -> Snapshot:
        """Return `version`, or by default the newest. An explicit `version` is retained longer.

        Raises UnknownModel, UnknownVersion, EmptyModel, CorruptData or UnsupportedFormat.
        """
        model = self._cache.models.get(name)
        if model and (snapshot := model.snapshot) and version in (None, snapshot.version):
            if version is not None:
                self._store.usage.record_use(model.id, version)
            return snapshot
        return await asyncio.to_thread(self._load_snapshot, name, version)

    def ensure_served(self, name: str, min_version: int) -> None:
        """Block until this node serves `min_version` or a later one, if the model exists."""
        model = self._cache.models.get(name)
        if model is None or model.version < min_version:
            with suppress(UnknownModel):
                self._cache.refresh_model(name)

    def _load_snapshot(self, name: str, version: int | None) -> Snapshot:
        model, info = self._cache.refresh_model(name)
        if version is None:
            if model.snapshot is None:
                raise model.load_error or EmptyModel(name)
            return model.snapshot
        deadline = time.monotonic() + _REPLICA_TIMEOUT_SECONDS
        while self._is_replica and version > info.version and time.monotonic() < deadline:
            time.sleep(_REPLICA_POLL_SECONDS)
            model, info = self._cache.refresh_model(name)
        self._check_retained(model.id, version)
        self._store.usage.record_use(model.id, version)
        if (snapshot := model.snapshot) and snapshot.version == version:
            return snapshot
        try:
            return self._cache.get_old_snapshot(model.id, version)
        except CorruptData:
            self._check_retained(model.id, version)  # retention may have just deleted its files
            raise

    def _check_retained(self, model_id: int, version: int) -> None:
        with self._store.database.read() as connection:
            versions.get_version(connection, model_id, version)
