"""Approximate inverses of the Jacobian of an implicit step, whose time derivative is a complex `shift`.

Coefficients are averaged along periodic axes, so that the Fourier modes part. Along one axis, the bounded one or
else a short periodic one, nothing is averaged. Where a matrix for each mode would cost too much, the functions of
velocity do not stream among themselves; that is still exact in the fluid limit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from apnn.runtime.classical.grid import Grid, Operator
from apnn.runtime.classical.random_axes import Sobol
from apnn.runtime.classical.system import DiscreteSystem

Solver: TypeAlias = Callable[[Tensor], Tensor]  # on complex functions (points, samples, size)

EXACT_WORK = 1e8  # the sum of the cubes of the blocks' orders, up to which a periodic axis is not averaged
MODAL_WORK = 1e9  # the same, up to which each mode has its full matrix
AVERAGED_ENTRIES = 1e6  # of the Jacobians that an average is taken over
SHIFT = 1e-9  # of each row away from faces: the Jacobian of a problem that needs `conditions` is singular without it


@dataclass(frozen=True)
class Plan:
    """The first space axis is `exact`, or not. Its `elements` have `nodes` each, for each of `modes` and `samples`."""

    exact: bool
    reduced: bool
    elements: int
    nodes: int
    modes: int
    samples: int

    @staticmethod
    def of(grid: Grid, size: int) -> Plan:
        # Quasi-Monte Carlo samples are many and alike, so they share one matrix.
        samples = 1 if [type(axis) for axis in grid.samples] == [Sobol] else grid.sample_count
        for bounded in grid.bounded[:1]:
            return Plan(True, False, bounded.count, bounded.degree + 1, grid.points // grid.shape[0], samples)
        work = samples * grid.points * size**3
        if grid.space and work * grid.shape[0] ** 2 <= EXACT_WORK:
            return Plan(True, False, 1, grid.shape[0], grid.points // grid.shape[0], samples)
        return Plan(False, bool(grid.space) and work > MODAL_WORK, 1, 1, grid.points, samples)

    def entries(self, size: int) -> int:
        """The complex numbers that one solver holds."""
        blocks = 1 if self.reduced else self.modes * self.elements
        return blocks * self.samples * self.nodes * (self.nodes + 3) * size**2


class Linearisation:
    def __init__(self, system: DiscreteSystem, time: float, values: Tensor, rates: Tensor) -> None:
        self.system, self.grid, self.size = system, system.grid, system.unknowns.size
        self.plan = plan = Plan.of(self.grid, self.size)
        lines = plan.elements * plan.nodes
        count = int(min(max(AVERAGED_ENTRIES / (lines * values[0].numel() * self.size), 1), plan.modes, 32))
        spread = ((torch.arange(1, count + 1) * (math.sqrt(5) - 1) / 2) % 1 * plan.modes).long()
        points = torch.arange(lines)[:, None] * plan.modes + (torch.arange(count) if count == plan.modes else spread)
        averaged = (1, 2) if plan.samples == 1 else (1,)
        # Each is (lines, samples, size, size).
        self.jacobians = {
            operator: each.mean(dim=averaged, keepdim=True)[:, 0]
            for operator, each in system.jacobians(time, values, rates, points).items()
        }
        if system.conditioned:
            sizes = torch.stack([each.abs().amax(dim=-1) for each in self.jacobians.values()]).amax(dim=0)
            self.jacobians[()] += SHIFT * sizes.median(dim=0).values.diag_embed()

    def solver(self, shift: complex) -> Solver:
        symbols = {
            operator: self.grid.symbol(operator, int(self.plan.exact)) * (shift if self.system.time in operator else 1)
            for operator in self.jacobians
        }
        return self._reduced(symbols) if self.plan.reduced else self._by_elements(symbols)

    def _transform(self, values: Tensor, inverse: bool = False) -> Tensor:
        """The FFT along the averaged axes of (points, …)."""
        dims = tuple(range(int(self.plan.exact), len(self.grid.space)))
        if not dims or not values.numel():
            return values
        spread = values.reshape(*self.grid.shape, -1)
        result: Tensor = (torch.fft.ifftn if inverse else torch.fft.fftn)(spread, dim=dims)
        return result.reshape(values.shape)

    def _by_elements(self, symbols: dict[Operator, Tensor]) -> Solver:
        """Block tridiagonal elimination. Only the end nodes of an element see its neighbours."""
        plan, size, nodes = self.plan, self.size, self.plan.nodes
        identity = torch.eye(plan.elements * nodes, dtype=torch.float64)
        matrices = torch.stack([self.grid.matrix(0, operator) if plan.exact else identity for operator in symbols])
        factors = torch.stack(list(symbols.values()))

        def block(rows: slice, element: int) -> Tensor:
            """(modes, samples, rows × size, nodes × size)."""
            weights = factors[:, :, None, None] * matrices[:, None, rows, element * nodes : (element + 1) * nodes]
            own = torch.stack([self.jacobians[operator][rows] for operator in symbols]).to(weights.dtype)
            return torch.einsum("kmij,kizab->mziajb", weights, own).flatten(4).flatten(2, 3)

        last_node = torch.eye(nodes * size, dtype=torch.complex128)[:, -size:].expand(plan.modes, plan.samples, -1, -1)
        inverses: list[Solver] = []
        lowers, uppers, responses = [], [], []
        for element in range(plan.elements):
            first = element * nodes
            diagonal = block(slice(first, first + nodes), element)
            if element:
                lowers.append(block(slice(first, first + 1), element - 1))
                uppers.append(block(slice(first - 1, first), element))
                responses.append(inverses[-1](last_node))
                diagonal[..., :size, :] -= lowers[-1] @ responses[-1] @ uppers[-1]
            inverses.append(_factorised(diagonal))

        def solve(right: Tensor) -> Tensor:
            spread = self._transform(right).reshape(plan.elements, nodes, plan.modes, plan.samples, -1, size)
            parts = list(spread.permute(0, 2, 3, 1, 5, 4).flatten(3, 4).clone())
            for element, inverse in enumerate(inverses):
                if element:
                    parts[element][..., :size, :] -= lowers[element - 1] @ parts[element - 1]
                parts[element] = inverse(parts[element])
            for element in reversed(range(plan.elements - 1)):
                parts[element] = parts[element] - responses[element] @ (uppers[element] @ parts[element + 1])
            solved = torch.stack(parts).unflatten(3, (nodes, size)).permute(0, 3, 1, 2, 5, 4)
            return self._transform(solved.reshape(right.shape), inverse=True)

        return solve

    def _reduced(self, symbols: dict[Operator, Tensor]) -> Solver:
        """Eliminate the functions of velocity point by point, and solve for the fields mode by mode."""
        fields = self.system.unknowns.fields
        factors = torch.stack(list(symbols.values()))  # (operators, modes); the first mode is the constant
        jacobians = torch.stack([self.jacobians[operator][0] for operator in symbols]).to(factors.dtype)
        local = torch.linalg.inv_ex(
            torch.einsum("k,kzab->zab", factors[:, 0], jacobians[..., fields:, fields:])
        ).inverse
        to_fields, from_fields = jacobians[..., :fields, fields:], local @ jacobians[..., fields:, :fields]
        loops = torch.einsum("kzab,lzbc->klzac", to_fields, from_fields)
        complement = torch.einsum("km,kzab->mzab", factors, jacobians[..., :fields, :fields])
        complement -= torch.einsum("klm,klzab->mzab", factors[:, None] * factors, loops)
        inverse = torch.linalg.inv_ex(complement).inverse

        def solve(right: Tensor) -> Tensor:
            kinetic = torch.einsum("zab,pzb->pza", local, right[..., fields:])
            sources = self._transform(torch.einsum("kzab,pzb->pkza", to_fields, kinetic))
            driving = self._transform(right[..., :fields]) - (factors.T[..., None, None] * sources).sum(dim=1)
            solved = (inverse @ driving[..., None])[..., 0]
            operands = self._transform(factors.T[..., None, None] * solved[:, None], inverse=True)
            kinetic = kinetic - torch.einsum("kzab,pkzb->pza", from_fields, operands)
            return torch.cat([self._transform(solved, inverse=True), kinetic], dim=-1)

        return solve


def _factorised(matrices: Tensor) -> Solver:
    # Rows differ in size by powers of ε and of the elements' widths, which would mislead the pivoting.
    sizes = torch.view_as_real(matrices).abs().amax(dim=(-2, -1))[..., None]
    factors, pivots, _ = torch.linalg.lu_factor_ex(matrices * (1 / sizes))
    return lambda right: torch.linalg.lu_solve(factors, pivots, right / sizes)
