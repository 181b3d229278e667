"""State deltas: the unit that is stored, replicated and published.

The file format, in order:

1. The magic bytes, the format version (uint32) and the header's size (uint32).
2. A JSON header: `[metadata, {name: [length, has_rows, dtype, shape]}, is_checkpoint]`.
3. For each patch, its row indices (if any) and its values: little-endian, aligned to 64 bytes.
4. An XXH3-64 checksum of all preceding bytes.
"""

import mmap
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple, Self

import msgspec
import numpy as np
import xxhash

from ..errors import CorruptData, UnsupportedFormat
from .metadata import Metadata

FORMAT_VERSION = 1
_MAGIC = b"WORDGRFT"
_PREAMBLE = struct.Struct("<8sII")
_CHECKSUM_BYTES = 8
_ALIGNMENT = 64
_CHUNK_BYTES = 1 << 22


class Patch(NamedTuple):
    """New values for rows of one array."""

    length: int  # of the array after the patch
    rows: np.ndarray | None  # ascending int64, including every new row; None for the whole array
    values: np.ndarray


@dataclass(frozen=True)
class StateDelta:
    """The full metadata, and a patch per modified array. A checkpoint holds every array in full."""

    metadata: Metadata
    arrays: dict[str, Patch]
    is_checkpoint: bool

    @property
    def nbytes(self) -> int:
        """The size of the patches' values."""
        return sum(patch.values.nbytes for patch in self.arrays.values())

    def write(self, file: IO[bytes]) -> None:
        """Serialize this delta to `file`."""
        hasher = xxhash.xxh3_64()
        for chunk in self._encode_chunks():
            hasher.update(chunk)
            file.write(chunk)
        file.write(hasher.digest())

    def _encode_chunks(self) -> Iterator[bytes]:
        layout = {
            name: [length, rows is not None, values.dtype.str, values.shape]
            for name, (length, rows, values) in self.arrays.items()
        }
        header = msgspec.json.encode([self.metadata, layout, self.is_checkpoint])
        yield _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(header)) + header
        offset = _PREAMBLE.size + len(header)
        for _, rows, values in self.arrays.values():
            for array in [values] if rows is None else [rows, values]:
                padding = bytes(-offset % _ALIGNMENT)
                yield padding
                offset += len(padding) + array.nbytes
                rows_per_chunk = max(1, _CHUNK_BYTES // max(1, array[:1].nbytes))
                for start in range(0, len(array), rows_per_chunk):
                    yield array[start : start + rows_per_chunk].tobytes()

    @classmethod
    def read(cls, buffer: bytes | memoryview | mmap.mmap) -> Self:
        """Return the delta that is serialized in `buffer`. Its arrays are views of `buffer`.

        Raises:
            CorruptData: The magic bytes or the checksum do not match.
            UnsupportedFormat: The format version is newer than FORMAT_VERSION.
        """
        data = memoryview(buffer)
        if len(data) < _PREAMBLE.size + _CHECKSUM_BYTES or data[: len(_MAGIC)] != _MAGIC:
            raise CorruptData(f"A weights file of {len(data):,} bytes has no valid header.")
        if xxhash.xxh3_64_digest(data[:-_CHECKSUM_BYTES]) != data[-_CHECKSUM_BYTES:]:
            raise CorruptData(f"A weights file of {len(data):,} bytes has a checksum mismatch.")
        _, format_version, header_size = _PREAMBLE.unpack_from(data)
        if format_version > FORMAT_VERSION:
            raise UnsupportedFormat(
                f"A weights file has format {format_version}, and this release supports "
                f"up to {FORMAT_VERSION}. Upgrade Wordgraft."
            )
        offset = _PREAMBLE.size + header_size
        metadata, layout, is_checkpoint = msgspec.json.decode(data[_PREAMBLE.size : offset])

        def read_array(dtype: str, shape: list[int]) -> np.ndarray:
            nonlocal offset
            offset += -offset % _ALIGNMENT
            array: np.ndarray = np.ndarray(shape, dtype, data, offset)
            offset += array.nbytes
            return array

        patches = {}
        for name, (length, has_rows, dtype, shape) in layout.items():
            rows = read_array("<i8", shape[:1]) if has_rows else None
            patches[name] = Patch(length, rows, read_array(dtype, shape))
        return cls(Metadata.from_stored(metadata), patches, is_checkpoint)


def merge_deltas(chain: Iterable[StateDelta]) -> StateDelta:
    """Return one checkpoint that is equivalent to `chain`, a checkpoint followed by deltas.

    Raises CorruptData if `chain` starts with a delta.
    """
    metadata = Metadata()
    patches_by_name: dict[str, list[Patch]] = {}
    for index, delta in enumerate(chain):
        if delta.is_checkpoint:
            patches_by_name = {}
        elif index == 0:
            raise CorruptData("A chain of weights files starts with a delta, not a checkpoint.")
        metadata = delta.metadata
        for name, patch in delta.arrays.items():
            if patch.rows is None:
                patches_by_name[name] = []
            patches_by_name.setdefault(name, []).append(patch)
    merged = {name: _merge_patches(patches) for name, patches in patches_by_name.items()}
    return StateDelta(metadata, merged, is_checkpoint=True)


def _merge_patches(patches: list[Patch]) -> Patch:
    last = patches[-1]
    if last.rows is None:
        return last
    values = np.zeros((last.length, *last.values.shape[1:]), last.values.dtype)
    for patch in patches:
        values[slice(patch.length) if patch.rows is None else patch.rows] = patch.values
    return Patch(last.length, None, values)
