"""Residuals linearised about the mean of a solution, which makes their coefficients constant."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network.jets import Index
from apnn.runtime.state import Key, State
from apnn.runtime.trust.points import Cloud

MOST_PLACES = 16  # at which the spec's own coefficients are averaged
PROBE_ENTRIES = 2e6


class Channels:
    """The variables at a point as one vector of `size` numbers, in which a change of unit length is of order one.

    `bases` hold, by variable, the function (its numbers, its coefficients) that each number stands for.
    """

    def __init__(self, layout: Layout, equations: CompiledEquations) -> None:
        self.velocity_nodes = len(equations.space.weights)
        orthonormal = torch.linalg.inv(equations.space.norm(natural=True).dense())
        self.bases: dict[str, Tensor] = {}
        for each in layout.variables:
            basis = orthonormal.new_ones(1, 1) if each.role == "field" else orthonormal
            if each.role == "remainder":
                moments = equations.projections[each.unknown].macro(basis)
                basis = torch.linalg.qr(moments, mode="complete").Q[:, moments.shape[1] :].T @ basis
            self.bases[each.name] = basis
        self.size = sum(map(len, self.bases.values()))

    def variable(self, name: str, vectors: Tensor) -> Tensor:
        """(…, size) → the values or coefficients of one variable."""
        parts = vectors.split([len(each) for each in self.bases.values()], dim=-1)
        own: Tensor = parts[list(self.bases).index(name)]
        return own @ self.bases[name]


class MeanState:
    """A solution's variables, averaged over a `cloud` and the random nodes. Their derivatives count as zero."""

    def __init__(self, channels: Channels, state: State, cloud: Cloud) -> None:
        self.channels, self.state, self.weights = channels, state, cloud.weights
        self.values = {name: cloud.weights @ state(name).mean(dim=1) for name in channels.bases}
        count = max(1, min(MOST_PLACES, int(PROBE_ENTRIES / (channels.size * channels.velocity_nodes))))
        rows = torch.searchsorted(cloud.weights.cumsum(0), (torch.arange(count) + 0.5) / count)
        places = torch.arange(count)
        # The places lie along the axis of the random nodes, so that they cost nothing where no coefficient varies.
        self.at = {
            name: values[rows % len(values), places % values.shape[1]][None] for name, values in state.at.items()
        }

    @property
    def still(self) -> State:
        return self.shifted(lambda index: self.weights.new_zeros(1, 1, self.channels.size))

    def shifted(self, shift: Callable[[Index], Tensor]) -> State:
        """The state with `shift(derivative)`, (points, 1, size), added."""

        def supply(key: Key) -> Tensor:
            change = self.channels.variable(key[0], shift(key[1:]))
            return change if key[1:] else change + self.values[key[0]]

        return State(self.at, supply)

    @torch.enable_grad()
    def jacobian(self, rows: Callable[[State], Tensor], indices: Sequence[Index], seeds: Tensor) -> dict[Index, Tensor]:
        """By derivative, (seeds, size): how the combinations `seeds` of the `rows` follow it. Zeros are left out."""
        shifts = {index: seeds.new_zeros(len(seeds), 1, self.channels.size).requires_grad_() for index in indices}
        combined = (rows(self.shifted(shifts.__getitem__)).mean(dim=1) * seeds).sum()
        slopes = torch.autograd.grad(combined, list(shifts.values()), materialize_grads=True)
        return {index: slope[:, 0] for index, slope in zip(shifts, slopes, strict=True) if slope.any()}


def at_rates(blocks: Mapping[Index, Tensor], rates: Mapping[str, float]) -> Tensor:
    """The `blocks` of a Jacobian as one matrix, for a function that changes at these `rates` along the coordinates."""
    return torch.stack([math.prod(rates[name] for name in index) * each for index, each in blocks.items()]).sum(dim=0)


def joined(terms: Mapping[str, Tensor]) -> Tensor:
    """Residuals by name → their rows side by side, (points, random nodes, rows)."""
    shape = torch.broadcast_shapes((1, 1), *(each.shape[:-1] for each in terms.values()))
    return torch.cat([each.expand(*shape, -1) for each in terms.values()], dim=-1)


def distributions(layout: Layout, equations: CompiledEquations, state: State) -> dict[str, Tensor]:
    """The spec's own kinetic unknowns. The `state` need hold no derivatives, though `assemble` may read some."""
    whole = equations.assemble(State(state.at, lambda key: state(key[0]) * (len(key) == 1)))
    return {each.unknown: whole(each.unknown) for each in layout.variables if each.role != "field"}
