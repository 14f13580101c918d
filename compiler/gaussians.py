"""A `Gaussian` node in elementary terms: its logarithm, its derivatives and its moments."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import sympy

from apnn.compiler.graph import Expr, Gaussian, Node, node, rewriter, squared_norm


def log_density(op: Gaussian, power: Expr) -> Expr:
    """The logarithm of a `power` of a plain Maxwellian."""
    distance = squared_norm(v - u for v, u in zip(op.velocity, op.mean, strict=True))
    normalisation = sympy.Rational(len(op.velocity), 2) * sympy.log(2 * sympy.pi * op.temperature)
    return -power * distance / (2 * op.temperature) - power * normalisation


def with_plain_gaussians(expr: Expr) -> Expr:
    """`expr` with no differentiated `Gaussian` node left: ∂M/∂u becomes (v − u) M/T."""
    return rewriter(_plain)(expr)


def _plain(target: Node) -> Expr:
    op = target.op
    if not isinstance(op, Gaussian) or op.is_plain:
        return target
    general, steps, values = _in_symbols(op)
    logarithm, polynomial = log_density(general, sympy.S.One), sympy.S.One
    for symbol in steps:
        polynomial = polynomial.diff(symbol) + polynomial * logarithm.diff(symbol)
    return polynomial.xreplace(values) * node(replace(op, mean_orders=(0,) * len(op.mean), temperature_order=0))


def maxwellian_moment(powers: Sequence[int], op: Gaussian) -> Expr:
    """The integral of the monomial with these `powers`, times the Gaussian."""
    general, steps, values = _in_symbols(op)
    moment = sympy.Mul(*(normal_moment(n, u, general.temperature) for n, u in zip(powers, general.mean, strict=True)))
    for symbol in steps:
        moment = moment.diff(symbol)
    return moment.xreplace(values)


def normal_moment(power: int, mean: Expr, variance: Expr) -> Expr:
    terms = (
        math.comb(power, 2 * n) * sympy.factorial2(2 * n - 1) * mean ** (power - 2 * n) * variance**n
        for n in range(power // 2 + 1)
    )
    return sympy.Add(*terms)


def _in_symbols(op: Gaussian) -> tuple[Gaussian, list[Expr], dict[Expr, Expr]]:
    """`op` with symbols for its mean and temperature; those that it is differentiated by, in turn; and their values."""
    symbols = (*sympy.symbols(f"u:{len(op.mean)}"), sympy.Symbol("T"))
    orders = (*op.mean_orders, op.temperature_order)
    steps = [symbol for symbol, order in zip(symbols, orders, strict=True) for _ in range(order)]
    values = dict(zip(symbols, (*op.mean, op.temperature), strict=True))
    return replace(op, mean=symbols[:-1], temperature=symbols[-1]), steps, values
