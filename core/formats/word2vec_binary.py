"""word2vec's binary format: each record is a word, a terminator and a fixed-size payload."""

from collections.abc import Iterator

import numpy as np

from ..errors import InvalidInput
from ..imported import ImportedVectors
from ..query.view import ModelView
from ..runtime.jit import kernel
from .blocks import NEWLINE, SPACE, count_word_bytes, iter_row_blocks, write_word
from .records import WordCollector, check_vector_size, check_word_count
from .stream import CHUNK_BYTES, GrowableArray, PushbackStream
from .value_range import enforce_value_range


@kernel
def _parse_records(chunk: np.ndarray, terminator: int, payload_bytes: int, max_count: int) -> tuple:
    """Parse up to `max_count` complete records from the uint8 `chunk`.

    Return the packed words, the uint8[count, payload_bytes] payloads and the bytes consumed.
    """
    capacity = min(max_count, len(chunk) // (payload_bytes + 1))
    data, ends = np.empty(len(chunk), np.uint8), np.empty(capacity, np.int64)
    payloads = np.empty((capacity, payload_bytes), np.uint8)
    offset = count = data_size = 0
    while count < capacity:
        start = offset
        while start < len(chunk) and chunk[start] == NEWLINE:  # An optional record separator.
            start += 1
        end = start
        while end < len(chunk) and chunk[end] != terminator:
            end += 1
        if end + 1 + payload_bytes > len(chunk):
            break
        for source_offset in range(start, end):
            data[data_size] = chunk[source_offset]
            data_size += 1
        offset = end + 1 + payload_bytes
        payload = chunk[end + 1 : offset]
        for j in range(payload_bytes):
            payloads[count, j] = payload[j]
        ends[count] = data_size
        count += 1
    return data[:data_size], ends[:count], payloads[:count], offset


def read_records(
    stream: PushbackStream,
    words: WordCollector,
    terminator: int,
    payload_bytes: int,
    max_count: int = 2**62,
) -> Iterator[np.ndarray]:
    """Append each record's word to `words`, and yield blocks of uint8 payloads.

    Stop after `max_count` records or at an incomplete one, which remains in `stream`.
    """
    while len(words) < max_count:
        chunk = stream.read(CHUNK_BYTES)
        data, ends, payloads, consumed_bytes = _parse_records(
            np.frombuffer(chunk, np.uint8), terminator, payload_bytes, max_count - len(words)
        )
        stream.unread_bytes(chunk[consumed_bytes:])
        if not consumed_bytes:
            return
        words.append_words(data, ends, len(words) + 1 + np.arange(len(ends)))
        yield payloads


def read_binary(
    stream: PushbackStream, word_count: int, vector_size: int, rescale: bool
) -> ImportedVectors:
    """Read the records after a header of `word_count` and `vector_size`. See `read_vectors`."""
    check_vector_size(vector_size)
    words, vectors = WordCollector("record"), GrowableArray(np.float32, vector_size)
    for payloads in read_records(stream, words, SPACE, 4 * vector_size):
        rows = payloads.view("<f4")
        vectors.append(enforce_value_range(rows, len(vectors.array), words.describe_word, rescale))
    while trailing_bytes := stream.read(CHUNK_BYTES):
        if not trailing_bytes.isspace():
            raise InvalidInput(
                f"The header declares {word_count} vectors of size {vector_size}, but the file has "
                f"{len(words)} and an incomplete record. It is truncated or not word2vec-binary."
            )
    check_word_count(word_count, len(words))
    return words.build_import(vectors.array, words.find_invalid_utf8())


@kernel
def _format_records(
    data: np.ndarray, ends: np.ndarray, token_ids: np.ndarray, payloads: np.ndarray
) -> np.ndarray:
    """Return uint8 records for `token_ids` and the uint8[count, payload_bytes] `payloads`."""
    output = np.empty(count_word_bytes(ends, token_ids) + payloads.size + len(payloads), np.uint8)
    offset = 0
    for i in range(len(payloads)):
        offset = write_word(data, ends, token_ids[i], output, offset)
        destination = output[offset:]
        for j in range(payloads.shape[1]):
            destination[j] = payloads[i, j]
        offset += payloads.shape[1] + 1
        output[offset - 1] = NEWLINE
    return output


def write_binary(view: ModelView, rows: np.ndarray) -> Iterator[bytes]:
    """Yield the records of `rows`, without a header."""
    lexicon = view.vocabulary.lexicon
    for block in iter_row_blocks(rows, view.vector_size):
        token_ids, vectors = view.vocabulary.get_token_ids(block), view.take_rows(block)
        records = _format_records(lexicon.data, lexicon.ends, token_ids, vectors.view(np.uint8))
        yield records.tobytes()
