"""Smooth functions of time and space on which a derivative is a multiplication.

In space they are waves. Along a bounded axis a wave changes sign from one end to the other, so that the longest is
that of a domain with walls. In time they are the eigenvectors of the upwind derivative of polynomials, which start
from zero.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor

from apnn.compiler.layout import Input
from apnn.runtime.network.jets import Index
from apnn.runtime.state import Coordinates
from apnn.runtime.trust.points import Cloud

MOST_POLYNOMIALS = 10  # the eigenvectors of more are too nearly parallel
MOST_WAVES = 48
TIME_SHARE = 0.65  # polynomials, relative to an even division of the modes among the coordinates
LEAK = 0.1  # over the length; without it, a wave across the direction of flight would never leave a box


class Modes:
    """About `count` complex modes, whose real parts span the functions. `slopes` (modes,) are by coordinate.

    Without `uniform`, the wave that is constant in space is differentiated as if it were the next longer one.
    """

    def __init__(self, coordinates: Sequence[Input], count: int, uniform: bool = True) -> None:
        self._time = next((each for each in coordinates if each.role == "time"), None)
        self._space = [each for each in coordinates if each.role == "space"]
        degrees = 1
        if self._time is not None:
            degrees = max(2, min(round(TIME_SHARE * count ** (1 / len(coordinates))), MOST_POLYNOMIALS))
        self._waves = _longest_waves(self._space, max(1, min(count // degrees, MOST_WAVES ** len(self._space))))
        rates, self._eigenvectors = torch.linalg.eig(_upwind_derivative(degrees))
        self.size = degrees * len(self._waves)
        self.slopes: dict[str, Tensor] = {}
        if self._time is not None:
            self.slopes[self._time.name] = rates.repeat_interleave(len(self._waves)) / self._time.length
        constant = ~self._waves.any(dim=1) & (not uniform)
        for place, each in enumerate(self._space):
            numbers = torch.where(constant, math.pi / each.length, self._waves[:, place])
            leak = 0.0 if each.periodic else LEAK * place / each.length
            self.slopes[each.name] = (1j * numbers + leak).repeat(degrees)

    def factor(self, index: Index) -> Tensor:
        """(modes,): what a derivative multiplies by."""
        return math.prod((self.slopes[name] for name in index), start=torch.ones(self.size, dtype=torch.complex128))

    def fit(self, cloud: Cloud, values: Tensor) -> Tensor:
        """Real values (points, …) → coefficients (modes, …), by least squares."""
        plain = self._products(cloud.at, None)
        design = torch.cat([plain.real, -plain.imag], dim=1)
        weighted = design.T * cloud.weights
        gram = weighted @ design + 1e-9 * torch.eye(2 * self.size, dtype=torch.float64)  # a constant has no sine
        parts = torch.linalg.solve(gram, weighted @ values.flatten(1))
        by_degree = torch.complex(*parts.chunk(2)).reshape(len(self._eigenvectors), -1)
        coefficients: Tensor = torch.linalg.solve(self._eigenvectors, by_degree)
        return coefficients.reshape(self.size, *values.shape[1:])

    def values(self, at: Coordinates, coefficients: Tensor) -> Tensor:
        """(modes, …) → (points, …)."""
        modes, flat = self._products(at, self._eigenvectors), coefficients.flatten(1)
        return (modes.real @ flat.real - modes.imag @ flat.imag).view(-1, *coefficients.shape[1:])

    def _products(self, at: Coordinates, combinations: Tensor | None) -> Tensor:
        """(points, modes): Legendre polynomials of time, or their `combinations`, times the waves."""
        phases = torch.zeros(1, 1, dtype=torch.float64)
        for place, each in enumerate(self._space):
            phases = phases + at[each.name][:, 0] * self._waves[:, place]
        waves = torch.polar(torch.ones_like(phases), phases)
        if self._time is None:
            return waves
        degrees = np.arange(len(self._eigenvectors))
        position = 2 * (at[self._time.name].flatten().numpy() - self._time.lower) / self._time.length - 1
        polynomials = torch.from_numpy(legendre.legvander(position, degrees[-1]) * np.sqrt(2 * degrees + 1)).to(waves)
        polynomials = polynomials if combinations is None else polynomials @ combinations
        return (polynomials[:, :, None] * waves[:, None]).flatten(1)


def _upwind_derivative(count: int) -> Tensor:
    """On the orthonormal polynomials of [0, 1]: the derivative, plus the jump from zero at the start."""
    row, column = torch.arange(count)[:, None], torch.arange(count)
    signs = torch.where(row > column, 1 - 2 * ((row + column) % 2), 1)
    return signs * ((2 * row + 1) * (2 * column + 1)).double().sqrt()


def _longest_waves(space: Sequence[Input], count: int) -> Tensor:
    """(count, dimensions) wave vectors, with one of each pair k and −k."""
    if not space:
        return torch.zeros(1, 0, dtype=torch.float64)
    reach = math.ceil(count ** (1 / len(space)))
    turns = [[n + 0.5 * (not each.periodic) for n in range(-reach, reach + 1)] for each in space]
    half = [each for each in itertools.product(*turns) if each >= (0.0,) * len(space)]
    chosen = torch.tensor(sorted(half, key=lambda each: math.hypot(*each))[:count], dtype=torch.float64)
    return 2 * math.pi * chosen / chosen.new_tensor([each.length for each in space])
