"""The panels that show a solution, along curves and over planes."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, to_hex

from apnn.runtime.results.cuts import Cut, Point, choose_cut, describe, find_focus
from apnn.runtime.results.domain import PARAMETER_POINTS
from apnn.runtime.results.drawing import TITLE_SIGNS, Panel, literal
from apnn.runtime.results.grids import Array
from apnn.runtime.results.solution import Solution
from apnn.runtime.results.statistics import SAMPLES
from apnn.runtime.results.tabulated import read_reference

Columns = Mapping[str, Array]

BAND = (0.05, 0.95)
CURVE_SAMPLES, MAP_SAMPLES = 256, 64  # enough for the eye
MAP_POINTS, UNCERTAIN_MAP_POINTS = 100, 50  # even, to miss the jump that a distribution may have at rest
MARKERS = 25
LEAST_RANGE = 1e-6  # of an axis, relative to its values; a constant is not magnified into noise
TRUE_SHAPE = 3  # a map keeps its proportions up to this ratio of its sides


class Panels:
    """`names` are the outputs to draw. Each public method gives the panels of one kind, or none if it cannot apply."""

    def __init__(self, solution: Solution, names: Sequence[str], at: Columns, against: Solution | Path | None) -> None:
        self.solution, self.domain, self.at = solution, solution.domain, at
        self.fields = [name for name in names if not solution.outputs[name].kinetic]
        self.distributions = [name for name in names if name not in self.fields]
        self.other = against if isinstance(against, Solution) else None
        self.rows, self.readings = read_reference(solution, against) if isinstance(against, Path) else ({}, {})
        self.mean = "_mean" if set(self.domain.names("random")) - at.keys() else ""
        self.focus = find_focus(solution, self.fields[0], self.domain.names("space"), {}) if self.fields else {}
        self.order = [name for role in ("space", "time", "parameter") for name in self.domain.names(role)]
        groups: dict[tuple[str, ...], list[str]] = {}
        for name in self.fields:
            own = tuple(each for each in self.order if each in solution.outputs[name].coordinates)
            groups.setdefault(own, []).append(name)
        self.constants = groups.pop((), [])
        # Each output is drawn over the coordinates that it has: a total energy, say, over time alone.
        self.groups = [(names, order, self._cut(order, at, self.rows)) for order, names in groups.items()]

    def profiles(self) -> Iterator[Panel]:
        for names, order, cut in (group for group in self.groups if group[2].free):
            yield from self._curves(names, cut)
            yield from self._differences(names, cut)
            for name in self._unshown_parameters(cut):
                last = {each: np.array([value]) for each, value in cut.curves[-1].items()}
                at = {**self.at, **last, name: self.domain[name].spaced(PARAMETER_POINTS)}
                yield from self._curves(names, self._cut(order, at, {}))

    def maps(self) -> Iterator[Panel]:
        """Over each pair of space coordinates, or else over space and time; and over each parameter that ranges."""
        for names, _, cut in self.groups:
            pairs = combinations(self._space(cut) if len(self._space(cut)) > 1 else list(cut.free)[:2], 2)
            for pair in dict.fromkeys([*pairs, *((cut.axis, name) for name in self._unshown_parameters(cut))]):
                yield from self._maps(names, cut, pair, (self.mean, "_std") if self.mean else ("",))

    def velocity(self) -> Iterator[Panel]:
        """The map is over phase space if there is one space coordinate, and else over the first two axes."""
        velocities = self.domain.velocity_axes([*self.at, *self.rows])
        if not self.distributions:
            return
        focus = {**self.focus, **find_focus(self.solution, self.distributions[0], velocities, self.focus)}
        if (cut := choose_cut(self.domain, [*velocities, *self.order], self.at, self.rows, focus)).free:
            yield from self._curves(self.distributions, cut)
            smooth, space = [name for name in cut.free if not self.domain[name].values], self._space(cut)
            pair = [*space, smooth[0]] if len(space) == 1 and smooth[0] in velocities else smooth[:2]
            if len(pair) == 2:
                yield from self._maps(self.distributions, cut, pair, (self.mean,))

    def numbers(self) -> Iterator[Panel]:
        if self.constants:
            random = {name: values[0] for name, values in self.at.items() if self.domain[name].role == "random"}
            yield partial(_draw_numbers, self.solution.evaluate(random, outputs=self.constants), describe(random))

    def _cut(self, order: Sequence[str], at: Columns, rows: Columns) -> Cut:
        return choose_cut(self.domain, order, at, rows, self.focus)

    def _space(self, cut: Cut) -> list[str]:
        return [name for name in self.domain.names("space") if name in cut.free]

    def _unshown_parameters(self, cut: Cut) -> list[str]:
        """Those that range, but have one value in all the curves."""
        return [name for name in self.domain.names("parameter") if name in cut.free and name in cut.common]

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
            style = "s:" if self.domain[cut.axis].values else "-"
            for curve, columns, overlay, color in zip(cut.curves, ours, overlays, _colors(cut), strict=True):
                axes.plot(x, columns[key], style, color=color, label=literal(cut.label(curve)))
                if self.mean:
                    low, high = (columns[f"{name}_q{level:g}"] for level in BAND)
                    axes.fill_between(x, low, high, color=color, alpha=0.25, linewidth=0)
                if key in overlay and len(overlay[key]):
                    every = max(1, len(overlay[key]) // MARKERS)
                    axes.plot(overlay[cut.axis], overlay[key], "o", color=color, mfc="none", ms=5, markevery=every)
            title = f"{name}: mean and {BAND[0]:.0%} to {BAND[1]:.0%}" if self.mean else name
            self._finish(axes, title, cut.common, cut.axis)
            bottom, top = axes.get_ylim()
            if top - bottom < LEAST_RANGE * abs(top):
                axes.set_ylim(top - 0.05 * abs(top), top + 0.05 * abs(top))
            if len(cut.curves) > 1:
                axes.legend()

        return (partial(draw, name) for name in names)

    def _overlay(self, names: Sequence[str], cut: Cut, curve: Point) -> Columns:
        """The other solution along a curve, or the rows of the table that lie on it."""
        if self.other is not None and (shared := _shared(self.other, names)):
            values = self.other.evaluate(cut.line(curve), outputs=shared, samples=CURVE_SAMPLES)
            return {**values, cut.axis: cut.free[cut.axis]}
        if cut.axis not in self.rows:
            return {}
        on_curve = np.full(len(self.rows[cut.axis]), True)
        for name in curve.keys() & self.rows.keys():
            on_curve &= np.isclose(self.rows[name], curve[name], rtol=1e-6, atol=1e-12)
        return {name: values[on_curve] for name, values in {**self.rows, **self.readings}.items()}

    def _differences(self, names: Sequence[str], cut: Cut) -> Iterator[Panel]:
        """Against a table every row is shown, whether or not it lies on a curve."""
        keys = [name + self.mean for name in names]
        pairs: list[tuple[Columns, Columns]] = []
        if self.other is not None and (shared := _shared(self.other, names)):
            x, style, where, colors = cut.free[cut.axis], "-", cut.common, _colors(cut)
            ours, theirs = (self._on_curves(each, shared, cut, SAMPLES // 4) for each in (self.solution, self.other))
            pairs = list(zip(ours, theirs, strict=True))
        elif cut.axis in self.rows:
            x, style, where, colors = self.rows[cut.axis], ".", {}, ["black"]
            pairs = [(self.solution.evaluate(self.rows), self.readings)]

        def draw(key: str, axes: Axes) -> None:
            for (found, wanted), color in zip(pairs, colors, strict=True):
                axes.plot(x, found[key] - wanted[key], style, color=color, ms=3, rasterized=len(x) > 10_000)
            self._finish(axes, f"{key}: this run − the other", where, cut.axis)

        return (partial(draw, key) for key in keys if pairs and all(key in columns for columns in pairs[0]))

    def _maps(self, names: Sequence[str], cut: Cut, pair: Sequence[str], suffixes: Sequence[str]) -> Iterator[Panel]:
        plane, others = cut.plane(pair, UNCERTAIN_MAP_POINTS if self.mean else MAP_POINTS)
        x, y = (plane[name].ravel() for name in pair)
        columns = self.solution.evaluate({**plane, **others}, outputs=names, samples=MAP_SAMPLES)
        maps = {name + suffix: columns[name + suffix] for suffix in suffixes for name in names}
        if self.other is not None and set(pair) <= set(self._space(cut)) and (shared := _shared(self.other, names)):
            theirs = self.other.evaluate({**plane, **others}, outputs=shared, samples=MAP_SAMPLES)
            maps |= {f"{key}: this run − the other": maps[key] - theirs[key] for key in maps if key in theirs}

        def draw(title: str, axes: Axes) -> None:
            values = maps[title].T
            signed = min(-values.min(), values.max()) > 0.05 * np.abs(values).max()
            colors = {"cmap": "RdBu_r", "norm": CenteredNorm()} if signed else {}
            axes.figure.colorbar(axes.pcolormesh(x, y, values, shading="gouraud", rasterized=True, **colors))  # type: ignore[arg-type]
            self._finish(axes, title, others, *pair)
            axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
            alike = self.domain[pair[0]].role == self.domain[pair[1]].role != "parameter"
            if alike and 1 / TRUE_SHAPE <= np.ptp(y) / np.ptp(x) <= TRUE_SHAPE:
                axes.set_aspect("equal")

        return (partial(draw, title) for title in maps)

    def _finish(self, axes: Axes, title: str, where: Point, x: str, y: str | None = None) -> None:
        unbroken = describe(where).replace(" = ", "\0=\0")
        lines = [line.replace("\0", " ") for line in textwrap.wrap(unbroken, TITLE_SIGNS - 8, max_lines=2)]
        axes.set(title="\n".join([title, *lines]), xlabel=x, ylabel=y)
        axes.locator_params("x", nbins=5)
        if self.domain[x].log:
            axes.set_xscale("log")
        if y is not None and self.domain[y].log:
            axes.set_yscale("log")


def _draw_numbers(numbers: Columns, where: str, axes: Axes) -> None:
    lines = [f"{name} = {value:.6g}" for name, value in numbers.items()]
    axes.text(0.5, 0.5, "\n".join(lines), ha="center", va="center", fontsize=11, linespacing=1.8)
    axes.set(title=f"outputs that are one number\n{where}".strip(), xticks=[], yticks=[])


def _shared(other: Solution, names: Sequence[str]) -> list[str]:
    model = other.compiled.model
    known = {*other.outputs, *model.definitions, *(each.symbol.label for each in model.unknowns)}
    return [name for name in names if name in known]


def _colors(cut: Cut) -> list[str]:
    """A few curves are told apart by hue, and many by their order."""
    count = len(cut.curves)
    return [f"C{i}" if count < 5 else to_hex(colormaps["viridis"](0.9 * i / (count - 1))) for i in range(count)]
