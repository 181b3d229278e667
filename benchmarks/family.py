"""Measures quality, time and memory of every text model on Wikipedia, in batch and streamed."""

from pathlib import Path
from typing import Any

from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import preload_kernels, train_incrementally, train_model
from benchmarks.scores import compute_scores
from benchmarks.tables import Measurement, create_grid_row
from benchmarks.timing import ResourceMeter, call_in_subprocess

MODEL_SETTINGS: dict[str, dict[str, Any]] = {
    "Skip-gram": {},
    "Skip-gram, negative": {"objective": "negative"},
    "CBOW": {"architecture": "cbow"},
    "CBOW, negative": {"architecture": "cbow", "objective": "negative"},
    "vLBL": {"architecture": "vlbl"},
    "vLBL, no position weights": {"architecture": "vlbl", "position_weights": False},
    "ivLBL": {"architecture": "ivlbl"},
    "ivLBL, no position weights": {"architecture": "ivlbl", "position_weights": False},
    "GloVe": {"architecture": "glove"},
    "Skip-gram, negative, subwords": {"objective": "negative", "subwords": True},
    "Skip-gram, phrases": {"phrases": True},
}


def measure_model(name: str, data_directory: Path, quick: bool) -> list[Measurement]:
    """Return the grid row for MODEL_SETTINGS[`name`]."""
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 3000 if quick else None]
    settings = MODEL_SETTINGS[name]
    preload_kernels(paragraphs, **settings)
    with ResourceMeter() as meter:
        batch_vectors = train_model(paragraphs, **settings).vectors
    streamed_vectors = train_incrementally(
        paragraphs, len(paragraphs) // 10, 90, **settings
    ).vectors

    if settings.get("phrases"):
        batch_phrases, streamed_phrases = (
            {word for word in vectors if "_" in word}
            for vectors in (batch_vectors, streamed_vectors)
        )
        jaccard = len(batch_phrases & streamed_phrases) / len(batch_phrases | streamed_phrases)
        name += f" ({len(batch_phrases):,}; {jaccard:.1%} the same streamed)"
    batch_scores = compute_scores(batch_vectors, data_directory)
    scores = {
        "Score": batch_scores.mean,
        "Streamed": compute_scores(streamed_vectors, data_directory).mean,
        "Analogies": batch_scores.analogies,
    }
    return [
        *create_grid_row(name, "score", scores),
        Measurement(name, "s", meter.seconds, column="Seconds"),
        Measurement(name, "MB", meter.peak_megabytes, column="Peak MB"),
    ]


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    return [
        measurement
        for name in MODEL_SETTINGS
        for measurement in call_in_subprocess(measure_model, name, data_directory, quick)
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
