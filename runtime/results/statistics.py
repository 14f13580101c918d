"""Statistics over the random variables. Each is a set of values of the variables, and a reduction over them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.layout import Layout
from apnn.runtime import chaos
from apnn.runtime.approximation import Approximation
from apnn.runtime.random_space import random_nodes
from apnn.runtime.results.grids import Array
from apnn.runtime.sobol import sobol_points

SAMPLES = 2**13
SAMPLES_PER_INDEX = 1 / 8  # each variable's Sobol indices cost this share of the samples again
MOST_GAUSS_NODES = 1024  # unless the solver itself used more
ROUNDING = 1e-13  # a spread below this share of the mean has no Sobol indices
QUANTILE_ROWS = 256


@dataclass(frozen=True)
class Reduction:
    """`reduce` takes an output at the `nodes`, (points, Z), to columns (points,) by the suffix of their names."""

    nodes: Mapping[str, Tensor]
    reduce: Callable[[Tensor], dict[str, Tensor]]


AS_THEY_ARE = Reduction({}, lambda values: {"": values[:, 0]})  # for points that leave nothing random


class Statistics:
    """By a Gauss rule and chaos coefficients where the solution is a polynomial in the variables, else by Sobol points.

    A classical solution gives the rule that it was solved on, as `random_rule`. Between the nodes of a product rule it
    is a polynomial; at scattered samples it is known nowhere else, so these are used.
    """

    def __init__(self, layout: Layout, approximation: Approximation, samples: int = SAMPLES) -> None:
        assert layout.uncertainty is not None
        self.layout, self.uncertainty, self.samples = layout, layout.uncertainty, samples
        settings = layout.settings.discretization
        self.modes = None if self.uncertainty.method == "sampling" else settings.random_modes
        self.fewest_nodes = settings.random_nodes
        self.scattered: tuple[Mapping[str, Tensor], Tensor] | None = None
        if hasattr(approximation, "random_rule"):
            nodes, weights = approximation.random_rule()
            sizes = [len(z.unique()) for z in nodes.values()]
            self.modes = self.fewest_nodes = max(sizes)
            self.scattered = None if math.prod(sizes) == len(weights) else (nodes, weights)

    def reductions(self, quantiles: Sequence[float], sobol: bool) -> list[Reduction]:
        if not all(0 < level < 1 for level in quantiles):
            raise InputError("a quantile lies strictly between 0 and 1, as in 0.05 and 0.95")
        if self.scattered is not None:
            if sobol:
                raise InputError("this solution is known at its own samples only. For Sobol indices, train a network")
            return [_empirical(*self.scattered, quantiles)]
        if self.modes is not None:
            return [self._spectral(self.modes, quantiles, sobol)]
        weights = torch.full((self.samples,), 1 / self.samples, dtype=torch.float64, device="cpu")
        return [_empirical(self._nodes(self._draws), weights, quantiles), *([self._pick_and_freeze()] if sobol else [])]

    def shuffled_draws(self) -> dict[str, Array]:
        """`samples` values of each variable at which the solution is known, to pair with other quasi-random points."""
        nodes = self._nodes(self._draws) if self.scattered is None else self.scattered[0]
        order = np.random.default_rng(0).permutation(self.samples)
        return {name: z.flatten().numpy().take(order, mode="wrap") for name, z in nodes.items()}

    @cached_property
    def _draws(self) -> Array:
        return self._distributed(sobol_points(len(self.uncertainty.variables), self.samples))

    def _distributed(self, units: Array) -> Array:
        """Probabilities (d, Z) → values of the variables (Z, d)."""
        return chaos.quantiles(self.uncertainty.variables, units).T

    def _nodes(self, values: Array) -> dict[str, Tensor]:
        return random_nodes(self.layout.random, values.T)

    def _spectral(self, modes: int, quantiles: Sequence[float], sobol: bool) -> Reduction:
        """Twice as many nodes as modes integrate the square of a quadratic output exactly."""
        variables = self.uncertainty.variables
        affordable = int(MOST_GAUSS_NODES ** (1 / len(variables)) + 1e-9)
        count = max(self.fewest_nodes, min(2 * modes, affordable))
        full_product = count <= affordable or self.uncertainty.method == "collocation"
        basis = chaos.ChaosBasis(variables, count, count, full_product)
        weights, analysis = torch.from_numpy(basis.weights), torch.from_numpy(basis.analysis)
        at_draws = torch.from_numpy(basis.values(self._draws).T) if quantiles else None
        involves = torch.from_numpy(basis.degrees > 0)  # (M, d)
        alone = involves & (involves.sum(dim=1, keepdim=True) == 1)

        def reduce(values: Tensor) -> dict[str, Tensor]:
            columns = _moments(values, weights)
            if at_draws is not None:
                parts = [_quantiles(rows @ analysis @ at_draws, quantiles) for rows in values.split(QUANTILE_ROWS)]
                columns |= {suffix: torch.cat([part[suffix] for part in parts]) for suffix in parts[0]}
            if sobol:
                powers = (values @ analysis).square()
                columns |= self._indices(powers @ alone.double(), powers @ involves.double(), columns)
            return columns

        return Reduction(self._nodes(basis.nodes), reduce)

    def _pick_and_freeze(self) -> Reduction:
        """Saltelli's estimator of the first-order indices and Jansen's of the total ones, on the samples A, B, and A
        with each variable in turn taken from B."""
        dimension, count = len(self.layout.random), max(2, int(self.samples * SAMPLES_PER_INDEX))
        a, b = map(self._distributed, np.split(sobol_points(2 * dimension, count), 2))
        mixed = [np.where(np.arange(dimension) == index, b, a) for index in range(dimension)]

        def reduce(values: Tensor) -> dict[str, Tensor]:
            values = values.unflatten(1, (-1, count))
            plain = values[:, :2].flatten(1)
            moments = {"_mean": plain.mean(dim=1), "_std": plain.std(dim=1, correction=0)}
            changes = values[:, 2:] - values[:, :1]
            first = ((values[:, 1:2] - moments["_mean"][:, None, None]) * changes).mean(dim=2)
            return self._indices(first, changes.square().mean(dim=2) / 2, moments)

        return Reduction(self._nodes(np.concatenate([a, b, *mixed])), reduce)

    def _indices(self, first: Tensor, total: Tensor, moments: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """From partial variances (points, d). Where nothing varies they are 0."""
        varies = moments["_std"] > ROUNDING * moments["_mean"].abs()
        variance = torch.where(varies, moments["_std"].square(), torch.inf)
        return {
            f"_{kind}_{name}": parts[:, index] / variance
            for kind, parts in (("sobol", first), ("sobol_total", total))
            for index, name in enumerate(self.layout.random)
        }


def _empirical(nodes: Mapping[str, Tensor], weights: Tensor, quantiles: Sequence[float]) -> Reduction:
    """Quantiles take the nodes to be equally likely."""
    return Reduction(nodes, lambda values: _moments(values, weights) | _quantiles(values, quantiles))


def _moments(values: Tensor, weights: Tensor) -> dict[str, Tensor]:
    shifted = values - values[:, :1]  # so that a certain output has a spread of exactly 0
    mean = shifted @ weights
    return {"_mean": values[:, 0] + mean, "_std": ((shifted - mean[:, None]).square() @ weights).clamp(min=0).sqrt()}


def _quantiles(draws: Tensor, levels: Sequence[float]) -> dict[str, Tensor]:
    if not levels:
        return {}
    found = draws.quantile(draws.new_tensor(levels), dim=1)
    return {f"_q{level:g}": values for level, values in zip(levels, found, strict=True)}
