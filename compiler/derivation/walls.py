"""What a wall sends back: a mirror image, or a fixed shape whose amplitude returns the mass that arrives.

    incoming f = (1 − α) f(−vₙ) + α shape × ∫ (−s)₊ f / ∫ s₊ shape,   with s the inward speed

Both integrals are left to the velocity quadrature, so the net flux vanishes at every resolution.
"""

from __future__ import annotations

import sympy
from sympy import S

from apnn.compiler.analysis.collision import Collision
from apnn.compiler.analysis.fronts import agrees_at_start
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import put_in
from apnn.compiler.derivation.split import biorthogonal
from apnn.compiler.errors import refusal
from apnn.compiler.graph import Expr, Node, Trace, coordinates, maxwellian, node
from apnn.compiler.model import BoundaryCondition
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import envelope, separate

WALLS = ("specular", "diffuse", "maxwell")


def accommodation(condition: BoundaryCondition) -> Expr:
    """The share of the arriving particles that a wall re-emits diffusely."""
    return condition.data.get("accommodation", S(int(condition.kind == "diffuse")))


def normal_component(structure: Structure, condition: BoundaryCondition, speed: Expr) -> Node:
    """The velocity component that a mirror reverses, given the inward `speed`."""
    for v in structure.model.velocity.components:
        if v in coordinates(speed) and speed.xreplace({v: -v}) == -speed:
            return v
    cause = f"a mirror reverses one velocity component, and the speed along {condition.coordinate.label} is odd in none"
    raise refusal(condition.place, cause, "use `diffuse` or `inflow`, or write a direction as `circle` or `sphere`")


def returned(structure: Structure, condition: BoundaryCondition, speed: Expr) -> Expr:
    """The value of the unknown at the incoming velocities, where the inward `speed` is positive."""
    share, total = accommodation(condition), S.Zero
    if share != 1:
        normal = normal_component(structure, condition, speed)
        total += (1 - share) * node(Trace(condition.unknown, normal, -normal))
    if share != 0:
        total += share * _diffuse(structure, condition, speed)
    return total


def suits_initial_data(structure: Structure, condition: BoundaryCondition, speed: Expr) -> bool:
    """Whether a diffuse wall at first emits what is there already, so that it launches no front."""
    if structure.model.time is None or condition.unknown not in structure.initial:
        return False
    return agrees_at_start(structure, condition, put_in(_diffuse(structure, condition, speed), structure.initial))


def _diffuse(structure: Structure, condition: BoundaryCondition, speed: Expr) -> Expr:
    motion = zip(structure.model.velocity.components, condition.data["u"], strict=True)
    if any(u != 0 and v in coordinates(speed) for v, u in motion):
        fix = f"make the component of `u` along {condition.coordinate.label} zero"
        raise refusal(condition.place, "a wall can slide, but cannot move along its normal", fix)
    collision = structure.collisions.get(condition.unknown)
    mass = S.One if collision is None else collision.weight
    integrate = Normaliser(structure.model).integrate
    inward, outward = (sympy.Max(each, 0, evaluate=False) * mass for each in (speed, -speed))
    shape, drive = _emission(structure, condition, collision)
    owed = integrate(outward * condition.unknown) - integrate(inward * drive)
    return drive + shape * owed / integrate(inward * shape)


def _emission(structure: Structure, condition: BoundaryCondition, collision: Collision | None) -> tuple[Expr, Expr]:
    """The shape whose amplitude balances the flux, and what a linearized wall emits besides."""
    model = structure.model
    velocity, temperature, mean = model.velocity.components, condition.data["T"], condition.data["u"]
    residual = structure.balance_of(condition.unknown).residual
    thermal = any(envelope(factor, velocity) for factor in separate(residual, velocity))
    if model.velocity.measure.is_finite and not thermal:
        if temperature != 1 or any(u != 0 for u in mean):
            cause = "on a bounded velocity domain a diffuse wall is isotropic, so it has no temperature or velocity"
            raise refusal(condition.place, cause, "write `{diffuse: {}}`; give a wall that shines as `inflow`")
        return S.One, S.Zero
    # A linear operator that conserves mass alone acts on a distribution, not on a perturbation of one.
    if collision is None or collision.profile is None or (collision.weight == 1 and len(collision.polynomials) == 1):
        return maxwellian(S.One, mean, temperature, velocity), S.Zero
    bells = [envelope(factor, velocity) for factor in separate(collision.weight * collision.profile, velocity)]
    if len(bells) != 1 or bells[0] is None:
        cause = "the equilibrium of this linear equation is no Maxwellian, so a diffuse wall cannot be linearized"
        raise refusal(condition.place, cause, "use `specular` or `inflow`")
    _, (shape,) = biorthogonal(Normaliser(model), [S.One], collision.weight, collision.profile)
    # The change of log(Maxwellian) to first order in the wall's u and T; its constant goes into the amplitude.
    change = sympy.Add(
        *(
            (u - center) * (v - center) / variance + (temperature - variance) * (v - center) ** 2 / (2 * variance**2)
            for v, u, (center, variance) in zip(velocity, mean, bells[0][1], strict=True)
        )
    )
    return shape, shape * change
