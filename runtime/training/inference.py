"""Fits the `guess` parameters to the readings, by Gauss-Newton steps around the solves for the heads.

The network is trained on the equations alone, and the readings move nothing but the parameters. So no weight between
the two has to be chosen, and the network cannot bend towards the noise.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.results.outputs import Outputs
from apnn.runtime.state import Coordinates
from apnn.runtime.training.curvature import FrozenBody
from apnn.runtime.training.estimates import Fit
from apnn.runtime.training.head_solve import HeadSolve
from apnn.runtime.training.objective import Batch, Objective, Stream
from apnn.runtime.training.quasi_newton import minimise
from apnn.runtime.training.schedule import Schedule
from apnn.runtime.training.sensitivity import length, respond
from apnn.runtime.training.smoothing import penalties, stations, waves

NUDGE = 1e-4  # of a parameter's size, for the difference quotients
NUDGE_EVALUATIONS = 4  # of the residuals: what a nudge costs before it can be stopped, with a wide network
MOST_ITERATIONS = 20
CLOSE_ENOUGH = 0.3  # of a standard error
SETBACK = 1.02  # a step that raises the misfit by more than this factor is halved
FEW_PARAMETERS = 4
SMALL_MOVE = 0.1  # of the parameters' sizes; a shorter one says little about the derivatives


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
        fields = {own.symbol.label: each for each in layout.fields for own in each.coefficients}
        self.names = [fields[each.name].name if each.name in fields else each.name for each in layout.guesses]
        self.noise = layout.observations.noise
        self.fit: Fit | None = None
        self._log = torch.tensor([each.log for each in layout.guesses], device="cpu")
        sizes = [fields[each.name].size if each.name in fields else abs(each.value) for each in layout.guesses]
        self._first_units = torch.where(self._log, 1.0, _numbers(sizes))
        self._units = self._first_units  # in which the last fit measured each parameter
        self._waves = [_numbers(waves(layout, each)) for each in layout.fields if each.waves[1:]]
        self._stations = {each.name: stations(layout, each) for each in layout.fields}
        self._responses: list[Tensor] = []  # of each head's weights, by parameter in the last dimension
        self._gradients = _numbers([])  # of the reported values, (values, parameters)
        columns = {name: _numbers(each) for name, each in layout.observations.columns.items()}
        self._read = [each.name for each in layout.outputs if each.name in columns]
        self._readings = torch.cat([columns[name] for name in self._read])
        self._at = {name: each for name, each in columns.items() if name not in self._read}

    @property
    def values(self) -> Tensor:
        return self.ansatz.inferred.values.clone()

    @property
    def settled(self) -> bool:
        return self.fit is not None and self.fit.settled(CLOSE_ENOUGH)

    def memory(self) -> dict[str, Any]:
        """What a checkpoint has to hold besides the weights."""
        fit = None if self.fit is None else asdict(self.fit)
        return {"fit": fit, "units": self._units, "gradients": self._gradients, "generator": self.generator.get_state()}

    def recall(self, memory: Mapping[str, Any]) -> None:
        self.fit = None if memory["fit"] is None else Fit(**memory["fit"])
        self._units, self._gradients = memory["units"], memory["gradients"]
        self.generator.set_state(memory["generator"])

    def settle(self, until: float) -> None:
        """Step until the parameters stand still, or the share `until` of the budget is spent."""
        training = self.objective.layout.settings.training
        points = max(training.polish_points, training.points_per_feature * self.ansatz.size)
        move: Move | None = None  # the last one, which was made from the weights `before`
        before, best = self.objective.weights(), math.inf
        keeps_slopes = False  # with many parameters they are the dearest part, so they are kept while they serve
        for _ in range(MOST_ITERATIONS):
            if self.schedule.progress >= until:
                return
            solve = self._solved(points)
            if solve is not None and self._cost() <= SETBACK * best:
                before = self.objective.weights()
                move = self._secant_step() if keeps_slopes else self.step(solve, 0, points, "fit")
                if move is None or self.fit is None or self.settled:
                    return
                best, keeps_slopes = self.fit.cost, len(self.names) > FEW_PARAMETERS
            elif move is not None:
                move, keeps_slopes = move.scaled(0.5), False
                self.ansatz.load_state_dict(before)
                self._apply(move)
            else:
                return

    def explore(self, until: float) -> None:
        """`settle`, but leave the heads as they are, since descent cannot go on from solved ones."""
        before = self.objective.weights()
        self.settle(until)
        self.ansatz.load_state_dict(before | {"inferred.values": self.values})

    def step(self, solve: HeadSolve, position: int, points: int, stream: Stream) -> Move | None:
        """One Gauss-Newton step from a committed `solve` on the batch named, unless the budget ends first."""
        if self.schedule.progress >= 1:
            return None
        prepared = partial(self.objective.batch, position, points, stream)
        before, misfit, reported, batch = self.objective.weights(), self._misfit(), self._reported(), prepared()
        started = time.monotonic()
        residuals = self._residuals(batch)
        set_up = NUDGE_EVALUATIONS * (time.monotonic() - started)

        def push_on(batch: Batch) -> dict[str, Tensor]:
            return {name: each - residuals[name] for name, each in self._residuals(batch).items()}

        units = torch.where(self._log, 1.0, self.values.abs().maximum(self._first_units))
        responses, slopes, gradients, worst = [], [], [], 0.0
        for nudge in (NUDGE * units).diag():
            if self.schedule.seconds_left < set_up:
                return None
            self._apply(Move(nudge, ()))
            # The network's start and gates follow the parameters, and may leave the heads little to do. So what is
            # left is also measured against the push with the solution held as it was.
            push, held = push_on(prepared()), push_on(batch)
            increments, left = respond(solve, push, self.schedule)
            self._apply(Move(0 * nudge, increments))
            slopes.append((self._misfit() - misfit) / NUDGE)
            gradients.append([(value - reported[name]) / NUDGE for name, value in self._reported().items()])
            self.ansatz.load_state_dict(before)
            responses.append(increments)
            worst = max(worst, left / max(length(push), length(held), 1e-300))
            if self.schedule.progress >= 1 or not slopes[-1].isfinite().all():
                return None
        self._units, self._gradients = units, _numbers(gradients).T
        self._responses = [torch.stack(parts, dim=-1) / NUDGE for parts in zip(*responses, strict=True)]
        return self._advance(misfit, torch.stack(slopes, dim=1), worst)

    def _secant_step(self) -> Move:
        """A step with the last derivatives, corrected by what the last move did to the misfit (Broyden's method)."""
        assert self.fit is not None
        misfit, moved = self._misfit(), self._place - self.fit.place
        unforeseen = misfit - self.fit.misfit - self.fit.slopes @ moved
        slopes = self.fit.slopes + torch.outer(unforeseen, moved) / moved.square().sum().clamp(min=SMALL_MOVE**2)
        return self._advance(misfit, slopes, self.fit.residual)

    def _advance(self, misfit: Tensor, slopes: Tensor, residual: float) -> Move:
        units, place = self._units, self._place
        smoothing = penalties(slopes, misfit, place, self._waves, self.noise)
        self.fit = Fit(misfit, slopes, residual, self.noise, smoothing, place)
        step = self.fit.step()
        # A parameter that starts near zero has no size of its own yet, so it may go as far as the others.
        reach = torch.where(self._log, 1.0, 2 * (units * ~self._log).max() / units)
        step = step / (step.abs() / reach).max().clamp(min=1)
        move = Move(step * units, [each @ step.to(each) for each in self._responses])
        self._apply(move)
        return move

    def conclude(self) -> dict[str, dict[str, float]]:
        """Bring `fit` up to the final weights, and give each reported value with its standard error."""
        reported = self._reported()
        errors = [math.nan] * len(reported)
        if self.fit is not None:
            self.fit = replace(self.fit, misfit=self._misfit(), place=self._place)
            errors = self.fit.errors(self._gradients).tolist()
        rows = zip(reported.items(), errors, strict=True)
        return {name: {"value": value, "standard_error": error} for (name, value), error in rows}

    def uncertainty(self, inferred: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
        """The relative error that the noise leaves in each output that was read, and in each `inferred` field."""
        if self.fit is None:
            return {}
        errors, readings = (each.chunk(len(self._read)) for each in (self.fit.errors(self.fit.slopes), self._readings))
        pairs = dict(zip(self._read, zip(errors, readings, strict=True), strict=True))
        for name, (labels, _) in self._stations.items():
            rows = [inferred[label] for label in labels]
            pairs[name] = _numbers([row["standard_error"] for row in rows]), _numbers([row["value"] for row in rows])
        return {name: float(error.norm() / value.norm().clamp(min=1e-300)) for name, (error, value) in pairs.items()}

    def _solved(self, points: int) -> HeadSolve | None:
        """Solve for the heads at the present parameters, if the equations have a value there."""
        batch = self.objective.batch(0, points, "fit")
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

    @torch.no_grad()
    def _residuals(self, batch: Batch) -> Mapping[str, Tensor]:
        """The equations have the present parameters. The solution has those that the `batch` was made with."""
        present = {name: each.to(self.objective.device) for name, each in self.ansatz.inferred.coordinates().items()}
        moved = {
            name: replace(region, sides=tuple(replace(side, at={**side.at, **present}) for side in region.sides))
            for name, region in batch.items()
        }
        return self.objective.equations.weighted_residuals(self.objective.sample(moved))

    @property
    def _place(self) -> Tensor:
        return torch.where(self._log, self.values.log(), self.values / self._units)

    def _cost(self) -> float:
        misfit = self._misfit()
        return float(misfit.norm()) if self.fit is None else replace(self.fit, misfit=misfit, place=self._place).cost

    def _misfit(self) -> Tensor:
        return self._evaluate(self._at, self._read) - self._readings

    def _reported(self) -> dict[str, float]:
        """The user's parameters, and each inferred field at its stations."""
        pairs = zip(self.names, self.values.tolist(), strict=True)
        reported = {name: value for name, value in pairs if name not in self._stations}
        for name, (labels, at) in self._stations.items():
            reported |= dict(zip(labels, self._evaluate(at, [name]).tolist(), strict=True))
        return reported

    def _evaluate(self, at: Coordinates, names: Sequence[str]) -> Tensor:
        """The outputs named, one after the other. None depends on an input that `at` leaves out."""
        layout, equations = self.objective.layout, self.objective.exact_equations
        rows = max(map(len, at.values()), default=len(self._readings) // len(self._read))
        at = {each.name: self._readings.new_full((rows,), each.upper) for each in layout.inputs} | dict(at)
        outputs = Outputs(layout, equations, TrainedNetwork(layout, equations, self.objective.weights()))
        chosen = [each for each in layout.outputs if each.name in names]
        found = outputs.columns(at, chosen)
        return torch.cat([found[name] for name in names])


def _numbers(values: object) -> Tensor:
    """The fit is small, and stays on the CPU wherever the network is."""
    return torch.tensor(values, dtype=torch.float64, device="cpu")
