import mpmath
import pytest
import sympy
from symbols import V

from apnn.compiler.analysis.numeric import Evaluator
from apnn.compiler.calculus import named
from apnn.compiler.derivation.differences import divided_difference
from apnn.compiler.graph import Constant, maxwellian, node

DELTA = node(Constant("delta"), positive=True)
A, B = node(Constant("a"), positive=True), node(Constant("b"))
VALUES = {A: 0.8, B: -0.6, V: 0.4}

# Each takes a library of functions, a perturbed number y, and another, z.
FUNCTIONS = {
    "polynomial": lambda m, y, z: y**3 * z - 2 * y,
    "quotient": lambda m, y, z: z / y**2,
    "root": lambda m, y, z: m.sqrt(y) * z,
    "power": lambda m, y, z: y**z,
    "constant base": lambda m, y, z: 2**y,
    "exponential": lambda m, y, z: m.exp(-(z**2) / y),
    "logarithm": lambda m, y, z: m.log(y) * y,
    "sine": lambda m, y, z: m.sin(y * z),
    "tanh": lambda m, y, z: m.tanh(3 * y),
    "erf": lambda m, y, z: m.erf(y),
    "absolute value": lambda m, y, z: abs(z - 2),
    "maximum": lambda m, y, z: (sympy.Max if m is sympy else max)(y, z / 10),
    "minimum": lambda m, y, z: (sympy.Min if m is sympy else min)(y**2, 5),
    "choice": lambda m, y, z: sympy.Piecewise((y * z, y > 0.5), (z, True)) if m is sympy else y * z if y > 0.5 else z,
}


def slope_at(expr, delta):
    return Evaluator({**VALUES, DELTA: delta})(divided_difference(expr, DELTA)).item()


def precise_slope(function, delta):
    with mpmath.workdps(60):
        a, b, delta = map(mpmath.mpf, (VALUES[A], VALUES[B], delta))
        return float((function(a + delta * b, 1 + delta * a) - function(a, mpmath.mpf(1))) / delta)


@pytest.mark.parametrize("delta", [0.9, 1e-2, 1e-3, 1e-7, 1e-15])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_against_sixty_digits(name, delta):
    expr = FUNCTIONS[name](sympy, named("y", A + DELTA * B), 1 + DELTA * A)
    truth = precise_slope(lambda y, z: FUNCTIONS[name](mpmath, y, z), delta)
    by_midpoint = name in ("sine", "tanh", "erf")
    assert slope_at(expr, delta) == pytest.approx(truth, rel=1e-6 if by_midpoint else 1e-12)


@pytest.mark.parametrize("delta", [0.5, 1e-15])
def test_a_maxwellian(delta):
    expr = maxwellian(1 + DELTA * A, [A + DELTA * B], 1 + DELTA * A, (V,))
    truth = precise_slope(lambda y, z: z * mpmath.npdf(VALUES[V], y, mpmath.sqrt(z)), delta)
    assert slope_at(expr, delta) == pytest.approx(truth, rel=1e-12)


def test_a_polynomial_leaves_no_division():
    assert sympy.expand(divided_difference((A + DELTA * B) ** 2, DELTA)) == 2 * A * B + DELTA * B**2
