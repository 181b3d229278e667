"""Commands that upload and download files: import, export and backup."""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from wordgraft.core.errors import InvalidInput
from wordgraft.core.format_names import EXPORT_FORMATS, IMPORT_FORMATS

from ..arguments import CLIENT_OPTIONS, NO_WAIT, VERSION, Argument, CommandList, IntOption
from ..context import CommandContext
from ..terminal import show_progress

commands = CommandList()

_FORMAT_BY_SUFFIX = {".bin": "word2vec-binary", ".safetensors": "safetensors"}


@commands.register(
    "import",
    Argument("file", type=Path, help="a vector file, optionally gzipped, or - (stdin)"),
    Argument("--format", choices=IMPORT_FORMATS, help="default: auto-detect"),
    NO_WAIT,
)
def import_vectors(context: CommandContext, args: Namespace) -> None:
    """Initialize a model from word2vec, GloVe or fastText vectors.

    The model must be new or empty. It can be trained further afterwards.
    """
    is_stdin = str(args.file) == "-"
    total_bytes = None if is_stdin else args.file.stat().st_size or None
    with show_progress("Sending", total_bytes, in_bytes=True) as on_read:
        file = sys.stdin.buffer if is_stdin else args.file
        task = context.model.import_vectors(file, args.format, wait=False, progress=on_read)
    context.wait_for_task(task, "Importing")


@commands.register(
    "export",
    Argument("file", type=Path, nargs="?", default="-", help="default: - (stdout)"),
    Argument(
        "--format",
        choices=EXPORT_FORMATS,
        metavar="FORMAT",
        help="%(choices)s (default: word2vec, unless the extension is .bin or .safetensors)",
    ),
    IntOption("--limit", "export only the N most frequent words"),
    IntOption("-k", "the maximum number of synonyms per word"),
    Argument("--min-score", type=float, metavar="X", help="the minimum cosine of a synonym"),
    VERSION,
)
def export_vectors(context: CommandContext, args: Namespace) -> None:
    """Save a model's vectors, most frequent word first.

    The output is gzipped if the file name ends in .gz.
    """
    suffix = Path(args.file.name.removesuffix(".gz")).suffix
    format: Any = args.format or _FORMAT_BY_SUFFIX.get(suffix, "word2vec")
    options = {"limit": args.limit, "k": args.k, "min_score": args.min_score}
    _download_file(context, args.file, partial(context.model.export, format=format, **options))


@commands.register("backup", Argument("file", type=Path), target=CLIENT_OPTIONS)
def create_backup(context: CommandContext, args: Namespace) -> None:
    """Back up every model of a running service to a ZIP file, or to - (stdout)."""
    _download_file(context, args.file, context.client.backup)


def _download_file(context: CommandContext, path: Path, download: Callable[..., int]) -> None:
    if str(path) != "-":
        with show_progress("Saving", None, in_bytes=True) as on_read:
            size = download(path, progress=on_read)
        context.print_result({"file": str(path), "bytes": size}, f"Saved {size:,} bytes as {path}.")
    elif sys.stdout.isatty():
        raise InvalidInput("Standard output is a terminal. Pass a file name, or redirect it.")
    else:
        download(sys.stdout.buffer)
