"""The error that a residual causes: the solution of the linearised equations, with the residual as their source."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network import jets
from apnn.runtime.network.jets import Index
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.state import State
from apnn.runtime.trust.linear import MeanState, joined
from apnn.runtime.trust.points import Cloud, RandomRule, length

CHUNK_ENTRIES = 1 << 19


def equation_rows(layout: Layout, equations: CompiledEquations, state: State) -> dict[str, Tensor]:
    """The interior residuals, unweighted, and without the derivatives of them that an H¹ norm adds."""
    terms = equations.interior(state)
    slopes = {f"{name}_d{each.name}" for name in terms for each in layout.space}
    return {name: rows for name, rows in terms.items() if name not in slopes}


def residuals(network: TrainedNetwork, cloud: Cloud, rule: RandomRule, used: Sequence[Index]) -> dict[str, Tensor]:
    """By name, (points, Z, rows). Only the derivatives `used` are worked out."""
    layout, equations = network.ansatz.layout, network.equations
    known, parts = jets.closure(used), []
    for at in cloud.chunks(max(16, CHUNK_ENTRIES // (len(rule.weights) * equations.space.size))):
        state = network.state(at | dict(rule.nodes), known)
        skipped = [index for index in layout.regions[0].derivatives if index not in known]
        zeros = {(each.name, *index): 0 * state(each.name) for each in layout.variables for index in skipped}
        shape = (len(next(iter(at.values()))), len(rule.weights), -1)
        rows = equation_rows(layout, equations, state.extended(zeros))
        parts.append({name: each.expand(shape) for name, each in rows.items()})
    return {name: torch.cat([each[name] for each in parts]) for name in parts[0]}


class ErrorEquations:
    """The equations about a mean state. On a mode they are one matrix, as many rows as there are channels."""

    def __init__(self, layout: Layout, equations: CompiledEquations, mean: MeanState) -> None:
        def rows(state: State) -> Tensor:
            return joined(equation_rows(layout, equations, state))

        count = rows(mean.shifted(lambda index: torch.zeros(1, 1, mean.channels.size, dtype=torch.float64))).shape[-1]
        self._range = torch.eye(count, dtype=torch.float64)
        blocks = mean.jacobian(rows, layout.regions[0].derivatives, self._range)
        if count > mean.channels.size:  # some rows follow from others, as the moments of a micro residual do
            rates = {each.name: math.e * (1 + place) / length(each) for place, each in enumerate(layout.inputs)}
            generic = sum(math.prod(rates[name] for name in index) * block for index, block in blocks.items())
            self._range = torch.linalg.qr(generic).Q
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
