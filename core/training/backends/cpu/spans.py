"""The main training kernel: one SGD step at each position of each span.

With subwords, a word is composed once when it enters the window and is trained like any other
row. Its accumulated update is applied to its n-grams when it leaves the window.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ....corpus.reader import CorpusView, read_span
from ....runtime.jit import inline_kernel, ir_inline_kernel, kernel
from ....runtime.memory import atomic_fetch_increment, get_address, prefetch_row
from ....runtime.random import hash_counter
from ....runtime.simd import add_row, set_row
from ..base import LearningRates, Ngrams, Targets, Weights
from ..layout import OBJECTIVE_GLOVE, Layout
from .contexts import gather_inputs, scatter_gradients
from .hot_rows import HotRows, count_rows_to_merge, load_copy, merge_copy
from .objectives import (
    fill_noise_pool,
    prefetch_output_lookups,
    resolve_output_addresses,
    sample_outputs,
    set_output_rates,
)
from .rates import compute_word_rate
from .rows import get_row_address, get_used_bytes
from .step import MAX_INPUTS, run_sgd_step
from .subwords import compose_word, prefetch_ngrams, scatter_subword_update
from .windows import select_windows
from .worker import BLOCK_SIZE, Worker

# Offsets from a seed to its independent streams of random numbers.
WINDOW_STREAM, OUTPUT_STREAM, NOISE_POOL_STREAM = 1 << 32, 2 << 32, 3 << 32
_PREFETCH_DISTANCE = 2  # positions between the prefetch of a row and its use
_POSITION_MERGE_INTERVAL = 8  # blocks


class KernelArguments(NamedTuple):
    """A `PassRequest` in the form that all threads of a kernel share."""

    spans: np.ndarray
    span_rates: np.ndarray
    next_span: np.ndarray  # int64[1]: the atomic counter from which threads claim spans
    seed: int
    corpus: CorpusView
    layout: Layout
    weights: Weights
    ngrams: Ngrams
    targets: Targets
    rates: LearningRates
    hot_rows: HotRows


@inline_kernel
def prepare_outputs(shared: KernelArguments, span_rate: float, index: int, worker: Worker) -> None:
    """Resolve and prefetch the outputs of block position `index`, and set their rates and bias."""
    block, weights, rates = worker.block, shared.weights, shared.rates
    resolve_output_addresses(weights, shared.hot_rows, index, worker)
    for j in range(block.prefetch_counts[index]):
        prefetch_row(block.addresses[np.uint64(index), np.uint64(j)], weights.outputs.strides[0])
    if rates.base_rate or len(rates.output_mask):
        layout, corpus = shared.layout, shared.corpus
        set_output_rates(layout, corpus, shared.targets, rates, span_rate, index, block)
    for j in range(block.counts[index] if len(weights.bias) else 0):
        block.logit_offsets[index, j] += weights.bias[block.rows[index, j]]


@ir_inline_kernel
def train_position(
    shared: KernelArguments, center: int, index: int, shared_rate: float, worker: Worker
) -> None:
    """Train the window of span position `center` against the outputs of block position `index`."""
    block, weights, errors = worker.block, shared.weights, worker.scratch.errors
    inputs, destinations, rates, remaining = gather_inputs(shared.layout, weights, center, worker)
    while remaining > 0:
        input_count, output_count = min(remaining, MAX_INPUTS), block.counts[index]
        run_sgd_step(
            inputs, destinations, rates, input_count,
            get_row_address(block.addresses, index), get_row_address(block.rates, index),
            get_row_address(block.labels, index), get_row_address(block.logit_offsets, index),
            output_count, get_used_bytes(shared.layout), get_address(errors),
            shared.layout.objective == OBJECTIVE_GLOVE,
        )  # fmt: skip
        for j in range(output_count if len(weights.bias) else 0):
            error = np.float32(0)
            for i in range(input_count):
                error += errors[j * input_count + i]
            weights.bias[block.rows[index, j]] += block.rates[index, j] * error
        inputs, destinations = inputs + 8 * input_count, destinations + 8 * input_count
        rates, remaining = rates + 4 * input_count, remaining - input_count
    scatter_gradients(shared.layout, weights, shared.rates, center, shared_rate, worker)


@inline_kernel
def load_subword_input(
    shared: KernelArguments, position: int, position_count: int, worker: Worker
) -> None:
    """Compose the word at `position` in the ring buffer, and make that its input row."""
    rows, ring = worker.span.rows, worker.scratch.subword_ring
    if position + 1 < position_count:
        prefetch_ngrams(shared.ngrams, rows[position + 1])
    address = get_row_address(ring, position & (len(ring) - 1))
    worker.positions.addresses[position] = address
    compose_word(address, shared.weights.words, shared.ngrams, rows[position])
    set_row(address + ring.strides[1], address, 1, ring.strides[1])


@inline_kernel
def _flush_subword_input(
    shared: KernelArguments, position: int, span_rate: float, worker: Worker
) -> None:
    address, rate = worker.positions.addresses[position], worker.positions.rates[position]
    words, row = shared.weights.words, worker.span.rows[position]
    if rate:
        add_row(address, address + words.strides[0], -1, words.strides[0])
        scatter_subword_update(
            address, rate, words, shared.ngrams, row, shared.rates, span_rate, worker.written_ngrams
        )


@inline_kernel
def _merge_copies(
    shared: KernelArguments, hot_row_count: int, position_weight_count: int, worker: Worker
) -> None:
    weights, scale = shared.weights, shared.hot_rows.merge_scale
    for slot in range(hot_row_count):
        address = get_row_address(weights.outputs, shared.hot_rows.rows[slot])
        merge_copy(worker.hot_outputs, slot, address, scale)
    for slot in range(position_weight_count):
        merge_copy(worker.position_weights, slot, get_row_address(weights.positions, slot), scale)


@ir_inline_kernel
def _train_span(
    shared: KernelArguments, position_count: int, span_rate: float, seed: int, block_count: int,
    worker: Worker,
) -> int:  # fmt: skip
    """Train the span in `worker.span`. Return `block_count` plus its number of blocks."""
    positions, block, rates, weights = worker.positions, worker.block, shared.rates, shared.weights
    for position in range(position_count):
        row = worker.span.rows[position]
        positions.addresses[position] = get_row_address(weights.words, row)
        positions.rates[position] = compute_word_rate(shared.corpus, rates, span_rate, row)
    block.rates[:] = span_rate
    shared_rate = (
        0.0
        if len(rates.word_mask)
        else rates.shared_scale * span_rate + rates.base_rate * rates.min_decay
    )
    has_subwords, radius = len(shared.ngrams.ends) > 0, shared.layout.radius
    loaded_count = flushed_count = 0
    for start in range(0, position_count, BLOCK_SIZE):
        size, block_count = min(BLOCK_SIZE, position_count - start), block_count + 1
        block_seed = seed + (start << 8)
        sample_outputs(shared.layout, shared.targets, weights, start, size, block_seed, worker)
        for index in range(-_PREFETCH_DISTANCE, size):
            center = start + index
            if index + 2 * _PREFETCH_DISTANCE < size:
                prefetch_output_lookups(shared.hot_rows, index + 2 * _PREFETCH_DISTANCE, worker)
            if index + _PREFETCH_DISTANCE < size:
                prepare_outputs(shared, span_rate, index + _PREFETCH_DISTANCE, worker)
            if index < 0:
                continue
            if has_subwords:
                while flushed_count < min(center - 2 * radius, loaded_count):
                    _flush_subword_input(shared, flushed_count, span_rate, worker)
                    flushed_count += 1
                while loaded_count <= positions.window_last[center]:
                    load_subword_input(shared, loaded_count, position_count, worker)
                    loaded_count += 1
            elif center + radius + _PREFETCH_DISTANCE < position_count:
                address = positions.addresses[center + radius + _PREFETCH_DISTANCE]
                prefetch_row(address, weights.words.strides[0])
            has_context = positions.window_first[center] < positions.window_last[center]
            if has_context and block.counts[index]:
                train_position(shared, center, index, shared_rate, worker)
        weight_count = len(weights.positions) if block_count % _POSITION_MERGE_INTERVAL == 0 else 0
        hot_row_count = count_rows_to_merge(block_count, len(shared.hot_rows.rows))
        _merge_copies(shared, hot_row_count, weight_count, worker)
    for position in range(flushed_count, loaded_count):
        _flush_subword_input(shared, position, span_rate, worker)
    return block_count


@inline_kernel
def initialize_worker(shared: KernelArguments, worker: Worker) -> None:
    """Load the thread-local copies of `worker`."""
    weights = shared.weights
    # The step reads addresses after the last output, so all must be valid.
    worker.block.addresses[:] = worker.scratch.inputs[0]
    for slot, row in enumerate(shared.hot_rows.rows):
        load_copy(worker.hot_outputs, slot, get_row_address(weights.outputs, row))
    for slot in range(len(weights.positions)):
        load_copy(worker.position_weights, slot, get_row_address(weights.positions, slot))


@partial(kernel, allocates=False)
def train_spans(shared: KernelArguments, worker: Worker) -> None:
    """Claim and train spans until none remains. Each thread calls this with its own `worker`."""
    block_count = 0
    initialize_worker(shared, worker)
    while True:
        index = atomic_fetch_increment(get_address(shared.next_span))
        if index >= len(shared.spans):
            break
        seed = np.int64(hash_counter(shared.seed + index))
        if block_count == 0:
            fill_noise_pool(shared.targets, seed + NOISE_POOL_STREAM, worker.block)
        start, end = shared.spans[index, 0], shared.spans[index, 1]
        document_count = read_span(shared.corpus, start, end, seed, worker.span)
        size = select_windows(
            shared.layout, worker.span, document_count, seed + WINDOW_STREAM, worker.positions
        )
        rate = shared.span_rates[index]
        block_count = _train_span(shared, size, rate, seed + OUTPUT_STREAM, block_count, worker)
    _merge_copies(shared, len(shared.hot_rows.rows), len(shared.weights.positions), worker)
