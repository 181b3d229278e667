"""Compares the kernels' throughput with the hardware's peak, and quality across thread counts."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numba
import numpy as np

from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import train_model
from benchmarks.scores import compute_scores
from benchmarks.synthetic_vectors import blend_rows, create_vectors, extract_matrix
from benchmarks.tables import Measurement
from benchmarks.timing import measure_min_seconds
from wordgraft.core.runtime.arrays import allocate_aligned
from wordgraft.core.runtime.codegen import LANES
from wordgraft.core.runtime.memory import get_address
from wordgraft.core.runtime.simd import multiply_add_vectors as fma
from wordgraft.core.runtime.simd import splat_scalar, sum_lanes
from wordgraft.core.runtime.threads import get_cpu_count
from wordgraft.core.training.backends.cpu.step import MAX_INPUTS, run_sgd_step

ROW_WIDTH = 112
OUTPUT_COUNT = 8
STEP_COUNT = 200_000
REPEAT_COUNT = 7
FMA_CHAIN_COUNT = 10


@numba.njit
def run_fma_chains(seed: float, iteration_count: int) -> float:
    """Run FMA_CHAIN_COUNT independent SIMD dependency chains, which saturates the FMA units."""
    k = splat_scalar(np.float32(seed))
    a, b = k, fma(k, k, k)
    c, d, e = splat_scalar(np.float32(2)), splat_scalar(np.float32(3)), splat_scalar(np.float32(4))
    f, g, h, i, j = fma(a, b, c), fma(b, c, d), fma(c, d, e), fma(d, e, a), fma(e, a, b)
    for _ in range(iteration_count):
        a, b, c, d, e = fma(a, k, k), fma(b, k, k), fma(c, k, k), fma(d, k, k), fma(e, k, k)
        f, g, h, i, j = fma(f, k, k), fma(g, k, k), fma(h, k, k), fma(i, k, k), fma(j, k, k)
    return sum_lanes(fma(fma(a, b, c), fma(d, e, f), fma(g, h, fma(i, j, k))))


@numba.njit
def run_sgd_steps(
    row_addresses: np.ndarray, input_count: int, zeros: np.ndarray, errors: np.ndarray
) -> None:
    """Run STEP_COUNT SGD steps with zero learning rates on the same rows.

    `row_addresses` is int64[input_count + OUTPUT_COUNT] or longer, with the inputs first.
    `zeros` and `errors` are float32[512].
    """
    inputs, zero = get_address(row_addresses), get_address(zeros)
    outputs = inputs + 8 * input_count
    for _ in range(STEP_COUNT):
        run_sgd_step(
            inputs, inputs, zero, input_count, outputs, zero, zero, zero, OUTPUT_COUNT,
            4 * ROW_WIDTH, get_address(errors), False,
        )  # fmt: skip


def measure_sgd_step() -> list[Measurement]:
    """Compare the SGD step's throughput on cached rows with the peak FMA rate of one core."""
    iteration_count = 100 * STEP_COUNT
    seconds = measure_min_seconds(partial(run_fma_chains, 0.5, iteration_count), REPEAT_COUNT)
    peak_rate = FMA_CHAIN_COUNT * iteration_count * LANES / seconds / 1e9

    weights = allocate_aligned((64, ROW_WIDTH), np.float32)
    row_addresses = weights.ctypes.data + 4 * ROW_WIDTH * np.arange(len(weights))
    zeros, errors = np.zeros((2, 512), np.float32)
    measurements = []
    for input_count in (1, MAX_INPUTS // 2, MAX_INPUTS):
        run_steps = partial(run_sgd_steps, row_addresses, input_count, zeros, errors)
        seconds = measure_min_seconds(run_steps, REPEAT_COUNT)
        rate = 3 * input_count * OUTPUT_COUNT * ROW_WIDTH * STEP_COUNT / seconds / 1e9
        name = f"SGD step on cached rows, {input_count} by {OUTPUT_COUNT} rows, one core"
        measurements.append(Measurement(name, "G multiply-adds/s", rate, peak_rate, "peak"))
    return measurements


def measure_scan(trained_matrix: np.ndarray, word_count: int) -> Measurement:
    """Compare the bandwidth of a neighbor scan with that of a sequential read of equal size."""
    vectors, cpu_count = create_vectors(blend_rows(trained_matrix, word_count)), get_cpu_count()
    byte_count = vectors.index.scan_bytes
    chunks = np.array_split(np.ones(byte_count // 8, np.int64), cpu_count)
    with ThreadPoolExecutor(cpu_count) as pool:
        read_seconds = measure_min_seconds(
            lambda: list(pool.map(np.bitwise_or.reduce, chunks)), REPEAT_COUNT
        )
    scan_seconds = measure_min_seconds(lambda: vectors.most_similar("w1"), REPEAT_COUNT)
    name, gigabytes = f"Scan of {word_count:,} words, every core", byte_count / 1e9
    return Measurement(
        name, "GB/s", gigabytes / scan_seconds, gigabytes / read_seconds, "a sequential read"
    )


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 5000 if quick else None]
    measurements, baseline_name = measure_sgd_step(), f"{get_cpu_count()} threads"
    for architecture in ("skipgram", "cbow"):
        baseline_vectors = train_model(paragraphs, architecture=architecture).vectors
        baseline_score = compute_scores(baseline_vectors, data_directory).mean
        for thread_count in (16, 64):
            vectors = train_model(paragraphs, thread_count, architecture=architecture).vectors
            score = compute_scores(vectors, data_directory).mean
            name = f"Score of {architecture}, {thread_count} threads"
            measurements.append(Measurement(name, "score", score, baseline_score, baseline_name))
    word_count = 20_000 if quick else 1_000_000
    return [*measurements, measure_scan(extract_matrix(baseline_vectors), word_count)]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
