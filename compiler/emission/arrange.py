"""Rearranges expressions, without changing their value, so that their code reads well and does little."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

import sympy
from sympy import S

from apnn.compiler.emission.lower import (
    Apply,
    AtNodes,
    Combine,
    GroupNodes,
    Moment,
    Project,
    ProjectProduct,
    Quadrature,
)
from apnn.compiler.graph import (
    CACHE_SIZE,
    Axis,
    Constant,
    Expr,
    Integral,
    Named,
    Node,
    Table,
    Unknown,
    axis_of,
    find,
    leaves,
    map_operands,
    node,
    substitute,
)
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_kinetic, is_static

FLOAT, POINTWISE, WIDE = range(3)


@lru_cache(maxsize=CACHE_SIZE)
def width(expr: Expr) -> int:
    """What the code for `expr` gives: a float, one number a point, or one for each velocity node or function too."""
    if not isinstance(expr, Node):
        return max(map(width, leaves(expr)), default=FLOAT)
    op = expr.op
    if isinstance(op, Named | Table):
        return width(op.operand)
    if isinstance(op, Constant) or (isinstance(op, Integral) and is_static(expr) and not is_kinetic(expr)):
        return FLOAT
    if isinstance(op, Moment | Quadrature):
        return POINTWISE
    wide = isinstance(op, Apply | AtNodes | Combine | GroupNodes | Project | ProjectProduct)
    return WIDE if wide or is_kinetic(expr) else POINTWISE


def term_order(term: Expr) -> tuple[int, bool]:
    """As on paper: a constant, the time derivative, transport, and the rest, with what is subtracted last."""
    along = {axis_of(each) for op in find(Unknown, term).values() for each in op.derivatives}
    subtracted = bool(term.could_extract_minus_sign())
    return (1 if Axis.TIME in along else 2 if along else 3 if width(term) or subtracted else 0), subtracted


def naming_moments(model: Model) -> Callable[[Expr], Expr]:
    """A function that gives the integrals which the user defined, such as `rho`, their names back."""
    normalise = Normaliser(model)
    names: dict[Node, Expr] = {}
    for label, value in model.definitions.items():
        if find(Unknown, value) and not is_kinetic(value):
            number, moment = normalise(value).as_coeff_Mul()
            if isinstance(moment, Node) and isinstance(moment.op, Integral):
                names.setdefault(moment, node(Named(label, number * moment)) / number)
    return lambda expr: substitute(expr, names)


@lru_cache(maxsize=CACHE_SIZE)
def gathered(expr: Expr) -> Expr:
    """A lowered expression with the parameters that several terms share taken out: ε a + L(ε b) → ε (a + L(b))."""
    if isinstance(expr, Node):
        target = map_operands(expr, gathered)
        if not isinstance(op := target.op, Apply | Moment):
            return target
        scale, rest = _split_floats(op.operand)
        return scale * node(type(op)(op.operator, rest))
    if not (expr.is_Add or expr.is_Mul) or not width(expr):
        return expr
    parts = [gathered(part) for part in expr.args]
    if expr.is_Mul:
        return sympy.Mul(*parts)
    by_scale: dict[Expr, list[Expr]] = defaultdict(list)
    for term in parts:
        by_scale[_split_floats(term)[0].as_coeff_Mul()[1]].append(term)
    return sympy.Add(*(_with_common_factor(scale, terms) for scale, terms in by_scale.items()))


def _with_common_factor(scale: Expr, terms: list[Expr]) -> Expr:
    numbers = {term.as_coeff_Mul()[0] for term in terms}
    common = scale * numbers.pop() if len(numbers) == 1 and scale != 1 else scale
    return common * sympy.Add(*(term / common for term in terms))


def _split_floats(product: Expr) -> tuple[Expr, Expr]:
    parts = sympy.Mul.make_args(product)
    return sympy.Mul(*(p for p in parts if not width(p))), sympy.Mul(*(p for p in parts if width(p)), S.One)
