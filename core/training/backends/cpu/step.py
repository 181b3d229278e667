"""The SGD step of every architecture: n input rows against m output rows.

With error[i, j] = label[j] - sigmoid(input[i] . output[j] + logit_offset[j]), it computes

    destination[i] += input_rate[i]  * sum over j of error[i, j] * output[j]
    output[j]      += output_rate[j] * sum over i of error[i, j] * input[i]

as two small matrix products. Code is generated for each n, so that the inputs stay in registers
and no SIMD lane computes padding.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ....runtime.codegen import (
    I64,
    LANES,
    VECTOR,
    VECTOR_BYTES,
    emit_fma,
    emit_load,
    emit_row_address,
    emit_shuffle,
    emit_splat_element,
    emit_store,
    emit_strip_loop,
)
from ....runtime.numba_compat import cgutils

# Input vectors that fit in registers in the backward product, where each also has a gradient.
_MAX_REGISTER_VECTORS = 10 if LANES == 16 else 6
# With eight lanes, five inputs would leave the forward product too few sums to hide its latency.
MAX_INPUTS = 10 if LANES == 16 else 4
# The forward product may read this many outputs after the last. They must be valid addresses.
OVERREAD_ROWS = LANES
_MAX_HALF_LOGIT = 3.6  # the approximation of the sigmoid equals 1 at twice this value
# Least-squares errors are unbounded, and one large error diverges at a practical learning rate.
_MAX_RESIDUAL = 1.0
_ZERO = ir.Constant(VECTOR, None)


def _create_constant(value: float) -> Any:
    return ir.Constant(VECTOR, [value] * LANES)


class _StepEmitter:
    """Emits the LLVM IR of the step for exactly `input_count` inputs."""

    def __init__(self, builder: Any, arguments: Any, input_count: int) -> None:
        self._builder, self._input_count = builder, input_count
        self._inputs, self._destinations, self._input_rates, _ = arguments[:4]
        self._outputs, self._output_rates, self._labels, self._logit_offsets = arguments[4:8]
        self._output_count, self._row_bytes, self._errors, self._is_linear = arguments[8:]

    def emit_forward(self) -> None:
        """Compute and store the errors, for a tile of outputs at a time."""
        builder, n = self._builder, self._input_count
        tile_size = min(LANES // n, 8 if n == 1 else 4)
        inputs = [self._load_address(self._inputs, i) for i in range(n)]
        with self._emit_loop(self._output_count, tile_size) as (j, _):
            outputs = [self._load_address(self._outputs, j, t) for t in range(tile_size)]
            sums = self._allocate_sums(n * tile_size)
            with self._emit_loop(self._row_bytes, VECTOR_BYTES) as (offset, _):
                xs = [self._load_vector(row, offset) for row in inputs]
                for t, row in enumerate(outputs):
                    y = self._load_vector(row, offset)
                    for i, x in enumerate(xs):
                        self._accumulate_product(sums[t * n + i], x, y)
            output_by_lane = [min(lane // n, tile_size - 1) for lane in range(LANES)]
            labels, logit_offsets = (
                emit_shuffle(
                    builder, emit_load(builder, self._add_index(array, j, 4)), _ZERO, output_by_lane
                )
                for array in (self._labels, self._logit_offsets)
            )
            dot_products = self._reduce_lanes([builder.load(total) for total in sums])
            logits = builder.fadd(dot_products, logit_offsets)
            address = self._add_index(self._errors, j, 4 * n)
            emit_store(builder, address, builder.fsub(labels, self._apply_activation(logits)))

    def emit_backward(self) -> None:
        """Update the outputs and the destinations, for a strip of columns at a time."""
        strip_vectors = min(_MAX_REGISTER_VECTORS // self._input_count, 8)
        emit_strip_loop(self._builder, self._row_bytes, strip_vectors, self._emit_backward_strip)

    def _emit_backward_strip(self, offsets: list[Any]) -> None:
        builder, n = self._builder, self._input_count
        xs = [
            [self._load_vector(self._load_address(self._inputs, i), offset) for offset in offsets]
            for i in range(n)
        ]
        gradients = [self._allocate_sums(len(offsets)) for _ in range(n)]
        with self._emit_loop(self._output_count, 1) as (j, _):
            row, first_error = self._load_address(self._outputs, j), builder.mul(j, I64(n))
            ys = [self._load_vector(row, offset) for offset in offsets]
            rate = self._load_scalar(self._output_rates, j)
            # With one input the rate is applied to the error, so `updates` holds the new outputs.
            updates = list(ys) if n == 1 else []
            for i in range(n):
                error = self._load_scalar(self._errors, first_error, i)
                for total, y in zip(gradients[i], ys, strict=True):
                    self._accumulate_product(total, error, y)
                error = builder.fmul(error, rate) if n == 1 else error
                updates = [
                    emit_fma(builder, error, x, updates[k]) if updates else builder.fmul(error, x)
                    for k, x in enumerate(xs[i])
                ]
            for offset, y, update in zip(offsets, ys, updates, strict=True):
                address = builder.add(row, offset)
                value = update if n == 1 else emit_fma(builder, rate, update, y)
                emit_store(builder, address, value)
        for i in range(n):
            destination = self._load_address(self._destinations, i)
            rate = self._load_scalar(self._input_rates, i)
            for offset, total in zip(offsets, gradients[i], strict=True):
                # Reloaded, since a word can occur twice in one window.
                address = builder.add(destination, offset)
                value = emit_fma(builder, rate, builder.load(total), emit_load(builder, address))
                emit_store(builder, address, value)

    def _reduce_lanes(self, vectors: list[Any]) -> Any:
        """Return a vector whose lane i is the sum of the lanes of `vectors[i]`."""
        builder, groups = self._builder, range(0, LANES, 4)
        # Shuffles within a group of four lanes are the cheapest, so they come first.
        patterns = [0, LANES, 1, LANES + 1], [0, 1, LANES, LANES + 1]
        rounds = [([start + i for start in groups for i in pattern], 2) for pattern in patterns]
        across_groups = [2 * start + i for start in groups for i in range(4)]
        for low, distance in rounds + [(across_groups, 4)] * (LANES // 8):
            high = [lane + distance for lane in low]
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
            vectors = [
                builder.fadd(emit_shuffle(builder, x, y, low), emit_shuffle(builder, x, y, high))
                for x, y in pairs
            ]
        return vectors[0]

    def _apply_activation(self, logits: Any) -> Any:
        """Return the sigmoid, by a Padé approximant of tanh, or the clipped logits if linear."""
        builder, constant = self._builder, _create_constant
        x = builder.fmul(logits, constant(0.5))
        limit = builder.select(
            self._is_linear, constant(_MAX_RESIDUAL / 2), constant(_MAX_HALF_LOGIT)
        )
        x = builder.select(builder.fcmp_ordered("<", x, limit), x, limit)
        negative_limit = builder.fneg(limit)
        x = builder.select(builder.fcmp_ordered(">", x, negative_limit), x, negative_limit)
        square = builder.fmul(x, x)
        numerator = builder.fadd(square, constant(105.0))
        numerator = builder.fmul(x, emit_fma(builder, numerator, square, constant(945.0)))
        denominator = emit_fma(builder, square, constant(30.0), constant(840.0))
        denominator = emit_fma(builder, denominator, square, constant(1890.0))
        clipped = builder.fadd(x, x)
        sigmoid = builder.fadd(builder.fdiv(numerator, denominator), constant(0.5))
        return builder.select(self._is_linear, clipped, sigmoid)

    def _add_index(self, base: Any, index: Any, stride: int = 1) -> Any:
        index = I64(index) if isinstance(index, int) else index
        return self._builder.add(base, self._builder.mul(index, I64(stride)))

    def _load_address(self, array: Any, index: Any, offset: int = 0) -> Any:
        return emit_row_address(self._builder, array, self._add_index(I64(offset), index))

    def _load_scalar(self, array: Any, index: Any, offset: int = 0) -> Any:
        return emit_splat_element(self._builder, array, self._add_index(I64(offset), index))

    def _load_vector(self, row: Any, offset: Any) -> Any:
        return emit_load(self._builder, self._builder.add(row, offset))

    def _allocate_sums(self, count: int) -> list[Any]:
        return [cgutils.alloca_once_value(self._builder, _ZERO) for _ in range(count)]

    def _accumulate_product(self, total: Any, x: Any, y: Any) -> None:
        self._builder.store(emit_fma(self._builder, x, y, self._builder.load(total)), total)

    def _emit_loop(self, stop: Any, stride: int) -> Any:
        return cgutils.for_range_slice(self._builder, I64(0), stop, I64(stride))


@intrinsic
def run_sgd_step(
    _: Any, inputs: Any, destinations: Any, input_rates: Any, input_count: Any, outputs: Any,
    output_rates: Any, labels: Any, logit_offsets: Any, output_count: Any, row_bytes: Any,
    errors: Any, is_linear: Any,
) -> Any:  # fmt: skip
    """Run one step for at most MAX_INPUTS inputs, with the identity activation if `is_linear`.

    Arrays are passed by address. `inputs`, `destinations` and `outputs` hold int64 row addresses,
    and the others hold float32. error[i, j] is written to `errors[j * input_count + i]`.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # A separate function does not compete with its caller for registers.
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
        name = builder.module.get_unique_name("sgd_step")
        function = ir.Function(builder.module, function_type, name)
        function.linkage = "internal"
        function.attributes.add("noinline")
        function_builder = ir.IRBuilder(function.append_basic_block())
        end = function.append_basic_block("end")
        switch = function_builder.switch(function.args[3], end)
        for count in range(1, MAX_INPUTS + 1):
            block = function.append_basic_block(f"inputs{count}")
            switch.add_case(I64(count), block)
            function_builder.position_at_end(block)
            emitter = _StepEmitter(function_builder, function.args, count)
            emitter.emit_forward()
            emitter.emit_backward()
            function_builder.branch(end)
        function_builder.position_at_end(end)
        function_builder.ret_void()
        builder.call(function, arguments)

    return types.void(*[types.int64] * 11, types.boolean), emit_ir
