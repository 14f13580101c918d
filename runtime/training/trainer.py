"""Trains a network on a compiled loss: descent on all weights, then a solve for the linear heads."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

from apnn.compiler.errors import ApnnError
from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.training.check import Check, check
from apnn.runtime.training.curvature import calibrate
from apnn.runtime.training.descent import descend
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.polish import Polisher
from apnn.runtime.training.schedule import Budget, Report, Schedule

FINEST_TOLERANCE = 1e-7  # of the relative residual; a budget is not spent on going below it
CHECK_RESERVE = 4


@dataclass(frozen=True)
class Trained:
    """The last entry of `history` is the loss of the final weights on fresh points."""

    network: TrainedNetwork
    history: Sequence[Report]
    check: Check


def train(
    layout: Layout,
    equations: CompiledEquations,
    *,
    budget: Budget,
    seed: int,
    device: torch.device,
    callback: Callable[[Report], None] = lambda report: None,
) -> Trained:
    """With an empty `budget` the steps and the tolerance of the settings serve. It stops early once converged."""
    settings = layout.settings.training
    objective = Objective(layout, equations, seed)
    calibrate(objective, settings.points)
    objective.to(device, torch.float64)
    started = time.monotonic()
    untrained = sum(objective.measure().values())
    if not math.isfinite(untrained):
        raise ApnnError("the loss is not finite before training: the equation has no value at the initial data")
    tolerance = FINEST_TOLERANCE if budget != Budget() else settings.tolerance
    if budget.deadline is not None:  # the final measurement is like that one, on a wider network
        budget = replace(budget, deadline=budget.deadline - min(CHECK_RESERVE * (time.monotonic() - started), 5.0))
    schedule = Schedule(replace(budget, steps=settings.steps) if budget == Budget() else budget, callback)
    if untrained > objective.negligible_loss:
        descend(objective.to(device, getattr(torch, settings.precision)), schedule, 1 - settings.polish)
        seconds_per_point = (time.monotonic() - schedule.started) / max(schedule.step, 1) / settings.points
        objective.to(device, torch.float64)
        if settings.polish:
            Polisher(objective, schedule, seed).run(tolerance**2 * untrained, seconds_per_point)
    loss = schedule.report("final", objective.measure()).loss
    weights = {name: values.cpu() for name, values in objective.ansatz.state_dict().items()}
    return Trained(TrainedNetwork(layout, equations, weights), schedule.history, check(objective, untrained, loss))
