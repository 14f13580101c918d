"""Unit vectors by their angles, which analysis and the velocity basis share.

A circle has an azimuth. A sphere has a latitude, whose sine is the first component, and an azimuth about that axis.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def unit_vector(angles: Sequence[Array]) -> list[Array]:
    *latitude, azimuth = angles
    radius = np.cos(latitude[0]) if latitude else 1.0
    return [*map(np.sin, latitude), radius * np.cos(azimuth), radius * np.sin(azimuth)]


def angles_of(vector: Sequence[Array]) -> list[Array]:
    """The angles of the direction of `vector`. The azimuth is in [−π, π]."""
    *axial, first, second = vector
    return [*(np.arctan2(each, np.hypot(first, second)) for each in axial), np.arctan2(second, first)]
