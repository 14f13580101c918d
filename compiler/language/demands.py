"""Reading an item as what its section demands: a constant, a range, or an expression of certain coordinates."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager

import sympy

from apnn.compiler import graph
from apnn.compiler.graph import Axis, Expr, Unknown
from apnn.compiler.language.evaluate import Evaluator
from apnn.compiler.language.report import Fault, every, listed
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.language.values import Value, as_scalar, scalars

KINETIC_AXES = frozenset({Axis.VELOCITY, Axis.INTERNAL})


def blaming(scope: Scope, item: Item) -> AbstractContextManager[None]:
    return Evaluator(scope, item).blaming(None)


def is_kinetic(*exprs: Expr) -> bool:
    return any(graph.axes(expr) & KINETIC_AXES for expr in exprs)


def require_closed(value: Value, role: str, kinetic: bool = True) -> None:
    """Refuse what only an integral, a kernel or a bound may hold."""
    for expr in scalars(value):
        if Axis.PRIMED in graph.axes(expr):
            raise Fault(f"{role} holds a primed name outside an integral", "put it inside integral(…) or average(…)")
        if Axis.COLLISION in graph.axes(expr):
            cause = f"{role} holds `relative_speed` or `cos_theta` outside a collision kernel"
            raise Fault(cause, "use them only in the B of linearized_boltzmann(h, B)")
        if not kinetic and is_kinetic(expr):
            names = sorted(each.label for each in graph.coordinates(expr) if is_kinetic(each))
            raise Fault(f"{role} cannot depend on {listed(names)}", "remove that, or integrate over it")
        if expr in (sympy.oo, -sympy.oo):
            raise Fault(f"{role} is infinite", "`inf` serves only as a bound")


def function(scope: Scope, item: Item, role: str, kinetic: bool = True) -> Expr:
    """A scalar function of the coordinates."""
    with blaming(scope, item):
        expr = as_scalar(Evaluator(scope, item).whole(), role)
        require_closed(expr, role, kinetic)
        return expr


def exact_value(scope: Scope, expr: Expr, role: str, infinite: bool = False) -> Expr:
    """The number that `expr` is, with the fixed parameters' values put in."""
    number = scope.arithmetic.estimate(expr)
    if number is None:
        names = sorted(each.label for each in graph.find(Unknown, expr) or graph.coordinates(expr))
        cause = f"{role} must be a constant" + (f", and this depends on {listed(names)}" if names else "")
        raise Fault(cause, "use numbers and fixed parameters; what varies belongs under `definitions`")
    if math.isinf(number) and not infinite:
        raise Fault(f"{role} must be finite", "give a number")
    return scope.arithmetic.exact(expr)


def constant(scope: Scope, item: Item, role: str, infinite: bool = False) -> Expr:
    with blaming(scope, item):
        return exact_value(scope, as_scalar(Evaluator(scope, item).whole(), role), role, infinite)


def positive(scope: Scope, item: Item, role: str) -> Expr:
    value = constant(scope, item, role)
    if float(value) <= 0:
        raise scope.report.add(item.place, f"{role} must be positive, and is {float(value):g}", "give a value above 0")
    return value


def bounds(scope: Scope, item: Item, name: str, infinite: bool = False) -> tuple[Expr, Expr]:
    if item.value == "real":
        if not infinite:
            raise scope.report.add(item.place, f"the range of `{name}` must be finite", "write [lower, upper]")
        return -sympy.oo, sympy.oo
    lower, upper = every(lambda bound: constant(scope, bound, f"a bound of `{name}`", infinite), item.elements)
    if float(lower) >= float(upper):
        state = "empty" if float(lower) == float(upper) else "reversed"
        cause = f"the range of `{name}` is {state}: it runs from {float(lower):g} to {float(upper):g}"
        raise scope.report.add(item.span.place, cause, "write [lower, upper], with the lower bound below the upper")
    return lower, upper
