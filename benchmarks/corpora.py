"""Loads the benchmark corpora and splits them into batches."""

import functools
import itertools
import lzma
from pathlib import Path

import numpy as np


@functools.cache
def load_paragraphs(data_directory: Path, corpus_name: str) -> list[bytes]:
    """Return the lines of `corpus_name`.txt.xz. The list is cached, so do not modify it."""
    return lzma.decompress((data_directory / f"{corpus_name}.txt.xz").read_bytes()).splitlines()


def split_into_batches[T](items: list[T], batch_count: int) -> list[list[T]]:
    """Split `items` into `batch_count` consecutive batches of nearly equal length."""
    offsets = np.linspace(0, len(items), batch_count + 1).astype(int)
    return [items[start:end] for start, end in itertools.pairwise(offsets)]
