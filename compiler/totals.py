"""Integrals over space in equations and data. That of a conserved density keeps the value that it has at the start:

    dx(E) = rho − average(rho, x),  with f = maxwellian(1 + a cos x, 0, 1) at first   →   dx(E) = rho − 1

If the equations with that value put in conserve the density, their solution solves the stated ones too.
checks/conservation.py sees to it that they do.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy
from sympy import S

from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import TOLERANCE, is_given, relative_size, sample_points
from apnn.compiler.calculus import put_in
from apnn.compiler.decimals import exact
from apnn.compiler.errors import Place, refusal
from apnn.compiler.graph import Expr, Integral, Node, Unknown, coordinates, find, inline, rewriter, substitute
from apnn.compiler.model import Interval, Model, Total
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import expand_over, is_kinetic

PANEL_NODES = 8
FINE_POINTS = 2**20  # so many that a jump in one dimension costs an error of 1e-6
CHECK_POINTS, CHECK_SAMPLES = 2**15, 8
WRITTEN_NODES = (8, 16, 32, 64)  # in all, of a rule that is written out term by term
DIGITS = 12


def with_totals(model: Model) -> Model:
    """`model` with a value for each such integral. Those that can have none are left to checks/support.py."""
    normalise, space = Normaliser(model), {each.coordinate for each in model.space}
    totals: dict[Expr, Total] = {}

    def valued(expr: Expr, place: Place) -> Expr:
        def rule(target: Node) -> Expr:
            if not isinstance(target.op, Integral) or not space & set(target.op.over):
                return target
            op = normalise(target).op
            if not set(op.over) <= space or is_kinetic(op.operand):
                return target
            if not find(Unknown, op.operand):
                return _integral(model, op.operand, op.over, place)
            if model.time is None or set(op.over) != space:
                return target
            start = {model.time.coordinate: exact(model.time.lower)}
            if find(Unknown, first := substitute(normalise(put_in(op.operand, model.initial)), start)):
                return target
            return totals.setdefault(
                op.operand, Total(op.operand, _integral(model, first, op.over, place), place)
            ).value

        return rewriter(rule)(expr)

    initial = {key: valued(value, model.place("initial", key.label)) for key, value in model.initial.items()}
    model = replace(model, initial=initial)
    equations = [replace(e, left=valued(e.left, e.place), right=valued(e.right, e.place)) for e in model.equations]
    boundary = [
        replace(b, data={**b.data, "value": valued(b.data["value"], b.place)}) if "value" in b.data else b
        for b in model.boundary
    ]
    return replace(model, equations=tuple(equations), boundary=tuple(boundary), totals=tuple(totals.values()))


def _integral(model: Model, integrand: Expr, over: Sequence[Node], place: Place) -> Expr:
    intervals = [each for each in model.space if each.coordinate in over]
    fixed = {each.symbol: exact(each.value) for each in model.parameters.values() if each.kind == "fixed"}
    total = S.Zero
    for factor, coefficient in expand_over(inline(integrand), lambda part: bool(coordinates(part) & {*over})).items():
        if (mean := _mean(model, substitute(factor, fixed), intervals)) is None:
            cause = "this integral over space has no finite value, or none that a short formula gives"
            raise refusal(place, cause, "write its value in its place")
        total += coefficient * mean
    return total * sympy.Mul(*(_length(each) for each in intervals))


def _length(interval: Interval) -> Expr:
    """With its π, which `average` then cancels."""
    turns = exact(interval.length / math.pi, digits=4) * sympy.pi
    return turns if math.isclose(turns, interval.length, rel_tol=1e-14) else exact(interval.length)


def _mean(model: Model, function: Expr, intervals: Sequence[Interval]) -> Expr | None:
    """A number; or, for a function of other coordinates too, the shortest rule that agrees with a fine one."""
    if not is_given(function) or any(math.isinf(each.length) for each in intervals):
        return None
    over = [each.coordinate for each in intervals]
    alone, points = coordinates(function) <= set(over), sample_points(model, CHECK_SAMPLES)
    panels = round((FINE_POINTS if alone else CHECK_POINTS) ** (1 / len(over)) / PANEL_NODES)
    nodes, weights = _rule(intervals, panels, PANEL_NODES)
    values = Evaluator(points | dict(zip(over, nodes[:, None, :, None], strict=True)))(function)
    if not np.isfinite(values).all():
        return None
    mean = (values * weights[:, None]).sum(axis=1, keepdims=True)
    if alone:
        return S.Zero if relative_size(mean, values) < 10**-DIGITS else exact(mean.item(), DIGITS)
    for count in (round(each ** (1 / len(over))) for each in WRITTEN_NODES):
        for shape in ((count, 1), (1, count)):  # the midpoint rule, which suits waves, and the Gauss rule
            nodes, weights = _rule(intervals, *shape)
            at = (dict(zip(over, map(exact, point), strict=True)) for point in nodes.T.tolist())
            terms = zip(weights.tolist(), at, strict=True)
            written = sympy.Add(*(exact(weight) * substitute(function, point) for weight, point in terms))
            if relative_size(Evaluator(points)(written) - mean, values) < TOLERANCE:
                return written
    return None


def _rule(intervals: Sequence[Interval], panels: int, count: int) -> tuple[Array, Array]:
    """Nodes (coordinates, n) of a composite Gauss rule, and weights (n,) that add up to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    unit, shares = (
        (np.arange(panels)[:, None] + (nodes + 1) / 2).ravel() / panels,
        np.tile(weights, panels) / panels / 2,
    )
    grids = np.meshgrid(*(each.lower + each.length * unit for each in intervals))
    return np.reshape(grids, (len(grids), -1)), np.prod(np.meshgrid(*[shares] * len(grids)), axis=0).ravel()
