"""Lines of a word and its values: word2vec's text format, fastText's .vec, and GloVe."""

from collections.abc import Iterator

import numpy as np

from ..errors import InvalidInput
from ..imported import ImportedVectors
from ..query.view import ModelView
from ..runtime.jit import inline_kernel, kernel
from ..runtime.threads import map_parallel, partition_range
from .blocks import NEWLINE, SPACE, TAB, count_word_bytes, iter_row_blocks, write_word
from .decimals import MAX_FORMATTED_BYTES, format_float, parse_float
from .records import WordCollector, check_vector_size, check_word_count, quote_bytes
from .stream import CHUNK_BYTES, GrowableArray, PushbackStream
from .value_range import enforce_value_range

MAX_LINE_BYTES = 1 << 20
# The original word2vec truncates long words, even within a character. Invalid UTF-8 in a shorter
# word indicates another encoding.
_MIN_TRUNCATED_WORD_BYTES = 40
_MIN_ELEMENTS_PER_THREAD = 1 << 15


@inline_kernel
def _is_blank(byte: int) -> bool:
    return byte == SPACE or byte == TAB  # noqa: SIM109


@inline_kernel
def _skip_blanks(text: np.ndarray, offset: int) -> int:
    while _is_blank(text[np.uint64(offset)]):
        offset += 1
    return offset


@inline_kernel
def _find_field_end(text: np.ndarray, offset: int) -> int:
    while not _is_blank(text[offset]) and text[offset] != NEWLINE:
        offset += 1
    return offset


@inline_kernel
def _parse_row(text: np.ndarray, offset: int, row: np.ndarray) -> int:
    """Parse exactly `len(row)` finite numbers into `row`. Return the newline's offset, or -1."""
    for j in range(len(row)):
        value, offset = parse_float(text, _skip_blanks(text, offset))
        row[j] = value
        if not (abs(value) < np.inf and (_is_blank(text[offset]) or text[offset] == NEWLINE)):
            return -1
    offset = _skip_blanks(text, offset)
    return offset if text[offset] == NEWLINE else -1


@kernel
def _parse_lines(text: np.ndarray, vector_size: int, capacity: int) -> tuple:
    """Parse the newline-terminated uint8 `text`, which has fewer than `capacity` records.

    Return the packed words, their int64 line indices, the float32[count, vector_size] vectors, and
    the index of the first malformed line or -1.
    """
    data, ends = np.empty(len(text), np.uint8), np.empty(capacity, np.int64)
    line_indices = np.empty(capacity, np.int64)
    vectors = np.empty((capacity, vector_size), np.float32)
    offset = line_index = count = data_size = 0
    while offset < len(text):
        word_start = offset = _skip_blanks(text, offset)
        if text[offset] != NEWLINE:
            word_end = _find_field_end(text, offset)
            offset = _parse_row(text, word_end, vectors[count])
            if offset < 0:  # A word with spaces extends through the last non-numeric field.
                offset = _skip_blanks(text, word_end)
                while text[offset] != NEWLINE:
                    value, number_end = parse_float(text, offset)
                    field_end = _find_field_end(text, offset)
                    if np.isnan(value) or number_end != field_end:
                        word_end = field_end
                    offset = _skip_blanks(text, field_end)
                offset = _parse_row(text, word_end, vectors[count])
            if offset < 0:
                return data[:0], ends[:0], line_indices[:0], vectors[:0], line_index
            for source_offset in range(word_start, word_end):
                data[data_size] = text[source_offset]
                data_size += 1
            ends[count], line_indices[count] = data_size, line_index
            count += 1
        offset, line_index = offset + 1, line_index + 1
    return data[:data_size], ends[:count], line_indices[:count], vectors[:count], -1


def _is_number(field: bytes) -> bool:
    try:
        float(field.replace(b",", b".").replace(b"_", b"x"))
    except ValueError:
        return False
    return True


def count_trailing_numbers(line: bytes) -> int:
    """Return the number of consecutive numeric fields that end `line`, excluding its first."""
    fields = line.split()[1:]
    return next((i for i, field in enumerate(fields[::-1]) if not _is_number(field)), len(fields))


def _build_line_error(line: bytes, line_number: int, vector_size: int) -> InvalidInput:
    fields, value_count = line.split(), count_trailing_numbers(line)
    if value_count == vector_size or (value_count < vector_size < len(fields)):
        for field in reversed(fields[-vector_size:]):
            if _parse_lines(np.frombuffer(b"word %s\n" % field, np.uint8), 1, 2)[-1] >= 0:
                return InvalidInput(
                    f"Line {line_number} has {quote_bytes(field)}; expected a finite number such "
                    "as -0.25."
                )
    return InvalidInput(
        f"Line {line_number} has {value_count} numbers after "
        f"{quote_bytes(fields[0] if fields else line)}; expected {vector_size}, space-separated."
    )


def _iter_line_chunks(stream: PushbackStream) -> Iterator[bytes]:
    """Yield chunks of complete lines, with line endings converted to LF."""
    partial_line = b""
    while chunk := stream.read(CHUNK_BYTES):
        if chunk.endswith(b"\r") and stream.peek(1) == b"\n":
            chunk += stream.read(1)
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if end := chunk.rfind(b"\n") + 1:
            yield partial_line + memoryview(chunk)[:end]
            partial_line = b""
        partial_line += chunk[end:]
        if len(partial_line) > MAX_LINE_BYTES:
            raise InvalidInput(f"A line exceeds the limit of {MAX_LINE_BYTES:,} bytes.")
    if partial_line:
        yield partial_line + b"\n"


def read_text(
    stream: PushbackStream,
    word_count: int | None,
    vector_size: int,
    line_number: int,
    rescale: bool,
) -> ImportedVectors:
    """Read from `line_number` on. `word_count` is the header's, if any. See `read_vectors`."""
    check_vector_size(vector_size)
    words, vectors = WordCollector("line"), GrowableArray(np.float32, vector_size)
    for chunk in _iter_line_chunks(stream):
        text = np.frombuffer(chunk, np.uint8)
        line_count = int(np.count_nonzero(text == NEWLINE))
        capacity = min(line_count, len(chunk) // (2 * vector_size)) + 1
        data, ends, line_indices, rows, error_index = _parse_lines(text, vector_size, capacity)
        if error_index >= 0:
            line = chunk.split(b"\n")[error_index]
            raise _build_line_error(line, line_number + error_index, vector_size)
        words.append_words(data, ends, line_indices + line_number)
        vectors.append(enforce_value_range(rows, len(vectors.array), words.describe_word, rescale))
        line_number += line_count
    if word_count is not None:
        check_word_count(word_count, len(words))
    invalid_utf8 = words.find_invalid_utf8()
    for index in invalid_utf8:
        if len(words.get_word(index)) < _MIN_TRUNCATED_WORD_BYTES:
            raise InvalidInput(
                f"The word {words.describe_word(index)} is not UTF-8. Save the file as UTF-8."
            )
    return words.build_import(vectors.array, invalid_utf8)


@kernel
def _format_lines(
    data: np.ndarray, ends: np.ndarray, token_ids: np.ndarray, vectors: np.ndarray, separator: int
) -> np.ndarray:
    """Return a uint8 line per row of the float32 `vectors`. Empty `token_ids` omits the words."""
    capacity = count_word_bytes(ends, token_ids) + vectors.size * (MAX_FORMATTED_BYTES + 1)
    output, bits, offset = np.empty(capacity, np.uint8), vectors.view(np.int32), 0
    for i in range(len(vectors)):
        if len(token_ids):
            offset = write_word(data, ends, token_ids[i], output, offset)
        for j in range(vectors.shape[1]):
            offset = format_float(vectors[i, j], bits[i, j], output, offset)
            output[offset] = separator
            offset += 1
        output[offset - 1] = NEWLINE
    return output[:offset]


def write_text(view: ModelView, rows: np.ndarray, include_words: bool = True) -> Iterator[bytes]:
    """Yield a line for each of `rows`: space-separated if `include_words`, else tab-separated."""
    lexicon, separator = view.vocabulary.lexicon, SPACE if include_words else TAB

    def format_rows(part: np.ndarray) -> bytes:
        token_ids = view.vocabulary.get_token_ids(part if include_words else part[:0])
        vectors = view.take_rows(part)
        return _format_lines(lexicon.data, lexicon.ends, token_ids, vectors, separator).tobytes()

    for block in iter_row_blocks(rows, view.vector_size):
        spans = partition_range(len(block), _MIN_ELEMENTS_PER_THREAD // view.vector_size)
        yield from map_parallel(format_rows, [block[start:end] for start, end in spans])
