"""Moments over part of the velocities, such as a half-range flux, whose jump or kink a Gauss rule would miss."""

from __future__ import annotations

from dataclasses import replace

import sympy

from apnn.compiler.analysis.data import is_smooth_in_velocity
from apnn.compiler.graph import Constant, Expr, Integral, Node, Resolved, coordinates, leaves, node, rewriter
from apnn.compiler.model import Model
from apnn.compiler.separation import join, separate


def with_resolved_jumps(model: Model, expr: Expr, data: bool = False) -> Expr:
    """`expr`, in normal form, with the rough functions of one coordinate in its velocity integrals marked."""

    def rule(each: Node) -> Expr:
        if not isinstance(op := each.op, Integral) or op.over != model.kinetic_coordinates:
            return each
        return node(replace(op, operand=_marked(model, op.operand, data)))

    return rewriter(rule)(expr)


def resolved_data(model: Model, expr: Expr) -> Expr:
    """The same for data, which a basis also projects. Values at its nodes would misplace a jump by half a spacing."""
    if is_smooth_in_velocity([expr]):
        return expr
    terms = separate(with_resolved_jumps(model, expr, True), model.velocity.components)
    return join({_marked(model, factor, True): coefficient for factor, coefficient in terms.items()})


def _marked(model: Model, product: Expr, data: bool) -> Expr:
    def is_rough(part: Expr, along: Node) -> bool:
        plain = all(leaf == along or isinstance(leaf.op, Constant) for leaf in leaves(part))
        return plain and along in coordinates(part) and not is_smooth_in_velocity([part])

    parts = list(sympy.Mul.make_args(product))
    for along in (interval.coordinate for interval in (*model.velocity.intervals, *model.internal)):
        if rough := [part for part in parts if is_rough(part, along)]:
            parts = [part for part in parts if part not in rough] + [node(Resolved(sympy.Mul(*rough), along, data))]
    return sympy.Mul(*parts)
