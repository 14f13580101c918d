"""The decomposition f = equilibrium + ε g of one kinetic unknown, and the state that its initial data give."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import sympy
from sympy import S

from apnn.compiler.analysis.collision import Collision, Relaxation
from apnn.compiler.analysis.probe import relative_size
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import named, put_in
from apnn.compiler.decimals import exact
from apnn.compiler.errors import refusal
from apnn.compiler.graph import Expr, Gaussian, Node, Unknown, inline, maxwellian, node, record, squared_norm
from apnn.compiler.moments import monomial_powers
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import separate, without

AT_EQUILIBRIUM = 1e-13


@dataclass(frozen=True)
class Split:
    """f = `equilibrium` + ε × `remainder`, where the remainder has no moments against `invariants`.

    The equilibrium is a function of the fields `macro`, whose typical values are `reference`. `profiles` span the
    equilibria, or their tangent at the reference state, and so fix the projection Π.
    """

    unknown: Node
    collision: Collision
    equilibrium: Expr
    macro: tuple[Node, ...]
    reference: tuple[Expr, ...]
    remainder: Node
    invariants: tuple[Expr, ...]
    profiles: tuple[Expr, ...]

    @property
    def linear(self) -> bool:
        return self.collision.profile is not None


def find_split(structure: Structure, unknown: Node, fresh: Callable[[str], str]) -> Split:
    """`fresh` turns a wished-for name into one that the spec does not use."""
    model = structure.model
    collision = structure.collisions[unknown]
    velocity = model.velocity.components
    arguments = record(unknown).arguments
    pointwise = tuple(each for each in arguments if each not in model.kinetic_coordinates)
    polynomials = [p for p in collision.polynomials if p not in structure.symmetry.even]
    remainder = node(Unknown(fresh("g"), arguments))

    def field(polynomial: Expr, positive: bool) -> Node:
        label = "rho" if polynomial == 1 else _mean_label(polynomial) if polynomial in velocity else "T"
        return node(Unknown(fresh(label), pointwise), positive and polynomial not in velocity)

    if collision.profile is not None:
        macro = tuple(field(p, False) for p in polynomials)
        invariants, profiles = biorthogonal(Normaliser(model), polynomials, collision.weight, collision.profile)
        equilibrium = sympy.Add(*(amplitude * profile for amplitude, profile in zip(macro, profiles, strict=True)))
        return Split(unknown, collision, equilibrium, macro, (S.Zero,) * len(macro), remainder, invariants, profiles)

    if (relaxation := collision.relaxation) is not None:
        return _relaxation_split(unknown, collision, relaxation, polynomials, remainder, pointwise, fresh)
    fields = {p: field(p, True) for p in polynomials}
    mean = [fields.get(v, S.Zero) if u is None else u for v, u in zip(velocity, collision.mean, strict=True)]
    temperature = fields[polynomials[-1]] if collision.temperature is None else collision.temperature
    scales = {v: structure.spreads[v].scale(model.bounds(v)) for v in velocity}
    typical = {v: exact(scale.center, 2) for v, scale in scales.items()} | {S.One: exact(structure.density, 2)}
    variance = exact(scales[velocity[0]].variance, 2)
    bell = maxwellian(S.One, [typical[v] for v in velocity], variance, velocity)
    return Split(
        unknown=unknown,
        collision=collision,
        equilibrium=maxwellian(fields[S.One], mean, temperature, velocity),
        macro=tuple(fields.values()),
        reference=tuple(typical.get(p, variance) for p in polynomials),
        remainder=remainder,
        invariants=tuple(polynomials),
        profiles=tuple(p * bell for p in polynomials),
    )


def _relaxation_split(
    unknown: Node,
    collision: Collision,
    relaxation: Relaxation,
    invariants: Sequence[Expr],
    remainder: Node,
    arguments: tuple[Node, ...],
    fresh: Callable[[str], str],
) -> Split:
    """The fields are the conserved moments themselves. Those that are not among `invariants` vanish by symmetry."""
    labels = ("rho", *(f"m{index}" for index in range(1, len(invariants))))
    fields = {p: node(Unknown(fresh(label), arguments)) for p, label in zip(invariants, labels, strict=True)}
    typical = dict(zip(collision.polynomials, relaxation.typical, strict=True))
    return Split(
        unknown=unknown,
        collision=collision,
        equilibrium=relaxation.equilibrium([fields.get(p, S.Zero) for p in collision.polynomials]),
        macro=tuple(fields.values()),
        reference=tuple(typical[p] for p in invariants),
        remainder=remainder,
        invariants=tuple(invariants),
        profiles=tuple(p * inline(relaxation.equilibrium(relaxation.typical)) for p in invariants),
    )


def _mean_label(velocity: Node) -> str:
    """ux for vx, u1 for v1, u_mu for mu."""
    return f"u{velocity.label[1:]}" if velocity.label.startswith("v") else f"u_{velocity.label}"


def biorthogonal(
    normalise: Normaliser, polynomials: Sequence[Expr], weight: Expr, profile: Expr
) -> tuple[tuple[Expr, ...], tuple[Expr, ...]]:
    """Invariants φᵢ and equilibria eⱼ with ∫ φᵢ eⱼ = δᵢⱼ, from polynomials orthonormal under weight × profile."""
    mass = normalise.integrate(weight * profile)
    if weight == profile != 1:
        weight = profile = profile / sympy.sqrt(mass)
    elif profile == 1:
        weight = weight / mass
    else:
        profile = profile / mass
    basis: list[Expr] = []
    for polynomial in polynomials:
        rest = polynomial - sum(normalise.integrate(polynomial * other * weight * profile) * other for other in basis)
        basis.append(rest / sympy.sqrt(normalise.integrate(rest**2 * weight * profile)))
    return tuple(p * weight for p in basis), tuple(p * profile for p in basis)


def vanishing_moments(structure: Structure, splits: Sequence[Split]) -> Callable[[Expr], Expr | None]:
    """A rule for `Normaliser`: the moments of a remainder that are zero, or follow from others."""
    model = structure.model
    velocity = model.velocity.components
    by_remainder = {split.remainder.label: split for split in splits}

    def known_moment(factor: Expr) -> Expr | None:
        atoms = [part for part in sympy.Mul.make_args(factor) if isinstance(part, Node) and part.label in by_remainder]
        if len(atoms) != 1 or not isinstance(op := atoms[0].op, Unknown) or set(op.derivatives) & set(velocity):
            return None
        collision = by_remainder[op.label].collision
        if collision.weight not in (1, *sympy.Mul.make_args(factor)):
            return None
        monomial = without(factor / atoms[0], collision.weight)
        powers = monomial_powers(monomial, velocity)
        if powers is None:
            return None
        odd = any(power % 2 for power, v in zip(powers, velocity, strict=True) if v in structure.symmetry.even)
        if odd or monomial in collision.polynomials:
            return S.Zero
        energy = squared_norm(velocity)
        if monomial == velocity[-1] ** 2 and energy in collision.polynomials:
            return normalise.integrate((monomial - energy) * collision.weight * atoms[0])
        return None

    normalise = Normaliser(model, known_moment)
    return known_moment


def initial_state(structure: Structure, split: Split, epsilon: Expr) -> tuple[Mapping[Node, Expr], float]:
    """The macroscopic fields and the remainder of the initial data, and their relative distance from equilibrium."""
    model = structure.model
    data = structure.initial[split.unknown]
    state = dict(zip(split.macro, _macro_values(structure, split, data), strict=True))
    evaluate = structure.probe.evaluator()
    for field, value in state.items():
        if field.is_positive and not (evaluate(value) > 0).all():
            what = "density" if field == split.macro[0] else "temperature"
            cause = f"the {what} of these data is not positive everywhere, so they have no Maxwellian"
            raise refusal(model.place("initial", split.unknown.label), cause, "add a small background density")
    # For an unknown that does not evolve, `initial` is only a guess.
    known = {each.unknown.symbol for each in structure.balances if each.evolves or model.time is None}
    others = {unknown: value for unknown, value in structure.initial.items() if unknown in known}
    difference = Normaliser(model)(data - put_in(put_in(split.equilibrium, state), others))
    departure = relative_size(evaluate(difference), evaluate(data))
    if departure < AT_EQUILIBRIUM:
        return state | {split.remainder: S.Zero}, 0.0
    return state | {split.remainder: difference / epsilon}, min(departure, 1.0)


def _macro_values(structure: Structure, split: Split, data: Expr) -> list[Expr]:
    model = structure.model
    velocity = model.velocity.components
    integrate = Normaliser(model).integrate
    if split.linear or split.collision.relaxation:
        return [integrate(invariant * data) for invariant in split.invariants]
    (factor, amplitude), *others = separate(data, velocity).items() or [(S.Zero, S.Zero)]
    all_free = len(split.collision.polynomials) == len(velocity) + 2
    if all_free and not others and isinstance(factor, Node) and isinstance(factor.op, Gaussian):
        given = {S.One: amplitude, **dict(zip(velocity, factor.op.mean, strict=True))}
        return [given.get(invariant, factor.op.temperature) for invariant in split.invariants]
    density = named("density", integrate(data))
    mean = {v: named(f"mean_{v.label}", integrate(v * data) / density) for v in velocity}
    # Where a mean is not conserved, the energy of the data's flow is heat to the equilibrium.
    fixed = zip(velocity, split.collision.mean, strict=True)
    squares = ((v - mean[v]) ** 2 if u is None else v**2 - put_in(u, structure.initial) ** 2 for v, u in fixed)
    thermal = sympy.Add(*squares) / len(velocity)
    values = {S.One: density, **mean}
    return [values[p] if p in values else integrate(thermal * data) / density for p in split.invariants]
