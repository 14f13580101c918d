"""Axes for the random variables: a Gauss rule for each of a few, or one quasi-Monte Carlo rule for many."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.model import RandomVariable
from apnn.runtime.chaos import ChaosBasis, polynomials, quantiles
from apnn.runtime.classical.axes import NEGLIGIBLE
from apnn.runtime.sobol import sobol_points
from apnn.runtime.state import Coordinates

MOST_GAUSS_VARIABLES = 4
FEWEST_SAMPLES = 1024


@dataclass(frozen=True)
class Gauss:
    """The polynomial through `size` Gauss nodes of one variable."""

    variable: RandomVariable
    size: int

    @cached_property
    def _basis(self) -> ChaosBasis:
        return ChaosBasis([self.variable], self.size, self.size, tensor=True)

    @property
    def coordinates(self) -> Mapping[str, Tensor]:
        return {self.variable.symbol.label: torch.from_numpy(self._basis.nodes[:, 0])}

    @property
    def weights(self) -> Tensor:
        return torch.from_numpy(self._basis.weights)

    @property
    def _analysis(self) -> Tensor:
        return torch.from_numpy(self._basis.analysis.T)

    def interpolation(self, at: Coordinates, along: tuple[str, ...] = ()) -> Tensor:
        return torch.from_numpy(self._basis.values(at[self.variable.symbol.label][:, None].numpy())) @ self._analysis

    def _tail(self, values: Tensor, modes: int) -> float:
        return float((self._analysis[-modes:] @ values.flatten(1)).norm())

    def adapted(self, values: Tensor, tolerance: float) -> Self:
        return replace(self, size=3 * self.size // 2) if self._tail(values, 1) > tolerance else self

    def refined(self, values: Tensor, tolerance: float) -> Self:
        empty = self._tail(values, 2) < NEGLIGIBLE * tolerance
        return self if empty else replace(self, size=self.size + 1 + self.size // 6)


@dataclass(frozen=True)
class Sobol:
    """`size` scrambled Sobol points in antithetic pairs, weighted so that polynomials of degree two are exact."""

    variables: tuple[RandomVariable, ...]
    size: int

    @cached_property
    def coordinates(self) -> Mapping[str, Tensor]:
        half = sobol_points(len(self.variables), self.size // 2)
        values = torch.from_numpy(quantiles(self.variables, np.concatenate([half, 1 - half], axis=1)))
        return {variable.symbol.label: own for variable, own in zip(self.variables, values, strict=True)}

    @cached_property
    def weights(self) -> Tensor:
        own = np.stack([polynomials(each, 3, self.coordinates[each.symbol.label].numpy()) for each in self.variables])
        first, second = np.triu_indices(len(own), 1)
        # Where there are too few points for every product, those of the first variables are kept.
        kept = np.argsort(first + second, kind="stable")[: self.size // 4]
        products = own[first[kept], :, 1] * own[second[kept], :, 1]
        basis = np.concatenate([own[:1, :, 0], own[..., 1], own[..., 2], products])
        errors = np.eye(len(basis))[0] - basis.mean(axis=1)
        return torch.from_numpy(1 / self.size + np.linalg.lstsq(basis, errors)[0])

    def interpolation(self, at: Coordinates, along: tuple[str, ...] = ()) -> Tensor:
        nodes = torch.stack(list(self.coordinates.values()), dim=1)
        distances, nearest = torch.cdist(torch.stack([at[name] for name in self.coordinates], dim=1), nodes, 1).min(1)
        if bool((distances > 1e-9 * nodes.abs().max()).any()):
            raise InputError(
                f"with {len(self.variables)} random variables the reference solution is known at {self.size} samples "
                "of them only, which give means and standard deviations; "
                "for one value of the variables, make them parameters and solve again"
            )
        return torch.nn.functional.one_hot(nearest, self.size).double()

    def adapted(self, values: Tensor, tolerance: float) -> Self:
        return self

    def refined(self, values: Tensor, tolerance: float) -> Self:
        return replace(self, size=2 * self.size)


def random_axes(variables: tuple[RandomVariable, ...]) -> tuple[Gauss | Sobol, ...]:
    """The coarsest rule."""
    if len(variables) > MOST_GAUSS_VARIABLES:
        return (Sobol(variables, max(FEWEST_SAMPLES, 2 ** (8 * len(variables)).bit_length())),)
    return tuple(Gauss(variable, 4) for variable in variables)
