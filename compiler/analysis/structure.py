"""The analysis stage: `Model` → `Structure`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import sympy
from sympy import S

from apnn.compiler.analysis.collision import Collision, CollisionFinder, drift_and_diffusion
from apnn.compiler.analysis.cutoff import without_cutoff
from apnn.compiler.analysis.data import (
    DATA_POINTS,
    Datum,
    Spread,
    is_smooth_in_velocity,
    moment_weights,
    spectrum,
    spreads,
)
from apnn.compiler.analysis.exchange import Exchange, find_exchange, partners, with_fields_added
from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import TOLERANCE, Probe, Scale, is_given, relative_size, sample_points
from apnn.compiler.analysis.reductions import fixed_density, pointwise
from apnn.compiler.analysis.relaxation import find_relaxation
from apnn.compiler.analysis.scaling import Balance, balances, by_order
from apnn.compiler.analysis.symmetry import Symmetry, find_symmetry
from apnn.compiler.calculus import derivative_of
from apnn.compiler.errors import refusal
from apnn.compiler.graph import Axis, Boltzmann, Expr, Node, axis_of, find, leaves, maxwellian, uses
from apnn.compiler.model import BoundaryCondition, Model
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_kinetic, join, separate

Regime = Literal["acoustic", "diffusive", "high_field"]
SUPPORT_SCALES = 20  # the lengths of decay that an exponential takes to become negligible
PROBE_NARROWING = 0.7  # so that the grid resolves a product of two of the equation's Gaussians too


@dataclass(frozen=True)
class Structure:
    """What the mathematics of a model implies. Every expression here is in normal form.

    `collisions` holds the kinetic unknowns whose stiff part has an equilibrium. `spectra` gives the relative
    amplitudes of the data by the number of waves along each space coordinate; `density` is their typical size.
    """

    model: Model
    balances: tuple[Balance, ...]
    collisions: Mapping[Node, Collision]
    exchange: Exchange
    regime: Regime | None
    initial: Mapping[Node, Expr]
    boundary: tuple[BoundaryCondition, ...]
    spreads: Mapping[Node, Spread]
    spectra: Mapping[Node, Array]
    smooth_in_velocity: bool
    linear: bool
    density: float
    symmetry: Symmetry
    probe: Probe

    @property
    def has_boltzmann(self) -> bool:
        return bool(find(Boltzmann, *(balance.residual for balance in self.balances)))

    def is_periodic(self, coordinate: Node) -> bool:
        return _is_periodic(self.model, coordinate)

    def balance_of(self, unknown: Node) -> Balance:
        return next(each for each in self.balances if each.unknown.symbol == unknown)

    @property
    def leading(self) -> Balance:
        """The equation of the first kinetic unknown, which sets the scales of the problem."""
        return next(each for each in self.balances if each.unknown.kinetic)


def analyse(model: Model) -> Structure:
    normalise = Normaliser(model)
    equations = balances(model, normalise)
    initial = {unknown: normalise(value) for unknown, value in model.initial.items()}
    boundary = tuple(_normalised(condition, normalise) for condition in model.boundary)
    given, kinetic = _data(model, initial, boundary)
    in_equations = [Datum(balance.residual, balance.place) for balance in equations]
    if unbounded := without_cutoff(model, [*kinetic, *(each for each in in_equations if is_kinetic(each.expr))]):
        return analyse(unbounded)
    in_equations += [datum for balance in equations for datum in _baths(model, balance)]
    spread = spreads(model, [*given, *in_equations])
    # Each order is tried on its own, or rounding in the stiff terms would hide what the others do.
    orders = [terms for balance in equations for terms in by_order(balance.residual, model.knudsen).values()]
    exprs = [*(datum.expr for datum in given), *orders]
    conditions = [[pointwise(model, normalise(side)) for side in (each.left, each.right)] for each in model.conditions]
    sides = [side for condition in conditions for side in condition]
    # An output that is a function of velocity is expanded in the basis, so the basis must not have more symmetry.
    outputs = list(filter(is_kinetic, (pointwise(model, normalise(each)) for each in model.outputs.values())))
    probe = Probe(model, _probe_scales(model, spread, in_equations), [*exprs, *sides, *outputs])
    _require_finite(probe, given)
    density = _density(probe, initial, boundary) or fixed_density(probe, conditions) or 1.0

    on_faces = [(value, model.face(each)) for each in boundary for value in _emitted(model, each)]
    symmetry = find_symmetry(probe, [*((each, {}) for each in (*exprs, *outputs)), *on_faces], sides)
    examined = [_with_collision(probe, balance, equations, initial, density) for balance in equations]
    equations = tuple(balance for balance, _ in examined)
    return Structure(
        model=model,
        balances=equations,
        collisions={balance.unknown.symbol: collision for balance, collision in examined if collision is not None},
        exchange=find_exchange(probe, [each for each, found in examined if found is None], equations, initial),
        regime=_regime(model, equations),
        initial=initial,
        boundary=boundary,
        spreads=spread,
        spectra={
            each.coordinate: spectrum(probe, exprs, each, _is_periodic(model, each.coordinate)) for each in model.space
        },
        smooth_in_velocity=is_smooth_in_velocity(exprs),
        linear=all(map(probe.is_affine, orders)),
        density=density,
        symmetry=symmetry,
        probe=probe,
    )


def _is_periodic(model: Model, coordinate: Node) -> bool:
    return {each.kind for each in model.boundary if each.coordinate == coordinate} == {"periodic"}


def _normalised(condition: BoundaryCondition, normalise: Normaliser) -> BoundaryCondition:
    data = {
        key: tuple(map(normalise, value)) if isinstance(value, tuple) else normalise(value)
        for key, value in condition.data.items()
    }
    return replace(condition, data=data)


def _data(
    model: Model, initial: Mapping[Node, Expr], boundary: Sequence[BoundaryCondition]
) -> tuple[list[Datum], list[Datum]]:
    """The initial and boundary data of all unknowns, and those of the kinetic ones."""
    owned = [(unknown, Datum(value, model.place("initial", unknown.label))) for unknown, value in initial.items()]
    owned += [(each.unknown, Datum(value, each.place)) for each in boundary for value in _emitted(model, each)]
    return [datum for _, datum in owned], [datum for unknown, datum in owned if is_kinetic(unknown)]


def _emitted(model: Model, condition: BoundaryCondition) -> Iterator[Expr]:
    """What a boundary sends into the domain."""
    if "T" in condition.data:
        yield maxwellian(S.One, condition.data["u"], condition.data["T"], model.velocity.components)
    elif "value" in condition.data:
        yield condition.data["value"]


def _baths(model: Model, balance: Balance) -> Iterator[Datum]:
    """The Maxwellian that a Fokker-Planck term drives towards, which no part of the equation spells out."""
    velocity = model.velocity.components
    shape = drift_and_diffusion(balance.stiff or balance.residual, balance.unknown.symbol, velocity)
    if shape is not None and is_given(shape[1]) and not model.velocity.measure.is_finite:
        mean = [each if is_given(each) else S.Zero for each in shape[0]]
        if (Evaluator(sample_points(model, DATA_POINTS, corners=True))(shape[1]) > 0).all():
            yield Datum(maxwellian(S.One, mean, shape[1], velocity), balance.place)


def _probe_scales(model: Model, spread: Mapping[Node, Spread], in_equations: Sequence[Datum]) -> list[Scale]:
    """The scale of the equations' own Gaussians if they have any, and else that of the data."""
    if find(Boltzmann, *(datum.expr for datum in in_equations)):
        return [Scale(0.0, 2 * PROBE_NARROWING)] * len(spread)
    if not any(each.variances for each in spreads(model, in_equations).values()):
        in_equations = [*in_equations, *moment_weights(in_equations)]
    scales = []
    for v, own in spreads(model, in_equations).items():
        lower, upper = model.bounds(v)
        scale = (spread[v] if own.variances is None else own).scale((lower, upper))
        like_energy = axis_of(v) is Axis.INTERNAL and math.isfinite(lower) and math.isinf(upper)
        if like_energy and (support := spread[v].support):
            typical = (support[1] - lower) / SUPPORT_SCALES
            scale = Scale(lower + typical, typical**2)
        scales.append(scale if own.variances is None else replace(scale, variance=PROBE_NARROWING * scale.variance))
    return scales


def _require_finite(probe: Probe, given: Sequence[Datum]) -> None:
    for datum in given:
        if not np.isfinite(probe(datum.expr)).all():
            raise refusal(datum.place, "this has no finite value in part of the domain", "look for 1/0, log or sqrt")


def _density(probe: Probe, initial: Mapping[Node, Expr], boundary: Sequence[BoundaryCondition]) -> float:
    """That of the densest kinetic data. A wall has none of its own, since it returns what arrives."""
    data = [value for unknown, value in initial.items() if is_kinetic(unknown)]
    data += [each.data["value"] for each in boundary if each.kind == "inflow"]
    return max((float(probe.integrate(np.abs(probe(each))).mean()) for each in data), default=0.0)


def _with_collision(
    probe: Probe, balance: Balance, equations: Sequence[Balance], initial: Mapping[Node, Expr], density: float
) -> tuple[Balance, Collision | None]:
    """The collision structure of an equation, which may also settle how its terms are ordered."""
    if not balance.unknown.kinetic or not balance.ordered:
        return balance, None
    unknown = balance.unknown.symbol
    for candidate in [balance] if balance.stiff != 0 else _local_parts(probe.model, balance):
        alone = with_fields_added(probe, candidate, equations) if partners(candidate, equations) else candidate
        if alone is None or not _is_local(alone.stiff, unknown):
            continue
        collision = CollisionFinder(probe, unknown, alone.stiff, density).find()
        collision = collision or find_relaxation(probe, alone, initial)
        if collision is None or abs(collision.rate) * max(1.0, _duration(probe)) < TOLERANCE:
            continue
        if not collision.rate < 0:
            return alone, collision
        # Diffusion keeps the problem well-posed, and then the state found is merely unstable, as in synchronisation.
        v = probe.model.velocity.components[0]
        if not (probe(derivative_of(alone.stiff, unknown, v, v)) < 0).all():
            cause = "the collision term drives the solution away from equilibrium, so the problem is ill-posed"
            raise refusal(balance.place, cause, "check its sign: a relaxation reads (equilibrium − f)/ε on the right")
    return balance, None


def _duration(probe: Probe) -> float:
    """The time span, or in a steady problem the time in which a particle crosses the domain."""
    model = probe.model
    speed = math.sqrt(probe.scales[model.velocity.components[0]].variance)
    return model.time.length if model.time else max((each.length for each in model.space), default=0.0) / speed


def _is_local(expr: Expr, unknown: Node) -> bool:
    own = uses(expr, unknown)
    return bool(own) and not any(op.is_differentiated(Axis.TIME, Axis.SPACE) for op in own)


def _local_parts(model: Model, balance: Balance) -> Iterator[Balance]:
    """Where nothing is stiff: the terms that act in velocity alone, less what may be forces.

    A push by the unknown's own moments may belong to the collisions, as the drag towards u does in Dougherty's.
    So the outer forces are left out first, then all forces, and then none.
    """
    unknown = balance.unknown.symbol
    velocity = model.velocity.components
    terms = separate(balance.residual, velocity)
    summands = [(factor, term) for factor, coefficient in terms.items() for term in sympy.Add.make_args(coefficient)]
    local = [(factor, term) for factor, term in summands if _is_local(term * factor, unknown)]
    forces = tuple((factor, term) for factor, term in local if _is_force(factor, unknown, velocity))
    outer = tuple((factor, term) for factor, term in forces if not uses(term, unknown))
    for left_out in dict.fromkeys([outer, forces, ()]):
        stiff = dict.fromkeys(terms, S.Zero)
        for factor, term in (each for each in local if each not in left_out):
            stiff[factor] += term
        slow = {factor: coefficient - stiff[factor] for factor, coefficient in terms.items()}
        if join(stiff) != 0:
            yield replace(balance, slow=join(slow), stiff=join(stiff))


def _is_force(factor: Expr, unknown: Node, velocity: Sequence[Node]) -> bool:
    """Whether `factor` pushes along a component at a rate that only the others enter, as a magnetic field does."""
    rates = {v: derivative_of(factor, unknown, v) for v in velocity}
    return any(rate != 0 and set(leaves(rate)) <= set(velocity) - {v} for v, rate in rates.items())


def _regime(model: Model, equations: Sequence[Balance]) -> Regime | None:
    stiff = next((each for each in equations if each.unknown.kinetic and each.epsilon != 1), None)
    if stiff is None:
        if model.knudsen is not None and all(each.epsilon == 1 for each in equations) and model.regime is not None:
            cause = f"no term grows as '{model.knudsen.label}' goes to zero, so there is no {model.regime} regime"
            raise refusal(model.place("scaling", "regime"), cause, "divide the collision term by it, or drop 'regime'")
        return None
    unknown = stiff.unknown.symbol
    velocity = model.velocity.components
    pushes = [separate(derivative_of(stiff.stiff, unknown, v), velocity).get(S.One, S.Zero) for v in velocity]
    forced = any(push != 0 and not _is_local(push, unknown) for push in pushes)
    found: Regime = "diffusive" if stiff.middle != 0 else "high_field" if forced else "acoustic"
    if not stiff.evolves:
        return model.regime or found
    if model.regime not in (None, found):
        cause = f"the equation is in the {found} scaling, not the {model.regime} one"
        raise refusal(model.place("scaling", "regime"), cause, f"write 'regime: {found}', or rescale the equation")
    return found


def moments_vanish(structure: Structure, collision: Collision, expr: Expr) -> bool:
    """Whether `expr` has no conserved moments, whatever its unknowns are."""
    probe = structure.probe
    evaluate = probe.evaluator()
    integrands = [evaluate(expr) * evaluate(polynomial * collision.weight) for polynomial in collision.polynomials]
    size = np.array(max(float(probe.integrate(np.abs(each)).max()) for each in integrands))
    return math.isfinite(size) and all(relative_size(probe.integrate(each), size) < TOLERANCE for each in integrands)
