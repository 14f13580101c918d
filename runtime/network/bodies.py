"""The hidden layers, which turn encoded coordinates into features for the linear head."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn

from apnn.compiler.settings import Network
from apnn.runtime.network import jets
from apnn.runtime.network.jets import Index, Jet

GAIN = 0.8  # below one the neurons start smooth
BIAS_SPREAD = 0.5


class Stack(nn.Module):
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
    weight[:-1] *= GAIN / math.sqrt(max(inputs, 1))
    weight[-1] *= BIAS_SPREAD
    return weight


class Mlp(nn.Module):
    """One network of all the inputs, whose last hidden layer is the features."""

    def __init__(self, inputs: Sequence[int], network: Network, generator: torch.Generator) -> None:
        super().__init__()
        self.stack = Stack([sum(inputs), *[network.width] * (network.depth - 1), network.features], generator)

    def forward(self, inputs: Sequence[Jet], indices: Sequence[Index]) -> Jet:
        present = [index for index in indices if any(index in jet for jet in inputs)]
        joined = torch.cat([jets.stacked(jet, present) for jet in inputs], dim=-1)
        features: Jet = self.stack(dict(zip(present, joined.unbind(), strict=True)), indices)
        return features


class Separable(nn.Module):
    """Each feature is a product of one function of each input; each input has a small network of its own."""

    def __init__(self, inputs: Sequence[int], network: Network, generator: torch.Generator) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Stack([size, *[network.width] * network.depth], generator) for size in inputs)
        self.factors = nn.ParameterList(_layer(size + network.width, network.features, generator) for size in inputs)

    def hidden(self, inputs: Sequence[Jet], indices: Sequence[Index]) -> list[Jet]:
        """What each factor combines: the encoded input, so that a plain sine is at hand, and the branch's neurons."""
        joined = []
        for jet, branch in zip(inputs, self.branches, strict=True):
            neurons = branch(jet, indices)
            both = torch.cat([jets.stacked(jet, list(neurons)), jets.stacked(neurons, list(neurons))], dim=-1)
            joined.append(dict(zip(neurons, both.unbind(), strict=True)))
        return joined

    @staticmethod
    def products(hidden: Sequence[Jet], factors: Iterable[Tensor], indices: Sequence[Index]) -> Jet:
        parts = [jets.affine(jet, weight) for jet, weight in zip(hidden, factors, strict=True)]
        return reduce(lambda left, right: jets.product(left, right, indices), parts)

    def forward(self, inputs: Sequence[Jet], indices: Sequence[Index]) -> Jet:
        return self.products(self.hidden(inputs, indices), self.factors, indices)

    def widen(self, columns: Sequence[Tensor]) -> None:
        """Add features, given the weights (hidden + 1, added) of each of their factors."""
        pairs = zip(self.factors, columns, strict=True)
        self.factors = nn.ParameterList(torch.cat([factor.detach(), added], dim=1) for factor, added in pairs)


BODIES: dict[str, type[Mlp | Separable]] = {"mlp": Mlp, "separable": Separable}
