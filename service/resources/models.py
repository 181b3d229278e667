"""Creating, reading and deleting models."""

import time
from contextlib import suppress

from wordgraft.core.settings import Settings

from ..errors import ModelExists, Unavailable
from ..scheduling.scheduler import TaskScheduler
from ..schemas.records import ModelInfo
from ..serving.cache import ModelCache
from ..storage.database import Database
from ..storage.repositories import models

_ERASURE_TIMEOUT_SECONDS = 5.0
_ERASURE_POLL_SECONDS = 0.02


class ModelService:
    def __init__(
        self, database: Database, cache: ModelCache, scheduler: TaskScheduler, max_models: int
    ) -> None:
        self._database, self._cache = database, cache
        self._scheduler, self._max_models = scheduler, max_models

    def create_model(self, name: str, settings: Settings) -> tuple[ModelInfo, bool]:
        """Return the model and whether it is new. Raises ModelExists if its settings differ."""
        with self._database.write() as connection:
            is_new = models.create_model(connection, name, settings, self._max_models)
        model = self.get_model(name)
        if model.settings != settings:
            raise ModelExists(
                f"Model {name!r} exists with different settings. Retrain it to change them."
            )
        return model, is_new

    def get_model(self, name: str) -> ModelInfo:
        """Return the model, once this node serves its newest version. Raises UnknownModel."""
        return self._cache.refresh_model(name)[1]

    def list_models(self) -> list[ModelInfo]:
        with self._database.read() as connection:
            return [record.info for record in models.list_models(connection)]

    def delete_model(self, name: str) -> None:
        """Delete a model, and wait briefly for its erasure, which continues after the timeout."""
        with self._database.write_with_reserve() as connection:
            model_id = models.get_model(connection, name).id
            models.mark_deleted(connection, model_id)
        self._scheduler.remove_model(model_id, name)
        deadline = time.monotonic() + _ERASURE_TIMEOUT_SECONDS
        with suppress(Unavailable):
            while time.monotonic() < deadline:
                with self._database.read() as connection:
                    if model_id not in models.list_deleted_ids(connection):
                        return
                time.sleep(_ERASURE_POLL_SECONDS)
