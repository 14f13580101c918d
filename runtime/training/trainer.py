"""Trains a network on a compiled loss: descent on all weights, then a solve for the linear heads."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch

from apnn.compiler.errors import ApnnError
from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.training.check import Check, check, measure
from apnn.runtime.training.curvature import calibrate
from apnn.runtime.training.descent import descend
from apnn.runtime.training.estimates import judged
from apnn.runtime.training.inference import Inference
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.polish import Polisher
from apnn.runtime.training.schedule import Budget, Report, Schedule

FINEST_TOLERANCE = 1e-7  # of the relative residual; a budget is not spent on going below it
CHECK_RESERVE = 4
FIT_SHARE = 0.2  # of the budget, at most, for each of the two fits of inferred parameters that come before the polish


@dataclass(frozen=True)
class Trained:
    """The last entry of `history` is the loss of the final weights on fresh points.

    `inferred` holds the `value` and the `standard_error` of each `guess` parameter.
    """

    network: TrainedNetwork
    history: Sequence[Report]
    check: Check
    inferred: Mapping[str, Mapping[str, float]] = field(default_factory=dict)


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
    untrained = measure(objective)
    if not math.isfinite(untrained.loss):
        raise ApnnError("the loss is not finite before training: the equation has no value at the initial data")
    tolerance = FINEST_TOLERANCE if budget != Budget() else settings.tolerance
    if budget.deadline is not None:  # the final measurement is like that one, on a wider network
        budget = replace(budget, deadline=budget.deadline - min(CHECK_RESERVE * (time.monotonic() - started), 5.0))
    schedule = Schedule(replace(budget, steps=settings.steps) if budget == Budget() else budget, callback)
    inference = Inference(objective, schedule, seed) if layout.guesses else None
    if inference is not None:
        _train_and_fit(objective, schedule, inference, tolerance**2 * untrained.loss, seed)
        untrained = inference.untrained()
    elif untrained.loss > objective.negligible_loss:
        descend(objective.to(device, getattr(torch, settings.precision)), schedule, 1 - settings.polish)
        objective.to(device, torch.float64)
        if settings.polish:
            Polisher(objective, schedule, seed).run(tolerance**2 * untrained.loss)
    final = measure(objective)
    schedule.report("final", final.terms)
    weights = {name: values.cpu() for name, values in objective.ansatz.state_dict().items()}
    trained = Trained(TrainedNetwork(layout, equations, weights), schedule.history, check(objective, untrained, final))
    if inference is None:
        return trained
    inferred = inference.conclude()
    return replace(trained, inferred=inferred, check=judged(trained.check, inference.fit, inference.names))


def _train_and_fit(objective: Objective, schedule: Schedule, inference: Inference, target: float, seed: int) -> None:
    """Descent is interrupted by a first fit, so that the hidden layers learn the solution near the right parameters."""
    settings, device = objective.layout.settings.training, objective.device
    half = min(1 - settings.polish, 2 * FIT_SHARE) / 2
    for fit in (inference.explore, inference.settle):
        descend(objective.to(device, getattr(torch, settings.precision)), schedule, min(schedule.progress + half, 1))
        objective.to(device, torch.float64)
        fit(min(schedule.progress + FIT_SHARE, 1))
    Polisher(objective, schedule, seed, inference).run(target)
