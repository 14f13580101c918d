"""Velocity domains that are no box: discrete velocities, the circle and the sphere. Their probe, and their basis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from apnn.compiler.analysis.numeric import Array
from apnn.compiler.directions import angles_of, unit_vector
from apnn.compiler.graph import Expr, descendants
from apnn.compiler.model import Model, VelocityDomain
from apnn.compiler.settings import AxisBasis

PROBE_LATITUDES, PROBE_AZIMUTHS = 20, 40
# By the number of space dimensions. In one, grazing directions make a layer at a wall that is worth resolving.
CIRCLE_NODES = {0: 32, 1: 64, 2: 32, 3: 32}
SPHERE_NODES = {0: (16, 16), 1: (32, 16), 2: (12, 24), 3: (10, 20)}


def probe_rule(domain: VelocityDomain) -> tuple[Array, Array]:
    """Velocities (components, n), and their weights (n,)."""
    if domain.kind == "discrete":
        return np.array(domain.values).T, np.array(domain.weights)
    step = 2 * np.pi / PROBE_AZIMUTHS
    azimuths = step * (np.arange(PROBE_AZIMUTHS) + 0.5)
    if domain.kind == "circle":
        return np.array(unit_vector([azimuths])), np.full(PROBE_AZIMUTHS, step)
    sines, weights = np.polynomial.legendre.leggauss(PROBE_LATITUDES)
    angles = [each.ravel() for each in np.meshgrid(np.arcsin(sines), azimuths, indexing="ij")]
    return np.array(unit_vector(angles)), step * weights.repeat(PROBE_AZIMUTHS)


def nearest(domain: VelocityDomain, vector: Sequence[Array]) -> list[Array]:
    """The velocities of `domain` that are closest to some others, by component."""
    if domain.kind != "discrete":
        return unit_vector(angles_of(vector))
    rows = np.array(domain.values)
    closest = np.linalg.norm(np.stack(vector, axis=-1)[..., None, :] - rows, axis=-1).argmin(axis=-1)
    return [column[closest] for column in rows.T]


def set_axes(model: Model, exprs: Sequence[Expr]) -> list[AxisBasis]:
    """The basis of each velocity component, for a problem that is made of `exprs`."""
    domain, dimensions = model.velocity, len(model.space)
    if domain.kind == "discrete":
        own = [AxisBasis("discrete", len(domain.values), values=domain.values, weights=domain.weights)]
    elif domain.kind == "circle":
        own = [AxisBasis("azimuth", CIRCLE_NODES[dimensions])]
    else:
        latitudes, azimuths = SPHERE_NODES[dimensions]
        across = {label for v in domain.components[1:] for label in (v.label, f"{v.label}'")}
        # Without the other components nothing varies about the axis, and one node a quadrant is exact.
        turns = any(each.label in across for expr in exprs for each in descendants(expr))
        own = [AxisBasis("latitude", latitudes), AxisBasis("azimuth", azimuths if turns else 4)]
    return own + [AxisBasis("tied", 1)] * (len(domain.components) - len(own))
