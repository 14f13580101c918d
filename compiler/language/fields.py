"""Unknown fields that have no equation and are inferred from the readings.

Each is a series whose coefficients are `guess` parameters, so that later stages see a coefficient of the equation:

    sigma: {type: field, of: [x], positive: true, guess: 2}   →   2 exp(c₀ + c₁ cos 2πx + c₂ sin 2πx + …)
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial

import sympy

from apnn.compiler import graph
from apnn.compiler.calculus import named
from apnn.compiler.graph import Axis, Coordinate, Expr, Named, Node, Unknown, node
from apnn.compiler.language import demands
from apnn.compiler.language.report import listed
from apnn.compiler.language.scope import Declaration, Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.model import InferredField, Parameter

MODES = {1: 11, 2: 5, 3: 3, 4: 2}  # along each coordinate, by the number of coordinates
MOST_TERMS = 81  # each costs a solve of the linearized equations at every step of the fit
HIGHEST_DEGREE = 14  # of a polynomial that is written out, in float32
LOG_SIZE = 0.5  # a large change of the logarithm of a positive field
FIRST_SHARE = 0.02  # of their size, at which the coefficients start, so that analysis sees the field vary


def inferred_names(root: Item) -> list[str]:
    """The fields with a `guess`; or all fields, if there are readings and only the kinetic unknowns have equations."""
    unknowns = root.section("unknowns")
    fields = [name for name, item in unknowns.items() if item.option("type", item.value) == "field"]
    spare = len(unknowns) - len(root.entries["equation"].elements)
    if "observations" in root.entries and spare == len(fields):
        return fields
    return [name for name in fields if "guess" in unknowns[name].entries]


def declare_fields(scope: Scope, root: Item) -> list[InferredField]:
    """The result fills as the fields are worked out."""
    records: list[InferredField] = []
    inferred = inferred_names(root)
    for name, item in scope.section(root, "unknowns").items():
        if name in inferred:
            scope.declare(name, Declaration("definition", item, partial(_field, scope, root, name, records)))
        elif stray := [key for key in ("of", "guess", "modes") if key in item.entries]:
            cause = f"`{stray[0]}` belongs to a field that is inferred from readings, and `{name}` is not one"
            scope.report.add(item.entries[stray[0]].key_place, cause, "remove it, or write `type: field` and a `guess`")
    return records


def _field(scope: Scope, root: Item, name: str, records: list[InferredField]) -> Expr:
    item = scope.declarations[name].item
    if "observations" not in root.entries:
        fix = "add `observations: {file: readings.csv}`, or move the field to `definitions` with its value"
        raise scope.report.add(item.key_place, f"there are no readings to infer `{name}` from", fix)
    along, positive = _coordinates(scope, item), item.option("positive", False)
    guess = _guess(scope, item, name, along, positive)
    size = LOG_SIZE if positive else abs(scope.arithmetic.estimate(guess) or 1.0)
    bases = [_basis(scope, root, each, item, len(along)) for each in along]
    terms, coefficients, waves = [], [], []
    for index, factors in enumerate(itertools.product(*bases)):
        symbol = node(Coordinate(f"{name}[{index}]", Axis.PARAMETER))
        waves.append(math.hypot(*(count for _, count in factors)))
        coefficients.append(Parameter(symbol, "guess", FIRST_SHARE * size / max(waves[-1], 1.0) ** 2))
        terms.append(symbol * sympy.Mul(*(function for function, _ in factors)))
    records.append(InferredField(name, along, tuple(coefficients), tuple(waves), size, positive))
    series = sympy.Add(*terms)
    return node(Named(name, guess * sympy.exp(series) if positive else guess + series))


def _coordinates(scope: Scope, item: Item) -> tuple[Node, ...]:
    extent = {each.label: each for each in (*scope.frame.time, *scope.frame.space)}
    chosen = item.entries["of"].elements if "of" in item.entries else []
    for each in chosen:
        if each.text not in extent:
            cause = f"an inferred field depends on time and space, and `{each.text}` is neither"
            raise scope.report.add(each.place, cause, f"choose from {listed(extent)}")
    if not extent:
        raise scope.report.add(item.place, "a field needs time or space to vary in", "make it a `guess` parameter")
    labels = [each.text for each in chosen] or list(extent)
    return tuple(each for label, each in extent.items() if label in labels)


def _guess(scope: Scope, item: Item, name: str, along: Sequence[Node], positive: bool) -> Expr:
    if "guess" not in item.entries:
        return sympy.S(int(positive))
    given, role = item.entries["guess"], f"the guess for `{name}`"
    guess = demands.function(scope, given, role, kinetic=False)
    if graph.find(Unknown, guess) or not graph.coordinates(guess) <= set(along):
        fix = "write a number, or a function of those"
        raise scope.report.add(given.place, f"{role} may depend only on {listed(each.label for each in along)}", fix)
    return guess


def _basis(scope: Scope, root: Item, along: Node, item: Item, dimensions: int) -> list[tuple[Expr, float]]:
    """Functions of one coordinate that are of order one, each with its number of waves across the domain."""
    boundary = root.section("boundary").get(along.label)
    periodic = boundary is not None and any(each.value == "periodic" for _, each in boundary.walk())
    modes = int(item.option("modes", MODES[dimensions]))
    most = max(count for count in range(1, MOST_TERMS + 1) if count**dimensions <= MOST_TERMS)
    if not periodic:
        most = min(most, HIGHEST_DEGREE + 1)
    if modes > most:
        cause = f"this field can have at most {most} modes along `{along.label}`"
        raise scope.report.add(item.entries["modes"].place, cause, "lower `modes`, or name fewer coordinates in `of`")
    lower, upper = scope.frame.bounds[along]()
    position = named(f"{along.label}_scaled", (2 * along - lower - upper) / (upper - lower))
    if not periodic:
        variable = sympy.Dummy()
        return [(sympy.legendre_poly(n, variable).xreplace({variable: position}), n / 2) for n in range(modes)]
    waves = [(sympy.cos if n % 2 else sympy.sin, (n + 1) // 2) for n in range(1, modes)]
    return [(sympy.S.One, 0.0), *((wave(count * sympy.pi * position), count) for wave, count in waves)]
