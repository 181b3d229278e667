"""Converts documents to token ids."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..documents import Content, Events, encode_tokens
from ..settings import Settings
from .lexicon import Lexicon
from .strings import ABSENT, PADDING, pack_strings
from .tokenizer import BOUNDARY, scan_texts

__all__ = ["BOUNDARY", "UNKNOWN", "TokenizedBatch", "encode_batches", "tokenize_batch"]

UNKNOWN = -2


class TokenizedBatch(NamedTuple):
    """Consecutive documents, as indices into their own packed tokens."""

    local_ids: np.ndarray  # int32: an index into `ends` per token, and BOUNDARY per document
    data: np.ndarray
    ends: np.ndarray


def tokenize_batch(contents: Sequence[Content], settings: Settings) -> list[TokenizedBatch]:
    """Return one batch per run of texts or of token lists in `contents`. Thread-safe.

    Raises:
        InvalidInput: A text or a token is not valid Unicode.
    """
    runs = itertools.groupby(contents, lambda content: isinstance(content, str | bytes))
    return [
        _tokenize_texts(list(run), settings) if is_text else _pack_token_lists(list(run))
        for is_text, run in runs
    ]


def encode_batches(
    batches: Sequence[TokenizedBatch], lexicon: Lexicon, add_missing: bool = False
) -> np.ndarray:
    """Return the int32 `lexicon` ids of the tokens of `batches`, with BOUNDARY after each document.

    A token that is not in `lexicon` is added if `add_missing` is set, and is UNKNOWN otherwise.
    """
    parts = [np.empty(0, np.int32)]
    for local_ids, data, ends in batches:
        ids = lexicon.find_packed(data, ends, add_missing)
        ids[ids == ABSENT] = UNKNOWN
        # BOUNDARY is -1, so it indexes the appended element.
        parts.append(np.append(ids, np.int32(BOUNDARY))[local_ids])
    return parts[1] if len(parts) == 2 else np.concatenate(parts)


def _tokenize_texts(texts: list, settings: Settings) -> TokenizedBatch:
    local_ids, words = scan_texts(texts, settings)
    lines = words.encode()
    newline_offsets = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
    data = np.frombuffer(bytearray(lines.replace(b"\n", b"") + PADDING), np.uint8)
    return TokenizedBatch(local_ids, data, newline_offsets - np.arange(len(newline_offsets)))


def _pack_token_lists(documents: list) -> TokenizedBatch:
    token_lists = [item.tokens if isinstance(item, Events) else item for item in documents]
    tokens = list(itertools.chain.from_iterable(token_lists))
    token_to_id = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    local_ids = np.fromiter(map(token_to_id.__getitem__, tokens), np.int32, len(tokens))
    local_ids = np.insert(local_ids, np.cumsum([len(item) for item in token_lists]), BOUNDARY)
    return TokenizedBatch(local_ids, *pack_strings(encode_tokens(list(token_to_id))))
