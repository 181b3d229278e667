"""Compares skip-gram with subwords with fastText and gensim, on an eighth of Wikipedia."""

from pathlib import Path
from typing import Any

import fasttext
import numpy as np

from benchmarks.baselines import (
    create_keyed_vectors,
    create_token_file,
    import_vectors,
    train_gensim,
)
from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import SHARED_SETTINGS, preload_kernels, train_model
from benchmarks.scores import compute_scores
from benchmarks.tables import Measurement
from benchmarks.timing import ResourceMeter, call_in_subprocess
from wordgraft.core import Vectors
from wordgraft.core.runtime.threads import get_cpu_count

SETTINGS: dict[str, Any] = SHARED_SETTINGS | {"objective": "negative", "subwords": True}
MISSPELLED_WORD = "goverrnment"
METRIC_UNITS = {"Training": "s", "Peak memory": "MB", "Score": "score"}

type Metrics = dict[str, float]  # keyed like METRIC_UNITS


def compute_metrics(meter: ResourceMeter, vectors: Vectors, data_directory: Path) -> Metrics:
    """Combine the training cost in `meter` with the score of `vectors`."""
    score = compute_scores(vectors, data_directory).mean
    return {"Training": meter.seconds, "Peak memory": meter.peak_megabytes, "Score": score}


def profile_fasttext(corpus_path: str, data_directory: Path) -> Metrics:
    """Train and score fastText, whose defaults equal SETTINGS."""
    with ResourceMeter() as meter:
        model = fasttext.train_unsupervised(
            corpus_path, "skipgram", thread=get_cpu_count(), verbose=0
        )
    matrix = np.array([model[word] for word in model.words])
    vectors = import_vectors(create_keyed_vectors(model.words, matrix))
    return compute_metrics(meter, vectors, data_directory)


def profile_gensim(corpus_path: str, data_directory: Path) -> Metrics:
    """Train and score gensim's FastText."""
    with ResourceMeter() as meter:
        model = train_gensim(corpus_path, **SETTINGS)
    return compute_metrics(meter, import_vectors(model.wv), data_directory)


def profile_wordgraft(corpus_path: str, data_directory: Path) -> tuple[Metrics, str]:
    """Train and score Wordgraft. Also return the nearest neighbor of MISSPELLED_WORD."""
    documents = Path(corpus_path).read_bytes().splitlines()
    preload_kernels(documents, **SETTINGS)
    with ResourceMeter() as meter:
        vectors = train_model(documents, **SETTINGS).vectors
    nearest_word = vectors.most_similar(MISSPELLED_WORD)[0].word
    return compute_metrics(meter, vectors, data_directory), nearest_word


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "wikipedia")
    with create_token_file(paragraphs[: 2000 if quick else len(paragraphs) // 8]) as corpus_path:
        metrics, nearest_word = call_in_subprocess(profile_wordgraft, corpus_path, data_directory)
        baselines = {
            "fastText": call_in_subprocess(profile_fasttext, corpus_path, data_directory),
            "gensim": call_in_subprocess(profile_gensim, corpus_path, data_directory),
        }
    notes = {("Score", "gensim"): f"`{MISSPELLED_WORD}` finds `{nearest_word}`"}
    return [
        Measurement(
            name, unit, metrics[name], baseline[name], library, notes.get((name, library), "")
        )
        for name, unit in METRIC_UNITS.items()
        for library, baseline in baselines.items()
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
