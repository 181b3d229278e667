"""The core's exceptions. Each `code` is part of the API, and must not change with its class."""

from collections.abc import Sequence


class WordgraftError(Exception):
    """The base class of all exceptions that Wordgraft defines."""

    code = "error"


class InvalidInput(WordgraftError, ValueError):
    """An argument, a document or a file failed validation."""

    code = "invalid_input"


class TrainingDiverged(WordgraftError):
    """Training produced weights that are not finite."""

    code = "diverged"


class CorruptData(WordgraftError):
    """Stored data is truncated or has a checksum mismatch."""

    code = "damaged"


class UnsupportedFormat(WordgraftError):
    """Stored data was written by a later release."""

    code = "newer_format"


class UnknownWord(WordgraftError, KeyError):
    """A word has no vector.

    Attributes:
        word: The word that was requested.
        count: Its occurrences so far, if it is below `min_count`; otherwise 0.
        min_count: The model's `min_count` setting.
        suggestions: Words of the vocabulary with a similar spelling.
    """

    code = "unknown_word"

    def __init__(
        self, word: str, count: int = 0, min_count: int = 0, suggestions: Sequence[str] = ()
    ) -> None:
        super().__init__(word)
        self.word, self.count, self.min_count = word, count, min_count
        self.suggestions = suggestions

    def describe(self, reveal_count: bool = True) -> str:
        """Return the message. `reveal_count=False` omits `count`, which discloses rare text."""
        message = f"{self.word!r} is not in the vocabulary"
        if self.count and reveal_count:
            unit = "time" if self.count == 1 else "times"
            return f"{message}: seen {self.count} {unit}, needs {self.min_count}."
        if self.suggestions:
            return f"{message}. Did you mean {', '.join(map(repr, self.suggestions))}?"
        return f"{message}. Post text that uses it."

    def __str__(self) -> str:
        return self.describe()
