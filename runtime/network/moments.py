"""Functions of velocity that the outputs read through a few moments alone.

A head has hundreds of channels, and density, velocity and temperature need but a few combinations of them. Emitted
code takes a moment as `coefficients @ matrix`. It has no branches, so one trial shows all that it does with a variable.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.functionals import output_state
from apnn.runtime.state import Coordinates, State


@dataclass(frozen=True)
class Moments:
    """Stands for coefficients (…, K) of which only the part `along` the orthonormal columns of `span` (K, m) is known.

    It is no tensor, so any use but the taking of a moment raises an error.
    """

    along: Tensor
    span: Tensor

    def __matmul__(self, matrix: Tensor) -> Tensor:
        return self.along @ (self.span.T @ matrix)


def spans_read(layout: Layout, equations: CompiledEquations) -> dict[str, Tensor]:
    """The `span` of each variable that the outputs can take as `Moments`, if it is smaller than the basis."""
    names = [each.name for each in layout.variables if each.role != "field" and not each.positive]
    found = {name: _matrices(layout, equations, name) for name in names}
    joined = {name: torch.cat(matrices, dim=1) for name, matrices in found.items() if matrices}
    return {name: torch.linalg.qr(matrix).Q for name, matrix in joined.items() if matrix.shape[1] < len(matrix)}


@dataclass
class _Trial:
    matrices: list[Tensor] = field(default_factory=list)

    def __matmul__(self, matrix: Tensor) -> Tensor:
        if matrix.dim() != 2:  # one that varies from point to point has more dimensions
            return NotImplemented
        self.matrices.append(matrix)
        return matrix.new_ones(1, 1, matrix.shape[1])


def _matrices(layout: Layout, equations: CompiledEquations, name: str) -> list[Tensor]:
    """Those by which the outputs multiply a variable or its derivatives; none if they do anything else with it."""
    one, trial = torch.ones(1, 1, 1, dtype=torch.float64, device="cpu"), _Trial()
    channels = {each.name: 1 if each.role == "field" else equations.space.size for each in layout.variables}
    values: dict[str, Any] = {each: one.expand(1, 1, size) for each, size in channels.items()} | {name: trial}
    at = dict.fromkeys([*(each.name for each in (*layout.inputs, *layout.guesses)), *layout.random], one)

    def solver(at: Coordinates, derivatives: Sequence[tuple[str, ...]]) -> State:
        return State(at, lambda key: values[key[0]])

    try:
        outputs = equations.outputs(output_state(layout, equations, solver, at))
    except (TypeError, AttributeError):
        return []
    return [] if any(isinstance(each, _Trial) for each in outputs.values()) else trial.matrices
