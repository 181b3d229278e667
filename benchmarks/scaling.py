"""Measures how update latency and initial training scale with vocabulary and corpus size."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import preload_kernels, train_model
from benchmarks.tables import Measurement
from benchmarks.timing import ResourceMeter, Stopwatch, call_in_subprocess
from wordgraft.core import Model

ONE_EPOCH_SETTINGS: dict[str, Any] = {"architecture": "cbow", "epochs": 1, "sample": 1e-4}
MODEL_SIZES = (10**4, 10**6), (10**5, 10**7), (10**6, 10**7), (10**6, 10**8)  # words, tokens
CHUNK_TOKEN_COUNT = 200_000


def draw_zipf_ranks(word_count: int, token_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `token_count` Zipf-distributed word ranks below `word_count`."""
    return (word_count ** rng.random(token_count)).astype(np.int64)


def generate_zipf_documents(word_count: int, token_count: int) -> Iterator[bytes]:
    """Yield 200-token documents in which each of `word_count` words occurs at least once."""
    rng = np.random.default_rng(0)
    padded_words = np.char.mod("%-8d", np.arange(word_count)).astype("S8")
    for start in range(0, token_count, CHUNK_TOKEN_COUNT):
        ranks = draw_zipf_ranks(word_count, CHUNK_TOKEN_COUNT, rng)
        unseen_ranks = np.arange(start, min(start + CHUNK_TOKEN_COUNT, word_count))
        ranks[: len(unseen_ranks)] = unseen_ranks
        yield from padded_words[ranks].view("S1600").tolist()


def time_small_update(model: Model, word_count: int) -> float:
    """Return the median milliseconds for 200 tokens with a new word, with delta and snapshot."""
    rng, durations = np.random.default_rng(1), []
    for index in range(200):
        document = " ".join([*map(str, draw_zipf_ranks(word_count, 199, rng)), f"new{index}"])
        with Stopwatch() as stopwatch:
            model.update([document])
            _ = model.take_delta(), model.vectors
        durations.append(stopwatch.milliseconds)
    return statistics.median(durations)


def measure_update_latency(divisor: int) -> list[Measurement]:
    """Compare a small update at each of MODEL_SIZES, divided by `divisor`, with the smallest."""
    latencies = {}
    for word_count, token_count in MODEL_SIZES:
        documents = generate_zipf_documents(word_count // divisor, token_count // divisor)
        model = train_model(documents, min_count=1, epochs=1)
        label = f"{word_count:,} words, {token_count:,} tokens"
        latencies[label] = time_small_update(model, word_count // divisor)
    (baseline_name, baseline), *larger_models = latencies.items()
    return [
        Measurement(f"A small update at {label}", "ms", latency, baseline, baseline_name)
        for label, latency in larger_models
    ]


def profile_initial_training(paragraphs: list[bytes], copy_count: int) -> ResourceMeter:
    """Return the time and peak memory of one epoch on `copy_count` copies of `paragraphs`."""
    preload_kernels(paragraphs, **ONE_EPOCH_SETTINGS)
    documents = (paragraph for _ in range(copy_count) for paragraph in paragraphs)
    with ResourceMeter() as meter:
        train_model(documents, min_count=5 * copy_count, **ONE_EPOCH_SETTINGS)
    return meter


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    measurements = measure_update_latency(10 if quick else 1)
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 2000 if quick else None]
    large = call_in_subprocess(profile_initial_training, paragraphs, 10)
    small = call_in_subprocess(profile_initial_training, paragraphs, 1)
    name = "One epoch on Wikipedia ten times over"
    return [
        *measurements,
        Measurement(f"{name}: time", "s", large.seconds, small.seconds, "once"),
        Measurement(f"{name}: memory", "MB", large.peak_megabytes, small.peak_megabytes, "once"),
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
