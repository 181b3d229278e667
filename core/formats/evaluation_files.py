"""Reads analogy questions and rated word pairs from delimited text files."""

import csv
import math
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from ..errors import InvalidInput

FilePath = str | PathLike[str]

_DELIMITERS = "\t;,| "
_SAMPLE_LINES = 200
_MISSING_VALUE = re.compile(r"|nan|-?inf(inity)?|n/?a|null|none|[-?]|#.*", re.IGNORECASE)


def is_word_pair_file(path: FilePath) -> bool:
    """Return whether at least half of the records at `path` have a rating."""
    records = [fields for _, fields in _read_records(path) if not fields[0].startswith(":")]
    return 2 * sum(_parse_rating(fields) is not None for fields in records) >= len(records)


def read_analogies(path: FilePath) -> Iterator[tuple[str, list[str]]]:
    """Yield the section name and the four words of each question at `path`.

    Raises:
        InvalidInput: The file is malformed or has no questions.
    """
    section, has_questions = "", False
    for line_number, fields in _read_records(path):
        if fields[0].startswith(":"):
            section = " ".join(fields).lstrip(": ")
        elif len(fields) == 4:
            has_questions = True
            yield section, fields
        elif has_questions or section:  # Earlier lines are treated as a header.
            raise InvalidInput(
                f"Line {line_number} of {path} must be four words or ': section', "
                f"got {len(fields)} fields."
            )
    if not has_questions:
        raise InvalidInput(f"{path} has no analogies; expected lines of four words.")


def read_word_pairs(path: FilePath) -> Iterator[tuple[list[str], float]]:
    """Yield the two words and the rating of each pair at `path`.

    Raises:
        InvalidInput: The file is malformed or has no pairs.
    """
    has_pairs = False
    for line_number, fields in _read_records(path):
        if (rating := _parse_rating(fields)) is not None:
            has_pairs = True
            yield fields[:2], rating
        # Earlier lines are treated as a header, unless they are pairs with a missing rating.
        elif has_pairs or (len(fields) > 1 and _MISSING_VALUE.fullmatch("".join(fields[2:]))):
            raise InvalidInput(f"Line {line_number} of {path} must be two words and a rating.")
    if not has_pairs:
        raise InvalidInput(f"{path} has no word pairs; expected lines of two words and a rating.")


def _parse_rating(fields: list[str]) -> float | None:
    """Return the first number after the two words, or None if it is absent or not finite."""
    for field in fields[2:]:
        try:
            value = float(field.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            continue
        return value if math.isfinite(value) else None
    return None


def _read_records(path: FilePath) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and fields of each line, skipping blank lines and `#` comments."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    numbered_lines = [
        (number, line) for number, line in enumerate(lines, 1) if line.strip() and line[0] != "#"
    ]
    try:
        delimiter = _detect_delimiter([line for _, line in numbered_lines[:_SAMPLE_LINES]])
        for line_number, line in numbered_lines:
            if fields := _split_fields(line, delimiter):
                yield line_number, fields
    except csv.Error as error:
        raise InvalidInput(f"{path} is not valid delimited text: {error}.") from error


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the most `lines` into three or more fields."""

    def count_records(delimiter: str) -> int:
        return sum(len(_split_fields(line, delimiter)) > 2 for line in lines)

    return max(_DELIMITERS, key=count_records)


def _split_fields(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    cells = next(csv.reader([line], delimiter=delimiter))
    return [cell.strip() for cell in cells if cell.strip()]  # Spreadsheets pad with empty cells.
