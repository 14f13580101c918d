"""Functions of velocity that the outputs read through a few moments alone.

Of hundreds of coefficients, density, velocity and temperature need but a few combinations. Emitted code takes a moment
as `coefficients @ matrix`. It has no branches, so one trial shows all that it ever does with a variable.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.functionals import output_state
from apnn.runtime.state import Coordinates, Key, State


class Moments:
    """Stands for coefficients (…, K) of which only the `products` with some `matrices` are known, side by side.

    It is no tensor, so any other use raises an error.
    """

    def __init__(self, products: Tensor, matrices: Sequence[Tensor]) -> None:
        parts: Sequence[Tensor] = products.split([each.shape[1] for each in matrices], dim=-1)
        self._products = dict(zip(matrices, parts, strict=True))  # a tensor is a key by its identity

    def __matmul__(self, matrix: Tensor) -> Tensor:
        return self._products[matrix]


def as_moments(state: State, moments: Mapping[str, Sequence[Tensor]]) -> State:
    """`state` gives the variables named in `moments` as their products with those matrices."""

    def supply(key: Key) -> Tensor:
        return cast("Tensor", Moments(state(*key), moments[key[0]])) if key[0] in moments else state(*key)

    return State(state.at, supply)


def moments_read(layout: Layout, equations: CompiledEquations) -> dict[str, list[Tensor]]:
    """The `matrices` of each variable that the outputs can take as `Moments`, if these are fewer than its channels."""
    names = [each.name for each in layout.variables if each.role != "field" and not each.positive]
    found = {name: _matrices(layout, equations, name) for name in names}
    return {name: own for name, own in found.items() if 0 < sum(each.shape[1] for each in own) < equations.space.size}


class _Trial:
    """Notes which of the `constants` it is multiplied by, and can do nothing else."""

    def __init__(self, constants: set[Tensor]) -> None:
        self.constants = constants
        self.matrices: list[Tensor] = []

    def __matmul__(self, matrix: Tensor) -> Tensor:
        if matrix not in self.constants:
            raise TypeError("the matrix may be another one next time")
        self.matrices.append(matrix)
        return matrix.new_ones(1, 1, matrix.shape[1])


def _matrices(layout: Layout, equations: CompiledEquations, name: str) -> list[Tensor]:
    """Those by which the outputs multiply a variable or its derivatives; none if they do anything else with it."""
    trial = _Trial({each for each in equations.buffers() if each.dim() == 2})
    one = torch.ones(1, 1, 1, dtype=torch.float64, device="cpu")
    channels = {each.name: 1 if each.role == "field" else equations.space.size for each in layout.variables}
    values: dict[str, Any] = {each: one.expand(1, 1, size) for each, size in channels.items()} | {name: trial}
    names = [*(each.name for each in layout.inputs), *(each.name for each in layout.guesses), *layout.random]

    def solver(at: Coordinates, derivatives: Sequence[tuple[str, ...]]) -> State:
        return State(at, lambda key: values[key[0]])

    try:
        outputs = equations.outputs(output_state(layout, equations, solver, dict.fromkeys(names, one)))
    except (TypeError, AttributeError):
        return []
    return [] if any(isinstance(each, _Trial) for each in outputs.values()) else list(dict.fromkeys(trial.matrices))
