"""A captured step is the eager one. On the CPU a tape of kernels stands in for the CUDA graph."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from devices import taped
from formulas import random_objective
from problems import BGK, INFLOW, TRANSPORT, built, small

import apnn
from apnn.runtime.training import descent
from apnn.runtime.training.replay import Replayed, capture_on
from apnn.runtime.training.schedule import Budget
from apnn.runtime.training.trainer import Method, Trainer

ON_CUDA = pytest.param("cuda", marks=pytest.mark.gpu)


class Counted:
    """The capture that suits the device, with a count of its uses."""

    def __init__(self, device="cpu"):
        self.capture = capture_on(torch.device(device)) or taped
        self.captures = self.replays = 0

    def __call__(self, work):
        repeat, results = self.capture(work)
        self.captures += 1

        def counted():
            self.replays += 1
            repeat()

        return counted, results


@pytest.fixture
def unchecked(monkeypatch):
    """Training ends without its check, which is slow and no concern here."""
    monkeypatch.setattr(Trainer, "_conclude", lambda trainer: trainer.session)


def descended(monkeypatch, spec, capture, device="cpu", steps=24, **options):
    monkeypatch.setattr(descent, "capture_on", lambda device: capture)
    compiled, equations = built(spec)
    method = Method(partial(descent.descend, **options), polish=False)
    budget, device = Budget(steps=steps), torch.device(device)
    return Trainer(compiled.layout, equations, budget=budget, seed=0, device=device, method=method).train()


@pytest.mark.parametrize("device", ["cpu", ON_CUDA])
@pytest.mark.parametrize(
    "spec",
    [
        small(INFLOW, training={"optimizer": "adam"}),
        small({"extends": "sod"}),
        small(BGK, training={"learning_rate": 10}, discretization={"degree": 4}),
    ],
    ids=["walls", "adaptive points", "going back"],
)
def test_replayed_steps_reach_the_weights_of_eager_ones(unchecked, monkeypatch, caplog, spec, device):
    capture = Counted(device)
    replayed, eager = (descended(monkeypatch, spec, each, device) for each in (capture, None))
    assert "CUDA graph" not in caplog.text
    assert capture.replays >= 20
    assert (replayed.memory.setbacks > 0) == ("learning_rate" in spec["training"])
    assert sum(replayed.objective.measure().values()) == pytest.approx(
        sum(eager.objective.measure().values()), rel=0.02
    )
    if device == "cpu":
        torch.testing.assert_close(replayed.objective.weights(), eager.objective.weights(), rtol=1e-4, atol=1e-5)


def test_nothing_is_captured_if_the_user_says_so_or_brings_a_part(unchecked, monkeypatch):
    capture = Counted()
    descended(monkeypatch, small(TRANSPORT, training={"cuda_graph": False}), capture, steps=3)
    descended(monkeypatch, small(TRANSPORT), capture, steps=3, optimizer=torch.optim.Adam)
    assert capture.captures == 0
    monkeypatch.undo()
    monkeypatch.setattr(descent, "capture_on", lambda device: capture)
    apnn.solve(small(TRANSPORT, training={"polish": 0}), steps=3, network=lambda inputs: torch.nn.Linear(inputs, 4))
    assert capture.captures == 0


def weighted_sum(batch):
    region = batch["interior"]
    return [(region.root_weights * region.sides[0].at["x"]).sum()]


def batches(device="cpu", counts=(8, 8, 8, 8)):
    objective = random_objective(small(TRANSPORT)).to(torch.device(device), torch.float32)
    return [objective.batch(8 * index, count) for index, count in enumerate(counts)]


def assert_right(work, capture, batches):
    replayed = Replayed(work, capture)
    for batch in batches:
        torch.testing.assert_close(replayed(batch), weighted_sum(batch))


def test_a_batch_of_another_form_is_not_replayed():
    capture, given = Counted(), batches(counts=(8, 8, 4, 8, 8))
    (side,) = given[3]["interior"].sides
    given[3]["interior"] = replace(given[3]["interior"], sides=(replace(side, inputs=side.inputs[:1]),))
    assert_right(weighted_sum, capture, given)
    assert (capture.captures, capture.replays) == (1, 2)


@pytest.mark.parametrize("device", ["cpu", ON_CUDA])
def test_work_that_reads_from_the_device_goes_on_eagerly(caplog, device):
    def reading(batch):
        return [each * (each.item() > 0) for each in weighted_sum(batch)]

    capture = Counted(device)
    assert_right(reading, capture, batches(device))
    assert capture.captures == 0
    assert caplog.text.count("without a CUDA graph") == 1


def test_a_replay_that_misses_the_new_points_is_given_up(caplog):
    def stale(work):
        return lambda: None, work()

    assert_right(weighted_sum, stale, batches())
    assert caplog.text.count("another result") == 1
