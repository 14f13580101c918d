"""Coordinates for velocities that do not fill a box, and so have no grid of their components."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from apnn.compiler.directions import unit_vector
from apnn.compiler.errors import InputError
from apnn.compiler.model import Model


class StandIns:
    """The angles of a direction, or the place of a vector in a list. `bounds` holds them by name."""

    def __init__(self, model: Model) -> None:
        velocity = model.velocity
        self._rows = np.array(velocity.values)
        plain = {"latitude": (-math.pi / 2, math.pi / 2)} if velocity.kind == "sphere" else {}
        if velocity.kind in ("circle", "sphere"):
            plain["azimuth"] = (-math.pi, math.pi)
        elif velocity.kind == "discrete" and len(velocity.components) > 1:
            plain["velocity_index"] = (0.0, len(self._rows) - 1.0)
        declared = (*(each.coordinate for each in model.extent), *model.kinetic_coordinates)
        symbols = [each.symbol for each in model.random_variables] + [each.symbol for each in model.unknowns]
        taken = {*(each.label for each in (*declared, *symbols)), *model.parameters, *model.definitions}
        self.bounds = {name + "_" * (name in taken): bounds for name, bounds in plain.items()}
        self.components = [each.label for each in velocity.components] if plain else []

    def resolved(self, given: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """`given`, with the components of the velocity in place of any stand-ins."""
        if not given.keys() & self.bounds.keys():
            return dict(given)
        if self.bounds.keys() - given.keys() or given.keys() & set(self.components):
            raise InputError(f"give the velocity either by {', '.join(self.bounds)} or by {', '.join(self.components)}")
        own = [given[name].numpy() for name in self.bounds]
        vector = self._rows.T[:, own[0].round().astype(int)] if self._rows.size else unit_vector(own)
        others = {name: values for name, values in given.items() if name not in self.bounds}
        return others | {name: torch.from_numpy(np.array(v)) for name, v in zip(self.components, vector, strict=True)}
