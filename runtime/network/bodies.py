"""The hidden layers, which turn encoded coordinates into features for the linear head."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn

from apnn.compiler.settings import Network
from apnn.runtime.network import jets
from apnn.runtime.network.jets import Index, Jet
import os

KNOB = lambda k, d: float(os.environ.get(k, d))


class Layers(nn.Module):
    """tanh layers of the given `sizes`, the inputs first."""

    def __init__(self, sizes: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.weights = nn.ParameterList(_layer(inputs, outputs, generator) for inputs, outputs in pairwise(sizes))

    def forward(self, jet: Jet, indices: Sequence[Index]) -> Jet:
        for weight in self.weights:
            jet = jets.tanh(jets.affine(jet, weight), indices)
        return jet


def _layer(inputs: int, outputs: int, generator: torch.Generator) -> Tensor:
    weight = torch.randn(inputs + 1, outputs, generator=generator, dtype=torch.float64, device="cpu")
    weight[:-1] *= KNOB("GAIN", 1.0) / math.sqrt(max(inputs, 1))
    weight[-1] *= KNOB("BIAS", 0.5)
    return weight


class Mlp(nn.Module):
    """One network of all the inputs, whose last hidden layer is the features."""

    def __init__(self, inputs: Sequence[int], network: Network, generator: torch.Generator) -> None:
        super().__init__()
        self.layers = Layers([sum(inputs), *[network.width] * (network.depth - 1), network.features], generator)

    def forward(self, inputs: Sequence[Jet], indices: Sequence[Index]) -> Jet:
        present = [index for index in indices if any(index in jet for jet in inputs)]
        joined = torch.cat([jets.stacked(jet, present) for jet in inputs], dim=-1)
        features: Jet = self.layers(dict(zip(present, joined.unbind(), strict=True)), indices)
        return features


class Separable(nn.Module):
    """Each feature is a product of one function of each input; each input has a small network of its own."""

    def __init__(self, inputs: Sequence[int], network: Network, generator: torch.Generator) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Layers([size, *[network.width] * network.depth], generator) for size in inputs)
        # The encoded input also goes straight to the factors, so that a plain sine is one of them.
        self.factors = nn.ParameterList(_layer(size + network.width, network.features, generator) for size in inputs)

    def forward(self, inputs: Sequence[Jet], indices: Sequence[Index]) -> Jet:
        factors = []
        for jet, branch, weight in zip(inputs, self.branches, self.factors, strict=True):
            hidden = branch(jet, indices)
            joined = torch.cat([jets.stacked(jet, list(hidden)), jets.stacked(hidden, list(hidden))], dim=-1)
            factors.append(jets.affine(dict(zip(hidden, joined.unbind(), strict=True)), weight))
        return reduce(lambda left, right: jets.product(left, right, indices), factors)


BODIES: dict[str, type[Mlp | Separable]] = {"mlp": Mlp, "separable": Separable}
