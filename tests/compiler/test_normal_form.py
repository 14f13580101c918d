"""Expressions that are equal have equal normal forms."""

import pytest
import sympy
from problems import BOLTZMANN, TRANSPORT, gas, varied

from apnn.compiler.errors import SpecError
from apnn.compiler.graph import Boltzmann, Derivative, find, inline
from apnn.compiler.language import read_model
from apnn.compiler.normal_form import Normaliser

GAS = varied(gas(["v"]), definitions={"M": "maxwellian(1, x, 2)", "slope": "dv(M)"})


def normal_form(spec, expression):
    model = read_model(varied(spec, definitions={"result": expression}, outputs=["result"]))
    return inline(Normaliser(model)(model.outputs["result"]))


@pytest.mark.parametrize(
    ("spec", "left", "right"),
    [
        (TRANSPORT, "average(3*v^2*x + v)", "x"),
        (TRANSPORT, "average((1 + v*v'/2)*f')", "integral(f)/2 + v*integral(v*f)/4"),
        (TRANSPORT, "integral(x*(v + 1)^2*f)", "x*(integral(v^2*f) + 2*integral(v*f) + integral(f))"),
        (TRANSPORT, "dx(x*rho)", "rho + x*average(dx(f))"),
        (TRANSPORT, "dv(v*f + dv(f))", "f + v*dv(f) + dv(dv(f))"),
        (varied(TRANSPORT, definitions={"s": "dv(v^2*f)"}), "integral(v*s')", "v*integral(2*v*f + v^2*dv(f))"),
        (TRANSPORT, "integral(dv(v*v'^2*f'))", "integral(v^2*f)"),
        (TRANSPORT, "at(x^2*v + t, x, 0.5)", "v/4 + t"),
        (TRANSPORT, "at(dx(x^3), x, t)", "3*t^2"),
        (GAS, "integral(v^2*M)", "x^2 + 2"),
        (GAS, "integral(v^2*dx(M))", "2*x"),
        (GAS, "integral(v*v'*slope')", "-v"),
        (GAS, "at(slope, v, x)", "0"),
        (
            BOLTZMANN,
            "linearized_boltzmann(x*h, 2*relative_speed + z)",
            "2*x*linearized_boltzmann(h, relative_speed) + x*z*linearized_boltzmann(h, 1)",
        ),
    ],
)
def test_equal_expressions(spec, left, right):
    result = normal_form(spec, left)
    assert not find(Derivative, result)
    assert sympy.expand(result - normal_form(spec, right)) == 0


def test_a_primed_derivative_is_refused_rather_than_taken_for_zero():
    with pytest.raises(SpecError, match="a derivative cannot be primed"):
        normal_form(TRANSPORT, "integral(v*dv'(f'))")


def test_a_random_kernel_needs_one_matrix_for_each_fixed_part():
    assert len(find(Boltzmann, normal_form(BOLTZMANN, "linearized_boltzmann(h, B)"))) == 2
