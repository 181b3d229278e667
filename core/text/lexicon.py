"""Maps tokens to consecutive ids, in order of first occurrence."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from ..state.tracked_array import TrackedArray
from .strings import (
    ABSENT,
    StringHashTable,
    allocate_slots,
    find_strings,
    index_strings,
    pack_strings,
    select_strings,
)


class Lexicon:
    """An append-only set of tokens. One thread may append while others read.

    Args:
        data: The bytes of the initial packed tokens. An ndarray is copied. A tracked array is used
            in place, so that a model's state can own it.
        ends: The end offset of each token, with the same ownership as `data`.
    """

    def __init__(self, data: np.ndarray | TrackedArray, ends: np.ndarray | TrackedArray) -> None:
        self._data = _to_tracked_array(data, np.uint8)
        self._ends = _to_tracked_array(ends, np.int64)
        self.rebuild_index()

    @classmethod
    def create_empty(cls) -> Self:
        """Return a lexicon with no tokens."""
        return cls(np.empty(0, np.uint8), np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.table.ends)

    @property
    def data(self) -> np.ndarray:
        """The concatenated UTF-8 of all tokens."""
        return self.table.data

    @property
    def ends(self) -> np.ndarray:
        """The end offset in `data` of each token."""
        return self.table.ends

    def rebuild_index(self) -> None:
        """Rehash every token. Required after the tracked arrays are modified externally."""
        table = StringHashTable(self._data.array, self._ends.array, allocate_slots(len(self._ends)))
        index_strings(table, 0, len(table.ends))
        self.table = table

    def append_packed(self, data: np.ndarray, ends: np.ndarray) -> None:
        """Append the new tokens in `data`. `ends` are offsets from the start of `self.data`."""
        start_id, slots = len(self), self.table.slots
        self._data.append(data)
        self._ends.append(ends)
        if 3 * len(self._ends) > 2 * len(slots):
            self.rebuild_index()
            return
        table = StringHashTable(self._data.array, self._ends.array, slots)
        index_strings(table, start_id, len(table.ends))
        self.table = table

    def find_tokens(self, tokens: Sequence[str]) -> np.ndarray:
        """Return the int32 id of each of `tokens`, or ABSENT."""
        encoded = [token.encode(errors="surrogatepass") for token in tokens]
        return self.find_packed(*pack_strings(encoded))

    def find_packed(
        self, data: np.ndarray, ends: np.ndarray, add_missing: bool = False
    ) -> np.ndarray:
        """Return the int32 ids of padded, packed tokens.

        An unknown token is appended if `add_missing` is set, and is ABSENT otherwise.
        """
        ids: np.ndarray = find_strings(self.table, data, ends)
        if add_missing and len(missing := np.flatnonzero(ids == ABSENT)):
            new_tokens, local_ids = select_strings(data, ends, missing)
            ids[missing] = local_ids + len(self)
            self.append_packed(new_tokens.data, new_tokens.ends + len(self.data))
        return ids

    def get_tokens(self, ids: Iterable[int] | np.ndarray) -> list[str]:
        """Return the token of each of `ids`."""
        data, ends, _ = self.table
        indices = np.asarray(ids if isinstance(ids, np.ndarray) else list(ids), np.int64)
        starts, buffer = np.where(indices, ends[indices - 1], 0), data.data
        bounds = zip(starts.tolist(), ends[indices].tolist(), strict=True)
        return [str(buffer[start:end], "utf-8") for start, end in bounds]


def _to_tracked_array(values: np.ndarray | TrackedArray, dtype: type) -> TrackedArray:
    if isinstance(values, TrackedArray):
        return values
    array = TrackedArray(dtype)
    array.append(values)
    return array
