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

# An operator names the coordinates that it differentiates along, and may hold a mark.
Operator: TypeAlias = tuple[str, ...]
MEAN = "<>"  # the mean over space


def across(axis: Fourier | Elements) -> str:
    """The mark of the value in the neighbouring element."""
    return f"|{axis.name}"


@dataclass(frozen=True)
class Grid:
    """The bounded axes come first in `space`."""

    space: tuple[Fourier | Elements, ...]
    samples: tuple[Axis, ...]
    _derivatives: dict[tuple[int, int], Tensor] = field(default_factory=dict, init=False, compare=False)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (*self.space, *self.samples)

    @property
    def bounded(self) -> tuple[Elements, ...]:
        return tuple(axis for axis in self.space if isinstance(axis, Elements))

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

    def node(self, index: int, point: Tensor) -> Tensor:
        """Where along one space axis each `point` lies."""
        return point // math.prod(self.shape[index + 1 :]) % self.shape[index]

    def _along(self, index: int, operator: Operator, values: Tensor) -> Tensor:
        """What `operator` does along one space axis, which is the middle dimension of `values`."""
        axis = self.space[index]
        if order := operator.count(axis.name):
            if (index, order) not in self._derivatives:
                self._derivatives[index, order] = axis.derivative(order)
            values = by_elements(self._derivatives[index, order], values)
        if MEAN in operator:
            values = (axis.weights @ values)[:, None].expand_as(values)
        return values[:, axis.across] if across(axis) in operator and isinstance(axis, Elements) else values

    def matrix(self, index: int, operator: Operator) -> Tensor:
        return self._along(index, operator, torch.eye(self.shape[index], dtype=torch.float64)[None])[0]

    def apply(self, operator: Operator, values: Tensor) -> Tensor:
        for index, size in enumerate(self.shape):
            after = math.prod(self.shape[index + 1 :]) * math.prod(values.shape[-2:])
            values = self._along(index, operator, values.reshape(-1, size, after)).reshape(values.shape)
        return values

    def symbol(self, operator: Operator, first: int) -> Tensor:
        """The factor on each Fourier mode of the axes from `first` on, flattened."""
        symbol = torch.ones(1, dtype=torch.complex128)
        for index in range(first, len(self.space)):
            symbol = torch.kron(symbol, torch.fft.fft(self.matrix(index, operator)[:, 0]))
        return symbol


def by_elements(matrices: Tensor, values: Tensor) -> Tensor:
    """Each of `matrices` (elements, nodes, nodes) on its own part of `values` (before, elements × nodes, after)."""
    return (matrices @ values.reshape(len(values), *matrices.shape[:2], -1)).flatten(1, 2)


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
