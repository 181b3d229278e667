"""Draws the plots of the docs."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.paths import DOCS_DIRECTORY
from benchmarks.tables import Measurement


def save_bar_chart(name: str, measurements: Sequence[Measurement], axis_label: str) -> None:
    """Write docs/`name`.png with a Wordgraft bar and a baseline bar for each measurement."""
    figure = Figure((7.5, 1 + 0.55 * len(measurements)), layout="constrained")
    axes, positions = figure.subplots(), range(len(measurements))
    series: list[tuple[str, str, float, list]] = [
        ("Wordgraft", "C2", -0.2, [item.value for item in measurements]),
        (measurements[0].baseline_name, "C7", 0.2, [item.baseline for item in measurements]),
    ]
    for label, color, offset, values in series:
        bars = axes.barh([y + offset for y in positions], values, 0.4, color=color, label=label)
        axes.bar_label(bars, fmt="%.3g", padding=3)
    axes.set_yticks(positions, [item.name for item in measurements])
    axes.set(xlabel=axis_label, xmargin=0.12)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(DOCS_DIRECTORY / f"{name}.png")


def save_line_charts(
    name: str, update_fractions: Sequence[float], panels: Mapping[str, Mapping[str, list[float]]]
) -> None:
    """Write docs/`name`.png with log-log plots against the update's fraction of the corpus.

    `panels` maps each panel's title to its series, by label.
    """
    figure = Figure((5 * len(panels), 4), layout="constrained")
    for axes, (title, series) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for label, values in series.items():
            axes.loglog(update_fractions, values, "k:" if "global" in label else "o-", label=label)
        axes.set(title=title, xlabel="Size of the update")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=2))
        axes.legend(fontsize="small")
    figure.savefig(DOCS_DIRECTORY / f"{name}.png")
