"""Reads documents from plain text."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from wordgraft.core.errors import InvalidInput

from .read_options import Document, ReadOptions

_JSON_OBJECT_START = re.compile(r'\s*\[?\s*\{\s*"[^"]*"\s*:')


def read_text(lines: Iterable[str], options: ReadOptions) -> Iterator[Document]:
    """Yield a document for each non-blank line, paragraph or file, according to `options.split`.

    Raises InvalidInput if `options.format` is None and the input starts with a JSON object.
    """
    if options.split == "paragraph":
        lines = ("".join(group) for _, group in groupby(lines, str.isspace))
    elif options.split == "file":
        lines = ["".join(lines)]
    for index, text in enumerate(filter(None, map(str.strip, lines))):
        if index == 0 and options.format is None and _JSON_OBJECT_START.match(text):
            raise InvalidInput(
                "The input appears to be JSON. Pass --format jsonl, --format json or --format text."
            )
        yield {"text": text}
