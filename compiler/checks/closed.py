"""A steady problem that no particle enters or leaves has a solution for every mass, so a condition has to pick one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from sympy import S

from apnn.compiler.analysis.numeric import Array
from apnn.compiler.analysis.probe import TOLERANCE, relative_size
from apnn.compiler.analysis.scaling import Balance, by_order
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.derivation.walls import WALLS, accommodation
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Axis, Boltzmann, Expr, Unknown, axis_of, find

LOSS_SHARE = 1e3 * TOLERANCE  # of the collision term; less is the error of the probe's quadrature


def of_structure(structure: Structure) -> Iterator[Diagnostic]:
    model = structure.model
    kinetic = [each for each in structure.balances if each.unknown.kinetic]
    fed = {each.unknown for each in model.boundary if each.kind == "inflow"}
    closed = [each for each in kinetic if each.unknown.symbol not in fed]
    # Several unknowns may each lose particles and still keep their sum.
    if model.time is not None or not closed or (len(kinetic) == 1 and _absorbs(structure, closed[0])):
        return
    space = ", ".join(each.coordinate.label for each in model.space)
    needed = sum(_free_moments(structure, each) for each in closed)
    if not model.conditions:
        cause = "a closed steady problem has a solution for every total mass, so it needs a condition"
        fix = f"add, say, `conditions: ['average(integral({closed[0].unknown.symbol.label}), {space}) = 1']`"
        yield Diagnostic(model.place("boundary"), cause, fix)
    elif len(model.conditions) < needed:
        cause = f"the boundaries and collisions keep {needed} moments, and fewer conditions may leave some of them free"
        yield Diagnostic(model.place("conditions"), cause, "fix each mass, and any momentum or energy kept", "warning")


def _free_moments(structure: Structure, balance: Balance) -> int:
    unknown = balance.unknown.symbol
    collision = structure.collisions.get(unknown)
    walls = [each for each in structure.boundary if each.unknown == unknown and each.kind in WALLS]
    if collision is None or any(accommodation(each) != 0 for each in walls):
        return 1
    pairs = zip(structure.model.space, structure.model.velocity.components, strict=False)
    stopped = {v for along, v in pairs if any(each.coordinate == along.coordinate for each in walls)}
    return len(set(collision.polynomials) - stopped - set(structure.symmetry.even))


def _absorbs(structure: Structure, balance: Balance) -> bool:
    """Whether the terms without derivatives in space remove more particles from one uniform state than from another."""
    probe, collision = structure.probe, structure.collisions.get(balance.unknown.symbol)
    if collision is None and find(Boltzmann, balance.residual):
        return False

    def rates(terms: Expr, amount: float) -> Array:
        def uniform(op: Unknown) -> Array:
            flat = not any(axis_of(along) is Axis.SPACE for along in op.derivatives)
            return probe.generic(op) * flat * (amount if op.label == balance.unknown.symbol.label else 1.0)

        return probe.evaluator(uniform)(terms * (S.One if collision is None else collision.weight))

    changes = (
        rates(each, 2.0) - rates(each, 1.0) for each in by_order(balance.residual, structure.model.knudsen).values()
    )
    return any(relative_size(probe.integrate(each), probe.integrate(np.abs(each))) > LOSS_SHARE for each in changes)
