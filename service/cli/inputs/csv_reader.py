"""Reads documents from CSV and TSV, detecting the header row and the delimiter."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from wordgraft.core.errors import InvalidInput

from .read_options import Document, ReadOptions

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\0"  # for a single column; read_lines removes NUL characters
_SAMPLE_LINE_COUNT = 30  # searched for the header, which may follow a title and notes


def read_csv(lines: Iterable[str], options: ReadOptions) -> Iterator[Document]:
    """Yield a document for each row of `lines` that has text in `options.columns`.

    Raises InvalidInput for a missing or ambiguous column, and for a malformed row.
    """
    csv.field_size_limit(2**31 - 1)
    names = [*(options.columns or ["text"]), *filter(None, [options.id_column])]
    lines = iter(lines)
    sample = list(islice(lines, _SAMPLE_LINE_COUNT))
    if not "".join(sample).strip():
        return
    header: list[str] = []
    if options.no_header:
        header_line, delimiter = 0, options.delimiter or _detect_delimiter(sample, options)
        column_indices = [_parse_column_index(name) for name in names]
    else:
        header_line, delimiter, header = _find_header(sample, names, options)
        column_indices = [_find_column_index(name, header) for name in names]
    rows = _create_reader(chain(sample[header_line:], lines), delimiter, options, strict=True)
    column_count, required_count = len(header), max(column_indices) + 1
    line_number = header_line + 1
    try:
        for row in rows:
            if any(map(str.strip, row)) and row != header:  # concatenated files repeat the header
                column_count = column_count or len(row)
                if len(row) < required_count or any(map(str.strip, row[column_count:])):
                    raise InvalidInput(
                        f"Line {line_number} has {len(row)} cells, expected "
                        f"{max(column_count, required_count)}. Quote cells that contain the "
                        "delimiter, remove lines that are not rows, or pass --delimiter."
                    )
                cells = [row[index].strip() for index in column_indices]
                document_id = cells.pop() if options.id_column else None
                if text := "\n".join(filter(None, cells)):
                    yield {"id": document_id, "text": text} if document_id else {"text": text}
            line_number = header_line + rows.line_num + 1
    except csv.Error as error:
        raise InvalidInput(
            f"Line {line_number}: malformed quoted cell ({error}). "
            "If quotes are literal characters in this file, pass --no-quotes."
        ) from None


def _create_reader(
    lines: Iterable[str], delimiter: str, options: ReadOptions, strict: bool = False
) -> Any:
    quoting: Any = csv.QUOTE_NONE if options.no_quotes else csv.QUOTE_MINIMAL
    return csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict
    )


def _split_line(line: str, options: ReadOptions) -> list[tuple[str, list[str]]]:
    """Return `(delimiter, cells)` for each candidate delimiter, by descending cell count."""
    candidates: list[tuple[str, list[str]]] = [
        (delimiter, next(_create_reader([line], delimiter, options), []))
        for delimiter in options.delimiter or _DELIMITERS
    ]
    return sorted(candidates, key=lambda candidate: -len(candidate[1]))


def _normalize_name(name: str) -> str:
    return name.strip().casefold()


def _find_header(
    sample: list[str], names: Sequence[str], options: ReadOptions
) -> tuple[int, str, list[str]]:
    """Return the number, delimiter and cells of the first line in `sample` with all `names`."""
    required_names = set(map(_normalize_name, names))
    likely_header: list[str] = []  # the first line with several cells, for the error message
    for line_number, line in enumerate(sample, 1):
        for delimiter, cells in _split_line(line, options):
            if required_names <= set(map(_normalize_name, cells)):
                return line_number, delimiter if len(cells) > 1 else _NO_DELIMITER, cells
            if len(cells) > len(likely_header) <= 1:
                likely_header = cells
    raise InvalidInput(
        f"No header has the column {' and '.join(map(repr, names))}. Select one with --column from "
        f"{', '.join(repr(cell[:40]) for cell in likely_header[:20])}, or pass --delimiter, or "
        "--no-header with a column number."
    )


def _find_column_index(name: str, header: list[str]) -> int:
    """Return the index of `name` in `header`, preferring a case-sensitive match."""
    indices = [i for i, cell in enumerate(header) if _normalize_name(cell) == _normalize_name(name)]
    indices = [i for i in indices if header[i] == name] or indices
    if len(indices) > 1:
        raise InvalidInput(f"{len(indices)} columns are named {name!r}. Rename all but one.")
    return indices[0]


def _parse_column_index(name: str) -> int:
    if not name.isdecimal() or int(name) < 1:
        raise InvalidInput(f"With --no-header, --column must be a positive integer, got {name!r}.")
    return int(name) - 1


def _detect_delimiter(sample: list[str], options: ReadOptions) -> str:
    first_line = next(line for line in sample if line.strip())
    matches = [delimiter for delimiter, cells in _split_line(first_line, options) if len(cells) > 1]
    if len(matches) > 1:
        candidates = " or ".join(map(repr, matches))
        raise InvalidInput(f"The delimiter is ambiguous: {candidates}. Pass --delimiter.")
    return matches[0] if matches else _NO_DELIMITER
