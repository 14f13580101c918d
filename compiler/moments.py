"""Velocity integrals in closed form: monomials over a bounded domain, or against a Gaussian."""

from __future__ import annotations

import math

import sympy
from sympy import S

from apnn.compiler.decimals import exact
from apnn.compiler.gaussians import maxwellian_moment, normal_moment
from apnn.compiler.graph import Expr, Gaussian, Node
from apnn.compiler.model import VelocityDomain
from apnn.compiler.separation import envelope, without


def monomial_powers(factor: Expr, velocity: tuple[Node, ...]) -> tuple[int, ...] | None:
    """The power of each component, if `factor` is a monomial in them."""
    powers = {} if factor == 1 else dict(factor.as_powers_dict())
    if not set(powers) <= set(velocity) or not all(S(power).is_Integer and power > 0 for power in powers.values()):
        return None
    return tuple(int(powers.get(v, 0)) for v in velocity)


def closed_form(factor: Expr, domain: VelocityDomain) -> Expr | None:
    """The integral of a separated factor over `domain`, where it is elementary."""
    velocity = domain.components
    bell, shapes = envelope(factor, velocity) or (S.One, [])
    powers = monomial_powers(without(factor, bell), velocity)
    if powers is None:
        return None
    if bell == 1:
        return _plain_moment(powers, domain)
    if domain.kind != "box" or any(math.isfinite(i.lower) or math.isfinite(i.upper) for i in domain.intervals):
        return None
    if isinstance(bell, Node) and isinstance(bell.op, Gaussian):
        return maxwellian_moment(powers, bell.op)
    if not all(variance.is_positive for _, variance in shapes):
        return None
    peak = bell.xreplace({v: mean for v, (mean, _) in zip(velocity, shapes, strict=True)})
    return peak * sympy.Mul(
        *(
            sympy.sqrt(2 * sympy.pi * variance) * normal_moment(power, mean, variance)
            for power, (mean, variance) in zip(powers, shapes, strict=True)
        )
    )


def _plain_moment(powers: tuple[int, ...], domain: VelocityDomain) -> Expr | None:
    if domain.kind == "discrete":
        return sympy.Add(
            *(
                exact(weight) * math.prod(exact(value) ** power for value, power in zip(row, powers, strict=True))
                for row, weight in zip(domain.values, domain.weights, strict=True)
            )
        )
    if domain.kind != "box":
        if any(power % 2 for power in powers):
            return S.Zero
        halves = [sympy.Rational(power + 1, 2) for power in powers]
        return 2 * sympy.Mul(*map(sympy.gamma, halves)) / sympy.gamma(sum(halves))
    if not domain.measure.is_finite:
        return None
    # Scaled by the domain's own measure, so that `average` cancels it exactly.
    averages = []
    for interval, power in zip(domain.intervals, powers, strict=True):
        lower, upper = exact(interval.lower), exact(interval.upper)
        averages.append((upper ** (power + 1) - lower ** (power + 1)) / ((power + 1) * (upper - lower)))
    return domain.measure * sympy.Mul(*averages)
