"""Points that follow the residual, for solutions with shocks and other layers that move."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import torch

from apnn.runtime.training.objective import Batch, Objective, RegionBatch

POOL = 3  # candidates for each point
EVEN_SHARE = 0.5  # the density where there is no residual, relative to the mean of the rest
HIGHEST_DENSITY = 16.0
STEPS_AT_ONCE = 4  # that share one pool


def following_residual(objective: Objective, points: int) -> Iterator[Batch]:
    """Fresh batches whose interior points are drawn by the size of their residual. Their weights undo the bias."""
    plain = objective.batches(points)
    for pool in objective.batches(POOL * STEPS_AT_ONCE * points):
        with torch.no_grad():
            residuals = objective.equations.weighted_residuals(objective.sample(pool))
        squares = [residuals[name].square().sum(dim=(1, 2)) for name in objective.layout.regions[0].terms]
        sizes = torch.stack(squares).sum(dim=0).sqrt().nan_to_num()
        density = (sizes / sizes.mean().clamp(min=1e-30)).clamp(max=HIGHEST_DENSITY) + EVEN_SHARE
        density = density / density.mean()
        marks = POOL * (torch.arange(STEPS_AT_ONCE * points).to(density) + 0.5)
        chosen = torch.searchsorted(density.cumsum(0), marks).clamp(max=len(density) - 1)
        for own, batch in zip(chosen.view(STEPS_AT_ONCE, points), islice(plain, STEPS_AT_ONCE), strict=True):
            picked = _select(pool["interior"], own)
            weights = picked.root_weights * (POOL * STEPS_AT_ONCE / density[own, None, None]).sqrt()
            yield {**batch, "interior": RegionBatch(picked.sides, weights)}


def _select(region: RegionBatch, rows: torch.Tensor) -> RegionBatch:
    return region.map(lambda values: values if len(values) == 1 else values[rows])
