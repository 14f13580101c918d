"""What the solver stores, reports and refuses."""

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load, save

import apnn
from apnn.compiler.checks import sizes
from apnn.compiler.errors import ApnnError, InputError
from apnn.compiler.pipeline import compile_spec
from apnn.runtime.classical import ClassicalSolution, reference


@pytest.fixture(scope="module")
def transport(solved):
    return solved("transport_periodic", "eps=0.1", "loss.terms.macro=3", "loss.norm=H1", "loss.constraints=soft")


def test_the_tensors_alone_give_the_solution_back(transport):
    again = ClassicalSolution(transport.layout, transport.equations, load(save(dict(transport.solution.tensors()))))
    at = {"t": torch.rand(9, 1, 1).double() / 10, "x": torch.rand(9, 1, 1).double()}
    assert torch.equal(again.state(at, [()])("g"), transport.solution.state(at, [()])("g"))


def test_tensors_of_another_problem_are_refused(transport):
    tensors = dict(transport.solution.tensors())
    with pytest.raises(RuntimeError, match="not a reference solution"):
        ClassicalSolution(transport.layout, transport.equations, tensors | {"g.1": tensors["g.1"][:-1]})


def test_the_derivatives_satisfy_the_equations_between_nodes(transport):
    state = transport.state(t=np.linspace(0.001, 0.1, 50), x=np.linspace(0, 1, 50))
    assert transport.equations.interior(state)["residual"].abs().max() < 1e-4 * state("rho", "t").abs().max()


def test_the_reported_difference_bounds_the_error(solved, transport):
    rough = solved("transport_periodic", "eps=0.1", tolerance=1e-2)
    at = {"t": 0.1, "x": np.linspace(0, 1, 40)}
    error = np.linalg.norm(rough(**at)["rho"] - transport(**at)["rho"]) / np.linalg.norm(transport(**at)["rho"])
    assert 0 < error < rough.reference.differences["rho"] < 1e-2


def test_a_solution_that_does_not_settle_is_not_called_converged(solved, slab, monkeypatch):
    monkeypatch.setattr(reference, "MOST_SOLUTIONS", 2)
    spec = slab(equation="dt(f) + v*dx(f)/50 = rho - f", initial={"f": "1 + abs(sin(pi*x))"})
    run = solved(spec)
    assert not run.reference.converged
    assert run.reference.differences["rho"] > 1e-5
    assert "stopped refining" in run.messages[-1]


def test_refinement_stops_at_the_largest_basis_that_the_compiler_takes(solved, monkeypatch):
    monkeypatch.setattr(sizes, "VELOCITY_FUNCTIONS", 40)
    run = solved("landau_damping")
    assert not run.reference.converged
    assert "velocity basis of 49 functions" in run.messages[-1]


def test_a_gas_that_a_network_takes_whole_is_split_in_one_compilation():
    spec = {
        "extends": "bgk_box",
        "domain": {"space": {"z": None}},
        "boundary": {"z": None},
        "parameters": {"Kn": 1},
        "initial": {"f": "maxwellian(1 + sin(2*pi*x)/100, 0, 1)"},
    }
    assert compile_spec(spec).settings.network.ansatz == "unsplit"
    changes = []

    def compile(settings):
        changes.append(settings)
        return compile_spec(spec, settings)

    assert reference.solve_reference(compile, tolerance=0.1).compiled.settings.network.ansatz == "split"
    assert sum(map(bool, changes)) == 1


@pytest.mark.parametrize(("name", "ansatz"), [("transport_periodic", "split"), ("transport_2d", "unsplit")])
def test_a_saved_run_states_no_choices_for_training(name, ansatz, tmp_path):
    solution = apnn.reference(name, set={"loss.type": "relative"}, tolerance=0.1, out=tmp_path / "run")
    stated = yaml.safe_load((tmp_path / "run" / "spec.yaml").read_text())
    assert not {"loss", "training"} & stated.keys()
    assert stated["network"] == {"ansatz": ansatz}
    assert apnn.load(tmp_path / "run").to_xarray()["rho"].equals(solution.to_xarray()["rho"])


def test_a_blow_up_is_an_error(solved, slab):
    with pytest.raises(ApnnError, match=r"at t = 0\.5;"):
        solved(slab(equation="dt(f) = rho*f", initial={"f": 2}))


def test_what_cannot_fit_is_refused_with_an_estimate(solved):
    with pytest.raises(InputError, match=r"would need about \S+ GB"):
        solved(
            "bgk_box", "initial.f=maxwellian(2 + sin(60*pi*x)*sin(60*pi*y)*sin(60*pi*z), 0, 1)", "Kn={range: [0.1, 1]}"
        )


@pytest.mark.parametrize(
    ("name", "settings", "options", "reason"),
    [
        ("transport_periodic", ["scaling=null"], {"limit": True}, "no closed fluid equations"),
        ("bgk_wave", ["boundary.x=neumann"], {"limit": True}, "no boundary conditions"),
        ("bgk_riemann_2d", [], {}, "on a grid of velocities"),
        ("transport_2d", ["eps=1e-4"], {}, "at most 500 collisions"),
        ("cavity", ["delta=100"], {}, "at most 30 collisions"),
        ("sod", ["Kn=1e-5"], {}, "too thin"),
        (
            "sod",
            ["boundary.x=periodic", "initial.f=maxwellian(where(abs(x) < 0.2, 2, 1), 0, 1)"],
            {},
            "one bounded coordinate",
        ),
        ("transport_2d", ["initial.f=where(x + y < 1, 1, 2)"], {}, "one bounded coordinate"),
        ("landau_damping", ["conditions=['at(phi, x, 0) = 4']"], {}, "steady problems only"),
        ("transport_inverse", [], {}, "infers nothing"),
        ("transport_periodic", [], {"tolerance": 1e-15}, "at least 1e-11"),
    ],
)
def test_refusals_give_the_reason(solved, name, settings, options, reason):
    with pytest.raises(InputError, match=reason):
        solved(name, *settings, **options)
