"""Times initial training and small updates over HTTP, against gensim."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.baselines import (
    create_token_file,
    import_vectors,
    serialize_vectors,
    tokenize_documents,
    train_gensim,
)
from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import SHARED_SETTINGS
from benchmarks.paths import RESULTS_DIRECTORY
from benchmarks.plots import save_bar_chart
from benchmarks.scores import compute_scores
from benchmarks.server_process import ServerProcess, run_temporary_server
from benchmarks.tables import Measurement
from benchmarks.timing import ResourceMeter, Stopwatch, call_in_subprocess

MODEL_SETTINGS: dict[str, dict[str, Any]] = {
    "skip-gram, hierarchical": {},
    "skip-gram, negative": {"objective": "negative"},
    "CBOW, hierarchical": {"architecture": "cbow"},
    "CBOW, negative": {"architecture": "cbow", "objective": "negative"},
}
MODEL_NAME = "m"
MODEL_PATH = f"/models/{MODEL_NAME}"
UPLOAD_CHUNK_BYTES = 1 << 20
NEW_WORD_INDEX = 20


class TrainingProfile(NamedTuple):
    """The cost and result of initial training, and the latency of each later update."""

    seconds: float
    peak_megabytes: float
    vector_file: bytes  # word2vec binary format
    update_latencies_ms: list[float]


def get_gensim_cache_path(model_name: str) -> Path:
    """Return the path of gensim's saved vectors, which the imports benchmark reuses."""
    return RESULTS_DIRECTORY / f"gensim {model_name}.bin"


def create_small_posts(data_directory: Path, count: int) -> list[list[str]]:
    """Return `count` posts of 200 tokens, each with five occurrences of a new word."""
    documents = tokenize_documents(load_paragraphs(data_directory, "medquad")[:2000])
    tokens = [token for document in documents for token in document]
    posts = [tokens[200 * index : 200 * (index + 1)] for index in range(count)]
    for index, post in enumerate(posts):
        post[NEW_WORD_INDEX::40] = [f"novel{index}"] * 5
    return posts


def profile_gensim(
    documents: Sequence[bytes], settings: dict[str, Any], posts: Sequence[list[str]] = ()
) -> TrainingProfile:
    """Train gensim on `documents` in a subprocess, then update it with each of `posts`."""
    with create_token_file(documents) as corpus_path:
        return call_in_subprocess(_profile_gensim_on_file, corpus_path, settings, posts)


def _profile_gensim_on_file(
    corpus_path: str, settings: dict[str, Any], posts: Sequence[list[str]]
) -> TrainingProfile:
    with ResourceMeter() as meter:
        model = train_gensim(corpus_path, **settings)
    vector_file, latencies = serialize_vectors(model.wv), []
    for post in posts:
        with Stopwatch() as update:
            model.build_vocab([post], update=True)
            model.train([post], total_examples=1, epochs=model.epochs)
        latencies.append(update.milliseconds)
    return TrainingProfile(meter.seconds, meter.peak_megabytes, vector_file, latencies)


def prepare_model(server: ServerProcess, settings: dict[str, Any]) -> None:
    """Load the server's training kernels, and create the empty model MODEL_NAME."""
    server.post_text("warmup", "one two three " * 10)
    server.client.put(MODEL_PATH, json=settings).raise_for_status()


def profile_wordgraft(
    documents: Sequence[bytes],
    settings: dict[str, Any],
    posts: Sequence[list[str]] = (),
    env: dict[str, str] | None = None,
) -> TrainingProfile:
    """Train on `documents` in a new server with the variables `env`, then send each of `posts`."""
    body = b"\n".join(documents)
    offsets = range(0, len(body), UPLOAD_CHUNK_BYTES)
    chunks = (body[offset : offset + UPLOAD_CHUNK_BYTES] for offset in offsets)
    with run_temporary_server(env=env) as server:
        prepare_model(server, settings)
        with ResourceMeter(server.process.pid) as meter:
            server.post_text(MODEL_NAME, chunks)
            server.client.get(f"{MODEL_PATH}/vocabulary?limit=1").raise_for_status()
        vector_file = server.client.get(f"{MODEL_PATH}/export?format=word2vec-binary").content
        latencies = []
        for post in posts:
            with Stopwatch() as update:
                server.post_text(MODEL_NAME, " ".join(post))
                params = {"word": post[NEW_WORD_INDEX]}
                server.client.get(f"{MODEL_PATH}/word", params=params).raise_for_status()
            latencies.append(update.milliseconds)
    return TrainingProfile(meter.seconds, meter.peak_megabytes, vector_file, latencies)


def score_profile(profile: TrainingProfile, data_directory: Path) -> float:
    """Return the mean score of the vectors in `profile`."""
    return compute_scores(import_vectors(profile.vector_file), data_directory).mean


def measure_time_to_score(
    model_name: str,
    documents: Sequence[bytes],
    gensim_score: float,
    gensim_seconds: float,
    data_directory: Path,
) -> list[Measurement]:
    """Time the fewest epochs that reach `gensim_score`. Return [] unless fewer than gensim's do."""
    measurements = []
    for epochs in range(SHARED_SETTINGS["epochs"] - 1, 0, -1):
        settings = SHARED_SETTINGS | MODEL_SETTINGS[model_name] | {"epochs": epochs}
        profile = profile_wordgraft(documents, settings)
        score = score_profile(profile, data_directory)
        if score < gensim_score:
            break
        name, note = f"To gensim's score, {model_name}", f"{epochs} epochs, score {score:.3f}"
        measurements = [Measurement(name, "s", profile.seconds, gensim_seconds, "gensim", note)]
    return measurements


def measure_model(model_name: str, data_directory: Path, quick: bool) -> list[Measurement]:
    """Compare both libraries on MODEL_SETTINGS[`model_name`]. Only the default gets updates."""
    documents = load_paragraphs(data_directory, "wikipedia")[: 3000 if quick else None]
    settings = SHARED_SETTINGS | MODEL_SETTINGS[model_name]
    posts = [] if MODEL_SETTINGS[model_name] else create_small_posts(data_directory, 100)
    gensim = profile_gensim(documents, settings, posts[:5])
    wordgraft = profile_wordgraft(documents, settings, posts)
    if not quick:
        RESULTS_DIRECTORY.mkdir(exist_ok=True)
        get_gensim_cache_path(model_name).write_bytes(gensim.vector_file)

    score, gensim_score = (score_profile(item, data_directory) for item in (wordgraft, gensim))
    measurements = [
        Measurement(f"Training, {model_name}", "s", wordgraft.seconds, gensim.seconds, "gensim"),
        Measurement(f"Score, {model_name}", "score", score, gensim_score, "gensim"),
        *measure_time_to_score(model_name, documents, gensim_score, gensim.seconds, data_directory),
    ]
    if posts:
        latencies = median(wordgraft.update_latencies_ms), median(gensim.update_latencies_ms)
        peaks = wordgraft.peak_megabytes, gensim.peak_megabytes
        measurements += [
            Measurement("A 200-token post with a new word", "ms", *latencies, "gensim", "median"),
            Measurement("Peak memory", "MB", *peaks, "gensim"),
        ]
    return measurements


def measure_memory_growth(documents: Sequence[bytes]) -> Measurement:
    """Compare the server's peak memory after ten posts of `documents` and after one."""
    body, peaks = b"\n".join(documents), []
    settings = SHARED_SETTINGS | {"architecture": "cbow", "epochs": 1, "min_count": 1}
    with run_temporary_server() as server:
        prepare_model(server, settings)
        with ResourceMeter(server.process.pid) as meter:
            for _ in range(10):
                server.post_text(MODEL_NAME, body)
                peaks.append(meter.read_peak_megabytes())
    name = "Peak memory, a quarter of the text ten times over"
    note = f"min_count=1; after each post: {', '.join(f'{peak:.0f}' for peak in peaks)}"
    return Measurement(name, "MB", peaks[-1], peaks[0], "once", note)


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    measurements = []
    for model_name in MODEL_SETTINGS:
        measurements += measure_model(model_name, data_directory, quick)
    documents = load_paragraphs(data_directory, "wikipedia")[: 3000 if quick else 50_000]
    return [*measurements, measure_memory_growth(documents)]


def plot_measurements(measurements: list[Measurement]) -> None:
    training_times = [item for item in measurements if item.name.startswith("Training")]
    save_bar_chart("training", training_times, "Seconds to train on Wikipedia")


if __name__ == "__main__":
    run_benchmark(collect_measurements, plot_measurements)
