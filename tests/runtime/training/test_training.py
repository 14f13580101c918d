import itertools
import math

import numpy as np
import pytest
import torch
from problems import BGK, INFLOW, TRANSPORT, built, varied
from solutions import DIFFUSED, DIFFUSION

import apnn
from apnn.runtime.training.adaptive import following_residual
from apnn.runtime.training.objective import Objective

X = np.linspace(0, 1, 41)
MODEST = {"network.most_features": 200, "training.points": 128}


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def diffusion_error(steps, **settings):
    solution = apnn.solve(varied(DIFFUSION, exact={"rho": DIFFUSED}), set=MODEST | settings, steps=steps, device="cpu")
    truth = 1 + 0.5 * math.exp(-4 * math.pi**2 * 0.1 / 3) * np.cos(2 * np.pi * X)
    return error(solution.evaluate(t=0.1, x=X)["rho"], truth)


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("optimizer", ["soap", "adam", "lbfgs"])
def test_each_optimizer_alone_approaches_the_diffusion_limit(optimizer, precision):
    settings = {"training.optimizer": optimizer, "training.precision": precision, "training.polish": 0}
    assert diffusion_error(300, **settings) < 0.05  # the initial data are 0.25 off


def test_the_head_solve_goes_far_beyond_descent():
    assert diffusion_error(300) < 1e-5


def test_a_seed_and_a_number_of_steps_settle_the_result():
    first, second, other = (
        apnn.solve(TRANSPORT, set=MODEST, steps=60, seed=seed, device="cpu").evaluate(t=0.1, x=X)["rho"]
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)


def test_a_short_run_is_not_trusted():
    assert not apnn.solve(BGK, steps=3, device="cpu").record.trusted


def test_a_coarse_velocity_basis_is_not_trusted():
    spec = varied(TRANSPORT, parameters={"eps": 1}, domain={"time": {"t": [0, 1]}}, discretization={"degree": 2})
    record = apnn.solve(spec, set=MODEST, steps=200, device="cpu").record
    assert not record.trusted
    assert "discretization.degree" in record.verdict


@pytest.mark.parametrize("knudsen", [1, 1e-3])
def test_data_away_from_equilibrium_match_the_classical_solver(knudsen):
    spec = varied(TRANSPORT, parameters={"eps": knudsen}, initial={"f": "1 + (0.5 + v)*cos(2*pi*x)*(1 + v^2)/4"})
    solution = apnn.solve(spec, set=MODEST, steps=600, device="cpu")
    assert error(solution.evaluate(t=0.1, x=X)["rho"], apnn.reference(spec).evaluate(t=0.1, x=X)["rho"]) < 1e-3


@pytest.mark.parametrize("method", ["galerkin", "collocation", "sampling"])
def test_the_three_methods_give_the_statistics_of_a_closed_form(method):
    uncertainty = {"variables": {"z": {"distribution": "uniform", "range": [-1, 1]}}, "method": method}
    spec = varied(DIFFUSION, definitions={"sigma": "1 + 0.4*z"}, uncertainty=uncertainty)
    found = apnn.solve(spec, set=MODEST, steps=500, device="cpu").evaluate(t=0.1, x=X)
    z, weights = np.polynomial.legendre.leggauss(30)
    rho = 1 + 0.5 * np.exp(-4 * np.pi**2 * 0.1 / (3 + 1.2 * z)) * np.cos(2 * np.pi * X)[:, None]
    mean = rho @ weights / 2
    assert error(found["rho_mean"], mean) < 2e-4
    assert error(found["rho_std"], np.sqrt((rho - mean[:, None]) ** 2 @ weights / 2)) < 5e-3


def objective_of(spec):
    compiled, equations = built(spec)
    return Objective(compiled.layout, equations)


def test_the_points_integrate_over_the_domain_however_they_crowd():
    spec = varied(INFLOW, parameters={"eps": 1}, initial={"f": "1 - x"})
    region = objective_of(spec).batch(0, 4096)["interior"]
    t, x = (region.sides[0].at[name] for name in "tx")
    assert (region.root_weights**2 * t * x**2).sum().item() == pytest.approx(0.1**2 / 2 / 3, rel=1e-3)


def test_points_that_follow_the_residual_give_the_same_loss():
    objective = objective_of({"extends": "sod"})
    batches = itertools.islice(following_residual(objective, 256), 64)
    losses = [sum(objective.loss_terms(batch).values()).item() for batch in batches]
    assert np.mean(losses) == pytest.approx(
        sum(objective.loss_terms(objective.batch(0, 1 << 15)).values()).item(), rel=0.05
    )


def test_widening_a_network_leaves_its_solution():
    objective = objective_of(BGK)
    ansatz, generator = objective.ansatz, torch.Generator().manual_seed(0)
    with torch.no_grad():
        for head in ansatz.heads:
            head.weight.normal_(std=0.01, generator=generator)
    before = objective.measure()
    ansatz.widen([torch.randn(len(each), 5, generator=generator, dtype=torch.float64) for each in ansatz.body.factors])
    assert objective.measure() == pytest.approx(before, rel=1e-12)
