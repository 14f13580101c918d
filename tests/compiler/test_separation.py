import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from symbols import F, T, V, W, X, value
from sympy import S, exp, pi

from apnn.compiler.calculus import differentiate, named
from apnn.compiler.graph import maxwellian
from apnn.compiler.separation import envelope, is_kinetic, join, separate, written_out

VELOCITY = (V, W)
LOCAL = maxwellian(S.One, [X, S.Zero], T, VELOCITY)
UNIT = maxwellian(S.One, [S.Zero] * 2, S.One, VELOCITY)
HEAT = named("heat", 0.5 + sympy.sin(X) / 9)  # of no known sign, as a moment of the solution is
HEATED = maxwellian(S.One, [X, S.Zero], HEAT, VELOCITY)
ATOMS = [V, W, X, T, S(2), -S.Half, LOCAL, UNIT, sympy.sqrt(UNIT), 1 / UNIT, exp(V * X), exp(-(W**2)), sympy.sin(V + X)]
expressions = st.recursive(
    st.sampled_from(ATOMS),
    lambda parts: st.one_of(
        st.builds(sympy.Add, parts, parts),
        st.builds(sympy.Mul, parts, parts),
        st.builds(lambda base: base**2, parts),
        st.builds(lambda base: sympy.sqrt(base**2 + 1), parts),
        st.builds(lambda a, b: sympy.Piecewise((a, V > X), (b, True)), parts, parts),
    ),
    max_leaves=6,
)


@given(st.lists(expressions, min_size=4, max_size=4))
def test_separation_keeps_the_value_and_frees_the_coefficients_of_velocity(exprs):
    for expr in exprs:
        terms = separate(expr, VELOCITY)
        assert not any(map(is_kinetic, terms.values()))
        for v in (-0.4, 1.1):
            assert value(join(terms), v=v) == pytest.approx(value(expr, v=v), rel=1e-9, abs=1e-9)


def test_equal_factors_are_collected():
    assert separate(X * (T - F) + (V + 1) * F, (V,)) == {1: X * T, F: 1 - X, V * F: 1}


@pytest.mark.parametrize(
    "spelling",
    [
        exp(-((V - X) ** 2 + W**2) / (2 * T)),
        exp(-((V - X) ** 2) / (2 * T)) / exp(W**2 / (2 * T)),
        exp((2 * V * X - V**2 - W**2) / (2 * T)) * exp(-(X**2) / (2 * T)),
        sympy.sqrt(exp(-((V - X) ** 2 + W**2) / T)),
    ],
)
def test_a_maxwellian_is_recognised(spelling):
    assert separate(spelling / (2 * pi * T), VELOCITY) == {LOCAL: 1}


def test_an_anisotropic_gaussian_has_a_shape_along_each_axis():
    (factor,) = separate(V * exp(-((V - 1) ** 2) - W**2 / (2 * T)), VELOCITY)
    assert envelope(factor, VELOCITY)[1] == [(1, S.Half), (0, T)]


def test_a_branch_without_a_value_is_not_multiplied_by_zero():
    guarded = sympy.Piecewise((sympy.log(V), V > 0), (X, True))
    assert value(join(separate(guarded, VELOCITY)), v=-1) == value(X)


def test_nor_is_one_whose_root_stands_in_a_definition():
    guarded = sympy.Piecewise((named("root", sympy.sqrt(-X)) * V, X < 0), (V**2, True))
    assert value(join(separate(guarded, VELOCITY)), x=0.5, v=3) == 9


@pytest.mark.parametrize("growing", [1 / HEATED, UNIT / HEATED, exp((V**2 + W**2) / (2 * HEAT))])
def test_a_function_that_may_grow_with_the_speed_is_no_maxwellian(growing):
    assert value(join(separate(growing, VELOCITY))) == pytest.approx(value(growing))


def test_a_differentiated_maxwellian_can_be_written_out():
    expr = differentiate(differentiate(LOCAL, T), V)
    assert value(written_out(expr)) == pytest.approx(value(expr))
    assert written_out(expr).has(exp)
