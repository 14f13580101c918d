"""Trains a network on a compiled loss: descent on all weights, then a solve for the linear heads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.training.curvature import calibrate
from apnn.runtime.training.descent import descend
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.quasi_newton import polish
from apnn.runtime.training.schedule import Budget, Report, Schedule


@dataclass(frozen=True)
class Trained:
    """The last entry of `history` is the loss of the final weights on fresh points."""

    network: TrainedNetwork
    history: Sequence[Report]


def train(
    layout: Layout,
    equations: CompiledEquations,
    *,
    budget: Budget,
    seed: int,
    device: torch.device,
    callback: Callable[[Report], None] = lambda report: None,
) -> Trained:
    """With an empty `budget` it takes at most the steps of the settings. It stops early once it has converged."""
    settings = layout.settings.training
    schedule = Schedule(replace(budget, steps=settings.steps) if budget == Budget() else budget, callback)
    objective = Objective(layout, equations, seed)
    calibrate(objective, settings.points)
    descend(objective.to(device, getattr(torch, settings.precision)), schedule, 1 - settings.polish)
    objective.to(device, torch.float64)
    if settings.polish:
        polish(objective, schedule, seed)
    schedule.report("final", objective.measure())
    weights = {name: values.cpu() for name, values in objective.ansatz.state_dict().items()}
    return Trained(TrainedNetwork(layout, equations, weights), schedule.history)
