"""Sends posts and queries for twenty minutes, and reports errors, memory and query latency."""

import http.client
import random
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil

from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.server_process import run_temporary_server
from benchmarks.tables import Measurement
from benchmarks.timing import Stopwatch

MODEL_NAME = "soak"
MODEL_PATH = f"/models/{MODEL_NAME}"
QUERIES_PER_SECOND = 100
POSTS_PER_SECOND = 10

type Request = tuple[str, str, bytes | None]  # method, path, body


@dataclass
class LoadResult:
    """The latency of every request that a client sent, and how many of them failed."""

    latencies_ms: list[float] = field(default_factory=list)
    error_count: int = 0

    @property
    def request_count(self) -> int:
        return len(self.latencies_ms)


def generate_arrivals(rate: float, seconds: float) -> Iterator[None]:
    """Yield as a Poisson process for `seconds`, so that posts and queries do not synchronize."""
    rng, arrival_time = random.Random(rate), time.monotonic()
    end_time = arrival_time + seconds
    while (arrival_time := arrival_time + rng.expovariate(rate)) < end_time:
        time.sleep(max(0.0, arrival_time - time.monotonic()))
        yield


def send_requests(port: int, requests: list[Request], rate: float, seconds: float) -> LoadResult:
    """Cycle through `requests` on one connection, at `rate` requests per second."""
    result = LoadResult()
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for _, (method, path, body) in zip(generate_arrivals(rate, seconds), cycle(requests)):
            with Stopwatch() as stopwatch:
                try:
                    connection.request(method, path, body, {"Content-Type": "text/plain"})
                    response = connection.getresponse()
                    response.read()
                    result.error_count += response.status not in (200, 202)
                except OSError, http.client.HTTPException:
                    result.error_count += 1
                    connection.close()
            result.latencies_ms.append(stopwatch.milliseconds)
    return result


def compare_memory(rss_samples: list[float]) -> Measurement:
    """Compare the median of the last quarter of `rss_samples` with that of the second."""
    medians = [float(np.median(quarter)) for quarter in np.array_split(rss_samples, 4)]
    note = "median by quarter: " + ", ".join(f"{median:.0f}" for median in medians)
    return Measurement("Soak: last quarter's memory", "MiB", medians[3], medians[1], "second", note)


def compare_latency(loaded: LoadResult, idle: LoadResult) -> Measurement:
    """Compare the p99 query latency with and without concurrent posts."""
    loaded_median, loaded_p99 = np.percentile(loaded.latencies_ms, [50, 99])
    idle_median, idle_p99 = np.percentile(idle.latencies_ms, [50, 99])
    note = f"median {loaded_median:.2f} against {idle_median:.2f}"
    return Measurement("Soak: query p99", "ms", loaded_p99, idle_p99, "idle", note)


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    seconds, idle_seconds = (12, 4) if quick else (1200, 60)
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 5000 if quick else None]
    post_count = POSTS_PER_SECOND * seconds
    posts: list[Request] = [
        ("POST", f"{MODEL_PATH}/documents", paragraph) for paragraph in paragraphs[-post_count:]
    ]

    # One process per client, so that the clients do not contend for the GIL.
    with run_temporary_server() as server, ProcessPoolExecutor(2, get_context("spawn")) as pool:
        api, port, process = server.client, server.port, psutil.Process(server.process.pid)
        server.post_text(MODEL_NAME, b"\n".join(paragraphs[:-post_count]))
        api.post(f"{MODEL_PATH}/rehearse?wait=true").raise_for_status()
        queries: list[Request] = [
            ("GET", f"{MODEL_PATH}/neighbors?word={quote(entry['word'])}", None)
            for entry in api.get(f"{MODEL_PATH}/vocabulary?limit=1000").json()["results"]
        ]
        before = api.get(MODEL_PATH).json()

        idle_future = pool.submit(send_requests, port, queries, QUERIES_PER_SECOND, idle_seconds)
        idle_result = idle_future.result()
        query_future = pool.submit(send_requests, port, queries, QUERIES_PER_SECOND, seconds)
        post_future = pool.submit(send_requests, port, posts, POSTS_PER_SECOND, seconds)
        rss_samples, initial_cpu_seconds = [], sum(process.cpu_times()[:2])
        while not (query_future.done() and post_future.done()):
            rss_samples.append(process.memory_info().rss / 2**20)
            time.sleep(1)
        core_count = (sum(process.cpu_times()[:2]) - initial_cpu_seconds) / seconds
        query_result, post_result = query_future.result(), post_future.result()

        api.post(f"{MODEL_PATH}/rehearse?wait=true").raise_for_status()
        after = api.get(MODEL_PATH).json()
        added_count = after["documents"] - before["documents"]
        error_counts = {
            "failed requests": sum(
                result.error_count for result in (idle_result, query_result, post_result)
            ),
            "failed tasks": api.get("/tasks?status=failed").json()["total"],
            "documents lost or duplicated": abs(added_count - post_result.request_count),
            "errors logged": server.read_log().count('"level": "error"'),
        }

    note = (
        f"{seconds} s, {query_result.request_count:,} queries, "
        f"{post_result.request_count:,} posts, "
        f"{after['version'] - before['version']:,} versions, {core_count:.2f} cores"
    )
    note += "".join(f"; {count} {name}" for name, count in error_counts.items() if count)
    return [
        Measurement("Soak: errors", "errors", sum(error_counts.values()), note=note),
        compare_memory(rss_samples),
        compare_latency(query_result, idle_result),
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
