"""Callbacks, one's own module and one's own optimiser."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from problems import TRANSPORT, built, small
from solutions import DIFFUSION, command
from torch import nn

import apnn
from apnn.runtime.network import jets
from apnn.runtime.network.ansatz import Ansatz
from apnn.runtime.network.trained import own_layout
from apnn.runtime.state import State

X = np.linspace(0, 1, 21)
TRUTH = 1 + 0.5 * math.exp(-0.4 * math.pi**2 / 3) * np.cos(2 * np.pi * X)


@pytest.fixture(scope="module")
def problem():
    return apnn.compile(small(DIFFUSION, discretization={"degree": 3}))


def layers(inputs, width=32):
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Dropout(0.5), nn.Linear(width, width), nn.Tanh())


def test_a_callback_sees_the_solution_and_stops_the_training(problem):
    seen, reports = [], []

    def watch(status):
        seen.append(status.solution().evaluate(t=0.1, x=0.0)["rho"])
        if status.step >= 40:
            raise StopIteration

    solution = apnn.solve(problem, steps=10**4, callback=[reports.append, watch], set={"training.polish": 0})
    assert [each.step for each in reports] == [0, 20, 40, 40]
    assert seen[0] == pytest.approx(1.5)
    assert seen[2] == pytest.approx(solution.evaluate(t=0.1, x=0.0)["rho"]) != seen[1]


def test_the_derivatives_through_a_module_are_those_of_its_values():
    compiled, equations = built(small(TRANSPORT))
    ansatz = Ansatz(own_layout(compiled.layout, equations, layers), equations, 1, 0)
    for head in ansatz.heads:
        head.weight.data.normal_()
    at = {name: 0.1 * torch.rand(7, 1, 1, dtype=torch.float64) for name in "tx"}
    indices = jets.closure([("t", "x", "x")])
    state = ansatz(ansatz.prepare(equations, at, indices, None))
    truth = State.of(lambda at: {"rho": ansatz(ansatz.prepare(equations, at, [()], None))("rho")}, at)
    for index in indices:
        torch.testing.assert_close(state("rho", *index), truth("rho", *index))


def test_a_module_is_trained_saved_and_reopened_only_with_its_code(problem, tmp_path, capsys):
    solution = apnn.solve(problem, network=layers, steps=150, out=tmp_path / "run")
    found = solution.evaluate(t=0.1, x=X)["rho"]
    assert found == pytest.approx(TRUTH, abs=2e-2)  # the initial data are 0.37 off
    np.testing.assert_array_equal(apnn.load(tmp_path / "run", network=layers).evaluate(t=0.1, x=X)["rho"], found)
    assert "SiLU" in command(capsys, "show", tmp_path / "run")[1]
    with pytest.raises(apnn.InputError, match=r"no code.*network="):
        apnn.load(tmp_path / "run")
    with pytest.raises(apnn.InputError, match="does not fit"):
        apnn.load(tmp_path / "run", network=partial(layers, width=8))


def test_a_lazy_module_finds_its_inputs_and_the_original_stays_untouched(problem):
    module = nn.Sequential(nn.LazyLinear(6), nn.Tanh())
    solution = apnn.solve(problem, network=module, steps=2)
    assert solution.approximation.ansatz.size == 6
    assert module[0].has_uninitialized_params()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": nn.Linear(2, 3)}, r"take a tensor \(points, \d+\)"),
        ({"network": nn.Flatten(0)}, r"to a tensor \(points, features\)"),
        ({"network": nn.Softmax(dim=0)}, "each point by itself"),
        ({"network": lambda inputs: None}, "is a torch.nn.Module"),
        ({"network": "mlp"}, "is a torch.nn.Module"),
        ({"optimizer": torch.optim.SGD([torch.zeros(1)])}, "function of the weights"),
        ({"optimizer": list}, "gives a torch.optim.Optimizer"),
        ({"callback": [3]}, "no function"),
        ({"backend": "jax"}, "native, deepxde"),
        ({"resume": True}, "needs `out`"),
    ],
)
def test_misuse_is_named(problem, options, message):
    with pytest.raises(apnn.InputError, match=message):
        apnn.solve(problem, steps=1, **options)


@pytest.mark.parametrize(
    "optimizer",
    [partial(torch.optim.AdamW, lr=0.02), partial(torch.optim.LBFGS, max_iter=2, line_search_fn="strong_wolfe")],
    ids=["adamw", "lbfgs"],
)
def test_an_optimizer_of_ones_own_trains_and_is_resumed(optimizer, tmp_path):
    def interrupt(status):
        if status.step == 20:
            raise KeyboardInterrupt

    problem = apnn.compile(small(DIFFUSION, discretization={"degree": 3}, training={"polish": 0}))
    solve = partial(apnn.solve, problem, steps=40, optimizer=optimizer, device="cpu")
    with pytest.raises(KeyboardInterrupt):
        solve(out=tmp_path / "run", callback=interrupt)
    with pytest.raises(apnn.InputError, match=f"with sgd: the run began with {optimizer.func.__name__.lower()}"):
        solve(out=tmp_path / "run", resume=True, optimizer=torch.optim.SGD)
    history = solve(out=tmp_path / "run", resume=True).history
    assert history["loss"] == solve().history["loss"]
    assert history["loss"][-1] < 0.9 * history["loss"][0]
