"""The types of a document's content, and their validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .errors import InvalidInput
from .settings import Settings

MAX_TOKEN_BYTES = 1000
MAX_TIME = 1e15  # float64 represents every integer up to this exactly


@dataclass(frozen=True)
class Events:
    """A document of timestamped tokens, in any order.

    Attributes:
        tokens: The tokens, which are used without tokenization.
        times: The time of each token, in the same unit as the `time_unit` setting.

    Raises:
        InvalidInput: The lengths differ, or a time is not finite or exceeds MAX_TIME in magnitude.
    """

    tokens: Sequence[str]
    times: Sequence[float]

    def __post_init__(self) -> None:
        if len(self.tokens) != len(self.times):
            raise InvalidInput(
                f"A document has {len(self.tokens)} tokens and {len(self.times)} times; "
                "give one time for each token."
            )
        for time in self.times:
            if not (math.isfinite(time) and abs(time) <= MAX_TIME):
                raise InvalidInput(
                    f"times must be between -{MAX_TIME:g} and {MAX_TIME:g}; received {time}."
                )


# Text (str, or UTF-8 bytes) is tokenized. A sequence of tokens is used unchanged.
Content = str | bytes | Sequence[str] | Events


def encode_tokens(tokens: Sequence[str]) -> list[bytes]:
    """Return `tokens` as UTF-8. Raises InvalidInput if one is empty, too long or not Unicode."""
    try:
        encoded = [str.encode(token) for token in tokens]
    except (TypeError, UnicodeEncodeError) as error:
        raise InvalidInput(f"tokens must be strings of valid Unicode: {error}.") from None
    if b"" in encoded:
        raise InvalidInput(f"tokens[{encoded.index(b'')}] is an empty string.")
    max_size = max(map(len, encoded), default=0)
    if max_size > MAX_TOKEN_BYTES:
        raise InvalidInput(f"A token has {max_size} bytes; the limit is {MAX_TOKEN_BYTES}.")
    return encoded


def check_times(contents: Sequence[Content], settings: Settings) -> None:
    """Raise InvalidInput if `settings` are time-aware and a document has no times."""
    if settings.architecture == "time-aware" and not all(isinstance(c, Events) for c in contents):
        raise InvalidInput("A time-aware model requires documents with both tokens and times.")


def check_document(content: Content, settings: Settings) -> None:
    """Raise InvalidInput if `content` is not a valid document for a model with `settings`."""
    if isinstance(content, Events):
        encode_tokens(content.tokens)
    elif settings.architecture == "time-aware":
        check_times([content], settings)
    elif isinstance(content, list | tuple):
        encode_tokens(content)
    elif not isinstance(content, str | bytes):
        type_name = type(content).__name__
        raise InvalidInput(
            f"A document must be text, a token list or Events; received {type_name}."
        )
