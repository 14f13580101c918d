"""Solve at finer and finer resolutions, until two of them agree."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from apnn.compiler.errors import InputError, SpecError
from apnn.compiler.pipeline import Compiled
from apnn.runtime.classical.comparison import differences
from apnn.runtime.classical.iteration import Unsolved
from apnn.runtime.classical.jumps import initial_jumps
from apnn.runtime.classical.level import Level, snapshots, solve_level
from apnn.runtime.classical.memory import lack_of_memory
from apnn.runtime.classical.random_axes import MOST_GAUSS_VARIABLES
from apnn.runtime.classical.resolution import Resolution
from apnn.runtime.classical.scheme import Scheme, choose_scheme
from apnn.runtime.classical.solution import ClassicalSolution
from apnn.runtime.classical.untrained import Compile

MOST_SOLUTIONS = 16
MOST_ADAPTATIONS = 6  # of the grid to the initial data; each can halve an element once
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
    compile: Compile,
    *,
    limit: bool = False,
    tolerance: float | None = None,
    callback: Callable[[str], None] = lambda message: None,
) -> Reference:
    """`compile` compiles the spec with further settings. With `limit`, the fluid equations are solved instead.

    `tolerance` is the relative difference at which two resolutions agree. `callback` gets a line on each of them.
    """
    if tolerance is not None and not 1e-11 <= tolerance < 1:
        raise InputError(f"the tolerance must be at least 1e-11 and less than 1, not {tolerance:g}")
    scheme = choose_scheme(compile, limit)
    resolution = Resolution.first(scheme.compiled, tolerance or default_tolerance(scheme.compiled), scheme.collisions)
    # One solution says nothing about its error, so there has to be room for more.
    if lack := lack_of_memory(scheme, resolution, room=2):
        raise InputError(f"{lack}; use fewer dimensions or random variables, or train a network with 'apnn solve'")
    first = _first_level(scheme, resolution)
    callback(str(first))
    best, gaps, converged = _refine(scheme, first, callback)
    gaps = gaps or dict.fromkeys(differences(best.solution, best.solution), math.inf)
    compiled = scheme.compiled.with_velocity(best.resolution.velocity)
    return Reference(compiled, best.solution, gaps, converged, best.resolution.document(best.steps))


def default_tolerance(compiled: Compiled) -> float:
    """Looser where convergence is slower or dearer: on a bounded axis, at jumps and corners, and in many dimensions."""
    space, random = compiled.layout.space, compiled.layout.random
    if initial_jumps(compiled) or sum(not each.periodic for each in space) > 1:
        return 1e-3
    if len(space) == 3 or len(random) > MOST_GAUSS_VARIABLES:
        return 3e-4
    return 1e-5 if len(space) <= 1 and len(random) <= 2 and all(each.periodic for each in space) else 1e-4


def _first_level(scheme: Scheme, resolution: Resolution) -> Level:
    """On a grid that is first adapted to the initial data."""
    system = scheme.system(resolution)
    for _ in range(MOST_ADAPTATIONS):
        finer = resolution.adapted(snapshots(system, system.start[None]))
        if finer == resolution or lack_of_memory(scheme, finer, room=4):
            break
        resolution, system = finer, system.on(finer.grid)
    return solve_level(system, resolution)


def _refine(scheme: Scheme, best: Level, tell: Callable[[str], None]) -> tuple[Level, dict[str, float], bool]:
    """The last solution, its differences from the one before, and whether those show that it has converged."""
    tolerance = best.resolution.tolerance
    gaps: dict[str, float] = {}
    history: list[float] = []
    agreed = slow = False
    for _ in range(MOST_SOLUTIONS - 1):
        resolution = best.resolution.adapted(best.snapshots)
        # Near a singularity the last modes never vanish, but once the outputs stop moving they do not matter.
        if everywhere := agreed or resolution == best.resolution:
            resolution = best.resolution.refined(best.snapshots).graded(scheme.compiled)
        if obstacle := "a finer solution would take too long" if slow else lack_of_memory(scheme, resolution):
            tell(f"stopped refining: {obstacle}")
            break
        began = time.process_time()
        try:
            level = solve_level(scheme.system(resolution), resolution)
        except (Unsolved, SpecError) as failure:  # the compiler sets a limit to the velocity resolution
            if not gaps:
                raise
            tell(f"stopped refining: {failure if isinstance(failure, Unsolved) else failure.diagnostics[0].cause}")
            break
        best, gaps = level, differences(best.solution, level.solution)
        if level.imbalance is not None:
            gaps["conditions"] = level.imbalance
        tell(f"{level}: differs by {max(gaps.values()):.1e}")
        agreed = all(gap <= tolerance for gap in gaps.values())
        if everywhere:
            if agreed:
                return best, gaps, True
            history.append(max(gaps.values()))
        slow = time.process_time() - began > _longest_seconds(history, tolerance)
    else:
        tell(f"stopped refining after {MOST_SOLUTIONS} resolutions")
    return best, gaps, False


def _longest_seconds(history: Sequence[float], tolerance: float) -> float:
    """`history` holds the difference that each refinement of everything has made."""
    if len(history) < 3:
        return LONGEST_SECONDS
    best_gain = min(history[-1] / history[-2], history[-2] / history[-3])
    return LONGEST_SECONDS if history[-1] * best_gain**FORESIGHT <= tolerance else HOPELESS_SECONDS
