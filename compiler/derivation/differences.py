"""Exact divided differences, which cancel the stiff part of a collision term without dividing rounding errors by ε.

For F(δ) = exp(a + δ b), `divided_difference` gives exp(a) · expm1(δ b)/δ, which is (F(δ) − F(0))/δ to full
precision however small δ is. For a polynomial in δ no division is left at all.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import sympy
from sympy import S
from sympy.codegen.cfunctions import expm1, log1p

from apnn.compiler.calculus import named, partial
from apnn.compiler.graph import (
    Boltzmann,
    EdgeFlux,
    Expr,
    Gaussian,
    Integral,
    Named,
    Node,
    Primed,
    Trace,
    descendants,
    node,
    rewriter,
)
from apnn.compiler.separation import written_out

SMALL_STEP = sympy.Rational(1, 1000)  # below it the slope at the midpoint is better than a difference


def _branches(expr: Expr) -> list[tuple[Expr, Expr]]:
    """The values that a function with cases chooses from, each with the condition under which it does."""
    if isinstance(expr, sympy.Abs):
        return [(expr.args[0], expr.args[0] >= 0), (-expr.args[0], expr.args[0] < 0)]
    if isinstance(expr, sympy.Max | sympy.Min):
        beats = sympy.Ge if isinstance(expr, sympy.Max) else sympy.Le
        return [(value, sympy.And(*(beats(value, other) for other in expr.args))) for value in expr.args]
    cases = expr.args if isinstance(expr, sympy.Piecewise) else ()
    return [(case.expr, sympy.And(case.cond, *(~other.cond for other in cases[:i]))) for i, case in enumerate(cases)]


def divided_difference(expr: Expr, delta: Node) -> Expr:
    """(expr − expr at δ = 0)/δ."""

    def vanish(each: Node) -> Expr:
        if isinstance(each.op, Named):
            return named(f"{each.label}_eq", each.op.operand) if each not in unchanged else each
        return S.Zero if each == delta else each

    unchanged = {each for each in descendants(expr) if delta not in descendants(each)}
    at_zero = rewriter(vanish)

    @cache
    def slope(part: Expr) -> Expr:
        if delta not in descendants(part):
            return S.Zero
        if isinstance(part, Node):
            return node_slope(part)
        if part.is_Add:
            return sympy.Add(*map(slope, part.args))
        if part.is_Mul:
            first, rest = part.as_two_terms()
            return slope(first) * rest + at_zero(first) * slope(rest)
        if isinstance(part, sympy.exp):
            return at_zero(part) * expm1(delta * slope(part.exp)) / delta
        if isinstance(part, sympy.log):
            return log1p(delta * slope(part.args[0]) / at_zero(part.args[0])) / delta
        if part.is_Pow:
            return power_slope(*part.args)
        naive = (part - at_zero(part)) / delta
        if branches := _branches(part):
            # The difference is left only where δ is large enough to lead from one branch to another.
            staying = [(slope(value), sympy.And(chosen, at_zero(chosen))) for value, chosen in branches]
            return sympy.Piecewise(*staying, (naive, True))
        if len(part.args) > 1:
            return naive
        step = slope(part.args[0])
        midpoint = partial(part.func(at_zero(part.args[0]) + delta * step / 2), 0) * step
        return sympy.Piecewise((midpoint, abs(delta * step) < SMALL_STEP), (naive, True))

    def power_slope(base: Expr, exponent: Expr) -> Expr:
        start = at_zero(base)
        if exponent.is_Integer:
            count = abs(int(exponent))
            rising = slope(base) * sympy.Add(*(base**k * start ** (count - 1 - k) for k in range(count)))
            return rising if exponent > 0 else -rising / (base * start) ** count
        return at_zero(base**exponent) * expm1(delta * slope(exponent * sympy.log(base))) / delta

    def node_slope(target: Node) -> Expr:
        op = target.op
        match op:
            case Named():
                return named(f"{op.label}_slope", slope(op.operand))
            case Integral() | Primed() | Boltzmann() | EdgeFlux() | Trace():
                return node(replace(op, operand=slope(op.operand)))
            case Gaussian():
                return slope(written_out(target))
        return S.One if target == delta else (target - at_zero(target)) / delta

    return slope(expr)
