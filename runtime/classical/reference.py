"""Solve at finer and finer resolutions, until two of them agree."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from apnn.compiler.errors import InputError, SpecError
from apnn.compiler.pipeline import Compiled
from apnn.runtime.classical.level import Level, differences, memory_allowed, memory_needed, snapshots, solve_level
from apnn.runtime.classical.random_axes import MOST_GAUSS_VARIABLES
from apnn.runtime.classical.resolution import Resolution
from apnn.runtime.classical.solution import ClassicalSolution
from apnn.runtime.classical.stepping import Unsolved
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.equations import bind

# The problem without the user's choices for training. The plain loss keeps each unknown's residual in one piece.
UNTRAINED = ("network=null", "training=null", "loss=null", "loss.type=l2")
MOST_SOLUTIONS = 16
MOST_ADAPTATIONS = 6  # of the grid to the initial data; each can halve an element once
LONGEST_SECONDS = 240  # of processor time: a solution that took longer is not refined again


@dataclass(frozen=True)
class Reference:
    """`differences` are relative, by output, between this solution and the one of the resolution before."""

    compiled: Compiled
    approximation: ClassicalSolution
    differences: dict[str, float]
    converged: bool
    resolution: dict[str, Any]


def solve_reference(
    compile: Callable[[Sequence[str]], Compiled],
    *,
    limit: bool = False,
    tolerance: float | None = None,
    callback: Callable[[str], None] = lambda message: None,
) -> Reference:
    """`compile` compiles the spec with further settings. With `limit`, the fluid equations are solved instead.

    `tolerance` is the relative difference at which two resolutions agree. `callback` gets a line on each of them.
    """
    try:
        compiled = compile(UNTRAINED)
    except SpecError as error:  # its remedy may be a choice for training, which has no bearing here
        raise SpecError(
            replace(each, fix="" if "`loss`" in each.fix else each.fix) for each in error.diagnostics
        ) from None
    _check(compiled, limit)
    if tolerance is None:
        tolerance = default_tolerance(compiled)
    if not 1e-11 <= tolerance < 1:
        raise InputError(f"the tolerance must be at least 1e-11 and less than 1, not {tolerance:g}")
    resolution = Resolution.first(compiled, tolerance)
    # One solution says nothing about its error, so there has to be room for more.
    if (lack := _lack_of_memory(compiled, resolution, limit, room=2)) is not None:
        raise InputError(f"{lack}; use fewer dimensions or random variables, or train a network with 'apnn solve'")

    best: Level | None = None
    gaps: dict[str, float] = {}
    converged = False
    for _ in range(MOST_SOLUTIONS):
        began = time.process_time()
        try:
            level = _solve(compile([*UNTRAINED, *resolution.settings()]), resolution, limit, adapt=best is None)
        except (Unsolved, SpecError) as failure:  # the compiler sets a limit to the velocity resolution
            if not gaps:
                raise
            callback(f"stopped refining: {failure if isinstance(failure, Unsolved) else failure.diagnostics[0].cause}")
            break
        if best is not None:
            gaps = differences(best, level)
            converged = resolution.level > best.resolution.level and all(gap <= tolerance for gap in gaps.values())
        best = level
        callback(_summary(level, gaps))
        if converged:
            break
        resolution = level.resolution.adapted(level.snapshots)
        # Near a singularity the last modes never vanish, but once the outputs stop moving they do not matter.
        if resolution == level.resolution or (gaps and max(gaps.values()) <= tolerance):
            resolution = level.resolution.refined(level.snapshots).graded(compiled)
        slow = gaps and time.process_time() - began > LONGEST_SECONDS
        if reason := "a finer solution would take too long" if slow else _lack_of_memory(compiled, resolution, limit):
            callback(f"stopped refining: {reason}")
            break
    else:
        callback(f"stopped refining after {MOST_SOLUTIONS} resolutions")
    assert best is not None
    gaps = gaps or dict.fromkeys(differences(best, best), math.inf)
    return Reference(best.compiled, best.solution, gaps, converged, best.resolution.document(best.steps))


def default_tolerance(compiled: Compiled) -> float:
    """Looser where convergence is slower or dearer: on a bounded axis, and in many dimensions."""
    space, random = compiled.layout.space, compiled.layout.random
    if len(space) == 3 or len(random) > MOST_GAUSS_VARIABLES:
        return 3e-4
    return 1e-5 if len(space) <= 1 and len(random) <= 2 and all(each.periodic for each in space) else 1e-4


def _check(compiled: Compiled, limit: bool) -> None:
    model, layout = compiled.model, compiled.layout
    bounded = [each.name for each in layout.space if not each.periodic]
    if guessed := [name for name, each in model.parameters.items() if each.kind == "guess"]:
        raise InputError(
            f"the classical solver infers nothing: give '{guessed[0]}' a value, as in --set {guessed[0]}=1"
        )
    if model.conditions:
        raise InputError("the classical solver cannot impose 'conditions'; solve in time towards the steady state")
    # In both of these cases the emitted `start` is not quite the initial data.
    if any(each.jumps and each.shape.speed for each in compiled.system.fronts):
        raise InputError("the classical solver needs continuous initial data: smooth the jump, as tanh(100*x) does")
    if free := compiled.system.free_start:
        raise InputError(
            f"the classical solver cannot start '{free[0]}', whose equilibrium follows a field with no initial data"
        )
    if len(bounded) > 1:
        raise InputError(f"the classical solver takes one bounded space axis, and {' and '.join(bounded)} are bounded")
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


def _lack_of_memory(compiled: Compiled, resolution: Resolution, limit: bool, room: float = 1) -> str | None:
    needed, allowed = room * memory_needed(compiled.layout, resolution, limit), memory_allowed()
    if needed <= allowed:
        return None
    return (
        f"the classical solver would need about {needed / 1e9:.3g} GB of memory, and may use {allowed / 1e9:.3g} GB "
        f"({_sizes(resolution)})"
    )


def _solve(compiled: Compiled, resolution: Resolution, limit: bool, adapt: bool) -> Level:
    equations = bind(compiled.source)
    system = DiscreteSystem(compiled, equations, resolution.grid, limit)
    for _ in range(MOST_ADAPTATIONS * adapt):
        finer = resolution.adapted(snapshots(system, system.start[None]))
        if finer == resolution or _lack_of_memory(compiled, finer, limit, room=4):
            break
        resolution, system = finer, DiscreteSystem(compiled, equations, finer.grid, limit)
    return solve_level(compiled, system, resolution)


def _sizes(resolution: Resolution) -> str:
    grid = resolution.grid
    points = [f"{' × '.join(map(str, grid.shape))} points"] * bool(grid.space)
    samples = [f"{grid.sample_count} samples"] * bool(grid.samples)
    return ", ".join([*points, f"{len(resolution.velocity.indices())} velocity functions", *samples])


def _summary(level: Level, gaps: dict[str, float]) -> str:
    steps = f", {level.steps} time steps" * bool(level.steps)
    return _sizes(level.resolution) + steps + (f": differs by {max(gaps.values()):.1e}" if gaps else "")
