"""Repeats the experiments of Peng, Li, Song and Liu (AAAI 2017): incremental vs global training."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.linalg import orthogonal_procrustes

from benchmarks.corpora import load_paragraphs, split_into_batches
from benchmarks.dependency_parser import SPECIAL_ROW_COUNT, compute_attachment_scores, read_treebank
from benchmarks.harness import run_benchmark
from benchmarks.models import preload_kernels, set_tree_slack, stream_updates, train_model
from benchmarks.plots import save_line_charts
from benchmarks.scores import compute_scores
from benchmarks.tables import Measurement, create_grid_row
from benchmarks.timing import Stopwatch
from wordgraft.core import Model, Vectors

# The number of updates of each size, given as a fraction of the corpus.
UPDATE_COUNTS = {0.0001: 5, 0.001: 5, 0.01: 5, 0.1: 1}

LATENCY_COLUMN = "Queryable in ms"
SPEEDUP_COLUMN = "Speed-up"
REHEARSED_SPEEDUP_COLUMN = "Speed-up with rehearsal"
DIFFERENCE_COLUMN = "Squared difference"
GLOBAL_DIFFERENCE_COLUMN = "Between two global runs"


def compute_squared_difference(first: Vectors, second: Vectors, words: list[str]) -> float:
    """Return the mean squared distance between Procrustes-aligned unit vectors of `words`."""
    source, target = (
        np.array([vectors.get_vector(word, norm=True) for word in words])
        for vectors in (first, second)
    )
    rotation = orthogonal_procrustes(source, target)[0]
    return float(((source @ rotation - target) ** 2).sum(axis=1).mean())


def evaluate_parser(
    vectors: Vectors | None, data_directory: Path, quick: bool
) -> tuple[float, float]:
    """Return the attachment scores of a parser that uses `vectors`, or random vectors if None.

    An out-of-vocabulary word, such as punctuation, gets a random vector if it occurs twice or more.
    """
    training_set, test_set = (
        read_treebank(data_directory / "treebank" / f"{split}.conllu.xz")
        for split in ("train", "test")
    )
    word_counts = Counter(word for sentence in training_set for word in sentence.words)
    training_set = training_set[: 300 if quick else None]
    all_words = {word for sentence in training_set + test_set for word in sentence.words[1:]}
    known_vectors = {
        word: vectors.get_vector(word, norm=True)
        for word in all_words
        if vectors is not None and word in vectors
    }
    words = sorted(word for word in all_words if word_counts[word] > 1 or word in known_vectors)
    row_by_word = {word: row for row, word in enumerate(words, SPECIAL_ROW_COUNT)}
    shape = SPECIAL_ROW_COUNT + len(words), 100
    embeddings = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    for word, vector in known_vectors.items():
        embeddings[row_by_word[word]] = 10 * vector
    return compute_attachment_scores(training_set, test_set, row_by_word, embeddings / 3)


def measure_quality(
    name: str, vectors: Vectors | None, data_directory: Path, quick: bool
) -> list[Measurement]:
    """Return the grid row `name`, with word similarity and dependency parsing scores."""
    values = {}
    if vectors is not None:
        scores = compute_scores(vectors, data_directory)
        values = {"WordSim-353": scores.wordsim, "SimLex-999": scores.simlex, "MEN": scores.men}
    values["UAS"], values["LAS"] = evaluate_parser(vectors, data_directory, quick)
    return create_grid_row(name, "score", values)


def time_updates(model: Model, batches: list[list[bytes]]) -> tuple[float, float]:
    """Return the median seconds until a batch is queryable, and until it is also rehearsed."""
    durations = []
    for batch in batches:
        with Stopwatch() as update:
            model.update(batch)
            _ = model.vectors  # builds the snapshot
        with Stopwatch() as rehearsal:
            model.rehearse()
            _ = model.vectors
        durations.append((update.seconds, update.seconds + rehearsal.seconds))
    return tuple(np.median(durations, axis=0))


def measure_architecture(
    architecture: str, paragraphs: list[bytes], data_directory: Path, quick: bool
) -> Iterator[Measurement]:
    """Compare global training on `paragraphs` with incremental training that ends on them."""
    preload_kernels(paragraphs, architecture=architecture)
    with Stopwatch() as first_run:
        global_vectors = train_model(paragraphs, architecture=architecture, seed=2).vectors
    with Stopwatch() as second_run:
        reseeded_vectors = train_model(paragraphs, architecture=architecture, seed=3).vectors
    global_seconds = min(first_run.seconds, second_run.seconds)
    words = global_vectors.index_to_key[: len(global_vectors) // 10]
    global_difference = compute_squared_difference(global_vectors, reseeded_vectors, words)
    yield from measure_quality(f"{architecture}, global", global_vectors, data_directory, quick)

    paragraph_counts = {
        fraction: update_count * round(fraction * len(paragraphs))
        for fraction, update_count in UPDATE_COUNTS.items()
    }
    initial_count = len(paragraphs) - sum(paragraph_counts.values())
    with tempfile.TemporaryDirectory() as model_directory:
        train_model(paragraphs[:initial_count], architecture=architecture).save(model_directory)
        for slack in (0.02, 0.0):
            model, label = Model.load(model_directory), f"{architecture}, tree_slack={slack:g}"
            set_tree_slack(model, slack)
            stream_updates(model, [paragraphs[:1]])  # the first update after a load builds caches
            words = [word for word in words if word in model.vectors]
            end = initial_count
            for fraction, paragraph_count in paragraph_counts.items():
                start, end = end, end + paragraph_count
                batches = split_into_batches(paragraphs[start:end], UPDATE_COUNTS[fraction])
                queryable_seconds, rehearsed_seconds = time_updates(model, batches)
                difference = compute_squared_difference(model.vectors, global_vectors, words)
                values = {
                    LATENCY_COLUMN: 1000 * queryable_seconds,
                    SPEEDUP_COLUMN: global_seconds / queryable_seconds,
                    REHEARSED_SPEEDUP_COLUMN: global_seconds / rehearsed_seconds,
                    DIFFERENCE_COLUMN: difference,
                    GLOBAL_DIFFERENCE_COLUMN: global_difference,
                }
                yield from create_grid_row(f"{label}, {fraction:.2%}", "", values, grid_index=1)
            yield from measure_quality(label, model.vectors, data_directory, quick)


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 10_000 if quick else None]
    return [
        *measure_architecture("skipgram", paragraphs, data_directory, quick),
        *measure_architecture("cbow", paragraphs, data_directory, quick),
        *measure_quality("random vectors", None, data_directory, quick),
    ]


def plot_measurements(measurements: list[Measurement]) -> None:
    series: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for measurement in measurements:
        series[measurement.column][measurement.name.rpartition(", ")[0]].append(measurement.value)
    for label, values in series[GLOBAL_DIFFERENCE_COLUMN].items():
        series[DIFFERENCE_COLUMN][f"{label.partition(',')[0]}, two global runs"] = values
    columns = SPEEDUP_COLUMN, REHEARSED_SPEEDUP_COLUMN, DIFFERENCE_COLUMN
    save_line_charts("paper", list(UPDATE_COUNTS), {column: series[column] for column in columns})


if __name__ == "__main__":
    run_benchmark(collect_measurements, plot_measurements)
