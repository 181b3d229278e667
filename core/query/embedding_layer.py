"""The word vectors as the embedding layer of another model."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from .view import ModelView

_RESERVED_ID_COUNT = 2
_BLOCK_ROWS = 1 << 13


class EmbeddingLayer:
    """A word's id is its row plus 2, so ids are stable as the vocabulary grows.

    `padding_id` maps to zeros, and `unknown_id` to the mean of the served vectors. A word that is
    no longer served keeps its id, which then maps to that mean.
    """

    padding_id = 0
    unknown_id = 1

    def __init__(self, view: ModelView) -> None:
        self._view = view

    def __len__(self) -> int:
        return self._view.vocabulary.row_count + _RESERVED_ID_COUNT

    @cached_property
    def tokens(self) -> list[str | None]:
        """The token of each id: None for the reserved ids and for words that are not served."""
        vocabulary = self._view.vocabulary
        words = vocabulary.get_words(np.arange(vocabulary.row_count))
        tokens: list[str | None] = [None, None, *words]
        for row in vocabulary.hidden_rows.tolist():
            tokens[row + _RESERVED_ID_COUNT] = None
        return tokens

    @cached_property
    def token_to_id(self) -> dict[str, int]:
        """The id of each served word."""
        return {token: index for index, token in enumerate(self.tokens) if token is not None}

    @cached_property
    def weights(self) -> np.ndarray:
        """The float32[len(self), vector_size] weight matrix."""
        weights, start = np.empty((len(self), self._view.vector_size), np.float32), 0
        for block in self.iter_blocks():
            weights[start : start + len(block)] = block
            start += len(block)
        return weights

    def ids(self, tokens: Iterable[str]) -> np.ndarray:
        """Return the int64 id of each of `tokens`, or `unknown_id` if it is not served."""
        rows = self._view.vocabulary.resolve_rows(list(tokens))
        return np.where(rows < 0, self.unknown_id, rows + _RESERVED_ID_COUNT)

    def iter_blocks(self) -> Iterator[np.ndarray]:
        """Yield `weights` in blocks of consecutive rows, without allocating the whole matrix."""
        view, row_count = self._view, self._view.vocabulary.row_count
        is_served = view.vocabulary.all_counts > 0
        blocks = np.split(np.arange(row_count), range(_BLOCK_ROWS, row_count, _BLOCK_ROWS))
        total = sum(
            view.take_rows(rows[is_served[rows]]).sum(axis=0, dtype=np.float64) for rows in blocks
        )
        unknown_vector = np.asarray(total / max(1, len(view)), np.float32)
        yield np.stack([np.zeros_like(unknown_vector), unknown_vector])
        for rows in blocks:
            yield np.where(is_served[rows, None], view.take_rows(rows), unknown_vector)
