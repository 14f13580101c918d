"""The `domain` section. Coordinates are declared first; their ranges may use parameters, and are read later."""

from __future__ import annotations

import itertools
import math
from functools import cache, partial

import sympy

from apnn.compiler.graph import Axis, Coordinate, Expr, Node, node
from apnn.compiler.language import demands, limits
from apnn.compiler.language.report import Reported, counted, every
from apnn.compiler.language.scope import Declaration, Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.language.values import Value
from apnn.compiler.model import Interval, VelocityDomain, VelocityKind

# Each kind of unit vector, with its number of components and its measure.
_DIRECTIONS: dict[VelocityKind, tuple[int, Expr]] = {"circle": (2, 2 * sympy.pi), "sphere": (3, 4 * sympy.pi)}


def declare_coordinates(scope: Scope, domain: Item) -> None:
    frame = scope.frame
    frame.time, frame.space, frame.internal = (
        tuple(_declare_interval(scope, name, item, axis) for name, item in scope.section(domain, axis.value).items())
        for axis in (Axis.TIME, Axis.SPACE, Axis.INTERNAL)
    )
    _declare_velocity(scope, domain)
    scope.implicit["v"] = frame.velocity if len(frame.velocity) > 1 else frame.velocity[0]


def _declare_velocity(scope: Scope, domain: Item) -> None:
    frame, velocities, place = scope.frame, _velocities(domain), domain.entries["velocity"].place
    kinds = {_kind(item) for item in velocities.values()}
    if len(kinds) > 1 or (len(velocities) > 1 and kinds & _DIRECTIONS.keys()):
        fix = "give ranges for all of them, or discrete values for all, or one direction alone"
        raise scope.report.add(place, "these velocity coordinates do not go together", fix)
    for name, item in velocities.items():
        frame.kind = _kind(item)
        if frame.kind == "box":
            frame.velocity += (_declare_interval(scope, name, item, Axis.VELOCITY),)
        elif frame.kind == "discrete":
            first = item.entries["values"].elements[0]
            _declare_vector(scope, name, item, len(first.elements))
        else:
            _declare_vector(scope, name, item, _DIRECTIONS[frame.kind][0])
    if len(frame.velocity) > 3:
        raise scope.report.add(place, "a velocity has at most 3 components", "remove some")
    if frame.kind == "discrete":
        frame.measures[frame.velocity] = lambda: sympy.Add(*_discrete(scope, domain)[1])
    elif frame.kind != "box":
        frame.measures[frame.velocity] = lambda: _DIRECTIONS[frame.kind][1]


def read_intervals(scope: Scope, coordinates: tuple[Node, ...]) -> tuple[Interval, ...]:
    return tuple(every(lambda each: Interval(each, *scope.frame.ends(each)), coordinates))


def read_velocity(scope: Scope, root: Item) -> VelocityDomain:
    frame, angles = scope.frame, read_angles(scope, root)
    for each in angles:
        if not all(map(math.isfinite, frame.ends(each))):
            cause = f"`{each.label}` has no finite range of its own, so it cannot be periodic"
            place = root.section("boundary")[each.label].key_place
            raise scope.report.add(place, cause, "give it one, such as [0, 2*pi]")
    if frame.kind == "box":
        intervals = read_intervals(scope, frame.velocity)
        measure = sympy.Mul(*(frame.measures[each,]() for each in frame.velocity))
        return VelocityDomain("box", frame.velocity, measure, intervals, periodic=angles)
    if frame.kind != "discrete":
        return VelocityDomain(frame.kind, frame.velocity, frame.measures[frame.velocity]())
    values, weights = _discrete(scope, root.entries["domain"])
    return VelocityDomain("discrete", frame.velocity, sympy.Add(*weights), (), values, tuple(map(float, weights)))


def read_angles(scope: Scope, root: Item) -> tuple[Node, ...]:
    """The velocity coordinates that are declared periodic, as in `boundary: {theta: periodic}`."""
    velocity = {each.label: each for each in scope.frame.velocity}
    stated = root.section("boundary").items()
    return tuple(velocity[name] for name, item in stated if name in velocity and item.value == "periodic")


def _velocities(domain: Item) -> dict[str, Item]:
    velocity = domain.entries["velocity"]
    return {"v": velocity} if "values" in velocity.entries else velocity.entries


def _kind(item: Item) -> VelocityKind:
    """A faulty range is still a range, so that the rest of the spec can be checked."""
    if isinstance(item.content, dict):
        return "discrete"
    return next((kind for kind in _DIRECTIONS if isinstance(item.content, str) and item.text == kind), "box")


def _declare(scope: Scope, name: str, item: Item, value: Value) -> None:
    if not scope.declare(name, Declaration("coordinate", item, lambda: value)):
        raise Reported


def _declare_interval(scope: Scope, name: str, item: Item, axis: Axis) -> Node:
    coordinate = node(Coordinate(name, axis))
    _declare(scope, name, item, coordinate)
    bounds = cache(partial(demands.bounds, scope, item, name, infinite=axis is not Axis.TIME))
    scope.frame.bounds[coordinate] = bounds
    scope.frame.measures[coordinate,] = lambda: bounds()[1] - bounds()[0]
    return coordinate


def _declare_vector(scope: Scope, name: str, item: Item, length: int) -> None:
    labels = [name] if length == 1 else [f"{name}_{index}" for index in range(length)]
    components = tuple(node(Coordinate(label, Axis.VELOCITY)) for label in labels)
    scope.frame.velocity += components
    for component in components:
        _declare(scope, component.label, item, component)
    if length > 1:
        _declare(scope, name, item, components)


def _discrete(scope: Scope, domain: Item) -> tuple[tuple[tuple[float, ...], ...], list[Expr]]:
    """The rows of values and their weights. Several discrete coordinates make a tensor product."""
    factors = every(partial(_discrete_factor, scope), _velocities(domain).values())
    if math.prod(map(len, factors)) > limits.YAML_VALUES:
        cause = f"there are more than {limits.YAML_VALUES} discrete velocities"
        raise scope.report.add(domain.entries["velocity"].place, cause, "use fewer, or give the velocity a range")
    points = list(itertools.product(*factors))
    values = tuple(tuple(entry for row, _ in point for entry in row) for point in points)
    return values, [sympy.Mul(*(weight for _, weight in point)) for point in points]


def _discrete_factor(scope: Scope, item: Item) -> list[tuple[tuple[float, ...], Expr]]:
    def row(value: Item) -> tuple[float, ...]:
        return tuple(float(demands.constant(scope, entry, "a discrete velocity")) for entry in value.elements)

    values = item.entries["values"]
    rows = every(row, values.elements)
    if len(set(map(len, rows))) > 1:
        raise scope.report.add(values.place, "the velocities differ in length", "give each as many components")
    if len(set(rows)) < len(rows):
        raise scope.report.add(values.place, "a velocity is listed twice", "list it once, with the sum of the weights")
    if "weights" not in item.entries:
        return [(each, sympy.S.One) for each in rows]
    given = item.entries["weights"]
    weights = every(lambda weight: demands.positive(scope, weight, "a weight"), given.elements)
    if len(weights) != len(rows):
        cause = f"{counted(len(rows), 'value')} cannot have {counted(len(weights), 'weight')}"
        raise scope.report.add(given.place, cause, "give one weight for each value")
    return list(zip(rows, weights, strict=True))
