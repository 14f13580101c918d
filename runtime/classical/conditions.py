"""The `conditions` of a steady problem, which choose among the many solutions that its equations have.

Each condition brings a source of unknown strength, and the strengths make the conditions hold. A source has to
vanish in the end, as the equations conserve what it would add. If it does not, the conditions contradict them.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from apnn.compiler.layout import Functional
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.state import Key

RIPPLE = 1e-3


class Conditions:
    def __init__(self, system: DiscreteSystem) -> None:
        self.system, self.grid = system, system.grid
        regions = {each.name: each for each in system.layout.regions}
        (self.region,) = (name for name, each in regions.items() if each.kind == "conditions")
        self.functionals = [
            (each.name, {(), *regions[each.name].derivatives}, self._weights(each))
            for each in system.layout.functionals
            if each.name in regions
        ]

    def _weights(self, functional: Functional) -> Tensor:
        """Of its integrand at the grid's points, (points, 1, 1)."""
        lengths = {each.name: each.length for each in self.system.layout.space}
        weights = torch.ones(1, dtype=torch.float64)
        for axis in self.grid.space:
            if axis.name in functional.at:
                own = axis.interpolation({axis.name: weights.new_tensor([functional.at[axis.name]])})[0]
            else:
                own = axis.weights * (lengths[axis.name] if axis.name in functional.over else 1)
            weights = torch.kron(weights, own.contiguous())
        return weights[:, None, None]

    def mismatch(self, values: Tensor) -> Tensor:
        """(samples, conditions), given `values` (points, samples, size)."""
        system, grid = self.system, self.grid
        sums: dict[Key, Tensor] = {}
        for name, operators, weights in self.functionals:
            operands = {operator: grid.apply(operator, values) for operator in operators}
            state = system.unknowns.state(grid.positions | grid.sample_values, operands)
            sums[name,] = (getattr(system.equations, name)(state) * weights).sum(dim=0, keepdim=True)
        pointwise = system.unknowns.state(grid.sample_values, {(): values[:1]})  # all there is, without space
        gaps = getattr(system.equations, self.region)(pointwise.extended(sums))
        return torch.cat([each.expand(1, grid.sample_count, -1)[0] for each in gaps.values()], dim=-1)

    def amendment(self, values: Tensor, inverse: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
        """What to add to the step from a guess so that it meets the conditions, linearised at `values`."""
        values = values.clone().requires_grad_()
        gaps = self.mismatch(values).sum(dim=0)
        slopes = torch.stack([torch.autograd.grad(each, values, retain_graph=True)[0] for each in gaps])
        # Each source is spread evenly over space, with the shape in velocity that its condition is most sensitive to.
        shapes = slopes.sum(dim=1, keepdim=True).expand_as(slopes)
        if self.system.swept:  # a sweep would pile it up in the slowest particles; any response defines a source
            responses = shapes * (values.detach().abs() + (not values.any()))
        else:
            responses = torch.stack([inverse(each) for each in shapes])
        effects = torch.linalg.pinv(torch.einsum("ipzk,jpzk->zij", slopes, responses))

        def amend(guess: Tensor, step: Tensor) -> Tensor:
            left = self.mismatch(guess) + torch.einsum("ipzk,pzk->zi", slopes, step)
            return -torch.einsum("zj,jpzk->pzk", (effects @ left[..., None])[..., 0], responses)

        return amend

    def imbalance(self, values: Tensor) -> float:
        """What is left of the sources, relative to the terms of the equations, which a ripple brings out."""
        system, grid = self.system, self.grid
        shape = torch.linspace(1, 2, system.unknowns.size, dtype=torch.float64)
        for each in system.layout.space:
            shape = shape * torch.sin(math.pi * (grid.positions[each.name] - each.lower) / each.length) ** 2
        both = torch.stack([values, values + RIPPLE * shape * values.abs().amax(dim=0)])
        left, rippled = system.residual(both.new_zeros(2), both, torch.zeros_like(both)) * grid.root_weights
        return RIPPLE * float(left.norm()) / (float((rippled - left).norm()) + 1e-300)
