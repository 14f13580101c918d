import runpy
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from solutions import DIFFUSION, QUICK

import apnn
from apnn.runtime.training import trainer

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))


def test_settings_come_as_a_mapping_or_as_text_and_add_up():
    problem = apnn.compile("transport_periodic", set={"eps": np.float64(1e-5), "sigma": "max(1, 2*x)"})
    assert problem.source == apnn.compile("transport_periodic", set=["eps=1e-5", "sigma=max(1, 2*x)"]).source
    assert problem.compiled.layout.parameters == {"eps": 1e-5}
    assert isinstance(problem.equations(), torch.nn.Module)
    assert apnn.compile(problem) is problem
    assert apnn.compile(problem, set="eps=0.5").compiled.document["definitions"]["sigma"] == "max(1, 2*x)"


def test_the_seed_decides_the_result_and_nothing_is_saved_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    problem, reports = apnn.compile(DIFFUSION | QUICK), []
    first, again, other = (
        apnn.solve(problem, steps=3, seed=seed, callback=reports.append).evaluate(t=0.1, x=0.3) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert reports[-1].step == 3
    assert not list(tmp_path.iterdir())


def test_the_time_counts_from_the_start_given(monkeypatch):
    budgets, train = [], trainer.train

    def spy(*arguments, budget, **options):
        budgets.append(budget)
        return train(*arguments, budget=budget, **options)

    monkeypatch.setattr(trainer, "train", spy)
    started = time.monotonic() - 100
    apnn.solve(DIFFUSION | QUICK, time=1000, steps=1, started=started)
    assert started + 998 < budgets[0].deadline < started + 1000


def test_a_trained_network_is_differentiable():
    solution = apnn.solve(DIFFUSION | QUICK, steps=3)
    t, x = (torch.tensor(values, dtype=torch.float64, requires_grad=True) for values in ([0.05], [0.2, 0.7]))
    assert torch.autograd.gradcheck(lambda t, x: solution.evaluate(t=t, x=x)["rho"], (t, x))
    with pytest.raises(apnn.InputError, match="classical solution"):
        apnn.reference(DIFFUSION).evaluate(t=t, x=x)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_to_its_picture(example, tmp_path, monkeypatch):
    def briefly(solve, spec, **options):
        return solve(apnn.compile(spec, set=QUICK), **options | {"time": None, "steps": 3})

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(apnn, "solve", partial(briefly, apnn.solve), raising=False)
    runpy.run_path(str(example))
    assert (tmp_path / f"{example.stem}.png").read_bytes().startswith(b"\x89PNG")
