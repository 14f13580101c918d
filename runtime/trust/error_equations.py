"""The equations that a small error obeys, with their coefficients held constant."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.state import State
from apnn.runtime.trust.change import STEP
from apnn.runtime.trust.linear import Channels, MeanState, at_rates, joined

CHUNK_ENTRIES = 1 << 19


class ErrorEquations:
    """The equations about a `mean` state. On a mode they are one square matrix."""

    def __init__(self, layout: Layout, equations: CompiledEquations, mean: MeanState) -> None:
        def rows(state: State) -> Tensor:
            return joined(equation_rows(layout, equations, state))

        self.mean = mean
        self._range = torch.eye(rows(mean.still).shape[-1], dtype=torch.float64)
        blocks = mean.jacobian(rows, layout.regions[0].derivatives, self._range)
        if len(self._range) > mean.channels.size:  # some rows follow from others, as a micro residual's moments do
            generic = {each.name: math.e * (1 + place) / each.length for place, each in enumerate(layout.inputs)}
            self._range = torch.linalg.qr(at_rates(blocks, generic)).Q
        self.derivatives = list(blocks)
        self._blocks = (self._range.T @ torch.stack(list(blocks.values()))).to(torch.complex128)

    def solve(self, slopes: Mapping[str, Tensor], sources: Tensor) -> Tensor:
        """Residuals (modes, …, rows) → errors (modes, …, channels), on modes with these `slopes` (modes,)."""
        ones = sources.new_ones(len(sources))
        factors = torch.stack([math.prod((slopes[name] for name in each), start=ones) for each in self.derivatives])
        right = (sources @ self._range.to(sources)).flatten(1, -2).mT
        step = max(1, CHUNK_ENTRIES // self._blocks[0].numel())
        parts = [
            torch.linalg.solve_ex(torch.tensordot(own, self._blocks, 1), sides).result
            for own, sides in zip(factors.T.split(step), right.split(step), strict=True)
        ]
        return torch.cat(parts).mT.reshape(*sources.shape[:-1], -1)


def equation_rows(layout: Layout, equations: CompiledEquations, state: State) -> dict[str, Tensor]:
    """The interior residuals, unweighted, and without the derivatives of them that an H¹ norm adds.

    Those that a loss takes at the velocity nodes become coefficients.
    """
    terms = equations.interior(state)
    slopes = {f"{name}_d{each.name}" for name in terms for each in layout.space}
    space = equations.space
    return {
        name: space.project(rows) if rows.shape[-1] == len(space.weights) != space.size else rows
        for name, rows in terms.items()
        if name not in slopes
    }


def stiffness(layout: Layout, equations: CompiledEquations, channels: Channels, state: State) -> Tensor:
    """(points,): how strongly the equations answer a change of the values. It stands for the collision frequency."""
    probe = STEP * torch.randn(channels.size, generator=torch.Generator().manual_seed(0), dtype=torch.float64)

    def rows(change: Tensor) -> Tensor:
        flat = State(state.at, lambda key: (state(key[0]) + channels.variable(key[0], change)) * (len(key) == 1))
        return joined(equation_rows(layout, equations, flat))

    sizes: Tensor = (rows(probe / channels.size**0.5) - rows(0 * probe)).norm(dim=2).mean(dim=1)
    return sizes.nan_to_num()
