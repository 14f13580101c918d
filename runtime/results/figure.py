"""Lays panels out as one figure. It uses no window and changes none of Matplotlib's settings."""

from __future__ import annotations

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from apnn.compiler.errors import InputError
from apnn.runtime.results.destination import write_file
from apnn.runtime.results.panels import Panels
from apnn.runtime.results.record import METHODS, printable
from apnn.runtime.results.solution import Solution

KINDS = {"profiles": Panels.profiles, "maps": Panels.maps, "velocity": Panels.velocity, "loss": Panels.loss}
FORMATS = (".png", ".pdf")
PANEL_INCHES = (4.2, 3.1)
LONGEST_TITLE = 60


def draw(
    solution: Solution,
    out: Path | None,
    kinds: Sequence[str],
    outputs: Sequence[str],
    at: Mapping[str, ArrayLike],
    against: Solution | Path | None,
) -> Figure:
    if out is not None and out.suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {out}: the name of a figure ends in {' or '.join(FORMATS)}")
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"there is no figure of the kind '{unknown[0]}'; choose from {', '.join(KINDS)}")
    solution = solution.with_outputs(*outputs)
    if not outputs and "velocity" in (kinds or KINDS):
        solution = solution.with_distributions()
    names = list(outputs or solution.outputs)
    source = Panels(solution, names, solution.domain.axes(at, ()), against)
    panels = []
    for kind in dict.fromkeys(kinds or KINDS):
        found = list(KINDS[kind](source))
        if kinds and not found:
            cause = "it was not trained" if kind == "loss" else "too few coordinates are free, or no output suits it"
            raise InputError(f"this solution has no figure of the kind '{kind}': {cause}")
        panels += found
    if not panels:
        raise InputError("there is nothing to draw, since no coordinate is free")

    columns = min(len(panels), 4 if len(source.fields) in (2, 4) else 3)  # an output keeps to its column
    rows = math.ceil(len(panels) / columns)
    with matplotlib.rc_context({"font.size": 9, "axes.titlesize": 10}):
        figure = Figure(figsize=tuple(np.multiply(PANEL_INCHES, (columns, rows + 0.1))), layout="constrained")
        for index, panel in enumerate(panels, 1):
            panel(figure.add_subplot(rows, columns, index))
        figure.suptitle(_title(solution, against), parse_math=False)  # a name is text, whatever signs it holds
        if out is not None:
            image = io.BytesIO()
            figure.savefig(image, format=out.suffix[1:].lower(), dpi=120)
            write_file(out, image.getvalue())
    return figure


def _title(solution: Solution, against: Solution | Path | None) -> str:
    record = solution.record
    title = f"{printable(record.name)[:LONGEST_TITLE]}: {METHODS[record.method]}"
    title += "" if record.trusted else " (not trusted)"
    if against is None:
        return title
    if isinstance(against, Path):
        return f"{title}\nagainst {printable(against.name)[:LONGEST_TITLE]} (circles: its rows that lie on a curve)"
    return f"{title}\nagainst {METHODS[against.record.method]} (circles)"
