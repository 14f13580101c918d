"""Fixed functions of the coordinates: the inputs of the network, and the gates that build in the initial data."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from apnn.compiler.layout import Input, Layout, Variable
from apnn.runtime import chaos
from apnn.runtime.state import Coordinates

THIN_LAYER = 0.1  # an initial layer shorter than this share of the time span gets inputs and points of its own
NEGLIGIBLE_LAYER = 1e-8
SLOWEST_RATE = 0.5


class Encoding:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.time = layout.time
        sampled = layout.uncertainty is not None and layout.uncertainty.method == "sampling"
        variables = layout.uncertainty.variables if layout.uncertainty and sampled else ()
        self._random = {each.symbol.label: chaos.recurrence(each, 2) for each in variables}
        shortest, longest = self._collision_times()
        span = math.inf if self.time is None else self.time.upper - self.time.lower
        # With soft constraints nothing is built in, and data at equilibrium hardly feel a very thin layer.
        felt = layout.departure > 0 or longest > NEGLIGIBLE_LAYER * span
        self.thin_layer = not layout.soft and self.time is not None and shortest < THIN_LAYER * span and felt

    def _collision_times(self) -> tuple[float, float]:
        ranges = {each.name: torch.tensor([each.lower, each.upper], dtype=torch.float64) for each in self.layout.inputs}
        times = torch.as_tensor(self.collision_time(ranges))
        return float(times.min()), float(times.max())

    def collision_time(self, at: Coordinates) -> Tensor | float:
        rate = self.layout.settings.network.collision_rate
        return self.stiffness(at) / rate if rate else math.inf

    def stiffness(self, at: Coordinates) -> Tensor | float:
        if self.layout.stiffness is None:
            return 1.0
        name, power = self.layout.stiffness
        return (at[name] if name in at else self.layout.parameters[name]) ** power

    def inputs(self, at: Coordinates) -> dict[str, Tensor]:
        """The inputs (points, 1, n) of each branch of the network, all of order one."""
        branches = {each.name: torch.cat(self._encode(each, at), dim=-1) for each in self.layout.inputs}
        if self._random:
            standard = [(at[name] - mean[0]) / spread[1] for name, (mean, spread) in self._random.items()]
            branches[""] = torch.cat(standard, dim=-1) / math.sqrt(max(1, len(standard) / 2))
        return branches

    def _encode(self, coordinate: Input, at: Coordinates) -> list[Tensor]:
        value, lower, upper = at[coordinate.name], coordinate.lower, coordinate.upper
        if coordinate.log:
            value, lower, upper = torch.log(value), math.log(lower), math.log(upper)
        share = (value - lower) / (upper - lower)
        harmonics = self.layout.settings.network.harmonics.get(coordinate.name)
        if coordinate.periodic and not self.layout.soft:
            waves = range(1, (harmonics or 1) + 1)
            return [wave(2 * math.pi * n * share) / n**1.5 for n in waves for wave in (torch.cos, torch.sin)]
        encoded = [2 * share - 1]
        if coordinate.role == "time" and self.thin_layer:
            # Slower than the mean collision rate, so that their powers cover the rates that occur.
            slow = SLOWEST_RATE * self._collisions(at) + 1e-30
            encoded += [torch.exp(-slow), -torch.expm1(-slow) / slow]
        if coordinate.log:
            encoded.append(at[coordinate.name] / coordinate.upper)
        return encoded

    def _collisions(self, at: Coordinates) -> Tensor:
        """The time since the start, in collision times."""
        assert self.time is not None
        return (at[self.time.name] - self.time.lower) / self.collision_time(at)

    def gate_names(self, variable: Variable) -> tuple[str, ...]:
        """The gates of a variable. It is its start, plus each gate times a combination of the features."""
        if self.layout.soft or not variable.evolves:
            return ("open",)
        if variable.role == "remainder":
            return ("relaxed", "transient") if self.thin_layer and self.layout.departure else ("relaxed",)
        return ("elapsed", "relaxed") if self.thin_layer and self.layout.departure else ("elapsed",)

    def gates(self, at: Coordinates) -> dict[str, Tensor]:
        """Functions (points, 1, 1) of time that vanish at the start; and `fading`, the life of an initial remainder."""
        if self.time is None or self.layout.soft:
            return {}
        span = self.time.upper - self.time.lower
        gates = {"elapsed": (at[self.time.name] - self.time.lower) / span}
        if not self.layout.settings.network.collision_rate:
            return gates | {"relaxed": gates["elapsed"]}
        collisions = self._collisions(at)
        return gates | {
            "relaxed": torch.expm1(-collisions) / torch.expm1(-span / self.collision_time(at) + 0 * collisions),
            "transient": collisions * torch.exp(-collisions / 2),
            "fading": torch.exp(-collisions),
        }
