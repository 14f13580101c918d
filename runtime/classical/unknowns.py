"""The variables of a problem, side by side in the last dimension of one tensor, and the size of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from apnn.compiler.layout import Variable
from apnn.runtime.classical.grid import Operator
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.state import Coordinates, Key, State

# A variable that is small beside the others is measured against this share of their size.
MACRO_FLOOR = 1e-2
REMAINDER_FLOOR = 1e-1
FLOOR = 1e-6


class Unknowns:
    """The fields come first, in the `fields` first columns; then the functions of velocity."""

    def __init__(self, variables: Sequence[Variable], equations: CompiledEquations) -> None:
        self.equations = equations
        self.variables = sorted(variables, key=lambda each: each.role != "field")
        widths = [1 if each.role == "field" else equations.space.size for each in self.variables]
        self.columns = {
            each.name: slice(end - width, end)
            for each, width, end in zip(self.variables, widths, accumulate(widths), strict=True)
        }
        self.widths = torch.tensor(widths)
        self.size = sum(widths)
        self.fields = sum(each.role == "field" for each in variables)
        self.remainders = {each.unknown: each for each in variables if each.role == "remainder"}
        # In a split unknown that evolves, the fields that do not are the multipliers of its constraint.
        self.multipliers = [
            each
            for each in self.variables
            if each.unknown in self.remainders and self.remainders[each.unknown].evolves and not each.evolves
        ]
        self.requested: set[Key] = set()  # all that the equations have asked of a state

    def macro(self, unknown: str) -> list[Variable]:
        """The fields that make the equilibrium of a split unknown."""
        return [
            each
            for each in self.variables
            if each.unknown == unknown and each.role == "field" and each not in self.multipliers
        ]

    def state(self, at: Coordinates, operands: Mapping[Operator, Tensor]) -> State:
        def supply(key: Key) -> Tensor:
            self.requested.add(key)
            return operands[key[1:]][..., self.columns[key[0]]]

        return State(at, supply)

    def flat_state(self, at: Coordinates, values: Tensor) -> State:
        """A state that is right in its `values`; its derivatives are not."""
        return State(at, lambda key: values[..., self.columns[key[0]]])

    def floating(self) -> list[str]:
        """The fields without initial data of which the equations have requested derivatives alone."""
        fields = (each for each in self.variables if each.role == "field" and each.name == each.unknown)
        return [each.name for each in fields if not each.evolves and (each.name,) not in self.requested]

    def pack(self, parts: Mapping[str, Tensor | float], shape: Sequence[int]) -> Tensor:
        """A value for each variable, or a residual in its place → (*shape, size)."""
        return torch.cat(
            [
                torch.as_tensor(parts[name], dtype=torch.float64).expand(*shape, columns.stop - columns.start)
                for name, columns in self.columns.items()
            ],
            dim=-1,
        )

    def epsilons(self, at: Coordinates, values: Tensor) -> dict[str, Tensor]:
        """The factor (1, samples, 1) of each remainder in its unknown, from `values` (1, samples, size)."""
        values = values.clone().requires_grad_()
        assembled = self.equations.assemble(self.flat_state(at, values))
        factors = {}
        for unknown, remainder in self.remainders.items():
            (slopes,) = torch.autograd.grad(assembled(unknown)[..., 0].sum(), values, retain_graph=True)
            factors[unknown] = slopes[..., self.columns[remainder.name]][..., :1]
        return factors


class Scales:
    """What the error of each variable is relative to: the largest size that it has had, in each sample.

    A remainder goes by its present size, since it may start out at 1/ε.
    """

    def __init__(self, unknowns: Unknowns, epsilons: Mapping[str, Tensor]) -> None:
        self.unknowns, self.epsilons = unknowns, epsilons
        self._largest: dict[str, Tensor] = {}

    def _sizes(self, values: Tensor) -> dict[str, Tensor]:
        sizes = {}
        for name, columns in self.unknowns.columns.items():
            size = values[..., columns].norm(dim=-1).flatten(0, -2).amax(dim=0)
            sizes[name] = torch.maximum(size, self._largest.get(name, size))
        return sizes

    def remember(self, values: Tensor) -> None:
        remainders = [each.name for each in self.unknowns.remainders.values()]
        self._largest = {name: size for name, size in self._sizes(values).items() if name not in remainders}

    def inverse(self, values: Tensor, smooth: bool = False) -> Tensor:
        """(samples, size), given `values` (…, samples, size).

        With `smooth` all samples share their scales, and a remainder g counts as ε g does in its unknown.
        """
        unknowns, own = self.unknowns, self._sizes(values)
        sizes = {name: size.max().expand_as(size) for name, size in own.items()} if smooth else own
        counted = [each for each in unknowns.variables if each.role != "remainder" and each not in unknowns.multipliers]
        floor = FLOOR * torch.stack([sizes[each.name] for each in counted]).amax(dim=0)
        scales = []
        for each in unknowns.variables:
            kin = torch.stack([sizes[other.name] for other in counted if other.unknown == each.unknown]).amax(dim=0)
            if each.role == "remainder":
                epsilon = self.epsilons[each.unknown].flatten()
                least = REMAINDER_FLOOR * kin / epsilon.clamp(min=1)
                # Where the fields vanish, the remainder is all that there is of the unknown.
                whole = torch.maximum(kin, (epsilon * own[each.name]).max()) / epsilon
                scale = whole if smooth else torch.maximum(sizes[each.name], least)
            else:
                scale = torch.maximum(sizes[each.name], torch.maximum(MACRO_FLOOR * kin, floor))
            scales.append(scale + torch.inf if each in unknowns.multipliers else scale.clamp(min=1e-100))
        return 1 / torch.stack(scales, dim=-1).repeat_interleave(unknowns.widths, dim=-1)
