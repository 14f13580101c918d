"""How many polynomials in velocity a solution needs: for the tails of its data, and for what streaming mixes."""

from __future__ import annotations

import itertools
import math

import numpy as np
import sympy
from numpy.polynomial import legendre

from apnn.compiler.analysis.data import Spread
from apnn.compiler.analysis.numeric import Array
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import derivative_of
from apnn.compiler.graph import Expr, Node, coordinates

# By the number of velocity coordinates that carry transport; more of them must make do with less each.
MOMENT_TOLERANCE = {1: 1e-9, 2: 1e-5, 3: 1e-6}
HIGHEST_DEGREE = {1: 96, 2: 24, 3: 14}
LOWEST_DEGREE = 6


def tail_degree(spread: Spread, center: float, temperature: float, damping: float, tolerance: float) -> int:
    """The degree past which the Hermite coefficients of the data's most extreme Gaussians are below `tolerance`."""
    if spread.means is None or spread.variances is None:
        return 0
    unit = temperature / (1 + damping * temperature)
    degree = 0
    for mean, variance in itertools.product(spread.means, spread.variances):
        narrowing = 1 + damping * variance
        shift, excess = (mean - center) / narrowing / math.sqrt(unit), variance / narrowing / unit - 1
        coefficients = [0.0, 1.0]
        for n in range(max(HIGHEST_DEGREE.values())):
            coefficients.append(
                (shift * coefficients[-1] + excess * math.sqrt(n) * coefficients[-2]) / math.sqrt(n + 1)
            )
        degree = max(degree, int(np.flatnonzero(np.abs(coefficients) > tolerance)[-1]) - 1)
    return degree


def data_degree(structure: Structure, v: Node, tolerance: float) -> int:
    """The degree past which the initial data have no Legendre or Fourier coefficient above `tolerance` along `v`."""
    probe, degree = structure.probe, 0
    axis = list(probe.nodes).index(v)
    for data in (each for each in structure.initial.values() if v in coordinates(each)):
        values = probe(data).reshape(-1, *probe.shape)
        lines = np.moveaxis(values, 1 + axis, 0).reshape(probe.shape[axis], -1)
        if v in structure.model.velocity.periodic:
            sizes = np.abs(np.fft.rfft(lines, axis=0)).max(axis=1).repeat(2)[1:]
        else:
            sizes = np.abs(legendre.legfit(legendre.leggauss(len(lines))[0], lines, len(lines) - 1)).max(axis=1)
        degree = int(np.flatnonzero(sizes > tolerance * sizes.max()).max(initial=degree))
    return degree


def mixing_degree(structure: Structure, speed: float, hermite: bool, dimensions: int) -> int:
    """The degree at which cutting the basis no longer disturbs the low moments.

    Streaming at wave number k feeds degree n from its neighbours at the rate k × speed × √n (Hermite) or k × speed
    (Legendre), while collisions damp it. The disturbance has to climb to the cut and come down again in time.
    """
    model = structure.model
    if not model.space:
        return LOWEST_DEGREE
    balance = structure.leading
    relaxation = relaxation_rate(structure)
    farthest = max(float(np.abs(structure.probe.nodes[v]).max()) for v in model.velocity.components)
    streaming = 0.0
    for interval in model.space:
        coefficient = derivative_of(balance.residual, balance.unknown.symbol, interval.coordinate)
        fastest = float(np.abs(_largest(structure, coefficient)).max()) / farthest
        streaming += (fastest * speed * _wave_number(structure, interval.coordinate)) ** 2
    duration = math.inf if model.time is None else model.time.length
    error, start = 1.0, 2 if hermite else 0
    for steps, degree in enumerate(range(start, HIGHEST_DEGREE[dimensions]), start=1):
        losses = ((2 * steps - 1) / duration + relaxation) * (2 * steps / duration + relaxation)
        error *= streaming * (degree + 1 if hermite else 1) / losses if losses else 1.0
        if error < MOMENT_TOLERANCE[dimensions] and degree >= LOWEST_DEGREE:
            return degree
    return HIGHEST_DEGREE[dimensions]


def _wave_number(structure: Structure, coordinate: Node) -> float:
    """A typical wave number of the solution along one coordinate, with room for the harmonics that it grows."""
    lower, upper = structure.model.bounds(coordinate)
    amplitudes = structure.spectra[coordinate][1:]
    present = np.flatnonzero(amplitudes > 1e-2) + 1
    waves = max(present[-1] / 2, np.flatnonzero(amplitudes > 0.3)[-1] + 1) if present.size else 0.0
    return float(2 * math.pi * waves / (upper - lower)) * (1.0 if structure.linear else 1.3)


def relaxation_rate(structure: Structure) -> float:
    """The slowest rate at which collisions damp a departure from equilibrium."""
    balance = structure.leading
    collision = structure.collisions.get(balance.unknown.symbol)
    return 0.0 if collision is None else collision.rate / float(_largest(structure, balance.stiffness).max())


def _largest(structure: Structure, expr: Expr) -> Array:
    """`expr` on the probe, with each ranged parameter at the top of its range."""
    parameters = structure.model.parameters.values()
    corner = {each.symbol: sympy.Float(each.range[1]) for each in parameters if each.kind == "range" and each.range}
    return structure.probe(expr.xreplace(corner))
