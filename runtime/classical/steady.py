"""The solution of a steady problem."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from apnn.runtime.classical.conditions import Conditions
from apnn.runtime.classical.iteration import Unsolved, iterate
from apnn.runtime.classical.stepping import iteration_tolerance, linearise
from apnn.runtime.classical.system import DiscreteSystem

MOST_NEWTON_STEPS = 30
MOST_ITERATIONS = 100
MOST_SWEEPS = 400
MOST_HALVINGS = 12

Correction = Callable[[Tensor], Tensor]


def settle(system: DiscreteSystem, tolerance: float) -> Tensor:
    """The steady solution (1, points, samples, size), by Newton's method."""
    values = system.start[None]
    # A sweep hardly depends on where it was linearised, so that starting again seldom helps it.
    attempts, most = (2, MOST_SWEEPS) if system.swept else (MOST_NEWTON_STEPS, MOST_ITERATIONS)
    for _ in range(attempts):
        correction = _correction(system, values)
        solution, _ = iterate(correction, values, system.error_weights, iteration_tolerance(system, tolerance), most)
        if solution is not None:
            return solution
        if (nearer := _damped_step(system, correction, values)) is None:
            break
        values = nearer
    raise Unsolved("Newton's method finds no steady solution; there may be none or many, or 'initial' is a poor guess")


def _damped_step(system: DiscreteSystem, correction: Correction, values: Tensor) -> Tensor | None:
    """Far from the solution, go as much of a step as makes the next correction smaller."""
    step = correction(values)
    weights = system.error_weights(values + step)
    for share in (0.5**halvings for halvings in range(MOST_HALVINGS)):
        trial = values + share * step
        if (correction(trial) * weights).norm() < (1 - share / 4) * (step * weights).norm():
            return trial
    return None


def _correction(system: DiscreteSystem, values: Tensor) -> Correction:
    """Newton's correction of a guess, with the Jacobian at `values`."""
    still = torch.zeros_like(values)
    solve = linearise(system, 0.0, values[0], still[0]).solver(0)

    def inverse(residual: Tensor) -> Tensor:
        return solve(residual.to(torch.complex128)).real

    amend = Conditions(system).amendment(values[0], inverse) if system.conditioned else None

    def correction(guess: Tensor) -> Tensor:
        step = -inverse(system.residual(still.new_zeros(1), guess, still)[0])
        return (step if amend is None else step + amend(guess[0], step))[None]

    return correction
