"""The figure of a sweep. Dots are runs, and lines join the medians over the seeds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from statistics import median

from matplotlib.axes import Axes

from apnn.runtime.results.drawing import Picture, compose, literal
from apnn.runtime.results.sweep import Row, Sweep, as_number

LOGARITHMIC_FROM = 20  # the ratio of the largest value to the least
LONGEST_LABEL = 40


def draw(sweep: Sweep) -> Picture:
    titles = {
        "error": f"relative L² error against\n{literal(sweep.truth[:LONGEST_LABEL])}",
        "estimate": "estimated relative L² error",
        "loss": "final loss",
        "seconds": "seconds",
    }
    known = [name for name in titles if any(name in row.figures() for row in sweep.rows)] or ["seconds"]
    panels = [partial(_draw, sweep, name, titles[name], name == known[0]) for name in known]
    notes = [
        "dots: runs; lines: medians over the seeds",
        *["crosses: runs that are not trusted"] * any(_crossed(row) for row in sweep.rows),
    ]
    if failed := sum(row.record is None for row in sweep.rows):
        notes.append(f"{failed} of {len(sweep.rows)} runs failed")
    return compose(panels, 2 if len(panels) == 4 else 3, [sweep.name, "; ".join(notes)])


def _draw(sweep: Sweep, figure: str, title: str, legend: bool, axes: Axes) -> None:
    key, *others = sweep.keys or ["seed"]
    places = _places(axes, [_value(row, key) for row in sweep.rows])
    series: dict[str, list[Row]] = {}
    for row in sweep.rows:
        series.setdefault(", ".join(f"{each} = {row.values[each][:LONGEST_LABEL]}" for each in others), []).append(row)
    for index, (label, rows) in enumerate(series.items()):
        color = f"C{index}"
        heights: dict[float, list[float]] = {}
        for row in (row for row in rows if 0 < (row.figures().get(figure) or 0) < math.inf):
            place, height = places[_value(row, key)], row.figures()[figure]
            heights[place] = [*heights.get(place, []), height]
            axes.plot(place, height, "x" if _crossed(row) else "o", color=color, ms=4)
        style = ("-", "--", ":")[index // 10 % 3]  # the colours repeat after ten
        axes.plot(
            sorted(heights), [median(heights[x]) for x in sorted(heights)], style, color=color, label=literal(label)
        )
    axes.set(title=title, xlabel=literal(key))
    if figure == "seconds":
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    elif any(len(line.get_xydata()) for line in axes.lines):  # type: ignore[arg-type]
        axes.set_yscale("log")
    if legend and others:
        axes.legend()


def _places(axes: Axes, texts: list[str]) -> Mapping[str, float]:
    """Where each value lies on the axis: a number at itself, and anything else in the order given."""
    values = {text: as_number(text) for text in texts}
    numbers = {text: each for text, each in values.items() if not isinstance(each, str) and math.isfinite(each)}
    if len(numbers) < len(values):
        labels = [literal(text[:LONGEST_LABEL]) for text in values]
        slant = {"rotation": 20, "ha": "right"} if sum(map(len, labels)) > LONGEST_LABEL else {}
        axes.set_xticks(range(len(values)), labels, **slant)  # type: ignore[arg-type]
        axes.set_xlim(-0.5, len(values) - 0.5)
        return {text: index for index, text in enumerate(values)}
    if 0 < LOGARITHMIC_FROM * min(numbers.values()) <= max(numbers.values()):
        axes.set_xscale("log")
    elif len(numbers) <= 8:
        axes.set_xticks(list(numbers.values()))
    return numbers


def _value(row: Row, key: str) -> str:
    return row.values.get(key, str(row.seed))


def _crossed(row: Row) -> bool:
    return row.record is not None and not row.record.trusted
