"""The first phase of training, on all weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor

from apnn.compiler.errors import ApnnError
from apnn.runtime.training.adaptive import following_residual
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.quasi_newton import minimise
from apnn.runtime.training.schedule import Schedule
from apnn.runtime.training.soap import Soap

WARM_UP_STEPS = 30

OPTIMIZERS: dict[str, Callable[[Iterable[Tensor]], torch.optim.Optimizer]] = {
    "soap": Soap,
    "adam": partial(torch.optim.Adam, betas=(0.9, 0.99), eps=1e-15),
}


def descend(objective: Objective, schedule: Schedule, until: float) -> None:
    """Train until the share `until` of the budget is spent."""
    (_in_rounds if objective.layout.settings.training.optimizer == "lbfgs" else _stochastic)(objective, schedule, until)


def _stochastic(objective: Objective, schedule: Schedule, until: float) -> None:
    """Fresh points at every step, and a rate that falls to zero."""
    settings = objective.layout.settings.training
    optimizer = OPTIMIZERS[settings.optimizer](objective.ansatz.parameters())
    unit = None
    stream = following_residual if settings.adaptive else Objective.batches
    for batch in stream(objective, settings.points):
        if schedule.progress >= until:
            break
        rate = settings.learning_rate * (1 - schedule.progress / until) * min(1, (schedule.step + 1) / WARM_UP_STEPS)
        for group in optimizer.param_groups:
            group["lr"] = max(rate, 0.0)
        terms = objective.loss_terms(batch)
        loss = torch.stack(list(terms.values())).sum()
        # In units of the first loss, so that the optimiser's statistics stay within the range of float32.
        unit = loss.detach().clamp(min=1e-30) if unit is None else unit
        optimizer.zero_grad()
        (loss / unit).backward()
        if schedule.due and not math.isfinite(schedule.report(settings.optimizer, terms).loss):
            raise _divergence(objective, schedule)
        optimizer.step()
        schedule.advance()
    if not all(weight.isfinite().all() for weight in objective.ansatz.parameters()):
        raise _divergence(objective, schedule)


def _divergence(objective: Objective, schedule: Schedule) -> ApnnError:
    rate = objective.layout.settings.training.learning_rate
    return ApnnError(
        f"training diverged: the loss is not finite at step {schedule.step}. "
        f"Try --set training.learning_rate={rate / 4:g}"
    )


def _in_rounds(objective: Objective, schedule: Schedule, until: float) -> None:
    points = 4 * objective.layout.settings.training.points
    for position in itertools.count(step=points):
        if schedule.progress >= until:
            return
        terms = partial(objective.loss_terms, objective.batch(position, points))
        minimise(list(objective.ansatz.parameters()), terms, schedule, "lbfgs", until)
