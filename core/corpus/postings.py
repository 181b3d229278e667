"""A reservoir sample of each token's offsets in the token log.

The offsets only select text to replay, so a stale one costs time but not correctness.
"""

import mmap
import os
from pathlib import Path

import numpy as np

from ..runtime.jit import inline_kernel
from ..runtime.random import draw_int

SAMPLE_SIZE = 8
_ROW_BYTES = 8 * SAMPLE_SIZE
_WRITE_BYTES = 1 << 16


@inline_kernel
def sample_occurrence(token_offsets: np.ndarray, token: int, prior_count: int, offset: int) -> None:
    """Offer `offset` to the reservoir of `token`, which has occurred `prior_count` times before."""
    is_full = prior_count >= SAMPLE_SIZE
    slot = draw_int(offset, min(prior_count + 1, 1 << 32)) if is_full else prior_count
    if slot < SAMPLE_SIZE:
        token_offsets[token, slot] = offset + 1


class Postings:
    """The reservoirs, memory-mapped from the file at `path`.

    Attributes:
        token_offsets: int64[capacity, SAMPLE_SIZE]. Each is an offset plus 1, or 0 if unused.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.token_offsets = np.zeros((0, SAMPLE_SIZE), np.int64)

    def has_stored_rows(self, token_count: int) -> bool:
        """Return whether the file has rows for `token_count` tokens."""
        file_size = self.path.stat().st_size if self.path.exists() else 0
        return file_size >= token_count * _ROW_BYTES

    def grow(self, token_count: int) -> None:
        """Map rows for at least `token_count` tokens, extending the file if necessary."""
        if token_count <= len(self.token_offsets):
            return
        capacity = token_count + token_count // 8 + 1024
        with self.path.open("a+b") as file:
            # Write zeros: a store to a mapped sparse region raises SIGBUS if the disk is full.
            for _ in range(file.seek(0, os.SEEK_END), capacity * _ROW_BYTES, _WRITE_BYTES):
                file.write(bytes(_WRITE_BYTES))
            file.flush()
            mapping = mmap.mmap(file.fileno(), 0)
        offsets = np.frombuffer(mapping, np.int64, len(mapping) // _ROW_BYTES * SAMPLE_SIZE)
        self.token_offsets = offsets.reshape(-1, SAMPLE_SIZE)

    def clear(self) -> None:
        """Delete the file and all rows."""
        self.path.unlink(missing_ok=True)
        self.token_offsets = np.zeros((0, SAMPLE_SIZE), np.int64)
