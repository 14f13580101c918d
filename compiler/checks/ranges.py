"""Whether data reach as far as the domain does, and decay where it has no end."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from apnn.compiler.calculus import put_in
from apnn.compiler.checks.scan import Scan
from apnn.compiler.checks.statements import Statement
from apnn.compiler.checks.values import explicit_parts, holds, is_explicit
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Expr, Integral, Node, Table, Unknown, find
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser

FAR_SPEEDS = 1e8, 1e12  # beyond any Gaussian, in any units
FEW_POINTS = 32
TABLE_SLACK = 1e-3  # of its range, since tables round bounds such as 2π


def of_statements(model: Model, stated: Sequence[Statement]) -> Iterator[Diagnostic]:
    yield from _short_tables(model, stated)
    yield from _diverging_moments(model, stated)


def _short_tables(model: Model, stated: Sequence[Statement]) -> Iterator[Diagnostic]:
    tables = {
        op: statement
        for statement in stated
        for part in explicit_parts(statement.expr)
        if find(Table, part) and not holds(part, sympy.Piecewise)
        for op in find(Table, part).values()
    }
    for table, statement in tables.items():
        read = Scan(model, fixed=statement.fixed).lowest(table.operand)
        first, last = table.abscissae[0], table.abscissae[-1]
        slack = TABLE_SLACK * (last - first)
        # A table that ends at zero is meant to stay there.
        below = read.value < first - slack and table.ordinates[0] != 0
        above = read.largest > last + slack and table.ordinates[-1] != 0
        if below or above:
            cause = (
                f"`{table.file}` runs from {first:g} to {last:g}, "
                f"and is read from {read.value:.3g} to {read.largest:.3g}"
            )
            yield Diagnostic(statement.place, cause, "extend it; beyond its ends it keeps their values", "warning")


def _diverging_moments(model: Model, stated: Sequence[Statement]) -> Iterator[Diagnostic]:
    integrals = find(Integral, *(each.expr for each in stated if each.role == "equation")).values()
    integrands = [op.operand for op in integrals if op.over == model.kinetic_coordinates and find(Unknown, op.operand)]
    data = [(unknown, value, model.place("initial", unknown.label), any) for unknown, value in model.initial.items()]
    # Inflow data hold for one sign of a velocity only.
    data += [(each.unknown, each.data["value"], each.place, all) for each in model.boundary if each.kind == "inflow"]
    normalise = Normaliser(model)
    for along in model.velocity.components:  # an internal coordinate is cut where the user says
        signs = [math.copysign(1, end) for end in model.bounds(along) if math.isinf(end)]
        if not signs:
            continue
        for unknown, value, place, of_ends in data:
            values = filter(is_explicit, (put_in(each, {unknown: normalise(value)}) for each in integrands))
            if any(of_ends(_diverges(model, each, along, sign) for sign in signs) for each in values):
                cause = f"these data do not decay as `{along.label}` grows, so a moment in the equation is infinite"
                yield Diagnostic(place, cause, "multiply them by a Maxwellian, or give the velocity a finite range")


def _diverges(model: Model, integrand: Expr, along: Node, sign: float) -> bool:
    """Whether `integrand` falls no faster than 1/|`along`|."""

    def tail(speed: float) -> float:
        scan = Scan(model, fixed={along: sign * speed})
        free = scan.free(integrand)
        return speed * float(np.median(np.abs(scan.values(integrand, free, scan.units(free)[:FEW_POINTS]))))

    near, far = map(tail, FAR_SPEEDS)
    return far >= near / 2 > 0
