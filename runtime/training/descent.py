"""Stochastic descent on all weights, with fresh points at every step."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from apnn.compiler.errors import ApnnError
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.schedule import Schedule

WARM_UP_STEPS = 30
REPORT_EVERY = 20


def _soap(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    from pytorch_optimizer import SOAP  # slow to import

    return SOAP(parameters, betas=(0.95, 0.99), weight_decay=0.0, precondition_frequency=20, eps=1e-15)


def _adam(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, betas=(0.9, 0.99), eps=1e-15)


OPTIMIZERS: dict[str, Callable[[Iterable[Tensor]], torch.optim.Optimizer]] = {"soap": _soap, "adam": _adam}


def descend(objective: Objective, schedule: Schedule, until: float) -> None:
    """Train until the share `until` of the budget is spent. The rate falls to zero on the way."""
    settings = objective.layout.settings.training
    optimizer = OPTIMIZERS[settings.optimizer](objective.ansatz.parameters())
    unit = None
    for batch in objective.batches(settings.points):
        remaining = 1 - schedule.progress / until if until else 0.0
        if remaining <= 0:
            return
        for group in optimizer.param_groups:
            group["lr"] = settings.learning_rate * remaining * min(1, (schedule.step + 1) / WARM_UP_STEPS)
        terms = objective.loss_terms(batch)
        loss = torch.stack(list(terms.values())).sum()
        # In units of the first loss, so that the optimiser's statistics stay within the range of float32.
        unit = loss.detach().clamp(min=1e-30) if unit is None else unit
        optimizer.zero_grad()
        (loss / unit).backward()
        if schedule.step % REPORT_EVERY == 0:
            schedule.report(settings.optimizer, {name: term.item() for name, term in terms.items()})
            if not math.isfinite(schedule.history[-1].loss):
                raise ApnnError(f"the loss is not finite at step {schedule.step}")
        optimizer.step()
        schedule.step += 1
