"""Compares GloVe with glove-python on a quarter of Wikipedia, from tokens to vectors."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.baselines import create_keyed_vectors, create_token_file, import_vectors
from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import preload_kernels, train_model
from benchmarks.scores import compute_scores
from benchmarks.tables import Measurement
from benchmarks.timing import Stopwatch
from wordgraft.core.runtime.threads import get_cpu_count

BASELINE_COMMAND = [
    *("uv", "run", "-q", "--no-project", "--python", "3.8", "--with", "glove-python-binary"),
    # -I keeps this module from shadowing the baseline's `glove` package.
    *("python", "-I", "-W", "ignore", str(Path(__file__).with_name("glove_baseline.py"))),
]
EPOCH_COUNTS = "5", "25"  # the defaults of glove-python and of the reference implementation


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "wikipedia")
    paragraphs = paragraphs[: 2000 if quick else len(paragraphs) // 4]
    preload_kernels(paragraphs, architecture="glove")
    with Stopwatch() as training:
        vectors = train_model(paragraphs, architecture="glove").vectors
    score = compute_scores(vectors, data_directory).mean

    measurements = []
    with create_token_file(paragraphs) as corpus_path, tempfile.TemporaryDirectory() as directory:
        command = [*BASELINE_COMMAND, corpus_path, directory, str(get_cpu_count()), *EPOCH_COUNTS]
        report = json.loads(subprocess.check_output(command))
        for epoch_count in EPOCH_COUNTS:
            matrix = np.load(Path(directory, f"{epoch_count}.npy"))
            baseline_vectors = import_vectors(create_keyed_vectors(report["words"], matrix))
            baseline_score = compute_scores(baseline_vectors, data_directory).mean
            baseline_seconds = report["seconds"][epoch_count]
            baseline_name = f"glove-python, {epoch_count} epochs"
            measurements += [
                Measurement("Training", "s", training.seconds, baseline_seconds, baseline_name),
                Measurement("Score", "score", score, baseline_score, baseline_name),
            ]
    return measurements


if __name__ == "__main__":
    run_benchmark(collect_measurements)
