"""Sample points, a velocity grid and test functions on which the properties of a model are tried."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from apnn.compiler.analysis.numeric import Array, Evaluator, Functions, normal_density
from apnn.compiler.analysis.velocity_sets import probe_rule
from apnn.compiler.graph import (
    Axis,
    Boltzmann,
    Expr,
    Integral,
    Node,
    Unknown,
    axes,
    axis_of,
    cell,
    descendants,
    operands,
    twin,
)
from apnn.compiler.model import Model, RandomVariable
from apnn.compiler.separation import POINTWISE

PROBE_POINTS = 3
SEARCH_POINTS = 4096
SEEN_SHARE = 0.01  # of the range of a coefficient, which the probe's points must span
GRID_NODES = {1: 97, 2: 41, 3: 23}  # odd, so that the grid is symmetric and has nodes of equal radius
GRID_HALF_WIDTH = {1: 12.0, 2: 10.0, 3: 8.25}  # in thermal speeds
ENERGY_NODES, ENERGY_REACH = 26, 50.0
TOLERANCE = 1e-6
AFFINE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Scale:
    """Where the solution lives along one velocity coordinate."""

    center: float
    variance: float


def first_guesses(model: Model) -> dict[str, float]:
    """Each `guess`, moved a little: a value such as 0 or 1 may give the equation a structure that others do not."""
    guesses = {name: each.value for name, each in model.parameters.items() if each.kind == "guess"}
    shifts = (0.01 * (1 + index * math.sqrt(2) % 1) for index in range(len(guesses)))
    return {
        name: value * (1 + shift) or 5 * shift for (name, value), shift in zip(guesses.items(), shifts, strict=True)
    }


def constants(model: Model) -> dict[Node, Array | float]:
    moved = first_guesses(model)
    return {each.symbol: moved.get(name, each.value) for name, each in model.parameters.items() if each.kind != "range"}


def sample_points(model: Model, count: int, corners: bool = False) -> dict[Node, Array | float]:
    """Values (count, 1, 1) of every coordinate but velocity. `corners` puts some on the ends of their ranges."""
    generator = np.random.default_rng(count)

    def unit() -> Array:
        values = generator.permutation((np.arange(count) + generator.uniform(0.2, 0.8, count)) / count)
        return (np.clip(1.2 * values - 0.1, 0, 1) if corners else values).reshape(count, 1, 1)

    points = constants(model)
    for interval in model.extent:
        points[interval.coordinate] = interval.lower + interval.length * unit()
    for variable in model.random_variables:
        lower, upper = likely_range(variable)
        points[variable.symbol] = lower + (upper - lower) * unit()
    for parameter in model.parameters.values():
        if parameter.kind == "range" and parameter.range is not None:
            lower, upper = parameter.range
            scaled = lower * (upper / lower) ** unit() if parameter.log else lower + (upper - lower) * unit()
            points[parameter.symbol] = scaled
    return points


def is_given(expr: Expr) -> bool:
    """Whether `expr` can be evaluated without a solution or a quadrature."""
    return not any(isinstance(each.op, Unknown | Integral | Boltzmann) for each in descendants(expr))


def largest_parts(exprs: Sequence[Expr], wanted: Callable[[Expr], bool]) -> Iterator[Expr]:
    """The largest parts of `exprs` that are `wanted`, which must then hold for their own parts too."""
    seen: set[Expr] = set()  # a shared part may be reached by thousands of paths

    def walk(expr: Expr) -> Iterator[Expr]:
        if expr in seen:
            return
        seen.add(expr)
        if wanted(expr) and not isinstance(expr, sympy.Tuple):
            yield expr
            return
        parts = list(operands(expr.op)) if isinstance(expr, Node) else list(expr.args)
        if expr.is_Add or expr.is_Mul:
            together, parts = sympy.sift(parts, wanted, binary=True)
            yield expr.func(*together)
        for part in parts:
            yield from walk(part)

    return (part for expr in exprs for part in walk(expr))


def coefficients(exprs: Sequence[Expr]) -> Iterator[Expr]:
    """The largest parts of `exprs` that are given, and free of velocity."""
    return largest_parts(exprs, lambda part: is_given(part) and axes(part) <= POINTWISE)


def _revealing_points(model: Model, exprs: Sequence[Expr]) -> dict[Node, Array | float]:
    """A few points at which each coefficient of `exprs` shows what it does, even if only in a small region."""
    few, many = sample_points(model, PROBE_POINTS), sample_points(model, SEARCH_POINTS)
    pool = {c: np.concatenate([few[c], at]) if isinstance(at, np.ndarray) else at for c, at in many.items()}
    evaluate = Evaluator(pool)
    chosen = list(range(PROBE_POINTS))
    for part in coefficients(exprs):
        if axes(part) and (values := evaluate(part).ravel()).size > 1:  # a guess has one value
            chosen += _unseen(values, chosen)
    return {c: at[chosen] if isinstance(at, np.ndarray) else at for c, at in pool.items()}


def _unseen(values: Array, chosen: list[int]) -> list[int]:
    """Where `values` are undefined, or have a sign or a variation that they lack at the indices `chosen`."""
    seen = values[chosen]
    if not np.isfinite(values).all():
        return [int(np.isfinite(values).argmin())] if np.isfinite(seen).all() else []
    flat = np.ptp(seen) < SEEN_SHARE * np.ptp(values)
    extremes = int(values.argmin()), int(values.argmax())
    return [i for i in extremes if values[i] not in seen and (flat or np.sign(values[i]) not in np.sign(seen))]


def likely_range(variable: RandomVariable) -> tuple[float, float]:
    """The support, cut to three standard deviations where it is unbounded."""
    if variable.distribution == "normal":
        mean, std = variable.shape
        return mean - 3 * std, mean + 3 * std
    if variable.distribution == "gamma":
        shape, scale = variable.shape
        return 1e-2 * shape * scale, (shape + 3 * math.sqrt(shape)) * scale
    return variable.range


def relative_size(part: Array, whole: Array) -> float:
    """max |part| over max |whole|; infinite if either has no value."""
    largest = float(np.abs(part).max())
    if largest == 0:
        return 0.0
    ratio = largest / max(float(np.abs(whole).max()), 1e-300)
    return ratio if math.isfinite(ratio) else math.inf


class Probe:
    """A tensor grid in velocity, a few points in everything else, and random smooth functions on them."""

    def __init__(self, model: Model, scales: Sequence[Scale], exprs: Sequence[Expr]) -> None:
        """The points are chosen to suit `exprs`."""
        self.model = model
        self.scales = dict(zip(model.kinetic_coordinates, scales, strict=True))
        # A rule has nodes (n,) of one coordinate, or (components, n) of a velocity whose domain is no box.
        rules = [] if model.velocity.kind == "box" else [probe_rule(model.velocity)]
        rules += [self._rule(each.coordinate) for each in (*model.velocity.intervals, *model.internal)]
        self.shape = tuple(len(weights) for _, weights in rules)
        places = np.indices(self.shape)
        grids = [row[own] for (nodes, _), own in zip(rules, places, strict=True) for row in np.atleast_2d(nodes)]
        self.nodes = {c: grid.reshape(1, -1, 1) for c, grid in zip(model.kinetic_coordinates, grids, strict=True)}
        self.weights = np.prod(np.meshgrid(*(weights for _, weights in rules), indexing="ij"), axis=0).reshape(1, -1, 1)
        twins = {twin(c): nodes.swapaxes(1, 2) for c, nodes in self.nodes.items()}
        points = _revealing_points(model, exprs)
        self._count = max([PROBE_POINTS, *map(np.size, points.values())])
        # The first component of a velocity that is no box carries the weights of all.
        shares = [w[at] ** (i == 0) for (n, w), at in zip(rules, places, strict=True) for i in range(n.size // w.size)]
        cells = {cell(c): share.reshape(1, -1, 1) for c, share in zip(self.nodes, shares, strict=True)}
        self.values = {**points, **self.nodes, **twins, **cells}
        self._drawn: dict[tuple[Unknown, tuple[Node, ...], int], Array] = {}

    def _rule(self, coordinate: Node) -> tuple[Array, Array]:
        dimensions = min(len(self.scales), 3)
        count = GRID_NODES[dimensions]
        lower, upper = self.model.bounds(coordinate)
        scale = self.scales[coordinate]
        reach = GRID_HALF_WIDTH[dimensions] * math.sqrt(scale.variance)
        if coordinate in self.model.velocity.periodic:
            return lower + (upper - lower) * (np.arange(count) + 0.5) / count, np.full(count, (upper - lower) / count)
        if math.isinf(lower) and math.isinf(upper):
            nodes = scale.center + np.linspace(-reach, reach, count)
            return nodes, np.full(count, nodes[1] - nodes[0])
        if axis_of(coordinate) is Axis.INTERNAL and math.isinf(upper):
            # An energy has an exponential tail, and a density of states that may be a root.
            nodes, weights = np.polynomial.legendre.leggauss(ENERGY_NODES)
            reach = ENERGY_REACH * math.sqrt(scale.variance)
            return lower + reach * (nodes + 1) ** 2 / 4, reach * weights * (nodes + 1) / 2
        lower = lower if math.isfinite(lower) else scale.center - reach
        upper = upper if math.isfinite(upper) else scale.center + reach
        nodes, weights = np.polynomial.legendre.leggauss(count // 3 * 2)
        return lower + (upper - lower) * (nodes + 1) / 2, weights * (upper - lower) / 2

    def evaluator(self, functions: Functions | None = None) -> Evaluator:
        """`functions` stand for the unknowns, and are the `generic` ones unless given."""
        return Evaluator(self.values, self.weights, functions or self.generic)

    def __call__(self, expr: Expr) -> Array:
        """`expr` for generic unknowns. Expressions with parts in common are quicker through one `evaluator`."""
        return self.evaluator()(expr)

    def integrate(self, integrand: Array) -> Array:
        total: Array = (integrand * self.weights).sum(axis=1, keepdims=True)
        return total

    def cancels(self, integrand: Array, tolerance: float = TOLERANCE) -> bool:
        """Whether the integral over velocity vanishes, next to that of the absolute value."""
        return relative_size(self.integrate(integrand), self.integrate(np.abs(integrand))) < tolerance

    def is_affine(self, expr: Expr) -> bool:
        """Whether `expr` is linear, but for a source, in all unknowns together."""

        def mixture(share: float) -> Array:
            def functions(op: Unknown) -> Array:
                return (1 - share) * self.generic(op) + 3 * share * self.generic(op, variant=1)

            return self.evaluator(functions)(expr)

        ends = mixture(0), mixture(1)
        return relative_size(ends[0] + ends[1] - 2 * mixture(0.5), ends[1]) < AFFINE_TOLERANCE

    def generic(self, unknown: Unknown, symmetric: Sequence[Node] = (), variant: int = 0) -> Array:
        """A positive test function with no structure, but even and isotropic in the coordinates `symmetric`.

        Its derivatives in velocity are true ones; those in time and space are unrelated functions.
        """
        key = (unknown, tuple(symmetric), variant)
        if key not in self._drawn:
            self._drawn[key] = self._draw(*key)
        return self._drawn[key]

    def _draw(self, unknown: Unknown, symmetric: Sequence[Node], variant: int) -> Array:
        others = [along.label for along in unknown.derivatives if along not in self.nodes]
        generator = np.random.default_rng(zlib.crc32(repr((unknown.label, others, variant)).encode()))

        def draw(lower: float, upper: float) -> Array:
            return generator.uniform(lower, upper, (self._count, 1, 1))

        if not set(unknown.arguments) & set(self.nodes):
            return draw(0.5, 1.0)
        total = np.zeros((self._count, self.weights.size, 1))
        for _ in range(2):
            bump, shared_width = draw(0.3, 0.7), draw(0.85, 1.1)
            for coordinate, scale in self.scales.items():
                shift, width = (0.0, shared_width) if coordinate in symmetric else (draw(-0.4, 0.4), draw(0.85, 1.1))
                order = unknown.derivatives.count(coordinate)
                mean = np.asarray(scale.center + shift * math.sqrt(scale.variance))
                # An angle gets the images of its bump in the periods around it.
                period = np.ptp(self.model.bounds(coordinate)) if coordinate in self.model.velocity.periodic else 0.0
                images = [self.nodes[coordinate] + turn * period for turn in (range(-3, 4) if period else [0])]
                densities = (normal_density(each, mean, width * scale.variance, order) for each in images)
                bump = bump * (-1) ** order * sum(densities)
            total += bump
        return total
