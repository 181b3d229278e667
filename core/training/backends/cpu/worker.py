"""The buffers that belong to one training thread."""

from typing import NamedTuple

import numpy as np

from ....corpus.reader import BUFFER_CAPACITY, SpanBuffer
from ....runtime.arrays import allocate_aligned, compute_padded_width
from ....runtime.sparse_set import SparseSet
from ..layout import Layout
from .hot_rows import RowCopies
from .step import MAX_INPUTS, OVERREAD_ROWS

BLOCK_SIZE = 64  # positions whose outputs are sampled together
MAX_TREE_DEPTH = 64
NOISE_POOL_SIZE = 512


class Positions(NamedTuple):
    """One entry per subsampled position of the current span."""

    window_first: np.ndarray  # int32, inclusive
    window_last: np.ndarray  # int32, inclusive
    addresses: np.ndarray  # int64: the address of the input row
    rates: np.ndarray  # float32: the learning rate of the input row

    @classmethod
    def create_empty(cls) -> Positions:
        return cls(*(np.zeros(BUFFER_CAPACITY, dtype) for dtype in ("i4", "i4", "i8", "f4")))


class OutputBlock(NamedTuple):
    """The outputs of each position of a block. The matrices are [BLOCK_SIZE, capacity]."""

    counts: np.ndarray  # int64[BLOCK_SIZE]: outputs per position
    prefetch_counts: np.ndarray  # int64[BLOCK_SIZE]: later outputs are all thread-local copies
    rows: np.ndarray  # int32
    addresses: np.ndarray  # int64
    rates: np.ndarray  # float32
    labels: np.ndarray  # float32
    logit_offsets: np.ndarray  # float32
    path_queue: np.ndarray  # int32[2, BLOCK_SIZE]: position and next link of each unfinished path
    mass_limits: np.ndarray  # float64[BLOCK_SIZE]: each path ends below a node with more mass
    noise_pool: np.ndarray  # int32[NOISE_POOL_SIZE]: the word rows that negatives are drawn from

    @classmethod
    def create_empty(cls, capacity: int) -> OutputBlock:
        shape = BLOCK_SIZE, capacity
        return cls(
            counts=np.zeros(BLOCK_SIZE, np.int64),
            prefetch_counts=np.zeros(BLOCK_SIZE, np.int64),
            rows=np.zeros(shape, np.int32),
            addresses=np.zeros(shape, np.int64),
            rates=np.zeros(shape, np.float32),
            labels=np.zeros(shape, np.float32),
            logit_offsets=np.zeros(shape, np.float32),
            path_queue=np.zeros((2, BLOCK_SIZE), np.int32),
            mass_limits=np.zeros(BLOCK_SIZE),
            noise_pool=np.zeros(NOISE_POOL_SIZE, np.int32),
        )


class Scratch(NamedTuple):
    """Storage for inputs that are computed from several rows, and for the step's errors."""

    rows: np.ndarray  # float32[window_size, 2, width]: the value and the gradient of each input
    inputs: np.ndarray  # int64[window_size]: addresses of the values
    gradients: np.ndarray  # int64[window_size]: addresses of the gradients
    ones: np.ndarray  # float32[window_size]
    attention_weights: np.ndarray  # float32[window_size]
    errors: np.ndarray  # float32
    # float32[slots, 2, width]: a ring buffer of composed words, with current and initial values.
    subword_ring: np.ndarray

    @classmethod
    def create_empty(cls, window_size: int, output_capacity: int, width: int) -> Scratch:
        rows = allocate_aligned((window_size, 2, width), np.float32)
        addresses = rows.ctypes.data + rows.strides[0] * np.arange(window_size)
        ring_size = 1 << (2 * window_size).bit_length()
        return cls(
            rows=rows,
            inputs=addresses,
            gradients=addresses + rows.strides[1],
            ones=np.ones(window_size, np.float32),
            attention_weights=np.zeros(window_size, np.float32),
            errors=allocate_aligned(((output_capacity + OVERREAD_ROWS) * MAX_INPUTS,), np.float32),
            subword_ring=allocate_aligned((ring_size, 2, width), np.float32),
        )


class Worker(NamedTuple):
    """All buffers of one thread, so that the training kernels never allocate."""

    span: SpanBuffer
    positions: Positions
    block: OutputBlock
    scratch: Scratch
    written_outputs: SparseSet
    written_ngrams: SparseSet
    hot_outputs: RowCopies
    position_weights: RowCopies

    @classmethod
    def from_layout(cls, layout: Layout) -> Worker:
        """Return a worker for `layout`, with capacity for no words."""
        width, window_size = compute_padded_width(layout.vector_size), 2 * layout.radius + 1
        capacity = max(MAX_TREE_DEPTH, layout.negative_count + 1, window_size) + OVERREAD_ROWS
        return cls(
            span=SpanBuffer.create_empty(0),
            positions=Positions.create_empty(),
            block=OutputBlock.create_empty(capacity),
            scratch=Scratch.create_empty(window_size, capacity, width),
            written_outputs=SparseSet.create_empty(),
            written_ngrams=SparseSet.create_empty(),
            hot_outputs=RowCopies.create_empty(width),
            position_weights=RowCopies.create_empty(width),
        )

    def ensure_capacity(self, word_count: int, ngram_count: int) -> Worker:
        """Return this worker or a larger one. Its sets of rows must be empty."""
        worker = self
        if word_count > len(self.span.occurrence_counts):
            worker = self._replace(
                span=SpanBuffer.create_empty(2 * word_count),
                written_outputs=SparseSet.create_empty(2 * word_count),
            )
        if ngram_count > len(self.written_ngrams.flags):
            worker = worker._replace(written_ngrams=SparseSet.create_empty(2 * ngram_count))
        return worker
