"""Formats measurements as Markdown tables and writes them into the docs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.paths import DOCS_DIRECTORY

_HEADER = ("Measurement", "Wordgraft", "Baseline", "Comparison", "Note")
_TIME_UNITS = ("s", "ms")


@dataclass(frozen=True)
class Measurement:
    """A row of the comparison table or, if `column` is set, a cell in row `name` of a grid."""

    name: str
    unit: str
    value: float
    baseline: float | None = None
    baseline_name: str = ""
    note: str = ""
    column: str = ""
    grid_index: int = 0


def create_grid_row(
    name: str, unit: str, values: Mapping[str, float], grid_index: int = 0
) -> list[Measurement]:
    """Return the cells of the grid row `name`. `values` is keyed by column header."""
    return [
        Measurement(name, unit, value, column=column, grid_index=grid_index)
        for column, value in values.items()
    ]


def format_markdown(measurements: Sequence[Measurement]) -> str:
    """Return the grids in index order, followed by the comparison table."""
    cells = [measurement for measurement in measurements if measurement.column]
    tables = [
        _format_grid(cell for cell in cells if cell.grid_index == grid_index)
        for grid_index in sorted({cell.grid_index for cell in cells})
    ]
    if rows := [_format_row(measurement) for measurement in measurements if not measurement.column]:
        tables.append(_format_table(_HEADER, rows))
    return "\n".join(tables)


def replace_docs_section(name: str, text: str) -> None:
    """Write `text` between `<!-- name -->` and `<!-- end -->` in the docs.

    Raises ValueError unless exactly one page has the marker for `name`.
    """
    pattern = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    paths = [
        path for path in DOCS_DIRECTORY.glob("*.md") if pattern.search(path.read_text("utf-8"))
    ]
    if len(paths) != 1:
        raise ValueError(f"Expected one page with the marker <!-- {name} -->, found {len(paths)}.")
    paths[0].write_text(pattern.sub(lambda _: text, paths[0].read_text("utf-8"), count=1), "utf-8")


def _format_number(value: float, unit: str = "") -> str:
    if unit == "score":
        return f"{value:.3f}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _format_quantity(value: float, unit: str) -> str:
    return _format_number(value, unit) + ("" if unit == "score" else f" {unit}")


def _format_comparison(value: float, baseline: float, unit: str) -> str:
    if unit == "score":
        return f"{value - baseline:+.3f}"
    if unit in _TIME_UNITS:
        speedup = baseline / value
        factor = _format_number(round(max(speedup, 1 / speedup), 1))
        return f"{factor}x {'as fast' if speedup >= 1 else 'the time'}"
    return f"{value / baseline:.0%}"


def _format_row(measurement: Measurement) -> list[str]:
    value, baseline, unit = measurement.value, measurement.baseline, measurement.unit
    baseline_cell = comparison_cell = ""
    if baseline is not None:
        baseline_cell = f"{_format_quantity(baseline, unit)} ({measurement.baseline_name})"
        comparison_cell = _format_comparison(value, baseline, unit)
    value_cell = _format_quantity(value, unit)
    return [measurement.name, value_cell, baseline_cell, comparison_cell, measurement.note]


def _format_grid(cells: Iterable[Measurement]) -> str:
    texts = {(cell.name, cell.column): _format_number(cell.value, cell.unit) for cell in cells}
    row_names = dict.fromkeys(name for name, _ in texts)
    columns = dict.fromkeys(column for _, column in texts)
    rows = [[name, *(texts.get((name, column), "") for column in columns)] for name in row_names]
    return _format_table([_HEADER[0], *columns], rows)


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table without the columns that are empty in every row."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    header_line, *row_lines = (f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
    return "\n".join([header_line, "|" + "---|" * len(columns), *row_lines]) + "\n"
