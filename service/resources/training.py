"""Queues model-level tasks. Each method returns its task once it is stored."""

import asyncio
from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Any

from wordgraft.core.documents import check_times

from ..errors import ModelNotEmpty, UnknownModel
from ..scheduling.handlers.training import override_settings
from ..scheduling.uploads import Upload
from ..scheduling.writer import TaskRequest, TaskWriter
from ..schemas.records import Task, TaskKind
from ..storage.repositories import models, versions
from ..storage.store import Store
from .documents import DocumentService
from .models import ModelService


class TrainingService:
    def __init__(
        self,
        store: Store,
        writer: TaskWriter,
        model_service: ModelService,
        documents: DocumentService,
    ) -> None:
        self._store, self._writer = store, writer
        self._models, self._documents = model_service, documents

    def queue_rehearsal(self, name: str) -> Task:
        return self._queue_task(name, "rehearse")

    def queue_retrain(self, name: str, overrides: dict[str, Any] | None = None) -> Task:
        """Raises InvalidInput if `overrides` are invalid settings for the model's documents."""
        current = self._models.get_model(name).settings
        settings = override_settings(current, overrides or {})
        if settings.architecture == "time-aware" != current.architecture:
            for _, contents in self._documents.iterate_contents(name):
                check_times(contents, settings)
        return self._queue_task(name, "retrain", {"settings": overrides or {}})

    def queue_rollback(self, name: str, version: int) -> Task:
        """Raises UnknownVersion if `version` is not retained."""
        with self._store.database.read() as connection:
            model_id = models.get_model(connection, name).id
        # Usage is recorded first, so that retention cannot delete the version after the check.
        self._store.usage.record_use(model_id, version)
        self._store.usage.flush_uses()
        with self._store.database.read() as connection:
            versions.get_version(connection, model_id, version)
        return self._queue_task(name, "rollback", {"version": version})

    async def queue_import(
        self, name: str, chunks: AsyncIterable[bytes], format: str | None = None
    ) -> Task:
        """Raises ModelNotEmpty if the model has a version. An invalid file fails the task."""
        with suppress(UnknownModel):
            if (await asyncio.to_thread(self._models.get_model, name)).version:
                raise ModelNotEmpty(name)
        upload = Upload(self._store, self._writer, TaskRequest(name, "import"))
        return await upload.store_vector_file(chunks, format)

    def _queue_task(
        self, name: str, kind: TaskKind, arguments: dict[str, Any] | None = None
    ) -> Task:
        return self._writer.submit_task(TaskRequest(name, kind, arguments)).result()
