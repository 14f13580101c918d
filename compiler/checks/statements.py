"""Every expression that a spec states, in normal form and with its place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from apnn.compiler.errors import Place
from apnn.compiler.graph import Expr, Node
from apnn.compiler.language.values import scalars
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser


@dataclass(frozen=True)
class Statement:
    """`fixed` gives the coordinates that have one value where it holds: on a wall, or at the start."""

    role: Literal["equation", "condition", "initial", "boundary", "output", "exact", "weight"]
    expr: Expr
    place: Place
    fixed: Mapping[Node, float] = field(default_factory=dict)


def statements(model: Model) -> list[Statement]:
    normalise = Normaliser(model)
    return [replace(each, expr=normalise(each.expr)) for each in _as_written(model)]


def _as_written(model: Model) -> Iterator[Statement]:
    for each in model.equations:
        yield Statement("equation", each.left - each.right, each.place)
    for each in model.conditions:
        yield Statement("condition", each.left - each.right, each.place)
    start = {} if model.time is None else {model.time.coordinate: model.time.lower}
    for unknown, value in model.initial.items():
        yield Statement("initial", value, model.place("initial", unknown.label), start)
    for condition in model.boundary:
        for value in scalars(tuple(condition.data.values())):
            yield Statement("boundary", value, condition.place, model.face(condition))
    for name, value in model.outputs.items():
        yield Statement("output", value, _output_place(model, name))
    for name, value in model.exact.items():
        yield Statement("exact", value, model.place("exact", name))
    if model.loss.weight is not None:
        yield Statement("weight", model.loss.weight, model.place("loss", "weight"))


def _output_place(model: Model, name: str) -> Place:
    """The definition of an output, or of the vector that it is an entry of."""
    while ("definitions", name) not in model.places and "_" in name:
        name = name.rpartition("_")[0]
    return model.places.get(("definitions", name)) or model.place("outputs")
