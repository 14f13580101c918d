"""L-BFGS on fixed points, within the budget of a schedule."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from apnn.runtime.training.schedule import Schedule
from apnn.runtime.training.team import ALONE, Team

ROUND_STEPS = 300
HISTORY = 30
LOSS_UNIT = 1e-8  # torch's L-BFGS has absolute thresholds, which a loss that starts at 1e8 stays clear of
STALL_STEPS = 8
STALL = 0.97  # a round ends when STALL_STEPS do not lower the loss to this share
PATIENT_STALL = 0.995


class _Finished(Exception):
    """Leaves torch's loop, which has no other way out of a line search."""


def minimise(
    parameters: Sequence[Tensor],
    loss_terms: Callable[[], dict[str, Tensor]],
    schedule: Schedule,
    phase: str,
    until: float = 1.0,
    team: Team = ALONE,
    patient: bool = False,
) -> tuple[float, float]:
    """One round. It leaves the best parameters that it saw, and gives the first loss and the best.

    The loss of a `team` is the sum of its members'. It is `patient` where there is nothing better to spend on.
    """
    optimizer = torch.optim.LBFGS(
        parameters,
        max_iter=ROUND_STEPS,
        history_size=HISTORY,
        tolerance_grad=0,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )
    lowest: list[float] = []  # the best loss so far, after each evaluation
    best = [each.detach().clone() for each in parameters]

    def closure() -> Tensor:
        terms = loss_terms()
        loss = torch.stack(list(terms.values())).sum()
        totals = team.totals(terms)
        value = sum(totals.values())
        if lowest and value < lowest[-1]:
            best[:] = [each.detach().clone() for each in parameters]
        lowest.append(min([*lowest[-1:], value]))
        if schedule.due and value == lowest[-1]:
            schedule.report(phase, totals)
        schedule.advance()
        stall = PATIENT_STALL if patient else STALL
        stalled = len(lowest) > STALL_STEPS and lowest[-1] > stall * lowest[-1 - STALL_STEPS]
        if stalled or team.most(schedule.progress) >= until or not 0 < value < math.inf:
            raise _Finished
        optimizer.zero_grad()
        scaled = loss / (lowest[0] * LOSS_UNIT)
        scaled.backward()
        team.add_up([scaled, *(each.grad for each in parameters)])
        return scaled

    with contextlib.suppress(_Finished):
        optimizer.step(closure)
    with torch.no_grad():
        for each, value in zip(parameters, best, strict=True):
            each.copy_(value)
    return lowest[0], lowest[-1]
