"""Between the components of a velocity and the coordinates that the rules of its axes are in.

In a box the two are the same. A direction is held by its angles, and a discrete velocity by its place in the list.
Components that are left over have a `tied` axis, whose coordinate is zero.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from apnn.compiler.directions import Array, angles_of, unit_vector
from apnn.compiler.settings import AxisBasis

MATCH = 1e-4  # of the largest discrete velocity, since tables round them


class Chart:
    def __init__(self, axes: Sequence[AxisBasis]) -> None:
        self.size = sum(axis.joint for axis in axes)  # the leading components that do not make a box
        self._rows = np.array(axes[0].values)

    def velocities(self, coordinates: Sequence[Array]) -> list[Array]:
        if not self.size:
            return list(coordinates)
        if self._rows.size:
            own = list(self._rows.T[:, coordinates[0].astype(int)])
        else:
            own = list(unit_vector(coordinates[: self.size - 1]))
        return [*own, *coordinates[self.size :]]

    def coordinates(self, velocities: Sequence[Array]) -> list[Array]:
        """A vector of any length stands for its direction. A velocity that is not in the list gets the place −1."""
        if not self.size:
            return list(velocities)
        if self._rows.size:
            gaps = np.abs(np.stack(velocities[: self.size], axis=-1)[:, None] - self._rows).max(axis=-1)
            own = [np.where(gaps.min(axis=1) <= MATCH * np.abs(self._rows).max(), gaps.argmin(axis=1), -1.0)]
        else:
            own = angles_of(velocities[: self.size])
        return [*own, *[np.zeros_like(own[0])] * (self.size - len(own)), *velocities[self.size :]]
