"""How the solution follows an inferred parameter: the linearized equations, solved for a change of the heads.

A small change of the parameter moves the residuals by b. The heads make up for it where |r(w + δw) − r(w) + b|² is
least, so the error of the solution itself cancels, and the readings take no part.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from apnn.runtime.training.head_solve import HeadSolve
from apnn.runtime.training.quasi_newton import minimise
from apnn.runtime.training.schedule import Schedule

MOST_STEPS = 40


def length(residuals: Mapping[str, Tensor]) -> float:
    return math.sqrt(sum(float(each.square().sum()) for each in residuals.values()))


def respond(solve: HeadSolve, push: Mapping[str, Tensor], schedule: Schedule) -> tuple[list[Tensor], float]:
    """The changes of the heads' weights that cancel `push` in the residuals, and the size of what is left."""
    size = length(push)
    shifts = [torch.zeros_like(each).requires_grad_() for each in solve.parameters]
    if not 0 < size < math.inf:
        return solve.increments(shifts), 0.0 if size == 0 else math.inf
    with torch.no_grad():
        solved = solve.coordinates()
        offsets = {name: push[name] - each for name, each in solve.residuals(solved).items()}

    def terms() -> dict[str, Tensor]:
        moved = solve.residuals([each + size * shift for each, shift in zip(solved, shifts, strict=True)])
        return {name: (each + offsets[name]).square().sum() for name, each in moved.items()}

    # These steps count against the budget, but their loss is not the solution's and stays out of the history.
    last_step = schedule.step + MOST_STEPS
    budget = replace(schedule.budget, steps=min(last_step, schedule.budget.steps or last_step))
    aside = Schedule(budget, lambda report: None, schedule.step, started=schedule.started)
    _, best = minimise(shifts, terms, aside, "sensitivity")
    schedule.step = aside.step
    return solve.increments([size * each for each in shifts]), math.sqrt(best)
