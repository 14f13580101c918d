"""Whether the velocity domain and its basis admit the walls of a spec."""

from __future__ import annotations

from collections.abc import Iterator

from apnn.compiler.derivation.boundaries import inward_speed
from apnn.compiler.derivation.system import System
from apnn.compiler.derivation.walls import WALLS, accommodation, normal_component
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Node
from apnn.compiler.model import Model
from apnn.compiler.settings import AxisBasis, Settings


def of_model(model: Model) -> Iterator[Diagnostic]:
    for wall in (each for each in model.boundary if each.kind in WALLS and accommodation(each) != 0):
        if model.internal:
            cause = f"a `{wall.kind}` wall does not say how `{model.internal[0].coordinate.label}` is re-emitted"
            yield Diagnostic(wall.place, cause, "use `specular` or `inflow`")


def of_settings(system: System, settings: Settings) -> Iterator[Diagnostic]:
    structure = system.structure
    for wall in (each for each in structure.boundary if each.kind in WALLS and accommodation(each) != 1):
        v = normal_component(structure, wall, inward_speed(structure, wall))
        if not _has_mirror_images(structure.model, v, settings.discretization.axes[v.label]):
            cause = f"a mirror reverses `{v.label}`, but the velocities or their basis are not symmetric in it"
            yield Diagnostic(wall.place, cause, f"make them symmetric about {v.label} = 0")


def _has_mirror_images(model: Model, v: Node, axis: AxisBasis) -> bool:
    domain = model.velocity
    if domain.kind == "box":
        return axis.center == 0 if axis.basis == "hermite" else sum(axis.range) == 0
    index = domain.components.index(v)
    weights = dict(zip(domain.values, domain.weights, strict=True))
    return all(weights.get((*row[:index], -row[index], *row[index + 1 :])) == own for row, own in weights.items())
