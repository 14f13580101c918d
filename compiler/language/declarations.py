"""The sections that declare names: `parameters`, `unknowns` and `definitions`."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from functools import partial

import sympy

from apnn.compiler import graph
from apnn.compiler.graph import Axis, Constant, Coordinate, Expr, Named, Node, Unknown, node
from apnn.compiler.language import demands
from apnn.compiler.language.evaluate import Evaluator
from apnn.compiler.language.fields import inferred_names
from apnn.compiler.language.parse import is_name
from apnn.compiler.language.report import Reported, attempt
from apnn.compiler.language.scope import Declaration, Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.language.values import Value, is_scalar, scalars
from apnn.compiler.model import Parameter, UnknownFunction

_SIGNATURE = re.compile(r"(\w+)\s*\((.*)\)")


def declare_parameters(scope: Scope, root: Item) -> dict[str, Parameter]:
    """The result fills as the parameters are worked out."""
    records: dict[str, Parameter] = {}
    knudsen = attempt(lambda: root.entries["scaling"].option("knudsen")) if "scaling" in root.entries else None

    def build(name: str, item: Item) -> Value:
        if isinstance(item.value, dict):
            records[name] = _free_parameter(scope, name, item, name == knudsen)
            return records[name].symbol
        with demands.blaming(scope, item):
            role, stated = f"the parameter `{name}`", Evaluator(scope, item).whole()
            fixed = [each for each in scalars(stated) if not _follows_others(each, knudsen)]
            values = [demands.exact_value(scope, each, role) for each in fixed]
        if not values or not is_scalar(stated):
            return _named(name, stated)
        (value,) = values
        symbol = node(Constant(name), positive=float(value) > 0)
        scope.arithmetic.constants[symbol] = value
        records[name] = Parameter(symbol, "fixed", float(value))
        return symbol

    for name, item in scope.section(root, "parameters").items():
        scope.declare(name, Declaration("parameter", item, partial(build, name, item)))
    return records


def _follows_others(expr: Expr, knudsen: str | None) -> bool:
    """Whether a parameter with this value is a definition in all but name, and so has no number of its own."""
    if axes := graph.axes(expr):
        return axes <= {Axis.PARAMETER, Axis.RANDOM}
    # Folding it into a number would hide its order in the Knudsen number.
    return any(op.label == knudsen for op in graph.find(Constant, expr).values())


def _free_parameter(scope: Scope, name: str, item: Item, is_knudsen: bool) -> Parameter:
    entries, log = item.entries, item.option("scale") == "log"
    if ("range" in entries) == ("guess" in entries):
        fix = "give `range` for a network input, or `guess` for a value to infer"
        raise scope.report.add(item.place, f"`{name}` needs exactly one of `range` and `guess`", fix)
    if "guess" in entries:
        log = log or is_knudsen
        read = demands.positive if log else demands.constant
        guess = float(read(scope, entries["guess"], f"the guess for `{name}`"))
        return Parameter(node(Coordinate(name, Axis.PARAMETER), positive=log), "guess", guess, log=log)
    lower, upper = map(float, demands.bounds(scope, entries["range"], name))
    if log and lower <= 0:
        fix = "raise the lower bound above 0, or write `scale: linear`"
        raise scope.report.add(entries["range"].span.place, "a logarithmic range must be positive", fix)
    middle = math.sqrt(lower) * math.sqrt(upper) if log else lower / 2 + upper / 2
    return Parameter(node(Coordinate(name, Axis.PARAMETER), positive=lower > 0), "range", middle, (lower, upper), log)


def declare_unknowns(scope: Scope, root: Item) -> None:
    given = scope.section(root, "unknowns") if "unknowns" in root.entries else {"f": root.holding("kinetic")}
    inferred = inferred_names(root)
    for name, item in given.items():
        if name not in inferred:
            scope.declare(name, Declaration("unknown", item, partial(_unknown, scope, name, item)))


def _is_kinetic(item: Item) -> bool:
    return bool(item.option("type", item.value) == "kinetic")


def _unknown(scope: Scope, name: str, item: Item) -> Node:
    frame = scope.frame
    arguments = [*frame.time, *frame.space, *(frame.kinetic if _is_kinetic(item) else ())]
    for other in scope.named("random variable") + scope.named("parameter"):
        declared = scope.declarations[other]
        with suppress(Reported):
            if declared.role != "parameter" or "range" in declared.item.entries:
                arguments += scalars(scope.value(other))
    return node(Unknown(name, tuple(arguments)))


def read_unknown(scope: Scope, name: str) -> UnknownFunction:
    item, symbol = scope.declarations[name].item, scope.value(name)
    assert isinstance(symbol, Node)
    return UnknownFunction(symbol, _is_kinetic(item), item.option("positive", False))


def declare_definitions(scope: Scope, root: Item) -> None:
    for key, item in scope.section(root, "definitions").items():
        name, arguments = key, None
        if signature := _SIGNATURE.fullmatch(key):
            name = signature[1]
            arguments = tuple(each.strip() for each in signature[2].split(",")) if signature[2].strip() else ()
            if not all(map(is_name, arguments)) or len(set(arguments)) < len(arguments):
                fix = "write, say, gauss(m, T)"
                scope.report.add(item.key_place, f"the arguments of `{name}` must be different names", fix)
                scope.complete = False
                continue
        scope.declare(name, Declaration("definition", item, partial(_definition, scope, name, item), arguments))


def _definition(scope: Scope, name: str, item: Item) -> Value:
    return _named(name, Evaluator(scope, item).whole())


def _named(label: str, value: Value) -> Value:
    if isinstance(value, tuple):
        return tuple(_named(f"{label}_{index}", part) for index, part in enumerate(value))
    return value if isinstance(value, Node) or not graph.leaves(value) else node(Named(label, value))


def check_declarations(scope: Scope) -> None:
    """Work out every name, used or not. A definition with arguments can be checked only for its syntax and names."""
    for name, declaration in scope.declarations.items():
        if declaration.arguments is None:
            attempt(scope.value, name)
            continue
        placeholders = dict.fromkeys(declaration.arguments, sympy.S.One)
        for _, item in declaration.item.walk():
            if not isinstance(item.content, list):
                attempt(Evaluator(scope, item, placeholders).tree)
