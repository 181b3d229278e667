"""Approximate counts of pairs in a set-associative hash table of bounded size.

A pair hashes to one cache line of eight cells. If the line is full, the lowest count is evicted.
The table is not stored: it is recounted from the token log when it grows and when a model loads.

A table is float32[line_count, 16]: each line has eight fingerprints, then their eight counts.
"""

import numpy as np

from ..runtime.arrays import allocate_aligned
from ..runtime.jit import inline_kernel
from ..runtime.memory import CACHE_LINE_BYTES, get_address, prefetch_address
from ..runtime.random import hash_counter

MAX_CELLS = 1 << 26  # 512 MB
_WAYS = 8


def create_pair_table(cell_count: int) -> np.ndarray:
    """Return an empty table with more than `cell_count` cells, up to MAX_CELLS."""
    line_count = min(1 << max(cell_count, 1024).bit_length(), MAX_CELLS) // _WAYS
    return allocate_aligned((line_count, 2 * _WAYS), np.float32)


def has_capacity(table: np.ndarray, cell_count: int) -> bool:
    """Return whether `table` has at least `cell_count` cells, or has the maximum size."""
    return min(cell_count, MAX_CELLS) <= len(table) * _WAYS


@inline_kernel
def hash_pair(first: int, second: int) -> np.uint64:
    """Return the key of the ordered pair of 32-bit ids `first` and `second`."""
    return hash_counter(np.int64(first) << 32 | np.int64(second))


@inline_kernel
def _split_key(table: np.ndarray, key: np.uint64) -> tuple[np.uint64, np.float32]:
    """Return the line index, and a fingerprint that is a normal float: never zero or NaN."""
    bits = np.uint32(key >> np.uint64(34)) + np.uint32(1 << 23)
    return key & np.uint64(len(table) - 1), np.uint32(bits).view(np.float32)


@inline_kernel
def prefetch_pair(table: np.ndarray, key: np.uint64) -> None:
    """Prefetch the line of `table` that holds `key`."""
    prefetch_address(get_address(table) + CACHE_LINE_BYTES * np.int64(_split_key(table, key)[0]))


@inline_kernel
def get_pair_count(table: np.ndarray, key: np.uint64) -> np.float32:
    """Return the count of `key` in `table`, or 0 if it is absent."""
    line, fingerprint = _split_key(table, key)
    count = np.float32(0)
    for way in range(_WAYS):
        count += table[line, _WAYS + way] * np.float32(table[line, way] == fingerprint)
    return count


@inline_kernel
def add_pair(table: np.ndarray, key: np.uint64, amount: float) -> None:
    """Add `amount`, which may be negative, to the count of `key`. Counts are clamped at 0."""
    line, fingerprint = _split_key(table, key)
    min_way = 0
    for way in range(_WAYS):
        if table[line, way] == fingerprint:
            table[line, _WAYS + way] = max(table[line, _WAYS + way] + amount, 0)
            return
        if table[line, _WAYS + way] < table[line, _WAYS + min_way]:
            min_way = way
    if amount > 0:
        table[line, min_way], table[line, _WAYS + min_way] = fingerprint, amount
