"""A local Maxwellian in a product basis. It is a product itself, so no velocity grid is ever filled."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from apnn.runtime.velocity.maps import Constants


class AxisFactor(Constants):
    """Takes a function of one velocity coordinate, at `nodes` (m,), to its factor (K,) of each coefficient."""

    nodes: Tensor
    analysis: Tensor
    spread: Tensor

    def __init__(self, nodes: Tensor, analysis: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.keep(nodes=nodes, analysis=analysis, spread=spread)

    def forward(self, values: Tensor) -> Tensor:
        return values @ self.analysis @ self.spread


class Maxwellian:
    """The Maxwellian of unit density. Calling it gives its coefficients (…, K), or those of a derivative."""

    def __init__(self, factors: Sequence[AxisFactor], mean: Sequence[Tensor | float], temperature: Tensor | float):
        self._factors = factors
        self._inverse_speed = temperature**-0.5
        self._mean = mean
        self._series: dict[int, tuple[Tensor, list[Tensor]]] = {}
        self._along: dict[tuple[int, int], Tensor] = {}
        self._products: dict[tuple[int, ...], Tensor] = {}

    def __call__(self, mean: tuple[int, ...] | None = None, temperature: int = 0) -> Tensor:
        """`mean` counts the derivatives by each component of the mean, and `temperature` those by the temperature."""
        orders = mean or (0,) * len(self._factors)
        if not temperature:
            return self._product(orders)
        # The heat equation: ∂/∂T is half the Laplacian in the mean.
        raised = (tuple(order + 2 * (i == j) for j, order in enumerate(orders)) for i in range(len(orders)))
        first, *others = (self(each, temperature - 1) for each in raised)
        return 0.5 * sum(others, first)

    def _product(self, orders: tuple[int, ...]) -> Tensor:
        """The product over the last axes, which derivatives along the first ones share."""
        if orders not in self._products:
            first = self._factor(len(self._factors) - len(orders), orders[0])
            self._products[orders] = first * self._product(orders[1:]) if orders[1:] else first
        return self._products[orders]

    def _factor(self, axis: int, order: int) -> Tensor:
        if (axis, order) not in self._along:
            self._along[axis, order] = self._factors[axis](self._derivative(axis, order))
        return self._along[axis, order]

    def _derivative(self, axis: int, order: int) -> Tensor:
        """A derivative by the mean of the normal density along one axis, by Hermite's recurrence."""
        if axis not in self._series:
            scaled = (self._factors[axis].nodes - self._mean[axis]) * self._inverse_speed
            # The clamp keeps the far tails from being denormal, which is slow.
            density = torch.exp((-0.5 * scaled * scaled).clamp(min=-_cutoff(scaled.dtype)))
            self._series[axis] = scaled, [density * (self._inverse_speed / math.sqrt(2 * math.pi))]
        scaled, series = self._series[axis]
        for n in range(len(series), order + 1):
            term = scaled * series[n - 1]
            if n > 1:
                term = term - ((n - 1) * self._inverse_speed) * series[n - 2]
            series.append(term * self._inverse_speed)
        return series[order]


def _cutoff(dtype: torch.dtype) -> float:
    return -0.8 * math.log(torch.finfo(dtype).tiny)
