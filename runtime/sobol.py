"""Quasi-random points that are the same in every run."""

from __future__ import annotations

import numpy as np
import torch

from apnn.runtime.chaos import Array

MARGIN = 2.0**-31  # half of the generator's last bit, which keeps quantiles finite


def sobol_points(dimension: int, count: int, seed: int = 0) -> Array:
    """Scrambled, and strictly inside the unit cube: (dimension, count)."""
    with torch.device("cpu"):
        engine = torch.quasirandom.SobolEngine(max(dimension, 1), scramble=True, seed=seed)
        return np.asarray(engine.draw(count, dtype=torch.float64).T[:dimension] + MARGIN).clip(max=1 - MARGIN)
