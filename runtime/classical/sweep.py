"""An approximate inverse of the Jacobian that keeps its diagonal in velocity alone: a transport sweep.

On a grid of velocities each one streams by itself, so it is solved for element by element, downwind. What couples
the velocities, scattering and reflection at walls, is left to the iteration. That is quick while collisions are few.
In the eigenvectors of an element's upwind derivatives its matrix is diagonal, so nothing is factored.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from apnn.runtime.classical.axes import Fourier
from apnn.runtime.classical.faces import SIDES, Faces
from apnn.runtime.classical.grid import Grid, Operator, by_elements
from apnn.runtime.classical.preconditioner import Solver
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.velocity.maps import is_diagonal

SAMPLED_ROWS = 8  # of the Jacobian in each element, which scale the diagonal that is known in one
PROBED_POINTS = 5


@dataclass(frozen=True)
class Passage:
    """The derivative along one axis, for the velocities that cross its elements in one `order`.

    `inflow` takes what an element holds to the source in the next, both in terms of their eigenvectors.
    """

    order: range
    eigenvalues: Tensor  # (elements, nodes)
    vectors: Tensor  # (elements, nodes, nodes), as are the next two
    inverses: Tensor
    inflow: Tensor

    @staticmethod
    def around(axis: Fourier) -> Passage:
        eigenvalues, vectors = torch.linalg.eig(axis.derivative(1))
        return Passage(range(1), eigenvalues, vectors, torch.linalg.inv(vectors), torch.zeros_like(vectors))

    @staticmethod
    def through(faces: Faces, unknown: str, rising: bool) -> Passage:
        axis = faces.axis
        sign, entry, outlet = (1, 0, -1) if rising else (-1, -1, 0)
        slopes, lift = axis.derivative(1), sign * axis.lift[:: axis.degree + 1]
        slopes[:, entry, entry] += lift
        if faces.kinds.get((unknown, SIDES[entry])) == "neumann":
            slopes[entry, entry] = 0
        eigenvalues, vectors = torch.linalg.eig(slopes)
        inverses = torch.linalg.inv(vectors)
        inflow = lift[:, None, None] * inverses[:, :, entry, None] * vectors.roll(sign, 0)[:, None, outlet]
        return Passage(range(axis.count)[::sign], eigenvalues, vectors, inverses, inflow)


class Sweep:
    def __init__(self, system: DiscreteSystem, time: float, values: Tensor, rates: Tensor) -> None:
        self.system, self.grid = system, system.grid
        self.diagonals = _diagonals(system, time, values, rates)
        self.bundles = list(self._bundles())

    def _bundles(self) -> Iterator[tuple[Tensor, list[Passage]]]:
        """The columns that travel the same way along every axis, with their passages."""
        periodic = [Passage.around(axis) for axis in self.grid.space if isinstance(axis, Fourier)]
        for unknown, columns in self.system.unknowns.columns.items():
            rising = torch.stack([faces.rising[unknown].dense().diagonal() > 0.5 for faces in self.system.faces], dim=1)
            for ways in rising.unique(dim=0):
                bounded = [
                    Passage.through(each, unknown, bool(way)) for each, way in zip(self.system.faces, ways, strict=True)
                ]
                yield columns.start + (rising == ways).all(dim=1).nonzero()[:, 0], bounded + periodic

    def solver(self, shift: complex) -> Solver:
        parts = [(columns, self._transport(columns, passages, shift)) for columns, passages in self.bundles]

        def solve(right: Tensor) -> Tensor:
            solved = torch.empty_like(right)
            for columns, transport in parts:
                solved.index_copy_(-1, columns, transport(right.index_select(-1, columns)))
            return solved

        return solve

    def _transport(self, columns: Tensor, passages: Sequence[Passage], shift: complex) -> Solver:
        """It works on tensors (elements, nodes, elements, nodes, …, samples × columns)."""
        shape = [size for each in passages for size in each.eigenvalues.shape]

        def coefficient(operator: Operator) -> Tensor:
            own = self.diagonals[operator][..., columns].to(torch.complex128)
            return own.reshape(*(size for each in passages for size in (len(each.order), 1)), -1)

        speeds = [coefficient((axis.name,)) for axis in self.grid.space]
        total = coefficient(()) + (0 if self.system.time is None else shift * coefficient((self.system.time,)))
        for index, (speed, each) in enumerate(zip(speeds, passages, strict=True)):
            total = total + speed * each.eigenvalues[(..., *[None] * (len(shape) - 2 * index - 1))]
        inverse = total.reciprocal()
        elements = list(itertools.product(*(each.order for each in passages)))

        def solve(right: Tensor) -> Tensor:
            values = _transformed(right, [each.inverses for each in passages]).reshape(*shape, -1)
            for element in elements:
                here = _nodes_of(element)
                own = values[here]
                for index, (each, place) in enumerate(zip(passages, element, strict=True)):
                    if place != each.order[0]:
                        upwind = values[_nodes_of((*element[:index], place - each.order.step, *element[index + 1 :]))]
                        source = each.inflow[place] @ upwind.movedim(index, -2)
                        own.addcmul_(speeds[index][here], source.movedim(-2, index))
                own.mul_(inverse[here])
            return _transformed(values, [each.vectors for each in passages]).reshape(right.shape)

        return solve


def _nodes_of(element: Sequence[int]) -> tuple[int | slice, ...]:
    return tuple(each for place in element for each in (place, slice(None)))


def _transformed(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    before = 1
    for each in matrices:
        size = math.prod(each.shape[:2])
        values = by_elements(each, values.reshape(before, size, -1))
        before *= size
    return values


def _inner_points(grid: Grid) -> Tensor:
    """One point in each element, away from its faces."""
    points = torch.arange(grid.points).reshape(grid.shape)
    strides = [axis.size if isinstance(axis, Fourier) else axis.degree + 1 for axis in grid.space]
    return points[tuple(slice(stride // 2, None, stride) for stride in strides)].flatten()


def _diagonals(system: DiscreteSystem, time: float, values: Tensor, rates: Tensor) -> dict[Operator, Tensor]:
    """Of the Jacobian by each operand, (elements, samples, size), as a function of place times one of velocity."""
    points, size = _inner_points(system.grid), system.unknowns.size

    def entries(points: Tensor, rows: Tensor) -> dict[Operator, Tensor]:
        point, row = torch.cartesian_prod(points, rows).T
        return {
            operator: each[torch.arange(len(row)), :, row].unflatten(0, (len(points), -1)).transpose(1, 2)
            for operator, each in system.jacobian_rows(time, values, rates, point, row).items()
        }

    some = torch.linspace(0, size - 1, SAMPLED_ROWS).long()
    sizes = {operator: each.norm(dim=-1, keepdim=True) for operator, each in entries(points, some).items()}
    strongest = sizes[()].sum(dim=1).argmax()[None]
    return {
        operator: each * (sizes[operator] / sizes[operator][strongest]).nan_to_num(1.0, 1.0)
        for operator, each in entries(points[strongest], torch.arange(size)).items()
    }


def collisions(system: DiscreteSystem) -> float | None:
    """How often a particle changes its velocity, over the time span or on its way through a steady domain.

    None if the velocities do not stream one by one.
    """
    layout, grid = system.layout, system.grid
    if system.unknowns.fields or any(len(operator) > 1 for operator in system.operators):
        return None
    points = _inner_points(grid)
    points = points[torch.linspace(0, len(points) - 1, PROBED_POINTS).long()]
    found = system.jacobians(system.began, system.start, torch.zeros_like(system.start), points)
    if not all(is_diagonal(found[each.name,].abs().sum(dim=(0, 1))) for each in layout.extent):
        return None
    if layout.time is None:
        crossings = [found[each.name,].abs().sum(dim=-1) / each.length for each in layout.space]
        pace = torch.stack(crossings).amax(dim=0).median(dim=-1, keepdim=True).values
    else:
        pace = found[layout.time.name,].abs().sum(dim=-1) / layout.time.length
    coupling = (found[()] - found[()].diagonal(0, -2, -1).diag_embed()) / pace[..., None]
    largest = coupling.flatten(0, 1)[coupling.abs().sum(dim=(-2, -1)).flatten().nan_to_num(math.inf).argmax()]
    return float(torch.linalg.eigvals(largest).abs().max()) if largest.isfinite().all() else None
