"""Posting, listing and deleting documents."""

import asyncio
from collections.abc import AsyncIterable, Iterator, Sequence

from wordgraft.core.errors import InvalidInput
from wordgraft.core.settings import Settings

from ..errors import UnknownModel
from ..scheduling.uploads import Upload
from ..scheduling.writer import TaskRequest, TaskWriter
from ..schemas.records import Document, Page, Selection, StoredDocument, Task, TaskKind
from ..serving.cache import ModelCache
from ..storage.repositories import batches, document_history, documents, models
from ..storage.store import Store


class DocumentService:
    def __init__(self, store: Store, cache: ModelCache, writer: TaskWriter) -> None:
        self._store, self._database = store, store.database
        self._cache, self._writer = cache, writer

    async def add_documents(
        self, name: str, chunks: AsyncIterable[Sequence[Document | bytes]]
    ) -> Task:
        """Store documents durably and return their queued task. Creates a missing model.

        A `bytes` item is one document's text in valid UTF-8. Chunks of about 1 MB are fastest.
        Nothing is stored if iterating `chunks` raises, or if a document raises InvalidInput.
        """
        loaded = self._cache.models.get(name)
        settings = loaded.settings if loaded else await asyncio.to_thread(self._get_settings, name)
        upload = Upload(self._store, self._writer, TaskRequest(name, "update"))
        return await upload.store_documents(chunks, settings)

    def list_documents(
        self, name: str, selection: Selection, offset: int, limit: int
    ) -> Page[StoredDocument]:
        """Return a page of the active documents that match `selection`, oldest first."""
        with self._database.read() as connection:
            model = models.get_model(connection, name)
            selection = documents.validate_selection(selection)
            return documents.list_documents(
                connection, model.id, selection, offset, limit, model.info.documents
            )

    def iterate_contents(self, name: str) -> Iterator[batches.DocumentContents]:
        """Yield the keys and contents of all active documents, in batches."""
        with self._database.read() as connection:
            model_id = models.get_model(connection, name).id
        return document_history.iterate_active_contents(self._database, model_id)

    def get_documents(self, name: str, keys: Sequence[int]) -> list[StoredDocument]:
        """Return those of `keys` that are active, in the order of `keys`."""
        with self._database.read() as connection:
            return documents.get_documents(connection, models.get_model(connection, name).id, keys)

    def delete_documents(self, name: str, selection: Selection, purge: bool = False) -> Task:
        """Queue a deletion or a purge. Raises InvalidInput if `selection` has no condition."""
        if not selection.has_conditions:
            raise InvalidInput("A deletion requires at least one of id, label, task and before.")
        arguments = documents.encode_selection(documents.validate_selection(selection))
        kind: TaskKind = "purge" if purge else "delete"
        return self._writer.submit_task(TaskRequest(name, kind, arguments)).result()

    def _get_settings(self, name: str) -> Settings:
        try:
            with self._database.read() as connection:
                return models.get_model(connection, name).info.settings
        except UnknownModel:
            return Settings()
