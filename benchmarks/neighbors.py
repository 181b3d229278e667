"""Times exact neighbor search, for single queries and batches, against gensim and faiss."""

import time
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from benchmarks.baselines import create_keyed_vectors
from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import train_model
from benchmarks.synthetic_vectors import blend_rows, create_vectors, extract_matrix
from benchmarks.tables import Measurement
from benchmarks.timing import measure_min_seconds
from wordgraft.core.vectors import Query

TOP_K = 10
BATCH_SIZE = 1000


def time_search(search: Callable[[Any], object], queries: Collection) -> float:
    """Return the mean milliseconds per item of `queries`, in the fastest of three rounds."""
    time.sleep(0.3)  # BLAS and OpenMP threads spin-wait after the previous measurement
    return 1000 * measure_min_seconds(lambda: list(map(search, queries)), 3) / len(queries)


def measure_search(matrix: np.ndarray, description: str) -> list[Measurement]:
    """Check that Wordgraft and gensim agree on `matrix`, and time all three libraries."""
    word_count, vector_size = matrix.shape
    vectors = create_vectors(matrix)
    keyed_vectors = create_keyed_vectors(vectors.index_to_key, matrix)
    unit_vectors, faiss_index = keyed_vectors.get_normed_vectors(), faiss.IndexFlatIP(vector_size)
    faiss_index.add(unit_vectors)
    rows = np.random.default_rng(1).integers(word_count, size=BATCH_SIZE)
    words = [keyed_vectors.index_to_key[row] for row in rows]

    for word in words[:20]:
        actual = [similarity for _, similarity in vectors.most_similar(word, topn=TOP_K)]
        expected = [similarity for _, similarity in keyed_vectors.most_similar(word, topn=TOP_K)]
        np.testing.assert_allclose(actual, expected, atol=1e-5)

    query_count = max(20, min(200, 20_000_000 // word_count))
    sample_words, sample_rows = words[:query_count], rows[:query_count]
    query_ms = time_search(lambda word: vectors.most_similar(word, topn=TOP_K), sample_words)
    gensim_ms = time_search(lambda word: keyed_vectors.most_similar(word, topn=TOP_K), sample_words)
    faiss_ms = time_search(
        lambda row: faiss_index.search(unit_vectors[row : row + 1], TOP_K + 1), sample_rows
    )
    batch_ms = time_search(
        lambda batch: vectors.search([Query(word, topn=TOP_K) for word in batch]), [words]
    )
    faiss_batch_ms = time_search(
        lambda batch: faiss_index.search(unit_vectors[batch], TOP_K + 1), [rows]
    )

    faster_baseline, (slower_ms, slower_name) = sorted([(gensim_ms, "gensim"), (faiss_ms, "faiss")])
    gigabytes_per_second = vectors.index.scan_bytes / query_ms / 1e6
    note = f"{slower_name}: {slower_ms:.3g} ms. Scan rate: {gigabytes_per_second:.0f} GB/s."
    label = f"{word_count:,} x {vector_size}, {description}"
    return [
        Measurement(f"One query, {label}", "ms", query_ms, *faster_baseline, note),
        Measurement(f"{BATCH_SIZE:,} queries, {label}", "ms", batch_ms, faiss_batch_ms, "faiss"),
    ]


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 5000 if quick else None]
    with closing(train_model(paragraphs)) as model:
        trained_matrix = extract_matrix(model.vectors)
    blend_count = 20_000 if quick else 1_000_000
    random_matrix = np.random.default_rng(0).standard_normal((len(trained_matrix), 300), np.float32)
    return [
        *measure_search(trained_matrix, "trained on Wikipedia"),
        *measure_search(blend_rows(trained_matrix, blend_count), "blends of trained vectors"),
        *measure_search(random_matrix, "random (more candidates are rescored)"),
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
