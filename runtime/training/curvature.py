"""The Gauss-Newton matrix of the linear heads, estimated from a few backward passes.

At a point the residual depends on a head through the derivatives Φₐ W of its outputs. A random combination of the
residuals, sent backward, gives γₐ at every point, and the Gauss-Newton matrix is Σ_points Σₐᵦ E[γₐ γᵦᵀ] ⊗ Φₐᵀ Φᵦ.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from apnn.runtime.network.ansatz import Head, Points
from apnn.runtime.state import Sample
from apnn.runtime.training.objective import Batch, Objective

ByHead = list[list[Tensor]]  # by head, then by site
HEAD_SCALE = 0.1
CALIBRATION_DRAWS = 4
# Relative to the mean curvature of its head: a channel that the loss hardly sees must not run away.
WEAKEST_CHANNEL = 1e-4
CHUNK_FEATURES = 1 << 21  # points × features that are evaluated at once


@dataclass(frozen=True)
class Site:
    """The points of one side of one region, with each head's present `outputs` there."""

    points: Points
    root_weights: Tensor
    outputs: Sequence[Tensor]


class FrozenBody:
    """The loss on one batch as a function of changes to the heads' outputs."""

    def __init__(self, objective: Objective, batch: Batch) -> None:
        self.objective, self.batch = objective, batch
        self.sites = [
            Site(points, region.root_weights, self._outputs(points))
            for region in batch.values()
            for points in region.sides
        ]

    def _chunks(self, points: Points, count: int | None = None) -> Iterator[Points]:
        count, step = count or len(points), max(1, CHUNK_FEATURES // self.objective.ansatz.size)
        return (points.rows(slice(first, min(first + step, count))) for first in range(0, count, step))

    @torch.no_grad()
    def _outputs(self, points: Points) -> list[Tensor]:
        parts = zip(*map(self.objective.ansatz.outputs, self._chunks(points)), strict=True)
        return [torch.cat(each, dim=1) for each in parts]

    @torch.no_grad()
    def features(self, site: Site, head: int, count: int | None = None) -> Iterator[Tensor]:
        """Those of a head at the first `count` points, (derivatives, some points, F). All at once would fill memory."""
        ansatz = self.objective.ansatz
        for points in self._chunks(site.points, count):
            yield from ansatz.features(points, heads=[ansatz.heads[head]])

    def sample(self, change: Callable[[int, int, Head], Tensor]) -> Sample:
        """`change(site, index, head)` is added to the outputs of a head at a site."""
        ansatz = self.objective.ansatz
        states = {
            id(site.points): ansatz.state(
                site.points, [site.outputs[h] + change(s, h, head) for h, head in enumerate(ansatz.heads)]
            )
            for s, site in enumerate(self.sites)
        }
        return self.objective.sample(self.batch, lambda points: states[id(points)])

    def _backward(self, seeds: Callable[[Sequence[Tensor]], Iterable[Sequence[Tensor]]]) -> tuple[ByHead, float]:
        """Send each of the `seeds` back from the residuals to the heads' outputs. Also gives the loss."""
        ansatz = self.objective.ansatz
        leaves = [
            [site.outputs[h].new_zeros(*site.outputs[h].shape[:2], *head.shape[1:]) for site in self.sites]
            for h, head in enumerate(ansatz.heads)
        ]
        flat = [leaf.requires_grad_() for row in leaves for leaf in row]

        def change(s: int, h: int, head: Head) -> Tensor:
            outputs, chaos = ansatz.constrain(head, leaves[h][s]), self.sites[s].points.chaos
            return outputs if chaos is None else chaos @ outputs

        residuals = list(self.objective.equations.weighted_residuals(self.sample(change)).values())
        values = [each.detach() for each in residuals]
        found = [
            torch.autograd.grad(residuals, flat, seed, retain_graph=True, materialize_grads=True)
            for seed in seeds(values)
        ]
        joined = iter(torch.cat(parts, dim=1).flatten(2) for parts in zip(*found, strict=True))
        return [[next(joined) for _ in row] for row in leaves], sum(float(each.square().sum()) for each in values)

    def responses(self, draws: int, generator: torch.Generator) -> tuple[ByHead, float]:
        """γ, (derivatives, draws × points, modes × channels), and the loss."""

        def signs(like: Tensor) -> Tensor:
            bits = torch.randint(2, like.shape, generator=generator, dtype=torch.int8, device="cpu").to(like)
            return (2 * bits - 1) / math.sqrt(draws)

        return self._backward(lambda residuals: ([signs(each) for each in residuals] for _ in range(draws)))

    def slopes(self) -> ByHead:
        """The gradient of the loss by the outputs, (derivatives, points, modes × channels)."""
        return self._backward(lambda residuals: [[2 * each for each in residuals]])[0]


def calibrate(objective: Objective, points: int) -> None:
    """Scale each head's weights, by gate and channel, so that a change of order one moves the residual by its own size.

    This makes training indifferent to units, to the size of the data, to powers of the Knudsen number and to the
    weight in velocity.
    """
    frozen = FrozenBody(objective, objective.batch(0, points))
    responses, loss = frozen.responses(CALIBRATION_DRAWS, torch.Generator().manual_seed(0))
    for h, head in enumerate(objective.ansatz.heads):
        curvature = torch.zeros(len(head.gates), head.shape[2], dtype=objective.dtype, device=objective.device)
        for site, response in zip(frozen.sites, responses[h], strict=True):
            features = torch.cat(list(frozen.features(site, h)), dim=1).unflatten(-1, (len(head.gates), -1))
            gram = torch.einsum("apgf,bpgf->abpg", features, features) / features.shape[-1]
            lowest_mode = response.unflatten(-1, head.shape[1:])[:, :, 0].unflatten(1, (CALIBRATION_DRAWS, -1))
            curvature += torch.einsum("abpg,abpc->gc", gram, torch.einsum("adpc,bdpc->abpc", lowest_mode, lowest_mode))
        if head.variables[0].role != "field":
            curvature += WEAKEST_CHANNEL * curvature.mean(dim=1, keepdim=True)
        scale = torch.where(curvature > 0, HEAD_SCALE * (max(loss, 1e-30) / curvature).sqrt(), 1.0)
        head.scale.copy_(scale.repeat_interleave(head.shape[0] // len(head.gates), dim=0)[:, None])
