import math

import numpy as np
import pytest
import sympy
from symbols import T, V, W, X, value
from sympy import S, exp, pi

from apnn.compiler.calculus import differentiate
from apnn.compiler.graph import maxwellian
from apnn.compiler.model import Interval, VelocityDomain
from apnn.compiler.moments import closed_form
from apnn.compiler.separation import separate

PLANE = VelocityDomain("box", (V, W), sympy.oo, tuple(Interval(c, -math.inf, math.inf) for c in (V, W)))
BOX = VelocityDomain("box", (V, W), S(6), (Interval(V, -1, 2), Interval(W, 0, 2)))
CIRCLE = VelocityDomain("circle", (V, W), 2 * pi)
SPHERE = VelocityDomain("sphere", (V, W, X), 4 * pi)
DISCRETE = VelocityDomain("discrete", (V,), S.One, values=((-1.0,), (0.5,)), weights=(0.25, 0.75))
LOCAL = maxwellian(S.One, [X, -T], 1 + X, (V, W))


@pytest.mark.parametrize(
    "integrand",
    [
        V**3 * W**2 * LOCAL,
        V**4 * differentiate(differentiate(LOCAL, X), X),
        V * W**2 * differentiate(LOCAL, V),
        (V**2 + V * W**4) * exp(-((V - 1) ** 2) - W**2 / 3 + W),
        V**2 * sympy.sqrt(maxwellian(S.One, [S.Zero] * 2, S.One, (V, W))),
    ],
)
def test_gaussian_moments_agree_with_the_trapezoidal_rule(integrand):
    line = np.linspace(-16, 16, 161)
    numerical = value(integrand, v=line[:, None], w=line).sum() * 0.2**2
    exact = sum(coefficient * closed_form(factor, PLANE) for factor, coefficient in separate(integrand, (V, W)).items())
    assert value(exact) == pytest.approx(numerical, rel=1e-11)


@pytest.mark.parametrize(
    ("factor", "domain", "integral"),
    [
        (V**2 * W, BOX, 6),
        (S.One, CIRCLE, 2 * pi),
        (V**2 * W**2, CIRCLE, pi / 4),
        (V * W**2, CIRCLE, 0),
        (V**4, SPHERE, 4 * pi / 5),
        (V**2, DISCRETE, S(7) / 16),
    ],
)
def test_plain_moments(factor, domain, integral):
    assert closed_form(factor, domain) == integral


@pytest.mark.parametrize(
    ("factor", "domain"),
    [(V**2, PLANE), (exp(V**2 - W**2), PLANE), (sympy.sin(V) * LOCAL, PLANE), (LOCAL, BOX), (1 / V, BOX)],
)
def test_what_is_not_elementary_is_left_alone(factor, domain):
    assert closed_form(factor, domain) is None
