"""Samples the output rows that each position predicts, with their labels and learning rates.

A block of positions is sampled at once, so that its cache misses overlap. `index` is a position's
index within the block, and `rows` is the int32 center words of the block.
"""

import numpy as np

from ....corpus.pair_counts import get_pair_count, prefetch_pair
from ....corpus.reader import CorpusView
from ....runtime.jit import inline_kernel
from ....runtime.memory import prefetch_item
from ....runtime.random import draw_int, draw_uniform
from ....runtime.sparse_set import add_item
from ....tree.arrays import NO_NODE
from ..base import LearningRates, Targets, Weights
from ..layout import CONTEXT_ATTENTION, OBJECTIVE_HIERARCHICAL, OBJECTIVE_NEGATIVE, Layout
from .hot_rows import HotRows
from .rates import compute_row_rate, compute_subsampled_count
from .rows import get_row_address
from .statistics import hash_unordered_pair
from .worker import MAX_TREE_DEPTH, NOISE_POOL_SIZE, OutputBlock, Worker

_GLOVE_MAX_COUNT = 100.0  # GloVe's x_max
_NOISE_REUSE_COUNT = 6  # mean uses of a pool entry before it is replaced
_unsigned = np.uint64  # An unsigned index skips the check for a negative one.


@inline_kernel
def _sample_paths(targets: Targets, rows: np.ndarray, seed: int, block: OutputBlock) -> None:
    """Select each word's ancestors for hierarchical softmax, one level of all paths at a time.

    A node is included with probability sqrt(node_threshold / mass). That does not depend on the
    word, so the node still learns the true odds of its two children.
    """
    indices, links, active_count = block.path_queue[0], block.path_queue[1], 0
    for row in rows:
        prefetch_item(targets.leaf_links, row)
    for i in range(len(rows)):
        block.mass_limits[i] = targets.node_threshold / (draw_uniform(seed + i) ** 2 + 1e-20)
        block.counts[i], indices[active_count] = 0, i
        links[active_count] = targets.leaf_links[_unsigned(rows[i])]
        active_count += links[active_count] != NO_NODE
    depth = 0
    while active_count and depth < MAX_TREE_DEPTH:
        next_count = 0
        for i in range(active_count):
            prefetch_item(targets.node_links, links[_unsigned(i)] >> 1)
            prefetch_item(targets.output_mass, links[_unsigned(i)] >> 1)
        for i in range(active_count):
            index, link = _unsigned(indices[_unsigned(i)]), links[_unsigned(i)]
            node, level = _unsigned(link >> 1), _unsigned(depth)
            block.rows[index, level], block.labels[index, level] = node, link & 1
            is_included = targets.output_mass[node] <= block.mass_limits[index]
            parent_link = targets.node_links[node]
            block.counts[index] = depth + is_included
            indices[_unsigned(next_count)], links[_unsigned(next_count)] = index, parent_link
            next_count += is_included & (parent_link != NO_NODE)
        active_count, depth = next_count, depth + 1


@inline_kernel
def fill_noise_pool(targets: Targets, seed: int, block: OutputBlock) -> None:
    """Draw every entry of the noise pool, unless the noise table is empty."""
    table = targets.noise_table
    for slot in range(NOISE_POOL_SIZE if len(table) else 0):
        block.noise_pool[slot] = table[_unsigned(draw_int(seed + slot, len(table)))]


@inline_kernel
def _sample_negatives(
    targets: Targets, negative_count: int, rows: np.ndarray, seed: int, block: OutputBlock
) -> None:
    """Select each center word, followed by negatives that all inputs of its window share.

    Negatives come from a pool that is replaced gradually, so that a row is reused while cached.
    """
    table, pool, refill_seed = targets.noise_table, block.noise_pool, ~seed
    refill_count = 1 + len(rows) * negative_count // _NOISE_REUSE_COUNT
    for i in range(refill_count):
        prefetch_item(table, draw_int(refill_seed - i, len(table)))
    for index in range(len(rows)):
        block.rows[index, 0], block.labels[index, 0], count = rows[index], 1, 1
        for _ in range(negative_count):
            seed += 1
            negative = pool[_unsigned(draw_int(seed, NOISE_POOL_SIZE))]
            block.rows[index, _unsigned(count)] = negative
            count += negative != rows[index]
        block.counts[index] = count
        for j in range(count):
            block.logit_offsets[index, j] = targets.logit_offset
    for i in range(refill_count):
        negative = table[_unsigned(draw_int(refill_seed - i, len(table)))]
        pool[_unsigned(draw_int(refill_seed - refill_count - i, NOISE_POOL_SIZE))] = negative


@inline_kernel
def _remove_context_negatives(start: int, size: int, worker: Worker) -> None:
    """Remove the negatives that occur in the window.

    A time-aware code is never predicted from itself. As its own negative it would only be pushed
    away from the codes that it co-occurs with.
    """
    rows, positions, block = worker.span.rows, worker.positions, worker.block
    for index in range(size):
        center, count = start + index, 1
        for j in range(1, block.counts[index]):
            block.rows[index, count], is_absent = block.rows[index, j], True
            for other in range(positions.window_first[center], positions.window_last[center] + 1):
                is_absent &= rows[other] != block.rows[index, j]
            count += is_absent
        block.counts[index] = count


@inline_kernel
def _sample_pairs(
    targets: Targets, bias: np.ndarray, start: int, size: int, seed: int, worker: Worker
) -> None:
    """Select context words for GloVe, with the log of each pair's count as the target.

    A pair occurs in proportion to its count x. Rejection sampling trains it in proportion to
    GloVe's weight, min(1, x / x_max) ** 0.75.
    """
    rows, positions, block = worker.span.rows, worker.positions, worker.block
    for center in range(start, start + size):
        for other in range(positions.window_first[center], positions.window_last[center] + 1):
            prefetch_pair(targets.pair_table, hash_unordered_pair(rows[center], rows[other]))
    for index in range(size):
        center, output_count = start + index, 0
        for other in range(positions.window_first[center], positions.window_last[center] + 1):
            if rows[other] != rows[center]:
                key = hash_unordered_pair(rows[center], rows[other])
                count = get_pair_count(targets.pair_table, key)
                count = max(count, np.float32(1 / abs(other - center)))
                capped = min(count, np.float32(_GLOVE_MAX_COUNT))
                seed += 1
                if draw_uniform(seed) * count * np.sqrt(np.sqrt(capped)) < capped:
                    block.rows[index, output_count] = rows[other]
                    block.logit_offsets[index, output_count] = bias[rows[center]] - np.log(count)
                    output_count += 1
        block.counts[index] = output_count


@inline_kernel
def sample_outputs(
    layout: Layout, targets: Targets, weights: Weights, start: int, size: int, seed: int,
    worker: Worker,
) -> None:  # fmt: skip
    """Fill `worker.block` for the `size` positions from `start`, at most BLOCK_SIZE."""
    rows = worker.span.rows[start : start + size]
    if layout.objective == OBJECTIVE_HIERARCHICAL:
        _sample_paths(targets, rows, seed, worker.block)
    elif layout.objective == OBJECTIVE_NEGATIVE:
        _sample_negatives(targets, layout.negative_count, rows, seed, worker.block)
        if layout.context == CONTEXT_ATTENTION:
            _remove_context_negatives(start, size, worker)
    else:
        _sample_pairs(targets, weights.bias, start, size, seed, worker)


@inline_kernel
def prefetch_output_lookups(hot_rows: HotRows, index: int, worker: Worker) -> None:
    """Prefetch the table entries that `resolve_output_addresses` reads for position `index`."""
    for j in range(worker.block.counts[index]):
        row = worker.block.rows[_unsigned(index), _unsigned(j)]
        prefetch_item(worker.written_outputs.flags, row)
        prefetch_item(hot_rows.slots, row)


@inline_kernel
def resolve_output_addresses(
    weights: Weights, hot_rows: HotRows, index: int, worker: Worker
) -> None:
    """Set the output addresses of position `index`, using the thread's copies of hot rows."""
    block, prefetch_count = worker.block, 0
    for j in range(block.counts[index]):
        row = block.rows[_unsigned(index), _unsigned(j)]
        add_item(worker.written_outputs, row)
        slot = hot_rows.slots[_unsigned(row)] if len(hot_rows.slots) else -1
        copy_address = get_row_address(worker.hot_outputs.current, slot)
        address = get_row_address(weights.outputs, row) if slot < 0 else copy_address
        block.addresses[_unsigned(index), _unsigned(j)] = address
        prefetch_count = j + 1 if slot < 0 else prefetch_count
    block.prefetch_counts[index] = prefetch_count


@inline_kernel
def set_output_rates(
    layout: Layout, corpus: CorpusView, targets: Targets, rates: LearningRates, span_rate: float,
    index: int, block: OutputBlock,
) -> None:  # fmt: skip
    """Set the learning rate of each output of position `index`, or 0 if the output is frozen."""
    rows, values, count = block.rows[index], block.rates[index], block.counts[index]
    decay_scale = np.float32(1 / rates.output_decay_count)
    # `values` first holds the counts. Separate loops let the compiler vectorize the rates.
    if layout.objective == OBJECTIVE_HIERARCHICAL:
        for j in range(count):
            values[j] = targets.output_mass[_unsigned(rows[j])]
    else:
        for j in range(count):
            values[j] = compute_subsampled_count(corpus, rows[j])
    for j in range(count):
        values[j] = compute_row_rate(rates, span_rate, values[j] * decay_scale)
    for j in range(count if len(rates.output_mask) else 0):
        values[j] *= rates.output_mask[rows[j]]
