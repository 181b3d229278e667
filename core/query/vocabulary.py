"""The vocabulary of one model version: maps words to rows and back."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from ..errors import UnknownWord
from ..index.array_utils import contains_value
from ..index.versioned_array import Arena, VersionedArray, get_scalar
from ..runtime.jit import kernel
from ..settings import Settings
from ..state import array_names
from ..state.delta import StateDelta
from ..text.lexicon import Lexicon
from ..text.strings import get_start_offset
from ..text.tokenizer import normalize_word, split
from .spelling import compute_edit_distances, match_prefix

VOCABULARY_DTYPES = {
    array_names.TOKEN_COUNTS: np.int64,
    array_names.TOKEN_ROWS: np.int32,
    array_names.WORD_TOKENS: np.int32,
    array_names.WORD_COUNTS: np.int64,
}
_MAX_SUGGESTIONS = 3
_MAX_SUGGESTION_BYTES = 100  # Bounds the quadratic cost of an edit distance.
_lexicon_lock = threading.Lock()


@kernel
def _find_served_rows(
    token_ids: np.ndarray,
    token_count: int,
    token_rows: Arena,
    slot_count: int,
    hidden_rows: np.ndarray,
) -> np.ndarray:
    """Return the int64 row of each of the int32 `token_ids`, or -1 if it is not served."""
    rows = np.empty(len(token_ids), np.int64)
    for i, token_id in enumerate(token_ids):
        rows[i] = -1
        if 0 <= token_id < token_count:
            row = get_scalar(token_rows, slot_count, token_id)
            rows[i] = -1 if contains_value(hidden_rows, row) else row
    return rows


@kernel
def _join_words(
    data: np.ndarray, ends: np.ndarray, row_tokens: Arena, slot_count: int, rows: np.ndarray
) -> np.ndarray:
    """Return the words of the int64 `rows` as uint8, each followed by 0xFF (invalid in UTF-8)."""
    size = len(rows)
    for row in rows:
        token_id = get_scalar(row_tokens, slot_count, row)
        size += ends[token_id] - get_start_offset(ends, token_id)
    output, offset = np.empty(size, np.uint8), 0
    for row in rows:
        token_id = get_scalar(row_tokens, slot_count, row)
        for source_offset in range(get_start_offset(ends, token_id), ends[token_id]):
            output[offset] = data[source_offset]
            offset += 1
        output[offset] = 0xFF
        offset += 1
    return output


def _encode_utf8(text: str) -> np.ndarray:
    return np.frombuffer(bytearray(text.encode(errors="surrogatepass")), np.uint8)


class VocabularyView:
    """Versions share one append-only lexicon, and each reads only its own prefix of it.

    A row is served if its count is positive. `hidden_rows` lists the others, in ascending order.
    """

    def __init__(
        self,
        settings: Settings,
        arrays: Mapping[str, VersionedArray],
        changes: StateDelta,
        parent: VocabularyView | None,
    ) -> None:
        self._settings = settings
        self._token_counts, self._token_rows = (
            arrays[array_names.TOKEN_COUNTS],
            arrays[array_names.TOKEN_ROWS],
        )
        self._row_tokens, self._row_counts = (
            arrays[array_names.WORD_TOKENS],
            arrays[array_names.WORD_COUNTS],
        )
        self.row_count = len(self._row_tokens)
        self.lexicon: Lexicon = self._extend_lexicon(changes, parent)
        self.hidden_rows: np.ndarray = self._find_hidden_rows(changes, parent)

    @staticmethod
    def _extend_lexicon(changes: StateDelta, parent: VocabularyView | None) -> Lexicon:
        data, ends = (
            changes.arrays.get(array_names.TOKEN_BYTES),
            changes.arrays.get(array_names.TOKEN_ENDS),
        )
        if data is None or ends is None:
            return Lexicon.create_empty() if parent is None else parent.lexicon
        if parent is None:
            return Lexicon(data.values, ends.values)
        lexicon, token_count = parent.lexicon, len(parent._token_rows)
        byte_count = int(lexicon.ends[token_count - 1]) if token_count else 0
        new_data = data.values[len(data.values) - (data.length - byte_count) :]
        new_ends = ends.values[len(ends.values) - (ends.length - token_count) :]
        with _lexicon_lock:
            if len(lexicon) != token_count:  # A sibling version has already extended it.
                lexicon = Lexicon(lexicon.data[:byte_count], lexicon.ends[:token_count])
            lexicon.append_packed(new_data, new_ends)
        return lexicon

    def _find_hidden_rows(self, changes: StateDelta, parent: VocabularyView | None) -> np.ndarray:
        patch = changes.arrays.get(array_names.WORD_COUNTS)
        if parent is not None and patch is None:
            return parent.hidden_rows
        if parent is None or patch is None or patch.rows is None:
            return np.flatnonzero(self._row_counts.to_numpy() == 0)
        inherited, zeroed = parent.hidden_rows, patch.rows[patch.values == 0]
        if not len(zeroed) and not len(inherited):
            return inherited
        return np.union1d(inherited[~np.isin(inherited, patch.rows)], zeroed)

    def __len__(self) -> int:
        return self.row_count - len(self.hidden_rows)

    @cached_property
    def all_counts(self) -> np.ndarray:
        """The count of every row."""
        return self._row_counts.to_numpy()

    @cached_property
    def ranked_rows(self) -> np.ndarray:
        """The served rows, by descending count."""
        return np.argsort(-self.all_counts, kind="stable")[: len(self)]

    @cached_property
    def _all_token_ids(self) -> np.ndarray:
        return np.array(self._row_tokens.to_numpy())

    def find_rows(self, words: Sequence[str]) -> np.ndarray:
        """Return the row of each of `words` by exact match, or -1 if it is not served."""
        return self._find_token_rows(self.lexicon.find_tokens(words))

    def find_packed_rows(self, data: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the row of each padded, packed word, or -1 if it is not served."""
        return self._find_token_rows(self.lexicon.find_packed(data, ends))

    def _find_token_rows(self, token_ids: np.ndarray) -> np.ndarray:
        rows = self._token_rows
        return _find_served_rows(
            token_ids, len(rows), rows.arena, rows.slot_count, self.hidden_rows
        )

    def resolve_rows(self, words: Sequence[str]) -> np.ndarray:
        """Return the row of each of `words`, or else of its first served variant, or else -1."""
        rows = self.find_rows(words)
        if -1 in rows.tolist():
            missing = np.flatnonzero(rows < 0).tolist()
            variants = [(i, word) for i in missing for word in self._generate_variants(words[i])]
            variant_rows = self.find_rows([word for _, word in variants])
            # Reversed, so that the first variant takes precedence.
            for index in np.flatnonzero(variant_rows >= 0)[::-1].tolist():
                rows[variants[index][0]] = variant_rows[index]
        return rows

    def _generate_variants(self, word: str) -> Iterator[str]:
        normalized = normalize_word(word, self._settings)
        yield normalized
        if " " in word:  # Imported vectors can contain phrases even if `phrases` is off.
            yield from (word.strip(), normalized.strip())
            yield from ("_".join(word.split()), "_".join(normalized.split()))
            if self._settings.phrases:
                yield "_".join(split(word, self._settings))

    def get_words(self, rows: np.ndarray) -> list[str]:
        """Return the word of each of `rows`."""
        tokens, lexicon, rows = self._row_tokens, self.lexicon, np.ascontiguousarray(rows, np.int64)
        joined = _join_words(lexicon.data, lexicon.ends, tokens.arena, tokens.slot_count, rows)
        return str(joined, "utf-8", "surrogateescape").split("\udcff")[:-1]

    def get_token_ids(self, rows: np.ndarray) -> np.ndarray:
        """Return the id in `lexicon` of each of `rows`."""
        return self._row_tokens.take_rows(rows)

    def get_counts(self, rows: np.ndarray) -> np.ndarray:
        """Return the occurrence count of each of `rows`."""
        return self._row_counts.take_rows(rows)

    def match_prefix(self, prefix: str) -> np.ndarray:
        """Return bool[row_count]: whether each word starts with `prefix` or its normal form."""
        data, ends = self.lexicon.data, self.lexicon.ends
        matches = np.zeros(self.row_count, np.bool_)
        for variant in {prefix, normalize_word(prefix, self._settings).replace(" ", "_")}:
            matches |= match_prefix(data, ends, self._all_token_ids, _encode_utf8(variant))
        return matches

    def build_unknown_word_error(self, word: str) -> UnknownWord:
        """Return the error for the unserved `word`, with its count and spelling suggestions."""
        token_ids = self.lexicon.find_tokens([word, *self._generate_variants(word)])
        token_ids = token_ids[(token_ids >= 0) & (token_ids < len(self._token_rows))]
        count = int(self._token_counts.take_rows(token_ids).max(initial=0))
        min_count, suggestions = self._settings.min_count, self._suggest_words(word)
        return UnknownWord(word, count if count < min_count else 0, min_count, suggestions)

    def _suggest_words(self, word: str) -> list[str]:
        """Return served words within 1 or 2 edits of `word`, by distance and then by count."""
        normalized = normalize_word(word, self._settings)
        encoded, max_distance = _encode_utf8(normalized), 1 if len(normalized) < 5 else 2
        if not 0 < len(encoded) <= _MAX_SUGGESTION_BYTES:
            return []
        data, ends = self.lexicon.data, self.lexicon.ends
        distances = compute_edit_distances(data, ends, self._all_token_ids, encoded, max_distance)
        distances[self.hidden_rows] = max_distance + 1
        rows = np.flatnonzero(distances <= max_distance)
        order = np.lexsort((-self.get_counts(rows), distances[rows]))
        return self.get_words(rows[order[:_MAX_SUGGESTIONS]])
