"""Emits LLVM IR for SIMD intrinsics. An address is an i64 value."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from .numba_compat import cgutils, get_target

CPU_FEATURES = frozenset(get_target().features)
# Eight lanes fill one of AVX2's 16 registers, or two of NEON's 32.
LANES = 16 if "+avx512f" in CPU_FEATURES else 8
VECTOR_BYTES = 4 * LANES

F32, I32, I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(F32, LANES)


def emit_load(builder: Any, address: Any, value_type: Any = VECTOR) -> Any:
    """Emit an unaligned load of a `value_type` from `address`."""
    return builder.load(builder.inttoptr(address, value_type.as_pointer()), align=1)


def emit_store(builder: Any, address: Any, value: Any) -> None:
    """Emit an unaligned store of `value` to `address`."""
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=1)


def emit_shuffle(builder: Any, x: Any, y: Any, indices: Sequence[int]) -> Any:
    """Emit the vector of the lanes at `indices` in the concatenation of `x` and `y`."""
    return builder.shuffle_vector(x, y, ir.VectorType(I32, len(indices))(list(indices)))


def emit_splat(builder: Any, scalar: Any, lane_count: int = LANES) -> Any:
    """Emit a vector with `scalar` in each of `lane_count` lanes."""
    vector = builder.insert_element(ir.VectorType(scalar.type, lane_count)(None), scalar, I32(0))
    return emit_shuffle(builder, vector, vector, [0] * lane_count)


def emit_row_address(builder: Any, array_address: Any, index: Any) -> Any:
    """Emit a load of element `index` from the int64 array of row addresses at `array_address`."""
    return emit_load(builder, builder.add(array_address, builder.mul(index, I64(8))), I64)


def emit_splat_element(builder: Any, array_address: Any, index: Any) -> Any:
    """Emit a vector with element `index` of the float32 array at `array_address` in every lane."""
    address = builder.add(array_address, builder.mul(index, I64(4)))
    return emit_splat(builder, emit_load(builder, address, F32))


def emit_call(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    """Emit a call to the LLVM intrinsic or C function `name`, declaring it if necessary."""
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def emit_fma(builder: Any, x: Any, y: Any, z: Any) -> Any:
    """Emit `x * y + z` on float32 vectors, fused if the CPU supports it."""
    return emit_call(builder, f"llvm.fmuladd.v{x.type.count}f32", x.type, x, y, z)


def emit_prefetch(builder: Any, address: Any, for_write: bool) -> None:
    """Emit a prefetch of `address` into every cache level, with write intent if `for_write`."""
    pointer = builder.inttoptr(address, ir.IntType(8).as_pointer())
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *map(I32, (+for_write, 3, 1)))


def emit_strip_loop(
    builder: Any, row_bytes: Any, max_width: int, emit_body: Callable[[list], None]
) -> None:
    """Emit a strip-mined loop over `row_bytes` bytes, with up to `max_width` vectors per strip.

    `emit_body` is called once per strip width, with the byte offset of each vector of the strip.
    """
    next_offset = cgutils.alloca_once_value(builder, I64(0))
    header_block = builder.append_basic_block("strip.header")
    exit_block = builder.append_basic_block("strip.exit")
    builder.branch(header_block)
    builder.position_at_end(header_block)
    offset = builder.load(next_offset)
    remaining = builder.udiv(builder.sub(row_bytes, offset), I64(VECTOR_BYTES))
    is_partial = builder.icmp_signed("<", remaining, I64(max_width))
    width = builder.select(is_partial, remaining, I64(max_width))
    builder.store(builder.add(offset, builder.mul(width, I64(VECTOR_BYTES))), next_offset)
    switch = builder.switch(width, exit_block)
    for vector_count in range(1, max_width + 1):
        block = builder.append_basic_block(f"strip{vector_count}")
        switch.add_case(I64(vector_count), block)
        builder.position_at_end(block)
        emit_body([builder.add(offset, I64(i * VECTOR_BYTES)) for i in range(vector_count)])
        builder.branch(header_block)
    builder.position_at_end(exit_block)
