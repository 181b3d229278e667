"""Builds large sets of vectors for the search benchmarks."""

import numpy as np

from wordgraft.core import Vectors
from wordgraft.core.formats import ImportedVectors
from wordgraft.core.text.strings import pack_strings


def create_vectors(matrix: np.ndarray) -> Vectors:
    """Return a snapshot in which row `i` of `matrix` is the vector of the word "w{i}"."""
    word_bytes, end_offsets = pack_strings([b"w%d" % row for row in range(len(matrix))])
    imported = ImportedVectors(word_bytes[: end_offsets[-1]], end_offsets, matrix)
    return Vectors.from_imported(imported)


def extract_matrix(vectors: Vectors) -> np.ndarray:
    """Return the matrix of `vectors`, with rows in descending order of frequency."""
    return vectors[vectors.index_to_key]


def blend_rows(matrix: np.ndarray, row_count: int) -> np.ndarray:
    """Return `row_count` noisy combinations of rows of `matrix`, which preserve its clusters."""
    rng = np.random.default_rng(0)
    blended = matrix[rng.integers(len(matrix), size=row_count)]
    blended += 0.5 * matrix[rng.integers(len(matrix), size=row_count)]
    blended += 0.3 * matrix.std() * rng.standard_normal(blended.shape, np.float32)
    return blended
