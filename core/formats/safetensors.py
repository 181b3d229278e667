"""The two safetensors layouts: `safetensors` and `embedding-layer`."""

import math
import struct
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any, NamedTuple

import msgspec
import numpy as np
lazy from safetensors.numpy import load_file

from ..imported import ImportedVectors
from ..query.embedding_layer import EmbeddingLayer
from ..query.view import ModelView
from ..text.strings import PADDING, pack_strings
from .blocks import iter_row_blocks


class _Tensor(NamedTuple):
    dtype: str
    shape: list[int]
    chunks: Iterable[bytes]


def read_safetensors(path: str | PathLike[str]) -> ImportedVectors:
    """Return the words, vectors and counts of the `safetensors` export at `path`."""
    tensors = load_file(path)
    words = msgspec.json.decode(tensors["words"].data, type=list[str])
    data, ends = pack_strings([word.encode() for word in words])
    return ImportedVectors(data[: -len(PADDING)], ends, tensors["vectors"], tensors["counts"])


def write_safetensors(view: ModelView, rows: np.ndarray) -> Iterator[bytes]:
    """Yield a file with the `counts`, `vectors` and `words` of `rows`."""
    chunks = (view.take_rows(block).tobytes() for block in iter_row_blocks(rows, view.vector_size))
    tensors = {
        "counts": _Tensor("I64", [len(rows)], [view.get_counts(rows).tobytes()]),
        "vectors": _Tensor("F32", [len(rows), view.vector_size], chunks),
        "words": _encode_json_tensor(view.get_words(rows)),
    }
    metadata = {"layout": "words is a JSON list in UTF-8, one for each row"}
    yield from _write_tensors(tensors, metadata)


def write_embedding_layer(view: ModelView) -> Iterator[bytes]:
    """Yield a file with the `weight` and `tokens` of the embedding layer of `view`."""
    layer = EmbeddingLayer(view)
    chunks = (block.tobytes() for block in layer.iter_blocks())
    tensors = {
        "weight": _Tensor("F32", [len(layer), view.vector_size], chunks),
        "tokens": _encode_json_tensor(layer.tokens),
    }
    metadata = {
        "layout": "tokens is a JSON list in UTF-8, one for each id",
        "padding_id": str(layer.padding_id),
        "unknown_id": str(layer.unknown_id),
    }
    yield from _write_tensors(tensors, metadata)


def _encode_json_tensor(value: object) -> _Tensor:
    """Store `value` in a tensor, because readers reject a header over 100 MB."""
    data = msgspec.json.encode(value)
    return _Tensor("U8", [len(data)], [data])


def _write_tensors(tensors: dict[str, _Tensor], metadata: dict[str, str]) -> Iterator[bytes]:
    """Stream `tensors`. The library's writer would need two copies of the matrix in memory."""
    header: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name, (dtype, shape, _) in tensors.items():
        end = start + math.prod(shape) * int(dtype[1:]) // 8
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
        start = end
    encoded_header = msgspec.json.encode(header)
    encoded_header += b" " * (-len(encoded_header) % 8)
    yield struct.pack("<Q", len(encoded_header)) + encoded_header
    for tensor in tensors.values():
        yield from tensor.chunks
