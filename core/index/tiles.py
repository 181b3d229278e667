"""The SIMD step of the scan: one query against a tile of 64 vectors with 4-bit values.

A tile is uint32[group_count + 2, 64], with one column per vector. A group holds eight dimensions:
four in the low nibbles and four in the high nibbles. The last two rows hold each vector's float32
scale, then its axis projection (high 16 bits) and error norm (low 16 bits) in fixed point.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..runtime.codegen import (
    F32,
    I32,
    I64,
    emit_call,
    emit_fma,
    emit_prefetch,
    emit_shuffle,
    emit_splat,
)
from ..runtime.numba_compat import Target, cgutils, get_target, has_arm_dotprod, set_target_features

TILE_SIZE = 64
GROUP_SIZE = 8
PROJECTION_SCALE = 2**15 - 1
ERROR_NORM_SCALE = 2**13  # The error norm is below 4, even for one outlier among 2048 values.

_PREFETCH_BYTES = 8192
_I8, _I16 = ir.IntType(8), ir.IntType(16)


def _emit_pointer(builder: Any, address: Any, offset: int, value_type: Any) -> Any:
    return builder.inttoptr(builder.add(address, I64(offset)), value_type.as_pointer())


def _emit_tile_prefetch(builder: Any, address: Any, offset: int) -> None:
    """The hardware prefetcher alone reaches only half of the memory bandwidth."""
    emit_prefetch(builder, builder.add(address, I64(offset + _PREFETCH_BYTES)), for_write=False)


def _emit_dot_vnni(builder: Any, sums: Any, pairs: list[tuple[Any, Any]]) -> Any:
    # Every LLVM release accepts the signature with bytes packed in int32.
    for pair in pairs:
        operands = [builder.bitcast(operand, sums.type) for operand in pair]
        sums = emit_call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, sums, *operands)
    return sums


def _emit_dot_avx2(builder: Any, sums: Any, pairs: list[tuple[Any, Any]]) -> Any:
    i16_vector = ir.VectorType(_I16, 16)
    low, high = (
        emit_call(builder, "llvm.x86.avx2.pmadd.ub.sw", i16_vector, *pair) for pair in pairs
    )
    products, ones = builder.add(low, high), i16_vector([1] * 16)
    widened = emit_call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, products, ones)
    return builder.add(sums, widened)


def _emit_dot_neon(builder: Any, sums: Any, pairs: list[tuple[Any, Any]]) -> Any:
    for pair in pairs:
        sums = emit_call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *pair)
    return sums


def _emit_dot_portable(builder: Any, sums: Any, pairs: list[tuple[Any, Any]]) -> Any:
    i16_vector = ir.VectorType(_I16, 4 * sums.type.count)  # 8 * 15 * 127 fits in int16.
    products = builder.add(
        *(builder.mul(builder.sext(x, i16_vector), builder.sext(y, i16_vector)) for x, y in pairs)
    )
    for _ in range(2):
        even, odd = (
            emit_shuffle(builder, products, products, range(start, products.type.count, 2))
            for start in (0, 1)
        )
        products = builder.add(even, odd)
    return builder.add(sums, builder.sext(products, sums.type))


def _select_dot_emitter(target: Target, function: ir.Function) -> tuple[int, Callable[..., Any]]:
    """Return the int32 lane count and the byte dot-product emitter for `target`."""
    if "+avx512vnni" in target.features and "+avx512bw" in target.features:
        return 16, _emit_dot_vnni
    if "+avx2" in target.features:
        return 8, _emit_dot_avx2
    if target.triple.startswith(("aarch64", "arm64")) and has_arm_dotprod(target):
        # Without this, LLVM aborts on sdot if it detects the CPU as "generic", as in many VMs.
        set_target_features(function, [*target.features, "+dotprod"])
        return 4, _emit_dot_neon
    return 4, _emit_dot_portable


@intrinsic
def score_tile(
    _: Any, tile: Any, group_count: Any, query: Any, scaling: Any, cutoff: Any, estimates: Any
) -> Any:
    """Estimate the cosine of a query with each vector of a tile.

    Args:
        tile: The address of the tile.
        group_count: The number of groups in the tile.
        query: The address of the query's int8 codes.
        scaling: The query's float32 offset, step and axis projection.
        cutoff: The float32 pair (error_weight, threshold).
        estimates: The address of the float32[TILE_SIZE] output.

    Returns:
        A uint64 whose bit i is set if `estimates[i] + error_norm[i] * error_weight >= threshold`.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tile, group_count, query, scaling, cutoff, estimates = arguments
        lane_count, emit_dot = _select_dot_emitter(get_target(), builder.function)
        i32_vector, f32_vector = ir.VectorType(I32, lane_count), ir.VectorType(F32, lane_count)
        i8_vector = ir.VectorType(_I8, 4 * lane_count)
        columns = range(0, TILE_SIZE, lane_count)

        def load_value(address: Any, offset: int, value_type: Any, align: int = 4) -> Any:
            return builder.load(_emit_pointer(builder, address, offset, value_type), align=align)

        def splat_int(value: int) -> Any:
            return i32_vector([value] * lane_count)

        accumulators = [cgutils.alloca_once(builder, i32_vector) for _ in columns]
        for accumulator in accumulators:
            builder.store(i32_vector(None), accumulator)

        with cgutils.for_range(builder, group_count) as loop:
            tile_row = builder.add(tile, builder.mul(loop.index, I64(4 * TILE_SIZE)))
            query_group = builder.add(query, builder.mul(loop.index, I64(GROUP_SIZE)))
            query_words = (load_value(query_group, offset, I32, align=1) for offset in (0, 4))
            weights = [
                builder.bitcast(emit_splat(builder, word, lane_count), i8_vector)
                for word in query_words
            ]
            for column, accumulator in zip(columns, accumulators, strict=True):
                if column % 16 == 0:
                    _emit_tile_prefetch(builder, tile_row, 4 * column)
                codes = load_value(tile_row, 4 * column, i32_vector)
                nibbles = [
                    builder.bitcast(builder.and_(shifted, splat_int(0x0F0F0F0F)), i8_vector)
                    for shifted in (codes, builder.lshr(codes, splat_int(4)))
                ]
                pairs = list(zip(nibbles, weights, strict=True))
                builder.store(emit_dot(builder, builder.load(accumulator), pairs), accumulator)

        scalars = [*cgutils.unpack_tuple(builder, scaling), *cgutils.unpack_tuple(builder, cutoff)]
        offset, step, query_projection, error_weight, threshold = (
            emit_splat(builder, scalar, lane_count) for scalar in scalars
        )
        projection_weight = builder.fmul(
            query_projection, f32_vector([1 / PROJECTION_SCALE] * lane_count)
        )
        error_weight = builder.fmul(error_weight, f32_vector([1 / ERROR_NORM_SCALE] * lane_count))
        scale_row, mask = builder.add(tile, builder.mul(group_count, I64(4 * TILE_SIZE))), I64(0)
        for column, accumulator in zip(columns, accumulators, strict=True):
            if column % 16 == 0:
                _emit_tile_prefetch(builder, scale_row, 4 * column)
                _emit_tile_prefetch(builder, scale_row, 4 * (TILE_SIZE + column))
            scales = load_value(scale_row, 4 * column, f32_vector)
            packed = load_value(scale_row, 4 * (TILE_SIZE + column), i32_vector)
            projections = builder.sitofp(builder.ashr(packed, splat_int(16)), f32_vector)
            error_norms = builder.sitofp(builder.and_(packed, splat_int(0xFFFF)), f32_vector)
            products = builder.fadd(builder.sitofp(builder.load(accumulator), f32_vector), offset)
            factors = builder.fmul(scales, step)
            scores = emit_fma(
                builder, products, factors, builder.fmul(projections, projection_weight)
            )
            output = _emit_pointer(builder, estimates, 4 * column, f32_vector)
            builder.store(scores, output, align=4)
            upper_bounds = emit_fma(builder, error_norms, error_weight, scores)
            is_candidate = builder.fcmp_ordered(">=", upper_bounds, threshold)
            bits = builder.zext(builder.bitcast(is_candidate, ir.IntType(lane_count)), I64)
            mask = builder.or_(mask, builder.shl(bits, I64(column)))
        return mask

    int64 = types.int64
    scaling_type, cutoff_type = types.UniTuple(types.float32, 3), types.UniTuple(types.float32, 2)
    return types.uint64(int64, int64, int64, scaling_type, cutoff_type, int64), emit_ir
