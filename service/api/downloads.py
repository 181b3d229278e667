"""Streamed responses that release their resources when the client disconnects or stalls."""

import asyncio
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from .budget import Reservation
from .state import get_app_state, get_reservation

SLICE_BYTES = 256 << 10


class DownloadResponse(Response):
    """Streams `open_chunks()` on its own thread, with `memory_bytes` reserved, then closes it.

    StreamingResponse and iterate_in_threadpool leave an unfinished generator to the garbage
    collector, and a backup's generator holds a database snapshot.
    """

    def __init__(
        self,
        open_chunks: Callable[[], Iterable[bytes]],
        memory_bytes: int,
        media_type: str,
        headers: Mapping[str, str],
    ) -> None:
        super().__init__()
        self._open_chunks, self._memory_bytes = open_chunks, memory_bytes
        self._headers_to_send, self.media_type = headers, media_type

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        with Reservation(get_app_state(request).download_budget) as download_reservation:
            await download_reservation.ensure_size(self._memory_bytes)
            await get_reservation(request).ensure_size(self._memory_bytes)
            await self._stream_chunks(scope, receive, send)

    def _generate_chunks(self) -> Generator[bytes]:
        yield from self._open_chunks()

    async def _stream_chunks(self, scope: Scope, receive: Receive, send: Send) -> None:
        # With one thread, close() runs after any next() that is still in progress.
        executor = ThreadPoolExecutor(1, "wordgraft-download")
        loop, chunks = asyncio.get_running_loop(), self._generate_chunks()

        def read_chunk() -> asyncio.Future[bytes | None]:
            return loop.run_in_executor(executor, lambda: next(chunks, None))

        async def iterate_chunks(chunk: bytes | None) -> AsyncIterator[bytes]:
            while chunk is not None and scope["method"] != "HEAD":
                yield chunk
                chunk = await read_chunk()

        try:
            # The first chunk precedes the status line, so an early error gets an error response.
            body = iterate_chunks(await read_chunk())
            response = StreamingResponse(body, 200, self._headers_to_send, self.media_type)
            await response(scope, receive, send)
        finally:
            closed = loop.run_in_executor(executor, chunks.close)
            executor.shutdown(wait=False)
            await asyncio.shield(closed)


def slice_response(response: Response) -> Response:
    """Stream a large body with backpressure, so that its reservation lasts until it is sent."""
    body = memoryview(response.body)

    async def iterate_slices() -> AsyncIterator[memoryview]:
        for offset in range(0, len(body), SLICE_BYTES):
            yield body[offset : offset + SLICE_BYTES]

    return StreamingResponse(iterate_slices(), response.status_code, response.headers)
