"""Bases of functions of one velocity coordinate, each with its quadrature."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.polynomial import hermite_e, legendre
from numpy.typing import NDArray

from apnn.compiler.settings import AxisBasis

Array: TypeAlias = NDArray[np.float64]

FINE_SPACING = 0.3  # in thermal speeds; it resolves Maxwellians down to a sixth of the basis' temperature
CROWDED_FROM = 16  # nodes a side from which a half-range rule can afford to crowd towards zero


class AxisRule(ABC):
    """`size` functions, and a quadrature with `nodes` and `weights`, both (n,), in the plain measure dv.

    `measure` (n,) is the density of the natural norm. A function's coefficients are its values at `fine_nodes` (m,)
    times `fine_analysis` (m, size), or its values at `nodes` times `analysis` (n, size).
    """

    size: int
    nodes: Array
    weights: Array
    measure: Array
    analysis: Array
    fine_nodes: Array
    fine_analysis: Array

    @abstractmethod
    def functions(self, points: Array, order: int = 0) -> Array:
        """The basis functions, differentiated `order` times, at `points` (n,): (size, n)."""

    def at_nodes(self, order: int) -> Array:
        """The basis functions as operators take them, differentiated `order` times: (size, n)."""
        return self.functions(self.nodes, order)

    def _set_orthonormal(self, nodes: Array, weights: Array) -> None:
        """For functions that are orthonormal in the plain measure."""
        self.nodes = self.fine_nodes = nodes
        self.weights, self.measure = weights, np.ones(len(nodes))
        self.analysis = self.fine_analysis = (self.functions(nodes) * weights).T

    def _set_nodal(self, nodes: Array, weights: Array, thermal_speed: float, center: float = 0.0) -> None:
        self.size, self.weights = len(nodes), weights
        self.nodes = self.fine_nodes = nodes
        self.analysis = self.fine_analysis = np.eye(self.size)
        # An admissible weight stands in for 1/Maxwellian, which a hot gas would not be integrable against.
        self.measure = (1 + 0.1 * ((nodes - center) / thermal_speed) ** 4) ** 2


class Hermite(AxisRule):
    def __init__(self, basis: AxisBasis) -> None:
        self.size, self.basis = basis.size, basis
        narrowing = 1 + basis.damping * basis.temperature
        self.speed = math.sqrt(basis.temperature / narrowing)
        self._height = (math.sqrt(2 * math.pi) * self.speed) ** (-1 / narrowing)
        scaled, weights = hermite_e.hermegauss(basis.nodes)
        self.nodes = basis.center + self.speed * scaled
        self.weights = self.speed * weights * np.exp(scaled**2 / 2)
        self.measure = self._test_weight(self.nodes) / self._envelope(self.nodes)
        self.analysis = (self._polynomials(self.nodes, self.size) * self._test_weight(self.nodes) * self.weights).T
        count = math.ceil((9 + 1.2 * math.sqrt(self.size)) / FINE_SPACING)
        self.fine_nodes = basis.center + self.speed * FINE_SPACING * np.arange(-count, count + 1)
        fine_weights = self._test_weight(self.fine_nodes) * self.speed * FINE_SPACING
        self.fine_analysis = (self._polynomials(self.fine_nodes, self.size) * fine_weights).T

    def _envelope(self, points: Array) -> Array:
        return np.asarray(self._height * np.exp(-((points - self.basis.center) ** 2) / (2 * self.basis.temperature)))

    def _test_weight(self, points: Array) -> Array:
        height = 1 / (math.sqrt(2 * math.pi) * self.speed * self._height)
        return np.asarray(height * np.exp(-self.basis.damping * (points - self.basis.center) ** 2 / 2))

    def _polynomials(self, points: Array, count: int) -> Array:
        norms = np.exp([math.lgamma(degree + 1) / 2 for degree in range(count)])
        values: Array = hermite_e.hermevander((points - self.basis.center) / self.speed, count - 1) / norms
        return values.T

    def functions(self, points: Array, order: int = 0) -> Array:
        count = self.size + order
        lowering = np.diag(np.sqrt(np.arange(1.0, count)), -1)
        derivative = lowering / self.speed - (lowering + lowering.T) * self.speed / self.basis.temperature
        combination = np.linalg.matrix_power(derivative, order)[: self.size]
        return np.asarray(combination @ self._polynomials(points, count) * self._envelope(points))


class Legendre(AxisRule):
    def __init__(self, basis: AxisBasis) -> None:
        self.size = basis.size
        self._middle, self._half = sum(basis.range) / 2, (basis.range[1] - basis.range[0]) / 2
        scaled, weights = legendre.leggauss(basis.nodes)
        self._set_orthonormal(self._middle + self._half * scaled, self._half * weights)

    def functions(self, points: Array, order: int = 0) -> Array:
        series = legendre.legder(np.diag(np.sqrt((np.arange(self.size) + 0.5) / self._half)), order, 1 / self._half)
        return np.asarray(legendre.legval((points - self._middle) / self._half, series))


class Fourier(AxisRule):
    """1, sin, cos, sin 2, cos 2, … of an angle."""

    def __init__(self, basis: AxisBasis) -> None:
        self.size, self._lower, self._period = basis.size, basis.range[0], basis.range[1] - basis.range[0]
        nodes = self._lower + self._period * (np.arange(basis.nodes) + 0.5) / basis.nodes
        self._set_orthonormal(nodes, np.full(basis.nodes, self._period / basis.nodes))

    def functions(self, points: Array, order: int = 0) -> Array:
        places = np.arange(self.size)[:, None]
        waves = 2 * np.pi / self._period * ((places + 1) // 2)
        heights = np.sqrt((1 + (places > 0)) / self._period) * waves**order
        return np.asarray(heights * np.cos(waves * (points - self._lower) + np.pi / 2 * (order - places % 2)))


class Uniform(AxisRule):
    """Trigonometric interpolation, which is spectrally accurate for functions that vanish at both ends."""

    def __init__(self, basis: AxisBasis) -> None:
        self._range = lower, upper = basis.range
        spacing = (upper - lower) / basis.size
        nodes = lower + spacing * (np.arange(basis.size) + 0.5)
        self._set_nodal(nodes, np.full(basis.size, spacing), (upper - lower) / 12, (lower + upper) / 2)
        self._waves = 2j * np.pi * (np.arange(basis.size) - (basis.size - 1) / 2) / (upper - lower)

    def functions(self, points: Array, order: int = 0) -> Array:
        series = np.exp(-np.outer(self.nodes, self._waves)) * self._waves**order / self.size
        inside = (self._range[0] <= points) & (points <= self._range[1])
        values: Array = (series @ np.exp(np.outer(self._waves, points))).real * inside
        return values


class HalfRange(AxisRule):
    """A Gauss rule on each side of zero, for the weight exp(−damping v²/2), and interpolation at its nodes."""

    def __init__(self, basis: AxisBasis) -> None:
        lower, upper = basis.range
        ends = [(0.0, lower), (0.0, upper)] if lower < 0 < upper else [(lower, upper)]
        self._join(ends, basis)

    def _join(self, ends: Sequence[tuple[float, float]], basis: AxisBasis) -> None:
        self._sides = [_Side(start, end, basis.size // len(ends), basis) for start, end in ends]
        nodes = np.concatenate([side.nodes for side in self._sides])
        weights = np.concatenate([side.weights for side in self._sides])
        self._set_nodal(nodes, weights, basis.damping**-0.5 if basis.damping else math.inf)
        if basis.relative:
            self.measure = np.exp(-basis.damping * nodes**2 / 2)

    def functions(self, points: Array, order: int = 0) -> Array:
        values = np.vstack([side.cardinals(points) for side in self._sides])
        values /= np.maximum(sum(side.holds(points) for side in self._sides), 1)  # the mean, where two sides meet
        slopes = np.zeros((self.size, self.size))
        for index, side in enumerate(self._sides):
            own = slice(index * len(side.nodes), (index + 1) * len(side.nodes))
            slopes[own, own] = side.slopes()
        return np.asarray(np.linalg.matrix_power(slopes, order) @ values)

    def at_nodes(self, order: int) -> Array:
        """A derivative includes that of the jump at zero, shared by both sides, or no force could turn a particle."""
        if not order or len(self._sides) != 2:
            return super().at_nodes(order)
        below, above = (side.cardinals(np.zeros(1))[:, 0] for side in self._sides)
        jump = np.outer(np.concatenate([-below, above]), np.concatenate([side.delta() for side in self._sides]) / 2)
        return np.linalg.matrix_power(super().at_nodes(1) + jump, order)


class Latitude(HalfRange):
    """The angle from the equator of a sphere, in the measure cos(angle)."""

    def __init__(self, basis: AxisBasis) -> None:
        self._join([(0.0, -np.pi / 2), (0.0, np.pi / 2)], basis)
        weights = self.weights * np.cos(self.nodes)
        self.weights = weights * (2 / weights.sum())


class Azimuth(HalfRange):
    """An angle in [−π, π], by quadrant, since a function may jump where a component of the direction changes sign."""

    def __init__(self, basis: AxisBasis) -> None:
        self._join([(side * np.pi / 2, side * end) for side in (-1, 1) for end in (0.0, np.pi)], basis)


class Listed(AxisRule):
    """The places 0, 1, … in a list of velocities. A tied component has just one."""

    def __init__(self, basis: AxisBasis) -> None:
        self._set_nodal(np.arange(basis.size, dtype=np.float64), np.array(basis.weights or (1.0,)), math.inf)

    def functions(self, points: Array, order: int = 0) -> Array:
        return np.asarray(self.nodes[:, None] == points, dtype=np.float64)


class _Side:
    """Polynomials in s, where v = start + (end − start) s^power, times a Gaussian envelope."""

    def __init__(self, start: float, end: float, count: int, basis: AxisBasis) -> None:
        self._start, self._length, self._damping = start, end - start, basis.damping * (not basis.relative)
        self._power = 2 if count >= CROWDED_FROM else 1
        s, fine_weights = legendre.leggauss(8 * count + 40)
        s = (s + 1) / 2
        masses = fine_weights / 2 * self._stretch(s) * np.exp(-basis.damping * self._velocity(s) ** 2 / 2)
        self._s, self._masses = _gauss_rule(s, masses, count)
        self.nodes = self._velocity(self._s)
        self.weights = self._masses * np.exp(basis.damping * self.nodes**2 / 2)
        self._barycentric = 1 / np.prod(self._s[:, None] - self._s + np.eye(count), axis=1)

    def _velocity(self, s: Array) -> Array:
        return self._start + self._length * s**self._power

    def _stretch(self, s: Array) -> Array:
        return abs(self._length) * self._power * s ** (self._power - 1)

    def _envelope(self, points: Array) -> Array:
        return np.exp(-self._damping * points**2 / 2)

    def holds(self, points: Array) -> NDArray[np.bool_]:
        share = (points - self._start) / self._length
        return (share >= 0) & (share <= 1)

    def cardinals(self, points: Array) -> Array:
        share = (points - self._start) / self._length
        gaps = np.clip(share, 0, 1) ** (1 / self._power) - self._s[:, None]
        products = np.stack([np.prod(np.delete(gaps, own, axis=0), axis=0) for own in range(len(self._s))])
        scales = self._barycentric / self._envelope(self.nodes)
        values: Array = scales[:, None] * products * self._envelope(points) * self.holds(points)
        return values

    def delta(self) -> Array:
        """The values at the nodes that the rule takes for a delta function at the start."""
        polynomials = self.cardinals(np.array([self._start]))[:, 0] * self._envelope(self.nodes)
        return np.asarray(polynomials * self._envelope(self.nodes) / self._masses)

    def slopes(self) -> Array:
        """The derivative of each cardinal function (row) at each node."""
        count = len(self._s)
        in_s = self._barycentric[:, None] / self._barycentric / (self._s - self._s[:, None] + np.eye(count))
        np.fill_diagonal(in_s, 0)
        in_s -= np.diag(in_s.sum(axis=0))
        envelope = self._envelope(self.nodes)
        in_v = in_s * envelope / envelope[:, None] / self._stretch(self._s) * np.sign(self._length)
        return np.asarray(in_v - np.diag(self._damping * self.nodes))


def _gauss_rule(points: Array, masses: Array, count: int) -> tuple[Array, Array]:
    """The Gauss rule of a discrete measure, by Lanczos' method."""
    basis = np.sqrt(masses / masses.sum())[:, None]
    for _ in range(count - 1):
        basis = np.linalg.qr(np.column_stack([basis, points * basis[:, -1]]))[0]
    nodes, vectors = np.linalg.eigh(basis.T @ (points[:, None] * basis))
    return nodes, masses.sum() * vectors[0] ** 2


RULES: dict[str, Callable[[AxisBasis], AxisRule]] = {
    "hermite": Hermite,
    "legendre": Legendre,
    "fourier": Fourier,
    "uniform": Uniform,
    "half_range": HalfRange,
    "latitude": Latitude,
    "azimuth": Azimuth,
    "discrete": Listed,
    "tied": Listed,
}
