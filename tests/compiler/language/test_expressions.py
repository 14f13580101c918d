"""Expressions, against Python's own arithmetic and NumPy."""

import math

import numpy as np
import pytest
import sympy

from apnn.compiler import graph
from apnn.compiler.errors import SpecError
from apnn.compiler.graph import Axis

X = 0.3
V = np.array([0.5, -1.25, 2.0])
POINT = {"x": X, "Kn": 0.01, "vx": V[0], "vy": V[1], "vz": V[2]}
A = np.array([[2, X, 0], [1, 3, V[0]], [0, -1, 4]])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x^2 + 2^-x + 2**3^2", -(X**2) + 2**-X + 512),
        ("1 - x - 2 + 8/4/x*3", 1 - X - 2 + 2 / X * 3),
        ("1 − π", 1 - math.pi),
        ("(12*x)^0.4567891234", (12 * X) ** 0.4567891234),
        ("[sin(x), arccos(x), tanh(x), asinh(x)]", [math.sin(X), math.acos(X), math.tanh(X), math.asinh(X)]),
        ("[log10(x), sech(x), cot(x), ceil(x)]", [math.log10(X), 1 / math.cosh(X), 1 / math.tan(X), 1]),
        ("[erf(x), gamma_function(x), atan2(x, -1)]", [math.erf(X), math.gamma(X), math.atan2(X, -1)]),
        ("[abs(vy), sign(vy), mod(vy, 1), min(x, vy, 1), max(x, Kn)]", [1.25, -1, 0.75, -1.25, X]),
        ("[where(0 < x < 0.2, 1, 2), where(x > 1 or not vy > 0 and x <= 1, 1, 2)]", [2, 1]),
        ("sum(where(k > 0, x^k/k, 7), k, 0, 3) + sum(k, k, 1, 0)", 7 + X + X**2 / 2 + X**3 / 3),
        ("sum(v[k]*k, k, 0, 200*Kn)", V[1] + 2 * V[2]),
        ("g(g(2, x), 1)", 3 * X + 1),
        ("[norm(v), trace(A), det(A), A[1][2], A[1, 0]]", [np.linalg.norm(V), 9, np.linalg.det(A), V[0], 1]),
        ("[dot(A, v), dot(v, A), cross(v, A[0])]", [A @ V, V @ A, np.cross(V, A[0])]),
        ("dot(A, transpose(A)) - outer(v, A[0]) + identity(3)/2", A @ A.T - np.outer(V, A[0]) + np.eye(3) / 2),
        ("inverse(A)", np.linalg.inv(A)),
    ],
)
def test_values(gas, at_point, expression, expected):
    found = gas(expression, A=[[2, "x", 0], [1, 3, "vx"], [0, -1, 4]], **{"g(a, x)": "a*x + x"})
    assert [at_point(each, **POINT) for each in found] == pytest.approx(np.ravel(expected), rel=1e-13)


def test_numbers_are_exact_and_parameters_stay_symbolic(gas):
    assert gas("0.1 + 1e-8") == [sympy.Rational(10**7 + 1, 10**8)]
    assert gas("Kn")[0].op == graph.Constant("Kn")
    assert gas("norm(v)^2") == gas("vx^2 + vy^2 + vz^2")


@pytest.mark.parametrize("name", ["E", "I", "N", "S", "Q", "beta", "gamma", "lambda", "ε", "ρ", "norm", "dx", "pi"])
def test_a_users_name_is_only_the_users(gas, name):
    assert gas(f"{name}*norm(2) + dx(1)", **{name: 7}) == [14]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("dot(v, grad(f))", "vx*dx(f)"),
        ("div(v*f)", "dx(vx*f)"),
        ("dot(v, grad(u))", "vx*dx(u)"),
        ("dot(grad(T), grad_v(f))", "dx(T)*dvx(f)"),
        ("dot(dx(T), grad_v(f))", "dx(T)*dvx(f)"),
        ("grad(T) + cross(v, [0, 0, 1])", "[dx(T) + vy, -vx, 0]"),
        ("div_v(v*f)", "dvx(vx*f) + dvy(vy*f) + dvz(vz*f)"),
        ("integral(f)", "integral(f, v)"),
        ("integral(f')", "integral(f', vx', vy', vz')"),
        ("average(T, t)", "10*integral(T, t)"),
        ("maxwellian(rho, 0, T)", "rho*maxwellian(1, [0, 0, 0], T)"),
    ],
)
def test_shorthand(gas, short, long):
    assert gas(short) == gas(long)


def test_a_primed_integral_is_still_a_function_of_velocity(slab):
    model = slab("definitions: {k: 1 + v*v', w: v^2, gain: average(k*w'*f')}\noutputs: [gain]")
    (integral,) = graph.find(graph.Integral, model.outputs["gain"]).values()
    assert [each.label for each in integral.over] == ["v'"]
    assert graph.axes(model.outputs["gain"]) == {Axis.TIME, Axis.SPACE, Axis.VELOCITY}
    assert graph.inline(model.outputs["gain"]).as_coeff_Mul()[0] == sympy.S.Half


def test_operators_bind_their_coordinates(gas):
    assert graph.axes(gas("at(rho, x, 0.5)")[0]) == {Axis.TIME}
    assert Axis.COLLISION not in graph.axes(gas("linearized_boltzmann(f, relative_speed*cos_theta^2)")[0])


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("2x", "`*` is missing"),
        ("(1 + x)(1 - x)", "`*` is missing"),
        ("rho(1 + x)", "`*` may be missing"),
        ("Knx", "write `Kn*x`"),
        ("sin(x", "not closed"),
        ("x)", "closes nothing"),
        ("x +", "missing after"),
        ("x²", "write a power"),
        ("0,5", "write a decimal"),
        ("__import__('os')", "no function"),
        ("dy(f)", "the derivatives here are `dt`, `dx`"),
        ("sin(x, 1)", "does not take 2"),
        ("sin", "is a function"),
        ("sin(v)", "must be a scalar"),
        ("v^2", "norm(v)^2"),
        ("v*u", "dot(a, b)"),
        ("v + 1", "cannot add"),
        ("dot(2, v)", "cannot pair"),
        ("v[3]", "no entry 3"),
        ("v[x]", "whole number"),
        ("[[1, 2], [3]]", "mixes"),
        ("inverse([[1, 2], [2, 4]])", "no inverse"),
        ("x > 0", "where(condition, 1, 0)"),
        ("where(x, 1, 0)", "not a condition"),
        ("x/(Kn - 0.01)", "divides by zero"),
        ("sqrt(-Kn)", "not a real number"),
        ("x*inf", "infinite"),
        ("atan(tan(1e300))", "any precision"),
        ("average(f)", "bounded"),
        ("integral(f, 0, 1)", "not a coordinate"),
        ("at(rho, x, 2)", "outside the domain"),
        ("f'", "outside an integral"),
        ("relative_speed", "outside a collision kernel"),
        ("maxwellian(1, 1, 1)", "write [u, 0, 0]"),
        ("maxwellian(1, 0, -1)", "must be positive"),
        ("linearized_boltzmann(f, vx)", "a kernel may hold only"),
        ("boltzmann(f, f)", "nonlinear Boltzmann"),
        ("landau(f)", "Landau operator"),
        ("1 + result", "depends on itself"),
        ('table("none.csv", x)', "no file"),
    ],
)
def test_each_mistake_has_its_own_message(gas, expression, words):
    with pytest.raises(SpecError) as caught:
        gas(expression)
    (fault,) = caught.value.diagnostics
    assert words in f"{fault.cause} {fault.fix}"
