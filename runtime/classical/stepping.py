"""Time stepping by Radau IIA collocation.

With s stages the method has order 2s − 1, is L-stable, and ends each step on the algebraic equations, so its steps
follow the solution and not ε. Its polynomial is the solution between steps.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from apnn.runtime.classical.axes import Elements
from apnn.runtime.classical.iteration import Unsolved, iterate
from apnn.runtime.classical.preconditioner import Linearisation, Solver
from apnn.runtime.classical.sweep import Sweep
from apnn.runtime.classical.system import DiscreteSystem

STAGES = 6
ITERATION_SHARE = 0.02  # of a step's tolerance, which the iteration may use up
RANDOM_SHARE = 2e-4  # the same where its error would count against a standard deviation
ROUNDING = 1e-12
EASY_ITERATIONS = 11  # beyond these, a longer step would cost more than it gains
WORTHWHILE_GROWTH = 1.3  # of the width, which takes new factors of the Jacobian
MOST_STEPS = 1000
MOST_FAILURES = 40


def iteration_tolerance(system: DiscreteSystem, tolerance: float) -> float:
    return max((RANDOM_SHARE if system.layout.random else ITERATION_SHARE) * tolerance, ROUNDING)


def linearise(system: DiscreteSystem, time: float, values: Tensor, rates: Tensor) -> Linearisation | Sweep:
    return (Sweep if system.swept else Linearisation)(system, time, values, rates)


class Radau:
    """Steps from `time` and `values`. The number of `stages` is even, so that the shifts come in conjugate pairs."""

    def __init__(self, system: DiscreteSystem, time: float, stages: int = STAGES) -> None:
        self.system, self.time, self.values = system, time, system.start
        self.unit = Elements("", (0.0, 1.0), stages, radau=True)
        self.nodes = self.unit.local_nodes[1:]
        self._slopes = self.unit.derivative(1)[0, 1:, 1:]
        shifts, vectors = torch.linalg.eig(self._slopes)
        upper = shifts.imag > 0
        into, back = torch.linalg.inv(vectors)[upper], -2 * vectors[:, upper]
        self._shifts: list[complex] = shifts[upper].tolist()
        self._into, self._back = torch.cat([into.real, into.imag]), torch.cat([back.real, -back.imag], dim=1)
        self._rates = torch.zeros_like(self.values)
        self._linearisation: Linearisation | Sweep | None = None
        self._solvers: list[Solver] = []
        self._solved_width = 0.0  # of the step that they are for
        self._last_width = 0.0
        self._fewest = math.inf  # iterations that a step has taken with this linearisation
        self._weights = torch.ones(())
        self.iterations = 0  # of the last attempt
        system.scales.remember(self.values)

    def attempt(self, width: float, tolerance: float) -> Tensor | None:
        """The values (stages + 1, points, samples, size) at the nodes of a step, or None if the iteration fails."""
        system, values = self.system, self.values
        if self._linearisation is None:
            self._linearisation = linearise(system, self.time, values, self._rates)
            self._fewest, self._solved_width = math.inf, 0.0
        if self._solved_width != width:
            self._solvers.clear()  # before the new ones take their memory
            self._solvers = [self._linearisation.solver(shift / width) for shift in self._shifts]
            self._solved_width = width

        def correction(changes: Tensor) -> Tensor:
            rates = torch.tensordot(self._slopes / width, changes, 1)
            residual = system.residual(self.time + width * self.nodes, values + changes, rates)
            real, imaginary = torch.tensordot(self._into, residual, 1).chunk(2)
            solved = [solve(torch.complex(a, b)) for solve, a, b in zip(self._solvers, real, imaginary, strict=True)]
            parts = torch.stack([z.real for z in solved] + [z.imag for z in solved])
            return (self._back @ parts.flatten(1)).reshape(changes.shape)

        def weigh(changes: Tensor) -> Tensor:
            self._weights = system.error_weights(torch.stack([values, values + changes[-1]]))
            return self._weights / math.sqrt(len(changes))

        guess = (width <= 3 * self._last_width) * width * self.nodes[:, None, None, None] * self._rates
        # A shorter step helps a preconditioner that leaves out streaming or scattering, but not one that averages.
        partial = isinstance(self._linearisation, Sweep) or self._linearisation.plan.reduced
        most = (2 if partial else 8) * EASY_ITERATIONS
        changes, count = iterate(correction, guess, weigh, iteration_tolerance(system, tolerance), most)
        self.iterations, self._fewest = count, min(self._fewest, count)
        if changes is None or count > 2 * self._fewest + 2:
            self._linearisation = None
        if changes is None:
            return None
        step = torch.cat([values[None], values + changes])
        if not self._last_width:
            self._start_consistently(step)
        return step

    def _start_consistently(self, step: Tensor) -> None:
        """Variables with no initial data get the value that their stages lead back to."""
        top = self.unit.analysis[-1]
        for each in self.system.unknowns.variables:
            if not each.evolves:
                own = step[..., self.system.unknowns.columns[each.name]]
                own[0] = -torch.tensordot(top[1:], own[1:], 1) / top[0]

    def error(self, step: Tensor) -> float:
        """The relative size of the last Legendre coefficient of the step just attempted."""
        return float((torch.tensordot(self.unit.analysis[-1], step, 1) * self._weights).norm())

    def accept(self, width: float, step: Tensor) -> None:
        self._rates = torch.tensordot(self._slopes[-1], step[1:] - step[0], 1) / width
        self.time, self.values, self._last_width = self.time + width, step[-1], width
        self.system.scales.remember(self.values)


def march(
    system: DiscreteSystem, tolerance: float, fewest: int, layer: float, memory: float
) -> tuple[Elements, Tensor]:
    """The time axis and the values (nodes, points, samples, size), from at least `fewest` steps.

    `layer` is the expected duration of the initial layer, and `memory` the bytes that the values may take.
    """
    time = system.layout.time
    assert time is not None
    radau, duration = Radau(system, time.lower), time.length
    width = first = max(min(duration, layer) / fewest, 1e-13 * abs(time.lower))
    edges, steps, failures, failed_at = [time.lower], list[Tensor](), 0, 0.0
    while (left := time.upper - radau.time) > 1e-12 * duration:
        if width > left / 2:
            width = left if width > 0.9 * left else left / 2
        step = radau.attempt(width, tolerance)
        if step is None:
            failures, failed_at, width = failures + 1, width, 0.3 * width
        # Data that contradict a boundary condition jump at once, and no first step is short enough for that.
        elif (error := radau.error(step) / tolerance) <= 1 or (not steps and width < 1e-4 * first):
            radau.accept(width, step)
            edges.append(radau.time)
            steps.append(step)
            if (growth := _growth(error, radau.iterations, has_failed=failed_at >= width)) > WORTHWHILE_GROWTH:
                width = min(width * growth, duration / fewest)
        else:
            width *= max(_fitting_ratio(error), 0.1)
        where = f"{time.name} = {radau.time:.3g}"
        if failures > MOST_FAILURES or width < 1e-14 * max(abs(radau.time), first):
            raise Unsolved(f"no time step succeeds at {where}; the solution may blow up or lose its smoothness there")
        if len(steps) > MOST_STEPS or (steps and len(steps) * steps[0].nbytes > memory):
            raise Unsolved(f"{len(steps)} time steps reach only {where}; the solution varies too fast to be stored")
    return Elements(time.name, (*edges[:-1], time.upper), STAGES, radau=True), torch.cat(steps)


def _fitting_ratio(error: float) -> float:
    """The width that would meet the tolerance, over that of a step with this `error` in units of the tolerance."""
    return 0.8 * math.pow(max(error, 1e-30), -1 / STAGES)


def _growth(error: float, iterations: int, has_failed: bool) -> float:
    """Of the width, after a step that was accepted."""
    # Long after a layer nothing changes on the scale of the time gone by, and steps may leap.
    growth = max(_fitting_ratio(error), 1.0) ** (2 if error < 1e-3 else 1)
    if has_failed:  # steps grow gently then, and not at all while the iteration finds them hard
        return min(growth, 1.5 if iterations < EASY_ITERATIONS else 1)
    return min(growth, 100)
