"""Generates a ZIP archive as a stream of chunks. Imports only the standard library."""

import io
import zipfile
from collections.abc import Buffer, Generator, Iterable


class _OutputBuffer(io.RawIOBase):
    """A non-seekable file that holds written bytes until `pop_bytes` is called."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: Buffer) -> int:
        self._chunks.append(bytes(data))
        return len(self._chunks[-1])

    def pop_bytes(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def stream_zip(
    members: Iterable[tuple[str, bytes | Iterable[bytes]]], *, compress: bool = False
) -> Generator[bytes]:
    """Yield an archive of `members`, one output chunk (possibly empty) per input chunk.

    A member is a name and its contents, as bytes or as chunks of any total size. Each member is
    consumed before the next is requested. `compress` enables the fastest level of DEFLATE.
    """
    output = _OutputBuffer()
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(output, "w", method, compresslevel=1) as archive:
        for name, contents in members:
            if isinstance(contents, bytes):
                archive.writestr(name, contents)
                yield output.pop_bytes()
                continue
            with archive.open(name, "w", force_zip64=True) as member:
                for chunk in contents:
                    member.write(chunk)
                    yield output.pop_bytes()
    yield output.pop_bytes()
