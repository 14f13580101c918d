"""Pairs each equation with its unknown, scales it, and sorts its terms by their order in the Knudsen number.

    ε ∂ₜf + v ∂ₓf = σ (ρ − f)/ε   →   slow: ∂ₜf,  middle: v ∂ₓf,  stiff: σ (f − ρ)

The result does not depend on how the user arranged the terms or multiplied the equation through.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

import sympy
from sympy import S

from apnn.compiler.calculus import derivative_of, differentiate
from apnn.compiler.decimals import exact
from apnn.compiler.errors import Place, refusal
from apnn.compiler.graph import (
    Axis,
    EdgeFlux,
    Expr,
    Node,
    Unknown,
    descendants,
    find,
    leaves,
    node,
    record,
    uses,
)
from apnn.compiler.model import Model, UnknownFunction
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import expand_over, is_kinetic, separate


@dataclass(frozen=True)
class Balance:
    """One equation as slow + middle/ε + stiff/ε² = 0, or as slow + stiff/ε = 0 if there is no `middle`.

    `residual` is the whole left side. `epsilon` is a power of the Knudsen number, or 1 if nothing is stiff.
    `ordered` is false if the orders follow neither pattern; all but the leading order is then in `slow`.
    """

    unknown: UnknownFunction
    residual: Expr
    slow: Expr
    middle: Expr
    stiff: Expr
    epsilon: Expr
    evolves: bool
    ordered: bool
    place: Place

    @property
    def stiffness(self) -> Expr:
        """What the stiff part is divided by."""
        return self.epsilon if self.middle == 0 else self.epsilon**2


def balances(model: Model, normalise: Normaliser) -> tuple[Balance, ...]:
    """The equations, in the order of their unknowns."""
    residuals = [normalise(equation.left - equation.right) for equation in model.equations]
    residuals = [each + normalise(_edge_fluxes(model, each)) if is_kinetic(each) else each for each in residuals]
    left = list(range(len(residuals)))
    paired: dict[UnknownFunction, int] = {}
    # Best matches first, so that an equation goes to the unknown whose time derivative it holds.
    for _ in model.unknowns:
        candidates = [(unknown, index) for unknown in model.unknowns if unknown not in paired for index in left]
        unknown, index = max(candidates, key=lambda pair: _claim(pair[0], residuals[pair[1]]))
        if not any(uses(each, unknown.symbol) for each in residuals):
            raise refusal(model.place("equation"), f"no equation holds the unknown '{unknown.symbol.label}'")
        if unknown.kinetic != is_kinetic(residuals[index]):
            kind = "depends" if unknown.kinetic else "does not depend"
            cause = f"'{unknown.symbol.label}' needs an equation that {kind} on velocity, and none is left"
            raise refusal(model.equations[index].place, cause, "check the types under 'unknowns'")
        paired[unknown] = index
        left.remove(index)
    return tuple(
        _balance(model, unknown, residuals[paired[unknown]], model.equations[paired[unknown]].place)
        for unknown in model.unknowns
    )


def _edge_fluxes(model: Model, residual: Expr) -> Expr:
    """What closes both ends of each bounded velocity range in which an unknown diffuses: no flux passes them."""
    total = S.Zero
    bounded = [each for each in (*model.velocity.intervals, *model.internal) if each.length < math.inf]
    for interval, unknown in itertools.product(bounded, (each.symbol for each in model.unknowns if each.kinetic)):
        v = interval.coordinate
        if v in model.velocity.periodic or (diffusion := derivative_of(residual, unknown, v, v)) == 0:
            continue
        flux = diffusion * differentiate(unknown, v)
        flux += (derivative_of(residual, unknown, v) - differentiate(diffusion, v)) * unknown
        if any(sympy.expand(flux.xreplace({v: exact(end)})) != 0 for end in (interval.lower, interval.upper)):
            total += node(EdgeFlux(flux, v))
    return total


def _claim(unknown: UnknownFunction, residual: Expr) -> tuple[bool, bool, int]:
    """How well an equation suits an unknown: by its kind, its time derivative, and its highest derivative."""
    own = uses(residual, unknown.symbol)
    in_time = any(op.is_differentiated(Axis.TIME) for op in own)
    return unknown.kinetic == is_kinetic(residual), in_time, max((len(op.derivatives) for op in own), default=-1)


def _balance(model: Model, unknown: UnknownFunction, residual: Expr, place: Place) -> Balance:
    rate = S.Zero if model.time is None else derivative_of(residual, unknown.symbol, model.time.coordinate)
    if any(op.is_differentiated(Axis.TIME) for op in find(Unknown, rate).values()):
        raise refusal(place, "the equation is not linear in its time derivative", "solve it for the time derivative")
    if rate == 0 and model.time is not None and unknown.kinetic:
        cause = f"the spec has a time, but this equation has no d{model.time.coordinate.label}({unknown.symbol.label})"
        raise refusal(place, cause, "add the time derivative, or remove 'domain.time' for a steady problem")
    scale = rate if rate != 0 else _transport_coefficient(model, unknown, residual)
    orders = by_order(sympy.Add(*(term / scale for term in sympy.Add.make_args(residual))), model.knudsen)
    if rate == 0 and not unknown.kinetic:  # a constraint: its leading terms are of order one
        orders = {order - min(orders): terms for order, terms in orders.items()}
    knudsen = S.One if model.knudsen is None else model.knudsen

    def total(chosen: list[Expr]) -> Expr:
        return sympy.Add(*(knudsen**order * orders[order] for order in chosen))

    everything = sorted(orders)
    leading, *between = [order for order in everything if order < 0] or [S.Zero]
    if leading == 0:
        return Balance(unknown, total(everything), total(everything), S.Zero, S.Zero, S.One, rate != 0, True, place)
    diffusive = between == [leading / 2]
    return Balance(
        unknown=unknown,
        residual=total(everything),
        slow=total(everything[1 + diffusive :]),
        middle=orders[leading / 2] if diffusive else S.Zero,
        stiff=orders[leading],
        epsilon=knudsen ** (-leading / (1 + diffusive)),
        evolves=rate != 0,
        ordered=diffusive or not between,
        place=place,
    )


def _transport_coefficient(model: Model, unknown: UnknownFunction, residual: Expr) -> Expr:
    """The part, free of velocity, of the coefficient of the unknown's first derivative in space."""
    own = [leaf for leaf in leaves(residual) if isinstance(leaf.op, Unknown) and leaf.label == unknown.symbol.label]
    spatial = [leaf for leaf in own if record(leaf).is_differentiated(Axis.SPACE)]
    if not spatial or not unknown.kinetic:
        return S.One
    terms = separate(residual.diff(min(spatial, key=str)), model.velocity.components)
    coefficients = [value for factor, value in terms.items() if factor != 1 or len(terms) == 1]  # of v, in v + c
    return coefficients[0] if len(coefficients) == 1 and not find(Unknown, coefficients[0]) else S.One


def by_order(expr: Expr, knudsen: Node | None) -> dict[Expr, Expr]:
    """`expr` as Σ knudsen^order × terms. What is not a power of `knudsen`, such as 1/(1 + ε), is of order zero."""
    orders: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for factor, coefficient in expand_over(expr, lambda part: knudsen in descendants(part)).items():
        order = S(factor.as_powers_dict().get(knudsen, 0))
        order = order if order.is_Rational else S.Zero
        orders[order] += coefficient * (factor / knudsen**order if order else factor)
    return dict(orders)
