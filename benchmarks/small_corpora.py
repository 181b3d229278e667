"""Compares automatic `sample` and `epochs` on small corpora with a grid search for gensim."""

import itertools
from pathlib import Path
from statistics import fmean

from benchmarks.baselines import create_token_file, import_vectors, train_gensim
from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import train_model
from benchmarks.scores import compute_scores
from benchmarks.tables import Measurement

TOKENS_PER_PARAGRAPH = 86
EPOCH_COUNTS_BY_TOKEN_COUNT = {100_000: (5, 20, 50), 1_000_000: (5, 20), 3_000_000: (5, 15)}
SAMPLE_THRESHOLDS = (1e-3, 1e-4)


def measure_corpus_size(token_count: int, data_directory: Path) -> Measurement:
    """Compare Wordgraft's mean score over three seeds with gensim's best score."""
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: token_count // TOKENS_PER_PARAGRAPH]
    models = (train_model(paragraphs, seed=seed) for seed in (1, 2, 3))
    score = fmean(compute_scores(model.vectors, data_directory).mean for model in models)

    gensim_scores = {}
    grid = itertools.product(EPOCH_COUNTS_BY_TOKEN_COUNT[token_count], SAMPLE_THRESHOLDS)
    with create_token_file(paragraphs) as corpus_path:
        for epochs, sample in grid:
            vectors = import_vectors(train_gensim(corpus_path, epochs=epochs, sample=sample).wv)
            label = f"{epochs} epochs, sample {sample:g}"
            gensim_scores[label] = compute_scores(vectors, data_directory).mean
    best_label, best_score = max(gensim_scores.items(), key=lambda item: item[1])
    return Measurement(f"{token_count:,} tokens", "score", score, best_score, "gensim", best_label)


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    token_counts = list(EPOCH_COUNTS_BY_TOKEN_COUNT)[: 1 if quick else None]
    return [measure_corpus_size(token_count, data_directory) for token_count in token_counts]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
