"""The contents of a vector file, shared by the readers, snapshots and training."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class ImportedNgrams(NamedTuple):
    """The character n-gram parameters and weights of a fastText model."""

    min_n: int
    max_n: int
    bucket: int
    weights: np.ndarray  # float32[bucket, vector_size]


@dataclass
class ImportedVectors:
    """Distinct words in file order. Word i is the UTF-8 in `data[ends[i - 1]:ends[i]]`."""

    data: np.ndarray  # uint8
    ends: np.ndarray  # int64[word_count]
    vectors: np.ndarray  # float32[word_count, vector_size]
    counts: np.ndarray | None = None  # int64[word_count], if the file stores counts
    notes: list[str] = field(default_factory=list)  # One message per reason for skipping records.
    subwords: ImportedNgrams | None = None

    @property
    def is_cased(self) -> bool:
        """Whether any word differs from its lowercase form."""
        text = self.data.tobytes().decode()
        return text != text.lower()


def estimate_counts(
    word_count: int, min_count: int, rank_offset: int = 5, exponent: float = 1.25
) -> np.ndarray:
    """Return int64[word_count] counts by rank, for a file that stores none.

    Counts follow the Zipf-Mandelbrot law, `(rank + rank_offset) ** -exponent`, scaled so that the
    last word has `min_count`. The defaults fit natural text.
    """
    ranks = np.arange(1, word_count + 1)
    counts = min_count * ((word_count + rank_offset) / (ranks + rank_offset)) ** exponent
    return counts.astype(np.int64)
