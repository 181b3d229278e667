"""Shared by the writers: splits rows into blocks, and copies packed words to an output buffer."""

from collections.abc import Iterator

import numpy as np

from ..runtime.jit import inline_kernel
from ..text.strings import get_start_offset

_BLOCK_ELEMENTS = 1 << 19
SPACE, TAB, NEWLINE = b" \t\n"


def iter_row_blocks(rows: np.ndarray, vector_size: int) -> Iterator[np.ndarray]:
    """Yield consecutive slices of `rows` whose vectors take at most 2 MiB each."""
    block_length = _BLOCK_ELEMENTS // vector_size
    return (rows[start : start + block_length] for start in range(0, len(rows), block_length))


@inline_kernel
def count_word_bytes(ends: np.ndarray, token_ids: np.ndarray) -> int:
    """Return the number of bytes that `write_word` writes for all of `token_ids`."""
    size = 0
    for i in range(len(token_ids)):
        size += ends[token_ids[i]] - get_start_offset(ends, token_ids[i]) + 1
    return size


@inline_kernel
def write_word(
    data: np.ndarray, ends: np.ndarray, token_id: int, output: np.ndarray, offset: int
) -> int:
    """Write a packed token and a space to the uint8 `output` at `offset`. Return the end offset."""
    for source_offset in range(get_start_offset(ends, token_id), ends[token_id]):
        output[offset] = data[source_offset]
        offset += 1
    output[offset] = SPACE
    return offset + 1
