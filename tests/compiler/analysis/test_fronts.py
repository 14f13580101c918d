import math

import pytest
import torch
from problems import BGK, INFLOW, TRANSPORT, built, varied

from apnn.compiler.errors import SpecError
from apnn.compiler.pipeline import compile_spec
from apnn.runtime.state import State

SLAB = varied(
    TRANSPORT,
    domain={"time": {"t": [0, 0.5]}, "space": {"x": [-1, 1]}},
    parameters={"eps": 1},
    definitions={"sigma": 1},
    boundary={"x": "neumann"},
)
X = torch.linspace(-1, 1, 40001, dtype=torch.float64)[:, None, None]


def start(spec, t=0.0):
    return built(spec)[1].start(State({"t": torch.full_like(X, t), "x": X}, {}))


def slab(data):
    return varied(SLAB, initial={"f": data})


@pytest.mark.parametrize(
    ("data", "truth", "fronts"),
    [
        ("where(x < 0.2, 2, 1)", torch.where(X < 0.2, 2.0, 1.0), 1),
        ("where(x > -0.3 and x < 0.3, 1, 0)", (X.abs() < 0.3).double(), 2),
        ("2 + sign(3*x)", 2 + X.sign(), 1),
        ("2 + tanh(100*x) + where(x < 0, 1, 0)", 2 + (100 * X).tanh() + (X < 0), 1),
        ("where(x < 0 and v > 0, 2, 0)", (X < 0).double(), 1),
        ("1/(1 + exp(200*x))", (-200 * X).sigmoid(), 1),
        ("2 + tanh(5*x)", 2 + (5 * X).tanh(), 0),
    ],
)
def test_the_start_is_the_data_but_for_a_thin_smoothing(data, truth, fronts):
    assert len(built(slab(data))[0].system.fronts) == fronts
    assert (start(slab(data))["rho"] - truth).abs().mean() < 1e-2 * truth.abs().mean()


def test_a_narrow_pulse_keeps_its_mass():
    mass = 2 * start(slab("where(abs(x) < 0.005, 1, 0)"))["rho"].mean()
    assert mass == pytest.approx(0.01, rel=1e-2)


def test_a_step_widens_with_the_thermal_speed():
    spec = varied(BGK, initial={"f": "maxwellian(2 + tanh(100*x), 0, 4)"}, boundary={"x": "neumann"})
    assert torch.allclose(start(spec, t=0.1)["rho"], 2 + torch.tanh(X / (0.01 + 2 * 0.1)))


def test_a_front_in_the_diffusive_scaling_spreads_alike_in_any_units():
    def spread(unit):
        domain = {"time": {"t": [0, 0.5 * unit]}, "space": {"x": [-unit, unit]}}
        spec = varied(slab("where(x < 0, 2, 1)"), domain=domain, definitions={"sigma": 1 / unit})
        at = {"t": torch.tensor([0, 0.01, 0.5], dtype=torch.float64)[:, None, None] * unit, "x": 0 * X[:3]}
        return built(spec)[1].fronts(State(at, {}))["spread_0"] / unit

    assert torch.allclose(spread(1e-6), spread(1), rtol=0.02)


@pytest.mark.parametrize(
    ("changes", "weight"),
    [
        ({}, 10),
        ({"domain": {"time": {"t": [0, 100]}}, "definitions": {"sigma": 1e-3}}, 10),
        ({"definitions": {"sigma": 50}}, 1),
        ({"loss": {"constraints": "soft"}}, 1),
    ],
    ids=["short", "other units", "long", "soft"],
)
def test_the_micro_equation_counts_for_more_in_a_short_diffusion(changes, weight):
    terms = compile_spec(varied(INFLOW, **changes)).system.groups[0].terms
    assert {term.name: term.multiplier for term in terms} == pytest.approx({"macro": 1, "micro": weight})


def test_the_weight_of_a_lit_face_in_the_diffusive_scaling_follows_the_units():
    def weight(unit):
        domain = {"time": {"t": [0, 0.1 * unit]}, "space": {"x": [0, unit]}}
        groups = compile_spec(varied(INFLOW, domain=domain, definitions={"sigma": 1 / unit})).system.groups
        return next(group.terms[0].multiplier for group in groups if group.kind == "face") * unit

    assert weight(1e3) == pytest.approx(weight(1))


def test_a_stated_front_is_used_and_one_too_many_draws_a_warning():
    shape = {"slope": 100, "width": 0.01, "speed": 3}
    spec = varied(BGK, initial={"f": "maxwellian(2 + tanh(100*x), 0, 4)"}, boundary={"x": "neumann"})
    spec = varied(spec, network={"fronts": [shape]})
    assert torch.allclose(start(spec, t=0.1)["rho"], 2 + torch.tanh(X / (0.01 + 3 * 0.1)))
    assert not any("`fronts`" in each.cause for each in built(spec)[0].diagnostics)
    surplus = compile_spec(varied(spec, network={"fronts": [shape, shape]}))
    assert any("`fronts` lists 2 and the data have 1" in each.cause for each in surplus.diagnostics)


def test_a_step_is_carried_along_by_the_flow():
    spec = varied(BGK, initial={"f": "maxwellian(2 - tanh(100*x), [3, 0, 0], 1)"}, boundary={"x": "neumann"})
    assert torch.allclose(start(spec, t=0.1)["rho"], 2 - torch.tanh((X - 0.3) / (0.01 + 0.1)))


def test_the_default_weight_is_centred_on_the_flow_and_one_that_is_not_draws_a_warning():
    spec = varied(BGK, initial={"f": "maxwellian(1, [4, 0, 0], 1)"})
    assert any("larger at the speed of the flow" in each.cause for each in compile_spec(spec).diagnostics)
    default = compile_spec(spec, ["loss.weight=null"])
    assert not any(each.severity == "warning" for each in default.diagnostics)
    assert "(vx - 4)" in default.document["loss"]["weight"]


def test_a_circular_front_is_measured_along_its_normal():
    _, equations = built({"extends": "bgk_riemann_2d"})
    radius, one = 0.41, torch.ones(1, 1, 1, dtype=torch.float64)
    at = {"t": 0 * one, "x": radius * math.cos(1) * one, "y": radius * math.sin(1) * one}
    assert equations.fronts(State(at, {}))["distance_0"].item() == pytest.approx(0.01, rel=0.05)


def test_a_front_on_a_periodic_axis_makes_periodicity_a_term_of_the_loss():
    compiled, _ = built(varied(TRANSPORT, initial={"f": "where(x > 0.3 and x < 0.6, 2, 1)"}))
    assert [region.kind for region in compiled.layout.regions] == ["interior", "periodic"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (slab("where(x > 0, 1 + sqrt(x), 0)"), "no value on the other side"),
        (slab("where(x < v/2, 2, 1)"), "lies differently for each velocity"),
        (
            {"extends": "bgk_riemann_3d", "definitions": {"jump": "where(x^2 + y^2 + z^2 < 1e-4, 0, 1)"}},
            "too small a region",
        ),
        ({"extends": "bgk_box", "initial": {"f": "maxwellian(1, 0, 1 + 0.9*sin(2*pi*x))"}}, "nodes along `vx`"),
    ],
)
def test_steep_data_that_cannot_be_held_are_refused(spec, cause):
    with pytest.raises(SpecError, match=cause):
        compile_spec(spec)


@pytest.mark.parametrize(("knudsen", "weight"), [(0.1, 1.0), (1e-5, 0.002**2)])
def test_the_micro_equation_gives_way_to_a_shock_that_is_too_thin(knudsen, weight):
    terms = compile_spec("sod", [f"Kn={knudsen}"]).system.groups[0].terms
    assert {term.name: term.multiplier for term in terms} == pytest.approx({"macro": 1, "micro": weight})
