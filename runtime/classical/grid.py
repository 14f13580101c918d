"""The product of the space axes and of the samples, and the linear operators on it.

A function on the grid is a tensor (…, points, samples, components). Samples are the values of the random variables
and of the parameters that range: each is a problem of its own, and all are solved side by side.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import TypeAlias

import torch
from torch import Tensor

from apnn.runtime.classical.axes import Axis, Elements, Fourier

# An operator names the coordinates that it differentiates along, and may hold one of two marks.
Operator: TypeAlias = tuple[str, ...]
ACROSS = "|"  # the value in the neighbouring element of the bounded axis
MEAN = "<>"  # the mean over space


@dataclass(frozen=True)
class Grid:
    """A bounded axis, if there is one, comes first in `space`."""

    space: tuple[Fourier | Elements, ...]
    samples: tuple[Axis, ...]
    _matrices: dict[tuple[int, Operator], Tensor | None] = field(default_factory=dict, init=False, compare=False)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (*self.space, *self.samples)

    @property
    def bounded(self) -> Elements | None:
        return next((axis for axis in self.space if isinstance(axis, Elements)), None)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.weights) for axis in self.space)

    @property
    def points(self) -> int:
        return math.prod(self.shape)

    @property
    def sample_count(self) -> int:
        return math.prod(len(axis.weights) for axis in self.samples)

    @cached_property
    def positions(self) -> dict[str, Tensor]:
        """The space coordinates, each (points, 1, 1)."""
        return {name: values[:, None, None] for name, values in product_nodes(self.space).items()}

    @cached_property
    def sample_values(self) -> dict[str, Tensor]:
        """The other coordinates, each (1, samples, 1)."""
        return {name: values[None, :, None] for name, values in product_nodes(self.samples).items()}

    @cached_property
    def root_weights(self) -> Tensor:
        """(points, samples, 1), whose squares add up to one."""
        return product_weights(self.axes).abs().sqrt().reshape(self.points, -1, 1)

    def matrix(self, index: int, operator: Operator) -> Tensor | None:
        """What `operator` does along one space axis; None if nothing."""
        if (index, operator) not in self._matrices:
            axis = self.space[index]
            factors = [axis.across()] if ACROSS in operator and isinstance(axis, Elements) else []
            factors += [axis.weights.expand(len(axis.weights), -1)] * (MEAN in operator)
            factors += [axis.derivative(operator.count(axis.name))] if axis.name in operator else []
            self._matrices[index, operator] = reduce(torch.matmul, factors).contiguous() if factors else None
        return self._matrices[index, operator]

    def apply(self, operator: Operator, values: Tensor) -> Tensor:
        for index, size in enumerate(self.shape):
            if (matrix := self.matrix(index, operator)) is not None:
                after = math.prod(self.shape[index + 1 :]) * math.prod(values.shape[-2:])
                values = (matrix @ values.reshape(-1, size, after)).reshape(values.shape)
        return values

    def symbol(self, operator: Operator, first: int) -> Tensor:
        """The factor on each Fourier mode of the axes from `first` on, flattened."""
        symbol = torch.ones(1, dtype=torch.complex128)
        for index in range(first, len(self.space)):
            matrix = self.matrix(index, operator)
            own = symbol.new_ones(self.shape[index]) if matrix is None else torch.fft.fft(matrix[:, 0])
            symbol = torch.kron(symbol, own)
        return symbol


def product_nodes(axes: Sequence[Axis]) -> dict[str, Tensor]:
    """Every coordinate at every node of the product of `axes`, flattened."""
    shape = [len(axis.weights) for axis in axes]
    return {
        name: values.reshape(-1, *[1] * (len(axes) - 1 - index)).expand(shape).flatten()
        for index, axis in enumerate(axes)
        for name, values in axis.coordinates.items()
    }


def product_weights(axes: Sequence[Axis]) -> Tensor:
    return reduce(torch.kron, (axis.weights.contiguous() for axis in axes), torch.ones(1, dtype=torch.float64))
