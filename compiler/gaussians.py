"""Derivatives of a Maxwellian as a polynomial times the Maxwellian itself."""

from __future__ import annotations

from dataclasses import replace

import sympy

from apnn.compiler.graph import Expr, Gaussian, Node, node, rewriter


def with_plain_gaussians(expr: Expr) -> Expr:
    """`expr` with no differentiated `Gaussian` node left: ∂M/∂u becomes (v − u) M/T."""
    return rewriter(_plain)(expr)


def _plain(target: Node) -> Expr:
    op = target.op
    if not isinstance(op, Gaussian) or not (op.temperature_order or any(op.mean_orders)):
        return target
    count = len(op.velocity)
    mean, temperature = sympy.symbols(f"u:{count}"), sympy.Symbol("T")
    distance = sympy.Add(*((v - u) ** 2 for v, u in zip(op.velocity, mean, strict=True)))
    logarithm = -distance / (2 * temperature) - count * sympy.log(temperature) / 2
    polynomial = sympy.S.One
    for symbol, order in zip((*mean, temperature), (*op.mean_orders, op.temperature_order), strict=True):
        for _ in range(order):
            polynomial = polynomial.diff(symbol) + polynomial * logarithm.diff(symbol)
    given = {temperature: op.temperature, **dict(zip(mean, op.mean, strict=True))}
    return polynomial.xreplace(given) * node(replace(op, mean_orders=(0,) * count, temperature_order=0))
