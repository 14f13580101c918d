"""The axes of a classical solution. Each has nodes, interpolates between them, and knows how to become finer."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor

from apnn.runtime.state import Coordinates

NEGLIGIBLE = 1e-3  # an axis whose last modes are this far below the tolerance gains nothing from more
ASIDE = 1e-11  # of the axis: how far from a break its two nodes lie, so that each sees the data of its own side


class Axis(Protocol):
    @property
    def coordinates(self) -> Mapping[str, Tensor]:
        """The value of each of its coordinates at the nodes, (size,)."""

    @property
    def weights(self) -> Tensor:
        """A quadrature (size,) that sums to one."""

    def interpolation(self, at: Coordinates, along: tuple[str, ...] = ()) -> Tensor:
        """The matrix (points, size) to the values, or the derivatives `along`, at coordinates that are (points,)."""

    def adapted(self, values: Tensor, tolerance: float) -> Self:
        """Itself, or a finer axis if the last modes of `values` (size, …) are above `tolerance` in norm."""

    def refined(self, values: Tensor, tolerance: float) -> Self:
        """A finer axis, unless `values` leave its last modes empty."""


@dataclass(frozen=True)
class Fourier:
    """Trigonometric polynomials with up to `modes` waves, on equally spaced nodes."""

    name: str
    lower: float
    upper: float
    modes: int

    @property
    def size(self) -> int:
        return 2 * self.modes + 1

    @cached_property
    def coordinates(self) -> Mapping[str, Tensor]:
        return {self.name: torch.linspace(self.lower, self.upper, self.size + 1, dtype=torch.float64)[:-1]}

    @cached_property
    def weights(self) -> Tensor:
        return torch.full((self.size,), 1 / self.size, dtype=torch.float64)

    @cached_property
    def symbol(self) -> Tensor:
        """The factor by which a derivative multiplies each entry of the FFT."""
        spacing = (self.upper - self.lower) / self.size
        frequencies: Tensor = torch.fft.fftfreq(self.size, spacing, dtype=torch.float64)
        return 2j * math.pi * frequencies

    def interpolation(self, at: Coordinates, along: tuple[str, ...] = ()) -> Tensor:
        waves = torch.exp((at[self.name][:, None] - self.lower) * self.symbol)
        if order := along.count(self.name):
            waves = waves * self.symbol**order
        matrix: Tensor = torch.fft.fft(waves, norm="forward").real
        return matrix

    def derivative(self, order: int) -> Tensor:
        """(1, size, size), as if the axis were one element."""
        return self.interpolation(self.coordinates, (self.name,) * order)[None].contiguous()

    def _tail(self, values: Tensor) -> float:
        return float(torch.fft.rfft(values, dim=0, norm="forward")[3 * self.modes // 4 + 1 :].norm())

    def adapted(self, values: Tensor, tolerance: float) -> Self:
        return replace(self, modes=max(3 * self.modes // 2, self.modes + 2)) if self._tail(values) > tolerance else self

    def refined(self, values: Tensor, tolerance: float) -> Self:
        empty = self._tail(values) < NEGLIGIBLE**2 * tolerance
        return self if empty else replace(self, modes=self.modes + 1 + self.modes // 5)


@dataclass(frozen=True)
class Elements:
    """Polynomials of one `degree` between `edges`. Each element has its own nodes at both of its ends.

    The nodes are Lobatto's, or those of a Radau step. With `log` the edges are logarithms of the coordinate.
    `breaks` are the edges at which the data jump.
    """

    name: str
    edges: tuple[float, ...]
    degree: int
    radau: bool = False
    log: bool = False
    breaks: tuple[float, ...] = ()

    @property
    def count(self) -> int:
        return len(self.edges) - 1

    @property
    def length(self) -> float:
        return self.edges[-1] - self.edges[0]

    @cached_property
    def _edges(self) -> Tensor:
        return torch.tensor(self.edges, dtype=torch.float64)

    @cached_property
    def local_nodes(self) -> Tensor:
        """In [0, 1], (degree + 1,)."""
        top = legendre.Legendre.basis(self.degree)
        inner = (top - legendre.Legendre.basis(self.degree - 1)).roots()[:-1] if self.radau else top.deriv().roots()
        return torch.from_numpy(np.concatenate([[0.0], (inner.real + 1) / 2, [1.0]]))

    @cached_property
    def analysis(self) -> Tensor:
        """From values at an element's nodes to Legendre coefficients."""
        return torch.from_numpy(np.linalg.inv(legendre.legvander(2 * self.local_nodes.numpy() - 1, self.degree)))

    def local(self, points: Tensor, order: int = 0) -> Tensor:
        """The cardinal functions of the unit element, differentiated `order` times: (points, degree + 1)."""
        series = legendre.legder(self.analysis.numpy(), order, 2)
        return torch.from_numpy(legendre.legvander(2 * points.numpy() - 1, len(series) - 1) @ series)

    @cached_property
    def coordinates(self) -> Mapping[str, Tensor]:
        nodes = torch.lerp(self._edges[:-1, None], self._edges[1:, None], self.local_nodes)
        aside = ASIDE * self.length * torch.tensor([each in self.breaks for each in self.edges])
        nodes[:, 0] += aside[:-1]
        nodes[:, -1] -= aside[1:]
        return {self.name: (nodes.exp() if self.log else nodes).flatten()}

    @cached_property
    def weights(self) -> Tensor:
        return torch.outer(self._edges.diff(), self.analysis[0]).flatten() / self.length

    def interpolation(self, at: Coordinates, along: tuple[str, ...] = ()) -> Tensor:
        points, order = at[self.name].log() if self.log else at[self.name].contiguous(), along.count(self.name)
        element = (torch.searchsorted(self._edges, points) - 1).clamp(0, self.count - 1)
        width = self._edges.diff()[element]
        matrix = points.new_zeros(len(points), self.count, self.degree + 1)
        local = self.local((points - self._edges[element]) / width, order)
        matrix[torch.arange(len(points)), element] = local / width[:, None] ** order
        return matrix.flatten(1)

    def derivative(self, order: int) -> Tensor:
        """A matrix for each element, with no regard to its neighbours: (count, degree + 1, degree + 1)."""
        return self.local(self.local_nodes, order) / self._edges.diff()[:, None, None] ** order

    @cached_property
    def across(self) -> Tensor:
        """For each node at the end of an element, the one that it touches; for any other, itself."""
        source = torch.arange(len(self.weights))
        starts = source[self.degree + 1 :: self.degree + 1].clone()
        source[starts], source[starts - 1] = starts - 1, starts
        return source

    @cached_property
    def lift(self) -> Tensor:
        """What a unit jump at each node adds to the slope there."""
        return 1 / (self.weights * self.length)

    def adapted(self, values: Tensor, tolerance: float) -> Self:
        last = self.analysis[-1] @ values.reshape(self.count, self.degree + 1, -1)
        errors = last.norm(dim=1) * (self._edges.diff() / self.length).sqrt()
        middles = (self._edges[:-1] + self._edges[1:])[errors > tolerance] / 2
        return replace(self, edges=tuple(sorted({*self.edges, *middles.tolist()})))

    def refined(self, values: Tensor, tolerance: float) -> Self:
        return replace(self, degree=self.degree + 1 + self.degree // 8)

    def graded(self, edge: float, width: float, ratio: float) -> Self:
        """With edges added towards `edge`, in geometric progression, until its elements are no wider than `width`."""
        index, edges = self.edges.index(edge), set(self.edges)
        for neighbour in self.edges[max(index - 1, 0) : index + 2]:
            gap = neighbour - edge
            while abs(gap) > width:
                gap /= ratio
                edges.add(edge + gap)
        return replace(self, edges=tuple(sorted(edges)))
