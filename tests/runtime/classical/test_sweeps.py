"""Jumps, walls on two axes, conditions and a free start, against closed forms."""

import numpy as np
import pytest
import torch
from numpy import exp, pi, sqrt
from scipy import optimize, special

from apnn.compiler.errors import InputError
from apnn.compiler.pipeline import compile_spec
from apnn.runtime.classical.resolution import Resolution
from apnn.runtime.classical.sweep import Sweep
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.classical.untrained import UNTRAINED
from apnn.runtime.equations import bind

X = np.linspace(0, 1, 23)


@pytest.mark.parametrize("y", ["periodic", "neumann", {"inflow": 0}])
def test_a_sweep_inverts_streaming_and_absorption_exactly(y):
    spec = {
        "domain": {"time": {"t": [0, 1]}, "space": {"y": [0, 2], "x": [0, 1]}, "velocity": {"omega": "circle"}},
        "equation": "dt(f) + dot(omega, grad(f)) = -(2 + omega[0])*f",
        "initial": {"f": 0},
        "boundary": {"x": {"lower": "neumann", "upper": {"inflow": 0}}, "y": y},
    }
    compiled = compile_spec(spec, UNTRAINED)
    system = DiscreteSystem(compiled, bind(compiled.source), Resolution.first(compiled, 1e-3).grid)
    values = torch.rand(1, *system.start.shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    residual = system.residual(values.new_zeros(1), values, 3 * values)[0]
    found = Sweep(system, 0.0, system.start, system.start).solver(3)(residual.to(torch.complex128))
    assert (found - values[0]).abs().max() < 1e-9


def test_a_jump_streams_freely_into_error_functions(solved):
    spec = {"extends": "sod", "initial": {"f": "where(x < 0.07, maxwellian(1, 0, 1), maxwellian(0.125, 0, 0.8))"}}
    run = solved(spec, "Kn=1e5", tolerance=2e-2)
    x = X - 0.5
    assert run(t=0, x=[0.07 - 1e-9, 0.07 + 1e-9])["rho"] == pytest.approx([1, 0.125], abs=1e-4)
    speed = (x - 0.07) / 0.15
    assert run(t=0.15, x=x)["rho"] == pytest.approx(
        special.ndtr(-speed) + special.ndtr(speed / sqrt(0.8)) / 8, abs=5e-3
    )


def test_a_jump_diffuses_into_an_error_function(solved, slab):
    spec = slab(
        parameters={"eps": 1e-7},
        equation="eps*dt(f) + v*dx(f) = (rho - f)/eps",
        scaling={"knudsen": "eps"},
        initial={"f": "where(x > 0.4, 1, 0)"},
        boundary={"x": "specular"},
    )
    run = solved(spec, "domain.time.t=[0, 0.01]", "discretization.axes.v.size=8", tolerance=1e-2)
    assert run(t=0.01, x=X)["rho"] == pytest.approx(special.ndtr((X - 0.4) / sqrt(0.02 / 3)), abs=3e-4)


def test_a_coefficient_may_jump(solved):
    spec = {
        "domain": {"space": {"x": [0, 1]}, "velocity": {"v": [1, 2]}},
        "definitions": {"rho": "average(f)"},
        "equation": "v*dx(f) = -v*where(x^2 < 0.2, 1, 3)*f",
        "boundary": {"x": {"lower": {"inflow": 1}, "upper": {"inflow": 0}}},
        "outputs": ["rho"],
    }
    assert solved(spec)(x=X)["rho"] == pytest.approx(exp(-X - 2 * np.maximum(X - sqrt(0.2), 0)), abs=2e-6)


def test_a_steady_square_with_inflow_on_all_sides(solved):
    spec = {
        "domain": {"space": {"x": [0, 1], "y": [0, 2]}, "velocity": {"omega": "circle"}},
        "definitions": {"rho": "average(f)", "R": "exp(x - y)", "F": "R*(1 + omega[0]*y)"},
        "equation": "dot(omega, grad(f)) = rho - f + dot(omega, grad(F)) + F - R",
        "boundary": {"x": {"inflow": "F"}, "y": {"inflow": "F"}},
        "outputs": ["rho"],
    }
    run = solved(spec)
    assert run.reference.converged
    assert run(x=X, y=2 * X**2)["rho"] == pytest.approx(exp(X - 2 * X**2), abs=1e-4)


def test_without_collisions_two_plates_fill_the_gap_with_half_maxwellians(solved):
    """The eighth moment across the flow needs more polynomials than the first basis has."""
    spec = {
        "extends": "heat_flow",
        "parameters": {"Kn": 1e6},
        "definitions": {"high": "integral(vy^8*f)"},
        "outputs": ["rho", "T", "q", "high"],
    }
    run = solved(spec, "discretization.axes.vx.size=20", tolerance=1e-3)
    T = np.array([1, 1.5])
    rho = 2 / sqrt(T) / (1 / sqrt(T)).sum()
    flux = 2 * rho[0] / sqrt(2 * pi) * (T[0] - T[1])
    for name, expected in {"rho": 1, "T": sqrt(1.5), "q": flux, "high": 105 * rho @ T**4 / 2}.items():
        assert run(x=X)[name] == pytest.approx(expected, rel=1e-4), name


@pytest.mark.parametrize("boundary", ["specular", "periodic"])
@pytest.mark.parametrize(("condition", "mean"), [("at(rho, x, 0.5) = 2", 3), ("integral(rho^2, x) = 4.5", 2)])
def test_a_condition_picks_one_of_many_solutions(solved, slab, boundary, condition, mean):
    spec = slab(
        steady=True,
        definitions={"F": "cos(2*pi*x)"},
        equation="v*dx(f) = rho - f + v*dx(F)",
        initial={"f": 1},
        boundary={"x": boundary},
        conditions=[condition],
    )
    run = solved(spec, "discretization.axes.v.size=8")
    assert run.reference.converged
    assert run(x=X)["rho"] == pytest.approx(mean + np.cos(2 * pi * X), abs=1e-4)


def test_a_condition_that_the_equations_contradict_is_refused(solved, slab):
    spec = slab(
        steady=True, equation="v*dx(f) = rho - f", boundary={"x": {"inflow": 1}}, conditions=["average(rho, x) = 2"]
    )
    with pytest.raises(InputError, match="contradict"):
        solved(spec)


def test_charges_in_their_own_strong_field_drift_along_characteristics(solved):
    """In the limit ∂ₜE + E ∂ₓE = −E. The equilibrium follows E, which has no initial data."""
    run = solved("vlasov_poisson_fokker_planck", "eps=1e-7")
    start = optimize.newton(lambda y: y + 0.3 * np.sin(y) * (1 - exp(-0.5)) - 6 * X, 6 * X)
    assert run(t=0.5, x=6 * X)["E"] == pytest.approx(0.3 * np.sin(start) * exp(-0.5), abs=1e-5)


def test_a_grid_of_velocities_is_widened_until_collisions_lose_nothing_beyond_it(solved):
    """Over 300 collisions the first range alone would cool this gas by 4e-4."""
    run = solved(
        "sod",
        "initial.f=maxwellian(1, 0, 1)",
        "Kn=5e-4",
        "discretization.axes.v={basis: uniform, size: 32, range: [-5.5, 5.5]}",
    )
    assert run.reference.converged
    assert run(t=0.15, x=0)["T"] == pytest.approx(1, abs=3e-5)
