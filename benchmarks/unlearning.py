"""Measures how much of a deleted post's influence unlearning removes, and its CPU time."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.corpora import load_paragraphs, split_into_batches
from benchmarks.harness import run_benchmark
from benchmarks.models import stream_updates, train_model
from benchmarks.scores import compute_scores
from benchmarks.tables import Measurement, create_grid_row
from benchmarks.timing import Stopwatch
from wordgraft.core import Events, Model

CORPUS_NAME = "wikipedia-long"  # unlearning's constants were tuned on the "wikipedia" corpus
PARAGRAPH_COUNT = 4000  # about 3 MB
MODEL_SETTINGS: dict[str, dict[str, Any]] = {
    "skipgram": {},
    "skipgram, negative": {"objective": "negative"},
    **{name: {"architecture": name} for name in ("cbow", "vlbl", "ivlbl", "glove", "time-aware")},
}
REPEATED_PAIRS = [("music", "war"), ("first", "water")]
SENTENCE_PAIRS = [("piano", "cancer"), ("doctor", "island"), ("horse", "album"), ("wine", "engine")]
FILLER_TEXT = "my neighbor said that she was told last week about the visit and then again"
WINDOW_DAYS = 30
RETRAIN_PERCENT_UNIT = "% of a retrain"

type WordPairs = Sequence[tuple[str, str]]


def create_posts() -> dict[str, tuple[WordPairs, list[str]]]:
    """Return each post's word pairs and documents, by the post's name."""
    rng, filler = np.random.default_rng(0), FILLER_TEXT.split()
    repeated = [f"{first} {second} " * 10 for first, second in REPEATED_PAIRS * 300]
    sentences = [
        " ".join([*rng.choice(filler, 3), first, "and", second, *rng.choice(filler, 3)])
        for first, second in SENTENCE_PAIRS * 30
    ]
    return {"repeated": (REPEATED_PAIRS, repeated), "sentences": (SENTENCE_PAIRS, sentences)}


def convert_documents(texts: Sequence[str], settings: dict[str, Any]) -> list[Any]:
    """Return `texts` as documents. A time-aware model gets one event per minute."""
    if settings.get("architecture") != "time-aware":
        return list(texts)
    token_lists = (re.findall(r"\w+", text.lower()) for text in texts)
    return [Events(tokens, [60.0 * i for i in range(len(tokens))]) for tokens in token_lists]


def copy_model(model: Model) -> Model:
    """Return a single-threaded copy of `model`."""
    with tempfile.TemporaryDirectory() as directory:
        model.save(directory)
        return Model.load(directory, threads=1)


def delete_documents(model: Model, keys: Iterable[int]) -> None:
    """Delete the documents with `keys`. The next rehearsal unlearns them."""
    model.withdraw_documents(list(keys))
    model.run_update()


def time_rehearsal(model: Model) -> float:
    """Run the pending rehearsal and unlearning, and return their CPU seconds."""
    with Stopwatch() as stopwatch:
        model.rehearse()
    return stopwatch.cpu_seconds


def compute_shift(model: Model, reference: Model, pairs: WordPairs) -> float:
    """Return the mean absolute difference between the models' similarities of `pairs`."""
    differences = [
        model.vectors.similarity(*pair) - reference.vectors.similarity(*pair) for pair in pairs
    ]
    return float(np.abs(differences).mean())


def measure_shifts(model_name: str, texts: list[str]) -> list[Measurement]:
    """Measure the shift after each post is added, deleted and unlearned, for each history."""
    settings, measurements = MODEL_SETTINGS[model_name], []
    corpus = convert_documents(texts, settings)
    reference, reseeded = (train_model(corpus, 1, seed=seed, **settings) for seed in (1, 2))
    histories = ["rehearsed"]
    if model_name == "skipgram":
        histories += ["unrehearsed", "first batch", "replaced", "one at a time"]
    for post_name, (pairs, post_texts) in create_posts().items():
        post = convert_documents(post_texts, settings)
        keys = range(len(corpus), len(corpus) + len(post))
        for history in histories:
            if history == "first batch":
                model = train_model(corpus + post, 1, **settings)
            else:
                model = copy_model(reference)
                model.update(post)
                model.rehearse(0 if history == "unrehearsed" else None)
            posted_shift = compute_shift(model, reference, pairs)
            if history == "replaced":
                model.stage_documents([(None, ["removed"] * len(post))])
            elif history == "one at a time":
                for key in keys[:-1]:
                    delete_documents(model, [key])
                    model.rehearse(None if key % 20 == 0 else 0)
            delete_documents(model, keys)
            deleted_shift = compute_shift(model, reference, pairs)
            model.rehearse()
            residual_shift = compute_shift(model, reference, pairs)
            values = {
                "Posted": posted_shift,
                "Deleted": deleted_shift,
                "Unlearned": residual_shift,
                "Retrain": compute_shift(reseeded, reference, pairs),
                "Removed": 1 - residual_shift / posted_shift,
            }
            suffix = "" if history == "rehearsed" else f", {history}"
            measurements += create_grid_row(f"{model_name}, {post_name}{suffix}", "score", values)
    return measurements


def measure_single_deletions(
    model: Model, paragraphs: list[bytes], retrain_seconds: float
) -> list[Measurement]:
    """Delete, unlearn and repost 20 random paragraphs. Each timing includes the new snapshot."""
    deletion_seconds, unlearning_seconds, post_seconds = [], [], []
    _ = model.vectors  # builds the snapshot
    for key in np.random.default_rng(0).choice(len(paragraphs), 20, replace=False).tolist():
        with Stopwatch() as deletion:
            delete_documents(model, [key])
            _ = model.vectors
        with Stopwatch() as unlearning:
            model.rehearse()
            _ = model.vectors
        with Stopwatch() as post:
            model.update([paragraphs[key]])
            _ = model.vectors
        model.rehearse()
        _ = model.vectors
        deletion_seconds.append(deletion.cpu_seconds)
        unlearning_seconds.append(unlearning.cpu_seconds)
        post_seconds.append(post.cpu_seconds)

    deletion_ms, post_ms = 1000 * np.median([deletion_seconds, post_seconds], axis=1)
    percentages = 100 * np.array(unlearning_seconds) / retrain_seconds
    name, note = "One paragraph", f"at most {percentages.max():.2g}%"
    return [
        Measurement(f"{name}: deletion until queryable", "ms", deletion_ms, post_ms, "a post"),
        Measurement(
            f"{name}: background work", RETRAIN_PERCENT_UNIT, percentages.mean(), note=note
        ),
    ]


def measure_large_model(paragraphs: list[bytes], data_directory: Path) -> list[Measurement]:
    """Measure the quality and cost of unlearning both posts from a model of `paragraphs`."""
    with Stopwatch() as retrain:
        model = train_model(paragraphs, 1)
    reference = copy_model(model)
    initial_score = compute_scores(reference.vectors, data_directory).mean
    post = [document for _, documents in create_posts().values() for document in documents]
    stream_updates(model, [post])
    posted_shift = compute_shift(model, reference, REPEATED_PAIRS)
    delete_documents(model, range(len(paragraphs), len(paragraphs) + len(post)))
    percentage = 100 * time_rehearsal(model) / retrain.cpu_seconds
    score = compute_scores(model.vectors, data_directory).mean
    residual_shift = compute_shift(model, reference, REPEATED_PAIRS)
    name = "Both posts unlearned"
    return [
        Measurement(f"{name}: repeated pairs", "score", residual_shift, posted_shift, "posted"),
        Measurement(f"{name}: score", "score", score, initial_score, "before the posts"),
        Measurement(f"{name}: background work", RETRAIN_PERCENT_UNIT, percentage),
        *measure_single_deletions(model, paragraphs, retrain.cpu_seconds),
    ]


def measure_sliding_window(paragraphs: list[bytes], data_directory: Path) -> list[Measurement]:
    """Add one day's paragraphs and delete the oldest day's, 15 times."""
    daily_batches = split_into_batches(paragraphs, WINDOW_DAYS + 15)
    model = train_model(paragraphs[: sum(map(len, daily_batches[:WINDOW_DAYS]))], 1)
    first_key, daily_seconds = 0, []
    for oldest, newest in zip(daily_batches, daily_batches[WINDOW_DAYS:], strict=False):
        model.update(newest)
        delete_documents(model, range(first_key, first_key + len(oldest)))
        first_key += len(oldest)
        daily_seconds.append(time_rehearsal(model))
    with Stopwatch() as retrain:
        retrained = train_model(paragraphs[first_key:], 1)

    percentages = 100 * np.array(daily_seconds) / retrain.cpu_seconds
    score = compute_scores(model.vectors, data_directory).mean
    baseline = compute_scores(retrained.vectors, data_directory).mean
    name, day_count = f"{WINDOW_DAYS}-day window", len(daily_seconds)
    note = f"median {np.median(percentages):.0f}%, at most {percentages.max():.0f}%"
    return [
        Measurement(
            f"{name}: background work a day", RETRAIN_PERCENT_UNIT, percentages.mean(), note=note
        ),
        Measurement(f"{name}: score after {day_count} days", "score", score, baseline, "retrain"),
    ]


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, CORPUS_NAME)
    sample = [line.decode() for line in paragraphs[:: len(paragraphs) // PARAGRAPH_COUNT]]
    large_corpus = load_paragraphs(data_directory, "wikipedia")[: 10_000 if quick else None]
    model_names = ["skipgram, negative"] if quick else MODEL_SETTINGS
    return [
        *(measurement for name in model_names for measurement in measure_shifts(name, sample)),
        *measure_large_model(large_corpus, data_directory),
        *measure_sliding_window(paragraphs[: 3000 if quick else 25_000], data_directory),
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
