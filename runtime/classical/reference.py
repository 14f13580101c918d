"""Solve at finer and finer resolutions, until two of them agree."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from apnn.compiler.errors import InputError, SpecError
from apnn.compiler.pipeline import Compiled
from apnn.runtime.classical.jumps import initial_jumps
from apnn.runtime.classical.level import Level, differences, memory_allowed, memory_needed, snapshots, solve_level
from apnn.runtime.classical.random_axes import MOST_GAUSS_VARIABLES
from apnn.runtime.classical.resolution import Resolution
from apnn.runtime.classical.scheme import Scheme, choose_scheme
from apnn.runtime.classical.solution import ClassicalSolution
from apnn.runtime.classical.stepping import Unsolved

# The problem without the user's choices for training. The plain loss keeps each unknown's residual in one piece.
UNTRAINED = ("network=null", "training=null", "loss=null", "loss.type=l2")
MOST_SOLUTIONS = 16
MOST_ADAPTATIONS = 6  # of the grid to the initial data; each can halve an element once
CONTRADICTION = 0.03  # an imbalance that no lack of resolution explains
LONGEST_SECONDS = 240  # of processor time: a solution that took longer is not refined again
HOPELESS_SECONDS = 10  # the same where the tolerance is more than FORESIGHT refinements away
FORESIGHT = 3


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
    base: Sequence[str] = UNTRAINED
    try:
        compiled = compile(base)
        if compiled.system.structure.collisions and not compiled.system.micro_macro:
            base = (*base, "network.ansatz=split")  # what suits a network has no bearing on the scheme
            compiled = compile(base)
    except SpecError as error:  # its remedy may be a choice for training, which has no bearing here
        raise SpecError(
            replace(each, fix="" if "`loss`" in each.fix else each.fix) for each in error.diagnostics
        ) from None
    scheme = choose_scheme(lambda settings: compile([*base, *settings]), compiled, limit)
    compiled = compile([*base, *scheme.settings]) if scheme.settings else compiled
    if tolerance is None:
        tolerance = default_tolerance(compiled)
    if not 1e-11 <= tolerance < 1:
        raise InputError(f"the tolerance must be at least 1e-11 and less than 1, not {tolerance:g}")
    resolution = Resolution.first(compiled, tolerance, scheme.collisions)
    # One solution says nothing about its error, so there has to be room for more.
    if (lack := _lack_of_memory(compiled, resolution, scheme, room=2)) is not None:
        raise InputError(f"{lack}; use fewer dimensions or random variables, or train a network with 'apnn solve'")

    best: Level | None = None
    gaps: dict[str, float] = {}
    converged, history = False, list[float]()
    for _ in range(MOST_SOLUTIONS):
        began = time.process_time()
        try:
            level = _solve(scheme, resolution, adapt=best is None)
        except (Unsolved, SpecError) as failure:  # the compiler sets a limit to the velocity resolution
            if not gaps:
                raise
            callback(f"stopped refining: {failure if isinstance(failure, Unsolved) else failure.diagnostics[0].cause}")
            break
        if level.imbalance > CONTRADICTION:
            raise InputError(
                "the 'conditions' contradict the equations, which settle what they ask for; leave them out"
            )
        if best is not None:
            gaps = differences(best, level) | ({"conditions": level.imbalance} if compiled.model.conditions else {})
            converged = resolution.level > best.resolution.level and all(gap <= tolerance for gap in gaps.values())
            history += [max(gaps.values())] * (resolution.level > best.resolution.level)
        best = level
        callback(_summary(level, gaps))
        if converged:
            break
        resolution = level.resolution.adapted(level.snapshots)
        # Near a singularity the last modes never vanish, but once the outputs stop moving they do not matter.
        if resolution == level.resolution or (gaps and max(gaps.values()) <= tolerance):
            resolution = level.resolution.refined(level.snapshots).graded(compiled)
        slow = gaps and time.process_time() - began > _longest_seconds(history, tolerance)
        if reason := "a finer solution would take too long" if slow else _lack_of_memory(compiled, resolution, scheme):
            callback(f"stopped refining: {reason}")
            break
    else:
        callback(f"stopped refining after {MOST_SOLUTIONS} resolutions")
    assert best is not None
    gaps = gaps or dict.fromkeys(differences(best, best), math.inf)
    return Reference(best.compiled, best.solution, gaps, converged, best.resolution.document(best.steps))


def default_tolerance(compiled: Compiled) -> float:
    """Looser where convergence is slower or dearer: on a bounded axis, at jumps and corners, and in many dimensions."""
    space, random = compiled.layout.space, compiled.layout.random
    if initial_jumps(compiled) or sum(not each.periodic for each in space) > 1:
        return 1e-3
    if len(space) == 3 or len(random) > MOST_GAUSS_VARIABLES:
        return 3e-4
    return 1e-5 if len(space) <= 1 and len(random) <= 2 and all(each.periodic for each in space) else 1e-4


def _longest_seconds(history: Sequence[float], tolerance: float) -> float:
    """`history` holds the difference that each refinement of everything has made."""
    if len(history) < 3:
        return LONGEST_SECONDS
    best_gain = min(history[-1] / history[-2], history[-2] / history[-3])
    return LONGEST_SECONDS if history[-1] * best_gain**FORESIGHT <= tolerance else HOPELESS_SECONDS


def _lack_of_memory(compiled: Compiled, resolution: Resolution, scheme: Scheme, room: float = 1) -> str | None:
    needed, allowed = room * memory_needed(compiled.layout, resolution, scheme.limit, scheme.swept), memory_allowed()
    if needed <= allowed:
        return None
    return (
        f"the classical solver would need about {needed / 1e9:.3g} GB of memory, and may use {allowed / 1e9:.3g} GB "
        f"({_sizes(resolution)})"
    )


def _solve(scheme: Scheme, resolution: Resolution, adapt: bool) -> Level:
    compiled, discrete = scheme.systems(resolution)
    system = discrete(resolution.grid)
    for _ in range(MOST_ADAPTATIONS * adapt):
        finer = resolution.adapted(snapshots(system, system.start[None]))
        if finer == resolution or _lack_of_memory(compiled, finer, scheme, room=4):
            break
        resolution, system = finer, discrete(finer.grid)
    return solve_level(compiled, system, resolution)


def _sizes(resolution: Resolution) -> str:
    grid = resolution.grid
    points = [f"{' × '.join(map(str, grid.shape))} points"] * bool(grid.space)
    samples = [f"{grid.sample_count} samples"] * bool(grid.samples)
    return ", ".join([*points, f"{len(resolution.velocity.indices())} velocity functions", *samples])


def _summary(level: Level, gaps: dict[str, float]) -> str:
    steps = f", {level.steps} time steps" * bool(level.steps)
    return _sizes(level.resolution) + steps + (f": differs by {max(gaps.values()):.1e}" if gaps else "")
