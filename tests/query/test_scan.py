"""Compares the quantized scan with a brute-force NumPy search."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from tests.query.snapshots import (
    assert_results_close,
    build_snapshot,
    make_clustered_vectors,
    make_words,
)
from wordgraft.core.index import neighbor_index
from wordgraft.core.index.array_utils import normalize_vectors
from wordgraft.core.vectors import Query


def make_gaussian_vectors(row_count, vector_size):
    return np.random.default_rng(1).normal(size=(row_count, vector_size))


VECTOR_GENERATORS = {
    "clustered": make_clustered_vectors,
    "normal": make_gaussian_vectors,
    "heavy tails": lambda row_count, vector_size: np.random.default_rng(2).standard_cauchy(
        (row_count, vector_size)
    ),
    "sparse": lambda row_count, vector_size: (
        make_gaussian_vectors(row_count, vector_size)
        * (make_gaussian_vectors(row_count, vector_size) > 1)
    ),
    "nearly equal": lambda row_count, vector_size: (
        1 + 1e-3 * make_gaussian_vectors(row_count, vector_size)
    ),
    "ties": lambda row_count, vector_size: np.sign(make_gaussian_vectors(row_count, vector_size)),
    "extreme magnitudes": lambda row_count, vector_size: (
        make_gaussian_vectors(row_count, vector_size) * np.logspace(-40, 37, row_count)[:, None]
    ),
}


def assert_neighbors_exact(matrix, k=10, query_count=25):
    matrix = matrix.astype(np.float32)
    vectors, unit_vectors = (
        build_snapshot(make_words(len(matrix)), matrix),
        normalize_vectors(matrix),
    )
    query_rows = np.flatnonzero(matrix.any(axis=1))[:: max(1, len(matrix) // query_count)]
    batch_results = vectors.search([Query(f"w{row}", topn=k) for row in query_rows])
    for row, results in zip(query_rows, batch_results, strict=True):
        assert results == vectors.most_similar(f"w{row}", topn=k)
        cosines, rows = (
            unit_vectors @ unit_vectors[row],
            vectors.find_rows([word for word, _ in results]),
        )
        assert row not in rows and len(set(rows)) == len(rows)
        expected_scores = np.sort(np.delete(cosines, row))[::-1][:k]
        np.testing.assert_allclose([score for _, score in results], expected_scores, atol=1e-7)
        np.testing.assert_allclose(cosines[rows], expected_scores, atol=1e-7)


@pytest.mark.parametrize("vector_size", [1, 2, 7, 8, 100, 301])
@pytest.mark.parametrize("distribution", VECTOR_GENERATORS)
def test_quantized_scan_matches_brute_force(distribution, vector_size):
    assert_neighbors_exact(VECTOR_GENERATORS[distribution](3000, vector_size))


@pytest.mark.parametrize(("row_count", "k"), [(1, 5), (2, 1), (64, 100), (65, 64), (9000, 5000)])
def test_scan_is_exact_for_boundary_values_of_k(row_count, k):
    assert_neighbors_exact(make_gaussian_vectors(row_count, 20), k, query_count=3)


def test_scan_is_exact_at_maximum_vector_size():
    assert_neighbors_exact(VECTOR_GENERATORS["heavy tails"](300, 2048))


def test_multithreaded_scan_is_exact(monkeypatch):
    monkeypatch.setattr(neighbor_index, "_MIN_BYTES_PER_THREAD", 1000)
    assert_neighbors_exact(make_clustered_vectors(3000, 24))
    assert_neighbors_exact(VECTOR_GENERATORS["ties"](3000, 4))


def test_ties_are_ordered_by_row_index():
    vectors = build_snapshot(make_words(200), np.ones((200, 3)))
    assert [word for word, _ in vectors.most_similar("w1", topn=3)] == ["w0", "w2", "w3"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="requires an x86-64 host")
@pytest.mark.parametrize(
    ("cpu", "features"),
    [("haswell", "+avx,+avx2,+fma,+bmi,+bmi2"), ("x86-64", "")],
    ids=["avx2", "portable"],
)
@pytest.mark.slow
def test_scan_is_exact_on_other_cpu_targets(cpu, features):
    script = (
        "from tests.query.test_scan import *\n"
        "for make_vectors in VECTOR_GENERATORS.values():\n"
        "    assert_neighbors_exact(make_vectors(900, 100))"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e-161, 1e37])
@pytest.mark.parametrize(
    "options", [{}, {"method": "3cosmul"}, {"allow": ["w1", "w2"]}], ids=["scan", "cosmul", "allow"]
)
def test_results_are_invariant_to_query_vector_scale(scale, options):
    vectors, query = (
        build_snapshot(make_words(200), make_gaussian_vectors(200, 8)),
        np.arange(8.0) - 3,
    )
    expected = vectors.similar_by_vector(query, **options)
    assert_results_close(vectors.similar_by_vector(query * scale, **options), expected)


@pytest.mark.parametrize("weight", [0.5, 3e38, -3e38, 1e-200])
@pytest.mark.parametrize("method", ["3cosadd", "3cosmul"])
def test_scores_are_finite_for_extreme_weights(weight, method):
    matrix = make_gaussian_vectors(50, 8)
    vectors = build_snapshot(make_words(101), [*matrix, *-matrix, np.zeros(8)])
    for row in matrix:
        results = vectors.most_similar([(row, weight)], topn=101, method=method)
        assert len(results) == 101 and np.isfinite([score for _, score in results]).all()
