"""A zone map of document keys, so that a lookup reads only the blocks that can hold them."""

import numpy as np

from ..state.tracked_array import TrackedArray

BLOCK_SIZE = 4096  # document records


class KeyIndex:
    """The minimum and maximum key of each block of records. Keys may be in any order."""

    def __init__(self) -> None:
        self._minimum = TrackedArray(np.int64, fill=np.iinfo(np.int64).max)
        self._maximum = TrackedArray(np.int64, fill=-1)

    def add_keys(self, record_indices: np.ndarray, keys: np.ndarray) -> None:
        """Record that the records at `record_indices` have `keys`."""
        blocks = record_indices // BLOCK_SIZE
        for bounds, combine in ((self._minimum, np.minimum), (self._maximum, np.maximum)):
            bounds.grow(int(blocks.max(initial=-1)) + 1)
            combine.at(bounds.array, blocks, keys)

    def find_blocks(self, sorted_keys: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Return the first record index of each candidate block, with the keys in its range."""
        starts = np.searchsorted(sorted_keys, self._minimum.array)
        ends = np.searchsorted(sorted_keys, self._maximum.array, "right")
        blocks = np.flatnonzero(starts < ends).tolist()
        return [(block * BLOCK_SIZE, sorted_keys[starts[block] : ends[block]]) for block in blocks]
