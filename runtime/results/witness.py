"""The unknowns at a few points, saved with a run and computed again when it is opened.

Saved tensors mean something only together with the code that reads them: its inputs, gates, bases and splitting.
Whichever of these changes, a run gives the values that it gave, or is refused.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike

from apnn.runtime.results.grids import Array
from apnn.runtime.results.record import to_json
from apnn.runtime.state import State

if TYPE_CHECKING:
    from apnn.runtime.results.solution import Solution

POINTS = 96
EARLY_SHARES = np.geomspace(1e-5, 0.1, 32)  # of the time span: the first points lie in any initial layer
TOLERANCE = 1e-6  # of the largest value, which leaves room for another machine's rounding


def take(solution: Solution) -> bytes:
    domain = solution.domain
    points = solution.scatter(domain.inputs + domain.velocity_axes(), POINTS)
    for time in domain.names("time"):
        points[time][: len(EARLY_SHARES)] = domain[time].at(EARLY_SHARES)
    sections = {"points": points, "values": _unknowns(solution, points)}
    return to_json({key: {name: each.tolist() for name, each in own.items()} for key, own in sections.items()}).encode()


def contradicted(solution: Solution, witness: bytes) -> list[str]:
    """The unknowns that have other values now. A faulty `witness` raises LookupError, TypeError or ValueError."""
    saved = json.loads(witness)
    before = {name: np.array(values, dtype=np.float64) for name, values in dict(saved["values"]).items()}
    now = _unknowns(solution, dict(saved["points"]))
    slack = TOLERANCE * max(np.abs(np.nan_to_num(values)).max() for values in before.values())
    # JSON has null for what was not finite.
    return [
        name for name, values in before.items() if not (np.isnan(values) | (abs(now[name] - values) <= slack)).all()
    ]


def _unknowns(solution: Solution, points: Mapping[str, ArrayLike]) -> dict[str, Array]:
    layout, space = solution.compiled.layout, solution.equations.space
    at, _ = solution.domain.validated(points)
    functions = space.functions_at([at.pop(name).numpy() for name in space.names]).T[:, :, None]
    variables = solution.approximation.state({name: values[:, None, None] for name, values in at.items()}, [()])
    # `assemble` also forms the derivatives that walls ask for. They are not read here, and would be slow to start.
    state = solution.equations.assemble(
        State(variables.at, lambda key: torch.zeros_like(variables(key[0])) if key[1:] else variables(key[0]))
    )
    return {
        name: (state(name) @ functions if name in solution.distributions else state(name)).detach().flatten().numpy()
        for name in dict.fromkeys(each.unknown for each in layout.variables)
    }
