"""The base of every emitted `Equations` class, and the few functions that emitted code calls."""

from __future__ import annotations

import linecache
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from apnn.compiler.layout import Layout
from apnn.compiler.settings import Discretization
from apnn.runtime.state import Key, Sample, State
from apnn.runtime.velocity.maps import Constants, Projection
from apnn.runtime.velocity.space import VelocitySpace


class CompiledEquations(nn.Module):
    """Equations bound to a velocity space. They start in float64 on the CPU; `to` moves and casts them."""

    def __init__(self, discretization: Discretization) -> None:
        super().__init__()
        self.space = VelocitySpace(discretization)
        self.projections: dict[str, Projection] = {}  # by split unknown

    def projection(
        self, unknown: str, invariants: Sequence[Tensor | float], equilibria: Sequence[Tensor | float]
    ) -> Projection:
        self.projections[unknown] = self.space.projection(invariants, equilibria)
        return self.projections[unknown]

    def residual(self, state: State) -> dict[str, Tensor]:
        raise NotImplementedError

    def interior(self, state: State) -> dict[str, Tensor]:
        raise NotImplementedError

    def start(self, state: State) -> dict[str, Tensor]:
        raise NotImplementedError

    def fronts(self, state: State) -> dict[str, Tensor]:
        raise NotImplementedError

    def assemble(self, state: State) -> State:
        raise NotImplementedError

    def outputs(self, state: State) -> dict[str, Tensor]:
        raise NotImplementedError

    def exact(self, state: State) -> dict[str, Tensor]:
        raise NotImplementedError

    def limit(self, state: State) -> dict[str, Tensor]:
        """The residuals of the fluid limit. Only a layout with `limit_derivatives` has one."""
        raise NotImplementedError

    def weighted_residuals(self, sample: Sample) -> dict[str, Tensor]:
        raise NotImplementedError

    def summed(self, sample: Sample, functionals: Sequence[str]) -> State:
        """The state of the conditions: each functional is a weighted sum over its own region's points."""
        (state,), count = sample["conditions"].states, len(sample["conditions"].root_weights)
        values: dict[Key, Tensor] = {}
        for name in functionals:
            region = sample[name]
            terms = getattr(self, name)(region.states[0]) * region.root_weights.square()
            values[name,] = count * terms.unflatten(0, (count, -1)).sum(dim=1)
        return state.extended(values)

    def loss_terms(self, sample: Sample) -> dict[str, Tensor]:
        """The terms of the loss, by name."""
        return {
            name: torch.dot(each.flatten(), each.flatten()) for name, each in self.weighted_residuals(sample).items()
        }

    def loss(self, sample: Sample) -> Tensor:
        return torch.stack(list(self.loss_terms(sample).values())).sum()


def bind(source: str, discretization: Discretization | None = None) -> CompiledEquations:
    """Run a module that the compiler has just emitted, and build its `Equations`."""
    filename = f"<apnn equations {hash(source):x}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    module: dict[str, Any] = {"__name__": "apnn_equations"}
    exec(compile(source, filename, "exec"), module)
    with torch.device("cpu"):
        equations: CompiledEquations = module["Equations"](discretization or module["DISCRETIZATION"])
    return equations


def rebuilt(
    layout: Layout, equations: CompiledEquations, discretization: Discretization
) -> tuple[Layout, CompiledEquations]:
    """The same problem in another velocity basis."""
    if discretization == layout.settings.discretization:
        return layout, equations
    with torch.device("cpu"):
        equations = type(equations)(discretization)
    return replace(layout, settings=replace(layout.settings, discretization=discretization)), equations


class Interpolant(Constants):
    """A tabulated function: linear between its points, and constant beyond them."""

    abscissae: Tensor
    ordinates: Tensor

    def __init__(self, abscissae: Sequence[float], ordinates: Sequence[float]) -> None:
        super().__init__()
        self.keep(
            abscissae=torch.tensor(abscissae, dtype=torch.float64),
            ordinates=torch.tensor(ordinates, dtype=torch.float64),
        )

    def forward(self, at: Tensor | float, order: int = 0) -> Tensor | float:
        """The function, or its derivative of some `order`."""
        x, y = self.abscissae, self.ordinates
        if not isinstance(at, Tensor):
            return float(self(x.new_tensor([at]), order))
        inside = at.clamp(x[0], x[-1])
        left = (torch.searchsorted(x, inside.detach().contiguous()) - 1).clamp(0, len(x) - 2)
        slope = (y[left + 1] - y[left]) / (x[left + 1] - x[left])
        return slope * (inside == at) * (order == 1) if order else y[left] + slope * (inside - x[left])


def gamma(x: Tensor) -> Tensor:
    """Euler's gamma function."""
    return torch.lgamma(x).exp() * torch.where(x > 0, 1, 1 - 2 * torch.floor(x).remainder(2))
