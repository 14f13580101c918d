"""Emitted residuals vanish on solutions made by hand, and not on others."""

import math

import pytest
import torch
from formulas import distance, normal, points, size
from problems import BGK, FOKKER_PLANCK, INFLOW, TRANSPORT, VLASOV_POISSON, built, gas, varied

from apnn.runtime.state import Quadrature, State

WAVE = 2 * math.pi


def state_of(equations, formula, at=None):
    """The state of `formula(t, x, *velocity)`, which gives `f` at the velocity nodes, and any fields."""
    space = equations.space

    def functions(at):
        values = formula(at["t"], at["x"], *space.grid)
        values = values if isinstance(values, dict) else {"f": values}
        return values | {"f": space.project(values["f"])}

    return State.of(functions, at or points())


def assert_solves(spec, solution):
    """`solution(error)` solves `spec` where `error` is zero, and only there."""
    _, equations = built(spec)
    right, wrong = (equations.residual(state_of(equations, solution(error))) for error in (0.0, 0.05))
    for name in right:
        assert size(right[name]) < 1e-8, name
        assert size(wrong[name]) > 1e-4, name


def test_transport_with_a_source():
    source = "exp(-t)*((sigma - eps^2)*v*sin(2*pi*x) + 2*pi*eps*v^2*cos(2*pi*x) - eps)"
    spec = varied(TRANSPORT, parameters={"eps": 0.3}, equation=f"eps*dt(f) + v*dx(f) = sigma*(rho - f)/eps + {source}")
    assert_solves(spec, lambda error: lambda t, x, v: torch.exp(-(1 + error) * t) * (1 + 0.3 * v * torch.sin(WAVE * x)))


def test_bgk_in_free_expansion():
    def solution(error):
        # It streams freely, and in one dimension it is a local Maxwellian.
        return lambda t, x, v: torch.exp(-(v**2) / 2 - (x - (1 + error) * t * v) ** 2 / 2)

    spec = varied(gas(["v"]), discretization={"degree": 40})
    _, equations = built(spec)
    at = points(t=(0, 0.3), x=(0, 1))
    right, wrong = (size(equations.residual(state_of(equations, solution(e), at))["f"]) for e in (0.0, 0.05))
    assert right < 1e-8 < 1e-3 < wrong


def test_bgk_relaxes_an_anisotropic_stress():
    def solution(error):
        def f(t, x, vx, vy, vz):
            stress = 0.1 * (2 * vx**2 - vy**2 - vz**2) * torch.exp(-(1 + error) * t / 0.5)
            return 1.3 * normal(vx) * normal(vy) * normal(vz) * (1 + stress)

        return f

    assert_solves(varied(BGK, parameters={"Kn": 0.5}), solution)


def test_fokker_planck():
    def settled(error):
        return lambda t, x, v: torch.exp(-(1 + error) * torch.cos(x)) * normal(v)

    def slowing(error):
        return lambda t, x, v: normal(v, 0.3 * torch.exp(-(1 + error) * t / 0.25))

    assert_solves(FOKKER_PLANCK, settled)
    assert_solves(varied(FOKKER_PLANCK, definitions={"potential": 0}), slowing)


@pytest.mark.parametrize(
    ("kernel", "rate"),
    [
        ("average((1 + 0.9*v*v')*f')", 0.7),
        ("rho + 0.9*average(flux')*v", 0.7),
        ("average(cos(v - v')*f') - (sin(1) - cos(1))*sin(v)*average(3*flux) - sin(1)*cos(v)*rho + rho", 1.0),
    ],
    ids=["polynomial", "primed definition", "not separated"],
)
def test_a_kernel_with_primed_names(kernel, rate):
    spec = varied(
        TRANSPORT, parameters={"eps": 1}, definitions={"flux": "v*f"}, equation=f"dt(f) + v*dx(f) = ({kernel} - f)/eps"
    )
    spec = varied(spec, scaling={"regime": None}, loss={"type": "l2"})
    assert_solves(spec, lambda error: lambda t, x, v: 1 + v * torch.exp(-(rate + error) * t))


def test_a_kinetic_unknown_and_a_field():
    spec = varied(
        VLASOV_POISSON,
        definitions={"ions": "exp(-0.3*cos(x/2)) - 0.075*cos(x/2)"},
        equation=["dt(f) + v*dx(f) + E*dv(f) = 0", "dx(E) = rho - ions"],
    )

    def solution(error):
        def functions(t, x, v):
            phi = 0.3 * torch.cos(x / 2)
            return {"f": torch.exp(-phi) * normal(v), "phi": (1 + error) * phi}

        return functions

    assert_solves(spec, solution)


def test_initial_data():
    _, equations = built(varied(gas(["v"]), loss={"constraints": "soft"}, discretization={"degree": 30}))

    def mismatch(phase):
        def f(t, x, v):
            return (1 + 0.3 * torch.sin(WAVE * x)) * normal(v, 0, 1 + 0.2 * torch.cos(WAVE * x + phase))

        return size(equations.initial(state_of(equations, f))["initial"])

    assert mismatch(0.0) < 1e-8 < 1e-3 < mismatch(0.1)


def test_periodicity():
    _, equations = built(varied(TRANSPORT, loss={"constraints": "soft"}))

    def mismatch(wave):
        faces = [points(t=(0, 1), x=(end, end)) for end in (0, 1)]
        states = [state_of(equations, lambda t, x, v: t + v * torch.sin(wave * x), at) for at in faces]
        return equations.space.values(equations.boundary_x(*states)["boundary_x"])

    assert size(mismatch(WAVE)) < 1e-14
    assert distance(mismatch(1.0), math.sin(1) * equations.space.nodes("v")) < 1e-12


@pytest.mark.parametrize(
    ("f", "lower", "upper"),
    [
        (lambda t, x, v: (v > 0) * (1 - x) + 7 * x * (v > 0) - 3 * (1 - x) * (v < 0), 0, 0),
        (lambda t, x, v: 1 + v + 0 * x, 1 / 4, 1 / 12),  # ∫ |v| (f − inflow)² over the incoming half
    ],
    ids=["solution", "wrong"],
)
def test_inflow_counts_incoming_velocities_by_their_flux(f, lower, upper):
    compiled, equations = built(varied(INFLOW, network={"ansatz": "unsplit"}, loss={"type": "l2"}))
    one = torch.ones(1, 1, 1, dtype=torch.float64)
    sample = {
        region.name: Quadrature((state_of(equations, f, {"t": one, "x": one * (region.side == "upper")}),), one)
        for region in compiled.layout.regions
    }
    terms = equations.loss_terms(sample)
    weights = {term.name: term.multiplier for group in compiled.system.groups for term in group.terms}
    for name, expected in (("boundary_x_lower", lower), ("boundary_x_upper", upper)):
        assert terms[name].item() / weights[name] == pytest.approx(expected, abs=1e-12)
