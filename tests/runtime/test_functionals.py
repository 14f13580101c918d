"""Integrals over space and `at(…)` in outputs and in conditions, and the steady problems that need them."""

import math

import numpy as np
import pytest
import torch

import apnn
from apnn.compiler.errors import SpecError
from apnn.compiler.pipeline import compile_spec
from apnn.runtime.state import Quadrature, State
from apnn.runtime.training.objective import Objective
from tests.support.problems import TRANSPORT, VLASOV_POISSON, built, varied
from tests.support.solutions import DIFFUSION, known

CLOSED = {
    "domain": {"space": {"x": [0, 1]}, "velocity": {"v": [-1, 1]}},
    "definitions": {"rho": "average(f)"},
    "equation": "v*dx(f) = rho - f",
    "boundary": {"x": "specular"},
    "outputs": ["rho"],
}


@pytest.fixture(scope="module")
def wave():
    return known(DIFFUSION, lambda t, x: {"rho": (1 + t) * (2 + torch.sin(2 * math.pi * x))})


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("integral(rho^2, x)", lambda t, x: 4.5 * (1 + t) ** 2),
        ("integral(v^2*f, x, v)", lambda t, x: 4 / 3 * (1 + t)),
        ("rho - average(rho, x)", lambda t, x: (1 + t) * np.sin(2 * np.pi * x)),
        ("average((rho - average(rho, x))^2, x)", lambda t, x: (1 + t) ** 2 / 2),
        ("at(dx(rho), x, 0.5)", lambda t, x: -2 * np.pi * (1 + t)),
        ("dt(at(rho, x, 0.25))", lambda t, x: 3 + 0 * t),
        ("at(integral(rho, x), t, 0) + x", lambda t, x: 2 + x),
        ("average(dt(rho), t)", lambda t, x: 2 + np.sin(2 * np.pi * x)),
        ("integral(v^2*at(f, x, 0.25))", lambda t, x: 2 * (1 + t)),
        ("at(at(v*f, v, 0.5), x, 0)", lambda t, x: 1 + t),
    ],
)
def test_an_output_may_look_at_other_points(wave, expression, expected):
    t, x = np.array([0.0, 0.07, 0.02, 0.07]), np.array([0.1, 0.4, 0.8, 0.9])
    assert wave.with_outputs(m=expression).evaluate(t=t, x=x)["m"] == pytest.approx(expected(t, x), abs=1e-10)


def test_autograd_passes_through_an_integral(wave):
    t = torch.tensor([0.05, 0.05], dtype=torch.float64, requires_grad=True)
    wave.with_outputs(m="integral(rho, x)").evaluate(t=t)["m"].sum().backward()
    assert t.grad.tolist() == pytest.approx([2, 2])


def test_an_integral_has_statistics():
    spec = varied(DIFFUSION, uncertainty={"variables": {"z": {"distribution": "uniform", "range": [-1, 1]}}})
    solution = known(spec, lambda t, x, z: {"rho": 1 + z * torch.sin(math.pi * x) ** 2 + 0 * t})
    found = solution.with_outputs(m="integral(rho, x)").evaluate(t=[0, 0.1], outputs=["m"])
    assert found["m_mean"] == pytest.approx(1)
    assert found["m_std"] == pytest.approx(0.5 / math.sqrt(3))


@pytest.mark.parametrize(("conditions", "offset"), [([], 0), (["at(phi, x, 0) = 4"], 3)])
def test_a_field_has_zero_mean_unless_something_fixes_its_constant(conditions, offset):
    spec = varied(VLASOV_POISSON, outputs=["phi"], **({"conditions": conditions} if conditions else {}))
    solution = known(spec, lambda t, x: {"phi": 3 + t * torch.cos(x / 2)})
    assert solution.evaluate(t=2, x=0)["phi"] == pytest.approx(2 + offset)


def test_the_loss_holds_each_condition_at_matching_times():
    conditions = ["integral(rho^2, x) = 1.5*at(rho, x, 0)^2", "average(rho, x) = t + 3"]
    compiled, equations = built(varied(TRANSPORT, conditions=conditions, loss={"terms": {"condition_1": 5}}))
    objective = Objective(compiled.layout, equations)

    def variables(at):
        rho = (1 + at["t"]) * (1 + torch.sin(2 * math.pi * at["x"]))
        return {"rho": rho, "g": rho.new_zeros(1, 1, equations.space.size)}

    batches = objective.batches(64)
    for batch in (next(batches), next(batches), objective.batch(1000, 200)):
        sample = {
            name: Quadrature((State.of(variables, region.sides[0].at),), region.root_weights)
            for name, region in batch.items()
        }
        terms = equations.loss_terms(sample)
        assert (terms["condition_0"].item(), terms["condition_1"].item()) == pytest.approx((0, 5 * 2**2), abs=1e-12)


def test_heat_flows_between_plates_as_the_classical_solver_finds():
    settings, x = ["discretization.axes.vx.size=20"], (1 - np.cos(np.linspace(0, np.pi, 61))) / 2
    found = apnn.solve("heat_flow", set=settings, steps=250).evaluate(x=x)
    for name, expected in apnn.reference("heat_flow", set=settings, tolerance=1e-3).evaluate(x=x).items():
        assert found[name] == pytest.approx(expected, rel=3e-3)


def test_light_passes_a_slab_as_the_classical_solver_finds():
    found = apnn.solve("radiative_transfer", set=["discretization.axes.omega_0.size=16"], steps=250).evaluate(x=0)
    passed = apnn.reference("radiative_transfer").evaluate(x=0)["transmitted"].item()
    assert (found["transmitted"], found["backward"]) == pytest.approx((passed, 1 - passed), rel=1e-3)


def test_a_lid_drags_the_gas_in_a_cavity_as_the_classical_solver_finds():
    expected = apnn.reference("cavity", set=["outputs=[drag, flow_rate]"], tolerance=1e-2).evaluate(x=0.5, y=0.5)
    found = apnn.solve("cavity", steps=200).evaluate(x=0.5, y=0.5)
    assert found["drag"] == pytest.approx(expected["drag"], rel=0.03)
    assert found["flow_rate"] == pytest.approx(expected["flow_rate"], rel=0.1)


def test_a_closed_steady_problem_needs_a_condition_unless_it_absorbs():
    with pytest.raises(SpecError, match="closed steady problem"):
        compile_spec(CLOSED)
    assert not compile_spec(varied(CLOSED, conditions=["average(rho, x) = 1"])).diagnostics
    absorbing = varied(CLOSED, equation="v*dx(f) = rho/2 - f + cos(pi*x)")
    uncollided = math.atan(math.pi) / math.pi
    assert apnn.reference(absorbing).evaluate(x=0)["rho"] == pytest.approx(uncollided / (1 - uncollided / 2), rel=1e-4)


def test_mirrors_keep_the_energy_too():
    warnings = compile_spec("heat_flow", ["boundary.x=specular"]).diagnostics
    assert any("keep 2 moments" in each.cause for each in warnings)


@pytest.mark.parametrize("condition", ["rho = 1", "average(f, x) = 1", "average(rho, x) = x"])
def test_a_condition_must_be_a_number(condition):
    with pytest.raises(SpecError, match="to a number"):
        compile_spec(varied(CLOSED, conditions=[condition]))
