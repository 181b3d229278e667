"""Collects the words of a vector file, validates its header, and skips invalid words."""

import numpy as np

from ..documents import MAX_TOKEN_BYTES
from ..errors import InvalidInput
from ..imported import ImportedVectors
from ..settings import MAX_VECTOR_SIZE
from ..text.strings import PADDING, select_strings
from .stream import GrowableArray

_MAX_WORDS_PER_NOTE = 5
_MAX_QUOTED_BYTES = 40
_COMPACTION_BLOCK_ROWS = 1 << 12


def quote_bytes(data: bytes) -> str:
    """Return `data` decoded, truncated and quoted for a message."""
    prefix = data[:_MAX_QUOTED_BYTES].decode(errors="replace")
    return repr(prefix + "..." * (len(data) > _MAX_QUOTED_BYTES))


def check_vector_size(vector_size: int) -> None:
    """Raise InvalidInput unless a model supports `vector_size`."""
    if not 1 <= vector_size <= MAX_VECTOR_SIZE:
        raise InvalidInput(
            f"The file's vector_size must be between 1 and {MAX_VECTOR_SIZE}, got {vector_size}."
        )


def check_word_count(declared_count: int, actual_count: int) -> None:
    """Raise InvalidInput unless the header's `declared_count` equals `actual_count`."""
    if declared_count != actual_count:
        raise InvalidInput(
            f"The header declares {declared_count} vectors, but the file has {actual_count}. It "
            "may be truncated. If the first line is a vector, not a header, set format to 'glove'."
        )


class WordCollector:
    """Packed words with their positions in a file, counted in `position_unit` (such as "line")."""

    def __init__(self, position_unit: str) -> None:
        self._position_unit = position_unit
        self._data = GrowableArray(np.uint8)
        self._ends = GrowableArray(np.int64)
        self._positions = GrowableArray(np.int64)

    def __len__(self) -> int:
        return len(self._ends.array)

    @property
    def packed_words(self) -> tuple[np.ndarray, np.ndarray]:
        """The `data` and `ends` of all words, without padding."""
        return self._data.array, self._ends.array

    def append_words(self, data: np.ndarray, ends: np.ndarray, positions: np.ndarray) -> None:
        """Append the packed words in `data` and `ends`, which are at `positions` in the file."""
        self._ends.append(ends + len(self._data.array))
        self._data.append(data)
        self._positions.append(positions)

    def get_word(self, index: int) -> bytes:
        """Return the bytes of word `index`."""
        data, ends = self.packed_words
        return data[ends[index - 1] if index else 0 : ends[index]].tobytes()

    def describe_word(self, index: int) -> str:
        """Return word `index` and its position, as in `'elm' at line 4`."""
        position = self._positions.array[index]
        return f"{quote_bytes(self.get_word(index))} at {self._position_unit} {position}"

    def find_invalid_utf8(self) -> np.ndarray:
        """Return the indices of the words that are not valid UTF-8."""
        data, ends = self.packed_words
        if _is_utf8(np.insert(data, ends, ord("\n")).tobytes()):
            return np.empty(0, np.int64)
        return np.flatnonzero([not _is_utf8(self.get_word(index)) for index in range(len(self))])

    def build_import(
        self, vectors: np.ndarray, invalid_utf8: np.ndarray, counts: np.ndarray | None = None
    ) -> ImportedVectors:
        """Return the valid, distinct words with their `vectors` and `counts`.

        `vectors` is compacted in place. `invalid_utf8` is the result of `find_invalid_utf8`.

        Raises:
            InvalidInput: No valid word remains.
        """
        data, ends = self.packed_words
        lengths = np.diff(ends, prepend=0)
        invalid_length = np.flatnonzero((lengths == 0) | (lengths > MAX_TOKEN_BYTES))
        valid = np.delete(np.arange(len(self)), np.union1d(invalid_utf8, invalid_length))
        words, ids = select_strings(np.append(data, np.frombuffer(PADDING, np.uint8)), ends, valid)
        is_first = np.diff(np.maximum.accumulate(ids), prepend=-1) > 0
        retained = valid[is_first]
        skipped = {
            "duplicate of an earlier word, which was kept": valid[~is_first],
            "not valid UTF-8": invalid_utf8,
            f"empty or over {MAX_TOKEN_BYTES} bytes": np.setdiff1d(invalid_length, invalid_utf8),
        }
        notes = [self._format_note(reason, rows) for reason, rows in skipped.items() if len(rows)]
        if not len(retained):
            raise InvalidInput(" ".join(["The file contains no vectors.", *notes]))
        if len(retained) < len(vectors):
            for start in range(0, len(retained), _COMPACTION_BLOCK_ROWS):
                rows = retained[start : start + _COMPACTION_BLOCK_ROWS]
                vectors[start : start + len(rows)] = vectors[rows]
        counts = None if counts is None else counts[retained]
        return ImportedVectors(words.data, words.ends, vectors[: len(retained)], counts, notes)

    def _format_note(self, reason: str, indices: np.ndarray) -> str:
        examples = ", ".join(map(self.describe_word, indices[:_MAX_WORDS_PER_NOTE]))
        omitted_count = len(indices) - _MAX_WORDS_PER_NOTE
        suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
        return f"Skipped {examples}{suffix}: {reason}."


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
