"""The micro-macro residuals are the equation itself, rearranged so that nothing is lost as ε → 0."""

import copy
import math

import pytest
import torch
from formulas import distance, normal, points, size
from problems import (
    BGK,
    DOUGHERTY,
    ELLIPSOIDAL,
    FOKKER_PLANCK,
    HIGH_FIELD,
    SHAKHOV,
    TRANSPORT,
    boltzmann,
    built,
    gas,
    varied,
)

from apnn.runtime.state import State

ACOUSTIC = boltzmann(1, "relative_speed/(4*pi)", "(cos(x1) + sin(x1)*v2)*M")
DIFFUSIVE = varied(ACOUSTIC, equation="eps*dt(h) + v1*dx1(h) = linearized_boltzmann(h, B)/eps")
SHEAR = varied(DIFFUSIVE, initial={"h": "sin(x1)*v2*M"})
SPECS = {
    "bgk": BGK,
    "shakhov": SHAKHOV,
    "es-bgk": varied(ELLIPSOIDAL, discretization={"degree": 20, "axes": {"vy": {"size": 21}}}),
    "dougherty": varied(DOUGHERTY, discretization={"degree": 24}),
    "high field": varied(HIGH_FIELD, discretization={"degree": 24}),
    "transport": TRANSPORT,
    "nonlinear transport": varied(TRANSPORT, definitions={"sigma": "max(1, 2*rho^2 + 3*average(v*f))"}),
    "fokker-planck": FOKKER_PLANCK,
    "acoustic boltzmann": ACOUSTIC,
    "diffusive boltzmann": SHEAR,
}


def at_knudsen(spec, value):
    name = spec.get("scaling", {}).get("knudsen") or {"bgk_wave": "Kn", "transport_periodic": "eps"}[spec["extends"]]
    return built(varied(spec, parameters={name: value}, loss={"type": "apnn", "weight": None}))


def smooth_variables(compiled, equations):
    """Some smooth variables: fields near 1 or 0, and a remainder of low degree without conserved moments."""
    space = equations.space
    coordinates = [each.name for each in compiled.layout.inputs]

    def variables(at):
        t, x = (at[name] for name in coordinates)
        values = {}
        for n, variable in enumerate(compiled.layout.variables):
            if variable.role == "field":
                values[variable.name] = variable.positive + 0.1 * torch.sin(n + (n + 1) * x - 2 * t)
            else:
                index = torch.arange(space.size, dtype=t.dtype)
                low = torch.from_numpy(space.indices.sum(axis=1) <= 4)
                coefficients = 0.05 * torch.cos(index + 2 * x + t * (1 + index / 3)) * low
                values[variable.name] = equations.projections[variable.unknown].micro(coefficients)
        return values

    return variables, points(**dict.fromkeys(coordinates, (0, 1)))


@pytest.mark.parametrize(
    ("spec", "epsilon"),
    [*((spec, 0.3) for spec in SPECS.values()), (DIFFUSIVE, 0.3), (SHEAR, 0.01)],
    ids=[*SPECS, "sound", "pressure"],
)
def test_the_parts_recombine_to_the_unsplit_residual(spec, epsilon):
    compiled, equations = at_knudsen(spec, epsilon)
    ((unknown, projection),) = equations.projections.items()
    variables, at = smooth_variables(compiled, equations)

    def unknowns(at):
        values = variables(at)
        return values | {unknown: equations.assemble(State.of(variables, at))(unknown)}

    whole = equations.residual(State.of(unknowns, at))[unknown]
    parts = {name.removesuffix(f"_{unknown}"): v for name, v in equations.interior(State.of(variables, at)).items()}
    micro_scale = epsilon if compiled.system.structure.regime == "diffusive" else 1
    assert ("constraint" in parts) == (epsilon < 0.03)
    assert distance(parts["macro"] + parts.get("constraint", 0) / epsilon, projection.macro(whole)) < 1e-7
    assert distance(parts["micro"], micro_scale * projection.micro(whole)) < 1e-7


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_the_residuals_converge_as_epsilon_vanishes_in_both_precisions(spec):
    def residuals(epsilon, dtype):
        compiled, equations = at_knudsen(spec, epsilon)
        equations = copy.deepcopy(equations).to(dtype)
        variables, at = smooth_variables(compiled, equations)
        return equations.interior(State.of(variables, {name: values.to(dtype) for name, values in at.items()}))

    near, limit = residuals(1e-7, torch.float64), residuals(1e-12, torch.float64)
    single = residuals(1e-12, torch.float32)
    for name, values in limit.items():
        assert 1e-3 < size(values) < 1e2
        assert distance(near[name], values) < 1e-5
        assert single[name].dtype == torch.float32
        assert distance(single[name], values) < 1e-4


@pytest.mark.parametrize("guess", [{}, {"phi": 0}], ids=["no guess", "a guess"])
def test_initial_data_join_the_loss_when_the_equilibrium_follows_an_unknown_field(guess):
    compiled, _ = built(varied(HIGH_FIELD, initial=guess))
    assert [region.kind for region in compiled.layout.regions] == ["interior", "initial"]
    assert {each.name: each.evolves for each in compiled.layout.variables} == {"rho": True, "g": False, "phi": False}


def test_a_flow_whose_momentum_is_not_conserved_heats_the_first_equilibrium():
    relaxing = "dt(f) + v*dx(f) = (maxwellian(rho, 0, integral(v^2*f)/rho) - f)/Kn"
    _, equations = built(varied(gas(["v"], "maxwellian(1, 0.5, 1)"), equation=relaxing))
    state = State(points(), {})
    start = equations.start(state)
    assert start["T"] == pytest.approx(1 + 0.5**2)
    assert size(equations.projections["f"].macro(start["g"])) < 1e-6  # the error of the quadrature


@pytest.mark.parametrize("exponent", ["1", "sin(2*pi*x)", "-sin(pi*x)^2"])
def test_on_bounded_velocities_a_gaussian_need_not_decay(exponent):
    _, equations = built(varied(TRANSPORT, initial={"f": f"exp({exponent}*v^2)"}))
    x = torch.tensor([0, 0.25, 0.75], dtype=torch.float64).reshape(-1, 1, 1)
    rate = {"1": 1 + 0 * x, "sin(2*pi*x)": torch.sin(2 * torch.pi * x), "-sin(pi*x)^2": -(torch.sin(torch.pi * x) ** 2)}
    truth = sum(rate[exponent] ** n / (math.factorial(n) * (2 * n + 1)) for n in range(20))
    assert distance(equations.start(State({"t": 0 * x, "x": x}, {}))["rho"], truth) < 1e-9


def test_fokker_planck_may_be_written_with_a_quotient_by_the_local_maxwellian():
    quotient = "dt(f) + v*dx(f) = T*dv(maxwellian(rho, u, T)*dv(f/maxwellian(rho, u, T)))/Kn"
    residuals = []
    for spec in (varied(SPECS["dougherty"], equation=quotient), SPECS["dougherty"]):
        compiled, equations = built(spec)
        residuals.append(equations.interior(State.of(*smooth_variables(compiled, equations)))["micro"])
    assert distance(*residuals) < 1e-7


def test_the_limit_of_transport_is_ficks_law_and_the_heat_equation():
    _, equations = built(varied(TRANSPORT, parameters={"eps": 1e-12}, definitions={"sigma": 2}))

    def variables(at):
        decay = torch.exp(-at["t"] / 6)
        flux = -equations.space.nodes("v") * decay * torch.cos(at["x"]) / 2
        return {"rho": decay * torch.sin(at["x"]), "g": equations.space.project(flux)}

    assert all(size(each) < 1e-11 for each in equations.interior(State.of(variables, points())).values())


def test_the_limit_of_fokker_planck_keeps_the_boltzmann_distribution():
    _, equations = at_knudsen(FOKKER_PLANCK, 1e-12)
    space = equations.space

    def residuals(flux):
        def variables(at):
            remainder = flux * space.project(space.nodes("v") * normal(space.nodes("v")))
            return {"rho": torch.exp(-torch.cos(at["x"])), "g": remainder + 0 * at["x"]}

        return equations.interior(State.of(variables, points()))

    assert all(size(each) < 1e-11 for each in residuals(0.0).values())
    assert size(residuals(0.1)["micro"]) == pytest.approx(0.1)
