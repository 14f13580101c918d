"""The memory that a resolution needs, estimated from its sizes alone."""

from __future__ import annotations

import math
import os

from apnn.runtime.classical.iteration import DEPTH
from apnn.runtime.classical.preconditioner import Plan
from apnn.runtime.classical.resolution import Resolution
from apnn.runtime.classical.scheme import Scheme
from apnn.runtime.classical.stepping import STAGES


def memory_allowed() -> float:
    """In bytes: half of what the machine has."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2


def lack_of_memory(scheme: Scheme, resolution: Resolution, room: float = 1) -> str | None:
    """What to tell the user, unless there is `room` times the memory that is needed."""
    needed, allowed = room * _bytes_needed(scheme, resolution), memory_allowed()
    if needed <= allowed:
        return None
    return (
        f"the classical solver would need about {needed / 1e9:.3g} GB of memory, and may use {allowed / 1e9:.3g} GB "
        f"({resolution})"
    )


def _bytes_needed(scheme: Scheme, resolution: Resolution) -> float:
    layout, grid, basis = scheme.compiled.layout, resolution.grid, resolution.velocity.size
    size = sum(1 if each.role == "field" else basis * (not scheme.limit) for each in layout.variables)
    stages, function = 1 if layout.time is None else STAGES, grid.points * grid.sample_count * size
    if scheme.swept:
        matrices, lines = (stages + 1) * function, 1
    else:
        plan = Plan.of(grid, size)
        matrices, lines = 2 * math.ceil(stages / 2) * plan.entries(size), plan.elements * plan.nodes
    vectors, jacobians = (2 * DEPTH + 20) * stages * function, 10 * lines * grid.sample_count * size**2
    return 8.0 * (vectors + matrices + jacobians + 6 * basis * resolution.velocity.nodes)
