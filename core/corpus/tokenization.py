"""Tokenizes batches of documents. This step uses no shared state, so it can run in threads."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..documents import Content, Events
from ..settings import Settings
from ..text.encoder import TokenizedBatch, tokenize_batch


class TokenizedDocuments(NamedTuple):
    """A batch of documents whose tokens have no lexicon ids yet."""

    keys: Sequence[int] | None
    document_count: int
    batches: list[TokenizedBatch]
    times: np.ndarray  # int32 per token and per boundary; empty unless the model is time-aware


def tokenize_documents(
    keys: Sequence[int] | None, contents: Sequence[Content], settings: Settings
) -> TokenizedDocuments:
    """Return `contents` tokenized according to `settings`, with their `keys`.

    Raises InvalidInput if a text or a token is not valid Unicode.
    """
    times = np.empty(0, np.int32)
    if settings.architecture == "time-aware":
        contents, times = _sort_events(contents, settings.time_unit)
    return TokenizedDocuments(keys, len(contents), tokenize_batch(contents, settings), times)


def _sort_events(
    documents: Sequence[Content], time_unit: float
) -> tuple[list[list[str]], np.ndarray]:
    """Return the tokens in time order, and their times in `time_unit` since each document began."""
    token_lists, time_lists = [], []
    for document in documents:
        assert isinstance(document, Events)
        # Ties are broken by token, so that the result does not depend on the input order.
        events = sorted(zip(document.times, document.tokens, strict=True))
        token_lists.append([token for _, token in events])
        time_lists.append([(time - events[0][0]) // time_unit for time, _ in events] + [0])
    times = np.fromiter(itertools.chain.from_iterable(time_lists), np.float64)
    return token_lists, np.minimum(times, np.iinfo(np.int32).max).astype(np.int32)
