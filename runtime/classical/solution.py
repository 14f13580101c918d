"""A classical solution as an `Approximation`: each variable in Tucker form over the axes that it was solved on."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from functools import cache

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.classical.axes import Axis, Elements, Fourier
from apnn.runtime.classical.grid import product_nodes, product_weights
from apnn.runtime.classical.random_axes import Gauss, Sobol, random_axes
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.moments import as_moments
from apnn.runtime.state import Coordinates, Key, State

CHUNK = 4_000_000  # numbers in one intermediate result


class ClassicalSolution:
    """For variable v, `v.core` has one dimension for each axis and a last for its components; `v.i` (nodes, rank) is
    the factor of dimension i. The axes are the layout's inputs, in order, and then those of the random variables.
    `edges.i` bound the elements of axis i. Tensors that do not fit the layout raise RuntimeError.
    """

    def __init__(self, layout: Layout, equations: CompiledEquations, tensors: Mapping[str, Tensor]) -> None:
        self.layout, self.equations, self._tensors = layout, equations, dict(tensors)
        self._moments: Mapping[str, Sequence[Tensor]] = {}
        try:
            self.inputs, self.random = self._axes()
            sizes = [len(axis.weights) for axis in (*self.inputs, *self.random)]
            for each in layout.variables:
                core, factors = self._tucker(each.name)
                rows = [*sizes, 1 if each.role == "field" else equations.space.size]
                if [factor.shape for factor in factors] != list(zip(rows, core.shape, strict=True)):
                    raise ValueError(f"'{each.name}' has the wrong shape")
        except (KeyError, ValueError) as fault:
            raise RuntimeError(f"the tensors are not a reference solution of this problem: {fault}") from fault

    def _axes(self) -> tuple[list[Axis], list[Axis]]:
        layout = self.layout
        sizes = [len(factor) for factor in self._tucker(layout.variables[0].name)[1]]
        inputs: list[Axis] = []
        for index, (each, size) in enumerate(zip(layout.inputs, sizes, strict=False)):
            if each.periodic:
                inputs.append(Fourier(each.name, each.lower, each.upper, size // 2))
            else:
                edges = tuple(self._tensors[f"edges.{index}"].tolist())
                inputs.append(Elements(each.name, edges, size // (len(edges) - 1) - 1, each.role == "time", each.log))
        random = random_axes(layout.uncertainty.variables) if layout.uncertainty else ()
        return inputs, [
            Gauss(axis.variable, size) if isinstance(axis, Gauss) else Sobol(axis.variables, size)
            for axis, size in zip(random, sizes[len(inputs) : -1], strict=True)
        ]

    def _tucker(self, name: str) -> tuple[Tensor, list[Tensor]]:
        core = self._tensors[f"{name}.core"]
        return core, [self._tensors[f"{name}.{index}"] for index in range(core.dim())]

    def tensors(self) -> Mapping[str, Tensor]:
        return self._tensors

    def scaled(self, names: Sequence[str], factors: Tensor) -> ClassicalSolution:
        """With the velocity coefficients of some variables times `factors` (K,)."""
        last = len(self.inputs) + len(self.random)
        changed = {f"{name}.{last}": self._tensors[f"{name}.{last}"] * factors[:, None] for name in names}
        return ClassicalSolution(self.layout, self.equations, self._tensors | changed)

    def narrowed(self, moments: Mapping[str, Sequence[Tensor]]) -> ClassicalSolution:
        narrow, last = copy.copy(self), len(self.inputs) + len(self.random)
        narrow._moments, narrow._tensors = moments, dict(self._tensors)
        for name, matrices in moments.items():
            core, factors = self._tucker(name)
            core = core @ (factors[-1].T @ torch.cat([*matrices], dim=1))
            narrow._tensors |= {f"{name}.core": core, f"{name}.{last}": core.new_ones(core.shape[-1]).diag()}
        return narrow

    def random_rule(self) -> tuple[dict[str, Tensor], Tensor]:
        """The nodes, each (1, Z, 1), and the weights (Z,) of the rule in the random variables that was solved on."""
        return {name: z[None, :, None] for name, z in product_nodes(self.random).items()}, product_weights(self.random)

    def state(self, at: Coordinates, derivatives: Sequence[tuple[str, ...]]) -> State:
        return as_moments(State(at, cache(lambda key: self._evaluate(at, key))), self._moments)

    def _evaluate(self, at: Coordinates, key: Key) -> Tensor:
        shape = torch.broadcast_shapes((1, 1, 1), *(values.shape for values in at.values()))
        core, factors = self._tucker(key[0])
        axes = (*self.inputs, *self.random)
        # Random values that all points share are put in once, as further components.
        shared = all(len(at[name]) == 1 for name in self.layout.random)
        if shared:
            spread = {name: at[name].expand(1, shape[1], 1).flatten() for name in self.layout.random}
            joint = core.new_ones(shape[1] if self.random else 1, 1)
            for axis, factor in zip(self.random, factors[len(self.inputs) : -1], strict=True):
                joint = (joint[:, :, None] * (axis.interpolation(spread) @ factor)[:, None]).flatten(1)
            axes, extent = axes[: len(self.inputs)], (shape[0], 1, 1)
        else:
            joint, extent = core.new_ones(1, 1), (shape[0], shape[1], 1)
        points = {name: at[name].expand(extent).flatten() for axis in axes for name in axis.coordinates}
        core = core.reshape(*core.shape[: len(axes)], -1)
        step = max(1, CHUNK // max([core[0].numel(), *(len(factor) for factor in factors)]))
        parts = []
        for start in range(0, math.prod(extent), step):
            own = {name: values[start : start + step] for name, values in points.items()}
            rows = [axis.interpolation(own, key[1:]) @ factor for axis, factor in zip(axes, factors, strict=False)]
            parts.append(_contract(core, rows).expand(min(step, math.prod(extent) - start), -1))
        values: Tensor = joint @ torch.cat(parts).unflatten(1, (joint.shape[1], -1)) @ factors[-1].T
        return values.reshape(shape[0], -1, values.shape[-1])


def _contract(core: Tensor, rows: Sequence[Tensor]) -> Tensor:
    """Each leading dimension of `core` with one row (points, rank) a point: (points or 1, last dimension)."""
    result = core.reshape(1, -1)
    for row in rows:
        result = result.unflatten(1, (row.shape[1], -1))
        if len(result) > 1:
            result = (row[:, None] @ result)[:, 0]
        else:  # A coordinate that all points share, as time often is, needs one row only.
            result = (row[:1] if bool((row == row[:1]).all()) else row) @ result[0]
    return result


def compress(name: str, values: Tensor, tolerance: float) -> dict[str, Tensor]:
    """The Tucker form of `values`, to a `tolerance` that is relative within each slice of the first dimension."""
    sizes = values.reshape(len(values), -1).norm(dim=1).clamp(min=1e-100)
    core = values / sizes.reshape(-1, *[1] * (values.dim() - 1))
    tensors = {}
    for index in sorted(range(values.dim()), key=lambda index: (index > 0, values.shape[index])):
        unfolded = core.movedim(index, -1).reshape(-1, core.shape[index])
        _, singular, vectors = torch.linalg.svd(torch.linalg.qr(unfolded, mode="r").R, full_matrices=False)
        factor = vectors[: max(1, int((singular > tolerance).sum()))].T
        core = (core.movedim(index, -1) @ factor).movedim(-1, index)
        tensors[f"{name}.{index}"] = (factor if index else factor * sizes[:, None]).contiguous()
    return tensors | {f"{name}.core": core.contiguous()}


def vanishing(name: str, shape: Sequence[int]) -> dict[str, Tensor]:
    """The Tucker form of zeros."""
    factors = {f"{name}.{index}": torch.zeros(size, 1, dtype=torch.float64) for index, size in enumerate(shape)}
    return factors | {f"{name}.core": torch.zeros([1] * len(shape), dtype=torch.float64)}
