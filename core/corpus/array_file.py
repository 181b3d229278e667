"""An array in a file, with an incrementally updated checksum.

The file is a cache and is never synced. Its length and checksum are committed with the model's
state, so a file that differs after a crash or a rollback is detected and rebuilt.
"""

import os
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ..errors import CorruptData
from ..runtime.jit import kernel
from ..runtime.random import hash_counter
from ..state.metadata import FileDigest

CHUNK_SIZE = 1 << 20  # entries
_CHECKSUM_MODULUS = 1 << 63
_MAX_COALESCED_GAP = 4096  # entries; reading through a smaller gap is cheaper than a system call


class ChecksummedArrayFile:
    """Offsets and lengths are in entries.

    Args:
        path: The file, which is created if it is missing.
        dtype: The entry type, whose size must be a multiple of 4 bytes.
        digest: The expected length and checksum. Every write updates it in place.
    """

    def __init__(self, path: Path, dtype: DTypeLike, digest: FileDigest) -> None:
        self.path, self._dtype, self._digest = path, np.dtype(dtype), digest
        path.touch()
        self._file = path.open("r+b", buffering=0)

    @property
    def length(self) -> int:
        """The number of entries."""
        return self._digest.length

    @property
    def descriptor(self) -> int:
        """The file descriptor, for CPU kernels. Other code uses `read`."""
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()

    def create_replacement(self) -> ChecksummedArrayFile:
        """Return an empty file that takes over the path and digest. This one remains readable."""
        self.path.unlink(missing_ok=True)
        digest, self._digest = self._digest, copy(self._digest)
        digest.length = digest.checksum = 0
        return ChecksummedArrayFile(self.path, self._dtype, digest)

    def recover(self) -> bool:
        """Truncate the file to the digest's length. Return whether its checksum matches."""
        self._file.truncate(self.length * self._dtype.itemsize)
        return self._compute_tail_checksum(0) % _CHECKSUM_MODULUS == self._digest.checksum

    def read(self, start: int, end: int) -> np.ndarray:
        """Return a copy of the entries in [start, end). Threads may read concurrently.

        Raises CorruptData if the file ends before `end`.
        """
        values, offset = np.empty(end - start, self._dtype), start * self._dtype.itemsize
        if os.preadv(self.descriptor, [values.view(np.uint8).data], offset) != values.nbytes:
            raise CorruptData(f"The cache file {self.path.name} is truncated before entry {end}.")
        return values

    def read_chunks(
        self, start: int = 0, chunk_size: int = CHUNK_SIZE
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the offset and values of each chunk of `chunk_size` entries from `start` on."""
        end = self.length
        for offset in range(start, end, chunk_size):
            yield offset, self.read(offset, min(offset + chunk_size, end))

    def read_ranges(
        self, starts: np.ndarray, ends: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Read sorted, disjoint, non-empty ranges, coalescing those that are close together.

        Yields the offset of each read, its values, and a mask of the values inside a range.
        """
        if not len(starts):
            return
        is_split = starts[1:] - ends[:-1] > _MAX_COALESCED_GAP
        is_split |= np.diff(starts // CHUNK_SIZE) > 0
        for group in np.split(np.stack([starts, ends], axis=1), np.flatnonzero(is_split) + 1):
            run_lengths = np.diff(group.ravel())  # range, gap, range, ...
            mask = np.repeat(np.arange(len(run_lengths)) % 2 == 0, run_lengths)
            yield int(group[0, 0]), self.read(int(group[0, 0]), int(group[-1, 1])), mask

    def write(self, start: int, values: np.ndarray) -> None:
        """Overwrite the entries at `start` with `values`, or append if `start` is `length`."""
        end, checksum_change = start + len(values), self._compute_checksum(start, values)
        if start < self.length:
            checksum_change -= self._compute_checksum(start, self.read(start, end))
        remaining, offset = values.view(np.uint8).data, start * self._dtype.itemsize
        while remaining:
            byte_count = os.pwrite(self.descriptor, remaining, offset)
            remaining, offset = remaining[byte_count:], offset + byte_count
        self._update_digest(max(self.length, end), checksum_change)

    def append(self, values: np.ndarray) -> None:
        """Add `values` at the end."""
        self.write(self.length, values)

    def truncate(self, length: int) -> None:
        """Discard the entries from `length` on. Their bytes remain until they are overwritten."""
        self._update_digest(length, -self._compute_tail_checksum(length))

    def _compute_checksum(self, start: int, values: np.ndarray) -> int:
        return int(_sum_hashes(values.view(np.uint32), start * self._dtype.itemsize // 4))

    def _compute_tail_checksum(self, start: int) -> int:
        return sum(self._compute_checksum(*chunk) for chunk in self.read_chunks(start))

    def _update_digest(self, length: int, checksum_change: int) -> None:
        self._digest.length = length
        self._digest.checksum = (self._digest.checksum + checksum_change) % _CHECKSUM_MODULUS


@kernel
def _sum_hashes(values: np.ndarray, start_index: int) -> np.uint64:
    """Return the sum of a hash of each of `values` (uint32[n]) and its index in the file.

    A sum can be updated in time proportional to the entries that are written.
    """
    total = np.uint64(0)
    for i in range(len(values)):
        total += hash_counter((start_index + i) * 0x100000001 + values[i] + 1)
    return total
