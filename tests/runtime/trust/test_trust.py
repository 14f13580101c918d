import json
import math
import re

import numpy as np
import pytest
import torch
from problems import BGK, COUETTE, INFLOW, TRANSPORT, built, gas, small, varied
from solutions import DIFFUSION, command

import apnn
from apnn.runtime import trust
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.training.objective import Objective
from apnn.runtime.trust import bases, plan, points
from apnn.runtime.trust.errors import Error, Estimate
from apnn.runtime.trust.modes import Modes
from apnn.runtime.trust.verdict import judge

X = (np.arange(64) + 0.5) / 64
MODEST = {"network.most_features": 120, "training.points": 128}
DECAY = 4 * math.pi**2 * 0.1 / 3  # of the wave of DIFFUSION, by the final time
UNIFORM_Z = {"z": {"distribution": "uniform", "range": [-1, 1]}}


def untrained(spec):
    """A layout, its equations, and weights that leave the solution at its start."""
    compiled, equations = built(spec)
    return compiled.layout, equations, Objective(compiled.layout, equations).weights()


def checked(spec):
    return trust.check(*untrained(spec), pinned=False)


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def test_modes_integrate_the_heat_equation_from_zero():
    layout, equations, weights = untrained(TRANSPORT)
    layers = TrainedNetwork(layout, equations, weights).ansatz.layers
    cloud, modes = points.scatter(layers, layout.inputs, {}, 1024), Modes(layout.inputs, 100)
    t, wave = cloud.at["t"][:, 0], torch.sin(2 * math.pi * cloud.at["x"][:, 0] + 1)
    solved = modes.fit(cloud, wave) / (modes.factor(("t",)) - modes.factor(("x", "x")))[:, None]
    truth = -torch.expm1(-4 * math.pi**2 * t) / (4 * math.pi**2) * wave
    assert (modes.values(cloud.at, solved) - truth).abs().max() < 1e-4  # of 0.025


def test_points_that_crowd_into_layers_still_give_plain_means():
    layout, equations, weights = untrained(INFLOW)
    cloud = points.scatter(TrainedNetwork(layout, equations, weights).ansatz.layers, layout.inputs, {}, 4096)
    t, x = (cloud.at[name].flatten() for name in "tx")
    assert (x < 1e-3).double().mean() > 0.02
    assert float(cloud.weights @ (t * x**2)) == pytest.approx(0.05 / 3, rel=5e-3)


@pytest.mark.parametrize("spec", [BGK, COUETTE, {"extends": "radiative_transfer"}])
def test_a_network_keeps_its_remainder_in_a_finer_basis(spec):
    layout, equations, weights = untrained(small(spec))
    network, generator = TrainedNetwork(layout, equations, weights), torch.Generator().manual_seed(0)
    for name in (f"heads.{index}.weight" for index in range(len(network.ansatz.heads))):
        weights[name] = 0.01 * torch.randn(weights[name].shape, generator=generator, dtype=torch.float64)
    coarse = TrainedNetwork(layout, equations, weights)
    fine = bases.rebased(coarse, bases.resized(layout, 1.5))
    assert fine.equations.space.size > equations.space.size
    at = points.scatter(coarse.ansatz.layers, layout.inputs, {}, 8).at
    name, nodes = next(each.name for each in layout.variables if each.role == "remainder"), equations.space.grid.numpy()
    before, after = (each.state(at, [()])(name) @ each.equations.space.functions_at(nodes) for each in (coarse, fine))
    assert error(after.numpy(), before.numpy()) < 0.05  # nodal values that are mere noise do not interpolate exactly


@pytest.mark.parametrize("eps", [1e-3, 1e-8])
def test_the_error_of_a_wave_that_has_not_decayed_is_found(eps):
    found = checked(varied(DIFFUSION, parameters={"eps": eps}))
    assert found.estimates["rho"] == pytest.approx(-math.expm1(-DECAY) / 3, rel=0.01)  # ‖cos/2‖ is ‖1 + cos/2‖/3
    assert not found.trusted
    assert "--steps" in found.verdict


def test_the_error_of_a_family_is_that_over_its_range():
    family = varied(DIFFUSION, parameters={"s": {"range": [1, 3]}}, definitions={"sigma": "s"})
    lost = np.sqrt(np.mean(np.expm1(-DECAY / (1 + 2 * X)) ** 2))
    assert checked(family).estimates["rho"] == pytest.approx(lost / 3, rel=0.03)


def test_outputs_with_derivatives_and_integrals_have_errors_of_their_own():
    definitions = {"slope": "dx(rho)", "total": "integral(rho, x)"}
    found = checked(varied(DIFFUSION, definitions=definitions, outputs=["slope", "total", "f"])).estimates
    assert found["slope"] == pytest.approx(-math.expm1(-DECAY), rel=0.01)
    assert found["f"] == pytest.approx(-math.expm1(-DECAY) / 3, rel=0.01)
    assert found["total"] < 1e-6


def test_a_source_that_is_ignored_unbalances_the_mass():
    equation = "eps*dt(f) + v*dx(f) = (rho - f)/eps + 3*eps"
    found = checked(varied(DIFFUSION, equation=equation, initial={"f": 2}))
    assert found.figures["imbalance"] == pytest.approx(3 * 0.1 / 2, rel=1e-3)


def test_boundary_data_that_are_not_met_are_named():
    found = checked(varied(INFLOW, initial={"f": 0.5}, parameters={"eps": 1}))
    assert not found.trusted
    assert "boundary" in found.verdict


@pytest.mark.parametrize("most", [plan.MOST_CHANNELS, 30])
def test_a_short_run_is_estimated_in_a_finer_basis_or_in_a_coarser(most, monkeypatch):
    monkeypatch.setattr(plan, "MOST_CHANNELS", most)
    solution = apnn.solve(COUETTE, set=MODEST, steps=60, device="cpu")
    x = X - 0.5
    true = error(solution.evaluate(x=x)["u"], apnn.reference(COUETTE).evaluate(x=x)["u"])
    assert true / 3 < solution.record.estimates["u"] < 3 * true
    assert ("velocity_error" in solution.record.checks) == (most > 30)


def test_a_coarse_grid_that_the_user_set_is_kept_and_blamed(tmp_path, capsys):
    run, options = tmp_path / "run", ["--set", "discretization.axes.v.size=4", "--device", "cpu"]
    status, summary, _ = command(capsys, "solve", "couette", "--steps", 200, "--out", run, *options)
    assert status == 3
    assert "error estimate" in summary
    record = json.loads(command(capsys, "show", run, "--json")[1])
    assert "the spec sets it" in record["verdict"]
    assert "--set discretization.axes.v.size=6" in record["verdict"]
    solution = apnn.load(run)
    assert solution.equations.space.size == 4
    published = -0.16946257534  # the stress at k = 1, by Jiang and Luo
    true = abs(float(solution.evaluate(x=0.0)["Pxy"]) / published - 1)
    assert true / 2 < record["estimates"]["Pxy"] < 2 * true


@pytest.mark.parametrize("pin", ["axes.v.size=4", "degree=3"])
def test_the_advice_on_a_polynomial_basis_enlarges_it_however_it_was_set(pin):
    problem = apnn.compile("transport_periodic", set=[f"discretization.{pin}"])
    coarse = Error(1.0, 1.0, {"training": 0.0, "velocity": 0.1, "chaos": 0.0, "boundary": 0.0})
    found = judge(problem.compiled.layout, Estimate({"rho": coarse}, {}, 0.0, True, 2), {}, pinned=True)
    advised = apnn.compile(problem, set=re.findall(r"--set (\S+=\d+)", found.verdict))
    assert advised.compiled.settings.discretization.size == 6


def test_the_verdict_quotes_the_estimate_with_the_noise_of_a_fit():
    found = trust.Check(None, {}, {"rho": 3e-3, "T": 4e-3, "u": 7.0}, vanishing=frozenset("u"))
    noisy = found.widened({"rho": 4e-3, "u": 1.0})
    assert noisy.estimates == pytest.approx({"rho": 5e-3, "T": 4e-3, "u": 7.0})
    assert "is 4.0e-03, in T." in found.verdict
    assert "is 5.0e-03, in rho." in noisy.verdict


def forced_wave(k):
    """A source with the wave number `k` in velocity, which the compiler does not look at; and the closed form of q."""
    spec = varied(
        TRANSPORT,
        parameters={"eps": 1},
        definitions={"q": f"average(cos({k}*v)*f)"},
        equation=f"dt(f) = rho - f + 20*cos({k}*v)*sin(2*pi*x)",
        scaling=None,
        initial={"f": 1},
        outputs=["q"],
    )
    mean, square, t = math.sin(k) / k, (1 + math.sin(2 * k) / (2 * k)) / 2, 0.1
    return spec, mean + 20 * np.sin(2 * np.pi * X) * (mean**2 * t - math.expm1(-t) * (square - mean**2))


def test_a_budget_is_spent_on_a_finer_basis_once_that_limits_the_error():
    spec, truth = forced_wave(21)
    degree = apnn.compile(spec).compiled.settings.discretization.degree
    pinned, free = (
        error(apnn.solve(spec, set=MODEST | own, steps=200, device="cpu").evaluate(t=0.1, x=X)["q"], truth)
        for own in ({"discretization.degree": degree}, {})
    )
    assert 1e-5 < pinned < trust.WORTH_RAISING
    assert free < pinned / 30


def test_a_basis_that_proves_too_coarse_is_raised(tmp_path):
    spec, truth = forced_wave(25)
    problem = apnn.compile(spec, set=MODEST)
    apnn.solve(problem, steps=300, device="cpu", out=tmp_path / "run")
    solution = apnn.load(tmp_path / "run")
    assert solution.equations.space.size > problem.compiled.settings.discretization.size
    assert error(solution.evaluate(t=0.1, x=X)["q"], truth) < 5e-3
    assert solution.record.trusted


def test_an_unsplit_network_with_a_small_loss_is_not_trusted():
    spec = varied(DIFFUSION, parameters={"eps": 1e-4}, network={"ansatz": "unsplit"})
    solution = apnn.solve(spec, set=MODEST, steps=150, device="cpu")
    assert error(solution.evaluate(t=0.1, x=X)["rho"], 1 + math.exp(-DECAY) * np.cos(2 * np.pi * X) / 2) > 0.05
    assert sum(solution.record.loss.values()) < 1e-8
    assert not solution.record.trusted


def test_too_few_chaos_modes_are_blamed_for_the_spread():
    uncertainty = {"variables": UNIFORM_Z, "method": "galerkin", "modes": 2}
    spec = varied(DIFFUSION, definitions={"sigma": "exp(1.5*z)"}, uncertainty=uncertainty)
    solution = apnn.solve(spec, set=MODEST, steps=150, device="cpu")
    z, weights = np.polynomial.legendre.leggauss(30)
    left = np.exp(-DECAY / np.exp(1.5 * z))
    spread = math.sqrt((left - left @ weights / 2) ** 2 @ weights / 2) * np.abs(np.cos(2 * np.pi * X)) / 2
    true = error(solution.evaluate(t=0.1, x=X)["rho_std"], spread)
    assert true / 3 < solution.record.estimates["rho_std"] < 3 * true
    assert "uncertainty.modes=4" in solution.record.verdict


def test_an_error_in_the_clear_part_of_an_opaque_medium_is_seen():
    spec = varied(TRANSPORT, parameters={"eps": 0.1}, definitions={"sigma": "exp(4*sin(2*pi*x))"})
    truth = apnn.reference(spec, tolerance=1e-2).evaluate(t=0.1, x=X)["rho"]
    true = error(1 + np.cos(2 * np.pi * X) / 2, truth)
    assert true / 3 < checked(spec).estimates["rho"] < 3 * true


def test_an_output_that_vanishes_does_not_fail_a_good_run():
    spec = varied(COUETTE, definitions={"total": "integral(u, x)"}, outputs=["u", "total"])
    record = apnn.solve(spec, set=MODEST, steps=250, device="cpu").record
    assert record.trusted
    assert "total is zero to within" in record.verdict


def test_a_velocity_grid_that_cuts_the_gas_off_is_named():
    axes = {"v": {"basis": "uniform", "size": 24, "range": [-2, 2]}}
    found = checked(varied(gas(["v"], "maxwellian(1, 0, 1)"), discretization={"axes": axes}))
    assert found.figures["velocity_edge"] == pytest.approx(math.exp((1 / 12**2 - (23 / 12) ** 2) / 2), rel=1e-6)
    assert "`range`" in found.verdict


def test_negative_mass_is_measured():
    axes = {"v": {"basis": "uniform", "size": 200, "range": [-10, 10]}}
    spec = varied(gas(["v"], "maxwellian(1, 0, 1)"), discretization={"axes": axes})
    layout, equations, weights = untrained(spec)
    assert trust.check(layout, equations, weights, pinned=True).figures["negative_mass"] < 1e-12
    name = max((key for key in weights if key.endswith(".weight")), key=lambda key: weights[key].numel())
    weights[name] = torch.sin(5 * equations.space.grid[0]).expand_as(weights[name]).clone()
    weights[name.replace("weight", "scale")].fill_(10.0)
    assert trust.check(layout, equations, weights, pinned=True).figures["negative_mass"] > 0.3


@pytest.mark.parametrize("spec", [TRANSPORT, COUETTE])
def test_weights_that_are_not_finite_get_a_verdict(spec):
    layout, equations, weights = untrained(small(spec))
    weights["heads.0.weight"].fill_(math.nan)
    assert not trust.check(layout, equations, weights, pinned=False).trusted
    assert trust.refined(layout, equations, weights, negligible=1e-3, room=2) is None


@pytest.mark.parametrize(
    "spec",
    [
        {"extends": "cavity"},
        {"extends": "sod", "loss": {"type": "relative"}},
        {"extends": "landau_damping"},
        {"extends": "transport_uncertain"},
        {"extends": "transport_inverse"},
        {"extends": "goldstein_taylor", "loss": {"norm": "H1"}},
    ],
    ids=lambda spec: spec["extends"],
)
def test_an_untrained_network_of_any_kind_is_not_trusted(spec):
    found = checked(small(spec))
    assert not found.trusted
    assert all(0 <= each <= 1 for each in found.estimates.values())
    assert max(found.estimates.values()) > 0.1


def test_a_start_that_is_the_solution_is_trusted():
    found = checked({"extends": "bgk_relaxation"})
    assert found.trusted
    assert max(found.estimates.values()) < 1e-8
