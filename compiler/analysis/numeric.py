"""Evaluates expressions with NumPy, so that analysis can test a property instead of proving it.

Arrays broadcast to (points, velocity nodes, primed velocity nodes).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import sympy
from numpy.polynomial import legendre
from numpy.typing import NDArray

from apnn.compiler.graph import (
    COS_THETA,
    RELATIVE_SPEED,
    Boltzmann,
    EdgeFlux,
    Expr,
    Gaussian,
    Integral,
    Named,
    Node,
    Primed,
    Table,
    Trace,
    Unknown,
    cell,
    coordinates,
)

Array: TypeAlias = NDArray[np.float64]
Functions: TypeAlias = Callable[[Unknown], Array]

MEAN_RELATIVE_SPEED = 4 / math.sqrt(math.pi)
RELAXATION_PER_COLLISION = 0.8  # of the stress, for hard spheres

_POINTWISE: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: sum(terms[1:], terms[0]),
    "Mul": lambda *factors: math.prod(factors[1:], start=factors[0]),
    "Pow": np.power,
    "Abs": np.abs,
    "Mod": np.mod,
    "Min": lambda *values: reduce(np.minimum, values),
    "Max": lambda *values: reduce(np.maximum, values),
    "ceiling": np.ceil,
    "Heaviside": np.heaviside,
    "cot": lambda x: 1 / np.tan(x),
    "coth": lambda x: 1 / np.tanh(x),
    "And": lambda *conditions: reduce(np.logical_and, conditions),
    "Or": lambda *conditions: reduce(np.logical_or, conditions),
    "Not": np.logical_not,
    "ITE": np.where,
    "StrictLessThan": np.less,
    "LessThan": np.less_equal,
    "StrictGreaterThan": np.greater,
    "GreaterThan": np.greater_equal,
    "Equality": np.equal,
    "Unequality": np.not_equal,
}


def _pointwise(name: str) -> Callable[..., Any]:
    if name in _POINTWISE or hasattr(np, name):
        return _POINTWISE.get(name) or getattr(np, name)
    import scipy.special  # slow to import, and seldom needed

    return getattr(scipy.special, name)  # type: ignore[no-any-return]


def normal_density(v: Array, mean: Array, variance: Array, order: int = 0) -> Array:
    """A normal density, differentiated `order` times by its mean."""
    scaled = (v - mean) / np.sqrt(variance)
    density = np.exp(-(scaled**2) / 2) / np.sqrt(2 * np.pi * variance)
    if not order:
        return density
    return density * np.polynomial.hermite_e.hermeval(scaled, [0] * order + [1]) / variance ** (order / 2)


class Evaluator:
    """`values` gives coordinates and constants, `weights` the velocity quadrature, `functions` the unknowns."""

    def __init__(
        self, values: Mapping[Node, Array | float], weights: Array | None = None, functions: Functions | None = None
    ) -> None:
        self._values = values
        self._weights = weights
        self._functions = functions
        self._known: dict[Expr, Any] = dict(values)

    def __call__(self, expr: Expr) -> Array:
        with np.errstate(all="ignore"):
            return np.array(self._value(expr), dtype=float, ndmin=3)

    def _value(self, expr: Expr) -> Any:
        if expr not in self._known:
            self._known[expr] = self._node(expr) if isinstance(expr, Node) else self._compound(expr)
        return self._known[expr]

    def _compound(self, expr: Expr) -> Any:
        if isinstance(expr, sympy.logic.boolalg.BooleanAtom):
            return bool(expr)
        if not expr.args:
            return np.float64(float(expr) if expr.is_extended_real else math.nan)
        if isinstance(expr, sympy.Piecewise):
            result: Any = math.nan
            for value, condition in reversed(expr.args):
                result = np.where(self._value(condition), self._value(value), result)
            return result
        return _pointwise(type(expr).__name__)(*map(self._value, expr.args))

    def _node(self, target: Node) -> Any:
        op = target.op
        match op:
            case Named():
                return self._value(op.operand)
            case Unknown() if self._functions is not None:
                return self._functions(op)
            case Gaussian():
                return self._gaussian(op, op.mean_orders, op.temperature_order)
            case Table():
                return _interpolate(op, self._value(op.operand))
            case Primed():
                return self(op.operand).swapaxes(1, 2)
            case Integral(is_kernel=True):
                return self._integrate(self(op.operand).swapaxes(1, 2)).swapaxes(1, 2)
            case Integral() if set(op.over) < set(self._kinetic()):
                return self._marginal(op)
            case Trace(is_reflection=True):
                return self._reflected(op)
            case Integral():
                return self._integrate(self(op.operand))
            case EdgeFlux():
                return self._edge_flux(op)
            case Boltzmann():
                return self._relaxation(op)
        raise TypeError(f"{target.label} has no numerical value")

    def _integrate(self, integrand: Array) -> Array:
        assert self._weights is not None
        total: Array = (integrand * self._weights).sum(axis=1, keepdims=True)
        return total

    def _kinetic(self) -> list[Node]:
        """The coordinates of the velocity grid."""
        return [each for each in self._values if cell(each) in self._values]

    def _grid(self) -> Array:
        """(coordinates, nodes), rounded so that mirror images agree."""
        return np.round([self(each).ravel() for each in self._kinetic()], 9)

    def _reflected(self, op: Trace) -> Array:
        grid, signs = self._grid(), [[-1 if each == op.along else 1] for each in self._kinetic()]
        images = np.lexsort(grid)[np.lexsort(grid * signs).argsort()]
        return (self(op.operand) + 0 * self(op.along))[:, images]

    def _marginal(self, op: Integral) -> Array:
        """An integral over some of the coordinates of the grid."""
        kept = [each not in op.over for each in self._kinetic()]
        _, lines = np.unique(self._grid()[kept], axis=1, return_inverse=True)
        terms = self(op.operand) * math.prod(self(cell(each)) for each in op.over)
        sums = np.zeros_like(terms)
        np.add.at(sums.swapaxes(0, 1), lines.ravel(), terms.swapaxes(0, 1))
        return sums[:, lines.ravel() if coordinates(op.operand) & (set(self._kinetic()) - set(op.over)) else [0]]

    def _gaussian(self, op: Gaussian, orders: tuple[int, ...], in_temperature: int) -> Any:
        if in_temperature:  # the heat equation: ∂/∂T is half the Laplacian in the mean
            raised = (tuple(order + 2 * (i == j) for j, order in enumerate(orders)) for i in range(len(orders)))
            return sum(self._gaussian(op, each, in_temperature - 1) for each in raised) / 2
        return math.prod(
            normal_density(self._value(v), self._value(mean), self._value(op.temperature), order)
            for v, mean, order in zip(op.velocity, op.mean, orders, strict=True)
        )

    def _edge_flux(self, op: EdgeFlux) -> Array:
        """The grid is a Gauss rule along a bounded coordinate, so Legendre series give the values at its ends."""
        along = self(op.along)
        line, stride = np.unique(along), int(np.flatnonzero(along != along.flat[0])[0])
        nodes, weights = legendre.leggauss(len(line))
        norms = np.arange(len(line)) + 0.5
        deltas = legendre.legvander([-1, 1], len(line) - 1) * norms @ legendre.legvander(nodes, len(line) - 1).T
        values = self(op.operand) + 0 * along
        at_ends = (deltas * weights) @ values.reshape(-1, len(line), stride)
        return np.asarray((deltas.T * [1, -1] @ at_ends).reshape(values.shape) * np.ptp(nodes) / np.ptp(line))

    def _relaxation(self, op: Boltzmann) -> Array:
        """A relaxation with the Boltzmann operator's null space, symmetries and typical rate."""
        velocity = [self(v) for v in op.velocity]
        squared = sum(v**2 for v in velocity)
        root = np.exp(-squared / 4) / (2 * np.pi) ** 0.75
        h = self(op.operand)
        modes = [root, *(v * root for v in velocity), (squared - 3) / math.sqrt(6) * root]
        fluid = sum(self._integrate(h * mode) * mode for mode in modes)
        angles = np.linspace(-0.95, 0.95, 20).reshape(1, 1, -1)
        kernel = Evaluator({**self._values, RELATIVE_SPEED: MEAN_RELATIVE_SPEED, COS_THETA: angles})(op.kernel)
        relaxation: Array = 4 * np.pi * RELAXATION_PER_COLLISION * kernel.mean(axis=2, keepdims=True) * (fluid - h)
        return relaxation


def _interpolate(table: Table, at: Array) -> Array:
    x, y = np.array(table.abscissae), np.array(table.ordinates)
    if table.order == 0:
        return np.asarray(np.interp(at, x, y))
    slopes = np.concatenate([[0], np.diff(y) / np.diff(x) * (table.order == 1), [0]])
    return slopes[np.searchsorted(x, at)]
