"""The inputs of the network: fixed functions of the coordinates that make the solution look smooth."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from apnn.compiler.layout import Input, Layout
from apnn.runtime import chaos
from apnn.runtime.network.layers import Layers
from apnn.runtime.state import Coordinates

SLOWEST_RATE = 0.5  # relative to the mean collision rate; powers of its exponential cover the rates that occur
FAN = 3.0  # a front's similarity variable is resolved best up to this many widths from it
DECAY = 1.5  # the n-th harmonic enters with the amplitude n^−DECAY, so that the network starts smooth


class Encoding:
    def __init__(self, layout: Layout, layers: Layers) -> None:
        self.layout, self.layers = layout, layers
        self.network = layout.settings.network
        sampled = layout.uncertainty is not None and layout.uncertainty.method == "sampling"
        variables = layout.uncertainty.variables if layout.uncertainty and sampled else ()
        self._random = {each.symbol.label: chaos.recurrence(each, 2) for each in variables}

    def __call__(self, at: Coordinates) -> dict[str, Tensor]:
        """The inputs (points, 1, n) of each branch of the network, all of order one."""
        branches = {each.name: self._encode(each, at) for each in self.layout.inputs}
        for index, (front, shape) in enumerate(zip(self.layers.fronts(at), self.network.fronts, strict=True)):
            if shape.speed:
                angle = math.pi / 2 - torch.atan(front.distance / (FAN * front.spread))
                branches[f" front {index}"] = [_waves(torch.cos, angle, self.network.front_harmonics)]
            else:  # the solution has a kink at an interface, and thin layers beside it
                size = max(each.length for each in self.layout.space)
                near = torch.asinh(front.distance / shape.width) / math.asinh(size / shape.width)
                branches[f" front {index}"] = [near, near.abs(), 2 * front.distance.abs() / size]
        if self._random:
            standard = [(at[name] - mean[0]) / spread[1] for name, (mean, spread) in self._random.items()]
            branches[" random"] = [each / math.sqrt(max(1, len(standard) / 2)) for each in standard]
        return {name: torch.cat(parts, dim=-1) for name, parts in branches.items()}

    def _encode(self, coordinate: Input, at: Coordinates) -> list[Tensor]:
        value, lower, upper = at[coordinate.name], coordinate.lower, coordinate.upper
        length = coordinate.length
        share = torch.log(value / lower) / math.log(upper / lower) if coordinate.log else (value - lower) / length
        harmonics = self.network.harmonics.get(coordinate.name, 1)
        if coordinate.periodic and not self.layout.soft:
            pairs = torch.stack(
                [_waves(wave, 2 * math.pi * share, harmonics) for wave in (torch.cos, torch.sin)], dim=-1
            )
            return [pairs.flatten(-2)]
        encoded = _chebyshev(2 * share - 1, harmonics)
        if coordinate.log:
            encoded.append(value / upper)
        if (width := self.network.wall_layers.get(coordinate.name)) is not None:
            scale = math.log1p(length / width)
            encoded += [1 - torch.log1p(distance / width) / scale for distance in (value - lower, upper - value)]
        if coordinate.role == "time":
            encoded += self._ages(at)
        return encoded

    def _ages(self, at: Coordinates) -> list[Tensor]:
        """Time on the scales of the layers."""
        ages = []
        if self.layers.thin:
            slow = SLOWEST_RATE * self.layers.collisions(at) + 1e-30
            ages += [torch.exp(-slow), -torch.expm1(-slow) / slow]
        if (front := next((each for each in self.layers.fronts(at) if each.moves), None)) is not None:
            youth = torch.log(front.last_spread / front.spread) / torch.log1p(front.last_spread / front.width)
            ages.append(1 - 2 * youth)
        return ages


def _waves(wave: Callable[[Tensor], Tensor], angle: Tensor, count: int) -> Tensor:
    orders = torch.arange(1, count + 1, dtype=angle.dtype, device=angle.device)
    return wave(angle * orders) / orders**DECAY


def _chebyshev(position: Tensor, count: int) -> list[Tensor]:
    polynomials = [torch.ones_like(position), position]
    while len(polynomials) <= count:
        polynomials.append(2 * position * polynomials[-1] - polynomials[-2])
    return [polynomial / order ** (2 * DECAY) for order, polynomial in enumerate(polynomials) if order]
