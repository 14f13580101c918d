"""A function with jumps, as the values with which an axis' own quadrature integrates it against smooth functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from apnn.compiler.settings import AxisBasis
from apnn.runtime.velocity.axes import RULES, Array, AxisRule
from apnn.runtime.velocity.panels import SMALLEST, adapted_rule

STENCIL = 6
CELL_SAMPLES = 2048


def equivalent_values(basis: AxisBasis, rule: AxisRule, function: Callable[[Array], Array]) -> Array:
    """Values (n,) at the nodes, whose sums give ∫ function × φ for all the n functions φ that the nodes determine."""
    variance = basis.temperature / (1 + basis.damping * basis.temperature)
    reach = (2 * math.sqrt(basis.nodes) + 8) * math.sqrt(variance)
    lower, upper = (basis.center - reach, basis.center + reach) if basis.basis == "hermite" else basis.range
    widened = replace(basis, size=basis.nodes, temperature=variance, damping=0.0)
    smooth = RULES[basis.basis](widened) if basis.modal else rule
    origin = lower - SMALLEST

    def probe(offsets: Array) -> Array:
        values, size = function(origin + offsets), np.square(smooth.functions(origin + offsets)).sum(axis=0)
        return np.stack([size * (1 + values**2), size * (1 + values) ** 2])

    offsets, weights = adapted_rule(probe, upper - origin, panels=2 * basis.nodes)
    integrals = smooth.functions(origin + offsets) @ (weights * function(origin + offsets))
    return np.asarray(np.linalg.solve(smooth.functions(rule.nodes) * rule.weights, integrals), dtype=np.float64)


def local_values(basis: AxisBasis, rule: AxisRule, function: Callable[[Array], Array]) -> Array:
    """The same on a uniform grid, for polynomials: each point's mass is shared between the nodes nearest to it."""
    spacing, shares = rule.weights[0], (np.arange(CELL_SAMPLES) + 0.5) / CELL_SAMPLES
    offsets = np.arange(STENCIL) - (STENCIL // 2 - 1)
    cardinals = np.vander(shares, STENCIL) @ np.linalg.inv(np.vander(offsets, STENCIL))
    masses = function((rule.nodes[:, None] + spacing * shares).ravel()).reshape(basis.size, -1) @ cardinals
    places = np.clip(np.arange(basis.size)[:, None] + offsets, 0, basis.size - 1)
    return np.bincount(places.ravel(), masses.ravel()) / CELL_SAMPLES
