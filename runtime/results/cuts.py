"""Chooses the lines and planes along which a solution is drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from apnn.compiler.errors import InputError
from apnn.runtime.results.domain import Domain
from apnn.runtime.results.grids import Array, mesh
from apnn.runtime.results.solution import Solution

Point = Mapping[str, float]

CURVE_POINTS = 241
FOCUS_SHARES = np.linspace(0, 1, 17)[1:-1]  # a wall is no typical place
MOST_VALUES = 8  # more values of one coordinate make an axis, not a curve each
MOST_CURVES = 16


@dataclass(frozen=True)
class Cut:
    """The coordinates that are `free` to be axes, and for each curve along the first, the values of all others."""

    free: Mapping[str, Array]
    curves: Sequence[Point]
    centre: Point

    @property
    def axis(self) -> str:
        return next(iter(self.free))

    def line(self, curve: Point) -> dict[str, Array | float]:
        return {**curve, self.axis: self.free[self.axis]}

    def plane(self, pair: Sequence[str], count: int) -> tuple[dict[str, Array], Point]:
        """Two axes that broadcast, and the other coordinates, which are those of the last curve."""
        shares = np.linspace(0, 1, count)
        axes = {name: np.interp(shares, np.linspace(0, 1, len(self.free[name])), self.free[name]) for name in pair}
        others = {self.axis: self.centre[self.axis], **self.curves[-1]}
        return mesh(axes), {name: value for name, value in others.items() if name not in pair}

    def label(self, curve: Point) -> str:
        """What sets a curve apart."""
        return describe({name: value for name, value in curve.items() if name not in self.common})

    @property
    def common(self) -> Point:
        return {name: value for name, value in self.curves[0].items() if all(c[name] == value for c in self.curves)}


def choose_cut(
    domain: Domain, order: Sequence[str], at: Mapping[str, Array], rows: Mapping[str, Array], focus: Point
) -> Cut:
    """Axes are taken in their `order`. Curves run through the values `at`, or else through a table's `rows`
    if these have few values, or else through the `focus` at the first, middle and last time."""
    names = [*order, *(name for name in domain.names("random") if name in at)]
    free = {
        name: at.get(name, domain[name].spaced(CURVE_POINTS))
        for name in names
        if name not in at or len(at[name]) > MOST_VALUES
    }
    centre = {name: focus[name] if name in focus and name not in at else _middle(free[name]) for name in free}
    curves: list[Point] = [{}]
    for name in (name for name in names if name not in list(free)[:1]):
        tabulated, role = np.unique(rows.get(name, [])), domain[name].role
        if name not in free:
            values = at[name].tolist()
        elif 0 < len(tabulated) * len(curves) <= MOST_VALUES:
            values = tabulated.tolist()
        elif role == "time" or (role == "parameter" and len(curves) == 1):
            values = [free[name][0], centre[name], free[name][-1]]
        else:
            values = [centre[name]]
        curves = [{**curve, name: float(value)} for curve in curves for value in values]
    if len(curves) > MOST_CURVES:
        raise InputError(f"that makes {len(curves)} curves in one panel. Give fewer values with --at")
    return Cut(free, curves, centre)


def find_focus(solution: Solution, name: str, coordinates: Sequence[str], known: Point) -> Point:
    """Where in the `coordinates` an output stands out most at the end, with others `known` or in their middle.

    The middle of all will not do: it is often the node of a wave, or far out in a tail.
    """
    domain = solution.domain
    if len(coordinates) < 2:
        return {}
    axes = {each: domain[each].at(FOCUS_SHARES) for each in coordinates}
    others = {each: domain[each].at(0.5) for each in domain.names("space", "parameter")}
    others |= {each: domain[each].at(1.0) for each in domain.names("time")}
    values, *_ = solution.evaluate({**others, **known, **mesh(axes)}, outputs=[name], samples=2).values()
    index = np.unravel_index(np.abs(values - values.mean()).argmax(), values.shape)
    return {each: float(axis[position]) for (each, axis), position in zip(axes.items(), index, strict=True)}


def describe(point: Point) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in point.items())


def _middle(values: Array) -> float:
    return float(values[len(values) // 2])
