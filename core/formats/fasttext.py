"""Reads fastText's .bin: the dictionary, then the input matrix of words and n-gram buckets."""

import struct
from collections.abc import Callable

import numpy as np
import pydantic

from ..errors import InvalidInput
from ..imported import ImportedNgrams, ImportedVectors
from ..index.versioned_array import VersionedArray
from ..settings import Settings
from ..text.ngrams import compute_ngram_buckets
from .records import WordCollector, check_vector_size
from .stream import CHUNK_BYTES, GrowableArray, PushbackStream
from .value_range import enforce_value_range
from .word2vec_binary import read_records

MAGIC = struct.pack("<i", 793712314)
_SUPPORTED_VERSIONS = (11, 12)
_SUPERVISED_MODEL = 3
_ENTRY_DTYPE = np.dtype([("count", "<i8"), ("is_label", "u1")])
_MAX_COUNT = 2**40  # Keeps the sum of all counts within int64.
_BLOCK_WORDS = 1 << 14
_END_OF_SENTENCE = b"</s>"  # The only word for which fastText uses no n-grams.
_CORRUPT_PREFIX = "The fastText model is truncated or corrupt:"


def _read_struct(stream: PushbackStream, layout: str) -> tuple:
    size = struct.calcsize(layout)
    if len(data := stream.read(size)) < size:
        raise InvalidInput(f"{_CORRUPT_PREFIX} expected {size} more bytes, got {len(data)}.")
    return struct.unpack(layout, data)


def _read_matrix(
    stream: PushbackStream,
    row_count: int,
    vector_size: int,
    describe_row: Callable[[int], str],
    rescale: bool,
) -> np.ndarray:
    matrix, row_bytes = GrowableArray(np.float32, vector_size), 4 * vector_size
    block_length = max(1, CHUNK_BYTES // row_bytes)
    for start in range(0, row_count, block_length):
        (data,) = _read_struct(stream, f"{row_bytes * min(block_length, row_count - start)}s")
        block = np.frombuffer(data, "<f4").reshape(-1, vector_size)
        matrix.append(enforce_value_range(block, start, describe_row, rescale))
    return matrix.array


def _read_dictionary(
    stream: PushbackStream, word_count: int, label_count: int
) -> tuple[WordCollector, np.ndarray]:
    """Return the words and their int64 counts. Labels are skipped."""
    words, labels, counts = WordCollector("entry"), WordCollector("entry"), GrowableArray(np.int64)
    for payloads in read_records(stream, words, 0, _ENTRY_DTYPE.itemsize, word_count):
        counts.append(payloads.view(_ENTRY_DTYPE)["count"][:, 0].clip(1, _MAX_COUNT))
    for _ in read_records(stream, labels, 0, _ENTRY_DTYPE.itemsize, label_count):
        pass
    if (entry_count := len(words) + len(labels)) < word_count + label_count:
        raise InvalidInput(
            f"{_CORRUPT_PREFIX} expected {word_count + label_count} dictionary entries, "
            f"got {entry_count}."
        )
    return words, counts.array


def _match_word(data: np.ndarray, ends: np.ndarray, word: bytes) -> np.ndarray:
    """Return bool[len(ends)]: whether each packed word equals `word`."""
    matches: np.ndarray = np.diff(ends, prepend=0) == len(word)
    for offset, byte in enumerate(word, -len(word)):
        matches[matches] = data[ends[matches] + offset] == byte
    return matches


def _average_with_ngrams(vectors: np.ndarray, words: WordCollector, ngrams: ImportedNgrams) -> None:
    """Replace each row of `vectors` with the mean of that row and its word's n-gram rows."""
    data, ends = words.packed_words
    ngram_weights = VersionedArray.from_numpy(ngrams.weights, copy=False)
    is_end_of_sentence = _match_word(data, ends, _END_OF_SENTENCE)
    for start in range(0, len(vectors), _BLOCK_WORDS):
        block, offset = slice(start, start + _BLOCK_WORDS), ends[start - 1] if start else 0
        buckets, bucket_ends = compute_ngram_buckets(
            data[offset:], ends[block] - offset, ngrams.min_n, ngrams.max_n, ngrams.bucket
        )
        word_weights = (1 / (1 + np.diff(bucket_ends, prepend=0)))[:, None]
        word_weights[is_end_of_sentence[block]] = 1
        ngram_means = ngram_weights.average_rows(buckets, bucket_ends)
        vectors[block] = vectors[block] * word_weights + ngram_means * (1 - word_weights)


def _check_ngram_settings(min_n: int, max_n: int, bucket_count: int) -> None:
    try:
        Settings(min_n=min_n, max_n=max_n, bucket=bucket_count)
    except pydantic.ValidationError:
        raise InvalidInput(
            f"The fastText model's min_n={min_n}, max_n={max_n} and bucket={bucket_count} exceed "
            "the supported limits. Import its .vec file."
        ) from None


def read_fasttext(stream: PushbackStream, rescale: bool) -> ImportedVectors:
    """Read a model from `stream`, which must start with MAGIC. See `read_vectors`."""
    version, vector_size, model_type, bucket_count, min_n, max_n = _read_struct(
        stream, "<4xii24xiiii12x"
    )
    entry_count, word_count, label_count, pruned_size = _read_struct(stream, "<iii8xq")
    if version not in _SUPPORTED_VERSIONS:
        raise InvalidInput(f"The fastText format version must be 11 or 12, got {version}.")
    check_vector_size(vector_size)
    if min(word_count, label_count, bucket_count) < 0 or entry_count != word_count + label_count:
        raise InvalidInput(
            f"{_CORRUPT_PREFIX} its header declares {entry_count} entries, {word_count} words, "
            f"{label_count} labels and {bucket_count} buckets."
        )
    min_n, is_legacy_classifier = max(min_n, 1), (version, model_type) == (11, _SUPERVISED_MODEL)
    if has_ngrams := bucket_count > 0 and max_n >= min_n and not is_legacy_classifier:
        _check_ngram_settings(min_n, max_n, bucket_count)

    words, counts = _read_dictionary(stream, word_count, label_count)
    is_quantized, *shape = _read_struct(stream, "<?qq")
    if is_quantized or pruned_size >= 0:
        raise InvalidInput("Quantized fastText models (.ftz) are unsupported. Import .bin or .vec.")
    if shape != (expected_shape := [word_count + bucket_count, vector_size]):
        raise InvalidInput(f"{_CORRUPT_PREFIX} expected shape {expected_shape}, got {shape}.")

    vectors = _read_matrix(stream, word_count, vector_size, words.describe_word, rescale)
    ngrams = None
    if has_ngrams:
        describe_bucket = "n-gram bucket {}".format
        weights = _read_matrix(stream, bucket_count, vector_size, describe_bucket, rescale)
        ngrams = ImportedNgrams(min_n, max_n, bucket_count, weights)
        _average_with_ngrams(vectors, words, ngrams)
    while stream.read(CHUNK_BYTES):  # The output matrix is unused, but gzip's checksum follows it.
        pass
    imported = words.build_import(vectors, words.find_invalid_utf8(), counts)
    imported.subwords = ngrams
    return imported
