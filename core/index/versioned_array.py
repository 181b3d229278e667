"""An immutable array whose next version costs only the size of its patch.

The versions share an arena: the initial rows (the base), followed by every later value of any row
(the tail). A slot is an index into the arena and is written once. A version is the arena and a slot
count, so it never observes the slots appended for later versions.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ..runtime.jit import inline_kernel, ir_inline_kernel, kernel
from ..state.delta import Patch

_BASE_TO_TAIL_RATIO = 4  # Limits the obsolete slots that a scan reads to 25%.
_MIN_TAIL_CAPACITY = 1024


class Arena(NamedTuple):
    """The storage of all versions. A link is an int32 `slot + 1`, so zero pages mean no links."""

    base: np.ndarray  # [base_length, width]: slot i holds row i
    tail: np.ndarray  # [tail_capacity, width]
    owner: np.ndarray  # Per tail slot: the row that it holds.
    latest: np.ndarray  # Per row: a link to its newest tail slot.
    previous: np.ndarray  # Per tail slot: a link to the same row's previous tail slot.
    successor: np.ndarray  # Per slot: a link to the slot that replaced it.


@inline_kernel
def find_slot(arena: Arena, slot_count: int, row: int) -> int:
    """Return the slot that holds `row` in the version with `slot_count` slots."""
    link = arena.latest[row]
    while link > slot_count:
        link = arena.previous[link - 1 - len(arena.base)]
    return link - 1 if link else row


@inline_kernel
def find_row(arena: Arena, slot_count: int, slot: int) -> int:
    """Return the row that `slot` holds in the version with `slot_count` slots, or -1."""
    if slot >= slot_count or 0 < arena.successor[slot] <= slot_count:
        return -1
    return slot if slot < len(arena.base) else arena.owner[slot - len(arena.base)]


@ir_inline_kernel
def get_slot_values(arena: Arena, slot: int) -> np.ndarray:
    """Return a [width] view of `slot`."""
    return arena.base[slot] if slot < len(arena.base) else arena.tail[slot - len(arena.base)]


@inline_kernel
def get_scalar(arena: Arena, slot_count: int, row: int) -> int:
    """Return element `row` of a one-dimensional array, in the version with `slot_count` slots."""
    tail_index = find_slot(arena, slot_count, row) - len(arena.base)
    return arena.base[row, 0] if tail_index < 0 else arena.tail[tail_index, 0]


@kernel
def _gather_rows(arena: Arena, slot_count: int, rows: np.ndarray, output: np.ndarray) -> None:
    """Copy the int64 `rows` into `output`, which is [len(rows), width]."""
    for i, row in enumerate(rows):
        values = get_slot_values(arena, find_slot(arena, slot_count, row))
        for j in range(len(values)):
            output[i, j] = values[j]


@kernel
def _find_all_slots(arena: Arena, slot_count: int, output: np.ndarray) -> None:
    """Write the slot of every row into the int64[row_count] `output`."""
    for row in range(len(output)):
        output[row] = find_slot(arena, slot_count, row)


@kernel
def _sum_weighted_rows(arena: Arena, slot_count: int, weights: np.ndarray) -> np.ndarray:
    """Return the float64[width] sum of all rows, scaled by the float64[row_count] `weights`."""
    total = np.zeros(arena.base.shape[1])
    for row, weight in enumerate(weights):
        values = get_slot_values(arena, find_slot(arena, slot_count, row))
        for j in range(len(total)):
            total[j] += weight * values[j]
    return total


@kernel
def _average_groups(
    arena: Arena, slot_count: int, rows: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """Return the float32[len(ends), width] means of the groups of int32 `rows`."""
    means = np.zeros((len(ends), arena.base.shape[1]), np.float32)
    start = 0
    for i, end in enumerate(ends):
        row_count = 0
        for row in rows[start:end]:
            if row >= 0:
                values = get_slot_values(arena, find_slot(arena, slot_count, row))
                for j in range(len(values)):
                    means[i, j] += values[j]
                row_count += 1
        means[i] /= max(row_count, 1)
        start = end
    return means


def _make_read_only_view(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _ensure_matrix(array: np.ndarray) -> np.ndarray:
    return array[:, None] if array.ndim == 1 else array


class _ArenaWriter:
    """Owns an arena and appends to its tail."""

    def __init__(self, base: np.ndarray) -> None:
        tail_capacity = max(_MIN_TAIL_CAPACITY, len(base) // _BASE_TO_TAIL_RATIO)
        self.capacity = len(base) + tail_capacity
        self._slot_count = len(base)
        self._lock = threading.Lock()
        self._tail = np.empty((tail_capacity, base.shape[1]), base.dtype)
        lengths = (tail_capacity, self.capacity, tail_capacity, self.capacity)
        links = (np.zeros(length, np.int32) for length in lengths)
        self.arena = Arena(_make_read_only_view(base), _make_read_only_view(self._tail), *links)

    def try_append(self, slot_count: int, rows: np.ndarray, values: np.ndarray) -> bool:
        """Append `values` for `rows` to the version with `slot_count` slots.

        Return False if the tail is full or that version already has a successor.
        """
        with self._lock:
            if self._slot_count != slot_count or slot_count + len(rows) > self.capacity:
                return False
            self._slot_count += len(rows)
        arena = self.arena
        tail_start = slot_count - len(arena.base)
        tail_slice = slice(tail_start, tail_start + len(rows))
        links = np.arange(slot_count + 1, slot_count + len(rows) + 1, dtype=np.int32)
        previous_links = arena.latest[rows]
        self._tail[tail_slice] = _ensure_matrix(values)
        arena.owner[tail_slice] = rows
        arena.previous[tail_slice] = previous_links
        is_existing = (previous_links > 0) | (rows < len(arena.base))
        previous_slots = np.where(previous_links > 0, previous_links - 1, rows)
        arena.successor[previous_slots[is_existing]] = links[is_existing]
        arena.latest[rows] = links  # Written last, since it publishes the slots to readers.
        return True


class VersionedArray:
    """One version of an array of one or two dimensions. Thread-safe."""

    def __init__(self, writer: _ArenaWriter, slot_count: int, shape: tuple[int, ...]) -> None:
        self._writer = writer
        self.arena = writer.arena
        self.slot_count = slot_count
        self.shape = shape

    @classmethod
    def from_numpy(cls, values: np.ndarray, *, copy: bool = True) -> Self:
        """Return a first version with `values`, which are copied if writable and `copy` is set."""
        base = np.array(values, order="C", copy=True if copy and values.flags.writeable else None)
        return cls(_ArenaWriter(_ensure_matrix(base)), len(base), base.shape)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def capacity(self) -> int:
        """The number of slots in the arena."""
        return self._writer.capacity

    def apply_patch(self, patch: Patch) -> VersionedArray:
        """Return a version with `patch` applied, in a new arena if it cannot be appended."""
        length, rows, values = patch
        if rows is None:
            return VersionedArray.from_numpy(values)
        shape = (length, *values.shape[1:])
        is_appendable = length >= len(self) and shape[1:] == self.shape[1:]
        if is_appendable and self._writer.try_append(self.slot_count, rows, values):
            return VersionedArray(self._writer, self.slot_count + len(rows), shape)
        compacted = np.empty(shape, values.dtype)
        retained_rows = np.arange(min(length, len(self)))
        _gather_rows(self.arena, self.slot_count, retained_rows, _ensure_matrix(compacted))
        compacted[rows] = values
        return VersionedArray.from_numpy(compacted, copy=False)

    def take_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return a copy of `rows`. Bounds are not checked."""
        base = self.arena.base
        output = np.empty((len(rows), base.shape[1]), base.dtype)
        _gather_rows(self.arena, self.slot_count, np.ascontiguousarray(rows, np.int64), output)
        return output if len(self.shape) > 1 else output[:, 0]

    def map_rows(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return `function(self.to_numpy())` without a copy. `function` must be row-wise."""
        base, tail = self.arena.base, self.arena.tail[: self.slot_count - len(self.arena.base)]
        if not len(tail):
            return function(base)
        slots = np.empty(len(self), np.int64)
        _find_all_slots(self.arena, self.slot_count, slots)
        return np.concatenate([function(base), function(tail)])[slots]

    def sum_rows(self, weights: np.ndarray) -> np.ndarray:
        """Return the float64 sum of all rows, each scaled by its float64 entry in `weights`."""
        return _sum_weighted_rows(self.arena, self.slot_count, weights)

    def average_rows(self, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the float32 mean of each group `rows[ends[i - 1]:ends[i]]`.

        Negative rows are skipped, and the mean of an empty group is zero.
        """
        return _average_groups(self.arena, self.slot_count, rows, ends)

    def to_numpy(self) -> np.ndarray:
        """Return all rows. The result may be a read-only view."""
        if self.slot_count == len(self.arena.base):
            return self.arena.base.reshape(self.shape)
        return self.take_rows(np.arange(len(self)))
