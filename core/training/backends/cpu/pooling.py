"""The forward and backward pass of mean pooling. One row stays in registers throughout.

Arguments are addresses: `rows` of int64[count] row addresses, `rates` of float32[count], and
`mean` and `gradient` of `row_bytes` bytes of float32.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from ....runtime.codegen import (
    F32,
    emit_fma,
    emit_load,
    emit_row_address,
    emit_splat,
    emit_splat_element,
    emit_store,
    emit_strip_loop,
)
from ....runtime.numba_compat import cgutils

_MAX_STRIP_VECTORS = 8
_SIGNATURE = types.void(*[types.int64] * 5)


@intrinsic
def average_rows(_: Any, mean: Any, gradient: Any, rows: Any, count: Any, row_bytes: Any) -> Any:
    """Set `mean` to the mean of `rows`, and `gradient` to zero."""

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        mean, gradient, rows, count, row_bytes = arguments
        scale = emit_splat(builder, builder.fdiv(F32(1), builder.sitofp(count, F32)))
        zero = emit_splat(builder, F32(0))

        def emit_strip(offsets: list[Any]) -> None:
            sums = [cgutils.alloca_once_value(builder, zero) for _ in offsets]
            with cgutils.for_range(builder, count) as loop:
                row = emit_row_address(builder, rows, loop.index)
                for offset, total in zip(offsets, sums, strict=True):
                    value = emit_load(builder, builder.add(row, offset))
                    builder.store(builder.fadd(value, builder.load(total)), total)
            for offset, total in zip(offsets, sums, strict=True):
                address = builder.add(mean, offset)
                emit_store(builder, address, builder.fmul(scale, builder.load(total)))
                emit_store(builder, builder.add(gradient, offset), zero)

        emit_strip_loop(builder, row_bytes, _MAX_STRIP_VECTORS, emit_strip)

    return _SIGNATURE, emit_ir


@intrinsic
def add_to_rows(_: Any, gradient: Any, rates: Any, rows: Any, count: Any, row_bytes: Any) -> Any:
    """Add `rates[i] * gradient` to each `rows[i]`."""

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        gradient, rates, rows, count, row_bytes = arguments

        def emit_strip(offsets: list[Any]) -> None:
            values = [emit_load(builder, builder.add(gradient, offset)) for offset in offsets]
            with cgutils.for_range(builder, count) as loop:
                row = emit_row_address(builder, rows, loop.index)
                rate = emit_splat_element(builder, rates, loop.index)
                for offset, value in zip(offsets, values, strict=True):
                    address = builder.add(row, offset)
                    updated = emit_fma(builder, rate, value, emit_load(builder, address))
                    emit_store(builder, address, updated)

        emit_strip_loop(builder, row_bytes, _MAX_STRIP_VECTORS, emit_strip)

    return _SIGNATURE, emit_ir
