"""Packed byte strings and a compiled hash table of them.

Packed strings are a pair of arrays: uint8 `data` holds their concatenation, and int64 `ends` holds
the end offset of each. Strings that are hashed must be followed by PADDING.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline_kernel, kernel, to_int64
from ..runtime.memory import get_address, load_uint64, prefetch_address

ABSENT = -1
PADDING = bytes(8)  # Strings are loaded eight bytes at a time.
_HASH_SHIFT = np.uint64(32)
_ID_MASK = np.uint64(0xFFFFFFFF)
_PREFETCH_DISTANCE = 16


class StringHashTable(NamedTuple):
    """Packed strings with a linear-probing index. A string's id is its index in `ends`."""

    data: np.ndarray
    ends: np.ndarray
    slots: np.ndarray  # uint64: `hash << 32 | id + 1`, or 0 if empty


def pack_strings(strings: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Return the padded `data` and the `ends` of `strings`."""
    ends = np.fromiter(map(len, strings), np.int64, len(strings)).cumsum()
    return np.frombuffer(bytearray().join([*strings, PADDING]), np.uint8), ends


def allocate_slots(string_count: int) -> np.ndarray:
    """Return empty slots that hold `string_count` strings at a load factor below 0.5."""
    return np.zeros(1 << (2 * string_count + 8).bit_length(), np.uint64)


@inline_kernel
def get_start_offset(ends: np.ndarray, index: int) -> int:
    """Return the offset at which packed string `index` starts."""
    return ends[index - 1] if index else 0


@inline_kernel
def _load_prefix(address: int, size: int) -> np.uint64:
    """Return the first `min(size, 8)` bytes at `address`. `size` must be positive."""
    return load_uint64(address) << np.uint64(64 - 8 * min(size, 8))


@inline_kernel
def _hash_string(address: int, size: int) -> np.uint64:
    """Return a 32-bit hash of the `size` bytes at `address`."""
    state = np.uint64(size)
    while size > 0:
        state = (state ^ _load_prefix(address, size)) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> _HASH_SHIFT
        address, size = address + 8, size - 8
    return (state * np.uint64(0xBF58476D1CE4E5B9)) >> _HASH_SHIFT


@inline_kernel
def _are_bytes_equal(address: int, other_address: int, size: int) -> bool:
    while size > 0 and _load_prefix(address, size) == _load_prefix(other_address, size):
        address, other_address, size = address + 8, other_address + 8, size - 8
    return size <= 0


@inline_kernel
def _probe_slots(
    table: StringHashTable, string_count: int, address: int, size: int, hash_value: np.uint64
) -> tuple[int, int]:
    """Return (id, 0) for a match among the first `string_count`, or else (ABSENT, empty slot)."""
    mask = np.uint64(len(table.slots) - 1)
    slot = hash_value & mask
    while table.slots[slot]:
        entry = table.slots[slot]
        index = to_int64(entry & _ID_MASK) - 1
        if entry >> _HASH_SHIFT == hash_value and index < string_count:
            start = get_start_offset(table.ends, index)
            if table.ends[index] - start == size and _are_bytes_equal(
                address, get_address(table.data) + start, size
            ):
                return index, 0
        slot = (slot + np.uint64(1)) & mask
    return ABSENT, to_int64(slot)


@inline_kernel
def find_string(table: StringHashTable, address: int, size: int) -> int:
    """Return the id in `table` of the `size` bytes at `address`, or ABSENT."""
    return _probe_slots(table, len(table.ends), address, size, _hash_string(address, size))[0]


@inline_kernel
def intern_string(
    table: StringHashTable, string_count: int, source: np.ndarray, start: int, end: int
) -> int:
    """Return the id of `source[start:end]`, inserting it with id `string_count` if it is absent."""
    address, size = get_address(source) + start, end - start
    hash_value = _hash_string(address, size)
    index, slot = _probe_slots(table, string_count, address, size, hash_value)
    if index != ABSENT:
        return index
    offset = get_start_offset(table.ends, string_count)
    for i in range(size):
        table.data[offset + i] = source[start + i]
    table.ends[string_count] = offset + size
    table.slots[slot] = hash_value << _HASH_SHIFT | np.uint64(string_count + 1)
    return string_count


@inline_kernel
def _prefetch_slot(slots: np.ndarray, data: np.ndarray, ends: np.ndarray, index: int) -> None:
    """Prefetch the slot of the packed string `index + _PREFETCH_DISTANCE`."""
    if index + _PREFETCH_DISTANCE < len(ends):
        start = ends[index + _PREFETCH_DISTANCE - 1]
        size = ends[index + _PREFETCH_DISTANCE] - start
        hash_value = _hash_string(get_address(data) + start, size)
        prefetch_address(get_address(slots) + 8 * (np.int64(hash_value) & (len(slots) - 1)))


@kernel
def index_strings(table: StringHashTable, start_id: int, end_id: int) -> None:
    """Insert the strings of `table` with ids in [`start_id`, `end_id`) into its slots."""
    for index in range(start_id, end_id):
        _prefetch_slot(table.slots, table.data, table.ends[:end_id], index)
        start = get_start_offset(table.ends, index)
        address, size = get_address(table.data) + start, table.ends[index] - start
        hash_value = _hash_string(address, size)
        _, slot = _probe_slots(table, 0, address, size, hash_value)
        table.slots[slot] = hash_value << _HASH_SHIFT | np.uint64(index + 1)


@kernel
def find_strings(table: StringHashTable, data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return int32[len(ends)]: the id in `table` of each packed string, or ABSENT."""
    ids = np.empty(len(ends), np.int32)
    for i in range(len(ends)):
        _prefetch_slot(table.slots, data, ends, i)
        start = get_start_offset(ends, i)
        ids[i] = find_string(table, get_address(data) + start, ends[i] - start)
    return ids


@kernel
def _intern_strings(
    data: np.ndarray, ends: np.ndarray, indices: np.ndarray, table: StringHashTable
) -> np.ndarray:
    """Insert the packed strings at `indices` into the empty `table`. Return their int32 ids."""
    ids, string_count = np.empty(len(indices), np.int32), 0
    for i, index in enumerate(indices):
        start = get_start_offset(ends, index)
        ids[i] = intern_string(table, string_count, data, start, ends[index])
        string_count += ids[i] == string_count
    return ids


def select_strings(
    data: np.ndarray, ends: np.ndarray, indices: np.ndarray
) -> tuple[StringHashTable, np.ndarray]:
    """Return a table of the distinct packed strings at `indices`, and the id of each index."""
    table = StringHashTable(
        np.empty_like(data), np.empty(len(indices), np.int64), allocate_slots(len(indices))
    )
    ids = _intern_strings(data, ends, indices, table)
    string_count = int(ids.max(initial=-1)) + 1
    size = table.ends[string_count - 1] if string_count else 0
    return StringHashTable(table.data[:size], table.ends[:string_count], table.slots), ids
