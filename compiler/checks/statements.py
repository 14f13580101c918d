"""Every expression that a spec states, in normal form and with its place."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from apnn.compiler.errors import Place
from apnn.compiler.graph import Expr, Node
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser


@dataclass(frozen=True)
class Statement:
    """A boundary value has the `face` that it holds on: a coordinate and its value."""

    role: Literal["equation", "condition", "initial", "boundary", "output", "exact", "weight"]
    expr: Expr
    place: Place
    face: tuple[Node, float] | None = None


def statements(model: Model) -> list[Statement]:
    normalise = Normaliser(model)
    found = [Statement("equation", normalise(each.left - each.right), each.place) for each in model.equations]
    found += [Statement("condition", normalise(each.left - each.right), each.place) for each in model.conditions]
    for unknown, value in model.initial.items():
        found.append(Statement("initial", normalise(value), model.place("initial", unknown.label)))
    for condition in model.boundary:
        face = condition.coordinate, model.bounds(condition.coordinate)[condition.side == "upper"]
        scalars = (
            each for value in condition.data.values() for each in (value if isinstance(value, tuple) else [value])
        )
        found += [Statement("boundary", normalise(value), condition.place, face) for value in scalars]
    found += [
        Statement("output", normalise(value), _output_place(model, name)) for name, value in model.outputs.items()
    ]
    found += [Statement("exact", normalise(value), model.place("exact", name)) for name, value in model.exact.items()]
    if model.loss.weight is not None:
        found.append(Statement("weight", normalise(model.loss.weight), model.place("loss", "weight")))
    return found


def _output_place(model: Model, name: str) -> Place:
    """The definition of an output, or of the vector that it is an entry of."""
    while ("definitions", name) not in model.places and "_" in name:
        name = name.rpartition("_")[0]
    return model.places.get(("definitions", name)) or model.place("outputs")
