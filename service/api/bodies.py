"""Receives, decompresses and limits a complete request body before a handler processes it."""

import asyncio
import gzip
import os
import re
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

import msgspec
from fastapi import Request
from starlette.concurrency import iterate_in_threadpool

from wordgraft.core.errors import InvalidInput

from . import limits
from .errors import ApiError, PayloadTooLarge, UnsupportedMediaType
from .estimates import estimate_upload
from .state import get_node, get_reservation

_SPOOL_BYTES = 512 << 10  # the memory that an upload may use without a reservation
_GZIP_MAGIC = b"\x1f\x8b"  # never a prefix of valid UTF-8


def check_size(subject: str, size: int, max_bytes: int, hint: str) -> None:
    """Raise PayloadTooLarge, with `subject` and `hint` in its message, if `size` > `max_bytes`."""
    if size > max_bytes:
        raise PayloadTooLarge(f"{subject} is over the limit of {max_bytes:,} bytes. {hint}")


@asynccontextmanager
async def receive_body(
    request: Request, max_bytes: int, hint: str = "Split it into several requests."
) -> AsyncIterator[tuple[IO[bytes], int]]:
    """Yield the decompressed body as a spooled temporary file, and its size in bytes.

    A slow or aborted upload therefore holds no thread and never reaches the database.
    Raises PayloadTooLarge, with `hint`, if the body exceeds `max_bytes` before or after gzip.
    """
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise UnsupportedMediaType(f"Content-Encoding must be gzip or identity, not {encoding!r}.")
    check_size("The body", int(request.headers.get("content-length", 0)), max_bytes, hint)
    create_file = partial(SpooledTemporaryFile, _SPOOL_BYTES, dir=get_node(request).config.data)
    with ExitStack() as files:
        body = files.enter_context(create_file())
        pending_chunks: list[bytes] = []
        size = written_size = 0
        stream = request.stream()
        while (chunk := await _receive_chunk(stream)) is not None:
            size += len(chunk)
            check_size("The body", size, max_bytes, hint)
            pending_chunks.append(chunk)
            if size - written_size >= _SPOOL_BYTES:
                await asyncio.to_thread(body.writelines, pending_chunks)
                pending_chunks, written_size = [], size
        body.writelines(pending_chunks)
        pending_chunks.clear()
        if peek_bytes(body, len(_GZIP_MAGIC)) == _GZIP_MAGIC or encoding != "identity":
            compressed_body, body = body, files.enter_context(create_file())
            async for size in iterate_in_threadpool(_decompress_body(compressed_body, body)):
                check_size("The decompressed body", size, max_bytes, hint)
                await get_reservation(request).ensure_size(estimate_upload(size), has_timeout=False)
            compressed_body.close()
        size = body.seek(0, os.SEEK_END)
        body.seek(0)
        yield body, size


def peek_bytes(file: IO[bytes], byte_count: int) -> bytes:
    """Return the first `byte_count` bytes of `file`, and rewind it."""
    file.seek(0)
    prefix = file.read(byte_count)
    file.seek(0)
    return prefix


async def _receive_chunk(stream: AsyncIterator[bytes]) -> bytes | None:
    try:
        async with asyncio.timeout(timeout := limits.UPLOAD_TIMEOUT_SECONDS):
            return await anext(stream, None)
    except TimeoutError:
        message = f"No body data arrived for {timeout:g} seconds. Nothing was stored."
        raise ApiError(408, "upload_stalled", message) from None


def _decompress_body(source: IO[bytes], destination: IO[bytes]) -> Iterator[int]:
    """Write gzipped `source` to `destination`, and yield the output size after each block."""
    try:
        with gzip.GzipFile(fileobj=source, mode="rb") as reader:
            while block := reader.read(_SPOOL_BYTES):
                destination.write(block)
                yield (size := destination.tell())
                if size > max(limits.GZIP_RATIO_MIN_BYTES, limits.MAX_GZIP_RATIO * source.tell()):
                    raise PayloadTooLarge(
                        f"The body's compression ratio exceeds {limits.MAX_GZIP_RATIO}. "
                        "Send it without gzip."
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"The body is truncated or invalid gzip: {error}.") from None


def _build_bounded_json_type(depth: int) -> Any:
    """Return the type of any JSON within the limits, which bound the cost of validation."""
    scalar = None | bool | int | float | str
    if depth == 0:
        return scalar
    item = _build_bounded_json_type(depth - 1)
    array = Annotated[list[item], msgspec.Meta(max_length=limits.MAX_JSON_ITEMS)]  # type: ignore[valid-type]
    fields = Annotated[dict[str, item], msgspec.Meta(max_length=limits.MAX_JSON_FIELDS)]  # type: ignore[valid-type]
    return scalar | array | fields


_JSON_DECODER = msgspec.json.Decoder(_build_bounded_json_type(limits.MAX_JSON_DEPTH))
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)  # possessive, so linear in time


def _has_too_many_containers(text: bytes) -> bool:
    return text.count(b"[") + text.count(b"{") > limits.MAX_JSON_CONTAINERS


def parse_json(body: bytes) -> Any:
    """Decode `body`. Raises InvalidInput for an exceeded limit, NaN or a lone surrogate."""
    if _has_too_many_containers(body) and _has_too_many_containers(_JSON_STRING.sub(b"", body)):
        raise InvalidInput(f"The body has over {limits.MAX_JSON_CONTAINERS:,} arrays and objects.")
    try:
        return _JSON_DECODER.decode(body.decode("utf-8-sig"))
    except msgspec.ValidationError as error:
        raise InvalidInput(
            f"JSON is limited to {limits.MAX_JSON_DEPTH} levels, {limits.MAX_JSON_FIELDS} fields "
            f"per object, {limits.MAX_JSON_ITEMS:,} items per array and finite numbers. {error}."
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"The body must be JSON in UTF-8. {error}.") from None
