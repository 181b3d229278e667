"""The Embedding Projector's format: a ZIP archive of vectors.tsv and metadata.tsv."""

import re
from collections.abc import Iterator

import numpy as np

from ..query.view import ModelView
from ..runtime.zip_stream import stream_zip
from .blocks import iter_row_blocks
from .word2vec_text import write_text

# Control characters, line separators and bidirectional overrides.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A spreadsheet would parse these as a formula (ASCII or full-width) or a multiline quoted field.
_UNSAFE_PREFIX = re.compile(r'\s*[=+\-@"\uff1d\uff0b\uff0d\uff20]')


def write_projector(view: ModelView, rows: np.ndarray) -> Iterator[bytes]:
    """Yield an archive with the vectors and labels of `rows`."""
    members = {
        "vectors.tsv": write_text(view, rows, include_words=False),
        "metadata.tsv": _write_metadata(view, rows),
    }
    return stream_zip(members.items(), compress=True)


def _write_metadata(view: ModelView, rows: np.ndarray) -> Iterator[bytes]:
    """Yield a header, then exactly one line for each of `rows`."""
    yield b"word\tcount\n"
    for block in iter_row_blocks(rows, view.vector_size):
        pairs = zip(view.get_words(block), view.get_counts(block).tolist(), strict=True)
        yield "".join(f"{_escape_label(word)}\t{count}\n" for word, count in pairs).encode()


def _escape_label(word: str) -> str:
    if word.isalnum():
        return word
    label = _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), word)
    return f"'{label}" if _UNSAFE_PREFIX.match(label) else label
