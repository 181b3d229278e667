"""The persistent state of a model: named arrays and metadata."""

import numpy as np
from numpy.typing import DTypeLike

from .delta import StateDelta
from .metadata import Metadata
from .tracked_array import TrackedArray


class State:
    """Produces deltas for independent readers, each identified by a name.

    Args:
        checkpoint: The initial metadata, and the initial rows of the arrays that are declared.
    """

    def __init__(self, checkpoint: StateDelta | None = None) -> None:
        self.metadata = checkpoint.metadata.copy() if checkpoint else Metadata()
        self._initial_patches = dict(checkpoint.arrays) if checkpoint else {}
        self._arrays: dict[str, TrackedArray] = {}
        self._readers: set[str] = set()

    def declare_array(
        self, name: str, dtype: DTypeLike, width: int | None = None, fill: float = 0
    ) -> TrackedArray:
        """Register and return the array `name`. `TrackedArray` describes the other parameters."""
        return self._register_array(name, TrackedArray(dtype, width, fill=fill))

    def declare_matrix(self, name: str, width: int, fill: float = 0) -> TrackedArray:
        """Register and return the array `name`, with `width` float32 columns padded for SIMD."""
        return self._register_array(name, TrackedArray(np.float32, width, fill=fill, simd=True))

    def _register_array(self, name: str, array: TrackedArray) -> TrackedArray:
        if name in self._initial_patches:
            array.append(self._initial_patches.pop(name).values)
        self._arrays[name] = array
        return array

    def create_checkpoint(self) -> StateDelta:
        """Return the whole state. Its arrays are views, which are valid until the next write."""
        patches = {name: array.create_full_patch() for name, array in self._arrays.items()}
        return StateDelta(self.metadata.copy(), patches, is_checkpoint=True)

    def take_delta(self, reader: str) -> StateDelta:
        """Return the rows that are dirty for `reader`, and mark them read.

        The result is a checkpoint if `reader` is new or more than half of the bytes are dirty.
        """
        dirty_bytes = total_bytes = 0
        for array in self._arrays.values():
            row_bytes = array.row_bytes
            dirty_bytes += array.estimate_dirty_count(reader) * row_bytes
            total_bytes += len(array) * row_bytes
        if reader not in self._readers or 2 * dirty_bytes > total_bytes:
            self.mark_read(reader)
            return self.create_checkpoint()
        patches = {
            name: patch
            for name, array in self._arrays.items()
            if (patch := array.take_patch(reader)) is not None
        }
        return StateDelta(self.metadata.copy(), patches, is_checkpoint=False)

    def mark_read(self, reader: str) -> None:
        """Record that `reader` has the current state."""
        self._readers.add(reader)
        for array in self._arrays.values():
            array.mark_read(reader)

    def reset_readers(self) -> None:
        """Make every reader's next delta a checkpoint. Required after rows are renumbered."""
        self._readers.clear()
