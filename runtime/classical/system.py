"""The problem, discrete in space: a pointwise function of a few linear operators applied to the variables.

The function is the emitted micro-macro system, which has no negative power of ε. So the result is a system of
differential and algebraic equations that stays well posed as ε → 0, and one scheme serves every regime.
"""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.pipeline import Compiled
from apnn.runtime.classical.faces import Faces, select, term_name
from apnn.runtime.classical.grid import MEAN, Grid, Operator
from apnn.runtime.classical.unknowns import Scales, Unknowns
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.state import Coordinates, State

CHUNK = 100_000  # numbers in one operand, so that the many passes of the emitted code stay in the cache
GAUGE = 1e-9  # the share of the multipliers in their constraint, which fixes the part of them that nothing else does


class DiscreteSystem:
    """With `limit` the equations are the fluid ones, and there is no remainder. If `swept`, it is solved by sweeps."""

    def __init__(
        self, compiled: Compiled, equations: CompiledEquations, grid: Grid, limit: bool = False, swept: bool = False
    ) -> None:
        self.compiled, self.equations, self.grid, self.limit, self.swept = compiled, equations, grid, limit, swept
        self.layout = layout = compiled.layout
        self.time = None if layout.time is None else layout.time.name
        self.began = 0.0 if layout.time is None else layout.time.lower
        self.conditioned = bool(compiled.model.conditions)
        self.unknowns = Unknowns([v for v in layout.variables if not (limit and v.role == "remainder")], equations)
        interior = next(each for each in layout.regions if each.kind == "interior")
        self.operators: set[Operator] = {(), *(layout.limit_derivatives or () if limit else interior.derivatives)}
        at = self._coordinates(torch.tensor([self.began], dtype=torch.float64))
        self.start = self.unknowns.pack(equations.start(State(at, {})), (grid.points, grid.sample_count))

        middle = slice(grid.points // 2, grid.points // 2 + 1)
        here, values = select(at, middle, grid.sample_values), self.start[middle]
        self.epsilons = {} if limit else self.unknowns.epsilons(here, values)
        self.scales = Scales(self.unknowns, self.epsilons)
        self._interior(self.unknowns.state(here, dict.fromkeys(self.operators, values)))  # to see what is requested
        boundary, probe = compiled.system.structure.boundary, self.unknowns.flat_state(here, values)
        self.faces = [
            Faces(layout, self.unknowns, axis, boundary, probe, grid.sample_values, self.epsilons)
            for axis in grid.bounded
        ]
        floating = self.unknowns.floating()
        for faces in self.faces:
            self.operators |= faces.operators
            self._check_faces(faces, floating)
        self.floating = [] if self.faces else floating  # with no wall to fix its constant, a field gets zero mean
        if self.floating:
            self.operators.add((MEAN,))

    def on(self, grid: Grid) -> DiscreteSystem:
        return DiscreteSystem(self.compiled, self.equations, grid, self.limit, self.swept)

    def error_weights(self, values: Tensor) -> Tensor:
        """(points, samples, size): the norm of an error times these is relative to `values` (…, samples, size)."""
        return self.scales.inverse(values) * self.grid.root_weights

    def _check_faces(self, faces: Faces, floating: list[str]) -> None:
        along = faces.axis.name
        for name in self.unknowns.columns:
            order = max((key[1:].count(along) for key in self.unknowns.requested if key[0] == name), default=0)
            kinds = [kind for (unknown, _), kind in faces.kinds.items() if unknown == name]
            if order > 2 or (order != len(kinds) if name in faces.patched else order > 1):
                raise InputError(
                    f"the classical solver cannot treat derivatives of order {order} of '{name}' along the bounded "
                    f"axis {along}: it takes kinetic unknowns to first order, and fields with one condition an order"
                )
            if name in floating and set(kinds) <= {"neumann"}:
                raise InputError(f"nothing fixes the constant in '{name}': give it a Dirichlet condition on one side")

    def _coordinates(self, times: Tensor) -> dict[str, Tensor]:
        """Of every point at every one of `times`, flattened."""
        at = {name: values.repeat(len(times), 1, 1) for name, values in self.grid.positions.items()}
        if self.time is not None:
            at[self.time] = times.repeat_interleave(self.grid.points)[:, None, None]
        return at | self.grid.sample_values

    def _operands(self, values: Tensor, rates: Tensor) -> dict[Operator, Tensor]:
        return {
            operator: self.grid.apply(operator, rates if self.time in operator else values).flatten(0, 1)
            for operator in self.operators
        }

    def _interior(self, state: State) -> dict[str, Tensor]:
        """A residual in the place of each variable."""
        if self.limit:
            return self.equations.limit(state)
        residuals, unknowns = self.equations.interior(state), self.unknowns
        rows = {}
        for each in unknowns.variables:
            if each.name == each.unknown:
                rows[each.name] = residuals[term_name(self.layout, "residual", each.name)]
        for unknown, remainder in unknowns.remainders.items():
            projection = self.equations.projections[unknown]
            whole = residuals[term_name(self.layout, "residual", unknown)]
            macro = projection.macro(whole)
            rows |= {field.name: macro[..., i, None] for i, field in enumerate(unknowns.macro(unknown))}
            # The micro equation has no conserved moments; in their place stands that the remainder has none.
            rows[remainder.name] = whole + (projection.macro(state(remainder.name)) - macro) @ projection.equilibria
            for i, field in enumerate(each for each in unknowns.multipliers if each.unknown == unknown):
                constraint = residuals[term_name(self.layout, "constraint", unknown)]
                rows[field.name] = constraint[..., i, None] + GAUGE * state(field.name)
        return rows

    def _pointwise(self, at: Coordinates, operands: Mapping[Operator, Tensor], point: Tensor) -> Tensor:
        """The residuals at the grid's points of index `point` (n,), with operands (n, samples, size)."""
        patches: list[tuple[str, Tensor, Tensor]] = []
        joined = dict(operands)
        for index, faces in enumerate(self.faces):
            joined[faces.axis.name,], own = faces.join(at, operands, self.grid.node(index, point))
            patches += own
        rows, shape = self._interior(self.unknowns.state(at, joined)), operands[()].shape[:2]
        for name in self.floating:
            rows[name] = rows[name] + operands[MEAN,][..., self.unknowns.columns[name]]
        for name, where, residual in patches:
            rows[name] = rows[name].expand(*shape, 1).index_copy(0, where, residual.expand(len(where), shape[1], 1))
        return self.unknowns.pack(rows, shape)

    def residual(self, times: Tensor, values: Tensor, rates: Tensor) -> Tensor:
        """`values`, their time derivatives `rates` and the result are (times, points, samples, size)."""
        at, operands = self._coordinates(times), self._operands(values, rates)
        point = torch.arange(self.grid.points).repeat(len(times))
        result = torch.empty_like(operands[()])
        step = max(CHUNK // values[0, 0].numel(), 32)
        for start in range(0, len(point), step):
            rows = slice(start, start + step)
            own = {operator: operand[rows] for operator, operand in operands.items()}
            result[rows] = self._pointwise(select(at, rows, self.grid.sample_values), own, point[rows])
        return result.reshape(values.shape)

    def jacobians(self, time: float, values: Tensor, rates: Tensor, points: Tensor) -> dict[Operator, Tensor]:
        """The derivative of the residual by each operand, (*points.shape, samples, size, size)."""
        size = self.unknowns.size
        point, row = points.flatten().repeat_interleave(size), torch.arange(size).repeat(points.numel())
        rows = self.jacobian_rows(time, values, rates, point, row)
        return {op: each.unflatten(0, (*points.shape, size)).transpose(-3, -2) for op, each in rows.items()}

    def jacobian_rows(
        self, time: float, values: Tensor, rates: Tensor, point: Tensor, row: Tensor
    ) -> dict[Operator, Tensor]:
        """One `row` at each `point`, both (n,), so that one backward pass gives them all: (n, samples, size)."""
        at = self._coordinates(torch.tensor([time], dtype=torch.float64))
        operands = self._operands(values[None], rates[None])
        results = {operator: values.new_zeros(len(point), *values.shape[1:]) for operator in operands}
        step = max(2 * CHUNK // values[0].numel(), 32)
        for start in range(0, len(point), step):
            rows = slice(start, start + step)
            own = {operator: operand[point[rows]].requires_grad_() for operator, operand in operands.items()}
            residuals = self._pointwise(select(at, point[rows], self.grid.sample_values), own, point[rows])
            chosen = residuals[torch.arange(len(residuals)), :, row[rows]].sum()
            slopes = torch.autograd.grad(chosen, list(own.values()), materialize_grads=True)
            for operator, slope in zip(own, slopes, strict=True):
                results[operator][rows] = slope
        return results
