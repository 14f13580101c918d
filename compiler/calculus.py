"""Differentiation on the graph: derivatives move inward until they rest on unknowns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, reduce

import sympy
from sympy import S

from apnn.compiler.gaussians import with_plain_gaussians
from apnn.compiler.graph import (
    CACHE_SIZE,
    Axis,
    Boltzmann,
    Coordinate,
    Derivative,
    EdgeFlux,
    Expr,
    Gaussian,
    Integral,
    Named,
    Node,
    Primed,
    Projection,
    Table,
    Trace,
    Unknown,
    axis_of,
    coordinates,
    leaves,
    node,
    rewriter,
)


def named(label: str, expr: Expr) -> Expr:
    """`expr` under a name, unless it is too simple to need one."""
    return expr if expr.as_coeff_Mul()[1].is_Atom or expr.is_number else node(Named(label, expr))


@lru_cache(maxsize=CACHE_SIZE)
def differentiate(expr: Expr, along: Node) -> Expr:
    """The total derivative of `expr`. Where there is a jump, it is the derivative on either side."""
    if along not in coordinates(expr):
        return S.Zero
    if isinstance(expr, Node):
        return _differentiate_node(expr, along)
    if expr.is_Add:
        return sympy.Add(*(differentiate(term, along) for term in expr.args))
    if expr.is_Mul:
        parts = expr.args
        return sympy.Add(
            *(sympy.Mul(*parts[:i], differentiate(part, along), *parts[i + 1 :]) for i, part in enumerate(parts))
        )
    if isinstance(expr, sympy.Piecewise):
        return sympy.Piecewise(*((differentiate(value, along), condition) for value, condition in expr.args))
    return sympy.Add(
        *(
            partial(expr, index) * differentiate(argument, along)
            for index, argument in enumerate(expr.args)
            if along in coordinates(argument)
        )
    )


def partial(function: Expr, index: int) -> Expr:
    """The derivative of a pointwise map by one of its arguments."""
    if isinstance(function, sympy.sign | sympy.floor | sympy.ceiling | sympy.Heaviside):
        return S.Zero
    if isinstance(function, sympy.Mod):
        return -sympy.floor(function.args[0] / function.args[1]) if index else S.One
    if function.is_Pow:
        base, exponent = function.args
        return function * sympy.log(base) if index else exponent * base ** (exponent - 1)
    return function.fdiff(index + 1)


def _differentiate_node(target: Node, along: Node) -> Expr:
    op = target.op
    kinetic = axis_of(along) in (Axis.VELOCITY, Axis.INTERNAL)
    match op:
        case Coordinate():
            return S.One
        case Unknown():
            return node(replace(op, derivatives=tuple(sorted((*op.derivatives, along), key=lambda c: c.label))))
        case Named():
            return named(f"{op.label}_{along.label}", differentiate(op.operand, along))
        case Table():
            return node(replace(op, order=op.order + 1)) * differentiate(op.operand, along)
        case Gaussian():
            return _differentiate_gaussian(op, along)
        case Boltzmann() if not kinetic:
            operand, kernel = differentiate(op.operand, along), differentiate(op.kernel, along)
            by_operand = S.Zero if operand == 0 else node(replace(op, operand=operand))
            return by_operand + (S.Zero if kernel == 0 else node(replace(op, kernel=kernel)))
        case Integral() | Primed():
            return _inside(op, along)
        case Projection() | EdgeFlux() if not kinetic:
            return _inside(op, along)
        case Trace() if along not in coordinates(op.value):
            return _inside(op, along)
        case Trace(is_reflection=True):
            return -_inside(op, along)
    return node(Derivative(target, along))


def _inside(op: Integral | Primed | Projection | Trace | EdgeFlux, along: Node) -> Expr:
    operand = differentiate(op.operand, along)
    return S.Zero if operand == 0 else node(replace(op, operand=operand))


def _differentiate_gaussian(op: Gaussian, along: Node) -> Expr:
    total = node(replace(op, temperature_order=op.temperature_order + 1)) * differentiate(op.temperature, along)
    for axis, (velocity, mean) in enumerate(zip(op.velocity, op.mean, strict=True)):
        orders = tuple(order + (index == axis) for index, order in enumerate(op.mean_orders))
        total += node(replace(op, mean_orders=orders)) * differentiate(mean - velocity, along)
    # A basis that is even in a velocity cannot hold the odd derivative, though it holds that times the velocity.
    centred = any(along == velocity and mean == 0 for velocity, mean in zip(op.velocity, op.mean, strict=True))
    return with_plain_gaussians(total) if centred and len(op.velocity) > 1 else total


def put_in(expr: Expr, functions: Mapping[Node, Expr]) -> Expr:
    """`expr` with unknown functions replaced by expressions, in their derivatives too."""
    by_label = {unknown.label: value for unknown, value in functions.items()}

    def rule(each: Node) -> Expr:
        if isinstance(each.op, Unknown) and each.label in by_label:
            return reduce(differentiate, each.op.derivatives, by_label[each.label])
        return each

    return rewriter(rule)(expr)


def derivative_of(expr: Expr, unknown: Node, *along: Node) -> Expr:
    """The coefficient with which one derivative of `unknown` stands directly in `expr`."""
    wanted = reduce(differentiate, along, unknown)
    return expr.diff(wanted) if wanted in leaves(expr) else S.Zero
