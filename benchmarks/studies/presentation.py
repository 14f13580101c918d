"""Picks rows out of a study's results, and shows them as Markdown tables and panels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from harness import Row
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PHASES = {False: "descent alone", True: "descent and head solve"}


def select(rows: Iterable[Row], **wanted: Any) -> list[Row]:
    return [row for row in rows if all(row.get(key) == value for key, value in wanted.items())]


def distinct(rows: Iterable[Row], key: str) -> list[Any]:
    """The values of `key`, in the order in which they first come."""
    return list(dict.fromkeys(row[key] for row in rows))


def typical(rows: Sequence[Row], measure: Callable[[Row], float]) -> float:
    """The geometric mean over the rows, or NaN if their runs all failed."""
    return geometric_mean(map(measure, rows)) if rows else math.nan


def print_table(title: str, header: Sequence[str], lines: Iterable[Sequence[str | float]]) -> None:
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *lines):
        print("| " + " | ".join(_cell(each) for each in cells) + " |")


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value.replace("|", r"\|")
    return "-" if math.isnan(value) else f"{value:.1e}"


def panels(rows: int, columns: int, **shared: Any) -> tuple[Figure, list[list[Axes]]]:
    figure = Figure(figsize=(4.0 * columns, 3.3 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared).tolist()


def save(figure: Figure, path: Path) -> None:
    """Give each panel a grid, and a legend if its curves have labels."""
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.title.set_fontsize(10)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=8)
    figure.savefig(path, dpi=110)
