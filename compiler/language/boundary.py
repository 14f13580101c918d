"""The `boundary` section: one condition for each unknown at each side that needs one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sympy

from apnn.compiler.graph import Expr, Node
from apnn.compiler.language import demands
from apnn.compiler.language.differential import derivative_orders
from apnn.compiler.language.domain import read_angles
from apnn.compiler.language.evaluate import Evaluator
from apnn.compiler.language.integrals import velocity_vector
from apnn.compiler.language.report import Reported, attempt, every, listed, suggest
from apnn.compiler.language.scope import Frame, Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.model import SIDES, BoundaryCondition, Side, UnknownFunction

_FOR_KINETIC = ("periodic", "neumann", "specular", "inflow", "diffuse", "maxwell")
_FOR_FIELDS = ("periodic", "neumann", "dirichlet", "robin")
_NEVER_SHARED = ("inflow", "dirichlet", "robin")
_KEYS = {  # of the data of each kind that may be written as a mapping, or bare
    "neumann": ("value",),
    "diffuse": ("T", "u"),
    "maxwell": ("accommodation", "T", "u"),
    "robin": ("a", "b", "value"),
}


@dataclass(frozen=True)
class _Statement:
    """A condition as written, and the sides and the unknown that the keys above it select."""

    item: Item
    sides: tuple[Side, ...] = SIDES
    unknown: str | None = None


def read_boundary(
    scope: Scope, root: Item, unknowns: list[UnknownFunction], equation_sides: list[Expr] | None
) -> tuple[BoundaryCondition, ...]:
    """Without `equation_sides` it cannot be told which conditions are missing."""
    section = root.section("boundary")
    known = [each.label for each in (*scope.frame.space, *read_angles(scope, root))]
    strays = {name: item for name, item in section.items() if name not in known}
    if scope.complete:
        for name, stray in strays.items():
            cause = f"`{name}` is not a space coordinate, so it has no boundary"
            scope.report.add(stray.key_place, cause, _fix_for_stray(scope.frame, name))

    def along(coordinate: Node) -> list[BoundaryCondition]:
        item = section.get(coordinate.label)
        statements = list(_statements(scope, _Statement(item))) if item else []
        groups = every(partial(_conditions, scope, coordinate, unknowns), statements)
        conditions = [condition for group in groups for condition in group]
        orders = derivative_orders(coordinate, *equation_sides) if equation_sides and not strays else {}
        anchor = item or root.entries.get("boundary") or scope.declarations[coordinate.label].item
        for unknown in unknowns:
            own = [each for each in conditions if each.unknown == unknown.symbol]
            attempt(_check_sides, scope, coordinate, unknown, own, orders.get(unknown.symbol, 0), anchor)
        return conditions

    return tuple(condition for group in every(along, scope.frame.space) for condition in group)


def _fix_for_stray(frame: Frame, name: str) -> str:
    if name in (each.label for each in frame.time + frame.kinetic):
        return "remove it; only space takes boundary conditions, but a velocity that is an angle may be `periodic`"
    if frame.space:
        return suggest(name, [each.label for each in frame.space])
    return "remove `boundary`, or add `space` under `domain`"


def _statements(scope: Scope, statement: _Statement) -> Iterator[_Statement]:
    entries = statement.item.entries
    kinds = [key for key in entries if key in (*_FOR_KINETIC, *_FOR_FIELDS)]
    if kinds and len(entries) > 1:
        fix = "give one condition, or one under each of `lower` and `upper`, or one under each unknown"
        raise scope.report.add(statement.item.place, f"{listed(entries)} cannot stand side by side", fix)
    if kinds or not entries:
        yield statement
        return
    for key, item in entries.items():
        if key in SIDES and statement.sides == SIDES:
            yield from _statements(scope, replace(statement, item=item, sides=(key,)))
        elif key not in SIDES and statement.unknown is None:
            yield from _statements(scope, replace(statement, item=item, unknown=key))
        else:
            raise scope.report.add(item.key_place, f"a condition belongs here, not `{key}`", "remove this level")


def _conditions(
    scope: Scope, coordinate: Node, unknowns: list[UnknownFunction], statement: _Statement
) -> list[BoundaryCondition]:
    item = statement.item
    kind: Any
    kind, data_item = next(iter(item.entries.items())) if item.entries else (item.text, None)
    data = _data(scope, kind, data_item or item.holding({}))
    addressed = [each for each in unknowns if statement.unknown in (None, each.symbol.label)]
    if not addressed:
        raise Reported
    suited = [each for each in addressed if kind in (_FOR_KINETIC if each.kinetic else _FOR_FIELDS)]
    if kind == "neumann" and data["value"] != 0:
        suited = [each for each in suited if not each.kinetic]
    if not suited:
        name, kinetic = addressed[0].symbol.label, addressed[0].kinetic
        what = "`neumann` with a value" if kind == "neumann" else f"`{kind}`"
        cause = f"{what} does not apply to the {'kinetic unknown' if kinetic else 'field'} `{name}`"
        raise scope.report.add(item.place, cause, f"use one of {listed(_FOR_KINETIC if kinetic else _FOR_FIELDS)}")
    if len(suited) > 1 and kind in _NEVER_SHARED:
        example = ", ".join(f"{each.symbol.label}: {{{kind}: …}}" for each in suited)
        raise scope.report.add(item.place, "with several unknowns this is given per unknown", f"write {{{example}}}")
    return [
        BoundaryCondition(each.symbol, coordinate, side, kind, data, item.place)
        for each in suited
        for side in statement.sides
    ]


def _data(scope: Scope, kind: str, item: Item) -> dict[str, Any]:
    def read(key: str) -> Any:
        if key == "u":
            return _wall_velocity(scope, item.entries.get("u"))
        if key not in item.entries:
            return sympy.S.One if key == "T" else sympy.S.Zero
        return demands.function(scope, item.entries[key], f"the wall's `{key}`", kinetic=False)

    if not isinstance(item.value, dict):
        return {"value": demands.function(scope, item, f"the `{kind}` value", kinetic=kind == "inflow")}
    keys = _KEYS.get(kind, ())
    data = dict(zip(keys, every(read, keys), strict=True))
    if kind == "robin" and data["a"] == data["b"] == 0:
        raise scope.report.add(item.place, "`a` and `b` are both zero", "the condition is a*φ + b*∂φ/∂n = value")
    return data


def _wall_velocity(scope: Scope, item: Item | None) -> tuple[Expr, ...]:
    role = "the wall's velocity"
    if item is None:
        return velocity_vector(scope.frame, sympy.S.Zero, role)
    with demands.blaming(scope, item):
        value = Evaluator(scope, item).whole()
        demands.require_closed(value, role, kinetic=False)
        return velocity_vector(scope.frame, value, role)


def _check_sides(
    scope: Scope, coordinate: Node, unknown: UnknownFunction, given: list[BoundaryCondition], order: int, anchor: Item
) -> None:
    """`order` is that of the unknown's highest derivative along the coordinate."""
    report, name, label = scope.report, unknown.symbol.label, coordinate.label
    ends = dict(zip(SIDES, scope.frame.ends(coordinate), strict=True))
    by_side: dict[Side, BoundaryCondition] = {}
    for condition in given:
        if by_side.setdefault(condition.side, condition) is not condition:
            raise report.add(condition.place, f"`{name}` has two conditions at the {condition.side} side", "keep one")
        if math.isinf(ends[condition.side]):
            cause = f"`{label}` has no {condition.side} boundary: its range is infinite"
            raise report.add(condition.place, cause, "remove the condition there, or give a finite bound")
    periodic = [each for each in given if each.kind == "periodic"]
    if len(periodic) == 1:
        fix = f"write `{label}: periodic`, or give both sides other conditions"
        raise report.add(periodic[0].place, f"`{name}` is periodic at one side only", fix)
    missing = [side for side in SIDES if side not in by_side and math.isfinite(ends[side])]
    if unknown.kinetic and order == 1:
        missing = [side for side in missing if _may_enter(scope, coordinate, side)]
    if order and missing and (unknown.kinetic or len(by_side) < order):
        where = f"the {missing[0]} side of `{label}`" if len(missing) == 1 else f"`{label}`"
        example = "{inflow: 0}" if unknown.kinetic else "{dirichlet: 0}"
        if len(scope.named("unknown")) > 1:
            example = f"{{{name}: {example}}}"
        fix = f"add, say, `{missing[0]}: {example}`" if by_side else f"add `{label}: periodic` or `{label}: {example}`"
        raise report.add(anchor.key_place, f"`{name}` has no boundary condition at {where}", f"{fix} under `boundary`")


def _may_enter(scope: Scope, coordinate: Node, side: Side) -> bool:
    """False where the velocity along `coordinate` has one sign, and only leaves through `side`."""
    frame = scope.frame
    paired = dict(zip(frame.space, frame.velocity, strict=False)).get(coordinate)
    if paired is None:
        return True
    slowest, fastest = frame.ends(paired)
    return fastest > 0 if side == "lower" else slowest < 0
