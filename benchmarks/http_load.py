"""Load-tests neighbor queries and one-document posts with wrk, and times startup."""

import json
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
from gensim.models import KeyedVectors

from benchmarks.baselines import import_vectors
from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.server_process import ServerProcess, run_temporary_server
from benchmarks.tables import Measurement
from benchmarks.timing import Stopwatch, measure_seconds

MODEL_NAME = "load"
MODEL_PATH = f"/models/{MODEL_NAME}"
CLIENT_COUNT = 8
ROUND_COUNT = 3

# Cycles through a file with one request per line: tab-separated method, path and body.
WRK_SCRIPT = """
local requests, sent_count = {}, 0
function init(arguments)
  for line in io.lines(arguments[1]) do
    local method, path, body = line:match("^(.-)\\t(.-)\\t(.*)$")
    local headers = {["Content-Type"] = "application/json"}
    requests[#requests + 1] = wrk.format(method, path, headers, body ~= "" and body or nil)
  end
end
function request()
  sent_count = sent_count + 1
  return requests[sent_count % #requests + 1]
end
"""


def run_wrk(server: ServerProcess, requests: list[tuple[str, str, str]], seconds: int) -> float:
    """Send `requests` (method, path, body) for `seconds` and return the responses per second.

    Raises RuntimeError if any request fails.
    """
    script_path = server.data.with_name("load.lua")
    script_path.write_text(WRK_SCRIPT)
    requests_path = server.data.with_name("requests.tsv")
    requests_path.write_text("".join("\t".join(request) + "\n" for request in requests))
    options = ["-t1", f"-c{CLIENT_COUNT}", f"-d{seconds}s", "--timeout", "30s"]
    command = ["wrk", *options, "-s", str(script_path), server.url, "--", str(requests_path)]
    report = subprocess.check_output(command, text=True)
    rate_match = re.search(r"Requests/sec:\s+([\d.]+)", report)
    if not rate_match or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"wrk reported failed requests:\n{report}")
    return float(rate_match[1])


def measure_neighbor_queries(server: ServerProcess, seconds: int) -> Measurement:
    """Compare HTTP query throughput with the slower of an empty route and the library call."""
    export = server.client.get(f"{MODEL_PATH}/export?format=word2vec-binary").raise_for_status()
    vectors = import_vectors(export.content)
    words = vectors.index_to_key[:: max(1, len(vectors) // 2000)]
    requests = [("GET", f"{MODEL_PATH}/neighbors?word={quote(word)}", "") for word in words]

    def measure_library_rate() -> float:
        with Stopwatch() as stopwatch:
            for word in words:
                vectors.most_similar(word)
        return len(words) / stopwatch.seconds

    measure_library_rate()  # loads the kernels
    rounds = [
        (
            run_wrk(server, requests, seconds),
            run_wrk(server, [("GET", "/health", "")], 1),
            measure_library_rate(),
        )
        for _ in range(ROUND_COUNT)
    ]
    query_rate, health_rate, library_rate = map(statistics.median, zip(*rounds, strict=True))
    return Measurement(
        f"Neighbors over HTTP, {len(vectors):,} words",
        "queries/s",
        query_rate,
        *min((library_rate, "the library call"), (health_rate, "an empty route")),
        f"empty route {health_rate:,.0f}/s, library call {library_rate:,.0f}/s",
    )


def measure_posts(
    server: ServerProcess, paragraphs: list[bytes], seconds: int
) -> list[Measurement]:
    """Measure trained documents per second, including the time to drain the task queue."""
    bodies = [json.dumps({"documents": [paragraph.decode()]}) for paragraph in paragraphs]
    measurements = []
    for wait, mode in ("false", "acknowledged when durable"), ("true", "each waits for training"):
        requests = [("POST", f"{MODEL_PATH}/documents?wait={wait}", body) for body in bodies]
        server.client.post(f"{MODEL_PATH}/rehearse?wait=true").raise_for_status()
        before = server.client.get(MODEL_PATH).json()
        with Stopwatch() as stopwatch:
            run_wrk(server, requests, seconds)
            server.post_text(MODEL_NAME, paragraphs[0])  # tasks finish in order
        after = server.client.get(MODEL_PATH).json()
        document_count, token_count, version_count = (
            after[field] - before[field] for field in ("documents", "tokens", "version")
        )
        name = f"One-document posts from {CLIENT_COUNT} clients, trained; {mode}"
        note = (
            f"{token_count / document_count:.0f} tokens a post, "
            f"{document_count / version_count:.1f} posts a version"
        )
        rate = document_count / stopwatch.seconds
        measurements.append(Measurement(name, "posts/s", rate, note=note))
    return measurements


def write_random_vectors(path: Path, word_count: int) -> None:
    """Write `word_count` random 100-dimensional vectors in the word2vec binary format."""
    records = np.zeros(word_count, [("word", "S9"), ("vector", "<f4", 100)])
    records["word"] = [f"w{index:07} " for index in range(word_count)]
    records["vector"] = np.random.default_rng(1).standard_normal((word_count, 100), np.float32)
    with path.open("wb") as file:
        file.write(f"{word_count} 100\n".encode())
        records.tofile(file)


def measure_startup(word_count: int) -> Measurement:
    """Compare the time from process start to readiness with gensim's time to load the vectors."""
    # Allow bytecode caching, which an installed package also has.
    with run_temporary_server(env={"PYTHONDONTWRITEBYTECODE": ""}) as server:
        path = server.data.with_name("vectors.bin")
        write_random_vectors(path, word_count)
        with path.open("rb") as file:
            task = server.client.post(f"{MODEL_PATH}/import?wait=true", content=file).json()
        if task.get("status") != "succeeded":
            raise RuntimeError(f"The import of {path} failed: {task}")

        rounds = []
        for _ in range(ROUND_COUNT):
            server.stop()
            with Stopwatch() as first_response:
                ready_seconds = measure_seconds(server.start)
                server.client.get(f"{MODEL_PATH}/neighbors?word=w0000001").raise_for_status()
            server.stop()
            gensim_seconds = measure_seconds(KeyedVectors.load_word2vec_format, path, binary=True)
            rounds.append((ready_seconds, first_response.seconds, gensim_seconds))
    ready_seconds, response_seconds, gensim_seconds = np.median(rounds, axis=0)
    name = f"Start to ready, {word_count:,} words"
    note = (
        f"a new process, first response at {response_seconds:.2f} s; "
        "gensim's time excludes its import"
    )
    return Measurement(name, "s", ready_seconds, gensim_seconds, "gensim's load", note)


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    if not shutil.which("wrk"):
        sys.exit("wrk is not on PATH. On Debian, run `apt install wrk`.")
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 10_000 if quick else None]
    with run_temporary_server() as server:
        server.post_text(MODEL_NAME, b"\n".join(paragraphs[:-5000]))
        measurements = [
            measure_neighbor_queries(server, 1 if quick else 3),
            *measure_posts(server, paragraphs[-5000:], 1 if quick else 10),
        ]
    return [*measurements, measure_startup(20_000 if quick else 1_000_000)]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
