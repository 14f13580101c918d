"""at(f, v, -v) in equations, boundary data and outputs, against closed forms."""

import numpy as np
import pytest

import apnn
from apnn.compiler.errors import SpecError
from apnn.compiler.pipeline import compile_spec

X = np.linspace(0, 1, 9)


def tumbling(velocity, initial, **sections):
    """The odd part of f decays as exp(−2t)."""
    return {
        "domain": {"time": {"t": [0, 1]}, "velocity": velocity},
        "definitions": {"flux": "integral(v*f)", "back": "integral(v*at(f, v, -v))"},
        "equation": "dt(f) = at(f, v, -v) - f",
        "initial": {"f": initial},
        "outputs": ["flux", "back"],
    } | sections


@pytest.mark.parametrize(
    ("velocity", "initial", "flux"), [([-1, 1], "1 + v", 2 / 3), ("real", "maxwellian(1, 1, 1)", 1)]
)
def test_reversals_damp_the_flux(solved, velocity, initial, flux):
    found = solved(tumbling({"v": velocity}, initial))(t=X)
    assert found["flux"] == pytest.approx(flux * np.exp(-2 * X), abs=1e-5)
    assert found["back"] == pytest.approx(-found["flux"])


def test_a_reflection_may_be_differentiated_and_multiplied(solved):
    """With f = 1 + a v, the right side is −a v (1 + a)."""
    equation = "dt(f) = v*average(dv(at(f, v, -v)) + 3*f*at(f, v, -v) - 3)"
    spec = tumbling({"v": [-1, 1]}, "1 + v", equation=equation)
    assert solved(spec)(t=X)["flux"] == pytest.approx(2 / 3 / (2 * np.exp(X) - 1), abs=1e-5)


def test_two_streams_with_stiff_reversals_diffuse(solved):
    """The telegraph equation, whose limit has the diffusivity 1/2."""
    spec = {
        "extends": "goldstein_taylor",
        "domain": {"time": {"t": [0, 0.05]}, "space": {"x": [0, 1]}},
        "parameters": {"eps": 1e-5},
        "equation": "eps*dt(f) + v*dx(f) = (at(f, v, -v) - f)/eps",
        "initial": {"f": "1 + cos(2*pi*x)"},
        "exact": None,
    }
    found = solved(spec)(t=0.05, x=X)["rho"]
    assert found / found[:-1].mean() == pytest.approx(1 + np.exp(-0.1 * np.pi**2) * np.cos(2 * np.pi * X), abs=1e-4)
    assert r"v \to -" in compile_spec(spec).markdown


def test_a_wall_that_returns_half(solved, slab):
    """Without collisions, 1 travels to the right and 1/2 comes back."""
    boundary = {"x": {"lower": {"inflow": 1}, "upper": {"inflow": "0.5*at(f, v, -v)"}}}
    spec = slab(steady=True, equation="v*dx(f) = 0", boundary=boundary)
    assert solved(spec)(x=X)["rho"] == pytest.approx(0.75, abs=1e-6)
    spec |= {"equation": "v*dx(f) = rho - f"}
    assert apnn.solve(spec, steps=200).evaluate(x=X)["rho"] == pytest.approx(solved(spec)(x=X)["rho"], abs=1e-2)


def test_velocities_without_mirror_images_are_refused():
    with pytest.raises(SpecError, match="not symmetric"):
        compile_spec(tumbling({"v": [-1, 2]}, "1 + v"))
