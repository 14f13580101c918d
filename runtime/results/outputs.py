"""The outputs of an approximation at many points, a chunk at a time so that memory stays bounded."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from apnn.compiler.layout import Layout, Output
from apnn.runtime.approximation import Approximation
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.functionals import output_state
from apnn.runtime.moments import moments_read
from apnn.runtime.results.statistics import AS_THEY_ARE, Reduction
from apnn.runtime.state import Coordinates, State

CHUNK_POINTS = 2048  # more would leave the processor's cache
CHUNK_NUMBERS = 2**23  # points × random nodes × channels
CHUNK_VELOCITIES = 4096
MANY_CHUNKS = 8  # from here on it pays to narrow the approximation
HEAP_BYTES = 31 * 2**20

Bases = dict[tuple[str, ...], Tensor]  # the basis at some velocities, (K, V), by the coordinates that are summed out


class Outputs:
    def __init__(self, layout: Layout, equations: CompiledEquations, approximation: Approximation) -> None:
        self.layout, self.equations, self.approximation = layout, equations, approximation
        self.rows = max(1, CHUNK_NUMBERS // _channels(layout, equations))
        if layout.uncertainty and layout.uncertainty.method == "sampling" and not hasattr(approximation, "random_rule"):
            self.rows = min(self.rows, CHUNK_POINTS)  # to a network, each sample is a point of its own
        # Once a block this large has been freed, glibc reuses a chunk's memory and does not map it anew each time.
        torch.empty(HEAP_BYTES, dtype=torch.uint8, device="cpu")

    def columns(
        self, points: Coordinates, outputs: Sequence[Output], reduction: Reduction = AS_THEY_ARE
    ) -> dict[str, Tensor]:
        """Columns (n,) at the `points`, which hold every input as (n,), and every velocity if an output is kinetic."""
        columns = self._columns(points, outputs, reduction, None)
        return {name: values[:, 0] for name, values in columns.items()}

    def across(
        self, points: Coordinates, velocities: Coordinates, outputs: Sequence[Output], reduction: Reduction
    ) -> dict[str, Tensor]:
        """Kinetic `outputs` as (n, V), for each of n `points` with each of V `velocities`.

        The coefficients are found once a point, and the basis once a velocity.
        """
        step = min(CHUNK_VELOCITIES, max(1, CHUNK_NUMBERS // _nodes(reduction.nodes)))
        parts = [
            self._columns(points, outputs, reduction, self._bases(_rows(velocities, start, step), outputs))
            for start in range(0, _count(velocities), step)
        ]
        return {name: torch.cat([part[name] for part in parts], dim=1) for name in parts[0]}

    def _columns(
        self, points: Coordinates, outputs: Sequence[Output], reduction: Reduction, bases: Bases | None
    ) -> dict[str, Tensor]:
        """(n, V) with `bases` that all points share, and else (n, 1)."""
        count, nodes = _count(points), _nodes(reduction.nodes)
        width = max(each.shape[1] for each in bases.values()) if bases else 1
        step = max(1, min(CHUNK_POINTS, self.rows // nodes, CHUNK_NUMBERS // (nodes * width)))
        starts = range(0, count, step)
        evaluator = self._narrowed() if len(starts) >= MANY_CHUNKS else self
        columns: dict[str, Tensor] = {}
        for start in starts:
            for name, part in evaluator._reduced(_rows(points, start, step), outputs, reduction, bases).items():
                if not start:  # small parts kept between large temporaries would fragment the heap
                    columns[name] = part.new_empty(count, width)
                columns[name][start : start + step] = part.reshape(-1, width)
        return columns

    def _narrowed(self) -> Outputs:
        narrow = self.approximation.narrowed(moments_read(self.layout, self.equations))
        return Outputs(self.layout, self.equations, narrow)

    def _reduced(
        self, points: Coordinates, outputs: Sequence[Output], reduction: Reduction, bases: Bases | None
    ) -> dict[str, Tensor]:
        """The columns of one chunk, each (points × V,)."""
        pieces = [
            self._values(points, outputs, {name: z[:, i : i + self.rows] for name, z in reduction.nodes.items()}, bases)
            for i in range(0, _nodes(reduction.nodes), self.rows)
        ]
        return {
            name + suffix: column
            for name in pieces[0]
            for suffix, column in reduction.reduce(torch.cat([piece[name] for piece in pieces], dim=1)).items()
        }

    def exact_errors(self, points: Coordinates) -> dict[str, float]:
        """Relative L² errors, or absolute ones where the exact value is 0, over `points` (n,) and all velocities."""
        space = self.equations.space
        kinetic = {each.name: each.kinetic for each in self.layout.outputs}
        squares = {name: torch.zeros(2, dtype=torch.float64, device="cpu") for name in self.layout.exact}
        count = _count(points)
        for start in range(0, count, self.rows):
            state = self._state(_rows(points, start, self.rows), {})
            found = self.equations.outputs(state)
            for name, exact in self.equations.exact(state).items():
                ours, theirs = _tensor(found[name]), _tensor(exact)
                if kinetic[name]:  # an exact value that is free of the velocity comes as one number, not coefficients
                    theirs = space.values(theirs) if theirs.shape[-1] == space.size else theirs
                    ours, theirs = space.nodal_norm(space.values(ours)), space.nodal_norm(theirs)
                pair = torch.stack(torch.broadcast_tensors(ours - theirs, theirs))
                squares[name] += pair.square().flatten(1).sum(dim=1)
        return {name: float(error / (size or count)) ** 0.5 for name, (error, size) in squares.items()}

    def _state(self, points: Coordinates, nodes: Coordinates) -> State:
        at = {name: values[:, None, None] for name, values in points.items() if name not in self.layout.velocity}
        return output_state(self.layout, self.equations, self.approximation.state, {**at, **nodes})

    def _bases(self, velocities: Coordinates, outputs: Sequence[Output]) -> Bases:
        space = self.equations.space
        columns = [velocities[name].numpy() for name in space.names]
        return {summed: space.functions_at(columns, summed) for summed in {each.summed for each in outputs}}

    def _values(
        self, points: Coordinates, outputs: Sequence[Output], nodes: Coordinates, bases: Bases | None
    ) -> dict[str, Tensor]:
        """Each is (points × V, Z). Without `bases` each point has its own velocity, and V is 1."""
        found = self.equations.outputs(self._state(points, nodes))
        values = {each.name: _tensor(found[each.name]) for each in outputs}
        if kinetic := [each for each in outputs if each.kinetic]:
            bases = bases or {summed: own.T[:, :, None] for summed, own in self._bases(points, kinetic).items()}
            values |= {each.name: values[each.name] @ bases[each.summed] for each in kinetic}
        shape = _count(points), _nodes(nodes), -1
        return {name: each.expand(shape).transpose(1, 2).flatten(0, 1) for name, each in values.items()}


def _channels(layout: Layout, equations: CompiledEquations) -> int:
    """The most numbers that a function of velocity takes. Emitted code reaches the nodes through `space` alone."""
    methods = ["start", "outputs", "exact", *(each.name for each in layout.functionals)]
    at_nodes = any("space" in getattr(equations, name).__code__.co_names for name in methods)
    return layout.settings.discretization.nodes if at_nodes else equations.space.size


def _rows(points: Coordinates, start: int, count: int) -> Coordinates:
    return {name: values[start : start + count] for name, values in points.items()}


def _nodes(nodes: Coordinates) -> int:
    return max((z.shape[1] for z in nodes.values()), default=1)


def _count(points: Coordinates) -> int:
    return max(map(len, points.values()), default=1)


def _tensor(value: Tensor | float) -> Tensor:
    """An entry of emitted code's result, which may be a plain number, with its three dimensions."""
    tensor = torch.as_tensor(value, dtype=torch.float64, device="cpu")
    return tensor.reshape(*[1] * (3 - tensor.dim()), *tensor.shape)
