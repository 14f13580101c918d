"""The ends of a velocity range. An angle joins them and diffusion closes them; no other condition can be set."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from apnn.compiler.analysis.probe import relative_size
from apnn.compiler.analysis.scaling import Balance
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import derivative_of
from apnn.compiler.decimals import exact
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Expr, Node, coordinates
from apnn.compiler.separation import written_out

NEGLIGIBLE = 1e-3  # of the largest value


def of_structure(structure: Structure) -> Iterator[Diagnostic]:
    model = structure.model
    for along in (each.coordinate for each in (*model.velocity.intervals, *model.internal)):
        if along in model.velocity.periodic:
            yield from _seams(structure, along)
            continue
        for balance in structure.balances:
            if (end := _open_end(structure, balance, along)) is not None:
                cause = (
                    f"the derivative in `{along.label}` needs a condition at {along.label} = {end:g}, "
                    "and conditions at the ends of a velocity range are not supported yet"
                )
                fix = f"for an angle write `boundary: {{{along.label}: periodic}}`; or else give it two wide bounds"
                yield Diagnostic(balance.place, cause, fix)


def _at(structure: Structure, expr: Expr, along: Node, end: float) -> float:
    """`expr` at one end, relative to its largest value; of several points, the one furthest from zero."""
    evaluate = structure.probe.evaluator()
    values = evaluate(written_out(expr).xreplace({along: exact(end)})).ravel()
    furthest = values[np.abs(values).argmax()]
    return math.copysign(relative_size(furthest, evaluate(expr)), furthest)


def _open_end(structure: Structure, balance: Balance, along: Node) -> float | None:
    """An end at which the solution lives and needs a condition. A bounded range with diffusion has one: no flux."""
    unknown, bounds = balance.unknown.symbol, structure.model.bounds(along)
    diffusion, drift = (derivative_of(balance.residual, unknown, *[along] * order) for order in (2, 1))
    if (diffusion, drift) == (0, 0) or (diffusion != 0 and all(map(math.isfinite, bounds))):
        return None
    data = [each.data["value"] for each in structure.boundary if each.unknown == unknown and each.kind == "inflow"]
    data += [value for each, value in structure.initial.items() if each == unknown]
    for inward, end in zip((1, -1), bounds, strict=True):
        if math.isinf(end):
            continue
        crossing = max(abs(_at(structure, diffusion, along, end)), inward * _at(structure, drift, along, end))
        if crossing > NEGLIGIBLE and any(abs(_at(structure, each, along, end)) > NEGLIGIBLE for each in data):
            return end
    return None


def _seams(structure: Structure, along: Node) -> Iterator[Diagnostic]:
    model, evaluate = structure.model, structure.probe.evaluator()
    stated = [(value, model.place("initial", unknown.label)) for unknown, value in structure.initial.items()]
    stated += [(each.residual, each.place) for each in structure.balances]
    for expr, place in stated:
        if along not in coordinates(expr):
            continue
        lower, upper = (evaluate(written_out(expr).xreplace({along: exact(end)})) for end in model.bounds(along))
        if relative_size(upper - lower, evaluate(expr)) > NEGLIGIBLE:
            cause = f"`{along.label}` is periodic, but this differs between its two ends"
            yield Diagnostic(place, cause, f"write it in the sine and the cosine of `{along.label}`")
