import math

import pytest
import torch
from formulas import random_objective
from problems import BGK, COUETTE, ELLIPSOIDAL, FOKKER_PLANCK, HIGH_FIELD, INFLOW, TRANSPORT, built, small, varied

from apnn import specs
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


@every_spec
def test_a_loss_and_its_gradient_need_nothing_from_the_host(name):
    """A tensor on the meta device has no values, so reading one fails, and so does mixing it with the CPU's."""
    for result in loss_and_gradient(name, "meta", torch.float32):
        assert (result.device.type, result.dtype) == ("meta", torch.float32)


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
