"""The points of the `conditions`: a few times or parameter values, and at each the nodes of an integral over space."""

from __future__ import annotations

import math

from apnn.compiler.layout import Functional, Region
from apnn.runtime.functionals import stencil
from apnn.runtime.network.layers import Layers
from apnn.runtime.training.sampling import Draw, Sampler

NODES = {1: 48, 2: 16, 3: 8}  # an axis, by the number of axes that are integrated over
OUTER_POINTS = 1 / 32  # relative to the interior


class ConditionSampler(Sampler):
    """All regions of the conditions take one seed, so that they meet at the same times and parameter values."""

    def __init__(self, layers: Layers, region: Region, seed: int) -> None:
        super().__init__(layers, region, seed)
        layout = layers.layout
        # The conditions themselves do not vary in space, so any point serves.
        anywhere = Functional(region.name, (), {each.name: each.at(0.5) for each in layout.space})
        functional = next((each for each in layout.functionals if each.name == region.name), anywhere)
        self._stencil = stencil(layout, functional, NODES)

    def count(self, interior_points: int) -> int:
        outer = math.ceil(OUTER_POINTS * interior_points) if self.dimension > len(self.layout.space) else 1
        return outer * len(self._stencil.weights)

    def draw(self, position: int, count: int) -> Draw:
        weights = self._stencil.weights
        number = count // len(weights)
        (outer,) = super().draw(position, number).sides
        return Draw((self._stencil.around(outer, number),), len(weights) * weights.repeat(number)[:, None, None])
