"""What residuals are functions of: coordinates, and values and derivatives of named functions there.

A residual knows no network. Its state may come from a network, a formula, a user's module or a grid.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

Coordinates: TypeAlias = Mapping[str, Tensor]
Formula: TypeAlias = Callable[[Coordinates], Mapping[str, Tensor | float]]
Key: TypeAlias = tuple[str, ...]  # a function's name, then the coordinates of its derivatives in sorted order

_FORWARD_MODE = threading.RLock()  # torch has one level of forward mode for all threads


class State:
    """`at` holds coordinates that broadcast to (points, random nodes, 1). `supply` gives each function on demand."""

    def __init__(self, at: Coordinates, supply: Callable[[Key], Tensor] | Mapping[Key, Tensor]) -> None:
        self.at = at
        self._supply = supply.__getitem__ if isinstance(supply, Mapping) else supply

    def __call__(self, name: str, *along: str) -> Tensor:
        """The function `name`, differentiated along the coordinates named."""
        return self._supply((name, *sorted(along)))

    def extended(self, values: Mapping[Key, Tensor]) -> State:
        return State(self.at, lambda key: values[key] if key in values else self._supply(key))

    @staticmethod
    def of(formula: Formula, at: Coordinates) -> State:
        """The state of `formula`, which maps coordinates to functions by name point by point, and may be a module.

        Its derivatives are taken by autograd.
        """
        known: dict[tuple[str, ...], dict[str, Tensor]] = {}

        def supply(key: Key) -> Tensor:
            name, along = key[0], key[1:]
            if along not in known:
                known[along] = derivative(formula, at, along)
            return known[along][name]

        return State(at, supply)


def derivative(formula: Formula, at: Coordinates, along: tuple[str, ...]) -> dict[str, Tensor]:
    """A derivative of every function of a pointwise `formula`, in forward mode."""
    if not along:
        like = next(iter(at.values()))
        return {k: v if isinstance(v, Tensor) else like.new_full((1, 1, 1), v) for k, v in formula(at).items()}
    name, coordinate = along[0], at[along[0]].contiguous()

    def lower(value: Tensor) -> dict[str, Tensor]:
        return derivative(formula, {**at, name: value}, along[1:])

    with _FORWARD_MODE:
        slopes: dict[str, Tensor] = torch.func.jvp(lower, (coordinate,), (torch.ones_like(coordinate),))[1]
    return slopes


@dataclass(frozen=True)
class Quadrature:
    """A rule for the integral over one region, with the state at its points; a periodic pair of faces has two.

    `root_weights` (points, 1, 1) are the square roots of its weights. `modes` (M, random nodes) takes values at the
    random nodes to weighted chaos coefficients; it is None where there are no such nodes.
    """

    states: tuple[State, ...]
    root_weights: Tensor
    modes: Tensor | None = None

    def weigh(self, residual: Tensor) -> Tensor:
        """Entries (points, M, …) whose squares add up to the integral of the squared residual."""
        return (residual if self.modes is None else self.modes @ residual) * self.root_weights


Sample: TypeAlias = Mapping[str, Quadrature]
