"""Stores a request body incrementally, and queues its task only once the body is complete."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

import xxhash

from wordgraft.core.settings import Settings

from ..errors import Unavailable, translate_disk_errors
from ..schemas.records import Document, Task
from ..storage.blobs.base import get_import_name
from ..storage.packing import PackedBatch, estimate_size, pack_documents
from ..storage.repositories import batches, task_states
from ..storage.store import Store
from ..storage.tables import get_utc_now
from .writer import TaskRequest, TaskWriter

_INLINE_BYTES = 1 << 18  # a smaller body is packed on the event loop and stored with its task
_DOCUMENT_OVERHEAD_BYTES = 64


class Upload:
    def __init__(self, store: Store, writer: TaskWriter, request: TaskRequest) -> None:
        self._store, self._writer, self._request = store, writer, request
        self._pending_write: asyncio.Future[None] | None = None

    async def store_documents(
        self, chunks: AsyncIterable[Sequence[Document | bytes]], settings: Settings
    ) -> Task:
        buffer: list[Document | bytes] = []
        size = 0
        async with self._discard_on_error():
            async for chunk in chunks:
                buffer += chunk
                size += _DOCUMENT_OVERHEAD_BYTES * len(chunk)
                if size < _INLINE_BYTES:
                    size += sum(map(estimate_size, chunk))
                if size >= _INLINE_BYTES:
                    packed = await asyncio.to_thread(list, pack_documents(buffer, settings))
                    await self._wait_for_write()
                    # The write overlaps with reading and packing the next chunks.
                    write = asyncio.to_thread(self._stage_batches, packed)
                    self._pending_write, buffer, size = asyncio.ensure_future(write), [], 0
            await self._wait_for_write()
            self._request.batches = list(map(self._count_batch, pack_documents(buffer, settings)))
            return await asyncio.wrap_future(self._writer.submit_task(self._request))

    async def store_vector_file(self, chunks: AsyncIterable[bytes], format: str | None) -> Task:
        async with self._discard_on_error():
            name = get_import_name(await asyncio.to_thread(self._ensure_staging_task))
            digest = xxhash.xxh3_64()
            with ExitStack() as stack:
                file = await asyncio.to_thread(
                    stack.enter_context, self._store.blobs.create_blob(name)
                )
                async for chunk in chunks:
                    digest.update(chunk)
                    self._request.size += len(chunk)
                    with translate_disk_errors():
                        await asyncio.to_thread(file.write, chunk)
                await asyncio.to_thread(stack.pop_all().close)
            self._request.arguments = {"format": format, "checksum": digest.hexdigest()}
            return await asyncio.wrap_future(self._writer.submit_task(self._request))

    def _ensure_staging_task(self) -> int:
        request = self._request
        if request.staging_id is None:
            with self._store.database.write() as connection:
                request.staging_id = task_states.create_staging_task(connection, request.kind)
        return request.staging_id

    async def _wait_for_write(self) -> None:
        if self._pending_write:
            await asyncio.shield(self._pending_write)

    def _stage_batches(self, packed: Sequence[PackedBatch]) -> None:
        for batch in packed:
            task_id = self._ensure_staging_task()
            with self._store.database.write_without_sync() as connection:
                task_states.update_staging_task(connection, task_id)
                new_batch = batches.NewBatch(None, task_id, self._count_batch(batch))
                batches.insert_batches(connection, [new_batch], get_utc_now())

    def _count_batch(self, batch: PackedBatch) -> PackedBatch:
        self._request.document_count += batch.document_count
        self._request.size += len(batch.body)
        return batch

    @asynccontextmanager
    async def _discard_on_error(self) -> AsyncIterator[None]:
        try:
            yield
        except BaseException:
            with suppress(Exception):
                await self._wait_for_write()
            if self._request.staging_id is not None:
                await asyncio.to_thread(self._delete_staging_task, self._request.staging_id)
            raise

    def _delete_staging_task(self, task_id: int) -> None:
        # If this fails, `StorageCleaner` deletes the task when it expires.
        with suppress(Unavailable), self._store.database.write() as connection:
            task_states.delete_staging_tasks(connection, task_id)
