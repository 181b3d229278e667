"""Per-row learning rates, as `LearningRates` defines them."""

import numpy as np

from ....corpus.reader import CorpusView, compute_keep_probability
from ....runtime.jit import inline_kernel
from ..base import LearningRates


@inline_kernel
def compute_row_rate(rates: LearningRates, span_rate: float, relative_count: float) -> np.float32:
    """Return the rate of a row whose count is `relative_count` times its decay count."""
    decay = np.float32(1) / np.sqrt(np.float32(1) + np.float32(relative_count))
    decay = max(np.float32(rates.min_decay), decay)
    return np.float32(span_rate) + np.float32(rates.base_rate) * decay


@inline_kernel
def compute_subsampled_count(corpus: CorpusView, row: int) -> np.float32:
    """Return the weight of the word `row` times its keep probability."""
    inverse_sqrt_weight = corpus.inverse_sqrt_weight[np.uint64(row)]
    return min(np.float32(1), compute_keep_probability(corpus, row)) / (
        inverse_sqrt_weight * inverse_sqrt_weight + np.float32(1e-30)
    )


@inline_kernel
def compute_word_rate(
    corpus: CorpusView, rates: LearningRates, span_rate: float, row: int
) -> np.float32:
    """Return the rate of the input vector of the word `row`, or 0 if it is frozen."""
    if len(rates.word_mask) and not rates.word_mask[row]:
        return np.float32(0)
    rate = np.float32(span_rate)
    if rates.base_rate:
        relative_count = compute_subsampled_count(corpus, row) / np.float32(rates.word_decay_count)
        rate = compute_row_rate(rates, span_rate, relative_count)
    if row < len(rates.imported_counts):
        imported_count = rates.imported_counts[row]
        posted_count = max(corpus.inverse_sqrt_weight[row] ** -2.0 - imported_count, 0.0)
        rate *= np.float32(posted_count / (posted_count + rates.import_anchor * imported_count))
    return rate
