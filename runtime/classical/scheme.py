"""What the solver refuses, and in which variables it solves the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from apnn.compiler.errors import InputError, SpecError
from apnn.compiler.pipeline import Compiled
from apnn.runtime.classical.grid import Grid
from apnn.runtime.classical.jumps import crossed_axis, initial_jumps, sharp_settings
from apnn.runtime.classical.resolution import Resolution
from apnn.runtime.classical.sweep import collisions
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.equations import bind

UNSPLIT = "network.ansatz=unsplit"
MOST_COLLISIONS = 500  # over the time span, for which sweeps are quick
MOST_STEADY_COLLISIONS = 30  # on the way through the domain; sweeps go with the square of this
FEW_STEADY_COLLISIONS = 3  # the same, up to which they also beat the full matrices of one bounded axis
SMALL_BASIS = 30  # up to here a full matrix for each element costs a time step no more than sweeps


@dataclass(frozen=True)
class Scheme:
    """`compile` takes further settings. `collisions` are those of a particle, if the problem is swept."""

    compile: Callable[[Sequence[str]], Compiled]
    settings: tuple[str, ...]
    collisions: float | None = None
    limit: bool = False

    @property
    def swept(self) -> bool:
        return self.collisions is not None

    def systems(self, resolution: Resolution) -> tuple[Compiled, Callable[[Grid], DiscreteSystem]]:
        """The problem with the velocities of `resolution`, and what makes it discrete on a grid."""
        compiled = self.compile([*self.settings, *resolution.settings()])
        equations = bind(compiled.source)
        return compiled, lambda grid: DiscreteSystem(compiled, equations, grid, self.limit, self.swept)


def choose_scheme(compile: Callable[[Sequence[str]], Compiled], compiled: Compiled, limit: bool) -> Scheme:
    layout, jumps = compiled.layout, initial_jumps(compiled)
    bounded = [each.name for each in layout.space if not each.periodic]
    _check(compiled, bounded, limit)
    sharp = tuple(sharp_settings(compiled))
    whole, coarse = Scheme(compile, (UNSPLIT, *sharp)), Resolution.probe(compiled)
    if layout.time is None:  # between mirrors each velocity settles only as fast as it collides
        gains = all(each.kind in ("inflow", "diffuse", "periodic") for each in compiled.system.structure.boundary)
    else:
        gains = bool(jumps) or coarse.velocity.size > SMALL_BASIS
    count = None
    if len(bounded) > 1 or (bounded and gains):
        try:
            count = collisions(whole.systems(coarse)[1](coarse.grid))
        except SpecError:  # a whole unknown may need a starting guess, which the split variables bring with them
            if len(bounded) > 1:
                raise
    most = MOST_COLLISIONS if layout.time else MOST_STEADY_COLLISIONS if len(bounded) > 1 else FEW_STEADY_COLLISIONS
    if count is not None and count <= most:
        return replace(whole, collisions=count)
    if len(bounded) > 1:
        need = (
            "kinetic unknowns alone, on a grid of velocities as walls have"
            if count is None
            else f"at most {most} collisions of a particle, and there are about {count:.2g}"
        )
        raise InputError(f"with {' and '.join(bounded)} bounded the classical solver takes {need}; train a network")
    if jumps and (count or 0) > most and not all(each.split.linear for each in compiled.system.micro_macro.values()):
        raise InputError(
            f"with about {count:.2g} collisions of a particle, a jump in the initial data makes shocks too thin "
            f"for the classical solver, which takes {most}; raise the Knudsen number, or train a network"
        )
    # The remainder cannot start where its equilibrium follows a field that has no initial data; the whole unknown can.
    return whole if compiled.system.free_start and not limit else Scheme(compile, sharp, limit=limit)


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
