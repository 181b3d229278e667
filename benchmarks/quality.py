"""Compares streamed and retrained models with default settings, averaged over three seeds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.corpora import load_paragraphs, split_into_batches
from benchmarks.harness import run_benchmark
from benchmarks.models import set_tree_slack, stream_updates, train_incrementally, train_model
from benchmarks.plots import save_bar_chart
from benchmarks.scores import compute_neighbor_overlap, compute_scores, compute_spearman
from benchmarks.tables import Measurement
from wordgraft.core import Model, Vectors

SEEDS = (1, 2, 3)


def create_comparison(name: str, score: float, retrained_score: float) -> Measurement:
    """Return a measurement whose baseline is a retrained model."""
    return Measurement(name, "score", score, retrained_score, "retrain")


def compare_scores(
    name: str, vectors: Vectors, retrained: Vectors, data_directory: Path
) -> Iterator[Measurement]:
    """Compare the mean score and the analogy accuracy of `vectors` and `retrained`."""
    scores, baselines = (compute_scores(item, data_directory) for item in (vectors, retrained))
    yield create_comparison(f"{name}: score", scores.mean, baselines.mean)
    yield create_comparison(f"{name}: analogies", scores.analogies, baselines.analogies)


def measure_streams(
    name: str, paragraphs: list[bytes], retrained: Vectors, data_directory: Path, **settings: Any
) -> Iterator[Measurement]:
    """Stream `paragraphs` in 90 updates, after a large and after a tiny initial batch."""
    for label, initial_count in (("a tenth", len(paragraphs) // 10), ("10 paragraphs", 10)):
        vectors = train_incrementally(paragraphs, initial_count, 90, **settings).vectors
        row_name = f"{name}, {label}, then 90 updates"
        yield from compare_scores(row_name, vectors, retrained, data_directory)


def measure_stability(
    name: str, before: Vectors, after: Vectors, retrained: Vectors
) -> Iterator[Measurement]:
    """Compare the drift from `before` to `after` with the drift to a retrain with another seed."""
    words = [word for word in before.index_to_key[100:1100] if word in retrained]

    def compute_mean_cosine(vectors: Vectors) -> float:
        return fmean(
            before.get_vector(word, norm=True) @ vectors.get_vector(word, norm=True)
            for word in words
        )

    yield create_comparison(
        f"{name}: neighbors kept",
        compute_neighbor_overlap(before, after, words),
        compute_neighbor_overlap(before, retrained, words),
    )
    yield create_comparison(
        f"{name}: cosine of old and new vector",
        compute_mean_cosine(after),
        compute_mean_cosine(retrained),
    )


def measure_update_sequence(
    paragraphs: list[bytes], retrained: Vectors, data_directory: Path, seed: int
) -> Iterator[Measurement]:
    """Give one model a 1% update, single-paragraph updates, MedQuAD, and a tree rebuild."""
    single_start = len(paragraphs) - min(5000, len(paragraphs) // 10)
    update_start = single_start - len(paragraphs) // 100
    model = train_model(paragraphs[:update_start], seed=seed + 100)
    before = model.vectors
    model.update(paragraphs[update_start:single_start])
    yield Measurement(
        "A 1% update, before its rehearsal: score",
        "score",
        compute_scores(model.vectors, data_directory).mean,
        compute_scores(before, data_directory).mean,
        "before",
    )
    model.rehearse()
    yield from measure_stability("A 1% update", before, model.vectors, retrained)

    stream_updates(model, [[paragraph] for paragraph in paragraphs[single_start:]])
    name = "The last 5,000 paragraphs, one post each"
    yield from compare_scores(name, model.vectors, retrained, data_directory)

    medical_paragraphs = load_paragraphs(data_directory, "medquad")[: len(paragraphs) // 6]
    vectors = stream_updates(model, split_into_batches(medical_paragraphs, 30)).vectors
    joint_vectors = train_model(paragraphs + medical_paragraphs, seed=seed).vectors
    name = "Then MedQuAD in 30 updates"
    yield from compare_scores(name, vectors, joint_vectors, data_directory)
    for subset in ("sim", "rel"):
        yield create_comparison(
            f"{name}: UMNSRS {subset}",
            compute_spearman(vectors, data_directory, f"umnsrs_{subset}"),
            compute_spearman(joint_vectors, data_directory, f"umnsrs_{subset}"),
        )
    yield from measure_tree_rebuild(model, paragraphs[-2:], retrained, data_directory)


def measure_tree_rebuild(
    model: Model, documents: list[bytes], retrained: Vectors, data_directory: Path
) -> Iterator[Measurement]:
    """Force a tree rebuild with an update of `documents`, and measure the drift that follows."""
    before = model.vectors
    set_tree_slack(model, 0.0)
    if not model.update(documents).tree.rebuilt:
        raise RuntimeError("An update with tree_slack=0 did not rebuild the tree.")
    # Word vectors move only when they are trained against the new tree.
    stream_updates(model, [load_paragraphs(data_directory, "wikipedia")[:2000]])
    yield from measure_stability("A rebuild, then a 1% update", before, model.vectors, retrained)


def measure_seed(paragraphs: list[bytes], data_directory: Path, seed: int) -> Iterator[Measurement]:
    """Yield every measurement for one value of `seed`."""
    retrained = train_model(paragraphs, seed=seed).vectors
    yield from measure_streams("Skip-gram", paragraphs, retrained, data_directory, seed=seed)
    yield from measure_update_sequence(paragraphs, retrained, data_directory, seed)

    initial_count = len(paragraphs) // 10
    vectors = train_incrementally(paragraphs, initial_count, 90, seed=seed, rehearsal=False).vectors
    yield from compare_scores("Skip-gram, rehearsal=false", vectors, retrained, data_directory)

    small_corpus = paragraphs[: len(paragraphs) // 17]  # about 1M tokens
    for objective in ("hierarchical", "negative"):
        settings: dict[str, Any] = {"seed": seed, "objective": objective}
        vectors = train_incrementally(small_corpus, initial_count // 17, 30, **settings).vectors
        yield create_comparison(
            f"Only 1M tokens, in 30 updates, {objective}: score",
            compute_scores(vectors, data_directory).mean,
            compute_scores(train_model(small_corpus, **settings).vectors, data_directory).mean,
        )

    settings = {"architecture": "cbow", "seed": seed}
    retrained = train_model(paragraphs, **settings).vectors
    yield from measure_streams("CBOW", paragraphs, retrained, data_directory, **settings)


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 2000 if quick else None]
    samples_by_name = defaultdict(list)
    for seed in SEEDS[: 1 if quick else None]:
        for measurement in measure_seed(paragraphs, data_directory, seed):
            samples_by_name[measurement.name].append(measurement)
    return [
        replace(
            samples[0],
            value=fmean(sample.value for sample in samples),
            baseline=fmean(sample.baseline for sample in samples if sample.baseline is not None),
        )
        for samples in samples_by_name.values()
    ]


def plot_measurements(measurements: list[Measurement]) -> None:
    scores = [
        replace(measurement, name=measurement.name.removesuffix(": score"))
        for measurement in measurements
        if measurement.name.endswith(": score") and measurement.baseline_name == "retrain"
    ]
    save_bar_chart("quality", scores, "Score")


if __name__ == "__main__":
    run_benchmark(collect_measurements, plot_measurements)
