"""Parses an input source into documents, and assigns deterministic ids to them."""

import os
from collections.abc import Callable, Iterable, Iterator

import msgspec
import xxhash

from wordgraft.core.errors import InvalidInput

from .csv_reader import read_csv
from .json_reader import read_json, read_jsonl
from .read_options import Document, ReadOptions
from .sources import FORMAT_BY_SUFFIX, InputSource, read_lines
from .text_reader import read_text

_READERS = {"text": read_text, "jsonl": read_jsonl, "json": read_json, "csv": read_csv}


def read_documents(
    source: InputSource, options: ReadOptions, on_read: Callable[[int], None] = lambda count: None
) -> Iterator[Document]:
    """Yield the documents of `source`, calling `on_read` with the byte count of each read.

    Raises InvalidInput, prefixed with the name of `source`, if it is malformed.
    """
    format = options.format or FORMAT_BY_SUFFIX.get(source.suffix, "text")
    if format == "text" and options.columns and not (options.format or source.is_from_directory):
        format = "csv"  # spreadsheet programs save tab-separated values as .txt
    try:
        yield from _READERS[format](read_lines(source, options.encoding, on_read), options)
    except InvalidInput as error:
        raise InvalidInput(f"{source}: {error}") from None


def assign_ids(documents: Iterable[Document], source: InputSource) -> Iterator[Document]:
    """Yield `documents`, setting each missing id to a running hash of the path and the documents.

    Duplicate lines therefore have distinct ids, appending to a file preserves the earlier ids, and
    new content at the same path replaces nothing. Ids ascend, which makes index inserts cheap.
    """
    running_hash = xxhash.xxh3_64(os.fsencode(source.path.resolve()) if source.path else b"-")
    prefix = running_hash.hexdigest()[:8]
    encode_json = msgspec.json.Encoder().encode
    for number, document in enumerate(documents, 1):
        running_hash.update(encode_json(document))
        if "id" not in document:
            document["id"] = f"{prefix}-{number:08}-{running_hash.hexdigest()}"
        yield document
