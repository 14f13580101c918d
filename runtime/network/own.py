"""A user's own `torch.nn.Module` in place of the hidden layers. The encoding, the gates and the heads stay."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import torch
from torch import Tensor, nn

from apnn.compiler.errors import InputError
from apnn.compiler.layout import Layout
from apnn.compiler.settings import Network
from apnn.runtime.network import jets
from apnn.runtime.network.jets import Index, Jet
from apnn.runtime.state import Coordinates, derivative

OwnModule: TypeAlias = nn.Module | Callable[[int], nn.Module]  # or a function of the number of inputs that makes one

PREFIX = "body.module."  # of its weights, in the state dictionary of an ansatz
TRIAL_POINTS = 5


@dataclass(frozen=True)
class OwnNetwork(Network):
    module: nn.Module = field(kw_only=True)


class OwnBody(nn.Module):
    """Trains a copy of the module, which maps inputs (points, n) to features (points, F)."""

    def __init__(self, network: OwnNetwork) -> None:
        super().__init__()
        self.module = copy.deepcopy(network.module)

    def train(self, mode: bool = True) -> OwnBody:
        """Dropout and batch statistics stay off: a solution is a function of the point alone."""
        return super().train(False)

    def forward(self, inputs: Sequence[Jet], indices: Sequence[Index]) -> Jet:
        joined = torch.cat([jets.stacked(jet, indices) for jet in inputs], dim=-1)[:, :, 0]

        def near(shifts: Coordinates) -> dict[str, Tensor]:
            """The module on the Taylor polynomial of its inputs, which has the derivatives wanted at zero."""
            moved = joined[0]
            for index, term in zip(indices[1:], joined[1:], strict=True):
                for position, name in enumerate(index):
                    term = term * shifts[name] / index[: position + 1].count(name)
                moved = moved + term
            return {"": self.module(moved)}

        origin = {name: joined.new_zeros(1, 1) for index in indices for name in index} | {"": joined.new_zeros(1, 1)}
        return {index: derivative(near, origin, index)[""][:, None] for index in indices}


def with_module(layout: Layout, inputs: int, own: OwnModule, seed: int = 0) -> Layout:
    """`layout`, with `own` for its hidden layers, which get so many `inputs`. The `seed` sets weights made here."""
    trial = torch.linspace(-1, 1, TRIAL_POINTS * inputs, dtype=torch.float64, device="cpu").view(-1, inputs)
    with torch.random.fork_rng(devices=[]), torch.device("cpu"), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        module = copy.deepcopy(own) if isinstance(own, nn.Module) or not callable(own) else own(inputs)
        if not isinstance(module, nn.Module):
            raise InputError("`network` is a torch.nn.Module, or a function of the number of inputs that gives one")
        module = module.to("cpu", torch.float64).eval()
        try:
            features, first = module(trial), module(trial[:2])
        except RuntimeError as error:
            raise InputError(f"the network has to take a tensor (points, {inputs}), and says: {error}") from None
    if not isinstance(features, Tensor) or features.dim() != 2 or len(features) != TRIAL_POINTS:
        raise InputError(f"the network has to map a tensor (points, {inputs}) to a tensor (points, features)")
    if not torch.allclose(features[:2], first):
        raise InputError("the network has to treat each point by itself, and always alike")
    plain = replace(layout.settings.network, type="mlp", features=features.shape[1], most_features=features.shape[1])
    network = OwnNetwork(**vars(plain), module=module)
    return replace(layout, settings=replace(layout.settings, network=network))
