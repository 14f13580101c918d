"""Whether the network gives an equilibrium and a remainder, or the distribution whole.

A gas that hardly collides streams linearly, so f has few more waves than its data. Its velocity and temperature are
quotients and have many more. In one space dimension that costs little; in three, ten times the features.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from apnn.compiler.analysis.degrees import relaxation_rate
from apnn.compiler.analysis.fronts import Front
from apnn.compiler.analysis.structure import Structure

FEW_COLLISIONS = 0.3  # of a particle, over the time span
THINNEST = 0.2  # of the densest gas; nearer a vacuum the split is needed to keep the density positive


def is_unsplit(structure: Structure, fronts: Sequence[Front]) -> bool:
    given = structure.model.given("network").get("ansatz")
    return given == "unsplit" if given else not fronts and _streams_freely(structure) and _is_dense(structure)


def _streams_freely(structure: Structure) -> bool:
    model = structure.model
    return (
        model.time is not None
        and model.loss.type not in (None, "apnn")
        and len(model.space) > 1
        and all(structure.is_periodic(each.coordinate) for each in model.space)
        and all(each.kind == "fixed" for each in model.parameters.values() if each.symbol == model.knudsen)
        and [each.profile for each in structure.collisions.values()] == [None]
        and relaxation_rate(structure) * model.time.length <= FEW_COLLISIONS
    )


def _is_dense(structure: Structure) -> bool:
    (unknown,) = structure.collisions
    peaks = np.abs(structure.probe(structure.initial[unknown])).max(axis=1)
    return bool(peaks.min() >= THINNEST * peaks.max())
