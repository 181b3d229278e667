"""Compiles the kernels of the readers and writers before the first request."""

import io

from ..query.view import ModelView
from .reading import read_vectors
from .writing import export


def compile_format_kernels() -> None:
    """Call each kernel once, which compiles it or loads it from the cache."""
    view = ModelView.from_imported(read_vectors(io.BytesIO(b"a 1 0\nb 0 1\n")))
    for format in ("word2vec", "word2vec-binary"):
        read_vectors(io.BytesIO(b"".join(export(view, format))))
