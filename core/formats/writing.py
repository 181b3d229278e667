"""Validates an export request and dispatches to a writer."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from ..errors import InvalidInput
from ..format_names import EXPORT_FORMATS
from ..query.view import ModelView
from ..runtime.jit import kernel
from ..text.strings import get_start_offset
from .projector import write_projector
from .safetensors import write_embedding_layer, write_safetensors
from .synonyms import write_synonyms
from .word2vec_binary import write_binary
from .word2vec_text import write_text

_IS_WHITESPACE = np.isin(np.arange(256), list(b" \t\n\r\v\f"))


def export(
    view: ModelView, format: str, *, limit: int | None = None, k: int = 5, min_score: float = 0.7
) -> Iterator[bytes]:
    """Serialize a snapshot, with words in descending order of count.

    Args:
        view: The snapshot, such as `model.vectors`.
        format: One of EXPORT_FORMATS.
        limit: Export only this many of the most frequent words.
        k: For `synonyms`, the maximum number of synonyms per word.
        min_score: For `synonyms`, the minimum cosine of a synonym.

    Returns:
        An iterator over the chunks of the file.

    Raises:
        InvalidInput: An argument is invalid, or `format` cannot represent a word. This call raises
            it, before any chunk is produced.
    """
    if format not in EXPORT_FORMATS:
        raise InvalidInput(f"format must be one of {', '.join(EXPORT_FORMATS)}, got {format!r}.")
    if k < 1 or (limit is not None and limit < 1):
        raise InvalidInput(f"limit and k must be at least 1, got limit={limit} and k={k}.")
    if format == "embedding-layer":
        if limit is not None:
            raise InvalidInput(f"format='embedding-layer' takes no limit, got limit={limit}.")
        return write_embedding_layer(view)
    rows = view.vocabulary.ranked_rows[:limit]
    match format:
        case "safetensors":
            return write_safetensors(view, rows)
        case "projector":
            return write_projector(view, rows)
        case "synonyms":
            return write_synonyms(view, rows, k, min_score)
    _check_no_whitespace(view, rows, format)
    header = [] if format == "glove" else [b"%d %d\n" % (len(rows), view.vector_size)]
    write_records = write_binary if format == "word2vec-binary" else write_text
    return chain(header, write_records(view, rows))


@kernel
def _find_token_with_whitespace(data: np.ndarray, ends: np.ndarray, token_ids: np.ndarray) -> int:
    """Return the first of the int32 `token_ids` whose packed token has ASCII whitespace, or -1."""
    for token_id in token_ids:
        for offset in range(get_start_offset(ends, token_id), ends[token_id]):
            if _IS_WHITESPACE[data[offset]]:
                return token_id
    return -1


def _check_no_whitespace(view: ModelView, rows: np.ndarray, format: str) -> None:
    lexicon, token_ids = view.vocabulary.lexicon, view.vocabulary.get_token_ids(rows)
    if (token_id := _find_token_with_whitespace(lexicon.data, lexicon.ends, token_ids)) >= 0:
        raise InvalidInput(
            f"The word {lexicon.get_tokens([token_id])[0]!r} contains whitespace, which "
            f"format={format!r} cannot represent. Use safetensors, which supports any word."
        )
