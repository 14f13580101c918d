"""Finds a temperature that turns negative somewhere in the domain, by trying it at sample points."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping

import sympy

from apnn.compiler import graph
from apnn.compiler.graph import Expr, Gaussian, Named, Node
from apnn.compiler.language.report import Fault
from apnn.compiler.language.scalars import extent
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.values import holds

_SAMPLES = 400
_LARGEST_EXPRESSION = 200
_FUNCTIONS: dict[object, Callable[..., float]] = {
    sympy.Add: lambda *terms: sum(terms),
    sympy.Mul: lambda *factors: math.prod(factors),
    sympy.Pow: math.pow,
    sympy.Abs: abs,
    sympy.Min: min,
    sympy.Max: max,
    sympy.sign: lambda value: (value > 0) - (value < 0),
    **{getattr(sympy, name): getattr(math, name) for name in ("sin", "cos", "tanh", "cosh", "atan", "exp", "log")},
}


def maxwellian_temperatures(expr: Expr) -> Iterator[Expr]:
    """The temperatures of the Maxwellians in `expr`, unless `where` may confine them to part of the domain."""
    if not holds(expr, sympy.Piecewise):
        yield from (op.temperature for op in graph.find(Gaussian, expr).values())


def require_positive(scope: Scope, temperature: Expr, fixed: Mapping[Node, float]) -> None:
    """A temperature that depends on more than bounded coordinates and common functions passes untried."""
    free = sorted(graph.coordinates(temperature) - fixed.keys(), key=str)
    if not scope.frame.bounds.keys() >= set(free) or extent(temperature)[0] > _LARGEST_EXPRESSION:
        return
    count = round(_SAMPLES ** (1 / len(free))) if free else 1
    ranges = [tuple(map(float, scope.frame.bounds[each]())) for each in free]
    grids = [[lower + (upper - lower) * (step + 0.5) / count for step in range(count)] for lower, upper in ranges]
    scope.spend(_SAMPLES)
    try:
        evaluate = _function(scope, temperature)
        points = ({**fixed, **dict(zip(free, point, strict=True))} for point in itertools.product(*grids))
        coldest = min(points, key=evaluate)
    except (KeyError, ValueError, OverflowError):
        return
    if evaluate(coldest) <= 0:
        where = ", ".join(f"{each.label} = {value:.3g}" for each, value in coldest.items())
        cause = f"a temperature must be positive, and this one is {evaluate(coldest):.3g} at {where}"
        raise Fault(cause, "raise its mean, or lower its amplitude")


def _function(scope: Scope, expr: Expr) -> Callable[[Mapping[Node, float]], float]:
    number = scope.arithmetic.estimate(expr)
    if number is not None:
        return lambda _: number
    if isinstance(expr, Node):
        return _function(scope, expr.op.operand) if isinstance(expr.op, Named) else lambda point: point[expr]
    apply, arguments = _FUNCTIONS[expr.func], [_function(scope, argument) for argument in expr.args]
    return lambda point: apply(*(argument(point) for argument in arguments))
