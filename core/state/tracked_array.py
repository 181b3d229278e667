"""A growable array that tracks its dirty rows separately for each reader."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from ..runtime.arrays import allocate_aligned, compute_padded_width, sort_unique
from .delta import Patch

_PADDING_ROWS = 16  # lets kernels read a few bytes past the last row


@dataclass
class _DirtyRows:
    """The rows that one reader has not read: those in `batches`, and all from `read_length` on."""

    read_length: int = 0
    batches: list[np.ndarray] = field(default_factory=list)
    index_count: int = 0  # in `batches`, including duplicates

    def deduplicate(self) -> None:
        self.batches = [sort_unique(np.concatenate(self.batches, dtype=np.int64))]
        self.index_count = len(self.batches[0])


class TrackedArray:
    """Code that writes to `array` or `padded` directly must then call `mark_dirty`.

    Args:
        dtype: The element type.
        width: The column count, or None for a one-dimensional array.
        fill: The initial value of new rows.
        simd: Whether to pad each row with zeros to whole cache lines.

    Attributes:
        array: A view of the current rows. Growing replaces it.
        padded: The same memory, including the padding columns.
    """

    def __init__(
        self, dtype: DTypeLike, width: int | None = None, *, fill: float = 0, simd: bool = False
    ) -> None:
        self._width, self._fill = width, fill
        row_shape = () if width is None else (compute_padded_width(width) if simd else width,)
        self._buffer = allocate_aligned((_PADDING_ROWS, *row_shape), dtype)
        self._dirty_by_reader: dict[str, _DirtyRows] = {}  # no entry means that all rows are dirty
        self._set_length(0)

    def __len__(self) -> int:
        return len(self.array)

    @property
    def row_bytes(self) -> int:
        """The size of a row without its padding, or 0 if there are no rows."""
        return self.array[:1].nbytes

    def _set_length(self, length: int) -> None:
        self.padded = self._buffer[:length]
        self.array = self.padded if self._width is None else self.padded[:, : self._width]

    def grow(self, length: int) -> None:
        """Extend the array to at least `length` rows."""
        old_length = len(self)
        if length <= old_length:
            return
        if length + _PADDING_ROWS > len(self._buffer):
            # Pages that are never written use no physical memory.
            shape = (2 * length + _PADDING_ROWS, *self._buffer.shape[1:])
            self._buffer = allocate_aligned(shape, self._buffer.dtype)
            self._buffer[:old_length] = self.padded
        self._set_length(length)
        if self._fill:
            self.array[old_length:] = self._fill

    def append(self, values: np.ndarray) -> None:
        """Add `values` as new rows."""
        old_length = len(self)
        self.grow(old_length + len(values))
        self.array[old_length:] = values

    def replace(self, values: np.ndarray) -> None:
        """Replace all rows with `values`, in a new buffer."""
        self._buffer = self._buffer[:0].copy()
        self._set_length(0)
        self.append(values)
        self.mark_all_dirty()

    def write(self, rows: np.ndarray, values: np.ndarray | float) -> None:
        """Assign `values` to `rows`, and mark them dirty."""
        self.array[rows] = values
        self.mark_dirty(rows)

    def mark_dirty(self, rows: np.ndarray) -> None:
        """Record that `rows` were written. The caller must not modify `rows` afterwards."""
        for dirty in self._dirty_by_reader.values():
            if dirty.read_length and len(rows):
                dirty.batches.append(rows)
                dirty.index_count += len(rows)
                if dirty.index_count > 2 * len(self):
                    dirty.deduplicate()

    def mark_all_dirty(self) -> None:
        """Record that every row was written."""
        self._dirty_by_reader.clear()

    def mark_read(self, reader: str) -> None:
        """Record that `reader` has the current value of every row."""
        self._dirty_by_reader[reader] = _DirtyRows(len(self))

    def create_full_patch(self) -> Patch:
        """Return a patch of all rows, whose values are a view of `array`."""
        return Patch(len(self), None, self.array)

    def take_patch(self, reader: str) -> Patch | None:
        """Return the rows that are dirty for `reader`, or None if none are, and mark them read."""
        dirty, length = self._dirty_by_reader.get(reader), len(self)
        if dirty and dirty.read_length == length and not dirty.batches:
            return None
        self.mark_read(reader)
        if not dirty or not dirty.read_length:
            return self.create_full_patch()
        new_rows = np.arange(dirty.read_length, length)
        rows = sort_unique(np.concatenate([*dirty.batches, new_rows], dtype=np.int64))
        return Patch(length, rows, self.array[rows])

    def estimate_dirty_count(self, reader: str) -> int:
        """Return an upper bound on the number of rows that are dirty for `reader`."""
        dirty = self._dirty_by_reader.get(reader, _DirtyRows())
        if len(dirty.batches) > 1 and 8 * dirty.index_count > len(self):
            dirty.deduplicate()
        return min(len(self), len(self) - dirty.read_length + dirty.index_count)
