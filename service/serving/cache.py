"""The models and the older versions that this node holds in memory."""

import threading

from cachetools import LRUCache

from ..schemas.records import ModelInfo
from ..storage.repositories import models
from ..storage.store import Store
from ..storage.weights import ChainReader
from .loader import LoadedModel, load_snapshot
from .snapshot import Snapshot

_MAX_OLD_SNAPSHOTS = 4  # total for all models


class ModelCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.models: dict[str, LoadedModel] = {}  # by name; readable without the lock
        self._old_snapshots: LRUCache[tuple[int, int], Snapshot] = LRUCache(_MAX_OLD_SNAPSHOTS)
        self._lock = threading.Lock()
        self._load_lock = threading.Lock()  # serializes loads of old versions, to bound memory

    def refresh_model(self, name: str) -> tuple[LoadedModel, ModelInfo]:
        """Read the model from the database, and load its head. Raises UnknownModel."""
        with self._store.database.read() as connection:
            record = models.get_model(connection, name)
        with self._lock:
            model = self.models.get(name)
            if model is None or model.id < record.id:  # created, or deleted and created again
                model = self.models[name] = LoadedModel(self._store, record)
        model.load_head(record.info.version)
        return model, record.info

    def evict_model(self, model_id: int, name: str) -> None:
        with self._lock:
            if name in self.models and self.models[name].id == model_id:
                del self.models[name]
            for key in [key for key in self._old_snapshots if key[0] == model_id]:
                del self._old_snapshots[key]

    def get_old_snapshot(self, model_id: int, version: int) -> Snapshot:
        """Return a version other than the head, loading it if needed. Raises CorruptData."""
        with self._lock:
            if snapshot := self._old_snapshots.get((model_id, version)):
                return snapshot
        with self._load_lock:
            with self._lock:  # another request may have loaded it concurrently
                snapshot = self._old_snapshots.get((model_id, version))
            snapshot = snapshot or load_snapshot(ChainReader.open(self._store, model_id), version)
            with self._lock:
                self._old_snapshots[model_id, version] = snapshot
        return snapshot
