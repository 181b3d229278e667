"""Hashes the character n-grams of words into buckets, compatibly with fastText."""

import numpy as np

from ..runtime.jit import inline_kernel, kernel, to_int64

_FNV_OFFSET_BASIS, _FNV_PRIME = 2166136261, 16777619
_WORD_START, _WORD_END = b"<>"


def compute_ngram_buckets(
    data: np.ndarray, ends: np.ndarray, min_n: int, max_n: int, bucket_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hash the n-grams of `min_n` to `max_n` characters of `<word>`, for each packed UTF-8 word.

    Returns:
        The int32 bucket of every n-gram, below `bucket_count`, and the int64 end offset of each
        word's buckets.
    """
    data, ends = np.require(data, np.uint8, ["C", "W"]), np.require(ends, np.int64, ["C", "W"])
    bucket_ends, no_output = np.empty(len(ends), np.int64), np.empty(0, np.int32)
    ngram_count = _hash_ngrams(data, ends, min_n, max_n, bucket_count, no_output, bucket_ends)
    buckets = np.empty(ngram_count, np.int32)
    _hash_ngrams(data, ends, min_n, max_n, bucket_count, buckets, bucket_ends)
    return buckets, bucket_ends


@inline_kernel
def _get_byte(data: np.ndarray, start: int, end: int, offset: int) -> int:
    """Return `data[offset]`, or the delimiter if `offset` is outside the word [`start`, `end`)."""
    return _WORD_START if offset < start else _WORD_END if offset == end else to_int64(data[offset])


@kernel
def _hash_ngrams(
    data: np.ndarray,
    ends: np.ndarray,
    min_n: int,
    max_n: int,
    bucket_count: int,
    buckets: np.ndarray,
    bucket_ends: np.ndarray,
) -> int:
    """Fill int64 `bucket_ends` and, unless it is empty, int32 `buckets`. Count the n-grams."""
    ngram_count = start = 0
    for word_index, end in enumerate(ends):
        for ngram_start in range(start - 1, end + 1):
            if _get_byte(data, start, end, ngram_start) & 0xC0 == 0x80:
                continue
            digest, length = _FNV_OFFSET_BASIS, 0
            for offset in range(ngram_start, end + 1):
                # fastText sign-extends each byte.
                signed_byte = (_get_byte(data, start, end, offset) ^ 0x80) - 0x80
                digest = ((digest ^ signed_byte) * _FNV_PRIME) & 0xFFFFFFFF
                if offset < end and _get_byte(data, start, end, offset + 1) & 0xC0 == 0x80:
                    continue
                length += 1
                is_delimiter = length == 1 and (ngram_start < start or offset == end)
                if min_n <= length <= max_n and not is_delimiter:
                    if len(buckets):
                        buckets[ngram_count] = np.uint32(digest) % np.uint32(bucket_count)
                    ngram_count += 1
                if length >= max_n:
                    break
        bucket_ends[word_index], start = ngram_count, end
    return ngram_count
