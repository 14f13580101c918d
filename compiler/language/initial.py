"""The `initial` section."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from apnn.compiler import graph
from apnn.compiler.graph import Expr, Node, Trace, Unknown, node
from apnn.compiler.language import demands
from apnn.compiler.language.arithmetic import replaced
from apnn.compiler.language.declarations import read_unknown
from apnn.compiler.language.differential import derivative_orders
from apnn.compiler.language.report import Fault, Reported, every, suggest
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.tree import Item


def read_initial(scope: Scope, root: Item) -> dict[Node, Expr]:
    unknowns = scope.named("unknown")

    def read(name: str, item: Item) -> tuple[Node, tuple[Item, Expr]]:
        if name not in unknowns:
            if not scope.complete:
                raise Reported
            example = f"{next(iter(unknowns), 'f')}: maxwellian(1, 0, 1)"
            fix = suggest(name, unknowns, f"state the unknown alone, as in `{example}`")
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
        return scope.arithmetic.checked(replaced(expr, values))


def _at_start(scope: Scope, expr: Expr) -> Expr:
    if not scope.frame.time or (time := scope.frame.time[0]) not in graph.coordinates(expr):
        return expr
    start = scope.frame.bounds[time]()[0]
    operators = [each.op for each in graph.descendants(expr)]
    acts_in_time = any(time in op.bound() or getattr(op, "along", None) == time for op in operators)
    return node(Trace(expr, time, start)) if acts_in_time else replaced(expr, {time: start})


def check_initial_given(scope: Scope, root: Item, equation_sides: list[Expr]) -> None:
    """Each unknown that evolves needs a starting point."""
    given, equation = root.section("initial"), root.entries["equation"]
    if not given.keys() <= set(scope.named("unknown")):
        return
    for time in scope.frame.time:
        orders = derivative_orders(time, *equation_sides)
        if not any(orders.values()):
            fix = f"add d{time.label}(…), or remove `time` from `domain` for a steady problem"
            scope.report.add(equation.key_place, "no equation has a time derivative", fix)
        for unknown, order in orders.items():
            name = unknown.label
            if order > 1:
                fix = "write a first-order system, with the time derivative as another unknown"
                scope.report.add(equation.key_place, f"`{name}` has a second time derivative", fix)
            elif order and name not in given:
                place = root.entries.get("initial", equation).key_place
                scope.report.add(place, f"`{name}` has no initial value", f"add `{name}: …` under `initial`")
