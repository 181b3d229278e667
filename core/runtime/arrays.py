"""NumPy helpers: cache-aligned allocation and deduplication."""

import math

import numpy as np
from numpy.typing import DTypeLike

from .memory import CACHE_LINE_BYTES

_FLOATS_PER_CACHE_LINE = CACHE_LINE_BYTES // np.dtype(np.float32).itemsize


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return a zeroed array of `shape` and `dtype` that starts on a cache line."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(byte_count + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + byte_count].view(dtype).reshape(shape)


def compute_padded_width(width: int) -> int:
    """Return `width`, a count of float32 values, rounded up to whole cache lines."""
    return width + -width % _FLOATS_PER_CACHE_LINE


def sort_unique(values: np.ndarray) -> np.ndarray:
    """Return the sorted distinct `values`. `np.unique` hashes integers, which is far slower."""
    values = np.sort(values)
    is_first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return values[is_first]
