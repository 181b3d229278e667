"""Estimates the memory that an update will allocate, before it allocates any."""

import numpy as np

from ..corpus.vocabulary import Vocabulary
from ..settings import Settings
from .parameters import Parameters

_TRAINING_MATRICES = 3  # input, output and served vectors
_SNAPSHOT_MATRICES = 2  # output and served vectors
_NGRAM_MATRICES = 2  # one for training and one in the snapshot


def estimate_update_bytes(
    settings: Settings, vocabulary: Vocabulary, parameters: Parameters
) -> int:
    """Return the bytes of the rows that the staged documents add, and of their snapshot copies.

    Fixed-size tables and buffers are omitted, so the result is a lower bound.
    """
    tokens = vocabulary.dirty_tokens.items[: vocabulary.dirty_tokens.size[0]].astype(np.int64)
    tokens = tokens[vocabulary.token_count.array[tokens] >= settings.min_count]
    new_tokens = tokens[vocabulary.token_row.array[tokens] < 0]
    row_count = _TRAINING_MATRICES * len(new_tokens) + _SNAPSHOT_MATRICES * len(tokens)
    if settings.subwords:
        row_count += _NGRAM_MATRICES * parameters.subwords.count_new_buckets(new_tokens)
    return row_count * parameters.words.padded.strides[0]
