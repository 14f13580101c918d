"""The thin structures of a solution, the initial layer and the fronts, and the gates that are shaped by them.

A gate is a fixed function that vanishes at the initial time. Each variable is its start plus gates times the
network's output, so the initial data hold for all weights, and the output stays of order one inside a layer.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from apnn.compiler.layout import Layout, Variable
from apnn.compiler.settings import FrontShape
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network.inferred import Inferred
from apnn.runtime.state import Coordinates, State

THIN_LAYER = 0.1  # an initial layer shorter than this share of the time span gets inputs and points of its own
NEGLIGIBLE_LAYER = 1e-8
FRONT_REACH = 4.5  # in widths; beyond it a front is not felt


@dataclass(frozen=True)
class Front:
    """The signed `distance` from a front, and its `spread`: now, at first (`width`) and at the final time."""

    distance: Tensor
    spread: Tensor
    width: float
    last_spread: Tensor
    moves: bool

    @property
    def nearness(self) -> Tensor:
        return torch.exp(-((self.distance / (FRONT_REACH * self.spread)) ** 4))


class Layers:
    """`equations` are those in float64 on the CPU, where coordinates are encoded."""

    def __init__(self, layout: Layout, equations: CompiledEquations) -> None:
        self.layout, self.equations = layout, equations
        self.time = layout.time
        # They serve where points carry no inferred values, so that sampling does not move with the fit.
        self._guesses = Inferred(layout.guesses).coordinates()
        self.span = math.inf if self.time is None else self.time.length
        ranges = {each.name: torch.tensor([each.lower, each.upper], dtype=torch.float64) for each in layout.inputs}
        times = torch.as_tensor(self.collision_time(ranges))
        # With soft constraints nothing is built in, and data at equilibrium hardly feel a very thin layer.
        felt = layout.departure > 0 or float(times.max()) > NEGLIGIBLE_LAYER * self.span
        self.thin = not layout.soft and self.time is not None and float(times.min()) < THIN_LAYER * self.span and felt
        self.spreading = any(shape.speed for shape in layout.settings.network.fronts)

    def collision_time(self, at: Coordinates) -> Tensor | float:
        rate = self.layout.settings.network.collision_rate
        if not rate or self.layout.stiffness is None:
            return 1 / rate if rate else math.inf
        name, power = self.layout.stiffness
        known: dict[str, Tensor | float] = {**self.layout.parameters, **self._guesses, **at}
        return known[name] ** power / rate

    def collisions(self, at: Coordinates) -> Tensor:
        """The time since the start, in collision times."""
        assert self.time is not None
        return (at[self.time.name] - self.time.lower) / self.collision_time(at)

    def fronts(self, at: Coordinates) -> list[Front]:
        shapes = self.layout.settings.network.fronts
        if not shapes:
            return []
        final = (
            at if self.time is None else {**at, self.time.name: torch.full_like(at[self.time.name], self.time.upper)}
        )
        now, last = (self.equations.fronts(State({**self._guesses, **each}, {})) for each in (at, final))

        def front(index: int, shape: FrontShape) -> Front:
            distance = now[f"distance_{index}"]
            spread, last_spread = (each[f"spread_{index}"] + 0 * distance for each in (now, last))
            return Front(distance, spread, shape.width, last_spread, bool(shape.speed))

        return [front(index, shape) for index, shape in enumerate(shapes)]

    def steepness(self, at: Coordinates) -> Tensor | float:
        """How much steeper than at the final time the solution is here: 1 away from all fronts."""
        return 1 + sum(each.nearness * (each.last_spread / each.spread - 1) for each in self.fronts(at) if each.moves)

    def gate_names(self, variable: Variable) -> tuple[str, ...]:
        if self.layout.soft or not variable.evolves:
            return ("open",)
        violent = self.thin and self.layout.departure > 0
        if variable.role == "remainder":
            return ("relaxed", "transient") if violent else ("relaxed",)
        return ("elapsed", "relaxed") if violent else ("elapsed",)

    def gates(self, at: Coordinates) -> dict[str, Tensor]:
        """The gates, each (points, 1, 1); and `fading`, the share of an initial remainder that is left."""
        if self.time is None or self.layout.soft:
            return {}
        share = elapsed = (at[self.time.name] - self.time.lower) / self.span
        for front in (each for each in self.fronts(at) if each.moves):
            # In a front the solution is of order one as soon as the front has spread at all.
            opened = (1 - front.width / front.spread) / (1 - front.width / front.last_spread)
            elapsed = elapsed + front.nearness * (opened - share) * (1 - elapsed + share)
        if not self.layout.settings.network.collision_rate:
            return {"elapsed": elapsed, "relaxed": elapsed}
        collisions = self.collisions(at)
        relaxed = torch.expm1(-collisions) / torch.expm1(-self.span / self.collision_time(at) + 0 * collisions)
        return {
            "elapsed": elapsed,
            "relaxed": relaxed * self.steepness(at),
            "transient": collisions * torch.exp(-collisions / 2),
            "fading": torch.exp(-collisions),
        }
