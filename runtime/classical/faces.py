"""What joins the elements of a bounded axis to each other and to the boundary conditions.

A kinetic unknown is upwinded: at each end of an element, its slope gains the jump of the incoming velocities, over
the quadrature weight. That is the discontinuous Galerkin method on Lobatto nodes, which keeps the diffusion limit.
A field is patched: at those ends its equation gives way to the continuity of its value and slope.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.compiler.model import BoundaryCondition, Side
from apnn.runtime.classical.axes import Elements
from apnn.runtime.classical.grid import Operator, across
from apnn.runtime.classical.unknowns import Unknowns
from apnn.runtime.state import Coordinates, State
from apnn.runtime.velocity.maps import Matrix, is_diagonal

SIDES: tuple[Side, Side] = ("lower", "upper")
NUDGE = 1e-5  # of the fields, to find the tangent of the equilibrium; its error multiplies jumps only


def term_name(layout: Layout, term: str, unknown: str) -> str:
    """The key of one unknown's residual among those that the emitted module returns."""
    return term if len({each.unknown for each in layout.variables}) == 1 else f"{term}_{unknown}"


def select(at: Coordinates, rows: Tensor | slice, fixed: Coordinates) -> dict[str, Tensor]:
    """Some of the points. The coordinates in `fixed` are the same at all of them."""
    return {name: values if name in fixed else values[rows] for name, values in at.items()}


def _upward(speeds: Tensor) -> Tensor:
    return (1 + speeds.sign() * (speeds.abs() > 1e-11 * speeds.abs().max())) / 2


class Faces:
    def __init__(
        self,
        layout: Layout,
        unknowns: Unknowns,
        axis: Elements,
        conditions: tuple[BoundaryCondition, ...],
        probe: State,
        samples: Coordinates,
        epsilons: Mapping[str, Tensor],
    ) -> None:
        """`probe` is a state at one point inside the domain."""
        self.layout, self.unknowns, self.equations = layout, unknowns, unknowns.equations
        self.axis, self.samples, self.epsilons = axis, samples, epsilons
        self.regions = {each.side: each for each in layout.regions if each.coordinate == axis.name}
        self.kinds = {
            (each.unknown.label, each.side): each.kind for each in conditions if each.coordinate.label == axis.name
        }
        kinetic = [each.unknown for each in unknowns.variables if each.role != "field"]
        self.rising = {unknown: Matrix(self._rising(unknown, probe)) for unknown in kinetic}
        self.patched = sorted({unknown for unknown, _ in self.kinds} - set(kinetic))
        self.mark = across(axis)
        self.operators: set[Operator] = {(axis.name,), (self.mark,)}
        self.operators |= {along for region in self.regions.values() for along in region.derivatives}
        if self.patched:
            self.operators.add((self.mark, axis.name))

    def _rising(self, unknown: str, probe: State) -> Tensor:
        """The projection (K, K), acting on rows, onto the part of `unknown` that travels up the axis."""
        assembled, size = self.equations.assemble(probe), self.equations.space.size
        slopes = torch.zeros(size, 1, size, dtype=torch.float64, requires_grad=True)

        def supply(key: tuple[str, ...]) -> Tensor:
            return slopes if key == (unknown, self.axis.name) else assembled(key[0])[:, :1] * (len(key) == 1)

        residual = self.equations.residual(State({k: v[:, :1] for k, v in probe.at.items()}, supply))[unknown]
        if not residual.requires_grad:
            return torch.eye(size, dtype=torch.float64) / 2
        (transport,) = torch.autograd.grad(residual[:, 0].trace(), slopes)
        if is_diagonal(transport[:, 0]):
            return _upward(transport[:, 0].diagonal()).diag()
        speeds, vectors = torch.linalg.eig(transport[:, 0].T)
        projection: Tensor = ((vectors * _upward(speeds.real)) @ torch.linalg.inv(vectors)).real
        return projection

    def join(
        self, at: Coordinates, operands: Mapping[Operator, Tensor], node: Tensor
    ) -> tuple[Tensor, list[tuple[str, Tensor, Tensor]]]:
        """The upwinded slopes; and for each patched field, the points whose residual is replaced, and by what.

        `node` (points,) is each point's index along the axis.
        """
        slopes, patches = operands[self.axis.name,].clone(), []
        for side, is_wall, rows in self._ends(node):
            keys = operands if is_wall or self.patched else [key for key in operands if not key or self.mark in key]
            here, own = select(at, rows, self.samples), {key: operands[key][rows] for key in keys}
            gaps = self._wall_gaps(side, here, own) if is_wall else self._inner_gaps(side, here, own)
            change: dict[str, Tensor | float] = dict.fromkeys(self.unknowns.columns, 0.0)
            for unknown in (each for each in self.rising if each in gaps):
                rising = self.rising[unknown](gaps[unknown])
                incoming = rising if side == "lower" else rising - gaps[unknown]
                if not (is_wall and self.kinds[unknown, side] == "neumann"):  # that gap is one of the slope itself
                    incoming = incoming * self.axis.lift[node[rows], None, None]
                change |= self._in_variables(unknown, incoming, here, own[()].detach())
            slopes.index_add_(0, rows, self.unknowns.pack(change, own[()].shape[:2]))
            patches += [(name, rows, gaps[name]) for name in self.patched if (name, side) in self.kinds]
        return slopes, patches

    def _ends(self, node: Tensor) -> Iterator[tuple[Side, bool, Tensor]]:
        """The points at the ends of elements: by the side of the element, and by whether that is a wall."""
        last = self.axis.degree
        for side, local, wall in zip(SIDES, (0, last), (0, len(self.axis.lift) - 1), strict=True):
            for is_wall in (False, True):
                rows = ((node % (last + 1) == local) & ((node == wall) == is_wall)).nonzero()[:, 0]
                if len(rows):
                    yield side, is_wall, rows

    def _wall_gaps(self, side: Side, at: Coordinates, own: Mapping[Operator, Tensor]) -> dict[str, Tensor]:
        if (region := self.regions.get(side)) is None:
            return {}
        residuals = getattr(self.equations, region.name)(self.equations.assemble(self.unknowns.state(at, own)))
        return {name: residuals[term_name(self.layout, region.name, name)] for name, end in self.kinds if end == side}

    def _inner_gaps(self, side: Side, at: Coordinates, own: Mapping[Operator, Tensor]) -> dict[str, Tensor]:
        here, there = self._assembled(at, own[()]), self._assembled(at, own[self.mark,])
        gaps = {name: here(name) - there(name) for name in (*self.rising, *self.patched)}
        for name in self.patched:
            if side == "upper" and (name, "lower") in self.kinds:
                gaps[name] = (own[self.axis.name,] - own[self.mark, self.axis.name])[..., self.unknowns.columns[name]]
        return gaps

    def _assembled(self, at: Coordinates, values: Tensor) -> State:
        return self.equations.assemble(self.unknowns.flat_state(at, values))

    def _in_variables(self, unknown: str, change: Tensor, at: Coordinates, values: Tensor) -> dict[str, Tensor]:
        """The changes of the fields and of the remainder that add up to a small `change` of `unknown`."""
        if unknown not in self.unknowns.remainders:
            return {unknown: change}
        macro = self.unknowns.macro(unknown)
        base = values.clone()
        base[..., self.unknowns.fields :] = 0
        equilibrium, rows = self._assembled(at, base)(unknown), []
        for field in macro:
            nudged, column = base.clone(), self.unknowns.columns[field.name]
            step = NUDGE * (base[..., column].abs() + (not field.positive))
            nudged[..., column] += step
            rows.append((self._assembled(at, nudged)(unknown) - equilibrium) / step)
        tangent, moments = torch.stack(rows, dim=-2), self.equations.projections[unknown].moments
        shares = (change @ moments)[..., None, :] @ torch.linalg.inv_ex(tangent @ moments).inverse
        remainder = (change - (shares @ tangent)[..., 0, :]) / self.epsilons[unknown]
        fields = {field.name: shares[..., index] for index, field in enumerate(macro)}
        return fields | {self.unknowns.remainders[unknown].name: remainder}
