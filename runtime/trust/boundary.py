"""The error that a mismatch at a boundary, in the initial data or in a condition causes.

It is the smallest change of the variables that would mend the mismatch, carried unchanged across the domain.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from apnn.compiler.layout import Layout, Region
from apnn.runtime.functionals import stencil
from apnn.runtime.network import jets
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.state import Quadrature, State
from apnn.runtime.training.conditions import NODES
from apnn.runtime.trust.change import Cause, Change
from apnn.runtime.trust.linear import Channels, MeanState, at_rates, joined
from apnn.runtime.trust.modes import Modes
from apnn.runtime.trust.plan import POINTS_PER_MODE
from apnn.runtime.trust.points import RandomRule, scatter

POINTS = 128
CONDITION_POINTS = 16
RIDGE = 0.1  # of the strongest response; a variable that the boundary hardly sees, as εg, is not asked to mend it
FALLING = 3**-0.5  # the root mean square of a change that falls to zero at the opposite face


class Boundary:
    """A region of the loss other than the interior, at one `member` of a family."""

    def __init__(
        self, network: TrainedNetwork, channels: Channels, region: Region, member: Mapping[str, float], rule: RandomRule
    ) -> None:
        self.network, self.layout, self.region, self.rule = network, network.ansatz.layout, region, rule
        sides = [side | dict(member) for side in _sides(self.layout, region)]
        free = [each for each in self.layout.inputs if each.name not in sides[0]]
        count, functionals = POINTS, []
        if region.kind == "conditions":
            count, functionals = CONDITION_POINTS, [each for each in self.layout.regions if each.kind == "functional"]
        clouds = [scatter(network.ansatz.layers, free, side, count) for side in sides]
        self.cloud, self.modes = clouds[0], Modes(free, max(1, len(clouds[0]) // POINTS_PER_MODE))
        self._integrals = {each.name: self._integral(each) for each in functionals}
        self._indices = jets.closure(index for each in (region, *functionals) for index in each.derivatives)
        self._states = [network.state({**each.at, **rule.nodes}, self._indices) for each in clouds]
        self._mean = MeanState(channels, self._states[0], self.cloud)
        self._still = self._mean.still

    def changes(self, interior: Sequence[Change]) -> Iterator[Change]:
        """What mends the network's mismatch, and that of each `interior` change, whose modes know no wall."""
        mismatch = self._rows(self._states, self._integrals).expand(len(self.cloud), len(self.rule.weights), -1)
        seeds = _sketch(mismatch.shape[-1], 2 * self._mean.channels.size)
        blocks = self._mean.jacobian(self._probed, self._indices, seeds)
        if not blocks:
            return
        # A slope that is wrong stands for a value that is wrong over the longest wave.
        rates = {each.name: math.pi / each.length for each in self.layout.inputs}
        mending = _damped_inverse(at_rates(blocks, rates))
        mismatches: list[tuple[Cause, Tensor]] = [("boundary", mismatch @ seeds.T)]
        if self.region.kind == "face" and () in blocks:
            mismatches += [(each.cause, each.at(self.cloud.at, ()) @ blocks[()].T) for each in interior]
        share = FALLING if self.region.kind == "face" else 1.0
        for cause, each in mismatches:
            yield Change(cause, self.modes, self.modes.fit(self.cloud, share * each @ mending.T), rates)

    def _rows(self, states: Sequence[State], integrals: Mapping[str, Quadrature]) -> Tensor:
        """The region's terms of the loss, point by point. The loss asks for all regions, so the others get the mean."""
        one = self.cloud.weights.new_ones(1, 1, 1)
        sample = {
            each.name: Quadrature((self._still,) * (1 + (each.kind == "periodic")), one) for each in self.layout.regions
        }
        sample[self.region.name] = Quadrature(tuple(states), one.expand(self._count(states[0]), 1, 1))
        terms = self.network.equations.weighted_residuals(sample | dict(integrals))
        return joined({name: terms[name] for name in self.region.terms})

    def _probed(self, state: State) -> Tensor:
        """The rows if each point of `state` held throughout the domain, or on the first of two periodic faces."""
        count = self._count(state)
        integrals = {
            name: Quadrature((state,), (each.root_weights.norm() / math.sqrt(count)).expand(count, 1, 1))
            for name, each in self._integrals.items()
        }
        return self._rows([state, self._still][: len(self._states)], integrals)

    def _count(self, state: State) -> int:
        return len(state(self.layout.variables[0].name))

    def _integral(self, region: Region) -> Quadrature:
        """The nodes of a functional of the conditions, at each point of the cloud."""
        functional = next(each for each in self.layout.functionals if each.name == region.name)
        inner, count = stencil(self.layout, functional, NODES), len(self.cloud)
        state = self.network.state({**inner.around(self.cloud.at, count), **self.rule.nodes}, region.derivatives)
        return Quadrature((state,), (inner.weights.repeat(count) / count).sqrt()[:, None, None])


def boundary_regions(layout: Layout) -> list[Region]:
    return [each for each in layout.regions if each.kind in ("initial", "face", "periodic", "conditions")]


def _sides(layout: Layout, region: Region) -> list[dict[str, float]]:
    """The coordinates that are fixed on each side of the region."""
    if region.kind == "conditions":
        return [{each.name: (each.lower + each.upper) / 2 for each in layout.space}]
    name = layout.time.name if region.kind == "initial" and layout.time else region.coordinate
    across = next(each for each in layout.inputs if each.name == name)
    ends = {"lower": across.lower, "upper": across.upper}
    return [{across.name: ends[side]} for side in (ends if region.kind == "periodic" else [region.side or "lower"])]


def _damped_inverse(response: Tensor) -> Tensor:
    gram = response.T @ response
    ridge = RIDGE**2 * torch.linalg.eigvalsh(gram)[-1] * torch.eye(len(gram), dtype=torch.float64)
    inverse: Tensor = torch.linalg.solve_ex(gram + ridge, response.T).result
    return inverse


def _sketch(rows: int, most: int) -> Tensor:
    """Combinations of the rows that keep lengths: all of them, or `most` random ones."""
    if rows <= most:
        return torch.eye(rows, dtype=torch.float64)
    return torch.randn(most, rows, generator=torch.Generator().manual_seed(0), dtype=torch.float64) / math.sqrt(most)
