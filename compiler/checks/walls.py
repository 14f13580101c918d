"""The coefficients of walls, and whether the velocity domain and its basis admit the walls."""

from __future__ import annotations

from collections.abc import Iterator

from apnn.compiler.checks.scan import Scan
from apnn.compiler.checks.values import ROUNDING, is_explicit, too_cold
from apnn.compiler.derivation.boundaries import inward_speed
from apnn.compiler.derivation.system import System
from apnn.compiler.derivation.walls import WALLS, accommodation, normal_component
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Node
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.settings import AxisBasis, Settings


def of_model(model: Model) -> Iterator[Diagnostic]:
    for wall in model.boundary:
        if model.internal and wall.kind in WALLS and accommodation(wall) != 0:
            cause = f"a `{wall.kind}` wall does not say how `{model.internal[0].coordinate.label}` is re-emitted"
            yield Diagnostic(wall.place, cause, "use `specular` or `inflow`")


def coefficients(model: Model) -> Iterator[Diagnostic]:
    normalise = Normaliser(model)
    for wall in model.boundary:
        if "T" not in wall.data:
            continue
        scan = Scan(model, fixed=model.face(wall), inside=True)
        temperature, share = normalise(wall.data["T"]), normalise(accommodation(wall))
        if is_explicit(temperature) and (coldest := scan.lowest(temperature)).value <= 0:
            yield too_cold(wall.place, coldest)
        if is_explicit(share) and (worst := scan.lowest(share * (1 - share))).value < -ROUNDING:
            cause = f"`accommodation` must be from 0 to 1, and is not{worst.where}"
            yield Diagnostic(wall.place, cause, "0 is a specular wall, and 1 a diffuse one")


def of_settings(system: System, settings: Settings) -> Iterator[Diagnostic]:
    structure = system.structure
    for wall in structure.boundary:
        if wall.kind not in WALLS or accommodation(wall) == 1:
            continue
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
