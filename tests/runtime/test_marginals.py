"""Integrals over some of the velocity coordinates, against closed forms."""

import math

import numpy as np
import pytest
import torch

import apnn
from tests.support.solutions import known

X, V = np.array([0.1, 0.25, 0.4]), np.array([-1.0, 0.2, 1.5])
DENSITY = 1 + 0.2 * np.sin(2 * np.pi * X)


def normal(v, mean=0.0, variance=1.0):
    return np.exp(-((v - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


@pytest.mark.parametrize(
    ("expression", "along", "expected"),
    [
        ("integral(f, vy, vz)", "vx", DENSITY * normal(V, 0.1)),
        ("integral(f, vx, vz)", "vy", DENSITY * normal(V)),
        ("integral(vy^2*f, vy, vz)/rho", "vx", normal(V, 0.1)),
        ("integral(f, x, vy, vz)", "vx", normal(V, 0.1)),
        ("integral(f, vy, vz) - exp(-vx^2/2)", "vx", DENSITY * normal(V, 0.1) - np.exp(-(V**2) / 2)),
        ("at(integral(f, vy, vz), vx, -vx)^2/rho^2", "vx", normal(V, -0.1) ** 2),
        ("integral(integral(f, vy, vz)^2, vx)", "vx", DENSITY**2 / (2 * math.sqrt(math.pi))),
    ],
)
def test_a_marginal_of_a_maxwellian(expression, along, expected):
    def fields(t, x):
        return {"rho": 1 + 0.2 * torch.sin(2 * math.pi * x), "ux": 0.1 + 0 * x, "T": 1 + 0 * x}

    gas = known({"extends": "bgk_wave", "definitions": {"m": expression}, "outputs": ["m"]}, fields)
    assert gas.evaluate(t=0, x=X, outputs=["m"], **{along: V})["m"] == pytest.approx(expected, abs=2e-3)
    on_grid = gas.evaluate(t=0, x=X[:, None], outputs=["m"], **{along: V})["m"]
    assert on_grid.diagonal() == pytest.approx(expected, abs=2e-3)


def test_a_relaxation_of_one_velocity_keeps_the_marginal_of_the_other():
    spec = {
        "domain": {"time": {"t": [0, 1]}, "velocity": {"vx": [-1, 1], "vy": [0, 2]}},
        "definitions": {"m": "integral(f, vy)", "n": "integral(f, vx)"},
        "equation": "dt(f) = average(f, vy) - f",
        "initial": {"f": "(2 + vx)*vy"},
        "outputs": ["m", "n"],
        "exact": {"m": "2*(2 + vx)"},
    }
    vx, vy = np.array([-0.5, 0.2, 0.9]), np.array([0.1, 0.7, 1.8])
    for solution, tolerance in [(apnn.reference(spec), 1e-5), (apnn.solve(spec, steps=100), 2e-2)]:
        assert solution.record.exact_errors["m"] < tolerance
        assert solution.evaluate(t=X, vx=vx)["m"] == pytest.approx(2 * (2 + vx), abs=tolerance)
        assert solution.evaluate(t=X, vy=vy)["n"] == pytest.approx(4 + 4 * (vy - 1) * np.exp(-X), abs=tolerance)
