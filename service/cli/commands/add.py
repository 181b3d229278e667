"""The command that posts documents from files."""

import codecs
import io
from argparse import ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from wordgraft.core.errors import InvalidInput

from ..arguments import NO_WAIT, Argument, CommandList, Flag, OptionGroup
from ..context import CommandContext
from ..terminal import format_count, print_warning, show_progress
lazy from ..inputs.documents import assign_ids, read_documents
lazy from ..inputs.read_options import Document, ReadOptions
lazy from ..inputs.sources import InputSource, find_sources

commands = CommandList()


def _parse_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)  # unlike codecs.lookup, rejects codecs such as base64
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def _parse_delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text) != 1 or text in '"\r\n ':
        raise ArgumentTypeError(f"expected 'tab' or one character, such as ';', got {text!r}")
    return text


_READ_OPTIONS = OptionGroup(
    "input format",
    Argument("--format", choices=["text", "jsonl", "json", "csv"], help="default: by extension"),
    Argument("--encoding", type=_parse_encoding, metavar="NAME", help="default: utf-8"),
    Argument(
        "--split",
        choices=["line", "paragraph", "file"],
        help="the unit of plain text that becomes one document (default: line)",
    ),
    Argument(
        "--column",
        dest="columns",
        action="append",
        metavar="NAME",
        help="the CSV column or JSON field to read (default: text); repeat to concatenate several",
    ),
    Argument("--id-column", metavar="NAME", help="the column or field with the document id"),
    Argument("--delimiter", type=_parse_delimiter, metavar="CHAR", help="default: auto-detect"),
    Flag("--no-header", help="the CSV has no header; columns are numbered from 1"),
    Flag("--no-quotes", help="treat quotes in the CSV as literal characters"),
)


@commands.register(
    "add",
    Argument("paths", nargs="+", type=Path, metavar="PATH", help="file, directory or - (stdin)"),
    Argument("--glob", metavar="PATTERN", help="the files to read in directories, such as '*.log'"),
    Argument("--label", action="append", default=[], help="attach this label to every document"),
    Flag("--again", help="add documents even if they were already added"),
    NO_WAIT,
    _READ_OPTIONS,
)
def add_documents(context: CommandContext, args: Namespace) -> None:
    """Train on text, JSON, JSONL or CSV files.

    Files may be compressed with gzip, bzip2 or xz. They are posted atomically, as one task.
    The command is idempotent: a second run adds only the lines that were appended to a file.
    """
    sources, skipped_paths = find_sources(args.paths, args.glob)
    if skipped_paths:
        skipped = f"{format_count(len(skipped_paths), 'file')}, such as {skipped_paths[0]}"
        print_warning(f"Skipped {skipped}. Pass --glob to select other extensions.")
    sizes = [source.size for source in sources]
    total_bytes = None if None in sizes else sum(filter(None, sizes))
    with show_progress("Sending", total_bytes, in_bytes=True) as on_read:
        documents = _read_sources(sources, args, on_read)
        first_document = next(documents, None)
        if first_document is None:
            raise InvalidInput("There are no documents to add: the input is empty.")
        task = context.model.add(chain([first_document], documents), wait=False)
    context.wait_for_task(task, "Training")


def _read_sources(
    sources: Sequence[InputSource], args: Namespace, on_read: Callable[[int], None]
) -> Iterator[Document]:
    """Yield the documents of `sources` with ids and labels, then warn about duplicate ids."""
    options = ReadOptions(**_READ_OPTIONS.get_values(args))
    id_counts: Counter[str] = Counter()

    def count_explicit_id(document: Document) -> Document:
        if "id" in document:
            id_counts[str(document["id"])] += 1
        return document

    for source in sources:
        documents = map(count_explicit_id, read_documents(source, options, on_read))
        for document in documents if args.again else assign_ids(documents, source):
            if args.label:
                document["labels"] = [*document.get("labels", ()), *args.label]
            yield document
    if duplicate_count := id_counts.total() - len(id_counts):
        print_warning(
            f"Dropped {format_count(duplicate_count, 'document')} with a duplicate id, such as "
            f"{id_counts.most_common(1)[0][0]!r}; the last document with each id is kept. "
            "To ignore ids, pass --column without --id-column."
        )
