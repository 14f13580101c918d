"""Fresh points for the check. Unlike those of the loss, their weights make plain means over the domain."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from apnn.compiler.layout import Input, Layout
from apnn.runtime.chaos import Array, ChaosBasis, quantiles
from apnn.runtime.network.layers import Layers
from apnn.runtime.random_space import random_nodes
from apnn.runtime.sobol import sobol_points

SEED = 7_919  # of the scrambling, which makes these points other than those of training
PARAMETER_VALUES = 4
MOST_GAUSS_NODES = 40
RANDOM_DRAWS = 8
LAYER_POINTS = 0.25  # the share of the points that are spread over the scales of a layer
YOUNG_FRONT = 1e-3  # of the time span


@dataclass(frozen=True)
class Cloud:
    """Coordinates, each (points, 1, 1), with `weights` (points,) that add up to 1."""

    at: Mapping[str, Tensor]
    weights: Tensor

    def __len__(self) -> int:
        return len(self.weights)

    def first(self, count: int) -> Cloud:
        weights = self.weights[:count]
        return Cloud({name: values[:count] for name, values in self.at.items()}, weights / weights.sum())

    def chunks(self, size: int) -> Iterator[dict[str, Tensor]]:
        for start in range(0, len(self), size):
            yield {name: values[start : start + size] for name, values in self.at.items()}


@dataclass(frozen=True)
class RandomRule:
    """Values of the random variables, each (1, Z, 1), and their `weights` (Z,).

    `kept` (Z, Z) projects values there on the network's chaos basis, if the rule can tell that from the rest.
    """

    nodes: Mapping[str, Tensor]
    weights: Tensor
    kept: Tensor | None = None


def random_rule(layout: Layout) -> RandomRule:
    """A Gauss rule that sees one degree more than the network has, or a few draws where that is too large."""
    if layout.uncertainty is None:
        return RandomRule({}, torch.ones(1, dtype=torch.float64))
    variables, method = layout.uncertainty.variables, layout.uncertainty.method
    modes = layout.settings.discretization.random_modes
    if method == "sampling" or (modes + 1) ** len(variables) > MOST_GAUSS_NODES:
        draws = quantiles(variables, _strata(len(variables), RANDOM_DRAWS))
        weights = torch.full((RANDOM_DRAWS,), 1 / RANDOM_DRAWS, dtype=torch.float64)
        return RandomRule(random_nodes(layout.random, draws), weights)
    basis = ChaosBasis(variables, modes, modes + 1, method == "collocation")
    kept = torch.from_numpy((basis.analysis @ basis.synthesis).T)
    return RandomRule(random_nodes(layout.random, basis.nodes.T), torch.from_numpy(basis.weights), kept)


def members(layout: Layout) -> list[dict[str, float]]:
    """A few values of the parameters that range, each of which makes a problem of its own."""
    ranging = [each for each in layout.inputs if each.role == "parameter"]
    rows = _strata(len(ranging), PARAMETER_VALUES).T.tolist() if ranging else [[]]
    return [{each.name: each.at(share) for each, share in zip(ranging, row, strict=True)} for row in rows]


def scatter(layers: Layers, free: Sequence[Input], fixed: Mapping[str, float], count: int) -> Cloud:
    """Points that spread over the `free` coordinates and reach into their layers. With none free, there is one."""
    count = count if free else 1
    at = {name: torch.full((count, 1, 1), value, dtype=torch.float64) for name, value in fixed.items()}
    weights = np.ones(count)
    for coordinate, units in zip(free, sobol_points(len(free), count, SEED), strict=True):
        shares, density = _graded(units, _layer_widths(layers, coordinate, at))
        at[coordinate.name] = coordinate.at(torch.from_numpy(shares))[:, None, None]
        weights = weights / density
    return Cloud(at, torch.from_numpy(weights / weights.sum()))


def _layer_widths(layers: Layers, coordinate: Input, at: Mapping[str, Tensor]) -> dict[int, float]:
    """By the end of the coordinate, 0 or 1, at which there is a layer: its width as a share of the whole."""
    if coordinate.role == "time":
        widths = [YOUNG_FRONT] * layers.spreading
        if layers.thin:
            widths.append(float(torch.as_tensor(layers.collision_time(at)).min()) / coordinate.length)
        return {0: min(widths)} if widths else {}
    width = layers.layout.settings.network.wall_layers.get(coordinate.name)
    return {} if width is None else dict.fromkeys((0, 1), width / coordinate.length)


def _graded(units: Array, widths: Mapping[int, float]) -> tuple[Array, Array]:
    """Uniform `units` → points of [0, 1], of which some are even in the logarithm of the distance from an end."""
    if not widths:
        return units, np.ones_like(units)
    near = np.geomspace(min(1e-3, *widths.values()) / 100, 0.5, 1024)
    table = np.unique(np.concatenate([near, 1 - near, np.linspace(0, 1, 1024)]))
    layers = [abs(end - np.log1p(abs(table - end) / width) / math.log1p(1 / width)) for end, width in widths.items()]
    below = (1 - LAYER_POINTS) * table + LAYER_POINTS * np.mean(layers, axis=0)
    cells = np.searchsorted(below, units).clip(1, len(table) - 1)
    return np.interp(units, below, table), (below[cells] - below[cells - 1]) / (table[cells] - table[cells - 1])


def _strata(dimension: int, count: int) -> Array:
    """(dimension, count): the middles of `count` equal parts of [0, 1], in an order of its own for each dimension."""
    return (np.floor(sobol_points(dimension, count, SEED) * count) + 0.5) / count
