"""The error energy (34) of the APNN paper, E(t) = Σᵢ i^(2q) ‖hⁱ − h_θⁱ‖² in H¹(x, v), for z uniform on [−1, 1]."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from coefficients import coefficients
from numpy.polynomial import legendre
from torch import Tensor

import apnn
from apnn.runtime.velocity.space import VelocitySpace

TIMES = np.linspace(0, 1, 11)  # as shares of the time interval
SPACE_NODES = 48
CHAOS_MODES = 10  # more than any network here has, so that the modes it lacks count as errors too


@dataclass(frozen=True)
class Modes:
    """The chaos modes of h and of ∂h/∂x, each (times, x nodes, modes, K), times the root of each node's weight."""

    value: Tensor
    slope: Tensor
    space: VelocitySpace

    @staticmethod
    def of(solution: apnn.Solution) -> Modes:
        time, along = solution.compiled.layout.inputs
        # Gauss nodes, since a network with soft constraints is not quite periodic.
        (x, x_weights), (z, z_weights) = legendre.leggauss(SPACE_NODES), legendre.leggauss(CHAOS_MODES + 2)
        half = (along.upper - along.lower) / 2
        grid = np.meshgrid(time.lower + (time.upper - time.lower) * TIMES, along.lower + half * (x + 1), indexing="ij")
        at = {name: torch.from_numpy(each).reshape(-1, 1, 1) for name, each in zip("tx", grid, strict=True)}
        polynomials = legendre.legvander(z, CHAOS_MODES - 1) * np.sqrt(2 * np.arange(CHAOS_MODES) + 1)
        analysis = torch.from_numpy(np.sqrt(half * x_weights)[:, None, None] * polynomials.T * z_weights / 2)
        found = coefficients(solution, at | {"z": torch.from_numpy(z).reshape(1, -1, 1)}, "h", "dx(h)")
        value, slope = (analysis @ each.unflatten(0, grid[0].shape) for each in found)
        return Modes(value, slope, solution.equations.space)

    def minus(self, other: Modes) -> Modes:
        """The difference, in this one's velocity basis, which has to contain the other's."""
        transfer = self._from(other.space)
        return Modes(self.value - other.value @ transfer, self.slope - other.slope @ transfer, self.space)

    def beyond(self, coarser: VelocitySpace) -> Modes:
        """The part that a coarser basis cannot hold. Both bases are orthonormal."""
        back = self._from(coarser).T
        return self.minus(Modes(self.value @ back, self.slope @ back, coarser))

    def _from(self, coarser: VelocitySpace) -> Tensor:
        if coarser.size >= self.space.size:
            raise ValueError(f"a basis of {self.space.size} functions cannot judge one of {coarser.size}")
        return self.space.project(coarser.functions_at(list(self.space.grid.numpy())))

    def squared_norms(self) -> dict[str, Tensor]:
        """In L²(x, v) and in H¹(x, v), each (times, modes)."""
        plain, gradient = self.space.norm(), self.space.norm(gradient=True)
        parts = (plain(self.value), plain(self.slope), gradient(self.value))
        value, along_x, along_v = (each.square().sum(dim=(1, 3)) for each in parts)
        return {"L2": value, "H1": value + along_x + along_v}


def energy(squared_norms: Tensor, modes: int, exponent: float) -> Tensor:
    """(times, modes) → (times,), over the first `modes`, which count from 1."""
    return squared_norms[:, :modes] @ torch.arange(1, modes + 1).to(squared_norms) ** (2 * exponent)
