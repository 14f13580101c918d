"""What the estimator finds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from apnn.runtime.trust.change import Cause

LOST = 1 / 3  # an output that is zero has a relative error of 1, and an estimate may be low by a factor of three
ACCURATE = 3e-3  # of an unknown's variation


@dataclass(frozen=True)
class Error:
    """The norms of a quantity, of its departure from its mean, and of its error by cause."""

    size: float
    variation: float
    parts: Mapping[Cause, float]

    @property
    def absolute(self) -> float:
        return math.hypot(*self.parts.values())

    def share(self, cause: Cause | None = None) -> float:
        """The relative error, at most 1, or the part of it that has one cause. An error that has no value is total."""
        if not math.isfinite(self.size + self.absolute):
            return float(cause in (None, "training"))
        return (self.absolute if cause is None else self.parts[cause]) / max(self.size, self.absolute, 1e-300)


@dataclass(frozen=True)
class Estimate:
    """`outputs` are by column, and `unknowns` are the spec's; their errors are in the Lᵖ norm of this `order`.

    `imbalance` is that of the conservation laws. `finer` says that a finer velocity basis was tried.
    """

    outputs: Mapping[str, Error]
    unknowns: Mapping[str, Error]
    imbalance: float
    finer: bool
    order: int

    @property
    def judged(self) -> dict[str, Error]:
        """The outputs, less those that vanish: they are lost in their error, though the unknowns are accurate."""
        accurate = all(each.absolute <= ACCURATE * each.variation for each in self.unknowns.values())
        return {name: each for name, each in self.outputs.items() if not (accurate and each.share() > LOST)}

    def worst(self, cause: Cause) -> float:
        """The largest relative error of an output that has this cause."""
        return max((each.share(cause) for each in self.judged.values()), default=0.0)
