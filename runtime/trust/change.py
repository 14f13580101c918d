"""Estimated errors of the variables, and what they do to the outputs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from apnn.runtime.functionals import Solver, output_state
from apnn.runtime.network.jets import Index
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.state import Coordinates, Key, State
from apnn.runtime.trust.linear import Channels, distributions
from apnn.runtime.trust.modes import Modes
from apnn.runtime.trust.points import Cloud, RandomRule

Cause = Literal["training", "velocity", "chaos", "boundary"]
CAUSES: tuple[Cause, ...] = ("training", "velocity", "chaos", "boundary")
STEP = 1e-3  # of an error, for the difference quotient; the whole of a large one might leave no valid state


class Reading(NamedTuple):
    """An `output`, or else one of the spec's unknowns."""

    name: str
    output: bool


@dataclass(frozen=True)
class Change:
    """A function with `coefficients` (modes, Z, channels). Along other coordinates it changes at these `rates`."""

    cause: Cause
    modes: Modes
    coefficients: Tensor
    rates: Mapping[str, float]

    def at(self, at: Coordinates, index: Index) -> Tensor:
        """A derivative, (points or 1, Z, channels)."""
        factor = self.modes.factor(tuple(name for name in index if name in self.modes.slopes))
        rate = math.prod(self.rates[name] for name in index if name not in self.modes.slopes)
        return self.modes.values(at, rate * factor[:, None, None] * self.coefficients)


def readings(network: TrainedNetwork, solver: Solver, at: Coordinates) -> dict[Reading, Tensor]:
    """The outputs and the spec's unknowns, each (points, Z, 1 or K)."""
    layout = network.ansatz.layout
    state = output_state(layout, network.equations, solver, at)
    found = {Reading(name, True): values for name, values in network.equations.outputs(state).items()}
    found |= {Reading(name, False): values for name, values in distributions(layout, network.equations, state).items()}
    found |= {Reading(each.name, False): state(each.name) for each in layout.variables if each.name == each.unknown}
    zeros = torch.zeros(torch.broadcast_shapes(*(values.shape for values in at.values())), dtype=torch.float64)
    return {name: values + zeros for name, values in found.items()}


def responses(
    network: TrainedNetwork, channels: Channels, changes: Sequence[Change], cloud: Cloud, rule: RandomRule
) -> dict[Reading, Tensor]:
    """(1 + changes, points, Z, 1 or K): each reading, and then what each of the changes does to it."""
    copies = 1 + len(changes)

    def tiled(values: Tensor) -> Tensor:
        return values.expand(-1, len(rule.weights), -1).repeat(1, copies, 1)

    nodes = {name: tiled(z) for name, z in rule.nodes.items()}

    def solver(at: Coordinates, derivatives: Sequence[Index]) -> State:
        """The plain state and the changed ones, side by side along the axis of the random nodes."""
        plain = network.state({**at, **rule.nodes}, derivatives)
        count = max(map(len, at.values()))

        @cache
        def shifts(index: Index) -> Tensor:
            parts = [each.at(at, index).expand(count, -1, -1) for each in changes]
            return STEP * torch.cat([torch.zeros_like(parts[0]), *parts], dim=1)

        @cache
        def supply(key: Key) -> Tensor:
            return tiled(plain(*key)) + channels.variable(key[0], shifts(key[1:]))

        return State({**plain.at, **nodes}, supply)

    found = {}
    for name, values in readings(network, solver, {**cloud.at, **nodes}).items():
        each = values.expand(-1, copies * len(rule.weights), -1).unflatten(1, (copies, -1)).movedim(1, 0)
        found[name] = torch.cat([each[:1], (each[1:] - each[0]) / STEP])
    return found
