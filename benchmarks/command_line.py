"""Times CLI commands from process start to exit."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.server_process import ServerProcess, run_temporary_server
from benchmarks.tables import Measurement
from benchmarks.timing import measure_median_seconds, measure_seconds

CLI_COMMAND = [sys.executable, "-m", "wordgraft.service.cli"]


def time_command(command: list[str | Path], repeat_count: int) -> float:
    """Return the median wall time of `repeat_count` runs of `command`, in seconds."""
    return measure_median_seconds(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), repeat_count
    )


def post_file(server: ServerProcess, model_name: str, path: Path) -> None:
    """Stream the text file at `path` to the model, and wait until it is trained."""
    with path.open("rb") as file:
        server.post_text(model_name, file)


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    repeat_count = 3 if quick else 9
    startup_seconds = time_command([sys.executable, "-c", "pass"], repeat_count)
    help_seconds = time_command([*CLI_COMMAND, "--help"], repeat_count)
    measurements = [
        Measurement("wordgraft --help", "s", help_seconds, startup_seconds, "bare Python startup")
    ]

    with tempfile.TemporaryDirectory() as directory, run_temporary_server() as server:
        paragraphs = load_paragraphs(data_directory, "wikipedia")[: 5000 if quick else None]
        corpus_path, paragraph_path = Path(directory, "corpus.txt"), Path(directory, "note.txt")
        corpus_path.write_bytes(b"\n".join(paragraphs))
        paragraph_path.write_bytes(paragraphs[0])

        def time_cli(arguments: list[str | Path], count: int) -> float:
            return time_command([*CLI_COMMAND, *arguments, "--url", server.url], count)

        for _ in range(5):  # loads the training kernels before either timing
            post_file(server, "warmup", paragraph_path)
        post_seconds = measure_seconds(post_file, server, "posted", corpus_path)
        add_seconds = time_cli(["add", corpus_path], 1)
        name = "wordgraft add, Wikipedia"
        measurements.append(Measurement(name, "s", add_seconds, post_seconds, "one streamed post"))

        evaluation_paths = [
            data_directory / "eval" / name for name in ("questions-words.txt", "wordsim353.tsv")
        ]
        cases: dict[str, tuple[list[str | Path], int]] = {
            "add, the same file again": (["add", corpus_path], 1),
            "neighbors": (["neighbors", "water"], repeat_count),
            "export, binary": (["export", Path(directory, "vectors.bin")], 3),
            "evaluate, analogies and WordSim-353": (["evaluate", *evaluation_paths], 3),
            "add, one paragraph": (["add", paragraph_path, "--again"], repeat_count),
        }
        for name, (arguments, count) in cases.items():
            measurements.append(Measurement(f"wordgraft {name}", "s", time_cli(arguments, count)))
    return measurements


if __name__ == "__main__":
    run_benchmark(collect_measurements)
