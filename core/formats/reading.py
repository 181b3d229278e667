"""Detects the format of a vector file from its first bytes, and dispatches to a reader."""

import codecs
import re
from typing import BinaryIO

from ..errors import InvalidInput
from ..format_names import IMPORT_FORMATS
from ..imported import ImportedVectors
from . import fasttext
from .stream import PushbackStream
from .word2vec_binary import read_binary
from .word2vec_text import MAX_LINE_BYTES, count_trailing_numbers, read_text

_HEADER = re.compile(rb"(\d{1,18})[ \t]+(\d{1,18})[ \t]*(?:\r\n|\r|\n|\Z)")
_FIRST_LINE = re.compile(rb"\s*([^\r\n]*)")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_SAMPLE_BYTES = 1 << 12
_UNSUPPORTED_SIGNATURES = {
    codecs.BOM_UTF16_LE: "UTF-16 text. Save it as UTF-8",
    codecs.BOM_UTF16_BE: "UTF-16 text. Save it as UTF-8",
    b"PK\x03\x04": "a ZIP archive. Extract it first",
    b"\xfd7zXZ": "compressed with xz. Decompress it first",
    b"BZh91AY": "compressed with bzip2. Decompress it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Decompress it first",
    b"\x80": "a Python pickle. Convert it with gensim's save_word2vec_format",
}


def read_vectors(
    file: BinaryIO, format: str | None = None, *, rescale: bool = False
) -> ImportedVectors:
    """Read a vector file in one pass.

    Args:
        file: A binary file or pipe, optionally gzip-compressed.
        format: One of IMPORT_FORMATS, or None to detect it.
        rescale: Scale down a vector with a value beyond MAX_MAGNITUDE instead of rejecting it.
            Used for a model's stored import, which may predate that limit.

    Returns:
        The distinct valid words and their vectors, with notes on the skipped records.

    Raises:
        InvalidInput: `format` is unknown, or the file is unsupported, malformed or empty.
    """
    if format not in (None, *IMPORT_FORMATS):
        raise InvalidInput(f"format must be one of {', '.join(IMPORT_FORMATS)}, got {format!r}.")
    stream = PushbackStream(file).decompress_if_gzip()
    prefix = stream.peek(MAX_LINE_BYTES)
    if format in (None, "fasttext") and prefix.startswith(fasttext.MAGIC):
        return fasttext.read_fasttext(stream, rescale)
    for signature, description in _UNSUPPORTED_SIGNATURES.items():
        if prefix.startswith(signature):
            raise InvalidInput(f"The file is {description}.")

    content = prefix.removeprefix(codecs.BOM_UTF8).lstrip()
    if not content:
        raise InvalidInput("The file contains no vectors.")
    header = None if format == "glove" else _HEADER.match(content)
    body = content[header.end() :] if header else content
    line_number = len((stream.read(len(prefix) - len(body)) + b".").splitlines())
    if header:
        word_count, vector_size = map(int, header.groups())
        if format == "word2vec-binary" or (format is None and _is_binary(body, vector_size)):
            return read_binary(stream, word_count, vector_size, rescale)
        return read_text(stream, word_count, vector_size, line_number, rescale)
    if format == "fasttext":
        raise InvalidInput("format='fasttext' requires a .vec file or a .bin from 2017 or later.")
    if format not in (None, "glove"):
        raise InvalidInput(
            f"format={format!r} requires a header with the word count and the vector size. For a "
            "file without one, set format to 'glove'."
        )
    if not (vector_size := count_trailing_numbers(_get_first_line(body))):
        raise InvalidInput(
            f"Line {line_number} is neither a header of two integers nor a word followed by "
            "space-separated numbers."
        )
    return read_text(stream, None, vector_size, line_number, rescale)


def _get_first_line(text: bytes) -> bytes:
    return _FIRST_LINE.match(text)[1]  # type: ignore[index]


def _is_binary(body: bytes, vector_size: int) -> bool:
    """Text with a malformed first row counts as text, so that its error names the line."""
    if count_trailing_numbers(_get_first_line(body)) >= vector_size:
        return False
    sample = body[:_SAMPLE_BYTES]
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample, final=len(body) == len(sample))
    except UnicodeDecodeError:
        return True
    return bool(_CONTROL_BYTE.search(sample))
