"""What the solver refuses, and in which variables it solves the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from apnn.compiler.errors import InputError, SpecError
from apnn.compiler.pipeline import Compiled
from apnn.runtime.classical.jumps import crossed_axis, initial_jumps, sharp_settings
from apnn.runtime.classical.resolution import Resolution
from apnn.runtime.classical.sweep import collisions
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.classical.untrained import Compile, Untrained
from apnn.runtime.equations import bind

SPLIT, WHOLE = "network.ansatz=split", "network.ansatz=unsplit"
MOST_COLLISIONS = 500  # over the time span, for which sweeps are quick
MOST_STEADY_COLLISIONS = 30  # on the way through the domain; sweeps go with the square of this
FEW_STEADY_COLLISIONS = 3  # the same, up to which they also beat the full matrices of one bounded axis
SMALL_BASIS = 30  # up to here a full matrix for each element costs a time step no more than sweeps


@dataclass(frozen=True)
class Scheme:
    """`collisions` are those of a particle, if the problem is swept."""

    compiled: Untrained
    collisions: float | None = None
    limit: bool = False

    @property
    def swept(self) -> bool:
        return self.collisions is not None

    def system(self, resolution: Resolution) -> DiscreteSystem:
        compiled = self.compiled.with_velocity(resolution.velocity)
        equations = bind(self.compiled.source, resolution.velocity)
        return DiscreteSystem(compiled, equations, resolution.grid, self.limit, self.swept)


def choose_scheme(compile: Compile, limit: bool) -> Scheme:
    variant = cache(partial(Untrained.of, compile))
    ansatz = SPLIT if compile(()).system.structure.collisions else WHOLE
    compiled = variant(ansatz)
    bounded = [each.name for each in compiled.layout.space if not each.periodic]
    _check(compiled, bounded, limit)
    sharp, count = sharp_settings(compiled), None
    if len(bounded) > 1 or (bounded and _may_gain_from_sweeps(compiled)):
        try:
            count = collisions(Scheme(variant(WHOLE, *sharp)).system(Resolution.probe(compiled)))
        except SpecError:  # a whole unknown may need a starting guess, which the split variables bring with them
            if len(bounded) > 1:
                raise
    steady = MOST_STEADY_COLLISIONS if len(bounded) > 1 else FEW_STEADY_COLLISIONS
    most = steady if compiled.layout.time is None else MOST_COLLISIONS
    if count is not None and count <= most:
        return Scheme(variant(WHOLE, *sharp), count)
    _check_unswept(compiled, bounded, count, most)
    # The remainder cannot start where its equilibrium follows a field that has no initial data; the whole unknown can.
    return Scheme(variant(WHOLE if compiled.system.free_start and not limit else ansatz, *sharp), limit=limit)


def _may_gain_from_sweeps(compiled: Compiled) -> bool:
    """Along one bounded axis."""
    if compiled.layout.time is None:  # between mirrors each velocity settles only as fast as it collides
        return all(each.kind in ("inflow", "diffuse", "periodic") for each in compiled.system.structure.boundary)
    return bool(initial_jumps(compiled)) or Resolution.probe(compiled).velocity.size > SMALL_BASIS


def _check_unswept(compiled: Compiled, bounded: Sequence[str], count: float | None, most: int) -> None:
    """A particle has a `count` of collisions beyond the `most` that sweeps take, or the velocities do not stream."""
    if len(bounded) > 1:
        need = (
            "kinetic unknowns alone, on a grid of velocities as walls have"
            if count is None
            else f"at most {most} collisions of a particle, and there are about {count:.2g}"
        )
        raise InputError(f"with {' and '.join(bounded)} bounded the classical solver takes {need}; train a network")
    linear = all(each.split.linear for each in compiled.system.micro_macro.values())
    if count is not None and initial_jumps(compiled) and not linear:
        raise InputError(
            f"with about {count:.2g} collisions of a particle, a jump in the initial data makes shocks too thin "
            f"for the classical solver, which takes {most}; raise the Knudsen number, or train a network"
        )


def _check(compiled: Compiled, bounded: Sequence[str], limit: bool) -> None:
    model = compiled.model
    if model.inferred:
        name = model.inferred[0]
        is_field = any(each.name == name for each in model.fields)
        fix = f"move '{name}' to 'definitions'" if is_field else f"give '{name}' a value, as in --set {name}=1"
        raise InputError(f"the classical solver infers nothing: {fix}")
    if model.conditions and model.time is not None:
        raise InputError("the classical solver imposes 'conditions' on steady problems only; train a network")
    if any(crossed_axis(compiled, each) is None for each in initial_jumps(compiled)):
        raise InputError(
            "the classical solver takes a jump in the initial data only at a fixed value of one bounded coordinate: "
            "smooth this one, as tanh(100*x) does"
        )
    if limit and compiled.system.limit is None:
        raise InputError(
            "this problem has no closed fluid equations to solve: "
            "they need 'scaling' and a collision term with a known equilibrium"
        )
    if limit and bounded:
        raise InputError(
            f"the fluid equations have no boundary conditions at the ends of {bounded[0]}: those come from a "
            "Knudsen layer, which is not derived; solve the kinetic problem at a small Knudsen number instead"
        )
