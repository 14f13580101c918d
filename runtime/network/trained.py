"""A network as an `Approximation`."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network.ansatz import Ansatz
from apnn.runtime.network.own import PREFIX, OwnModule, OwnNetwork, with_module
from apnn.runtime.network.readout import Readout
from apnn.runtime.random_space import RandomSpace
from apnn.runtime.state import Coordinates, State


def own_layout(layout: Layout, equations: CompiledEquations, network: OwnModule | None, seed: int = 0) -> Layout:
    """`layout`, with the user's `network`, if there is one, for its hidden layers."""
    if network is None:
        return layout
    return with_module(layout, Ansatz(layout, equations, 1, seed).input_count, network, seed)


class TrainedNetwork:
    def __init__(self, layout: Layout, equations: CompiledEquations, tensors: Mapping[str, Tensor]) -> None:
        """`tensors` is the state dictionary of an `Ansatz`. One that does not fit the layout raises RuntimeError."""
        if any(name.startswith(PREFIX) for name in tensors) and not isinstance(layout.settings.network, OwnNetwork):
            raise InputError(
                "this run was trained with a module of your own, and a run folder holds its weights but no code. "
                "Open it in Python, with apnn.load(RUN, network=…) and the same module"
            )
        self.equations = equations
        self.random = RandomSpace(layout)
        self.ansatz = Ansatz(layout, equations, self.random.modes, seed=0)
        self.ansatz.restore(tensors)
        self.ansatz.requires_grad_(False)
        self.readout = Readout(self.ansatz, {})

    def narrowed(self, moments: Mapping[str, Sequence[Tensor]]) -> TrainedNetwork:
        narrow = copy.copy(self)
        narrow.readout = Readout(self.ansatz, moments)
        return narrow

    def state(self, at: Coordinates, derivatives: Sequence[tuple[str, ...]]) -> State:
        sampled = [name for name in self.random.names if self.random.basis is None]
        shape = torch.broadcast_shapes(*(values.shape for values in at.values()))
        if not sampled or shape[1] == 1:
            at = {name: values.expand(shape) if name in sampled else values for name, values in at.items()}
            state: State = self.readout(
                self.ansatz.prepare(self.equations, at, derivatives, self.random.polynomials(at))
            )
            return state
        # Sampled variables are inputs of the network, so each of their values makes a point of its own.
        flat = self.state({name: values.expand(shape).reshape(-1, 1, 1) for name, values in at.items()}, derivatives)
        return State(at, lambda key: flat(*key).reshape(*shape[:2], -1))

    def tensors(self) -> Mapping[str, Tensor]:
        return self.ansatz.state_dict()
