"""Prints text, JSON, tables and progress bars, with control characters in user data escaped."""

import atexit
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
lazy import json
lazy from datetime import datetime

lazy from pydantic_core import to_jsonable_python
lazy from rich import progress
lazy from rich.cells import cell_len
lazy from rich.console import Console

# Control characters, line separators, bidirectional controls and surrogates.
_UNSAFE_CHARACTER = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def escape_text(text: str) -> str:
    """Return `text` with a backslash escape for each character that a terminal would interpret."""
    return re.sub(_UNSAFE_CHARACTER, lambda match: ascii(match[0])[1:-1], text)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_lines(*lines: str) -> None:
    for line in lines:
        print(escape_text(line), flush=True)  # stdout may be a pipe, and `demo` keeps running


def print_warning(text: str) -> None:
    print(escape_text(text), file=sys.stderr)


def print_json(value: Any) -> None:
    text = json.dumps(to_jsonable_python(value), ensure_ascii=False)
    print(re.sub(_UNSAFE_CHARACTER, lambda match: json.dumps(match[0])[1:-1], text))


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print `rows` with numeric columns right-aligned, below `header` unless it is blank.

    Unlike a Rich table, this never wraps or truncates a cell, so every word can be copied.
    """
    is_numeric = [any(type(row[i]) in (int, float) for row in rows) for i in range(len(header))]
    lines = [header] if any(header) else []
    lines += [[_format_cell(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(_pad_cell, line, widths, is_numeric, strict=True)).rstrip())


def _pad_cell(text: str, width: int, is_right_aligned: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if is_right_aligned else text + padding


def _format_cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.4f}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    return escape_text(str(value))


@contextmanager
def show_progress(
    title: str, total: float | None, in_bytes: bool = False
) -> Iterator[Callable[[float], None]]:
    """Show a progress bar if stderr is a terminal, and yield the callback that updates it.

    The callback takes an increment if `in_bytes` is true, and the completed part of `total`
    otherwise. A `total` of None shows an indeterminate bar.
    """
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn() if in_bytes else progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        atexit.register(bar.stop)  # restores the cursor if a daemon thread is terminated at exit
        task_id = bar.add_task(escape_text(title), total=total)
        if in_bytes:
            yield lambda byte_count: bar.advance(task_id, byte_count)
        else:
            yield lambda completed: bar.update(task_id, completed=completed)
