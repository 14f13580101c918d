"""What a solver hands over: the variables of a compiled problem, as functions of the coordinates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from torch import Tensor

from apnn.runtime.state import Coordinates, State


class Approximation(Protocol):
    """A trained network, or a classical solution. It works in float64 on the CPU."""

    def state(self, at: Coordinates, derivatives: Sequence[tuple[str, ...]]) -> State:
        """The variables of the layout, with the `derivatives` asked for.

        `at` holds each input of the layout as (points, 1, 1), and each random variable as anything that broadcasts
        to (points, Z, 1), such as Z values that all points share.
        """

    def narrowed(self, moments: Mapping[str, Sequence[Tensor]]) -> Approximation:
        """The same, with less work: the variables named come as `Moments` with those matrices."""

    def tensors(self) -> Mapping[str, Tensor]:
        """All that a run folder has to keep of it."""
