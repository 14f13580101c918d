"""The `outputs`, `exact` and `observations` sections, which name what is reported and measured."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Set
from typing import TYPE_CHECKING

from apnn.compiler import graph
from apnn.compiler.errors import Place
from apnn.compiler.graph import Axis, Expr, Node, Unknown
from apnn.compiler.language import demands
from apnn.compiler.language.declarations import read_unknown
from apnn.compiler.language.evaluate import Evaluator
from apnn.compiler.language.initial import with_values, without_unknowns
from apnn.compiler.language.parse import is_name
from apnn.compiler.language.report import Fault, Reported, attempt, every, listed, suggest
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.language.values import Value, describe, is_scalar, labelled, scalars, shape
from apnn.compiler.model import Observations, Parameter

if TYPE_CHECKING:
    from apnn.compiler.tables import Table


def _reportable(scope: Scope) -> dict[str, Value | None]:
    """Definitions and unknowns, and each entry of them, by name. A faulty one has no value."""
    whole = {name: attempt(scope.value, name) for name in scope.named("unknown", "definition")}
    entries = {
        label: expr for name, value in whole.items() if value is not None for label, expr in labelled(name, value)
    }
    return {**entries, **whole}


def _look_up(scope: Scope, reportable: Mapping[str, Value | None], name: str, place: Place) -> Value:
    # Nothing is known of the entries of a faulty definition.
    in_faulty = reportable.get(name.partition("_")[0], 0) is None
    if name not in reportable and scope.complete and not in_faulty:
        fix = "give the expression a name under `definitions`, and use that name"
        if is_name(name):
            fix = suggest(name, reportable, fix)
        if len(names := name.replace(",", " ").split()) > 1 and set(names) <= reportable.keys():
            fix = f"write a list: [{', '.join(names)}]"
        raise scope.report.add(place, f"`{name}` is not an unknown, or a definition without arguments", fix)
    value = reportable.get(name)
    if value is None:
        raise Reported
    try:
        demands.require_closed(value, f"`{name}`")
    except Fault as fault:
        raise scope.report.add(place, fault.cause, fault.fix) from None
    return value


def read_outputs(scope: Scope, root: Item) -> dict[str, Expr]:
    if "outputs" not in root.entries:
        return _default_outputs(scope)
    reportable, items = _reportable(scope), root.entries["outputs"].elements
    values = every(lambda item: _look_up(scope, reportable, item.text, item.place), items)
    outputs: dict[str, Expr] = {}
    for item, value in zip(items, values, strict=True):
        for label, expr in labelled(item.text, value):
            if outputs.setdefault(label, expr) != expr or label in scope.named("coordinate", "parameter"):
                raise scope.report.add(item.place, f"two columns would be called `{label}`", "rename one of them")
    return outputs


def _default_outputs(scope: Scope) -> dict[str, Expr]:
    def is_macroscopic(value: Value) -> bool:
        axes = {axis for entry in scalars(value) for axis in graph.axes(entry)}
        hidden = {*demands.KINETIC_AXES, Axis.PRIMED, Axis.COLLISION}
        return bool(graph.find(Unknown, *scalars(value))) and not axes & hidden

    names = [name for name in scope.named("definition", "unknown") if is_macroscopic(scope.value(name))]
    return {
        label: expr for name in names or scope.named("unknown") for label, expr in labelled(name, scope.value(name))
    }


def measured_outputs(scope: Scope, exact: Iterable[str], observations: Observations | None) -> dict[str, Expr]:
    """A definition with an exact value, and whatever has readings, is an output whether it is listed or not."""
    labels = [label for label in exact if label not in scope.named("unknown")]
    labels += observations.columns if observations else ()
    reportable = _reportable(scope)
    return {label: reportable[label] for label in labels if label in reportable}


def read_exact(scope: Scope, root: Item) -> dict[str, Expr]:
    section = root.section("exact")
    reportable = _reportable(scope) if section else {}

    def read(name: str, item: Item) -> list[tuple[str, Item, Expr]]:
        target = _look_up(scope, reportable, name, item.key_place)
        with demands.blaming(scope, item):
            value = Evaluator(scope, item).whole()
            demands.require_closed(value, f"the exact value of `{name}`", demands.is_kinetic(*scalars(target)))
            if value != 0 and shape(value) != shape(target) and not (is_scalar(value) and is_scalar(target)):
                raise Fault(f"`{name}` is {describe(target)}, and this is {describe(value)}", "give it the same shape")
        entries = itertools.cycle(scalars(value))
        return [(label, item, next(entries)) for label, _ in labelled(name, target)]

    stated = [entry for group in every(read, section, section.values()) for entry in group]
    unknowns = scope.named("unknown")
    of_unknowns = {read_unknown(scope, name).symbol: (item, expr) for name, item, expr in stated if name in unknowns}
    values = without_unknowns(scope, of_unknowns, "exact")
    return {label: with_values(scope, item, expr, values, "exact") for label, item, expr in stated}


def read_observations(scope: Scope, root: Item, parameters: Mapping[str, Parameter]) -> Observations | None:
    if "observations" not in root.entries:
        fix = "add `observations: {file: readings.csv}`, or give the parameter a value"
        for name, parameter in parameters.items():
            if parameter.kind == "guess":
                place = scope.declarations[name].item.place
                scope.report.add(place, f"there are no readings to infer `{name}` from", fix)
        return None
    entries = root.entries["observations"].entries
    noise = attempt(demands.positive, scope, entries["noise"], "the noise") if "noise" in entries else None
    inputs = [*scope.frame.coordinates, *(each.symbol for each in parameters.values() if each.kind == "range")]
    inputs += [each for name in scope.named("random variable") for each in scalars(scope.value(name))]
    coordinates, reportable = {each.label: each for each in inputs}, _reportable(scope)
    table = _read_readings(scope, entries["file"], coordinates.keys(), reportable)

    def check(name: str) -> None:
        if name in coordinates:
            _check_inside(scope, table, coordinates[name], parameters)
        else:
            _check_readings(scope, table, name, _look_up(scope, reportable, name, table.place(column=name)))

    every(check, table.columns)
    columns = {name: tuple(values.tolist()) for name, values in table.columns.items()}
    return Observations(columns, None if noise is None else float(noise))


def _read_readings(scope: Scope, item: Item, coordinates: Set[str], outputs: Iterable[str]) -> Table:
    known = [*coordinates, *outputs]
    with demands.blaming(scope, item):
        file, whole = scope.attachments.read(item, 0, len(item.text))
        table = whole.select(optional=known)
        # Passing over a misspelt output would fit the parameters to fewer readings than were meant.
        selected = {table.place(column=name) for name in table.columns}
        for name in whole.columns:
            if (place := whole.place(column=name)) not in selected:
                cause = f"the column `{name}` is neither a coordinate nor an output"
                fix = suggest(name, known, "remove it, or define an output of that name")
                raise scope.report.add(place, cause, fix) if scope.complete else Reported
        if table.columns.keys() <= coordinates:
            raise Fault(f"`{file}` holds no readings", "add a column named after an output, and rows of values")
    return table


def _check_inside(scope: Scope, table: Table, coordinate: Node, parameters: Mapping[str, Parameter]) -> None:
    name = coordinate.label
    ranging = parameters[name].range if name in parameters else None
    lower, upper = ranging or scope.frame.ends(coordinate)
    slack = 1e-3 * (upper - lower) if math.isfinite(upper - lower) else 0  # tables round bounds such as 2π
    values = table.columns[name]
    outside = (values < lower - slack) | (values > upper + slack)
    if outside.any():
        row = int(outside.argmax())
        cause = f"{name} = {values[row]:g} is outside the domain, where {name} runs from {lower:g} to {upper:g}"
        raise scope.report.add(table.place(row, name), cause, "remove the row, or widen the range")


def _check_readings(scope: Scope, table: Table, name: str, value: Value) -> None:
    place = table.place(column=name)
    if isinstance(value, tuple):
        raise scope.report.add(place, f"`{name}` is {describe(value)}", f"name one entry, such as `{name}_0`")
    needed = [each.label for each in scope.frame.coordinates if each in graph.coordinates(value)]
    if absent := [label for label in needed if label not in table.columns]:
        cause = f"the table does not say where `{name}` was read"
        raise scope.report.add(place, cause, f"add columns for {listed(absent)}")
