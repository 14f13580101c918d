"""The coefficients of walls, and whether the velocity domain and its basis admit walls and reflections."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from apnn.compiler.checks.scan import Scan
from apnn.compiler.checks.statements import Statement
from apnn.compiler.checks.values import ROUNDING, is_explicit, too_cold
from apnn.compiler.derivation.boundaries import inward_speed
from apnn.compiler.derivation.system import System
from apnn.compiler.derivation.walls import WALLS, accommodation, normal_component
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Node, Trace, find
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.settings import AxisBasis, Settings


def of_model(model: Model) -> Iterator[Diagnostic]:
    for wall in model.boundary:
        if model.internal and wall.kind in WALLS and accommodation(wall) != 0:
            cause = f"a `{wall.kind}` wall does not say how `{model.internal[0].coordinate.label}` is re-emitted"
            yield Diagnostic(wall.place, cause, "use `specular` or `inflow`")


def reflections(model: Model, stated: Sequence[Statement]) -> Iterator[Diagnostic]:
    for each in stated:
        for v in dict.fromkeys(op.along for op in find(Trace, each.expr).values() if op.is_reflection):
            if not _is_symmetric(model, v):
                cause = f"`at(…)` reverses `{v.label}`, but the velocities are not symmetric in it"
                yield Diagnostic(each.place, cause, f"make them symmetric about {v.label} = 0")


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
    model = structure.model
    walls = [each for each in structure.boundary if each.kind in WALLS and accommodation(each) != 1]
    mirrors = [("a mirror", normal_component(structure, w, inward_speed(structure, w)), w.place) for w in walls]
    mirrors += [("`at(…)`", v, model.place("discretization")) for v in model.reflected]
    for name, v, place in mirrors:
        if not _has_mirror_images(model, v, settings.discretization.axes[v.label]):
            cause = f"{name} reverses `{v.label}`, but the velocities or their basis are not symmetric in it"
            yield Diagnostic(place, cause, f"make them symmetric about {v.label} = 0")


def _has_mirror_images(model: Model, v: Node, axis: AxisBasis) -> bool:
    if model.velocity.kind == "box":
        return axis.center == 0 if axis.basis == "hermite" else sum(axis.range) == 0
    return _is_symmetric(model, v)


def _is_symmetric(model: Model, v: Node) -> bool:
    domain, (lower, upper) = model.velocity, model.bounds(v)
    if domain.kind == "box":
        return lower == -upper
    index = domain.components.index(v)
    weights = dict(zip(domain.values, domain.weights, strict=True))
    return all(weights.get((*row[:index], -row[index], *row[index + 1 :])) == own for row, own in weights.items())
