"""Training on a device other than the CPU: CUDA where there is one, and everywhere a stand-in with its rules."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from devices import DEVICE, second_device
from formulas import random_objective
from problems import BGK, COUETTE, ELLIPSOIDAL, FOKKER_PLANCK, HIGH_FIELD, INFLOW, TRANSPORT, built, small, varied
from readings import with_readings

import apnn
from apnn import specs
from apnn.runtime.training import sensitivity
from apnn.runtime.training.descent import Descent
from apnn.runtime.training.schedule import Budget
from apnn.runtime.training.trainer import Trainer

SPECS = {name: {"extends": name} for name in specs.names()} | {
    "soft": varied(BGK, loss={"constraints": "soft", "norm": "H1"}),
    "relative": varied(BGK, loss={"type": "relative", "weight": None}),
    "unsplit": varied(BGK, network={"ansatz": "unsplit"}),
    "es-bgk": ELLIPSOIDAL,
    "fokker-planck": FOKKER_PLANCK,
    "high field": HIGH_FIELD,
    "inflow": INFLOW,
    "steady": COUETTE,
    "cases": varied(TRANSPORT, definitions={"sigma": "where(x < 0.5, 1, max(2, 3*x))"}),
}
every_spec = pytest.mark.parametrize("name", SPECS)


def loss_and_gradient(name, device, dtype):
    objective = random_objective(small(SPECS[name]), spread=0.002).to(torch.device(device), dtype)
    loss = sum(objective.loss_terms(objective.batch(0, 8)).values())
    gradients = torch.autograd.grad(loss, list(objective.ansatz.parameters()))
    return loss, torch.cat([each.flatten() for each in gradients])


def test_the_stand_in_keeps_the_rules_of_cuda():
    with second_device() as waits:
        values = torch.ones(2).to(DEVICE)
        with pytest.raises(RuntimeError, match="same device"):
            values + torch.ones(2)
        with pytest.raises(TypeError, match="numpy"):
            values.numpy()
        values[1:] *= torch.tensor(3.0)
        assert (values @ values.new_tensor([1, 2])).item() == 7
    assert waits == {"copy": 2, "_local_scalar_dense": 1}


@every_spec
def test_a_loss_and_its_gradient_need_nothing_from_the_host(name):
    """No read, and no tensor made from Python's numbers: either would keep the step out of a CUDA graph."""
    objective = random_objective(small(SPECS[name]), spread=0.002)
    batch = objective.batch(0, 8)
    with second_device() as waits:
        objective.to(DEVICE, torch.float32)
        batch = {name: region.map(lambda each: each.to(DEVICE, torch.float32)) for name, region in batch.items()}
        waits.clear()
        loss = sum(objective.loss_terms(batch).values())
        loss.backward()
    assert not waits
    assert (loss.device, loss.dtype) == (DEVICE, torch.float32)


@pytest.mark.parametrize(("name", "optimizer"), [("transport_periodic", "adam"), ("sod", "soap")])
def test_a_step_of_descent_does_not_wait_for_the_device(name, optimizer):
    compiled, equations = built(small(SPECS[name], training={"optimizer": optimizer}))
    session = Trainer(compiled.layout, equations, budget=Budget(steps=100), seed=0, device=DEVICE).session
    session.memory.until = 1.0
    with second_device() as waits:
        session.objective.to(DEVICE, torch.float32)
        descent = Descent(session, 1.0)
        for step in range(13):
            if step == 8:  # SOAP renews its bases often at first
                waits.clear()
            descent.optimizer.step(partial(descent.gradient, descent.next_batch()))
    assert not waits


def tiny(name, **training):
    return small(SPECS[name], network={"most_features": 20}, training=training)


def test_a_solve_that_is_resumed_on_another_device_ends_as_on_the_cpu(monkeypatch, tmp_path):
    def interrupt(status):
        if status.step:
            raise KeyboardInterrupt

    spec, steps = tiny("couette", polish=0.3), 32
    truth = apnn.solve(spec, steps=steps, device="cpu").record
    monkeypatch.setattr("apnn.solvers.select_device", lambda name: DEVICE)
    with second_device() as waits:
        with pytest.raises(KeyboardInterrupt):
            apnn.solve(spec, steps=steps, out=tmp_path / "run", callback=interrupt)
        found = apnn.solve(spec, steps=steps, out=tmp_path / "run", resume=True).record
    assert waits["_linalg_svd"]  # the head solve ran there
    assert found.loss == pytest.approx(truth.loss, rel=1e-3)


def test_parameters_are_fitted_on_another_device_as_on_the_cpu(monkeypatch, tmp_path):
    monkeypatch.setattr(sensitivity, "MOST_STEPS", 3)
    times = np.linspace(0.05, 1, 5)
    spec = varied(tiny("bgk_relaxation"), parameters={"Kn": {"guess": 0.5}}, exact=None)
    spec = with_readings(spec, tmp_path, {"t": times, "fourth": 27 / 4 - 2 * np.exp(-times / 0.2)}, noise=0.01)
    truth = apnn.solve(spec, steps=50, device="cpu").record.inferred["Kn"]
    monkeypatch.setattr("apnn.solvers.select_device", lambda name: DEVICE)
    with second_device():
        found = apnn.solve(spec, steps=50).record.inferred["Kn"]
    assert math.isfinite(truth["standard_error"])
    assert found == pytest.approx(truth, rel=1e-3)


@pytest.mark.gpu
@every_spec
def test_cuda_gives_the_loss_and_gradient_of_the_cpu(name):
    on_cuda, on_cpu = (loss_and_gradient(name, device, torch.float64) for device in ("cuda", "cpu"))
    for result, truth in zip(on_cuda, on_cpu, strict=True):
        assert result.is_cuda
        assert (result.cpu() - truth).norm() < 1e-9 * truth.norm()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["transport_periodic", "bgk_box", "boltzmann_kernel"])
def test_a_few_steps_lower_the_loss(name, device):
    compiled, equations = built(small(SPECS[name]))
    trained = Trainer(compiled.layout, equations, budget=Budget(steps=40), seed=0, device=torch.device(device)).train()
    first, last = trained.history[0].loss, trained.history[-1].loss
    assert math.isfinite(first)
    assert last < 0.8 * first
    assert all(each.device.type == "cpu" for each in trained.network.tensors().values())
