"""The outputs of an approximation at many points, a chunk at a time so that memory stays bounded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from apnn.compiler.layout import Layout, Output
from apnn.runtime.approximation import Approximation
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.functionals import output_state
from apnn.runtime.results.statistics import Reduction
from apnn.runtime.state import Coordinates, State

CHUNK_POINTS = 512  # more would leave the processor's cache
CHUNK_NUMBERS = 2**23  # points × random nodes × velocity nodes
HEAP_BYTES = 31 * 2**20


class Outputs:
    def __init__(self, layout: Layout, equations: CompiledEquations, approximation: Approximation) -> None:
        self.layout, self.equations, self.approximation = layout, equations, approximation
        self.rows = max(1, CHUNK_NUMBERS // layout.settings.discretization.nodes)
        if layout.uncertainty and layout.uncertainty.method == "sampling" and not hasattr(approximation, "random_rule"):
            self.rows = min(self.rows, CHUNK_POINTS)  # to a network, each sample is a point of its own
        # Once a block this large has been freed, glibc reuses a chunk's memory and does not map it anew each time.
        torch.empty(HEAP_BYTES, dtype=torch.uint8, device="cpu")

    def columns(self, points: Coordinates, outputs: Sequence[Output], reduction: Reduction) -> dict[str, Tensor]:
        """Columns (n,) at the `points`, which hold every input as (n,), and every velocity if an output is kinetic."""
        count = _count(points)
        nodes = max((z.shape[1] for z in reduction.nodes.values()), default=1)
        step = min(CHUNK_POINTS, max(1, self.rows // nodes))
        columns: dict[str, Tensor] = {}
        for start in range(0, count, step):
            chunk = {name: values[start : start + step] for name, values in points.items()}
            pieces = [
                self._values(
                    chunk, outputs, {name: z[:, first : first + self.rows] for name, z in reduction.nodes.items()}
                )
                for first in range(0, nodes, self.rows)
            ]
            for name in pieces[0]:
                for suffix, part in reduction.reduce(torch.cat([piece[name] for piece in pieces], dim=1)).items():
                    # Small parts kept between large temporaries would fragment the heap.
                    if not start:
                        columns[name + suffix] = part.new_empty(count)
                    columns[name + suffix][start : start + step] = part
        return columns

    def exact_errors(self, points: Coordinates) -> dict[str, float]:
        """Relative L² errors, or absolute ones where the exact value is 0, over `points` (n,) and all velocities."""
        space = self.equations.space
        kinetic = {each.name: each.kinetic for each in self.layout.outputs}
        squares = {name: torch.zeros(2, dtype=torch.float64, device="cpu") for name in self.layout.exact}
        count = _count(points)
        for start in range(0, count, self.rows):
            state = self._state({name: values[start : start + self.rows] for name, values in points.items()}, {})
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

    def _values(self, points: Coordinates, outputs: Sequence[Output], nodes: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Each is (points, Z)."""
        found = self.equations.outputs(self._state(points, nodes))
        values = {each.name: _tensor(found[each.name]) for each in outputs}
        if kinetic := [each.name for each in outputs if each.kinetic]:
            space = self.equations.space
            functions = space.functions_at([points[name].numpy() for name in space.names]).T[:, :, None]
            values |= {name: values[name] @ functions for name in kinetic}
        shape = _count(points), max((z.shape[1] for z in nodes.values()), default=1)
        return {name: each[..., 0].expand(shape) for name, each in values.items()}


def _count(points: Coordinates) -> int:
    return max(map(len, points.values()), default=1)


def _tensor(value: Tensor | float) -> Tensor:
    """An entry of emitted code's result, which may be a plain number, with its three dimensions."""
    tensor = torch.as_tensor(value, dtype=torch.float64, device="cpu")
    return tensor.reshape(*[1] * (3 - tensor.dim()), *tensor.shape)
