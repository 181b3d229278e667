"""Finds input files, and decompresses and decodes them into lines."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wordgraft.core.errors import InvalidInput

FORMAT_BY_SUFFIX = {
    **dict.fromkeys(["", ".txt", ".text", ".md", ".rst"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    ".json": "json",
}
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
# Compression is detected by magic number, because standard input has no file name.
_DECOMPRESSOR_BY_MAGIC: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_BUFFER_BYTES = 1 << 20
_MAX_LINE_LENGTH = 128 << 20  # in characters; the service rejects larger documents


@dataclass(frozen=True)
class InputSource:
    path: Path | None  # None: standard input
    is_from_directory: bool = False

    def __str__(self) -> str:
        return str(self.path or "standard input")

    @property
    def suffix(self) -> str:
        """The lowercase file extension, ignoring a compression extension."""
        path = Path(self.path.name.lower() if self.path else "-")
        return (Path(path.stem) if path.suffix in _COMPRESSION_SUFFIXES else path).suffix

    @property
    def size(self) -> int | None:
        """The size in bytes, or None if this is not a regular file."""
        return self.path.stat().st_size if self.path and self.path.is_file() else None


def find_sources(
    paths: Sequence[Path], pattern: str | None
) -> tuple[list[InputSource], list[Path]]:
    """Return the deduplicated sources in `paths`, and the files that were skipped.

    Directories are searched recursively for the glob `pattern`. If it is None, their files with
    unknown extensions are skipped. Raises OSError if a path does not exist.
    """
    sources: dict[Path | None, InputSource] = {}
    skipped_paths = []
    for path in paths:
        if str(path) == "-":
            sources[None] = InputSource(None)
        elif path.is_dir():
            for file_path in _find_visible_files(path, pattern or "*"):
                source = InputSource(file_path, is_from_directory=True)
                if pattern or source.suffix in FORMAT_BY_SUFFIX:
                    sources.setdefault(file_path.resolve(), source)
                else:
                    skipped_paths.append(file_path)
        else:
            path.stat()  # raise FileNotFoundError before the upload starts
            sources.setdefault(path.resolve(), InputSource(path))
    return list(sources.values()), skipped_paths


def _find_visible_files(directory: Path, pattern: str) -> Iterator[Path]:
    for entry in sorted(directory.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _find_visible_files(entry, pattern)
        elif entry.is_file() and entry.match(pattern):
            yield entry


class _ProgressReader(io.RawIOBase):
    def __init__(self, file: Any, on_read: Callable[[int], None]) -> None:
        self._file, self._on_read = file, on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # readinto loops in C, so on a pipe it would delay SIGINT until more data arrives.
        byte_count = self._file.readinto1(buffer)
        self._on_read(byte_count)
        return byte_count


def read_lines(source: InputSource, encoding: str, on_read: Callable[[int], None]) -> Iterator[str]:
    """Yield the lines of `source` with universal newlines, passing byte counts to `on_read`.

    Raises InvalidInput if the data is corrupt, is not in `encoding`, or has an oversized line.
    """
    with ExitStack() as stack:
        raw_file = stack.enter_context(source.path.open("rb")) if source.path else sys.stdin.buffer
        file: Any = io.BufferedReader(_ProgressReader(raw_file, on_read), _BUFFER_BYTES)
        if source.size is None:
            # Spool a pipe to disk, because it may block for longer than the upload timeout.
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        prefix = file.peek(10)
        try:
            for magic, open_decompressor in _DECOMPRESSOR_BY_MAGIC.items():
                if re.match(magic, prefix):
                    file = open_decompressor(file)
            text_file = io.TextIOWrapper(file, encoding)
            while line := text_file.readline(_MAX_LINE_LENGTH):
                if "\0" in line:
                    # ASCII text in UTF-16 is also valid UTF-8, but half of its characters are NUL.
                    if line.count("\0") * 4 > len(line):
                        raise UnicodeError("over 25% of a line is NUL characters")
                    line = line.replace("\0", " ")
                if len(line) == _MAX_LINE_LENGTH:
                    raise InvalidInput(f"A line exceeds {_MAX_LINE_LENGTH >> 20} MiB. Split it.")
                yield line
        except UnicodeError as error:
            raise InvalidInput(_format_decode_error(error, encoding)) from None
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InvalidInput(f"The file is corrupt or truncated: {error}.") from None


def _format_decode_error(error: UnicodeError, encoding: str) -> str:
    cause = str(error)
    if isinstance(error, UnicodeDecodeError):
        cause = f"{error.reason} in {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
    return (
        f"The input is not valid {encoding.removesuffix('-sig')}: {cause}. If it is text, pass its "
        "encoding, such as --encoding cp1252 or --encoding utf-16."
    )
