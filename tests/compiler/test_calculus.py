import pytest
import sympy
from symbols import F, T, V, W, X, value

from apnn.compiler.calculus import derivative_of, differentiate, named, put_in
from apnn.compiler.graph import Integral, Table, maxwellian, node

EXPRESSIONS = {
    "product": X**2 * sympy.sin(X * T) / (1 + V**2),
    "power": X ** (X + V),
    "special": sympy.erf(X * V) + sympy.atan(X) * sympy.log(X) + sympy.gamma(X + V),
    "cases": sympy.Piecewise((X**2 * V, X > 0.5), (V, True)) + abs(V - X) * sympy.sign(X),
    "extremes": sympy.Max(X, V**2) * sympy.Min(X * V, 3) + sympy.Mod(3 * X, V),
    "definition": named("a", named("b", X * V + 1) ** 2) * X,
    "table": node(Table(X**2 + V, "file", (0.0, 0.5, 2.0), (1.0, 3.0, -1.0))),
    "maxwellian": maxwellian(1 + X, [X**2, T], 1 + X / 2, (V, W)),
}


@pytest.mark.parametrize("along", [X, V], ids=["x", "v"])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_two_derivatives_agree_with_finite_differences(name, along):
    expr, step = EXPRESSIONS[name], 1e-6
    for _ in range(2):
        below, above = (value(expr, **{along.label: value(along) + shift}) for shift in (-step, step))
        expr = differentiate(expr, along)
        assert value(expr) == pytest.approx((above - below) / (2 * step), rel=1e-7, abs=1e-8)


def test_derivatives_of_an_unknown_commute():
    assert differentiate(differentiate(F, X), T) == differentiate(differentiate(F, T), X)


def test_a_derivative_passes_into_an_integral_unless_that_binds_its_coordinate():
    flux = node(Integral(V * F, (V,)))
    assert differentiate(flux, X) == node(Integral(V * differentiate(F, X), (V,)))
    assert differentiate(flux, V) == 0


def test_a_function_is_put_into_derivatives_too():
    assert put_in(F + differentiate(differentiate(F, X), V), {F: X**2 * V**3}) == X**2 * V**3 + 6 * X * V**2


def test_the_coefficient_of_a_derivative():
    expr = differentiate(X * V * F, X)
    assert (derivative_of(expr, F, X), derivative_of(expr, F), derivative_of(expr, F, T)) == (X * V, V, 0)
