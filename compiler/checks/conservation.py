"""Whether the equations conserve each total that they were given the initial value of."""

from __future__ import annotations

import math
from collections.abc import Iterator

import sympy
from sympy import S

from apnn.compiler.analysis.probe import TOLERANCE, relative_size
from apnn.compiler.analysis.scaling import by_order
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import derivative_of, differentiate
from apnn.compiler.decimals import exact
from apnn.compiler.derivation.walls import WALLS
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Expr, Integral, Node, Unknown, find, inline, substitute, uses
from apnn.compiler.model import Total
from apnn.compiler.separation import expand_over, is_kinetic, join, separate


def of_structure(structure: Structure) -> Iterator[Diagnostic]:
    for total in structure.model.totals:
        if reason := _why_not_conserved(structure, total):
            feature = "an integral over space, outside `outputs` and `conditions`, that may change in time"
            fix = "write its value if you know it, or else use a field"
            yield Diagnostic(total.place, f"{feature} is not supported yet: {reason}", fix)


def _why_not_conserved(structure: Structure, total: Total) -> str | None:
    """Its rate of change must be the divergence of a flux that stays inside, plus terms that cancel over velocity."""
    model, probe = structure.model, structure.probe
    assert model.time is not None
    time, integrand = model.time.coordinate, S.Zero
    for factor, coefficient in expand_over(inline(total.density), lambda part: bool(find(Unknown, part))).items():
        if isinstance(factor, Node) and isinstance(factor.op, Integral):
            integrand += coefficient * factor.op.operand
        elif factor != 1 or differentiate(coefficient, time) != 0:
            return "the integrand is no sum of moments"
    balances = {each.unknown.symbol: each for each in structure.balances if each.unknown.kinetic}
    residuals = {differentiate(f, time): differentiate(f, time) - each.residual for f, each in balances.items()}
    change = substitute(differentiate(integrand, time), residuals)
    for along in (each.coordinate for each in model.space):
        for unknown in balances:
            for inner in ([along], []):  # diffusion in space, and then transport
                speed = derivative_of(change, unknown, along, *inner)
                flux = speed * (differentiate(unknown, along) if inner else unknown)
                if flux != 0 and not _stays_inside(structure, unknown, along, flux, integrand):
                    return f"it can pass through the boundary in `{along.label}`"
                change -= differentiate(flux, along)
    change = join(separate(change, model.velocity.components))
    # A relaxation towards the mean keeps it too: its rate is a multiple of the density's excess over the mean.
    excess = probe(total.density - total.value / math.prod(each.length for each in model.space))
    for values in map(probe, by_order(change, model.knudsen).values()):
        rates = probe.integrate(values) / excess
        if not probe.cancels(values) and relative_size(rates - rates.mean(), rates) > TOLERANCE:
            return "the terms of the equations do not cancel in it"
    return None


def _stays_inside(structure: Structure, unknown: Node, along: Node, flux: Expr, integrand: Expr) -> bool:
    if structure.is_periodic(along):
        lower, upper = (structure.probe(substitute(flux, {along: exact(end)})) for end in structure.model.bounds(along))
        return relative_size(upper - lower, structure.probe(flux)) < TOLERANCE
    # A wall returns the mass that streams into it, and no other moment for certain.
    collision = structure.collisions.get(unknown)
    share = sympy.cancel(derivative_of(integrand, unknown) / (S.One if collision is None else collision.weight))
    streams = not any(op.derivatives for op in uses(flux, unknown))
    walls = [each for each in structure.boundary if (each.unknown, each.coordinate) == (unknown, along)]
    return streams and not is_kinetic(share) and sum(each.kind in WALLS for each in walls) == 2
