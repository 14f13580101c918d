"""A loss that is not finite is recovered from, or placed."""

import math
import re

import pytest
import torch
from problems import BGK, TRANSPORT, built, small

import apnn
from apnn.runtime.training.faults import broken_gradient
from apnn.runtime.training.objective import Objective

SLAB = small(TRANSPORT, parameters={"eps": 1}, training={"polish": 0}, discretization={"degree": 4})


def with_source(source):
    return SLAB | {"equation": f"eps*dt(f) + v*dx(f) = sigma*(rho - f)/eps + {source}"}


def coordinate(name, message):
    return float(re.search(rf"\b{name} = ([-\d.e]+\d)", str(message))[1])


def test_an_accident_is_rolled_back(caplog):
    class Unlucky(torch.optim.Adam):
        accidents = 1

        def step(self, closure):
            super().step(closure)
            weight = self.param_groups[0]["params"][0]
            if self.state[weight]["step"] == 30 and self.accidents:
                self.accidents, weight.data[0] = 0, math.nan

    history = apnn.solve(SLAB, steps=100, optimizer=lambda weights: Unlucky(weights, lr=0.03)).history
    assert "going back to step 20" in caplog.text
    assert history["step"] == [0, 20, 40, 60, 80, 100, 100]
    assert history["loss"][-1] < 0.5 * history["loss"][0]


@pytest.mark.parametrize("backend", ["native", "deepxde"])
def test_a_wild_learning_rate_is_lowered_until_it_serves(backend, caplog):
    spec = small(BGK, training={"polish": 0, "learning_rate": 10}, discretization={"degree": 4})
    history = apnn.solve(spec, steps=60, backend=backend).history
    assert "lower learning rate" in caplog.text
    assert all(loss < 2000 * history["loss"][0] for loss in history["loss"])  # no ruined weights were kept
    assert history["step"][-1] == 60


def test_an_equation_that_runs_out_of_values_says_where():
    """The density starts at 0.5 at x = 0.5, and the sink takes it below, where the root has no value."""
    spec = with_source("sqrt(rho - 0.4999999) - 1000") | {"training": SLAB["training"] | {"learning_rate": 1}}
    with pytest.raises(
        apnn.ApnnError, match=r"step \d+: the term `\w+` is not finite in the region `interior`"
    ) as error:
        apnn.solve(spec, steps=1000)
    assert coordinate("x", error.value) == pytest.approx(0.5, abs=0.1)


def test_an_equation_without_a_value_at_the_start_says_where(tmp_path):
    with pytest.raises(apnn.ApnnError, match=r"before training, the term `macro` is not finite") as error:
        apnn.solve(with_source("sqrt(rho - 0.6 + 10*(0.1 - t))"), steps=10, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())
    assert coordinate("t", error.value) > 0.09
    assert coordinate("x", error.value) == pytest.approx(0.5, abs=0.11)


def test_a_gradient_without_a_value_is_placed():
    compiled, equations = built(with_source("sqrt(tanh(rho*max(0, 0.9 - x)))"))
    objective = Objective(compiled.layout, equations)
    message = broken_gradient(objective, objective.batch(0, 64))
    assert message.startswith("the gradient of the term `macro` is not finite in the region `interior`")
    assert coordinate("x", message) >= 0.9
