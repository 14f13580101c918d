"""Quasi-random points in each region of the loss, with the weights that make their sums integrals."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from apnn.compiler.layout import Input, Region
from apnn.runtime import chaos
from apnn.runtime.network.layers import Layers

CROWDING = 0.7  # towards the ends of an interval, where a fit is loosest; 1 would be as a Chebyshev rule
LAYER_POINTS = 0.2  # the share of the points that a thin initial layer gets
LAYER_WIDTHS = 2.5  # the scale, in collision times, over which they thin out
BOUNDARY_POINTS = 0.25  # relative to the interior
POOL = 16  # candidates for each point, where there are fronts
FRONT_POINTS = 4.0  # the points that follow the fronts, relative to those that are spread evenly
DIFFUSIVE_TAMING = 2.5  # the squared residual of a diffusing front, summed across it, goes like its steepness cubed


@dataclass(frozen=True)
class Draw:
    """Points (n, 1, 1) by coordinate, one set a side of the region, with weights that average to its measure."""

    sides: tuple[dict[str, Tensor], ...]
    weights: Tensor


class Sampler:
    """The points of one region. They depend on the seed and on their position in the sequence, and on nothing else."""

    def __init__(self, layers: Layers, region: Region, seed: int) -> None:
        layout = layers.layout
        self.layout, self.layers, self.region = layout, layers, region
        fixed = layout.time.name if region.kind == "initial" and layout.time else region.coordinate
        # Time comes last, since the width of the initial layer may depend on a parameter.
        self._free = sorted(
            (each for each in layout.inputs if each.name != fixed), key=lambda each: each.role == "time"
        )
        self._fixed = next((each for each in layout.inputs if each.name == fixed), None)
        uncertainty = layout.uncertainty
        self._random = uncertainty.variables if uncertainty and uncertainty.method == "sampling" else ()
        self.dimension = len(self._free) + len(self._random)
        with torch.device("cpu"):
            self._engine = torch.quasirandom.SobolEngine(max(self.dimension, 1), scramble=True, seed=seed)

    def count(self, interior_points: int) -> int:
        """How many points this region gets, when the interior gets `interior_points`."""
        if self.dimension == 0:
            # A face that is one point is repeated: the curvature there is estimated from one random draw a point.
            return math.ceil(BOUNDARY_POINTS * interior_points / 2) if self.region.kind == "face" else 1
        return interior_points if self.region.kind == "interior" else math.ceil(BOUNDARY_POINTS * interior_points)

    def draw(self, position: int, count: int) -> Draw:
        if not self.layers.spreading or self.region.kind != "interior":
            return self._draw(position, count)
        pool = self._draw(POOL * position, POOL * count)
        (at,) = pool.sides
        steepness = self.layers.steepness(at)
        fronts = sum(
            each.last_spread / each.spread * (1 + (each.distance / each.spread) ** 2) ** -1.5
            for each in self.layers.fronts(at)
            if each.moves
        )
        # The points are thinned out away from the fronts. The weights undo that, and tame the young, steep fronts.
        density = (1 + FRONT_POINTS * fronts / torch.as_tensor(fronts).mean().clamp(min=1e-12)).flatten()
        chosen, density = resample(density.clamp(max=POOL * (1 + FRONT_POINTS) / 2), count)
        taming = steepness ** -(DIFFUSIVE_TAMING if self.layout.diffusive else 1.0)
        weights = (pool.weights * taming)[chosen] / density
        return Draw(({name: values[chosen] for name, values in at.items()},), weights)

    def _draw(self, position: int, count: int) -> Draw:
        if position < self._engine.num_generated:
            self._engine.reset()
        if position > self._engine.num_generated:
            self._engine.fast_forward(position - self._engine.num_generated)
        with torch.device("cpu"):
            # Half a step of the generator's grid keeps every point off the ends.
            units = self._engine.draw(count, dtype=torch.float64).T[:, :, None, None] + 2.0**-31
        at: dict[str, Tensor] = {}
        weights = torch.ones_like(units[0])
        for coordinate, unit in zip(self._free, units, strict=False):
            at[coordinate.name], density = self._place(coordinate, unit, at)
            weights = weights * density
        for variable, unit in zip(self._random, units[len(self._free) :], strict=False):
            at[variable.symbol.label] = torch.from_numpy(
                chaos.inverse_cdf(variable, unit.clamp(1e-9, 1 - 1e-9).numpy())
            )
        if self._fixed is None:
            return Draw((at,), weights)
        ends = {"lower": self._fixed.lower, "upper": self._fixed.upper}
        sides = list(ends) if self.region.kind == "periodic" else [self.region.side or "lower"]
        return Draw(tuple(at | {self._fixed.name: torch.full_like(weights, ends[side])} for side in sides), weights)

    def _place(self, coordinate: Input, unit: Tensor, at: dict[str, Tensor]) -> tuple[Tensor, Tensor | float]:
        """Values of one coordinate, and the measure that each stands for."""
        if coordinate.periodic:
            return coordinate.at(unit), coordinate.length
        if coordinate.role == "time" and self.layers.thin:
            return self._place_in_time(coordinate, unit, at)
        if (width := self.layout.settings.network.wall_layers.get(coordinate.name)) is not None:
            share, density = _towards_walls(unit, width / coordinate.length)
        else:
            share, density = self._spaced(coordinate, unit)
        # A parameter is averaged over, in its own scale.
        return coordinate.at(share), density if coordinate.role == "parameter" else coordinate.length * density

    def _spaced(self, coordinate: Input, unit: Tensor) -> tuple[Tensor, Tensor]:
        angle = 2 * math.pi * unit
        share, density = unit - CROWDING * torch.sin(angle) / (2 * math.pi), 1 - CROWDING * torch.cos(angle)
        if coordinate.role == "time" and self.layers.spreading:
            power = 2.0 if self.layout.diffusive else 1.4  # a front is young for a short time only
            return share**power, density * power * share ** (power - 1)
        return share, density

    def _place_in_time(self, time: Input, unit: Tensor, at: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """A thin initial layer counts for more than its length, or the fit would not resolve it."""
        span = time.length
        collision_time = self.layers.collision_time(at) + 0 * unit
        width = LAYER_WIDTHS * collision_time
        inside = unit < LAYER_POINTS
        early = -width * torch.log1p((unit / LAYER_POINTS).clamp(max=1 - 1e-12) * torch.expm1(-span / width))
        share, density = self._spaced(time, ((unit - LAYER_POINTS) / (1 - LAYER_POINTS)).clamp(min=0))
        elapsed = torch.where(inside, early, span * share)
        emphasis = (collision_time / span).sqrt().clamp(max=LAYER_POINTS)
        if self.layout.departure:
            # Data away from equilibrium make residuals of order 1/ε in the layer, which are scaled back to order one.
            violence = self.layout.departure * (span / collision_time) * torch.exp(-elapsed / (2 * collision_time))
            emphasis = LAYER_POINTS / (1 + violence) ** 2
        return time.lower + elapsed, span * torch.where(inside, emphasis / LAYER_POINTS, density / (1 - LAYER_POINTS))


def resample(density: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`count` rows, drawn evenly in proportion to `density`, and its value (count, 1, 1) there relative to its mean."""
    density = density / density.mean()
    marks = len(density) / count * (torch.arange(count, dtype=density.dtype, device=density.device) + 0.5)
    chosen = torch.searchsorted(density.cumsum(0), marks).clamp(max=len(density) - 1)
    return chosen, density[chosen, None, None]


def _towards_walls(unit: Tensor, width: float) -> tuple[Tensor, Tensor]:
    """Points of [0, 1] that reach into layers of this `width` at both ends, and the length that each stands for."""
    power = max(2.0, -0.4 * math.log(width))
    near, far = unit**power, (1 - unit) ** power
    share = near / (near + far)
    return share, power * share * (1 - share) / (unit * (1 - unit))
