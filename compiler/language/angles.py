"""Velocity coordinates that are angles: `boundary: {theta: periodic}`."""

from __future__ import annotations

import math
from dataclasses import replace

from apnn.compiler.language.scope import Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.model import VelocityDomain


def periodic_names(scope: Scope, root: Item) -> list[str]:
    velocity = [each.label for each in scope.frame.velocity]
    return [name for name, item in root.section("boundary").items() if name in velocity and item.value == "periodic"]


def with_angles(scope: Scope, root: Item, domain: VelocityDomain) -> VelocityDomain:
    finite = {each.coordinate.label: each.coordinate for each in domain.intervals if each.upper - each.lower < math.inf}
    names = periodic_names(scope, root)
    for name in (name for name in names if name not in finite):
        cause = f"`{name}` has no finite range of its own, so it cannot be periodic"
        raise scope.report.add(root.section("boundary")[name].key_place, cause, "give it one, such as [0, 2*pi]")
    return replace(domain, periodic=tuple(finite[name] for name in names))
