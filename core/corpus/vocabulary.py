"""Token counts, and the words: the tokens that have reached `min_count` and have a row."""

from typing import NamedTuple

import numpy as np

from ..runtime.sparse_set import SparseSet
from ..settings import Settings
from ..state import array_names
from ..state.state import State
from ..state.tracked_array import TrackedArray
from ..text.lexicon import Lexicon
from ..text.strings import select_strings

# A candidate is a token below min_count. Beyond this many, the rarest are pruned.
MAX_CANDIDATE_TOKENS = 2_000_000
_DECAY_STEPS_PER_HALF_LIFE = 8
_MIN_DECAYED_WEIGHT = 0.01  # of an active word


class VocabularyDelta(NamedTuple):
    """The result of `Vocabulary.update_words`."""

    rows: np.ndarray  # int64: the words whose counts were updated
    old_weights: np.ndarray  # float64, parallel to `rows`
    first_new_row: int  # this row and all later ones were created by the update
    activated_rows: np.ndarray  # the words whose count went from zero to positive
    is_decayed: bool  # whether half-life decay changed every weight

    @classmethod
    def create_empty(cls, word_count: int) -> VocabularyDelta:
        """Return a delta that changes nothing in a vocabulary of `word_count` rows."""
        no_rows = np.empty(0, np.int64)
        return cls(no_rows, np.empty(0), word_count, no_rows, is_decayed=False)


class Vocabulary:
    """Its length is the row count. A word below `min_count` keeps its row, but is inactive.

    Attributes:
        lexicon: The id of each token.
        token_count: int64 per token: its occurrences in the active documents.
        token_row: int32 per token: its word row, or -1.
        dirty_tokens: The tokens whose counts changed since the last `update_words`.
        token: int32 per word: its token id.
        count: int64 per word: its token's count, or 0 if it is inactive.
        weight: float64 per word: its count after `half_life` decay.
        inverse_sqrt_weight: float32 per word, or 0 if it is inactive. Not stored.
    """

    def __init__(self, state: State, settings: Settings) -> None:
        self._state, self._settings, self._metadata = state, settings, state.metadata
        self._bytes = state.declare_array(array_names.TOKEN_BYTES, np.uint8)
        self._ends = state.declare_array(array_names.TOKEN_ENDS, np.int64)
        self.lexicon = Lexicon(self._bytes, self._ends)
        self.token_count = state.declare_array(array_names.TOKEN_COUNTS, np.int64)
        self.token_row = state.declare_array(array_names.TOKEN_ROWS, np.int32, fill=-1)
        self.dirty_tokens = SparseSet.create_empty(len(self.lexicon))
        self.token = state.declare_array(array_names.WORD_TOKENS, np.int32)
        self.count = state.declare_array(array_names.WORD_COUNTS, np.int64)
        self.weight = state.declare_array(array_names.WORD_WEIGHTS, np.float64)
        self.inverse_sqrt_weight = TrackedArray(np.float32)
        self.inverse_sqrt_weight.append(_compute_inverse_sqrt(self.weight.array))

    def __len__(self) -> int:
        return len(self.token)

    @property
    def total_weight(self) -> float:
        """The sum of `weight`, clamped because rounding errors can make it negative."""
        return max(float(self._metadata.total_weight), 0.0)

    @property
    def needs_pruning(self) -> bool:
        """Whether there are more than MAX_CANDIDATE_TOKENS candidates."""
        candidate_count = len(self.lexicon) - len(self) - self._metadata.promotable_count
        return candidate_count > MAX_CANDIDATE_TOKENS

    def get_words(self, rows: np.ndarray) -> list[str]:
        """Return the word of each of `rows`."""
        return self.lexicon.get_tokens(self.token.array[rows])

    def grow_token_arrays(self) -> None:
        """Extend the per-token arrays to the size of `lexicon`."""
        self.token_count.grow(len(self.lexicon))
        self.token_row.grow(len(self.lexicon))
        self.dirty_tokens = self.dirty_tokens.ensure_capacity(len(self.lexicon))

    def add_counts(self, tokens: np.ndarray, counts: np.ndarray) -> None:
        """Add `counts`, which may be negative, to the distinct `tokens`. Totals clamp at 0."""
        self.grow_token_arrays()
        self.token_count.array[tokens] = np.maximum(self.token_count.array[tokens] + counts, 0)
        self.dirty_tokens.add_items(tokens)

    def import_words(self, data: np.ndarray, ends: np.ndarray, counts: np.ndarray) -> None:
        """Fill an empty vocabulary with the distinct packed strings `data` and `ends`, in order."""
        self.lexicon.append_packed(data[: ends[-1]], ends)
        self.add_counts(np.arange(len(ends)), counts)
        self._add_rows(np.arange(len(ends)))
        self.update_words(0)

    def update_words(self, added_token_count: int) -> VocabularyDelta:
        """Apply the counts of `dirty_tokens` to the words, and return what changed.

        `added_token_count` is the size of the update, by which half-life decay advances.
        """
        tokens = self.dirty_tokens.pop_items()
        self.token_count.mark_dirty(tokens)
        counts = self.token_count.array[tokens]
        counts[counts < self._settings.min_count] = 0
        first_new_row = len(self)
        is_new = (counts > 0) & (self.token_row.array[tokens] < 0)
        if is_new.any():
            self._add_rows(tokens[is_new][np.argsort(-counts[is_new], kind="stable")])
        rows = self.token_row.array[tokens].astype(np.int64)
        rows, counts = rows[rows >= 0], counts[rows >= 0]

        is_decayed = self._decay_weights(added_token_count)
        old_counts, old_weights = self.count.array[rows], self.weight.array[rows]
        # The age of withdrawn occurrences is unknown, so a weight decreases proportionally.
        scaled_weights = old_weights / np.maximum(old_counts, 1) * counts
        added_weights = (counts - old_counts) * self._compute_mean_decay(added_token_count)
        weights = np.where(counts >= old_counts, old_weights + added_weights, scaled_weights)
        self.count.write(rows, counts)
        self.weight.write(rows, weights)
        self.inverse_sqrt_weight.array[rows] = _compute_inverse_sqrt(weights)
        self._metadata.word_count += int(np.count_nonzero(counts) - np.count_nonzero(old_counts))
        self._metadata.total_weight += float((weights - old_weights).sum())
        activated_rows = rows[(old_counts == 0) & (counts > 0)]
        return VocabularyDelta(rows, old_weights, first_new_row, activated_rows, is_decayed)

    def prune_rare_tokens(self, protected_tokens: np.ndarray) -> np.ndarray:
        """Drop the rarest candidates, other than `protected_tokens`, down to half of the limit.

        Returns the int32 new id of each old token id, or -1 for a pruned token.
        """
        counts, is_candidate = self.token_count.array, self.token_row.array < 0
        is_promotable = is_candidate & (counts >= self._settings.min_count)
        self._metadata.promotable_count = int(is_promotable.sum())
        is_candidate &= ~is_promotable  # the next `update_words` assigns their rows
        is_candidate[protected_tokens] = False
        candidates = np.flatnonzero(is_candidate)
        prune_count = max(0, len(candidates) - MAX_CANDIDATE_TOKENS // 2)
        is_kept = np.ones(len(counts), bool)
        is_kept[candidates[np.argsort(counts[candidates], kind="stable")[:prune_count]]] = False
        kept_tokens = np.flatnonzero(is_kept)
        id_map = np.where(is_kept, is_kept.cumsum() - 1, -1).astype(np.int32)

        strings, _ = select_strings(self.lexicon.data, self.lexicon.ends, kept_tokens)
        self._bytes.replace(strings.data)
        self._ends.replace(strings.ends)
        self.lexicon.rebuild_index()
        self.token_count.replace(counts[kept_tokens])
        self.token_row.replace(self.token_row.array[kept_tokens])
        self.token.replace(id_map[self.token.array])
        dirty_tokens = id_map[self.dirty_tokens.pop_items()]
        self.dirty_tokens.add_items(dirty_tokens[dirty_tokens >= 0])
        self._state.reset_readers()
        return id_map

    def _add_rows(self, tokens: np.ndarray) -> None:
        self.token_row.write(tokens, np.arange(len(self), len(self) + len(tokens)))
        self.token.append(tokens)
        for array in (self.count, self.weight, self.inverse_sqrt_weight):
            array.grow(len(self))

    def _compute_mean_decay(self, token_count: int) -> float:
        """Return the mean decay factor of a batch of `token_count` tokens, at the batch's end."""
        exponent = token_count / (self._settings.half_life or np.inf) * np.log(2)
        return float(-np.expm1(-exponent) / exponent) if exponent else 1.0

    def _decay_weights(self, token_count: int) -> bool:
        """Advance the decay by `token_count` tokens. Return whether the weights were updated."""
        half_life, metadata = self._settings.half_life, self._metadata
        if not half_life:
            return False
        metadata.tokens_since_decay += token_count
        if metadata.tokens_since_decay * _DECAY_STEPS_PER_HALF_LIFE < half_life:
            return False
        weights = self.weight.array
        weights *= 0.5 ** (metadata.tokens_since_decay / half_life)
        np.maximum(weights, _MIN_DECAYED_WEIGHT * (self.count.array > 0), out=weights)
        self.weight.mark_all_dirty()
        self.inverse_sqrt_weight.array[:] = _compute_inverse_sqrt(weights)
        metadata.tokens_since_decay, metadata.total_weight = 0, float(weights.sum())
        return True


def _compute_inverse_sqrt(weights: np.ndarray) -> np.ndarray:
    return np.where(weights > 0, 1 / np.sqrt(np.maximum(weights, 1e-30)), 0)
