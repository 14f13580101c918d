"""Finds the invariants and the equilibrium of a collision operator, by trying candidates on it.

The candidates for an invariant are 1, vⱼ and |v|², times 1 or a Gaussian of the operator. Those for the equilibrium
are the same polynomials times a profile taken from the operator, and then the Maxwellians.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import sympy
from sympy import S

from apnn.compiler.analysis.numeric import Array
from apnn.compiler.analysis.probe import TOLERANCE, Probe, relative_size
from apnn.compiler.calculus import derivative_of, differentiate
from apnn.compiler.decimals import exact
from apnn.compiler.graph import (
    Boltzmann,
    Expr,
    Gaussian,
    Integral,
    Node,
    Unknown,
    coordinates,
    find,
    leaves,
    maxwellian,
    squared_norm,
    substitute,
    uses,
)
from apnn.compiler.separation import envelope, expand_over, is_kinetic, is_static, separate

PERTURBATION = 1e-4


@dataclass(frozen=True)
class Relaxation:
    """The operator `frequency` × (f − `target`). In the target, `amounts` stand for the conserved moments."""

    frequency: Expr
    target: Expr
    amounts: tuple[Node, ...]
    typical: tuple[Expr, ...]  # their values in the data

    def equilibrium(self, moments: Sequence[Expr]) -> Expr:
        return substitute(self.target, dict(zip(self.amounts, moments, strict=True)))


@dataclass(frozen=True)
class Collision:
    """The structure of a collision operator.

    It conserves the moments of polynomial × `weight`, for each of `polynomials`. If `profile` is given, its
    equilibria are the combinations of polynomial × `profile`. Otherwise they are the targets of a `relaxation`, or
    Maxwellians, whose `mean` and `temperature` are as given, or free where they are None.
    `rate` is how fast a departure from equilibrium decays.
    """

    polynomials: tuple[Expr, ...]
    weight: Expr
    profile: Expr | None
    mean: tuple[Expr | None, ...] = ()
    temperature: Expr | None = None
    rate: float = 0.0
    relaxation: Relaxation | None = None


def classical_invariants(velocity: Sequence[Node]) -> tuple[Expr, ...]:
    """The polynomials of mass, momentum and energy."""
    return S.One, *velocity, squared_norm(velocity)


def drift_and_diffusion(
    operator: Expr, unknown: Node, velocity: Sequence[Node]
) -> tuple[tuple[Expr, ...], Expr] | None:
    """The mean and the temperature of the Maxwellian in which a linear drift in velocity balances the diffusion."""
    first = velocity[0]
    diffusion = derivative_of(operator, unknown, first, first)
    drifts = {v: expand_over(derivative_of(operator, unknown, v), is_kinetic) for v in velocity}
    if diffusion == 0 or is_kinetic(diffusion) or not all(v in drift for v, drift in drifts.items()):
        return None
    return tuple(-drift.get(S.One, S.Zero) / drift[v] for v, drift in drifts.items()), diffusion / drifts[first][first]


class CollisionFinder:
    """Examines `operator`, which stands on the left of its equation and acts on the kinetic `unknown` alone."""

    def __init__(self, probe: Probe, unknown: Node, operator: Expr, density: float) -> None:
        self.probe = probe
        self.unknown = unknown
        self.operator = operator
        self.density = density
        self.velocity = probe.model.velocity.components
        self.terms = separate(operator, self.velocity)
        self.known = probe.evaluator()
        self.response = self.known(operator)

    def find(self) -> Collision | None:
        if not np.isfinite(self.response).all() or not self.response.any():
            return None
        candidates = self._independent(classical_invariants(self.velocity))
        bells = list(self._static_gaussians())
        conserved = {weight: [p for p in candidates if self._conserves(p * weight)] for weight in (S.One, *bells)}
        weight, polynomials = max(conserved.items(), key=lambda entry: len(entry[1]))
        if S.One not in polynomials:
            return None
        return self._linear(polynomials, weight, bells) or self._maxwellian(polynomials, weight)

    def _linear(self, polynomials: Sequence[Expr], weight: Expr, bells: Sequence[Expr]) -> Collision | None:
        endless = {each.coordinate for each in self.probe.model.internal if np.isinf(each.length)}
        for profile in dict.fromkeys([*bells, *self._profiles()]):
            if endless - coordinates(profile * weight):  # its mass would be infinite
                continue
            # The operator need not be linear, as with a rate that depends on the density, so the states have mass.
            if all(self._vanishes_at((1 + p) * profile) for p in (S.Zero, *polynomials)):
                return Collision(tuple(polynomials), weight, profile, rate=self._rate(profile, polynomials, weight))
        return None

    def _maxwellian(self, polynomials: Sequence[Expr], weight: Expr) -> Collision | None:
        if weight != 1 or self.probe.model.internal or self.probe.model.velocity.kind != "box":
            return None
        for mean, temperature in self._maxwellian_shapes():
            free_mean = tuple(None if v in polynomials else u for v, u in zip(self.velocity, mean, strict=True))
            free_temperature = None if squared_norm(self.velocity) in polynomials else temperature
            state = self._some_maxwellian(free_mean, free_temperature)
            if state is not None and self._vanishes_at(state):
                rate = self._rate(state, polynomials, weight)
                return Collision(tuple(polynomials), weight, None, free_mean, free_temperature, rate)
        return None

    def _independent(self, candidates: Sequence[Expr]) -> list[Expr]:
        """Those that are no combination of earlier ones, as |v|² is of 1 on a sphere."""
        columns = [np.broadcast_to(self.known(each), self.probe.weights.shape).ravel() for each in candidates]
        unit = np.array([column / (np.abs(column).max() or 1.0) for column in columns])
        ranks = [np.linalg.matrix_rank(unit[: count + 1], tol=TOLERANCE) for count in range(len(unit))]
        return [each for each, gain in zip(candidates, np.diff([0, *ranks]), strict=True) if gain]

    def _conserves(self, test: Expr) -> bool:
        return self.probe.cancels(self.known(test) * self.response)

    def _apply(self, state: Expr) -> Array:
        def functions(op: Unknown) -> Array:
            if op.label != self.unknown.label:
                return self.probe.generic(op)
            return np.broadcast_arrays(self.known(reduce(differentiate, op.derivatives, state)), self.probe.weights)[0]

        return self.probe.evaluator(functions)(self.operator)

    def _vanishes_at(self, state: Expr) -> bool:
        size = np.abs(self.known(state)).max() / np.abs(self.known(self.unknown)).max()
        return relative_size(self._apply(state), size * self.response) < 10 * TOLERANCE

    def _static_gaussians(self) -> Iterator[Expr]:
        if find(Boltzmann, self.operator):
            yield sympy.exp(-squared_norm(self.velocity) / 4)
        for factor in (*self.terms, *(op.operand for op in find(Integral, self.operator).values())):
            bell = envelope(factor, self.velocity)
            if bell is not None and is_static(bell[0]):
                yield bell[0]

    def _profiles(self) -> Iterator[Expr]:
        """Functions of velocity alone that might span the equilibria: 1, and each gain over each loss."""
        yield S.One
        gains = [factor for factor in self.terms if is_static(factor) and is_kinetic(factor)]
        losses = [factor / self.unknown for factor in self.terms if is_static(factor / self.unknown)]
        yield from gains
        yield from (gain / loss for gain in gains for loss in losses)
        for mean, temperature in self._maxwellian_shapes():
            if temperature is not None and None not in mean:
                state = maxwellian(S.One, mean, temperature, self.velocity)
                if is_static(state):
                    yield from separate(state, self.velocity)

    def _maxwellian_shapes(self) -> Iterator[tuple[tuple[Expr | None, ...], Expr | None]]:
        """Means and temperatures: free, of the operator's Gaussians, and of its drift and diffusion in velocity."""
        yield (None,) * len(self.velocity), None
        for factor in self.terms:
            if bell := envelope(factor, self.velocity):
                yield tuple(mean for mean, _ in bell[1]), bell[1][0][1]
        if shape := drift_and_diffusion(self.operator, self.unknown, self.velocity):
            yield shape

    def _some_maxwellian(self, mean: Sequence[Expr | None], temperature: Expr | None) -> Expr | None:
        """One member of a family of Maxwellians, if all that is not free in it is given."""
        scales = [self.probe.scales[v] for v in self.velocity]
        given = [each for each in (*mean, temperature) if each is not None]
        holds_gaussian = any(isinstance(leaf.op, Gaussian) for each in given for leaf in leaves(each))
        if holds_gaussian or any(uses(each, self.unknown) for each in given):
            return None
        means = [exact(s.center + 0.1 * s.variance**0.5) if u is None else u for u, s in zip(mean, scales, strict=True)]
        return maxwellian(
            S.One, means, exact(scales[0].variance) if temperature is None else temperature, self.velocity
        )

    def _rate(self, equilibrium: Expr, polynomials: Sequence[Expr], weight: Expr) -> float:
        """The decay rate of what streaming makes of an equilibrium, at the density of the data."""
        probe = self.probe
        mass = float(probe.integrate(self.known(equilibrium)).mean())
        equilibrium = equilibrium * exact(self.density / mass)
        first = self.velocity[0]
        if first in probe.model.velocity.periodic:
            first = sympy.cos(exact(2 * np.pi / np.ptp(probe.model.bounds(first))) * first)
        pushed = first * polynomials[-1]
        shape = self.known(equilibrium)
        values = np.concatenate(np.broadcast_arrays(probe.weights, *map(self.known, (*polynomials, pushed)))[1:], 2)
        gram = (values * shape * self.known(weight) * probe.weights).swapaxes(1, 2) @ values
        shares = np.linalg.solve(gram[:, :-1, :-1], gram[:, :-1, -1:])
        departure = (values[..., -1:] - values[..., :-1] @ shares) * shape
        # The rest of the push is along the equilibria, where the operator does not change.
        step = exact(PERTURBATION * float((gram[:, 0, 0] / gram[:, -1, -1]).min()) ** 0.5)
        change = self._apply(equilibrium * (1 + step * pushed)) - self._apply(equilibrium * (1 - step * pushed))
        rates = probe.integrate(change * departure) / (2 * float(step) * probe.integrate(departure**2))
        return float(rates.mean())
