"""Rearranges expressions, without changing their value, so that their code reads well and does little."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

import sympy
from sympy import S

from apnn.compiler.emission.lower import (
    Apply,
    AtNodes,
    Combine,
    GroupNodes,
    Marginal,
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
from apnn.compiler.separation import is_kinetic, is_static, split_product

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
    if isinstance(op, Marginal):
        return WIDE if op.kinetic else POINTWISE
    wide = isinstance(op, Apply | AtNodes | Combine | GroupNodes | Project | ProjectProduct)
    return WIDE if wide or is_kinetic(expr) else POINTWISE


def in_reading_order(terms: Iterable[Expr]) -> list[Expr]:
    """As on paper: a constant, the time derivative, transport, and the rest, led by a term that is not subtracted."""
    ordered = sorted(terms, key=_term_order)
    first = next((index for index, term in enumerate(ordered) if not term.could_extract_minus_sign()), 0)
    return [ordered.pop(first), *ordered]


def _term_order(term: Expr) -> tuple[int, bool]:
    along = {axis_of(each) for op in find(Unknown, term).values() for each in op.derivatives}
    subtracted = bool(term.could_extract_minus_sign())
    return (1 if Axis.TIME in along else 2 if along else 3 if width(term) or subtracted else 0), subtracted


def signed_powers(product: Expr) -> tuple[str, list[tuple[Expr, Expr]]]:
    """The minus sign of `product`, if it has one, and the (base, exponent) of each of its factors."""
    number, rest = product.as_coeff_Mul()
    # SymPy would multiply a number into a sum.
    powers = [*_with_two_pi(abs(number)), (rest, S.One)] if rest.is_Add else _with_two_pi(rest * abs(number))
    return "-" if number < 0 else "", powers


def _with_two_pi(product: Expr) -> list[tuple[Expr, Expr]]:
    """2^(1/4)/(2 π^(3/4)) becomes (2π)^(−3/4), which SymPy always pulls apart."""
    exponent = S(product.as_powers_dict().get(sympy.pi, 0))
    if exponent.is_Rational and not exponent.is_Integer:
        rest = product / (2 * sympy.pi) ** exponent
        if sympy.count_ops(rest) + 1 < sympy.count_ops(product):
            return [*_powers(rest), (2 * sympy.pi, exponent)]
    return _powers(product)


def _powers(product: Expr) -> list[tuple[Expr, Expr]]:
    parts = [part for part in sympy.Mul.make_args(product) if part != 1]
    return [(part.base, part.exp) if part.is_Pow and part.exp.is_Number else (part, S.One) for part in parts]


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
        rest, scale = split_product(op.operand, width)
        return scale * node(type(op)(op.operator, rest))
    if not (expr.is_Add or expr.is_Mul) or not width(expr):
        return expr
    parts = [gathered(part) for part in expr.args]
    if expr.is_Mul:
        return sympy.Mul(*parts)
    by_scale: dict[Expr, list[Expr]] = defaultdict(list)
    for term in parts:
        by_scale[split_product(term, width)[1].as_coeff_Mul()[1]].append(term)
    return sympy.Add(*(_with_common_factor(scale, terms) for scale, terms in by_scale.items()))


def _with_common_factor(scale: Expr, terms: list[Expr]) -> Expr:
    numbers = {term.as_coeff_Mul()[0] for term in terms}
    common = scale * numbers.pop() if len(numbers) == 1 and scale != 1 else scale
    return common * sympy.Add(*(term / common for term in terms))
