"""The steps of `wordgraft demo`. A second run on the same data reuses the stored versions."""

from collections.abc import Iterable

from wordgraft.core.warmup import warm_up_queries, warm_up_training

from ...client import Client, NotFound, RemoteModel
from ..docstrings import docstrings, get_package_directory, standard_library
from ..terminal import print_lines, show_progress
from .versions import describe_version

_HELD_OUT_WORD = "laguerre"  # its documents are posted last, to demonstrate a small update
_QUERY_WORDS = "socket", "directory", "chebyshev", "eigenvalues"
_NEIGHBOR_COUNT = 6


def run_demo_script(client: Client) -> None:
    """Train the model "demo" through `client` in three steps, printing neighbors after each."""
    print_lines("Starting. Kernels are compiled for this CPU on the first run, and then cached.")
    with show_progress("Compiling kernels and reading docstrings", None):
        stdlib_texts = docstrings(standard_library())
        numpy_texts = docstrings(get_package_directory("numpy"))
        # The server runs in this process, so compiling now excludes it from the training times.
        warm_up_queries()
        warm_up_training()
    initial_texts = [text for text in numpy_texts if _HELD_OUT_WORD not in text.lower()]
    held_out_texts = [text for text in numpy_texts if _HELD_OUT_WORD in text.lower()]

    print_lines("", "1. The docstrings of Python's standard library")
    _run_step(client, "python", stdlib_texts, _QUERY_WORDS)
    print_lines("", "2. A second corpus, NumPy's docstrings, extends the existing vocabulary")
    _run_step(client, "numpy", initial_texts, [*_QUERY_WORDS, _HELD_OUT_WORD])
    print_lines("", f"3. A small update: the held-out docstrings that contain {_HELD_OUT_WORD!r}")
    _run_step(client, "late", held_out_texts, [_HELD_OUT_WORD])
    print_lines(
        "",
        f"Still serving at {client.url}; Ctrl-C stops it. Open it in a browser, or try:",
        f"   curl '{client.url}/models/demo/neighbors?word=matrix'",
        f"   wordgraft add YOUR_TEXT.txt --model demo --url {client.url}",
    )


def _run_step(client: Client, label: str, texts: list[str], query_words: Iterable[str]) -> None:
    model = client.model("demo")
    with show_progress("   Training", 1) as set_progress:
        task = client.wait(_get_or_create_task(model, label, texts), set_progress)
    try:
        version = model.keep(task.version or 0)
    except NotFound:  # a purge has deleted that version
        version = model.version(model.info().version)
    lines = describe_version(version)[: None if version.parent else 1]
    print_lines(*(f"   {line}" for line in lines), "")
    for word in query_words:
        print_lines(f"   {word:<13}{_format_neighbors(model.at(version.version), word)}")


def _get_or_create_task(model: RemoteModel, label: str, texts: list[str]) -> int:
    """Return the id of the task that posted `label`, first posting `texts` if there is none."""
    try:
        return model.documents(label=label, limit=1).results[0].task
    except NotFound, IndexError:
        return model.add(({"text": text, "labels": [label]} for text in texts), wait=False).id


def _format_neighbors(model: RemoteModel, word: str) -> str:
    try:
        return ", ".join(result.word for result in model.neighbors(word, _NEIGHBOR_COUNT).results)
    except NotFound:
        return "(unknown)"
