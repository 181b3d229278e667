"""Splits text into words and normalizes them.

A kernel finds the words and deduplicates them. Only the distinct words pass through Python's
Unicode functions, so the speed does not depend on the script.
"""

import functools
import unicodedata
from collections.abc import Sequence

import numpy as np
import regex

from ..documents import MAX_TOKEN_BYTES
from ..errors import InvalidInput
from ..runtime.jit import inline_kernel, kernel, to_int64
from ..settings import Settings
from .strings import PADDING, StringHashTable, index_strings, intern_string

BOUNDARY = -1  # The id that terminates each document.

# A word is a run of one class >= _LETTER. Chinese has no spaces, so each _IDEOGRAPH is a word.
_SEPARATOR, _MARK, _JOINER, _LETTER, _HIRAGANA, _KATAKANA, _IDEOGRAPH = range(7)
_CLASS_PATTERNS = {
    "unicode": {
        r"[\p{L}\p{N}_]": _LETTER,
        r"\p{Hiragana}": _HIRAGANA,
        r"[\p{Katakana}\u30fc\uff70]": _KATAKANA,
        r"[\p{Han}&&[\p{L}\p{N}]]": _IDEOGRAPH,
        r"[\p{M}\uff9e\uff9f\u200c\u200d]": _MARK,
        # Apostrophes, the soft hyphen, Catalan's middle dot and Hebrew's abbreviation signs.
        r"['\u2019\u00ad\u00b7\u05f3\u05f4\u2060]": _JOINER,
    },
    "whitespace": {r"[\s\S]": _LETTER, r"[\s\x00-\x1f\u200b\ufeff]": _SEPARATOR},
}
_CODE_POINT_COUNT = 1 << 21  # The range of a four-byte UTF-8 sequence.
_ASSIGNED_RANGES = (range(0x33500), range(0xE0000, 0xE0200))
# An invalid byte counts as a letter, so that decoding its word raises UnicodeError.
_INVALID_BYTE_SUBSTITUTE = ord("a")
_SPACE, _NEWLINE = b" \n"


@functools.cache
def _build_class_table(tokenizer: str) -> np.ndarray:
    """Return the uint8 character class of each code point."""
    classes = np.zeros(_CODE_POINT_COUNT, np.uint8)
    for block in _ASSIGNED_RANGES:
        code_points = np.arange(block.start, block.stop, dtype="<u4")
        text = code_points.tobytes().decode("utf-32-le", "surrogatepass")
        for pattern, character_class in _CLASS_PATTERNS[tokenizer].items():
            for match in regex.finditer(f"(?V1){pattern}+", text):
                classes[block.start + match.start() : block.start + match.end()] = character_class
    return classes


@inline_kernel
def _decode_character(text: np.ndarray, offset: int) -> tuple[int, int]:
    """Return the code point at `offset` in the UTF-8 `text`, and the offset of the next one."""
    code_point = to_int64(text[offset])
    if code_point < 0x80:
        return code_point, offset + 1
    size = 2 + (code_point >= 0xE0) + (code_point >= 0xF0)
    is_valid = 0xC2 <= code_point < 0xF5
    code_point &= 0x7F >> size
    for i in range(1, size):
        is_valid &= text[offset + i] >> 6 == 2
        code_point = code_point << 6 | text[offset + i] & 0x3F
    return (code_point, offset + size) if is_valid else (_INVALID_BYTE_SUBSTITUTE, offset + 1)


@inline_kernel
def _find_word_end(text: np.ndarray, offset: int, word_class: int, classes: np.ndarray) -> int:
    """Return the end offset of the word of `word_class` that continues at `offset`."""
    while True:
        if word_class == _LETTER:
            while text[np.uint64(offset)] < 0x80 and classes[text[np.uint64(offset)]] == _LETTER:
                offset += 1
        code_point, next_offset = _decode_character(text, offset)
        next_class = classes[np.uint64(code_point)]
        if next_class == _JOINER and word_class == _LETTER:
            if classes[_decode_character(text, next_offset)[0]] != _LETTER:
                return offset
        elif next_class != _MARK and (next_class != word_class or word_class == _IDEOGRAPH):
            return offset
        offset = next_offset


@inline_kernel
def _scan_until_full(
    text: np.ndarray,
    ends: np.ndarray,
    classes: np.ndarray,
    table: StringHashTable,
    ids: np.ndarray,
    offset: int,
    document: int,
    id_count: int,
    word_count: int,
) -> tuple[int, int, int, int]:
    """Scan until `text` ends or `table` is full. Return the last four arguments, updated."""
    while document < len(ends) and word_count < len(table.ends):
        if offset >= ends[document]:
            ids[id_count] = BOUNDARY
            offset, id_count, document = ends[document] + 1, id_count + 1, document + 1
            continue
        code_point, end = _decode_character(text, offset)
        word_class = classes[np.uint64(code_point)]
        if word_class >= _LETTER:
            end = _find_word_end(text, end, word_class, classes)
            if end - offset <= MAX_TOKEN_BYTES:
                word_id = intern_string(table, word_count, text, offset, end)
                ids[id_count] = word_id
                id_count, word_count = id_count + 1, word_count + (word_id == word_count)
            end += text[np.uint64(end)] == _SPACE
        offset = end
    return offset, document, id_count, word_count


@kernel
def _scan_words(
    text: np.ndarray, ends: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Tokenize the padded uint8 `text`, whose documents end at the int64 offsets `ends`.

    Return the int32 id of each word, and the distinct words as newline-terminated uint8 lines.
    """
    ids, data = np.empty(len(text), np.int32), np.empty(len(text), np.uint8)
    table = StringHashTable(data, np.empty(0, np.int64), np.empty(0, np.uint64))
    offset = document = id_count = word_count = 0
    capacity = 64
    while capacity < min(len(text) // 8, 1 << 15):
        capacity *= 2
    while document < len(ends):
        slots = np.zeros(2 * capacity, np.uint64)
        resized = StringHashTable(data, np.empty(capacity, np.int64), slots)
        for i in range(word_count):
            resized.ends[i] = table.ends[i]
        table, capacity = resized, 4 * capacity
        index_strings(table, 0, word_count)
        offset, document, id_count, word_count = _scan_until_full(
            text, ends, classes, table, ids, offset, document, id_count, word_count
        )
    lines = np.empty(table.ends[word_count - 1] + word_count if word_count else 0, np.uint8)
    offset = 0
    for word_id in range(word_count):
        while offset < table.ends[word_id]:
            lines[offset + word_id] = data[offset]
            offset += 1
        lines[offset + word_id] = _NEWLINE
    return ids[:id_count], lines


def scan_texts(texts: Sequence[str | bytes], settings: Settings) -> tuple[np.ndarray, str]:
    """Tokenize `texts` according to `settings`.

    Returns:
        `ids` and `lines`. Each id is the index of a normalized word among the newline-terminated
        `lines`, or BOUNDARY at the end of a text.

    Raises:
        InvalidInput: A text is not valid Unicode.
    """
    try:
        encoded = [text.encode() if isinstance(text, str) else text for text in texts]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        joined = np.frombuffer(bytearray(b"\n").join([*encoded, PADDING]), np.uint8)
        classes = _build_class_table(settings.tokenizer)
        ids, lines = _scan_words(joined, (lengths + 1).cumsum() - 1, classes)
        return ids, normalize_word(str(lines.data, "utf-8"), settings)
    except (UnicodeDecodeError, UnicodeEncodeError) as error:
        raise InvalidInput(
            f"A document is not valid Unicode ({error.reason}). Send text as UTF-8."
        ) from error


def normalize_word(word: str, settings: Settings) -> str:
    """Return the canonical form of `word`: NFC, and lowercase if `settings.lowercase` is set."""
    if settings.lowercase:
        word = word.lower()
    if word.isascii():
        return word
    if settings.tokenizer == "unicode":
        word = word.replace("\u00ad", "").replace("\u2060", "")
    return unicodedata.normalize("NFC", word.replace("\u2019", "'"))


def split(text: str, settings: Settings) -> list[str]:
    """Split text into normalized words, as training does. Phrases are not merged.

    Args:
        text: The text to tokenize.
        settings: Supplies `tokenizer` and `lowercase`.

    Returns:
        The words in order, except those longer than MAX_TOKEN_BYTES.

    Raises:
        InvalidInput: `text` is not valid Unicode.
    """
    ids, lines = scan_texts([text], settings)
    words = lines.split("\n")
    return [words[word_id] for word_id in ids[:-1].tolist()]
