"""A float32 SIMD vector type for Numba, and row operations built on it.

A row is the address of `row_bytes` bytes of float32, a multiple of VECTOR_BYTES. Addresses let one
function handle both a row of a shared matrix and a thread-local copy.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, models, register_model

from .codegen import (
    I32,
    LANES,
    VECTOR,
    VECTOR_BYTES,
    emit_fma,
    emit_load,
    emit_shuffle,
    emit_splat,
    emit_store,
)
from .jit import inline_kernel


class SimdVectorType(types.Type):
    """The Numba type of LANES float32 values in a register."""

    def __init__(self) -> None:
        super().__init__(name="SimdVector")


@register_model(SimdVectorType)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


_vector = SimdVectorType()


@intrinsic
def load_vector(_: Any, address: Any) -> Any:
    """Return the vector at `address`."""
    return _vector(types.int64), lambda _, builder, __, args: emit_load(builder, *args)


@intrinsic
def store_vector(_: Any, address: Any, vector: Any) -> Any:
    """Write `vector` to `address`."""
    return types.void(types.int64, _vector), lambda _, builder, __, args: emit_store(builder, *args)


@intrinsic
def splat_scalar(_: Any, scalar: Any) -> Any:
    """Return a vector with the float32 `scalar` in every lane."""
    return _vector(types.float32), lambda _, builder, __, args: emit_splat(builder, *args)


@intrinsic
def multiply_add_vectors(_: Any, x: Any, y: Any, z: Any) -> Any:
    """Return `x * y + z`, fused if the CPU supports it."""
    return _vector(_vector, _vector, _vector), lambda _, builder, __, args: emit_fma(builder, *args)


@intrinsic
def multiply_vectors(_: Any, x: Any, y: Any) -> Any:
    """Return `x * y`."""
    return _vector(_vector, _vector), lambda _, builder, __, args: builder.fmul(*args)


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the float32 sum of the lanes of `vector`."""

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, stride = arguments[0], LANES // 2
        while stride:
            swapped = emit_shuffle(builder, sums, sums, [lane ^ stride for lane in range(LANES)])
            sums, stride = builder.fadd(sums, swapped), stride // 2
        return builder.extract_element(sums, I32(0))

    return types.float32(_vector), emit_ir


@inline_kernel
def fill_row(row: int, value: float, row_bytes: int) -> None:
    """Set `row[:] = value`."""
    vector = splat_scalar(np.float32(value))
    for offset in range(0, row_bytes, VECTOR_BYTES):
        store_vector(row + offset, vector)


@inline_kernel
def set_row(row: int, source: int, scale: float, row_bytes: int) -> None:
    """Set `row = scale * source`."""
    factor = splat_scalar(np.float32(scale))
    for offset in range(0, row_bytes, VECTOR_BYTES):
        store_vector(row + offset, multiply_vectors(factor, load_vector(source + offset)))


@inline_kernel
def add_row(row: int, source: int, scale: float, row_bytes: int) -> None:
    """Set `row += scale * source`."""
    factor = splat_scalar(np.float32(scale))
    for offset in range(0, row_bytes, VECTOR_BYTES):
        term, current = load_vector(source + offset), load_vector(row + offset)
        store_vector(row + offset, multiply_add_vectors(factor, term, current))


@inline_kernel
def add_product(row: int, x: int, y: int, scale: float, row_bytes: int) -> None:
    """Set `row += scale * x * y`, elementwise."""
    factor = splat_scalar(np.float32(scale))
    for offset in range(0, row_bytes, VECTOR_BYTES):
        scaled_x = multiply_vectors(factor, load_vector(x + offset))
        result = multiply_add_vectors(scaled_x, load_vector(y + offset), load_vector(row + offset))
        store_vector(row + offset, result)


@inline_kernel
def dot_rows(x: int, y: int, row_bytes: int) -> float:
    """Return the float32 dot product of the rows `x` and `y`."""
    sums = splat_scalar(np.float32(0))
    for offset in range(0, row_bytes, VECTOR_BYTES):
        sums = multiply_add_vectors(load_vector(x + offset), load_vector(y + offset), sums)
    return sum_lanes(sums)
