"""The kernels of a refit: find the occurrences of selected words, and train one side of each.

Training whole spans around those words would overweight their neighbors. Here a sample, an int64
pair (log position, word row), updates only its word's input or the outputs that predict it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ....corpus.reader import MAX_SPAN_LENGTH, CorpusView, SpanBuffer, load_span
from ....runtime.jit import inline_kernel, ir_inline_kernel, kernel, to_int64
from ....runtime.memory import atomic_fetch_increment, get_address
from ....runtime.random import draw_uniform, hash_counter
from ....runtime.simd import add_row
from ....text.encoder import BOUNDARY
from ....text.strings import get_start_offset
from ..layout import (
    CONTEXT_ATTENTION,
    CONTEXT_CENTER,
    OBJECTIVE_GLOVE,
    OBJECTIVE_HIERARCHICAL,
    OBJECTIVE_NEGATIVE,
    WINDOW_BASKET,
)
from .objectives import fill_noise_pool, sample_outputs
from .rates import compute_word_rate
from .rows import get_row_address
from .spans import (
    NOISE_POOL_STREAM,
    OUTPUT_STREAM,
    WINDOW_STREAM,
    KernelArguments,
    initialize_worker,
    load_subword_input,
    prepare_outputs,
    train_position,
)
from .windows import select_windows
from .worker import BLOCK_SIZE, Worker

NOISE_SAMPLE = -1  # the row of a sample that trains only the negatives at its position


class RefitOptions(NamedTuple):
    """Selects the rows that `train_occurrences` updates."""

    trains_inputs: bool  # if false, it trains outputs
    read_radius: int  # log entries read on each side of a sample
    phrase_seed: int  # the seed of `find_occurrences`, so that the same phrases are merged
    node_probabilities: np.ndarray  # float64[node_count]: sampling probability; 0 if frozen
    ngram_mask: np.ndarray  # bool[ngram_count]: the trainable n-grams


@kernel
def find_occurrences(
    corpus: CorpusView, start: int, end: int, probabilities: np.ndarray, seed: int, span: SpanBuffer
) -> np.ndarray:
    """Return the int64[count, 2] samples in [`start`, `end`) of the log.

    Each occurrence is included with its word's probability in `probabilities`, float64[word_count].
    """
    samples, count = np.empty((end - start, 2), np.int64), 0
    for span_start in range(start, end, MAX_SPAN_LENGTH):
        base, span_end = max(span_start - 1, 0), min(span_start + MAX_SPAN_LENGTH, end)
        first, stop = load_span(corpus, span_start, span_end, seed + base, span)
        for index in range(first, stop):
            row = span.entries[index]
            if (
                row >= 0
                and probabilities[row]
                and draw_uniform(~seed - base - index) < probabilities[row]
            ):
                samples[count, 0], samples[count, 1] = base + index, row
                count += 1
    return samples[:count].copy()


@inline_kernel
def _read_context(
    shared: KernelArguments, options: RefitOptions, log_position: int, row: int, seed: int,
    worker: Worker,
) -> tuple[int, int]:  # fmt: skip
    """Load the subsampled document around `log_position`. Return its size and the sample's index.

    The size is 0 if the position does not hold `row`, or if subsampling drops a noise sample.
    """
    span, start = worker.span, max(log_position - options.read_radius, 0)
    entries, base, end = span.entries, max(start - 1, 0), log_position + options.read_radius + 1
    lower, upper = load_span(shared.corpus, start, end, options.phrase_seed + base, span)
    target = first = log_position - base
    if target >= upper:
        return 0, 0
    if row == NOISE_SAMPLE and draw_uniform(seed + target) < span.keep_probabilities[target]:
        row = entries[target]
    if row < 0 or entries[target] != row:
        return 0, 0
    while first > lower and entries[first - 1] != BOUNDARY:
        first -= 1
    size = sample_index = 0
    for index in range(first, upper):
        if entries[index] == BOUNDARY:
            break
        if index == target:
            sample_index = size
        span.rows[size], span.times[size] = entries[index], span.times[index]
        size += (index == target) | (draw_uniform(seed + index) < span.keep_probabilities[index])
    span.document_ends[0] = size
    select_windows(shared.layout, span, 1, seed + WINDOW_STREAM, worker.positions)
    while span.rows[sample_index] != row:  # `select_windows` shuffles a basket.
        sample_index = (sample_index + 1) % size
    return size, sample_index


@inline_kernel
def _set_refit_output_rates(
    shared: KernelArguments, options: RefitOptions, row: int, rate: float, index: int,
    worker: Worker,
) -> None:  # fmt: skip
    block, lowest_probability = worker.block, 0.0
    for j in range(block.counts[index]):
        if options.trains_inputs:
            scale = 0.0
        elif shared.layout.objective == OBJECTIVE_HIERARCHICAL:
            # The word was sampled at the probability of its lowest trainable node, which
            # oversamples the nodes above it.
            probability = options.node_probabilities[block.rows[index, j]]
            lowest_probability = lowest_probability or probability
            scale = probability / lowest_probability if probability else 0.0
        elif shared.layout.objective == OBJECTIVE_NEGATIVE:
            scale = 1.0 * ((j > 0) == (row == NOISE_SAMPLE))
        else:
            scale = 1.0 * (block.rows[index, j] == row)
        block.rates[index, j] = rate * scale


@inline_kernel
def _flush_masked_subword_input(
    shared: KernelArguments, options: RefitOptions, row: int, address: int
) -> None:
    """Apply the update of the composed word at `address` to its own row and trainable n-grams."""
    ngrams, row_bytes = shared.ngrams, shared.weights.words.strides[0]
    start, end, trainable_count = get_start_offset(ngrams.ends, row), ngrams.ends[row], 1
    for i in range(start, end):
        trainable_count += options.ngram_mask[ngrams.ids[i]]
    scale = (end - start + 1) / trainable_count
    add_row(address, address + row_bytes, -1, row_bytes)
    add_row(get_row_address(shared.weights.words, row), address, scale, row_bytes)
    for i in range(start, end):
        if options.ngram_mask[ngrams.ids[i]]:
            add_row(get_row_address(ngrams.weights, ngrams.ids[i]), address, scale, row_bytes)


@ir_inline_kernel
def _train_sample(
    shared: KernelArguments, options: RefitOptions, row: int, rate: float, size: int,
    sample_index: int, seed: int, worker: Worker,
) -> None:  # fmt: skip
    positions, layout, words = worker.positions, shared.layout, shared.weights.words
    has_subwords = len(shared.ngrams.ends) > 0
    has_one_input = options.trains_inputs and layout.context == CONTEXT_CENTER
    first = max(sample_index - 2 * layout.radius, 0)
    last = min(sample_index + 2 * layout.radius, size - 1)
    for position in range(first, last + 1):
        positions.addresses[position] = get_row_address(words, worker.span.rows[position])
        positions.rates[position] = 0
        if has_subwords and (position == sample_index or not has_one_input):
            load_subword_input(shared, position, size, worker)
    if options.trains_inputs:
        positions.rates[sample_index] = compute_word_rate(shared.corpus, shared.rates, rate, row)
    for position in range(first, last + 1 if has_one_input else first):
        positions.addresses[position] = positions.addresses[sample_index]
        positions.rates[position] = positions.rates[sample_index]
    # The center is the input in GloVe, and the output in every other architecture.
    is_center = options.trains_inputs == (layout.objective == OBJECTIVE_GLOVE)
    radius = 0 if is_center else layout.radius * (1 + (layout.window == WINDOW_BASKET))
    stop = min(sample_index + radius + 1, size)
    for start in range(max(sample_index - radius, 0), stop, BLOCK_SIZE):
        count, block_seed = min(BLOCK_SIZE, stop - start), seed + (start << 8)
        sample_outputs(layout, shared.targets, shared.weights, start, count, block_seed, worker)
        for index in range(count):
            center = start + index
            window_first, window_last = (
                positions.window_first[center],
                positions.window_last[center],
            )
            # The step at the sample itself also trains its attention scores.
            is_used = center != sample_index or is_center or layout.context == CONTEXT_ATTENTION
            is_used &= window_first <= sample_index <= window_last and window_first < window_last
            worker.block.counts[index] *= is_used
            prepare_outputs(shared, rate, index, worker)
        for index in range(count):
            if worker.block.counts[index]:
                _set_refit_output_rates(shared, options, row, rate, index, worker)
                train_position(shared, start + index, index, 0.0, worker)
    if has_subwords and options.trains_inputs:
        _flush_masked_subword_input(shared, options, row, positions.addresses[sample_index])


@partial(kernel, allocates=False)
def train_occurrences(shared: KernelArguments, options: RefitOptions, worker: Worker) -> None:
    """Claim and train the samples in `shared.spans`. Each thread passes its own `worker`."""
    initialize_worker(shared, worker)
    fill_noise_pool(shared.targets, shared.seed + NOISE_POOL_STREAM, worker.block)
    while True:
        sample = atomic_fetch_increment(get_address(shared.next_span))
        if sample >= len(shared.spans):
            break
        seed, row = to_int64(hash_counter(shared.seed + sample)), shared.spans[sample, 1]
        size, index = _read_context(shared, options, shared.spans[sample, 0], row, seed, worker)
        if size > 1:
            rate = shared.span_rates[sample]
            _train_sample(shared, options, row, rate, size, index, seed + OUTPUT_STREAM, worker)
