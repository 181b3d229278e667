"""Conditions on the results of a neighbor query."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..errors import InvalidInput
from ..index.neighbor_index import ALLOW_ALL
from .vocabulary import VocabularyView


@dataclass(frozen=True)
class Filter:
    """Conditions that every result must meet.

    Attributes:
        restrict_vocab: Keep only this many of the most frequent words.
        prefix: Keep only words with this prefix.
        allow: Keep only these words. Unknown ones are ignored.
        deny: Exclude these words. Unknown ones are ignored.
        min_score: Keep only results with at least this score.
    """

    restrict_vocab: int | None = None
    prefix: str | None = None
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    min_score: float | None = None

    @classmethod
    def from_options(
        cls,
        restrict_vocab: int | None,
        prefix: str | None,
        allow: Iterable[str] | None,
        deny: Iterable[str] | None,
        min_score: float | None,
    ) -> Filter:
        """Return a hashable filter with these attributes, or NO_FILTER if none is set.

        Raises:
            InvalidInput: `allow` or `deny` is a string.
        """
        if isinstance(allow, str) or isinstance(deny, str):
            name, value = ("allow", allow) if isinstance(allow, str) else ("deny", deny)
            raise InvalidInput(f"{name} must be a list of words, got the string {value!r}.")
        if restrict_vocab is None and allow is None and min_score is None and not (prefix or deny):
            return NO_FILTER
        allowed_words = None if allow is None else tuple(allow)
        return cls(restrict_vocab, prefix or None, allowed_words, tuple(deny or ()), min_score)

    @property
    def allows_all(self) -> bool:
        """Whether no condition other than `min_score` is set."""
        return self.restrict_vocab is None and self.allow is None and not (self.prefix or self.deny)

    def build_mask(self, vocabulary: VocabularyView) -> np.ndarray:
        """Return bool[row_count], set for the allowed rows of `vocabulary`, or ALLOW_ALL."""
        if self.allows_all:
            return ALLOW_ALL

        def mask_rows(rows: np.ndarray) -> np.ndarray:
            is_listed = np.zeros(vocabulary.row_count, np.bool_)
            is_listed[rows[rows >= 0]] = True
            return is_listed

        denied_rows = np.concatenate([vocabulary.hidden_rows, vocabulary.resolve_rows(self.deny)])
        mask = ~mask_rows(denied_rows)
        if self.restrict_vocab is not None:
            mask &= mask_rows(vocabulary.ranked_rows[: max(0, self.restrict_vocab)])
        if self.prefix:
            mask &= vocabulary.match_prefix(self.prefix)
        if self.allow is not None:
            mask &= mask_rows(vocabulary.resolve_rows(self.allow))
        return mask


NO_FILTER = Filter()
