"""Subword kernels. A word's input is the mean of its own row and its n-grams' rows.

`words` is float32[word_count, width], and `rows` is int64 word rows.
"""

import numpy as np

from ....runtime.jit import inline_kernel, kernel
from ....runtime.memory import get_address, prefetch_row
from ....runtime.simd import add_row, set_row
from ....runtime.sparse_set import SparseSet, add_item
from ....text.strings import get_start_offset
from ..base import LearningRates, Ngrams
from .rates import compute_row_rate
from .rows import get_row_address


@inline_kernel
def prefetch_ngrams(ngrams: Ngrams, row: int) -> None:
    """Prefetch the n-gram rows of the word `row`."""
    for i in range(get_start_offset(ngrams.ends, row), ngrams.ends[row]):
        prefetch_row(get_row_address(ngrams.weights, ngrams.ids[i]), ngrams.weights.strides[0])


@inline_kernel
def compose_word(destination: int, words: np.ndarray, ngrams: Ngrams, row: int) -> None:
    """Write the input vector of the word `row` to the address `destination`."""
    start, end, row_bytes = get_start_offset(ngrams.ends, row), ngrams.ends[row], words.strides[0]
    scale = 1 / (end - start + 1)
    set_row(destination, get_row_address(words, row), scale, row_bytes)
    for i in range(start, end):
        add_row(destination, get_row_address(ngrams.weights, ngrams.ids[i]), scale, row_bytes)


@inline_kernel
def scatter_subword_update(
    update: int, word_rate: float, words: np.ndarray, ngrams: Ngrams, row: int,
    rates: LearningRates, span_rate: float, written_ngrams: SparseSet,
) -> None:  # fmt: skip
    """Add the row at the address `update`, trained at `word_rate`, to the components of `row`."""
    start, end, row_bytes = get_start_offset(ngrams.ends, row), ngrams.ends[row], words.strides[0]
    if len(rates.word_mask):  # Frozen words share the n-grams, so only the word's own row changes.
        add_row(get_row_address(words, row), update, end - start + 1, row_bytes)
        return
    add_row(get_row_address(words, row), update, 1, row_bytes)
    for i in range(start, end):
        ngram, scale = ngrams.ids[i], np.float32(1)
        if rates.base_rate:
            relative_count = ngrams.mass[ngram] / rates.word_decay_count
            scale = min(scale, compute_row_rate(rates, span_rate, relative_count) / word_rate)
        add_item(written_ngrams, ngram)
        add_row(get_row_address(ngrams.weights, ngram), update, scale, row_bytes)


@kernel
def add_ngram_mass(ngrams: Ngrams, rows: np.ndarray, increments: np.ndarray) -> None:
    """Add each word's increment, float64[len(rows)], to its n-grams' mass, clamping at 0."""
    for row, increment in zip(rows, increments):  # noqa: B905  (Numba has no `strict`)
        for i in range(get_start_offset(ngrams.ends, row), ngrams.ends[row]):
            ngrams.mass[ngrams.ids[i]] = max(ngrams.mass[ngrams.ids[i]] + increment, 0.0)


@kernel
def decompose_words(words: np.ndarray, ngrams: Ngrams, rows: np.ndarray) -> None:
    """Replace each of `rows` with the row for which `compose_word` returns its current value."""
    for row in rows:
        start, end = get_start_offset(ngrams.ends, row), ngrams.ends[row]
        address = get_row_address(words, row)
        set_row(address, address, end - start + 1, words.strides[0])
        for i in range(start, end):
            add_row(address, get_row_address(ngrams.weights, ngrams.ids[i]), -1, words.strides[0])


@kernel
def move_words_halfway(
    words: np.ndarray, ngrams: Ngrams, rows: np.ndarray, targets: np.ndarray
) -> None:
    """Move the composed vectors of `rows` halfway to `targets`, [len(rows), vector_size].

    Only the words' own rows change.
    """
    vector = np.empty(words.shape[1], np.float32)
    for i, row in enumerate(rows):
        compose_word(get_address(vector), words, ngrams, row)
        component_count = ngrams.ends[row] - get_start_offset(ngrams.ends, row) + 1
        for k in range(targets.shape[1]):
            words[row, k] += component_count * (targets[i, k] - vector[k]) / 2
