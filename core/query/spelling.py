"""Kernels that match packed tokens by prefix and by edit distance."""

import numpy as np

from ..runtime.jit import inline_kernel, kernel
from ..text.strings import get_start_offset


@kernel
def match_prefix(
    data: np.ndarray, ends: np.ndarray, token_ids: np.ndarray, prefix: np.ndarray
) -> np.ndarray:
    """Return bool[len(token_ids)]: whether each packed token starts with the uint8 `prefix`."""
    matches = np.zeros(len(token_ids), np.bool_)
    for i, token_id in enumerate(token_ids):
        start = get_start_offset(ends, token_id)
        if ends[token_id] - start >= len(prefix):
            length = 0
            while length < len(prefix) and data[start + length] == prefix[length]:
                length += 1
            matches[i] = length == len(prefix)
    return matches


@inline_kernel
def _pack_characters(data: np.ndarray, start: int, end: int, output: np.ndarray) -> int:
    """Write each UTF-8 character of `data[start:end]` as one int64. Return their count."""
    length = 0
    for offset in range(start, end):
        if length and data[offset] & 0xC0 == 0x80:
            output[length - 1] = output[length - 1] << 8 | data[offset]
        else:
            output[length] = data[offset]
            length += 1
    return length


@inline_kernel
def _count_edits(a: np.ndarray, b: np.ndarray, max_distance: int, costs: np.ndarray) -> int:
    """Return the optimal string alignment distance of `a` and `b`, exact up to `max_distance`."""
    for j in range(len(b) + 1):
        costs[0, j] = j
    for i in range(1, len(a) + 1):
        costs[i, 0] = min_cost = i
        for j in range(1, len(b) + 1):
            cost = min(costs[i - 1, j], costs[i, j - 1]) + 1
            cost = min(cost, costs[i - 1, j - 1] + (a[i - 1] != b[j - 1]))
            if i > 1 and j > 1 and a[i - 1] == b[j - 2] and a[i - 2] == b[j - 1]:
                cost = min(cost, costs[i - 2, j - 2] + 1)
            costs[i, j], min_cost = cost, min(min_cost, cost)
        if min_cost > max_distance:
            return min_cost
    return costs[len(a), len(b)]


@kernel
def compute_edit_distances(
    data: np.ndarray, ends: np.ndarray, token_ids: np.ndarray, word: np.ndarray, max_distance: int
) -> np.ndarray:
    """Return int8[len(token_ids)]: each packed token's distance from the uint8 `word`.

    Distances count characters, and are capped at `max_distance + 1`.
    """
    distances = np.full(len(token_ids), max_distance + 1, np.int8)
    capacity = len(word) + 4 * max_distance + 1
    target, candidate = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    costs = np.empty((capacity, capacity), np.int64)
    target_length = _pack_characters(word, 0, len(word), target)
    # Each leading byte that `word` lacks costs one edit, which gives a cheap lower bound.
    byte_costs = np.ones(256, np.int64)
    for byte in word:
        byte_costs[byte] = 0
    byte_costs[0x80:0xC0] = 0
    for i, token_id in enumerate(token_ids):
        start, end = get_start_offset(ends, token_id), ends[token_id]
        if not target_length - max_distance <= end - start < capacity:
            continue
        lower_bound = 0
        for offset in range(start, end):
            lower_bound += byte_costs[data[offset]]
        if lower_bound <= max_distance:
            length = _pack_characters(data, start, end, candidate)
            if abs(length - target_length) <= max_distance:
                edit_count = _count_edits(
                    target[:target_length], candidate[:length], max_distance, costs
                )
                distances[i] = min(max_distance + 1, edit_count)
    return distances
