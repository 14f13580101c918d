"""Points that follow the residual, for solutions with shocks and other layers that move."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

import torch
from torch import Tensor

from apnn.runtime.training.objective import WHOLE, Batch, Objective, RegionBatch, Shard
from apnn.runtime.training.sampling import resample

POOL = 3  # candidates for each point
EVEN_SHARE = 0.5  # the density where there is no residual, relative to the mean of the rest
HIGHEST_DENSITY = 16.0
STEPS_AT_ONCE = 4  # that share one pool


def following_residual(objective: Objective, points: int, first: int = 0, shard: Shard = WHOLE) -> Iterator[Batch]:
    """Fresh batches whose interior points are drawn by the size of their residual. Their weights undo the bias.

    The `first` step is a multiple of STEPS_AT_ONCE.
    """
    interior, *others = objective.layout.regions
    rest = objective.batches(points, first, shard, without=[interior.name])
    pools = objective.batches(
        POOL * STEPS_AT_ONCE * points, first // STEPS_AT_ONCE, shard, without=[each.name for each in others]
    )
    for pool in pools:
        batches = list(islice(rest, STEPS_AT_ONCE))
        sizes = _residual_sizes(objective, {**batches[0], **pool}, interior.terms)
        count = max(1, len(sizes) // (POOL * STEPS_AT_ONCE))
        wanted = (sizes / sizes.mean().clamp(min=1e-30)).clamp(max=HIGHEST_DENSITY) + EVEN_SHARE
        chosen, density = resample(wanted, STEPS_AT_ONCE * count)
        for own, local, batch in zip(chosen.split(count), density.split(count), batches, strict=True):
            picked = pool[interior.name].rows(own)
            weights = picked.root_weights * (len(sizes) / count / local).sqrt()
            yield {interior.name: RegionBatch(picked.sides, weights), **batch}


@torch.no_grad()
def _residual_sizes(objective: Objective, batch: Batch, terms: Iterable[str]) -> Tensor:
    """The norm (points,) of these `terms` together."""
    residuals = objective.equations.weighted_residuals(objective.sample(batch))
    squares = [residuals[name].square().sum(dim=(1, 2)) for name in terms]
    return torch.stack(squares).sum(dim=0).sqrt().nan_to_num()
