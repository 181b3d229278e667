"""Times replacing, deleting, listing, canceling and purging over HTTP, on SQLite."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.server_process import run_temporary_server
from benchmarks.tables import Measurement
from benchmarks.timing import Stopwatch, measure_median_seconds, measure_seconds
from wordgraft.service.client import Client, RemoteModel


def create_documents(words: list[str], count: int, offset: int = 0) -> list[dict[str, Any]]:
    """Return `count` ten-word documents with ids and labels. `offset` changes only the texts."""
    starts = (10 * (index + offset) % (len(words) - 10) for index in range(count))
    return [
        {
            "id": f"d{index}",
            "text": " ".join(words[start : start + 10]),
            "labels": [f"l{index % 10}"],
        }
        for index, start in enumerate(starts)
    ]


def measure_replacement(model: RemoteModel, words: list[str]) -> Measurement:
    """Compare the time to replace the same ids after 110 rounds and after 20."""
    rounds = [create_documents(words, 500, offset=500 * index) for index in range(120)]
    milliseconds = [1000 * measure_seconds(model.add, documents) for documents in rounds]
    early, late = (statistics.median(milliseconds[n - 10 : n + 10]) for n in (20, 110))
    return Measurement("Replace the same 500 ids, round 110", "ms", late, early, "round 20")


def measure_deletion(model: RemoteModel, documents: list[dict[str, Any]]) -> Measurement:
    """Compare the time to delete `documents` with the time to post them."""
    with Stopwatch() as post:
        task = model.add(documents)
    seconds = measure_seconds(model.delete_documents, task=task.id)
    name = f"Delete {len(documents):,} documents"
    return Measurement(name, "s", seconds, post.seconds, "posting them")


def measure_listing(large_model: RemoteModel, small_model: RemoteModel) -> list[Measurement]:
    """Compare the time to list one document of `large_model` and of `small_model`."""

    def time_listing(model: RemoteModel, conditions: dict[str, Any]) -> float:
        return 1000 * measure_median_seconds(lambda: model.documents(limit=1, **conditions), 9)

    cases = {
        "no condition": {},
        "id and label": {"id": "d7", "label": "l7"},
        "label": {"label": "l7"},
    }
    return [
        Measurement(
            f"List one of {large_model.info().documents:,} documents, {name}",
            "ms",
            time_listing(large_model, conditions),
            time_listing(small_model, conditions),
            f"of {small_model.info().documents:,}",
        )
        for name, conditions in cases.items()
    ]


def measure_cancellation(client: Client, model: RemoteModel) -> Measurement:
    """Measure the time from canceling a running retrain until the next task finishes."""
    task = model.retrain(epochs=1000, vector_size=2048, wait=False)
    while not client.task(task.id).progress:
        client.is_healthy()
    next_task = model.rollback(model.info().version, wait=False)
    with Stopwatch() as stopwatch:
        client.cancel(task)
        client.wait(next_task)
    name = "Cancel a 2,048-dimension retrain, until the next task ends"
    return Measurement(name, "s", stopwatch.seconds)


def measure_purge_pause(
    purged_model: RemoteModel, other_model: RemoteModel, database_path: Path
) -> Measurement:
    """Compare the slowest post to `other_model` during and before a purge of `purged_model`."""

    def time_post() -> float:
        return measure_seconds(other_model.add, ["otters swim home"])

    baseline_seconds, durations = max(time_post() for _ in range(20)), []
    with ThreadPoolExecutor(1) as pool:
        purge = pool.submit(purged_model.delete_documents, id="d1", purge=True)
        while not purge.done():
            durations.append(time_post())
    purge.result()
    name = "Slowest post to another model during a purge"
    note = f"the database has {database_path.stat().st_size / 1e6:,.0f} MB"
    return Measurement(name, "s", max(durations), baseline_seconds, "before", note)


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    divisor = 10 if quick else 1
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 60_000 // divisor]
    words = b" ".join(paragraphs).decode().split()
    with run_temporary_server() as server, Client(server.url) as client:
        models = {name: client.model(name) for name in ("small", "replaced", "deleted", "large")}
        for model in models.values():
            model.create(epochs=1)
        models["small"].add(create_documents(words, 10_000))
        measurements = [
            measure_replacement(models["replaced"], words),
            measure_deletion(models["deleted"], create_documents(words, 200_000 // divisor)),
        ]
        models["large"].add(create_documents(words, 1_000_000 // divisor))
        return [
            *measurements,
            *measure_listing(models["large"], models["small"]),
            measure_cancellation(client, models["small"]),
            measure_purge_pause(models["small"], models["replaced"], server.data / "wordgraft.db"),
        ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
