"""Measures analogy accuracy of vLBL, ivLBL and skip-gram by corpus size and noise sample count."""

from pathlib import Path

from benchmarks.corpora import load_paragraphs
from benchmarks.family import MODEL_SETTINGS
from benchmarks.harness import run_benchmark
from benchmarks.models import train_model
from benchmarks.scores import compute_scores
from benchmarks.tables import Measurement

# Each case maps a column header to a divisor of the corpus size and a value of `negative`.
CORPUS_SIZE_CASES = {"A quarter": (4, 5), "Half": (2, 5), "All": (1, 5)}
NOISE_CASES = {f"A quarter, {count} noise": (4, count) for count in (1, 2, 10, 25)}
CASES_BY_MODEL = {
    "Skip-gram": CORPUS_SIZE_CASES,
    "vLBL": CORPUS_SIZE_CASES | NOISE_CASES,
    "vLBL, no position weights": CORPUS_SIZE_CASES,
    "ivLBL": CORPUS_SIZE_CASES | NOISE_CASES,
    "ivLBL, no position weights": CORPUS_SIZE_CASES,
}


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 4000 if quick else None]
    measurements = []
    for name, cases in CASES_BY_MODEL.items():
        for column, (divisor, noise_count) in cases.items():
            documents = paragraphs[: len(paragraphs) // divisor]
            model = train_model(documents, negative=noise_count, epochs=5, **MODEL_SETTINGS[name])
            accuracy = compute_scores(model.vectors, data_directory).analogies
            measurements.append(Measurement(name, "score", accuracy, column=column))
    return measurements


if __name__ == "__main__":
    run_benchmark(collect_measurements)
