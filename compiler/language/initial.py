"""The `initial` section."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from apnn.compiler import graph
from apnn.compiler.graph import Expr, Node, Trace, Unknown, node
from apnn.compiler.language import demands
from apnn.compiler.language.declarations import read_unknown
from apnn.compiler.language.differential import derivative_orders
from apnn.compiler.language.report import Fault, Reported, every, suggest
from apnn.compiler.language.scalars import put_in
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.temperatures import maxwellian_temperatures, require_positive
from apnn.compiler.language.tree import Item


def read_initial(scope: Scope, root: Item) -> dict[Node, Expr]:
    def read(name: str, item: Item) -> tuple[Node, tuple[Item, Expr]]:
        if name not in scope.named("unknown"):
            if not scope.complete:
                raise Reported
            first = next(iter(scope.named("unknown")), "f")
            fix = suggest(
                name, scope.named("unknown"), f"state the unknown alone, as in `{first}: maxwellian(1, 0, 1)`"
            )
            raise scope.report.add(item.key_place, f"`{name}` is not an unknown, so it takes no initial value", fix)
        unknown = read_unknown(scope, name)
        expr = demands.function(scope, item, f"the initial value of `{name}`", unknown.kinetic)
        if any(order for time in scope.frame.time for order in derivative_orders(time, expr).values()):
            raise scope.report.add(item.place, "an initial value cannot hold a time derivative", "write it out")
        return unknown.symbol, (item, expr)

    section = root.section("initial")
    stated = dict(every(read, section, section.values()))
    values = without_unknowns(scope, stated, "initial")
    for symbol, expr in values.items():
        with demands.blaming(scope, stated[symbol][0]):
            values[symbol] = scope.arithmetic.checked(_at_start(scope, expr))
            for temperature in maxwellian_temperatures(values[symbol]):
                require_positive(scope, temperature, {})
    return values


def without_unknowns(scope: Scope, stated: Mapping[Node, tuple[Item, Expr]], section: str) -> dict[Node, Expr]:
    """The stated values of unknowns, each with those of the others put in."""
    needs = {symbol: graph.find(Unknown, expr).keys() & stated.keys() for symbol, (_, expr) in stated.items()}
    try:
        order = list(TopologicalSorter({key: sorted(each, key=str) for key, each in needs.items()}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"the {section} value of `{cycle[0].label}` depends on itself: {' → '.join(n.label for n in cycle)}"
        fix = "write it in terms of the coordinates; a definition such as integral(f) holds the unknown too"
        raise scope.report.add(stated[cycle[0]][0].place, cause, fix) from None
    values: dict[Node, Expr] = {}
    for symbol in order:
        item, expr = stated[symbol]
        values[symbol] = with_values(scope, item, expr, values, section)
    return {symbol: values[symbol] for symbol in stated}


def with_values(scope: Scope, item: Item, expr: Expr, values: Mapping[Node, Expr], section: str) -> Expr:
    with demands.blaming(scope, item):
        for other in graph.find(Unknown, expr):
            if other not in values:
                fix = f"give `{other.label}` one under `{section}`, or write this without it"
                raise Fault(f"this uses `{other.label}`, which has no {section} value", fix)
        return scope.arithmetic.checked(put_in(expr, values))


def _at_start(scope: Scope, expr: Expr) -> Expr:
    for time in graph.coordinates(expr) & set(scope.frame.time):
        start = scope.frame.bounds[time]()[0]
        operators = [each.op for each in graph.descendants(expr)]
        acts_in_time = any(time in op.bound() or getattr(op, "along", None) == time for op in operators)
        return node(Trace(expr, time, start)) if acts_in_time else put_in(expr, {time: start})
    return expr


def check_initial_given(scope: Scope, root: Item, equation_sides: list[Expr]) -> None:
    """Each unknown that evolves needs a starting point."""
    given = root.section("initial")
    if not given.keys() <= set(scope.named("unknown")):
        return
    for time in scope.frame.time:
        orders = derivative_orders(time, *equation_sides)
        if not any(orders.values()):
            fix = f"add d{time.label}(…), or remove `time` from `domain` for a steady problem"
            scope.report.add(root.entries["equation"].key_place, "no equation has a time derivative", fix)
        for unknown, order in orders.items():
            name = unknown.label
            if order > 1:
                fix = "write a first-order system, with the time derivative as another unknown"
                scope.report.add(root.entries["equation"].key_place, f"`{name}` has a second time derivative", fix)
            elif order and name not in given:
                place = root.entries.get("initial", root.entries["equation"]).key_place
                scope.report.add(place, f"`{name}` has no initial value", f"add `{name}: …` under `initial`")
