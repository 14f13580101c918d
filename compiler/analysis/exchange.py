"""Stiff terms that exchange between equations, so that what they conserve is a sum across unknowns.

Where a kinetic unknown exchanges with fields, as radiation does with a material, their equations are added to its own.
The exchange cancels, and what is left is an ordinary collision term. Between kinetic unknowns, as in a mixture, the
conservation laws join the loss: as ε → 0 the equations times ε give the equilibrium, and the laws give its motion.
So do those of a lone equation whose equilibrium has no known form.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy
from sympy import S

from apnn.compiler.analysis.collision import classical_invariants
from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import TOLERANCE, Probe, relative_size
from apnn.compiler.analysis.scaling import Balance
from apnn.compiler.calculus import put_in
from apnn.compiler.decimals import exact
from apnn.compiler.graph import Axis, Expr, Integral, Node, axes, find, uses
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_static

Moment = tuple[Balance, Expr]  # an equation, and the polynomial that a kinetic one is integrated against
LASTING_SHARE = 0.3  # of the time span, over which an error in a law builds up
AT_EQUILIBRIUM = 1e-7


@dataclass(frozen=True)
class Exchange:
    """The stiff equations that have no known equilibrium of their own, and exchange with others or keep their mass.

    `laws` are the combinations of their moments in which the stiff parts cancel. `rate` is how fast they relax at unit
    Knudsen number, and `departure` how far the initial data are from their common equilibrium.
    """

    balances: tuple[Balance, ...] = ()
    laws: tuple[Expr, ...] = ()
    rate: float = 0.0
    departure: float = 0.0

    def emphasis(self, balance: Balance, model: Model) -> Expr:
        """What turns an equation times ε into a rate, as the laws are. Without it they would drown the equilibrium."""
        if not self.laws or balance not in self.balances or model.time is None:
            return S.One
        lasting = LASTING_SHARE * model.time.length
        return 1 / (balance.stiffness + exact(self.rate * lasting, digits=1))


def partners(balance: Balance, equations: Sequence[Balance]) -> list[Balance]:
    """The other equations that the stiff part of `balance` may exchange with."""
    involved = (each for each in equations if uses(balance.stiff, each.unknown.symbol))
    others = (each for each in involved if each.unknown != balance.unknown)
    return [other for other in others if other.unknown.kinetic or (other.evolves and other.stiff != 0)]


def with_fields_added(probe: Probe, balance: Balance, equations: Sequence[Balance]) -> Balance | None:
    """`balance` plus the equations of the fields that take up what it loses, spread evenly over the velocities."""
    fields, measure = partners(balance, equations), probe.model.velocity.measure
    plain = all(not each.unknown.kinetic and each.middle == 0 and each.ordered for each in fields)
    if not (fields and plain and measure.is_finite and all(each.stiffness == balance.stiffness for each in fields)):
        return None
    for own, *shares in cancelling(probe, [(each, S.One) for each in (balance, *fields)]):
        if own == 1:
            normalise = Normaliser(probe.model)
            gains = sympy.Add(*(share * each.slow for share, each in zip(shares, fields, strict=True)))
            stiff = normalise(balance.stiff - normalise.integrate(balance.stiff) / measure)
            return replace(balance, slow=balance.slow + gains / measure, stiff=stiff)
    return None


def find_exchange(
    probe: Probe, unsplit: Sequence[Balance], equations: Sequence[Balance], initial: Mapping[Node, Expr]
) -> Exchange:
    """`unsplit` are those of the `equations` that have no collision term of their own."""
    stiff = [each for each in unsplit if each.epsilon != 1]
    coupled = tuple(each for each in stiff if partners(each, equations)) or tuple(
        each for each in stiff if each.unknown.kinetic and cancelling(probe, [(each, S.One)])
    )
    if not coupled:
        return Exchange()
    generic = probe.evaluator()
    rate = max(float(np.abs(generic(each.stiff.diff(each.unknown.symbol))).mean()) for each in coupled)
    departure = 0.0
    if all(each.unknown.symbol in initial for each in equations):
        at_start = (generic(Normaliser(probe.model)(put_in(each.stiff, initial))) for each in coupled)
        departure = max(map(relative_size, at_start, (generic(each.stiff) for each in coupled)))
    departure = min(departure, 1.0) * (departure > AT_EQUILIBRIUM)
    return Exchange(coupled, tuple(_laws(probe, coupled)), rate, departure)


def _laws(probe: Probe, coupled: Sequence[Balance]) -> Iterator[Expr]:
    """None where the laws alone would not close the limit, or where some kinetic unknown has no part in any."""
    if not all(
        each.evolves and each.ordered and each.middle == 0 and each.epsilon == coupled[0].epsilon for each in coupled
    ):
        return
    polynomials = (*classical_invariants(probe.model.velocity.components), *_internal_moments(coupled))
    moments = [(each, p) for each in coupled for p in (polynomials if each.unknown.kinetic else [S.One])]
    rows = cancelling(probe, moments)
    taking_part = [each for row in rows for share, (each, _) in zip(row, moments, strict=True) if share]
    if all(each in taking_part for each in coupled):
        integrate = Normaliser(probe.model).integrate
        slow = [integrate(p * each.slow) if each.unknown.kinetic else each.slow for each, p in moments]
        yield from (sympy.Add(*(share * part for share, part in zip(row, slow, strict=True))) for row in rows)


def _internal_moments(coupled: Sequence[Balance]) -> tuple[Expr, ...]:
    """The functions of internal coordinates, such as an energy, that the stiff parts take moments against."""
    tests = (op.operand / each.unknown.symbol for each in coupled for op in find(Integral, each.stiff).values())
    return tuple(dict.fromkeys(test for test in tests if is_static(test) and Axis.INTERNAL in axes(test)))


def cancelling(probe: Probe, moments: Sequence[Moment]) -> list[list[Expr]]:
    """Constant combinations of the `moments` of the stiff parts that vanish for every state, each led by a 1."""
    values, sizes = np.concatenate([_sampled(probe, moments, variant) for variant in range(2 * len(moments))], axis=1)
    lengths = np.linalg.norm(sizes, axis=0)
    if not np.isfinite(values).all() or not lengths.all():
        return []
    rows, kept, columns = [], list[int](), values / lengths
    for index in reversed(range(len(moments))):  # each moment is either made of later ones, or independent of them
        shares = np.linalg.lstsq(columns[:, kept], columns[:, index], rcond=None)[0]
        if np.linalg.norm(columns[:, kept] @ shares - columns[:, index]) > 10 * TOLERANCE:
            kept.append(index)
            continue
        row = np.eye(len(moments))[index]
        row[kept] = -shares * (np.abs(shares) > 100 * TOLERANCE) * lengths[index] / lengths[kept]
        rows.append([exact(share, digits=7) for share in row])
    return rows[::-1]


def _sampled(probe: Probe, moments: Sequence[Moment], variant: int) -> Array:
    """The moments for one test state, and those of the absolute values: (2, points, moments)."""
    guessed = {p.symbol for p in probe.model.parameters.values() if p.kind == "guess"}  # a law must hold for any value
    at = {each: value * (1 + 0.01 * variant * (each in guessed)) for each, value in probe.values.items()}
    evaluate = Evaluator(at, probe.weights, lambda op: probe.generic(op, variant=variant))
    columns = []
    for balance, polynomial in moments:
        part = evaluate(polynomial * balance.stiff)
        columns.append(
            [(probe.integrate(each) if balance.unknown.kinetic else each).ravel() for each in (part, np.abs(part))]
        )
    return np.stack(np.broadcast_arrays(*map(np.array, columns)), axis=-1)
