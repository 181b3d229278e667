"""Parses a body of text, NDJSON or JSON into batches of documents."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from email.message import Message
from functools import lru_cache, partial
from itertools import filterfalse, starmap
from typing import IO, Literal

import msgspec

from wordgraft.core.errors import InvalidInput

from ..schemas.records import Document
from ..schemas.uploads import PostedDocument, PostedDocuments, convert_document
from ..schemas.validation import describe_unknown_name
from . import limits
from .bodies import check_size, peek_bytes
from .errors import PayloadTooLarge, UnsupportedMediaType
from .json_scanner import JsonScanner

DocumentBatch = Sequence[Document | bytes]
BodyFormat = Literal["text", "ndjson", "json", "unspecified"]

CHUNK_BYTES = limits.MIB
_JSON_BATCH_SIZE = 2000
_FORMAT_BY_MEDIA_TYPE: dict[str, BodyFormat] = {
    "text/plain": "text",
    "application/x-ndjson": "ndjson",
    "application/ndjson": "ndjson",
    "application/jsonl": "ndjson",
    "application/json": "json",
    "application/x-www-form-urlencoded": "unspecified",  # the default of `curl -d`
    "": "unspecified",
}
_CONTENT_TYPE_HINT = (
    "Set Content-Type to text/plain (one document per line), application/x-ndjson or "
    "application/json. With curl, send files with --data-binary, since -d strips newlines."
)
_CHARSET_HINT = "Specify its charset, as in 'Content-Type: text/plain; charset=windows-1252'."
# These Python codecs are not character sets, and some take quadratic time.
_DENIED_CODECS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "utf-7"}
_BODY_PREFIX = b'{"documents":['
_DOCUMENTS_DEPTH = 2
_DOCUMENT_START = re.compile(rb"\s*[^\s\]]")
_DOCUMENT_INDEX = re.compile(r"(?<=documents\[)\d{1,18}(?=])")
_BYTE_OFFSET = re.compile(r"(?<=\(byte )\d{1,18}(?=\))")
_UNKNOWN_FIELD = re.compile(
    r"Object contains unknown field `(?P<name>.*?)`(?: - at `\$\.(?P<path>[^`]*)`)?", re.DOTALL
)

_decode_body = msgspec.json.Decoder(PostedDocuments).decode
_decode_line = msgspec.json.Decoder(str | PostedDocument).decode


@lru_cache(maxsize=32)
def parse_content_type(header: str) -> tuple[BodyFormat, str]:
    """Return the body format and codec name of a Content-Type. Raises UnsupportedMediaType."""
    body_format = _FORMAT_BY_MEDIA_TYPE.get(header.partition(";")[0].strip().lower())
    if body_format is None:
        raise UnsupportedMediaType(f"Content-Type {header!r} is unsupported. {_CONTENT_TYPE_HINT}")
    message = Message()
    message["content-type"] = header
    try:
        charset = message.get_content_charset() or "utf-8"
        io.TextIOWrapper(io.BytesIO(), charset)  # rejects non-text codecs, such as zlib
        codec = codecs.lookup(charset).name
    except LookupError, ValueError, TypeError:
        codec = "undefined"
    if codec in _DENIED_CODECS:
        raise UnsupportedMediaType(f"The charset is unknown in Content-Type {header!r}. Use UTF-8.")
    return body_format, codec


def read_documents(
    body: IO[bytes], body_format: BodyFormat, codec: str, max_line_bytes: int
) -> Iterator[DocumentBatch]:
    """Return an iterator of the documents in `body`, which raises InvalidInput or ApiError.

    It yields an empty batch for each CHUNK_BYTES that it reads while buffering a long document.
    """
    if body_format == "unspecified":
        prefix = peek_bytes(body, 100).removeprefix(codecs.BOM_UTF8)
        if not prefix.lstrip().startswith(b"{"):
            raise UnsupportedMediaType(_CONTENT_TYPE_HINT)
    chunks = _read_utf8_chunks(body, codec)
    if body_format == "text":
        return starmap(_parse_text_lines, _split_lines(chunks, max_line_bytes))
    if body_format == "ndjson":
        return starmap(_parse_ndjson_lines, _split_lines(chunks, max_line_bytes))
    return _parse_json_chunks(chunks)


def _read_utf8_chunks(body: IO[bytes], codec: str) -> Iterator[bytes]:
    """Transcode `body` from `codec`, without its BOM. UTF-8 input is not validated here."""
    chunks = iter(partial(body.read, CHUNK_BYTES), b"")
    if codec == "utf-8":
        prefix = peek_bytes(body, len(codecs.BOM_UTF8))
        # ASCII text in UTF-16 is also valid UTF-8, and would be decoded incorrectly.
        if b"\0" in prefix[:2]:
            raise InvalidInput(f"The body appears to be UTF-16, not UTF-8. {_CHARSET_HINT}")
        body.seek(len(prefix) if prefix == codecs.BOM_UTF8 else 0)
        yield from chunks
        return
    try:
        texts = codecs.iterdecode(chunks, codec)
        yield next(texts, "").removeprefix("\ufeff").encode()
        yield from map(str.encode, texts)
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise InvalidInput(f"The body is not valid {codec}: {reason}. {_CHARSET_HINT}") from None


def _split_lines(chunks: Iterator[bytes], max_line_bytes: int) -> Iterator[tuple[list[bytes], int]]:
    """Yield the lines that end in each chunk, with the line number of the first."""
    line_number, follows_cr = 1, False
    fragments: list[bytes] = []  # of a line that spans chunks
    for chunk in chunks:
        # A CRLF that spans two chunks is one line terminator.
        chunk, follows_cr = chunk.removeprefix(b"\n" * follows_cr), chunk.endswith(b"\r")
        lines = chunk.splitlines()
        remainder = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if lines:
            lines[0], fragments = b"".join([*fragments, lines[0]]), []
        fragments.append(remainder)
        line_bytes = max(sum(map(len, fragments)), max(map(len, lines), default=0))
        check_size("A line", line_bytes, max_line_bytes, "Send one document per line.")
        yield lines, line_number
        line_number += len(lines)
    if last_line := b"".join(fragments):
        yield [last_line], line_number


def _parse_text_lines(lines: list[bytes], first_line_number: int) -> DocumentBatch:
    try:
        # Only non-ASCII lines need validation, and these loops run in C.
        deque(map(bytes.decode, filterfalse(bytes.isascii, lines)), maxlen=0)
    except UnicodeDecodeError as error:
        line_number = first_line_number + lines.index(error.object)
        raise InvalidInput(f"Line {line_number} is not valid UTF-8. {_CHARSET_HINT}") from None
    return list(filter(bytes.strip, lines))


def _parse_ndjson_lines(lines: list[bytes], first_line_number: int) -> DocumentBatch:
    documents = []
    for line_number, line in enumerate(lines, first_line_number):
        if line.strip():
            _check_value_count(line, "Line {}", line_number)
            try:
                documents.append(convert_document(_decode_line(line)))
            except ValueError as error:
                reason = _describe_decode_error(error, PostedDocument)
                raise InvalidInput(f"Line {line_number}: {reason}") from None
    return documents


def _check_value_count(text: bytes, location_format: str, position: int) -> None:
    """Raise PayloadTooLarge before a document with over MAX_DOCUMENT_VALUES values is decoded."""
    if len(text) <= 2 * limits.MAX_DOCUMENT_VALUES:
        return
    scanner, comma_count = JsonScanner(), 0
    for offset in range(0, len(text), CHUNK_BYTES):
        offsets, _ = scanner.find_commas(text[offset : offset + CHUNK_BYTES])
        comma_count += len(offsets)
        if comma_count >= limits.MAX_DOCUMENT_VALUES:
            location = location_format.format(position)
            message = f"{location} has over {limits.MAX_DOCUMENT_VALUES:,} tokens and times."
            raise PayloadTooLarge(f"{message} Split it into several documents.")


def _split_json_body(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, int] | None]:
    """Split `{"documents": [...]}` between documents into bodies of the same form.

    Yields each body with the shift from its byte offsets to the original's, and None for each
    chunk in which no document ends. A body of one chunk is not scanned.
    """
    scanner, pending, shift, chunk_offset = JsonScanner(), list[bytes](), 0, 0
    chunk = next(chunks, b"")
    for next_chunk in chunks:
        offsets, depths = scanner.find_commas(chunk)
        separators = offsets[depths == _DOCUMENTS_DEPTH]
        # A possible trailing comma remains in its part, so that the decoder rejects it.
        splits = [int(i) for i in separators[-2:] if _DOCUMENT_START.match(chunk, i + 1)]
        if splits:
            text = b"".join([*pending, chunk[: splits[-1]], b"]}"])
            pending = [_BODY_PREFIX, chunk[splits[-1] + 1 :]]
            yield text, shift
            shift = chunk_offset + splits[-1] + 1 - len(_BODY_PREFIX)
        else:
            pending.append(chunk)
            yield None
        chunk, chunk_offset = next_chunk, chunk_offset + len(chunk)
    text, pending = b"".join([*pending, chunk]), []
    yield text, shift


def _parse_json_chunks(chunks: Iterator[bytes]) -> Iterator[DocumentBatch]:
    index = 0
    for part in _split_json_body(chunks):
        documents = []
        for item in _decode_json_part(*part, index) if part else ():
            try:
                documents.append(convert_document(item))
            except InvalidInput as error:
                raise InvalidInput(f"documents[{index}]: {error}") from None
            index += 1
            if len(documents) == _JSON_BATCH_SIZE:
                yield documents
                documents = []
        yield documents


def _decode_json_part(text: bytes, byte_shift: int, first_index: int) -> list[str | PostedDocument]:
    _check_value_count(text, "documents[{}]", first_index)
    try:
        return _decode_body(text).documents
    except ValueError as error:
        reason = _describe_decode_error(error, PostedDocuments)
    # msgspec reports positions within the part.
    reason = _DOCUMENT_INDEX.sub(lambda match: str(first_index + int(match[0])), reason)
    reason = _BYTE_OFFSET.sub(lambda match: str(byte_shift + int(match[0])), reason)
    raise InvalidInput(f'The body must be JSON, as {{"documents": [...]}}. {reason}')


def _describe_decode_error(error: ValueError, root_type: type[msgspec.Struct]) -> str:
    if "UTF-8" in str(error).upper():
        return f"A string is not valid UTF-8. {_CHARSET_HINT}"
    if match := _UNKNOWN_FIELD.fullmatch(str(error)):
        struct = PostedDocument if match["path"] else root_type
        path = f"{match['path']}: " if match["path"] else ""
        return path + describe_unknown_name("field", match["name"], struct.__struct_fields__)
    return f"{str(error).rstrip('.')}."
