"""Imports gensim's Wikipedia vectors and measures quality after further training on MedQuAD."""

import io
from pathlib import Path

from benchmarks.baselines import create_token_file, serialize_vectors, train_gensim
from benchmarks.corpora import load_paragraphs, split_into_batches
from benchmarks.harness import run_benchmark
from benchmarks.models import SHARED_SETTINGS, stream_updates
from benchmarks.scores import compute_scores, compute_spearman
from benchmarks.tables import Measurement
from benchmarks.training import MODEL_SETTINGS, get_gensim_cache_path
from wordgraft.core import Model, Vectors
from wordgraft.core.formats import read_vectors

SOURCE_MODEL_NAMES = "skip-gram, hierarchical", "skip-gram, negative", "CBOW, negative"


def load_or_train_gensim_vectors(model_name: str, data_directory: Path, quick: bool) -> bytes:
    """Return a word2vec binary file, reusing the training benchmark's if it exists."""
    cache_path = get_gensim_cache_path(model_name)
    if not quick and cache_path.exists():
        return cache_path.read_bytes()
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 5000 if quick else None]
    with create_token_file(paragraphs) as corpus_path:
        model = train_gensim(corpus_path, **SHARED_SETTINGS | MODEL_SETTINGS[model_name])
    return serialize_vectors(model.wv)


def measure_continued_training(
    model_name: str, data_directory: Path, quick: bool
) -> list[Measurement]:
    """Compare the scores of gensim's model `model_name` after and before training on MedQuAD."""

    def evaluate_vectors(vectors: Vectors) -> dict[str, float]:
        return {
            "score": compute_scores(vectors, data_directory).mean,
            "UMNSRS similarity": compute_spearman(vectors, data_directory, "umnsrs_sim"),
        }

    vector_file = load_or_train_gensim_vectors(model_name, data_directory, quick)
    paragraphs = load_paragraphs(data_directory, "medquad")[: 2000 if quick else None]
    measurements = []
    for label, post_count in (("one post", 1), ("30 posts", 30)):
        model = Model()
        model.import_vectors(read_vectors(io.BytesIO(vector_file)))
        baselines = evaluate_vectors(model.vectors)
        stream_updates(model, split_into_batches(paragraphs, post_count))
        for metric, value in evaluate_vectors(model.vectors).items():
            name = f"From {model_name}, {label}: {metric}"
            measurements.append(Measurement(name, "score", value, baselines[metric], "the import"))
    return measurements


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    return [
        measurement
        for model_name in SOURCE_MODEL_NAMES
        for measurement in measure_continued_training(model_name, data_directory, quick)
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
