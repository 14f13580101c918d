"""L-BFGS in rounds, each on its own fixed points."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from apnn.runtime.training.curvature import FrozenBody
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.polish import HeadSolve
from apnn.runtime.training.schedule import Schedule

ROUND_STEPS = 150
HISTORY = 30
LOSS_UNIT = 1e-8  # torch's L-BFGS has absolute thresholds, which a loss that starts at 1e8 stays clear of
REPORT_EVERY = 20
CONVERGED = 0.97


class _Spent(Exception):
    """The budget ran out in the middle of a line search."""


def minimise(
    parameters: Sequence[Tensor],
    loss_terms: Callable[[], dict[str, Tensor]],
    schedule: Schedule,
    phase: str,
    until: float = 1.0,
) -> tuple[float, float]:
    """One round. It leaves the best parameters that it saw, and gives the first loss and the best."""
    optimizer = torch.optim.LBFGS(
        parameters,
        max_iter=ROUND_STEPS,
        max_eval=ROUND_STEPS,
        history_size=HISTORY,
        tolerance_grad=0,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )
    losses: list[float] = []
    best = [each.detach().clone() for each in parameters]

    def closure() -> Tensor:
        if losses and schedule.progress >= until:
            raise _Spent
        terms = loss_terms()
        loss = torch.stack(list(terms.values())).sum()
        value = loss.item()
        if not math.isfinite(value) or value == 0:
            raise _Spent
        if losses and value < min(losses):
            best[:] = [each.detach().clone() for each in parameters]
        losses.append(value)
        if schedule.step % REPORT_EVERY == 0:
            schedule.report(phase, {name: term.item() for name, term in terms.items()})
        schedule.step += 1
        optimizer.zero_grad()
        scaled = loss / (losses[0] * LOSS_UNIT)
        scaled.backward()
        return scaled

    try:
        optimizer.step(closure)
    except _Spent:
        pass
    with torch.no_grad():
        for each, value in zip(parameters, best, strict=True):
            each.copy_(value)
    return (losses[0], min(losses)) if losses else (0.0, 0.0)


def polish(objective: Objective, schedule: Schedule, seed: int) -> None:
    points = objective.layout.settings.training.polish_points
    generator = torch.Generator().manual_seed(seed)
    previous = math.inf
    position = 0
    while schedule.progress < 1:
        solve = HeadSolve(FrozenBody(objective, objective.batch(position, points)), generator)
        first, best = minimise(solve.parameters, solve.loss_terms, schedule, "polish")
        solve.commit()
        if best >= CONVERGED * previous:
            return
        previous, position = best, position + points
