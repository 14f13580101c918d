"""Several processes, with gloo on the loopback interface, against one."""

import os
import signal
import socket
import sys

import numpy as np
import processes
import pytest
import safetensors.torch
import yaml
from problems import INFLOW, VLASOV_POISSON, built, small
from solutions import DIFFUSION

import apnn
from apnn.runtime.training.adaptive import following_residual
from apnn.runtime.training.objective import Objective, Shard

X = np.linspace(0, 1, 21)
SPEC = small(DIFFUSION, network={"most_features": 120}, training={"precision": "float64"}, discretization={"degree": 3})
CLOSED = {"extends": "heat_flow"}


@pytest.mark.parametrize("spec", [INFLOW, VLASOV_POISSON, CLOSED], ids=["walls", "field", "conditions"])
def test_the_losses_of_the_shards_add_up(spec):
    compiled, equations = built(small(spec))
    objective = Objective(compiled.layout, equations)
    for head in objective.ansatz.heads:
        head.weight.data.normal_(std=1e-3)
    whole = objective.loss_terms(next(objective.batches(32, first=5)))
    batches = [next(objective.batches(32, first=5, shard=Shard(index, 3))) for index in range(3)]
    assert [len(each["interior"].root_weights) for each in batches] == [11, 11, 10]
    parts = [objective.loss_terms(each) for each in batches]
    for name, term in whole.items():
        assert sum(each[name].item() for each in parts) == pytest.approx(term.item(), rel=1e-10)


def test_shards_that_follow_the_residual_measure_the_domain():
    compiled, equations = built(small(DIFFUSION, parameters={"eps": 1}))
    objective = Objective(compiled.layout, equations)
    streams = [following_residual(objective, 512, shard=Shard(index, 2)) for index in range(2)]
    measure = sum(next(each)["interior"].root_weights.square().sum().item() for each in streams for _ in range(32))
    assert measure / 32 == pytest.approx(0.1, rel=0.02)


def launch(home, spec, *arguments):
    """Two ranks, in the environment that torchrun gives them."""
    (home / "spec.yaml").write_text(yaml.safe_dump(spec))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "test"}
    shared["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    arguments = ["solve", home / "spec.yaml", "--out", home / "run", "--device", "cpu", *arguments]
    return [processes.start(home / rank, *arguments, **shared, RANK=rank, LOCAL_RANK=rank) for rank in "01"]


@pytest.mark.parametrize("optimizer", ["adam", "lbfgs"])
def test_two_processes_descend_as_one_does(optimizer, tmp_path):
    spec = small(SPEC, training={"polish": 0, "optimizer": optimizer})
    ranks = launch(tmp_path, spec, "--steps", 25)
    alone = apnn.solve(spec, steps=25, device="cpu")
    assert [processes.status(each) for each in ranks] == [0 if alone.record.trusted else 3, 0]
    together = safetensors.torch.load_file(tmp_path / "run/weights.safetensors")
    for name, weights in alone.approximation.tensors().items():
        np.testing.assert_allclose(together[name], weights, atol=1e-7)
    assert "processes 2" in (tmp_path / "0.out").read_text()
    assert (tmp_path / "1.out").read_text() == (tmp_path / "1.err").read_text() == ""


def test_a_signal_to_one_stops_both_and_they_resume_to_the_closed_form(tmp_path):
    ranks = launch(tmp_path, SPEC, "--time", 1000, "--checkpoint-every", 0)
    processes.wait_until((tmp_path / "run/checkpoint.zip").exists)
    os.kill(ranks[1].pid, signal.SIGTERM)
    assert [processes.status(each) for each in ranks] == [143, 143]

    ranks = launch(tmp_path, SPEC, "--time", 1000, "--steps", 250, "--resume")
    assert [processes.status(each) for each in ranks] == [0, 0]
    solution, truth = apnn.load(tmp_path / "run"), 1 + 0.5 * np.exp(-0.4 * np.pi**2 / 3) * np.cos(2 * np.pi * X)
    assert "polish" in solution.history["phase"]
    assert solution.evaluate(t=0.1, x=X)["rho"] == pytest.approx(truth, abs=1e-4)
