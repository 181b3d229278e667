"""Trains Wordgraft models through the library."""

from collections.abc import Iterable
from typing import Any

from benchmarks.corpora import split_into_batches
from wordgraft.core import Model, Settings

# Used by both Wordgraft and the baseline in a comparison.
SHARED_SETTINGS: dict[str, Any] = {
    "vector_size": 100,
    "window": 5,
    "min_count": 5,
    "sample": 1e-4,
    "epochs": 5,
}


def train_model(documents: Iterable, threads: int | None = None, **settings: Any) -> Model:
    """Return a new model with `settings`, trained on `documents` in one update."""
    model = Model(Settings(**settings), threads)
    model.update(documents)
    return model


def stream_updates(model: Model, batches: Iterable[Iterable]) -> Model:
    """Update `model` with each of `batches`, rehearsing after each one, and return it."""
    for batch in batches:
        model.update(batch)
        model.rehearse()
    return model


def train_incrementally(
    documents: list, initial_count: int, update_count: int, **settings: Any
) -> Model:
    """Train on the first `initial_count` documents, then on the rest in `update_count` updates."""
    model = train_model(documents[:initial_count], **settings)
    return stream_updates(model, split_into_batches(documents[initial_count:], update_count))


def preload_kernels(documents: list, **settings: Any) -> None:
    """Train a small model with `settings`, so that later timings exclude kernel loading."""
    train_model(documents[:100], **settings)


def set_tree_slack(model: Model, slack: float) -> None:
    """Change `tree_slack` in place, which the public API allows only through a retrain."""
    model._pipeline.tables.tree.slack = slack
