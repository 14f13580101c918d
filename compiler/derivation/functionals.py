"""Integrals over time or space and `at(…)`, which need the solution at other points than their own.

Each becomes a function of its own that a solver supplies, as it supplies an unknown, from a pointwise integrand:

    rho − average(rho, x)   →   rho − functional_0/L,   with the integrand rho, over x
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import sympy
from sympy import S

from apnn.compiler.analysis.numeric import Evaluator
from apnn.compiler.analysis.probe import constants
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.decimals import exact
from apnn.compiler.errors import Place, refusal
from apnn.compiler.graph import (
    Axis,
    Expr,
    Integral,
    Named,
    Node,
    Trace,
    Unit,
    Unknown,
    axis_of,
    coordinates,
    descendants,
    find,
    leaves,
    map_operands,
    node,
    substitute,
)
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_kinetic, is_static


@dataclass(frozen=True)
class Reduction:
    """`integrand`, integrated `over` some coordinates, with others fixed `at` a value."""

    integrand: Expr
    over: tuple[Node, ...]
    at: tuple[tuple[Node, float], ...]


def _is_functional(each: Node) -> bool:
    if isinstance(each.op, Trace):
        return not each.op.is_reflection
    over = each.op.over if isinstance(each.op, Integral) else ()
    return any(axis_of(along) in (Axis.TIME, Axis.SPACE) for along in over)


def summed_out(model: Model, expr: Expr) -> tuple[Node, ...]:
    """The velocity and internal coordinates that marginals have taken from `expr`, if it is a function of others."""
    over = {each for op in find(Integral, expr).values() if model.is_marginal(op) for each in op.over}
    return tuple(each for each in model.kinetic_coordinates if is_kinetic(expr) and each in over - coordinates(expr))


def with_unit(expr: Expr, over: tuple[Node, ...]) -> Expr:
    """A function that the basis holds, and whose integral `over` those coordinates is `expr`."""
    return expr * node(Unit(over)) if over else expr


class Functionals:
    """Collects the functionals of one model in `found`, by name. `rewrite` takes an expression to the variables."""

    def __init__(self, model: Model, rewrite: Callable[[Expr], Expr], fresh: Callable[[str], str]) -> None:
        self.model, self._rewrite, self._fresh = model, rewrite, fresh
        self._normalise = Normaliser(model)
        self.found: dict[str, Reduction] = {}

    def local(self, expr: Expr, place: Place) -> Expr:
        """`expr` in the variables, with an unknown in the place of each functional."""
        return self._rewrite(self._hoisted(self._normalise(expr), place))

    def condition(self, residual: Expr, place: Place) -> Expr:
        """The same for the residual of a condition, which is one number at each time."""
        local = self.local(residual, place)
        space = {each.coordinate for each in self.model.space}
        own = [self.found.get(op.label) for op in find(Unknown, local).values()]
        if not own or is_kinetic(local) or coordinates(local) & space or None in own:
            cause = "a condition must reduce the unknowns to a number, by integrals or `at` in every space coordinate"
            raise refusal(place, cause, "write, say, `average(rho, x) = 1` or `at(phi, x, 0) = 0`")
        for each in filter(None, own):
            nested = any(op.label in self.found for op in find(Unknown, each.integrand).values())
            if nested or is_kinetic(each.integrand) or not {*each.over, *dict(each.at)} <= space:
                feature = "a condition that nests integrals over space, or reduces time or a function of velocity,"
                raise refusal(place, f"{feature} is not supported yet", "integrate a moment or a field over space once")
        return local

    def _hoisted(self, expr: Expr, place: Place) -> Expr:
        def inside(part: Expr) -> Expr:
            return self._hoisted(part, place)

        holders = (leaf for leaf in leaves(expr) if any(map(_is_functional, descendants(leaf))))
        return expr.xreplace(
            {leaf: self._named(leaf, place) if _is_functional(leaf) else map_operands(leaf, inside) for leaf in holders}
        )

    def _named(self, target: Node, place: Place) -> Expr:
        scale, over, at, inner = S.One, list[Node](), dict[Node, float](), target
        while True:  # Reductions along different coordinates make one.
            number, core = inner.as_coeff_Mul()
            op = core.op if isinstance(core, Node) else None
            if isinstance(op, Trace) and _is_functional(core) and op.along not in (*over, *at):
                at[op.along] = self._value(op, place)
            elif isinstance(op, Integral) and _is_functional(core) and not set(op.over) & {*over, *at}:
                over += op.over
            elif not isinstance(op, Named):
                break
            scale, inner = scale * number, op.operand
        summed = summed_out(self.model, inner)
        if any(map(is_kinetic, at)) and (is_kinetic(target) or summed):
            cause = "`at(…)` on part of the velocity coordinates is not supported yet"
            raise refusal(place, cause, "fix all of them, or output the function and evaluate it there")
        integrand = with_unit(self._rewrite(self._hoisted(inner, place)), summed)
        reduction = Reduction(integrand, tuple(over), tuple(at.items()))
        name = next((name for name, each in self.found.items() if each == reduction), None)
        name = name or self._fresh(f"functional_{len(self.found)}")
        self.found[name] = reduction
        supplied = node(Unknown(name, tuple(sorted({*coordinates(target), *summed}, key=lambda each: each.label))))
        return scale * (node(Integral(supplied, summed)) if summed else supplied)

    def _value(self, op: Trace, place: Place) -> float:
        plain = not coordinates(op.value) and is_static(op.value) and not find(Integral, op.value)
        if not plain or axis_of(op.along) not in (Axis.TIME, Axis.SPACE, Axis.VELOCITY, Axis.INTERNAL):
            feature = "`at(…)` with a value that varies, or along a parameter or a random variable,"
            raise refusal(place, f"{feature} is not supported yet", "evaluate the function itself at those points")
        value, domain = Evaluator(constants(self.model))(op.value).item(), self.model.velocity
        if domain.values and op.along in domain.components:
            listed = sorted({row[domain.components.index(op.along)] for row in domain.values})
            if min(abs(value - each) for each in listed) > 1e-9 * abs(value):
                raise refusal(place, f"{op.along.label} is never {value:g}", f"use one of {listed}")
        return value


def zero_means(structure: Structure) -> Callable[[Expr], Expr]:
    """A function that takes its mean from each field whose constant no equation, boundary or condition fixes."""
    model = structure.model
    normalise = Normaliser(model)
    anchored = {each.unknown for each in structure.boundary if each.kind == "dirichlet" or each.data.get("a", 0) != 0}
    anchored |= {each.unknown.symbol for each in structure.balances if each.evolves or each.unknown.kinetic}
    stated = [each.residual for each in structure.balances] + [normalise(c.left - c.right) for c in model.conditions]
    anchored |= set(find(Unknown, *stated))
    space = tuple(each.coordinate for each in model.space)
    volume = sympy.Mul(*(exact(each.length) for each in model.space))
    floating = [each.symbol for each in model.unknowns if each.symbol not in anchored and space]
    centred = {field: field - node(Integral(field, space)) / volume for field in floating}
    return lambda expr: substitute(normalise(expr), centred)
