"""Single-pass input: a byte stream with pushback, and an array that grows as data arrives."""

import gzip
import zlib
from typing import BinaryIO

import numpy as np

from ..errors import InvalidInput

CHUNK_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


class PushbackStream:
    """Reads `file` sequentially. It never seeks, so `file` may be a pipe."""

    def __init__(self, file: BinaryIO | gzip.GzipFile) -> None:
        self._file = file
        self._pushback = b""

    def decompress_if_gzip(self) -> PushbackStream:
        """Return a decompressing stream if the data is gzip, or else this stream."""
        if self.peek(len(_GZIP_MAGIC)) != _GZIP_MAGIC:
            return self
        return PushbackStream(gzip.GzipFile(fileobj=self, mode="rb"))  # type: ignore[call-overload]

    def read(self, size: int) -> bytes:
        """Return `size` bytes, or fewer at the end of the file. Corrupt gzip is InvalidInput."""
        chunks, self._pushback = [self._pushback[:size]], self._pushback[size:]
        size -= len(chunks[0])
        try:
            while size and (chunk := self._file.read(size)):
                chunks.append(chunk)
                size -= len(chunk)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidInput(f"The gzip stream is truncated or corrupt: {error}.") from None
        return b"".join(filter(None, chunks))

    def unread_bytes(self, data: bytes) -> None:
        """Make the next `read` start with `data`."""
        self._pushback = data + self._pushback

    def peek(self, size: int) -> bytes:
        """Return the result of `read(size)` without consuming it."""
        data = self.read(size)
        self.unread_bytes(data)
        return data


class GrowableArray:
    """An array sized by the data received, so that a false header cannot exhaust memory."""

    def __init__(self, dtype: type, *row_shape: int) -> None:
        self.array: np.ndarray = np.empty((0, *row_shape), dtype)

    def append(self, rows: np.ndarray) -> None:
        """Append `rows`. This invalidates views of `array`."""
        length = len(self.array)
        # realloc remaps a large block instead of copying it, so peak memory does not double.
        self.array.resize((length + len(rows), *self.array.shape[1:]), refcheck=False)
        self.array[length:] = rows
