"""The interface between the update pipeline and the code that runs SGD.

The pipeline owns the vocabulary, the tree, the schedule, the sampling tables and the averaging. It
passes them as NumPy arrays and scalars, so a back end can copy them to a device or another process.
"""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Protocol

import numpy as np

from ...text.strings import StringHashTable
from .layout import Layout


class LogReader(Protocol):
    """Random access to an int32 log, which may be larger than memory.

    A reader other than the model's own log file must be immutable, since a back end may cache it.
    """

    @property
    def length(self) -> int:
        """The entry count."""

    def read(self, start: int, end: int) -> np.ndarray:
        """Return the entries in [`start`, `end`) as int32."""


class TrainingCorpus(NamedTuple):
    """The token log, and the tables that map it to subsampled word rows.

    With `r = inverse_sqrt_weights[row] * sqrt_threshold`, subsampling keeps an occurrence of a word
    with probability `min(1, r + r * r)`.
    """

    token_log: LogReader  # token ids or UNKNOWN, with BOUNDARY after each document
    time_log: LogReader | None  # the time of each entry; only for WINDOW_TIMED
    snap_distance: int  # a span's edges advance by up to this many entries to a document start
    token_rows: np.ndarray  # int32[token_count]: each token's word row, or -1
    inverse_sqrt_weights: np.ndarray  # float32[word_count]; 0 for an inactive word
    sqrt_threshold: float  # square root of the weight at which subsampling starts
    phrases: StringHashTable  # keys are pairs of int32 token ids
    phrase_tokens: np.ndarray  # int32[phrase_count]: each pair's token id, or -1


class Weights(NamedTuple):
    """Float32 parameters. An array that the model does not use has no rows.

    `width` is `vector_size` rounded up to whole cache lines. The padding must remain zero.
    """

    words: np.ndarray  # [word_count, width]
    outputs: np.ndarray  # [output_count, width]: one row per tree node or per word
    bias: np.ndarray  # [output_count]
    positions: np.ndarray  # [2 * radius, width]
    attention: np.ndarray  # [word_count, 2 * time_scope + 1]
    attention_bias: np.ndarray  # [2 * time_scope + 1]


class Ngrams(NamedTuple):
    """Subword parameters. Word w has the n-gram rows `ids[ends[w - 1]:ends[w]]`."""

    weights: np.ndarray  # float32[ngram_count, width]
    mass: np.ndarray  # float64[ngram_count]: total weight of the words that contain each n-gram
    ids: np.ndarray  # int32
    ends: np.ndarray  # int64[word_count]; empty without subwords


class Targets(NamedTuple):
    """The tables from which the outputs of a position are sampled."""

    leaf_links: np.ndarray  # int32[word_count]: 2 * parent + label, or NO_NODE
    node_links: np.ndarray  # int32[node_count]: the same for each node
    output_mass: np.ndarray  # float64[output_count]: the weight of a word, or of a node's words
    total_mass: float  # total weight of all words
    node_threshold: float  # a node is trained with probability sqrt(node_threshold / its mass)
    noise_table: np.ndarray  # int32: word rows, repeated in proportion to their noise probability
    logit_offset: float  # added to every logit; nonzero for NCE
    pair_table: np.ndarray  # GloVe's co-occurrence counts; see `corpus.pair_counts`


class LearningRates(NamedTuple):
    """The parameters of each row's learning rate.

    The rate of a row with subsampled count n is its span's rate plus
    `base_rate * max(min_decay, (1 + n / decay_count) ** -0.5)`.
    """

    base_rate: float
    min_decay: float
    word_decay_count: float
    output_decay_count: float
    shared_scale: float  # times the span's rate, for position weights and the attention bias
    attention_scale: float  # times a word's rate, for its attention scores
    word_mask: np.ndarray  # bool: if not empty, only these words change, and no shared weight
    output_mask: np.ndarray  # bool: if not empty, only these outputs change
    imported_counts: np.ndarray  # float32[imported_word_count]
    # An imported word's rate is scaled by posted / (posted + import_anchor * imported_count).
    import_anchor: float


class PassRequest(NamedTuple):
    """The inputs of one call of `TrainingBackend.train_spans`."""

    spans: np.ndarray  # int64[span_count, 2]: log ranges of at most MAX_SPAN_LENGTH entries
    span_rates: np.ndarray  # float64[span_count]
    seed: int
    corpus: TrainingCorpus
    weights: Weights
    ngrams: Ngrams
    targets: Targets
    rates: LearningRates
    counts_occurrences: bool


class PassResult(NamedTuple):
    """The distinct rows that a pass used, as int64. They include every row that it changed."""

    words: np.ndarray
    # Occurrences of each of `words` before subsampling. Zeros unless `counts_occurrences` is set.
    occurrence_counts: np.ndarray
    outputs: np.ndarray
    ngrams: np.ndarray


class TrainingBackend(ABC):
    """Runs SGD for one model. One thread at a time calls it.

    `tests/core/test_backend_contract.py` tests every implementation against a NumPy reference.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @property
    @abstractmethod
    def tokens_per_call(self) -> int:
        """The tokens to pass to each `train_spans` call for 100-dimensional skip-gram.

        The pipeline scales this by the model's cost. It reports progress and can be canceled only
        between calls.
        """

    @abstractmethod
    def train_spans(self, request: PassRequest) -> PassResult:
        """Take one SGD step at each subsampled position of `request.spans`.

        Updates `request.weights` and `request.ngrams.weights` in place, modifies nothing else in
        `request`, and returns the rows that it used. Spans may be trained concurrently.
        """

    def defer_writes(self) -> AbstractContextManager[None]:
        """Return a context for a large pass, in which only `train_spans` accesses the weights.

        All requests in the context have the same arrays, so a back end may keep them on a device
        or on workers. It must write the weights back when the context exits.
        """
        return nullcontext()

    @abstractmethod
    def close(self) -> None:
        """Release threads, devices and connections."""
