"""A set of small integers that kernels can add to, and that is read and cleared in O(size)."""

from typing import NamedTuple

import numpy as np

from .jit import inline_kernel


class SparseSet(NamedTuple):
    """A set of integers in [0, capacity)."""

    flags: np.ndarray  # bool[capacity]: membership
    items: np.ndarray  # int32[capacity]: the members in insertion order
    size: np.ndarray  # int64[1], an array so that kernels can update it

    @classmethod
    def create_empty(cls, capacity: int = 0) -> SparseSet:
        """Return an empty set for items below `capacity`."""
        flags, items = np.zeros(capacity, np.bool_), np.empty(capacity, np.int32)
        return cls(flags, items, np.zeros(1, np.int64))

    def ensure_capacity(self, capacity: int) -> SparseSet:
        """Return this set if it accepts items below `capacity`, or else a larger copy."""
        if capacity <= len(self.flags):
            return self
        resized = SparseSet.create_empty(2 * capacity)
        resized.add_items(self.items[: self.size[0]])
        return resized

    def add_items(self, items: np.ndarray) -> None:
        """Add `items`, which must contain no duplicates."""
        new_items, size = items[~self.flags[items]], self.size[0]
        self.flags[new_items] = True
        self.items[size : size + len(new_items)] = new_items
        self.size[0] += len(new_items)

    def pop_items(self) -> np.ndarray:
        """Clear the set and return its members as int64, in insertion order."""
        items = self.items[: self.size[0]].astype(np.int64)
        self.flags[items] = False
        self.size[0] = 0
        return items


@inline_kernel
def add_item(sparse_set: SparseSet, item: int) -> None:
    """Add `item` to `sparse_set`. Not thread-safe."""
    if not sparse_set.flags[np.uint64(item)]:
        sparse_set.flags[item] = True
        sparse_set.items[sparse_set.size[0]] = item
        sparse_set.size[0] += 1
