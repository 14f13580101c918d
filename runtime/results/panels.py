"""The panels of a figure. Each is a function that draws on one pair of axes."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from apnn.runtime.results.compare import read_reference
from apnn.runtime.results.cuts import Cut, Point, choose_cut, describe, find_focus
from apnn.runtime.results.domain import Array
from apnn.runtime.results.folder import HISTORY_COLUMNS
from apnn.runtime.results.solution import Solution
from apnn.runtime.results.statistics import SAMPLES

Panel = Callable[[Axes], None]
Columns = Mapping[str, Array]

BAND = (0.05, 0.95)
CURVE_SAMPLES, MAP_SAMPLES = 256, 64  # enough for the eye
MARKERS = 25


class Panels:
    """`names` are the outputs to draw. Each public method gives the panels of one kind, or none if it cannot apply."""

    def __init__(self, solution: Solution, names: Sequence[str], at: Columns, against: Solution | Path | None) -> None:
        self.solution, self.domain, self.at = solution, solution.domain, at
        self.fields = [name for name in names if not solution.outputs[name].kinetic]
        self.distributions = [name for name in names if name not in self.fields]
        self.other = against if isinstance(against, Solution) else None
        self.rows, self.readings = read_reference(solution, against) if isinstance(against, Path) else ({}, {})
        self.mean = "_mean" if set(self.domain.names("random")) - at.keys() else ""
        self.focus = find_focus(solution, self.fields[0]) if self.fields and len(self.domain.names("space")) > 1 else {}
        self.cut = choose_cut(self.domain, ("space", "time", "parameter"), at, self.rows, self.focus)

    def profiles(self) -> Iterator[Panel]:
        if self.cut.free and self.fields:
            yield from self._curves(self.fields, self.cut)
            yield from self._differences()

    def maps(self) -> Iterator[Panel]:
        """Over each pair of space coordinates, or else over space and time."""
        space = [name for name in self.domain.names("space") if name in self.cut.free]
        for pair in combinations(space if len(space) > 1 else list(self.cut.free)[:2], 2) if self.fields else ():
            yield from self._maps(self.fields, self.cut, pair, (self.mean, "_std") if self.mean else ("",))

    def velocity(self) -> Iterator[Panel]:
        cut = choose_cut(self.domain, ("velocity", "space", "time", "parameter"), self.at, self.rows, self.focus)
        if self.distributions and cut.free:
            yield from self._curves(self.distributions, cut)
        if self.distributions and len(cut.free) > 1:
            yield from self._maps(self.distributions, cut, list(cut.free)[:2], (self.mean,))

    def loss(self) -> Iterator[Panel]:
        if self.solution.record.steps:
            yield partial(_draw_loss, self.solution.history)

    def _on_curves(self, solution: Solution, names: Sequence[str], cut: Cut, samples: int) -> list[Columns]:
        band = BAND if self.mean else ()
        return [
            solution.evaluate(cut.line(each), outputs=names, quantiles=band, samples=samples) for each in cut.curves
        ]

    def _curves(self, names: Sequence[str], cut: Cut) -> Iterator[Panel]:
        ours = self._on_curves(self.solution, names, cut, CURVE_SAMPLES)
        overlays = [self._overlay(names, cut, curve) for curve in cut.curves]

        def draw(name: str, axes: Axes) -> None:
            x, key = cut.free[cut.axis], name + self.mean
            for curve, columns, overlay in zip(cut.curves, ours, overlays, strict=True):
                color = axes.plot(x, columns[key], label=cut.label(curve))[0].get_color()
                if self.mean:
                    low, high = (columns[f"{name}_q{level:g}"] for level in BAND)
                    axes.fill_between(x, low, high, color=color, alpha=0.25, linewidth=0)
                if key in overlay and len(overlay[key]):
                    every = max(1, len(overlay[key]) // MARKERS)
                    axes.plot(overlay[cut.axis], overlay[key], "o", color=color, mfc="none", ms=5, markevery=every)
            title = f"{name}: mean and {BAND[0]:.0%} to {BAND[1]:.0%}" if self.mean else name
            self._finish(axes, title, cut.common, cut.axis)
            if len(cut.curves) > 1:
                axes.legend()

        return (partial(draw, name) for name in names)

    def _overlay(self, names: Sequence[str], cut: Cut, curve: Point) -> Columns:
        """The other solution along a curve, or the rows of the table that lie on it."""
        if self.other is not None and (shared := self._shared(self.other, names)):
            values = self.other.evaluate(cut.line(curve), outputs=shared, samples=CURVE_SAMPLES)
            return {**values, cut.axis: cut.free[cut.axis]}
        if cut.axis not in self.rows:
            return {}
        on_curve = np.full(len(self.rows[cut.axis]), True)
        for name in curve.keys() & self.rows.keys():
            on_curve &= np.isclose(self.rows[name], curve[name], rtol=1e-6, atol=1e-12)
        return {name: values[on_curve] for name, values in {**self.rows, **self.readings}.items()}

    @staticmethod
    def _shared(other: Solution, names: Sequence[str]) -> list[str]:
        known = {*other.outputs, *(each.symbol.label for each in other.compiled.model.unknowns)}
        return [name for name in names if name in known]

    def _differences(self) -> Iterator[Panel]:
        """Against a table every row is shown, whether or not it lies on a curve."""
        cut, keys = self.cut, [name + self.mean for name in self.fields]
        pairs: list[tuple[Columns, Columns]] = []
        if self.other is not None and (shared := self._shared(self.other, self.fields)):
            x, style, where = cut.free[cut.axis], "-", cut.common
            ours, theirs = (self._on_curves(each, shared, cut, SAMPLES // 4) for each in (self.solution, self.other))
            pairs = list(zip(ours, theirs, strict=True))
        elif cut.axis in self.rows:
            x, style, where = self.rows[cut.axis], "k.", {}
            pairs = [(self.solution.evaluate(self.rows), self.readings)]

        def draw(key: str, axes: Axes) -> None:
            for found, wanted in pairs:
                axes.plot(x, found[key] - wanted[key], style, ms=3)
            self._finish(axes, f"{key}: this run − the other", where, cut.axis)

        return (partial(draw, key) for key in keys if pairs and all(key in columns for columns in pairs[0]))

    def _maps(self, names: Sequence[str], cut: Cut, pair: Sequence[str], suffixes: Sequence[str]) -> Iterator[Panel]:
        plane, others = cut.plane(pair)
        columns = self.solution.evaluate({**plane, **others}, outputs=names, samples=MAP_SAMPLES)

        def draw(key: str, axes: Axes) -> None:
            values = columns[key].T
            signed = min(-values.min(), values.max()) > 0.05 * np.abs(values).max()
            colors = {"cmap": "RdBu_r", "norm": CenteredNorm()} if signed else {}
            x, y = (plane[name].ravel() for name in pair)
            axes.figure.colorbar(axes.pcolormesh(x, y, values, shading="gouraud", rasterized=True, **colors))  # type: ignore[arg-type]
            self._finish(axes, key, others, *pair)

        return (partial(draw, name + suffix) for suffix in suffixes for name in names)

    def _finish(self, axes: Axes, title: str, where: Point, x: str, y: str | None = None) -> None:
        axes.set(title="\n".join([title, *textwrap.wrap(describe(where), 40, max_lines=2)]), xlabel=x, ylabel=y)
        axes.locator_params("x", nbins=5)
        if self.domain[x].log:
            axes.set_xscale("log")
        if y is not None and self.domain[y].log:
            axes.set_yscale("log")


def _draw_loss(history: Mapping[str, Sequence[float]], axes: Axes) -> None:
    terms = [name for name in history if name not in HISTORY_COLUMNS]
    for name in terms:
        axes.plot(history["step"], history[name], label=name, linewidth=1)
    if len(terms) > 1:
        axes.plot(history["step"], history["loss"], "k:", label="sum", linewidth=1)
    axes.set_yscale("log", nonpositive="mask")
    axes.set(xlabel="step", title="loss")
    axes.legend()
