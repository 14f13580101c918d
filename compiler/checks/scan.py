"""Evaluates an expression that holds no unknown all over the domain, and searches for its least value."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import constants
from apnn.compiler.analysis.velocity_sets import nearest
from apnn.compiler.graph import COS_THETA, RELATIVE_SPEED, Axis, Expr, Node, axis_of, coordinates, twin
from apnn.compiler.model import Model

SAMPLES = 1024
LINE = 33  # odd, so that a line holds its middle
SWEEPS = 4
MANY = 100  # variables; a sweep costs their square, so beyond this only the ends and the middle are tried
NEAR = 6.0  # how far an unbounded coordinate is followed, in its own units
FAR = 1e4
MARGIN = 1e-9


@dataclass(frozen=True)
class Extreme:
    """The least `value` found and its `point`, with the `largest` value seen and the typical `size`."""

    value: float
    point: Mapping[str, float]
    largest: float
    size: float

    @property
    def where(self) -> str:
        return describe(self.point)


def describe(point: Mapping[str, float]) -> str:
    """Words such as ` at x = 0.5, z = -1`, and none for a constant."""
    shown = [f"{name} = {value:.3g}" for name, value in point.items()]
    return f" at {', '.join(shown[:4])}{', …' * (len(shown) > 4)}" if shown else ""


class Scan:
    """`reach` bounds the unbounded coordinates. `fixed` ones keep a value. A scan `inside` stays off the ends."""

    def __init__(
        self, model: Model, reach: float = NEAR, fixed: Mapping[Node, float] | None = None, inside: bool = False
    ) -> None:
        self.model = model
        self.reach = reach
        self.fixed: dict[Node, Array | float] = {**constants(model), **(fixed or {})}
        self.margin = MARGIN if inside else 0.0
        plain = model.velocity.components
        primed = tuple(map(twin, plain))
        self._vectors = () if model.velocity.kind == "box" else (plain, primed)  # whose components vary together
        self._listed = np.array(sorted(model.velocity.values))  # (discrete velocities, components)

    def free(self, expr: Expr) -> list[Node]:
        free = coordinates(expr) - set(self.fixed)
        whole = (each for vector in self._vectors if free & set(vector) for each in vector)
        return sorted(free.union(whole), key=lambda each: each.label)

    def units(self, free: list[Node]) -> Array:
        """Points (SAMPLES, len(free)) of the unit cube, some of them on its faces."""
        return np.clip(np.random.default_rng(0).uniform(-0.05, 1.05, (SAMPLES, len(free))), 0, 1)

    def values(self, expr: Expr, free: list[Node], units: Array) -> Array:
        """`expr` at points of the unit cube, (points,)."""
        at = self._at(free, units)
        return np.broadcast_to(Evaluator({**self.fixed, **at})(expr), (len(units), 1, 1)).ravel()

    def point(self, free: list[Node], unit: Array) -> dict[str, float]:
        return {c.label: round(own.item(), 6) + 0.0 for c, own in self._at(free, unit[None]).items()}

    def _at(self, free: list[Node], units: Array) -> dict[Node, Array]:
        at = {c: self._stretch(c, unit).reshape(-1, 1, 1) for c, unit in zip(free, units.T, strict=True)}
        for vector in self._vectors:
            if vector[0] not in at:
                continue
            if self._listed.size:  # one unit picks a row, where a search for the nearest would cost rows × points
                rows = (units[:, free.index(vector[0])] * (len(self._listed) - 1)).round().astype(int)
                at.update(zip(vector, self._listed[rows].T[..., None, None], strict=True))
            else:
                at.update(zip(vector, nearest(self.model.velocity, [at[v] for v in vector]), strict=True))
        return at

    def undefined(self, expr: Expr) -> dict[str, float] | None:
        """A point where `expr` has no finite value."""
        free = self.free(expr)
        units = self.units(free)
        bad = np.flatnonzero(~np.isfinite(self.values(expr, free, units)))
        return self.point(free, units[bad[0]]) if bad.size else None

    def lowest(self, expr: Expr) -> Extreme:
        """The best of a sample, improved one coordinate at a time. That finds the corners of many variables too."""
        free = self.free(expr)

        def heights(units: Array) -> Array:
            return np.nan_to_num(self.values(expr, free, units), nan=np.inf, posinf=np.inf, neginf=-np.inf)

        units = self.units(free)
        sample = heights(units)
        best, value = units[sample.argmin()], float(sample.min())
        sweeps, line = (SWEEPS, LINE) if len(free) <= MANY else (1, 3)
        for sweep in range(sweeps if free else 0):  # in turn across the whole range, and close around the best
            offsets = np.linspace(-1, 1, line) / line
            steps = np.clip(best[:, None] + offsets, 0, 1) if sweep % 2 else np.linspace(0, 1, line)[None]
            lines = np.where(np.eye(len(free), dtype=bool)[:, None], steps[:, :, None], best)  # (free, line, free)
            along = heights(lines.reshape(-1, len(free))).reshape(len(free), line)
            moves = lines[np.arange(len(free)), along.argmin(axis=1)]
            candidates = np.vstack([best, moves, moves.diagonal()])
            tried = heights(candidates)
            best, value = candidates[tried.argmin()], float(tried.min())
        finite = sample[np.isfinite(sample)] if np.isfinite(sample).any() else np.zeros(1)
        return Extreme(value, self.point(free, best), float(finite.max()), float(np.median(np.abs(finite))))

    def _stretch(self, coordinate: Node, unit: Array) -> Array:
        """The unit interval onto the range of a coordinate."""
        unit = np.clip(unit, self.margin, 1 - self.margin)
        if coordinate == RELATIVE_SPEED:
            return np.asarray(self.reach ** (2 * unit - 1))
        lower, upper = (-1.0, 1.0) if coordinate == COS_THETA else self.model.bounds(self._unprimed(coordinate))
        parameter = self.model.parameters.get(coordinate.label)
        if parameter is not None and parameter.log:
            return np.asarray(lower * (upper / lower) ** unit)
        if math.isfinite(lower) and math.isfinite(upper):
            return lower + (upper - lower) * unit
        center, width = self._scale(coordinate)
        if math.isinf(lower) and math.isinf(upper):
            return center + width * np.sinh(math.asinh(self.reach) * (2 * unit - 1))
        distance = width * np.sinh(math.asinh(self.reach) * unit)
        return lower + distance if math.isfinite(lower) else upper - distance

    def _unprimed(self, coordinate: Node) -> Node:
        if axis_of(coordinate) is not Axis.PRIMED:
            return coordinate
        return next(each for each in self.model.kinetic_coordinates if twin(each) == coordinate)

    def _scale(self, coordinate: Node) -> tuple[float, float]:
        for variable in self.model.random_variables:
            if variable.symbol == coordinate:
                first, second = variable.shape
                return (first, second) if variable.distribution == "normal" else (0.0, max(first, 1.0) * second)
        return 0.0, 1.0
