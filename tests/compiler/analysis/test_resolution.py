"""The rules in velocity and in the random variables that the compiler chooses."""

import numpy as np
import pytest
from numpy.polynomial import legendre
from problems import COUETTE, INFLOW, varied

from apnn.compiler.pipeline import compile_spec

RANDOM = {"variables": {"z": {"distribution": "uniform", "range": [-1, 1]}}, "method": "galerkin", "modes": 4}


def discretization(spec):
    return compile_spec(spec).settings.discretization


@pytest.mark.parametrize("power", [1, 2, 4])
def test_the_random_nodes_integrate_the_projection_of_polynomial_boundary_data(power):
    lit = {"x": {"lower": {"inflow": f"2 + z^{power}"}}}
    nodes = discretization(varied(INFLOW, uncertainty=RANDOM, boundary=lit)).random_nodes

    def products(count):
        z, weights = legendre.leggauss(count)
        modes = legendre.legvander(z, RANDOM["modes"] - 1)
        return modes.T * z**power * weights @ modes

    assert np.allclose(products(nodes), products(20))
    assert not np.allclose(products(nodes - 1), products(20))


@pytest.mark.parametrize(
    "changes",
    [
        {"boundary": {"x": {"lower": {"inflow": "G*exp(z)"}, "upper": {"inflow": 0}}}},
        {"boundary": {"x": {"lower": {"diffuse": {"T": "0.5 + 0.1*z"}}, "upper": {"inflow": "G"}}}},
        {"boundary": {"x": {"diffuse": {"T": 0.5}}}, "conditions": ["average(u, x) = exp(z)"]},
    ],
    ids=["inflow", "wall", "condition"],
)
def test_data_that_are_no_polynomial_get_half_as_many_random_nodes_again(changes):
    assert discretization(COUETTE | changes | {"uncertainty": RANDOM}).random_nodes == 7


def test_the_unit_of_an_internal_energy_does_not_change_the_degree_in_velocity():
    def degree(unit):
        definitions = {
            "T_internal": f"integral(I*f)/({unit}*rho)",
            "states(theta)": f"exp(-I/({unit}*theta))/({unit}*theta)",
        }
        return discretization({"extends": "polyatomic_bgk", "definitions": definitions}).degree

    assert degree(1e-2) == degree(1) == degree(1e3)
