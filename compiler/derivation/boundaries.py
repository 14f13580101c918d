"""The residual of each boundary condition, in terms of the spec's own unknowns."""

from __future__ import annotations

from dataclasses import replace

import sympy
from sympy import S

from apnn.compiler.analysis.fronts import signal_speed
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import derivative_of, differentiate
from apnn.compiler.decimals import exact, rounded
from apnn.compiler.derivation.walls import WALLS, returned, suits_initial_data
from apnn.compiler.errors import refusal
from apnn.compiler.graph import Expr, Node, Trace, node
from apnn.compiler.model import BoundaryCondition
from apnn.compiler.separation import is_kinetic, is_static, separate

FACE_EMPHASIS = 4.0


def periodic_residual(structure: Structure, function: Expr, coordinate: Node) -> Expr:
    lower, upper = (exact(bound) for bound in structure.model.bounds(coordinate))
    return node(Trace(function, coordinate, upper)) - node(Trace(function, coordinate, lower))


def inward_speed(structure: Structure, condition: BoundaryCondition) -> Expr:
    """The function of velocity that carries a kinetic unknown in through a face; it is negative on the way out."""
    residual = structure.balance_of(condition.unknown).residual
    transport = derivative_of(residual, condition.unknown, condition.coordinate)
    terms = separate(transport, structure.model.velocity.components)
    signs = {float(sign) for value in terms.values() for sign in structure.probe(sympy.sign(value)).flat}
    if len(terms) != 1 or not is_static(speed := next(iter(terms))) or len(signs) != 1:
        cause = (
            f"it is unclear which velocities enter here: the speed along {condition.coordinate.label} "
            "must be a function of velocity times a factor of one sign"
        )
        raise refusal(condition.place, cause, "make this axis periodic")
    return speed * int(signs.pop()) * (1 if condition.side == "lower" else -1)


def without_quiet_walls(structure: Structure) -> Structure:
    """`structure` less the diffuse walls that agree with the initial data, from which no front starts."""

    def is_quiet(each: BoundaryCondition) -> bool:
        return "T" in each.data and suits_initial_data(structure, each, inward_speed(structure, each))

    return replace(structure, boundary=tuple(each for each in structure.boundary if not is_quiet(each)))


def face_residual(structure: Structure, condition: BoundaryCondition) -> Expr:
    """What vanishes on a face. For a kinetic unknown it does so for the incoming velocities only."""
    unknown, data = condition.unknown, condition.data
    outward = differentiate(unknown, condition.coordinate) * (-1 if condition.side == "lower" else 1)
    if condition.kind == "neumann":
        return outward - data["value"]
    if condition.kind == "robin":
        return data["a"] * unknown + data["b"] * outward - data["value"]
    if condition.kind in WALLS:
        return unknown - returned(structure, condition, inward_speed(structure, condition))
    assert condition.kind in ("inflow", "dirichlet")
    return unknown - data["value"]


def face_weight(structure: Structure, condition: BoundaryCondition) -> Expr:
    """The square root of the incoming flux, which is how a boundary error enters the energy estimate.

    That norm hardly sees grazing velocities. In a steady slab, whose values at the wall are wanted, they count more.
    """
    if not is_kinetic(condition.unknown):
        return S.One
    flux = sympy.Max(inward_speed(structure, condition), 0, evaluate=False)
    if structure.model.time is None and len(structure.model.space) == 1:
        return sympy.root(flux, 4) * exact(rounded(signal_speed(structure) ** 0.25, 1))
    return sympy.sqrt(flux)


def face_emphasis(structure: Structure, condition: BoundaryCondition) -> float:
    """The weight that makes a mismatch on a face cost as much as the residual that would cause the same error."""
    model = structure.model
    balance = structure.balance_of(condition.unknown)
    lower, upper = model.bounds(condition.coordinate)
    speed, depth = signal_speed(structure), upper - lower
    if balance.evolves:
        assert model.time is not None
        duration = model.time.length
        collision = structure.collisions.get(condition.unknown)
        between_collisions = 1.0 if collision is None else 1 / collision.rate
        depth = min(depth, speed * (duration if balance.middle == 0 else (duration * between_collisions) ** 0.5))
        rate = 1 / duration
    else:
        rate = speed / depth if balance.unknown.kinetic else 1 / depth**2
    emphasis = FACE_EMPHASIS * rate**2 * depth / (speed if balance.unknown.kinetic else 1.0)
    return rounded(emphasis * (depth**2 if condition.kind == "neumann" else 1.0), 1)
