"""Copies of imported rows. An import has no text, so unlearning restarts from these."""

import numpy as np

from ..runtime.sparse_set import SparseSet
from ..state import array_names
from ..state.state import State
from ..state.tracked_array import TrackedArray


class OriginalRows:
    """Copy-on-write: a row is stored only once posted text is about to change it."""

    def __init__(self, state: State, name: str, width: int) -> None:
        self.rows = state.declare_array(array_names.ORIGINAL_ROWS.format(name), np.int64)
        self.values = state.declare_array(
            array_names.ORIGINAL_VALUES.format(name), np.float32, width
        )
        self._saved = SparseSet.create_empty(int(self.rows.array.max(initial=-1)) + 1)
        self._saved.add_items(self.rows.array)

    def save_rows(self, matrix: TrackedArray, rows: np.ndarray) -> None:
        """Copy those of the distinct `rows` of `matrix` that have no copy yet."""
        self._saved = self._saved.ensure_capacity(len(matrix))
        rows = rows[~self._saved.flags[rows]]
        self._saved.add_items(rows)
        self.rows.append(rows)
        self.values.append(matrix.array[rows])

    def get_values(self, rows: np.ndarray) -> np.ndarray:
        """Return the copies of `rows`, all of which must have been saved."""
        order = np.argsort(self.rows.array)
        indices = order[np.searchsorted(self.rows.array, rows, sorter=order)]
        values: np.ndarray = self.values.array[indices]
        return values
