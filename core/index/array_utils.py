"""Normalization, selection and search on plain arrays."""

import numpy as np

from ..runtime.jit import inline_kernel


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` scaled to unit norm on the last axis, as float64. Zero stays zero."""
    values = vectors.astype(np.float64)
    norms = np.sqrt(np.vecdot(values, values))[..., None]
    return values / np.maximum(norms, 1e-300)


def select_top_k(rows: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `k` `rows` with the highest `scores`, and those scores, in descending order.

    Ties are ordered by ascending row.
    """
    if len(scores) > k > 0:
        candidates = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
        rows, scores = rows[candidates], scores[candidates]
    order = np.lexsort((rows, -scores))[:k]
    return rows[order], scores[order]


@inline_kernel
def contains_value(sorted_values: np.ndarray, value: int) -> bool:
    """Return whether the ascending integer array `sorted_values` contains `value`."""
    low, high = 0, len(sorted_values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sorted_values[middle] < value else (low, middle)
    return low < len(sorted_values) and sorted_values[low] == value
