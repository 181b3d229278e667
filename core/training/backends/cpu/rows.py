"""Kernels on the rows of padded float32 matrices. `rows` arguments are int64 row indices."""

import numpy as np

from ....runtime.codegen import VECTOR_BYTES
from ....runtime.jit import inline_kernel, kernel
from ....runtime.memory import get_address
from ....runtime.random import draw_uniform
from ....runtime.simd import dot_rows, set_row
from ..layout import Layout

MAX_SQUARED_NORM = 1e12


@inline_kernel
def get_row_address(matrix: np.ndarray, row: int) -> int:
    """Return the address of `matrix[row]`."""
    return get_address(matrix) + row * matrix.strides[0]


@inline_kernel
def get_used_bytes(layout: Layout) -> int:
    """Return the bytes of a row in whole SIMD vectors. The remaining padding is never accessed."""
    return (4 * layout.vector_size + VECTOR_BYTES - 1) & -VECTOR_BYTES


@kernel
def randomize_rows(
    matrix: np.ndarray, rows: np.ndarray, vector_size: int, seed: int, residual: float
) -> None:
    """Set `rows` to uniform values in ±1 / `vector_size`, plus `residual` times their values."""
    for row in rows:
        for k in range(vector_size):
            initial = (2 * draw_uniform(seed + row * vector_size + k) - 1) / vector_size
            matrix[row, k] = initial + residual * matrix[row, k]


@kernel
def scale_rows(matrix: np.ndarray, rows: np.ndarray, factors: np.ndarray) -> None:
    """Multiply each of `rows` by its factor in `factors`, float64[len(rows)]."""
    for i, row in enumerate(rows):
        address = get_row_address(matrix, row)
        set_row(address, address, factors[i], matrix.strides[0])


@kernel
def find_diverged_row(matrix: np.ndarray, rows: np.ndarray) -> int:
    """Return the first of `rows` whose squared norm is NaN or at least MAX_SQUARED_NORM, or -1."""
    for row in rows:
        address = get_row_address(matrix, row)
        if not dot_rows(address, address, matrix.strides[0]) < MAX_SQUARED_NORM:
            return row
    return -1
