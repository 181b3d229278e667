"""Computes the inputs of a position from its window, and backpropagates their gradients."""

import numpy as np

from ....runtime.jit import inline_kernel
from ....runtime.memory import get_address
from ....runtime.simd import add_product, add_row, dot_rows, fill_row
from ..base import LearningRates, Weights
from ..layout import (
    CONTEXT_ATTENTION,
    CONTEXT_CENTER,
    CONTEXT_MEAN,
    CONTEXT_MEAN_WEIGHTED,
    CONTEXT_PER_WORD,
    CONTEXT_PER_WORD_WEIGHTED,
    Layout,
)
from .pooling import add_to_rows, average_rows
from .rows import get_row_address, get_used_bytes
from .worker import Positions, Worker

# Numba would allocate a tuple for an `in` test.
# ruff: noqa: SIM109

_MAX_ATTENTION_SCORE = 30
_MAX_ATTENTION_GAIN = 4  # limits a context word's update, relative to uniform attention
_unsigned = np.uint64  # An unsigned index skips the check for a negative one.


@inline_kernel
def _swap_positions(positions: Positions, first: int, second: int) -> None:
    addresses, rates, i, j = (
        positions.addresses,
        positions.rates,
        _unsigned(first),
        _unsigned(second),
    )
    addresses[i], addresses[j] = addresses[j], addresses[i]
    rates[i], rates[j] = rates[j], rates[i]


@inline_kernel
def _get_array_addresses(positions: Positions, index: int) -> tuple[int, int]:
    """Return the addresses of `positions.addresses[index:]` and `positions.rates[index:]`."""
    return get_address(positions.addresses) + 8 * index, get_address(positions.rates) + 4 * index


@inline_kernel
def _get_context_position(first: int, center: int, i: int) -> int:
    """Return the position of word `i` of the window that starts at `first`, skipping `center`."""
    return first + i + (first + i >= center)


@inline_kernel
def _get_position_weight_address(layout: Layout, worker: Worker, offset: int) -> int:
    return get_row_address(worker.position_weights.current, layout.radius + offset - (offset > 0))


@inline_kernel
def _get_time_gap_index(layout: Layout, worker: Worker, center: int, position: int) -> int:
    return layout.time_scope + worker.span.times[position] - worker.span.times[center]


@inline_kernel
def _compute_attention(
    layout: Layout, weights: Weights, center: int, context_size: int, worker: Worker
) -> None:
    """Set `attention_weights` to the softmax of the center word's score for each time gap.

    Repeats of the center word get weight 0. Event records repeat their codes, and the repeats
    would otherwise receive all of the attention.
    """
    rows, attention, total = worker.span.rows, worker.scratch.attention_weights, np.float32(1e-30)
    for i in range(context_size):
        position = _get_context_position(worker.positions.window_first[center], center, i)
        gap = _get_time_gap_index(layout, worker, center, position)
        score = weights.attention[rows[center], gap] + weights.attention_bias[gap]
        clipped = min(max(score, -_MAX_ATTENTION_SCORE), _MAX_ATTENTION_SCORE)
        attention[i] = np.exp(clipped) * (rows[position] != rows[center])
        total += attention[i]
    for i in range(context_size):
        attention[i] /= total


@inline_kernel
def gather_inputs(
    layout: Layout, weights: Weights, center: int, worker: Worker
) -> tuple[int, int, int, int]:
    """Return the step's `inputs`, `destinations`, `input_rates` and `input_count` at `center`.

    `scatter_gradients` must follow the step, since this may reorder `worker.positions`.
    """
    positions, scratch, context = worker.positions, worker.scratch, layout.context
    first, row_bytes = np.int64(positions.window_first[_unsigned(center)]), get_used_bytes(layout)
    context_size = positions.window_last[_unsigned(center)] - first
    if context == CONTEXT_PER_WORD or context == CONTEXT_MEAN:
        _swap_positions(positions, first, center)  # The context words become contiguous.
    rows, rates = _get_array_addresses(positions, first + 1)
    if context == CONTEXT_PER_WORD:
        return rows, rows, rates, context_size
    if context == CONTEXT_CENTER:
        rows, rates = _get_array_addresses(positions, center)
        return rows, rows, rates, 1
    inputs, gradients = get_address(scratch.inputs), get_address(scratch.gradients)
    if context == CONTEXT_MEAN:
        average_rows(scratch.inputs[0], scratch.gradients[0], rows, context_size, row_bytes)
        return inputs, gradients, get_address(scratch.ones), 1
    if context == CONTEXT_ATTENTION:
        _compute_attention(layout, weights, center, context_size, worker)
    input_count = context_size if context == CONTEXT_PER_WORD_WEIGHTED else 1
    mean_scale = np.float32(1) / np.float32(context_size)
    fill_row(scratch.inputs[0], 0, input_count * scratch.rows.strides[0])
    for i in range(context_size):
        position = _get_context_position(first, center, i)
        row = positions.addresses[_unsigned(position)]
        if context == CONTEXT_PER_WORD_WEIGHTED:
            weight = _get_position_weight_address(layout, worker, position - center)
            add_product(scratch.inputs[i], row, weight, 1, row_bytes)
        elif context == CONTEXT_MEAN_WEIGHTED:
            weight = _get_position_weight_address(layout, worker, position - center)
            add_product(scratch.inputs[0], row, weight, mean_scale, row_bytes)
        else:
            add_row(scratch.inputs[0], row, scratch.attention_weights[i], row_bytes)
    return inputs, gradients, get_address(scratch.ones), input_count


@inline_kernel
def _train_attention(
    layout: Layout, weights: Weights, rates: LearningRates, center: int, context_size: int,
    shared_rate: float, worker: Worker,
) -> None:  # fmt: skip
    positions, scratch, row_bytes = worker.positions, worker.scratch, weights.words.strides[0]
    scores, gradient = weights.attention[worker.span.rows[center]], scratch.gradients[0]
    mean_product = dot_rows(gradient, scratch.inputs[0], row_bytes)
    for i in range(context_size):
        position = _get_context_position(positions.window_first[center], center, i)
        gap = _get_time_gap_index(layout, worker, center, position)
        product = dot_rows(gradient, positions.addresses[position], row_bytes)
        score_gradient = scratch.attention_weights[i] * (product - mean_product)
        scores[gap] += rates.attention_scale * positions.rates[center] * score_gradient
        weights.attention_bias[gap] += shared_rate * score_gradient


@inline_kernel
def scatter_gradients(
    layout: Layout, weights: Weights, rates: LearningRates, center: int, shared_rate: float,
    worker: Worker,
) -> None:  # fmt: skip
    """Apply the gradients of computed inputs to the rows and weights that they were computed from.

    As in word2vec, the gradient of a mean is not divided by the context size.
    """
    positions, scratch, context = worker.positions, worker.scratch, layout.context
    first, row_bytes = np.int64(positions.window_first[_unsigned(center)]), get_used_bytes(layout)
    context_size = positions.window_last[_unsigned(center)] - first
    if context == CONTEXT_MEAN:
        rows, row_rates = _get_array_addresses(positions, first + 1)
        add_to_rows(scratch.gradients[0], row_rates, rows, context_size, row_bytes)
    if context == CONTEXT_PER_WORD or context == CONTEXT_MEAN:
        _swap_positions(positions, first, center)
    if context == CONTEXT_PER_WORD or context == CONTEXT_MEAN or context == CONTEXT_CENTER:
        return
    if context == CONTEXT_ATTENTION:
        _train_attention(layout, weights, rates, center, context_size, shared_rate, worker)
    for i in range(context_size):
        position = _get_context_position(first, center, i)
        row, rate = positions.addresses[_unsigned(position)], positions.rates[_unsigned(position)]
        gradient = scratch.gradients[i if context == CONTEXT_PER_WORD_WEIGHTED else 0]
        if context == CONTEXT_PER_WORD_WEIGHTED or context == CONTEXT_MEAN_WEIGHTED:
            weight = _get_position_weight_address(layout, worker, position - center)
            add_product(weight, row, gradient, shared_rate, row_bytes)
            add_product(row, weight, gradient, rate, row_bytes)
        else:
            gain = min(scratch.attention_weights[i] * context_size, _MAX_ATTENTION_GAIN)
            add_row(row, gradient, rate * gain, row_bytes)
