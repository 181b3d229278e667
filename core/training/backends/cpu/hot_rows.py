"""Thread-local copies of the most frequently written rows.

Sharing those rows would cause cache line contention. Each thread trains its own copy and
periodically adds its change to the shared row, more often for more frequent rows.
"""

from typing import NamedTuple

import numpy as np

from ....runtime.arrays import allocate_aligned
from ....runtime.jit import inline_kernel
from ....runtime.simd import add_row, set_row
from ..base import Targets
from .rows import get_row_address

_MAX_HOT_ROWS = 512
_MIN_MERGED_ROWS = 4  # merged after every block


class HotRows(NamedTuple):
    """The output rows that have thread-local copies."""

    rows: np.ndarray  # int64, by decreasing mass
    slots: np.ndarray  # int16[output_count]: each row's index in `rows`, or -1; may be empty
    # Threads make similar changes to a hot row, so their unscaled sum would overshoot.
    merge_scale: float

    @classmethod
    def create_empty(cls) -> HotRows:
        return cls(np.empty(0, np.int64), np.empty(0, np.int16), 1.0)

    @classmethod
    def from_targets(cls, targets: Targets, thread_count: int) -> HotRows:
        """Select the outputs with the most mass, or none if `thread_count` is 1."""
        if thread_count == 1:
            return cls.create_empty()
        mass = targets.output_mass
        rows = np.flatnonzero(mass > targets.total_mass / _MAX_HOT_ROWS)
        rows = rows[np.argsort(-mass[rows], kind="stable")[:_MAX_HOT_ROWS]]
        slots = np.full(len(mass), -1, np.int16)
        slots[rows] = np.arange(len(rows))
        return cls(rows, slots, min(1.0, 2 / thread_count))


class RowCopies(NamedTuple):
    """One thread's copies. Both arrays are float32[_MAX_HOT_ROWS, width]."""

    current: np.ndarray
    base: np.ndarray  # the values after the last merge

    @classmethod
    def create_empty(cls, width: int) -> RowCopies:
        return cls(*(allocate_aligned((_MAX_HOT_ROWS, width), np.float32) for _ in range(2)))


@inline_kernel
def load_copy(copies: RowCopies, slot: int, shared_address: int) -> None:
    """Copy the row at `shared_address` into `slot`."""
    base, row_bytes = get_row_address(copies.base, slot), copies.current.strides[0]
    set_row(base, shared_address, 1, row_bytes)
    set_row(get_row_address(copies.current, slot), base, 1, row_bytes)


@inline_kernel
def merge_copy(copies: RowCopies, slot: int, shared_address: int, scale: float) -> None:
    """Add `scale` times the change in `slot` to the row at `shared_address`, and reload it."""
    current, row_bytes = get_row_address(copies.current, slot), copies.current.strides[0]
    add_row(current, get_row_address(copies.base, slot), -1, row_bytes)
    add_row(shared_address, current, scale, row_bytes)
    load_copy(copies, slot, shared_address)


@inline_kernel
def count_rows_to_merge(block_count: int, hot_row_count: int) -> int:
    """Return how many rows to merge after `block_count` blocks: twice as many, half as often."""
    return min(hot_row_count, _MIN_MERGED_ROWS * (block_count & -block_count))
