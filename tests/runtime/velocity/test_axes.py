import math

import numpy as np
import pytest

from apnn.compiler.settings import AxisBasis
from apnn.runtime.velocity.axes import RULES


def bell(v, mean=0.0, variance=1.0):
    return np.exp(-((v - mean) ** 2) / (2 * variance))


# A basis, a function that it holds, and a range to look at.
CASES = {
    "hermite": (AxisBasis("hermite", 9, 0.5, 2.0), lambda v: (v**3 - v) * bell(v, 0.5, 2.0), (-4, 4)),
    "damped hermite": (AxisBasis("hermite", 9, 0.0, 2.0, 0.5), lambda v: (v**4 + v) * bell(v, 0.0, 2.0), (-4, 4)),
    "legendre": (AxisBasis("legendre", 7, range=(-1, 3)), lambda v: v**5 - 2 * v**2, (-0.9, 2.9)),
    "odd uniform": (AxisBasis("uniform", 61, range=(-8, 10)), lambda v: bell(v, 1.0), (-4, 4)),
    "even uniform": (AxisBasis("uniform", 60, range=(-8, 10)), lambda v: bell(v, 1.0), (-4, 4)),
    "half range": (AxisBasis("half_range", 16), lambda v: np.where(v > 0, v**3, 2 - v), (-0.9, 0.9)),
    "crowded half range": (AxisBasis("half_range", 32), lambda v: np.where(v > 0, v**3, 2 - v), (-0.9, 0.9)),
    "damped half range": (
        AxisBasis("half_range", 20, damping=1.0, range=(-7, 7)),
        lambda v: np.where(v > 0, v**2, 1) * bell(v),
        (-3, 3),
    ),
    "one side": (AxisBasis("half_range", 8, range=(1, 2)), lambda v: v**4, (1.1, 1.9)),
}


def rule_of(basis):
    return RULES[basis.basis](basis)


@pytest.mark.parametrize("name", CASES)
def test_analysis_undoes_synthesis(name):
    rule = rule_of(CASES[name][0])
    identity = np.eye(rule.size)
    assert rule.functions(rule.nodes) @ rule.analysis == pytest.approx(identity, abs=1e-11)
    assert rule.functions(rule.fine_nodes) @ rule.fine_analysis == pytest.approx(identity, abs=1e-11)


@pytest.mark.parametrize("name", ["hermite", "damped hermite", "legendre"])
def test_modal_bases_are_orthonormal_in_their_measure(name):
    rule = rule_of(CASES[name][0])
    functions = rule.functions(rule.nodes)
    assert (functions * rule.measure * rule.weights) @ functions.T == pytest.approx(np.eye(rule.size), abs=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives_between_the_nodes(name):
    basis, function, ends = CASES[name]
    rule, v, step = rule_of(basis), np.linspace(*ends, 10), 1e-4
    coefficients = function(rule.nodes) @ rule.analysis
    below, here, above = function(v - step), function(v), function(v + step)
    assert coefficients @ rule.functions(v) == pytest.approx(here, abs=1e-10)
    assert coefficients @ rule.functions(v, 1) == pytest.approx((above - below) / (2 * step), rel=1e-6, abs=1e-6)
    assert coefficients @ rule.functions(v, 2) == pytest.approx((above - 2 * here + below) / step**2, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "integrand", "integral"),
    [
        ("hermite", lambda v: (v - 0.5) ** 6 * bell(v, 0.5, 2.0), 15 * 8 * math.sqrt(4 * math.pi)),
        ("damped hermite", lambda v: v**4 * bell(v), 3 * math.sqrt(2 * math.pi)),
        ("legendre", lambda v: v**9, (3**10 - 1) / 10),
        ("even uniform", lambda v: v**2 * bell(v, 1.0), 2 * math.sqrt(2 * math.pi)),
        ("half range", lambda v: (v > 0) * v**5, 1 / 6),
        ("crowded half range", lambda v: np.abs(v) ** 0.5, 4 / 3),
        ("damped half range", lambda v: (v < 0) * v * bell(v), -1),
    ],
)
def test_moments_are_exact(name, integrand, integral):
    rule = rule_of(CASES[name][0])
    assert integrand(rule.nodes) @ rule.weights == pytest.approx(integral, rel=1e-10)
