"""Kernels on the served vectors, float32[word_count, vector_size]."""

import numpy as np

from ....runtime.jit import kernel
from ....runtime.memory import get_address
from ....runtime.simd import add_row, set_row
from ..base import Ngrams
from .rows import get_row_address
from .subwords import compose_word


@kernel
def blend_rows(
    served: np.ndarray, rows: np.ndarray, fractions: np.ndarray, scale: float, words: np.ndarray,
    outputs: np.ndarray, ngrams: Ngrams,
) -> None:  # fmt: skip
    """Move each of `rows` of `served` by its fraction toward `scale` times its trained vector.

    `fractions` is float64[len(rows)]. A trained vector is composed from `words` and `ngrams`, plus
    the row of `outputs` unless that is empty. Both matrices are float32[word_count, width].
    """
    vector, row_bytes = np.empty(words.shape[1], np.float32), words.strides[0]
    for row, fraction in zip(rows, fractions):  # noqa: B905  (Numba has no `strict`)
        if len(ngrams.ends):
            compose_word(get_address(vector), words, ngrams, row)
        else:
            set_row(get_address(vector), get_row_address(words, row), 1, row_bytes)
        if len(outputs):
            add_row(get_address(vector), get_row_address(outputs, row), 1, row_bytes)
        old_weight, new_weight = np.float32(1 - fraction), np.float32(fraction * scale)
        for k in range(served.shape[1]):
            served[row, k] = old_weight * served[row, k] + new_weight * vector[k]


@kernel
def compute_cosine_distances(
    served: np.ndarray, rows: np.ndarray, previous: np.ndarray
) -> np.ndarray:
    """Return float64[len(rows)] distances from `previous[i]` to `served[rows[i]]`.

    The distance is 0 if either vector is zero.
    """
    distances = np.zeros(len(rows))
    for i, row in enumerate(rows):
        xy = xx = yy = np.float32(0)
        for k in range(served.shape[1]):
            x, y = previous[i, k], served[row, k]
            xy, xx, yy = xy + x * y, xx + x * x, yy + y * y
        distances[i] = 1 - xy / np.sqrt(np.float64(xx) * yy) if xx and yy else 0
    return distances
