"""Readable forms of a Maxwellian: of its derivatives, and of the number that normalises it."""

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


def powers_of_two_pi(product: Expr) -> list[tuple[Expr, Expr]]:
    """The (base, exponent) of each factor, with 2^(1/4)/(2 π^(3/4)) as (2π)^(−3/4), which SymPy always pulls apart."""
    exponent = sympy.S(product.as_powers_dict().get(sympy.pi, 0))
    if exponent.is_Rational and not exponent.is_Integer:
        rest = product / (2 * sympy.pi) ** exponent
        if sympy.count_ops(rest) + 1 < sympy.count_ops(product):
            return [*_powers(rest), (2 * sympy.pi, exponent)]
    return _powers(product)


def _powers(product: Expr) -> list[tuple[Expr, Expr]]:
    parts = [part for part in sympy.Mul.make_args(product) if part != 1]
    return [(part.base, part.exp) if part.is_Pow and part.exp.is_Number else (part, sympy.S.One) for part in parts]
