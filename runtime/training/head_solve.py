"""The loss as a function of the linear heads alone. It is nearly quadratic in them, and is whitened for L-BFGS."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from apnn.runtime.network.ansatz import Head
from apnn.runtime.state import Sample
from apnn.runtime.training.curvature import FrozenBody
from apnn.runtime.training.whitening import Whitening

RESPONSE_SAMPLES = 8  # for each channel of the widest head
LEAST_RESPONSE_SAMPLES = 4096


class HeadSolve:
    """Minimise `loss_terms` over `parameters`, on the points of `frozen`; then `commit`."""

    def __init__(self, frozen: FrozenBody, generator: torch.Generator) -> None:
        self.frozen = frozen
        self.ansatz = frozen.objective.ansatz
        widest = max(head.shape[2] for head in self.ansatz.heads)
        samples = max(LEAST_RESPONSE_SAMPLES, RESPONSE_SAMPLES * widest) / frozen.objective.random.modes
        draws = min(32, math.ceil(samples / len(frozen.sites[0].root_weights)))
        responses, loss = frozen.responses(draws, generator)
        self.whitenings = []
        # Each head's responses are let go as soon as they are used, to save memory.
        for index, head in enumerate(self.ansatz.heads):
            own = [each.unflatten(2, head.shape[1:]) for each in responses.pop(0)]
            self.whitenings.append(Whitening(frozen, index, own))
        self.parameters = [each.origin().requires_grad_() for each in self.whitenings]
        self._unit = loss**0.5

    def coordinates(self) -> list[Tensor]:
        """The present change of each head, in the coordinates of its whitening."""
        return [self._unit * each for each in self.parameters]

    def _changes(self, coordinates: Sequence[Tensor]) -> list[Tensor]:
        return [whitening.change(each) for whitening, each in zip(self.whitenings, coordinates, strict=True)]

    def _sample(self, coordinates: Sequence[Tensor]) -> Sample:
        changes = self._changes(coordinates)

        def change(site: int, index: int, head: Head) -> Tensor:
            features, chaos = self.whitenings[index].features[site], self.frozen.sites[site].points.chaos
            return self.ansatz.apply_head(head, features, changes[index], chaos)

        return self.frozen.sample(change)

    def loss_terms(self) -> dict[str, Tensor]:
        return self.frozen.objective.equations.loss_terms(self._sample(self.coordinates()))

    def residuals(self, coordinates: Sequence[Tensor]) -> dict[str, Tensor]:
        return self.frozen.objective.equations.weighted_residuals(self._sample(coordinates))

    @torch.no_grad()
    def increments(self, coordinates: Sequence[Tensor]) -> list[Tensor]:
        """What `coordinates` add to the `weight` of each head."""
        return [
            (torch.tensordot(whitening.mixing, change, 1) / head.scale).view_as(head.weight)
            for head, whitening, change in zip(
                self.ansatz.heads, self.whitenings, self._changes(coordinates), strict=True
            )
        ]

    @torch.no_grad()
    def commit(self) -> None:
        for head, increment in zip(self.ansatz.heads, self.increments(self.coordinates()), strict=True):
            head.weight.add_(increment)
