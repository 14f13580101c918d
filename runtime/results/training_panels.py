"""The panels that show how well a solution meets what it was fitted to: its loss, and any readings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from apnn.runtime.results.drawing import Panel, literal
from apnn.runtime.results.folder import HISTORY_COLUMNS
from apnn.runtime.results.grids import Array
from apnn.runtime.results.solution import Solution

NEGLIGIBLE = 1e-6  # of the least loss; a term that starts at rounding would flatten all the others
MOST_TERMS = 9


def loss_panels(solution: Solution) -> Iterator[Panel]:
    if solution.record.steps and (history := solution.history):
        yield partial(_draw_loss, history)


def reading_panels(solution: Solution) -> Iterator[Panel]:
    if (observations := solution.compiled.layout.observations) is None:
        return
    table = {name: np.array(values) for name, values in observations.columns.items()}
    points = {name: values for name, values in table.items() if name in solution.domain}
    for name, fitted in solution.evaluate(points, outputs=[name for name in table if name not in points]).items():
        yield partial(_draw_misfit, name, table[name], fitted, observations.noise)


def _draw_loss(history: Mapping[str, Sequence[float]], axes: Axes) -> None:
    terms = [name for name in history if name not in HISTORY_COLUMNS]
    largest = sorted(terms, key=lambda name: -history[name][-1])[:MOST_TERMS]
    floor = NEGLIGIBLE * min(history["loss"])
    for name in terms:
        style = {"label": literal(name)} if name in largest else {"color": "0.8", "zorder": 1}
        values = np.ma.masked_less_equal(history[name], floor)
        if values.count():
            axes.plot(history["step"], values, linewidth=1, **style)
    if len(terms) > 1:
        axes.plot(history["step"], history["loss"], "k:", label="sum", linewidth=1)
    if axes.get_legend_handles_labels()[0]:  # else the loss is zero throughout
        axes.set_yscale("log", nonpositive="mask")
        axes.legend(fontsize=7 if len(terms) > 4 else None)
    axes.set(xlabel="step", title="loss")


def _draw_misfit(name: str, readings: Array, fitted: Array, noise: float | None, axes: Axes) -> None:
    axes.axhline(0, color="0.5", linewidth=0.8)
    axes.plot(fitted, readings - fitted, "k.", ms=4)
    if noise is not None:
        axes.axhspan(-2 * noise, 2 * noise, alpha=0.2, linewidth=0, label="twice the noise")
        axes.legend()
    axes.set(title=f"{name}: readings − this run", xlabel=f"{name} of this run")
