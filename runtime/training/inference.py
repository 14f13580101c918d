"""Fits the `guess` parameters to the readings, by Gauss-Newton steps around the solves for the heads.

The network is trained on the equations alone, and the readings move nothing but the parameters. So no weight between
the two has to be chosen, and the network cannot bend towards the noise.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.results.outputs import Outputs
from apnn.runtime.results.statistics import Reduction
from apnn.runtime.training.check import Residual, measure
from apnn.runtime.training.curvature import FrozenBody
from apnn.runtime.training.estimates import Fit
from apnn.runtime.training.head_solve import HeadSolve
from apnn.runtime.training.objective import Batch, Objective
from apnn.runtime.training.quasi_newton import minimise
from apnn.runtime.training.schedule import Schedule
from apnn.runtime.training.sensitivity import length, respond

NUDGE = 1e-4  # of a parameter's size, for the difference quotients
MOST_ITERATIONS = 20
CLOSE_ENOUGH = 0.3  # of a standard error
SETBACK = 1.02  # a step that raises the misfit by more than this factor is halved
POSITION = 1 << 21  # in the sequence of points


@dataclass(frozen=True)
class Move:
    """A change of the parameters, and the change of each head's weights that follows it."""

    step: Tensor
    increments: Sequence[Tensor]

    def scaled(self, share: float) -> Move:
        return Move(share * self.step, [share * each for each in self.increments])


class Inference:
    """A step counts in the logarithm of a `log` parameter. The objective must be in float64."""

    def __init__(self, objective: Objective, schedule: Schedule, seed: int) -> None:
        layout = objective.layout
        assert layout.observations is not None
        self.objective, self.schedule, self.ansatz = objective, schedule, objective.ansatz
        self.generator = torch.Generator().manual_seed(seed)
        self.names = self.ansatz.inferred.names
        self.noise = layout.observations.noise
        self.fit: Fit | None = None
        self._log = torch.tensor([each.log for each in layout.guesses], device="cpu")
        self._units = self._first = torch.where(self._log, 1.0, self.values.abs())
        columns = {name: self._first.new_tensor(each) for name, each in layout.observations.columns.items()}
        self._read = [each for each in layout.outputs if each.name in columns]
        self._readings = torch.cat([columns.pop(each.name) for each in self._read])
        rows = len(self._readings) // len(self._read)
        # No reading depends on an input that the table leaves out.
        self._at = {each.name: self._first.new_full((rows,), each.upper) for each in layout.inputs} | columns

    @property
    def values(self) -> Tensor:
        return self.ansatz.inferred.values.clone()

    @property
    def settled(self) -> bool:
        return self.fit is not None and self.fit.settled(CLOSE_ENOUGH)

    def settle(self, until: float) -> None:
        """Step until the parameters stand still, or the share `until` of the budget is spent."""
        objective, points = self.objective, self.objective.layout.settings.training.polish_points
        points = max(points, objective.layout.settings.training.points_per_feature * self.ansatz.size)
        best, move, before = math.inf, None, self._weights()
        for _ in range(MOST_ITERATIONS):
            if self.schedule.progress >= until:
                return
            solve = self._solved(points)
            misfit = math.inf if solve is None else float(self._misfit().norm())
            if solve is not None and misfit <= SETBACK * best:
                best, before = misfit, self._weights()
                move = self.step(solve, POSITION, points)
                if move is None or self.settled:
                    return
            elif move is not None:
                move = move.scaled(0.5)
                self.ansatz.load_state_dict(before)
                self._apply(move)

    def explore(self, until: float) -> None:
        """`settle`, but leave the heads as they are, since descent cannot go on from solved ones."""
        before = self._weights()
        self.settle(until)
        self.ansatz.load_state_dict(before | {"inferred.values": self.values})

    def step(self, solve: HeadSolve, position: int, points: int) -> Move | None:
        """One Gauss-Newton step from a committed `solve` on the batch named, unless the budget ends first."""
        before, misfit, batch = self._weights(), self._misfit(), self.objective.batch(position, points)
        residuals = self._residuals(batch)
        units = torch.where(self._log, 1.0, self.values.abs().maximum(self._first))
        responses, slopes, worst = [], [], 0.0
        for nudge in (NUDGE * units).diag():
            self._apply(Move(nudge, ()))
            # The network's start and gates follow the parameters, and may leave the heads little to do. So what is
            # left is also measured against the push with the solution held as it was.
            push, held = (
                {name: each - residuals[name] for name, each in self._residuals(own).items()}
                for own in (self.objective.batch(position, points), batch)
            )
            increments, left = respond(solve, push, self.schedule)
            self._apply(Move(0 * nudge, increments))
            slopes.append((self._misfit() - misfit) / NUDGE)
            self.ansatz.load_state_dict(before)
            responses.append(increments)
            worst = max(worst, left / max(length(push), length(held), 1e-300))
            if self.schedule.progress >= 1 or not slopes[-1].isfinite().all():
                return None
        self.fit, self._units = Fit(misfit, torch.stack(slopes, dim=1), worst, self.noise), units
        step = self.fit.step()
        # A parameter that starts near zero has no size of its own yet, so it may go as far as the others.
        reach = torch.where(self._log, 1.0, 2 * (units * ~self._log).max() / units)
        step = step / (step.abs() / reach).max().clamp(min=1)
        heads = [torch.stack(parts, dim=-1) for parts in zip(*responses, strict=True)]
        move = Move(step * units, [each @ step.to(each) / NUDGE for each in heads])
        self._apply(move)
        return move

    def conclude(self) -> dict[str, dict[str, float]]:
        """Bring `fit` up to the final weights, and give each parameter's value and standard error."""
        errors = torch.full_like(self._units, math.nan)
        if self.fit is not None:
            self.fit = replace(self.fit, misfit=self._misfit())
            errors = self.fit.errors() * torch.where(self._log, self.values, self._units)
        rows = zip(self.names, self.values.tolist(), errors.tolist(), strict=True)
        return {name: {"value": value, "standard_error": error} for name, value, error in rows}

    def untrained(self) -> Residual:
        """The loss of the network's start alone, at the present parameters."""
        before = self._weights()
        self._apply(Move(0 * self._units, [-head.weight.detach() for head in self.ansatz.heads]))
        loss = measure(self.objective)
        self.ansatz.load_state_dict(before)
        return loss

    def _solved(self, points: int) -> HeadSolve | None:
        """Solve for the heads at the present parameters, if the equations have a value there."""
        batch = self.objective.batch(POSITION, points)
        if not math.isfinite(length(self._residuals(batch))):
            return None
        solve = HeadSolve(FrozenBody(self.objective, batch), self.generator)
        minimise(solve.parameters, solve.loss_terms, self.schedule, "fit")
        solve.commit()
        return solve

    @torch.no_grad()
    def _apply(self, move: Move) -> None:
        self.ansatz.inferred.values.copy_(
            torch.where(self._log, self.values * move.step.exp(), self.values + move.step)
        )
        for head, increment in zip(self.ansatz.heads, move.increments, strict=False):
            head.weight.add_(increment)

    def _weights(self) -> dict[str, Tensor]:
        return {name: values.to("cpu", copy=True) for name, values in self.ansatz.state_dict().items()}

    @torch.no_grad()
    def _residuals(self, batch: Batch) -> Mapping[str, Tensor]:
        """The equations have the present parameters. The solution has those that the `batch` was made with."""
        present = {name: each.to(self.objective.device) for name, each in self.ansatz.inferred.coordinates().items()}
        sample = self.objective.sample(batch, lambda points: self.ansatz(replace(points, at={**points.at, **present})))
        return self.objective.equations.weighted_residuals(sample)

    def _misfit(self) -> Tensor:
        layout, equations = self.objective.layout, self.objective.exact_equations
        outputs = Outputs(layout, equations, TrainedNetwork(layout, equations, self._weights()))
        found = outputs.columns(self._at, self._read, Reduction({}, lambda values: {"": values[:, 0]}))
        return torch.cat([found[each.name] for each in self._read]) - self._readings
