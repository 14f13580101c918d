"""Recognises a velocity box that only cuts off the tails of Gaussians, such as [−8, 8] for a gas at temperature 1.

Such a box stands for the whole space, where a Maxwellian has its moments and the collision term conserves them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import sympy

from apnn.compiler.analysis.data import Datum, spreads
from apnn.compiler.graph import Expr, Integral, Unknown, find
from apnn.compiler.model import Model
from apnn.compiler.separation import envelope, is_kinetic, separate

CUTOFF_SPEEDS = 4.5  # thermal speeds from the mean, beyond which a Maxwellian has 7e-6 of its mass


def without_cutoff(model: Model, data: Sequence[Datum]) -> Model | None:
    """`model` on all of velocity space, if its kinetic equations and `data` put nothing near the edge of its box."""
    domain = model.velocity
    if domain.periodic:
        return None
    if domain.kind != "box" or not domain.measure.is_finite or not all(_decays(model, each.expr) for each in data):
        return None
    spread = spreads(model, data)
    for interval in domain.intervals:
        means, variances = spread[interval.coordinate].means, spread[interval.coordinate].variances
        if means is None or variances is None:
            return None
        if min(means[0] - interval.lower, interval.upper - means[1]) < CUTOFF_SPEEDS * math.sqrt(variances[1]):
            return None
    lines = tuple(replace(interval, lower=-math.inf, upper=math.inf) for interval in domain.intervals)
    return replace(model, velocity=replace(domain, intervals=lines, measure=sympy.oo))


def _decays(model: Model, expr: Expr) -> bool:
    """Whether `expr` is negligible at high speeds if the solution is. A kernel could scatter to any speed."""
    velocity = model.velocity.components
    return not any(op.is_kernel for op in find(Integral, expr).values()) and all(
        envelope(factor, velocity) is not None or any(map(is_kinetic, find(Unknown, factor)))
        for factor in separate(expr, velocity)
    )
