"""Jumps in the initial data and in coefficients. Each has to lie on a face between elements."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from apnn.compiler.analysis.fronts import Front
from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import sample_points
from apnn.compiler.model import Interval
from apnn.compiler.pipeline import Compiled

SHARP = 1e-30  # a width that no node can see
SEARCHED_POINTS = 4096
BISECTIONS = 45


def initial_jumps(compiled: Compiled) -> list[Front]:
    return [each for each in compiled.system.fronts if each.jumps and each.shape.speed]


def sharp_settings(compiled: Compiled) -> list[str]:
    """A network starts from data whose jumps are widened a little. With these settings they are not."""
    jumps = initial_jumps(compiled)
    shapes = [replace(each.shape, width=SHARP) if each in jumps else each.shape for each in compiled.system.fronts]
    return [f"network.fronts={json.dumps([asdict(each) for each in shapes])}"] if jumps else []


def _level(compiled: Compiled, front: Front, axis: Interval, places: Array) -> Array:
    """What changes sign at `front`, at `places` along `axis` and a few values of all else: (few, places)."""
    points = sample_points(compiled.model, 4) | {axis.coordinate: places[None, :, None]}
    return Evaluator(points)(next(iter(front.levels)))[..., 0]


def crossed_axis(compiled: Compiled, front: Front) -> Interval | None:
    """The bounded axis at fixed values of which `front` lies, if there is one."""
    for axis in compiled.model.space:
        signs = _level(compiled, front, axis, np.linspace(axis.lower, axis.upper, SEARCHED_POINTS)) > 0
        if np.diff(signs).any() and (signs == signs[0]).all():
            return None if compiled.system.structure.is_periodic(axis.coordinate) else axis
    return None


def jump_places(compiled: Compiled, fronts: Sequence[Front], name: str) -> tuple[float, ...]:
    """Where those of `fronts` that are jumps cross the axis `name`."""
    found = set()
    for front in fronts:
        if front.jumps and (axis := crossed_axis(compiled, front)) is not None and axis.coordinate.label == name:
            points = np.linspace(axis.lower, axis.upper, SEARCHED_POINTS)
            changes = np.flatnonzero(np.diff(_level(compiled, front, axis, points)[0] > 0))
            lower, upper = points[changes], points[changes + 1]
            for _ in range(BISECTIONS):
                middle = (lower + upper) / 2
                below, here = (_level(compiled, front, axis, each)[0] > 0 for each in (lower, middle))
                lower, upper = np.where(below == here, middle, lower), np.where(below == here, upper, middle)
            found |= {each for each in upper.tolist() if points[1] < each < points[-2]}
    return tuple(sorted(found))
