"""How much work the check does. It follows from sizes alone, so that the same weights give the same figures."""

from __future__ import annotations

import math
import statistics
import time
from dataclasses import dataclass
from functools import cache

import torch

from apnn.compiler.layout import Layout
from apnn.compiler.settings import Discretization
from apnn.runtime.trust.bases import channel_count, resized
from apnn.runtime.trust.points import members, random_rule

FINER = 4 / 3  # times the functions along an axis
FINER_IF_LARGE = 1.18
LARGE_BASIS = 100
MOST_CHANNELS = 900  # the error equations are dense in them
POINT_ENTRIES = 3e6  # points × random nodes × derivatives × channels
SOLVE_WORK = 3e9  # modes × channels³
POINTS = (256, 2048)
MODES = (16, 256)
POINTS_PER_MODE = 8
MOST_GROUPS = 8
TRIAL_SECONDS = 7e-5


@dataclass(frozen=True)
class Plan:
    """The errors are worked out in `basis`, which is `finer` than the network's unless that is exact or too large.

    `points` and `modes` are for each member of a family. The random nodes share the equations of their `groups`.
    """

    basis: Discretization
    finer: bool
    channels: int
    points: int
    modes: int
    groups: int


def planned(layout: Layout, effort: float = 1.0) -> Plan:
    own = layout.settings.discretization
    basis = resized(layout, FINER_IF_LARGE if own.size > LARGE_BASIS else FINER, MOST_CHANNELS)
    channels, shares = max(channel_count(layout, basis), 1), math.sqrt(len(members(layout)))
    nodes = len(random_rule(layout).weights)
    entries = nodes * (2 + len(layout.space)) * channels * shares
    points = _within(2 ** round(math.log2(effort * min(POINT_ENTRIES / entries, POINTS[1] / shares))), POINTS)
    solves = effort * SOLVE_WORK / channels**3 / shares
    groups = _within(min(solves / (2 * MODES[0]), nodes), (1, MOST_GROUPS))
    modes = _within(min(solves / groups, points / POINTS_PER_MODE), MODES)
    return Plan(basis, basis.size > own.size, channels, points, modes, groups)


def expected_seconds(layout: Layout) -> float:
    """A generous guess at the time of the check, for a network that has grown as far as it may."""
    plan, network = planned(layout), layout.settings.network
    nodes, rows = len(random_rule(layout).weights), plan.points * (2 + len(layout.space))
    sampled = layout.uncertainty is not None and layout.uncertainty.method == "sampling"
    features = network.most_features if network.type == "separable" else network.features
    member = (
        0.1 * (len(layout.regions) + plan.groups / 2)
        + 3e-7 * rows * nodes * plan.channels
        + 2e-8 * rows * features * (nodes if sampled else 1)
        + 1.5e-10 * plan.modes * plan.groups * plan.channels**3
    )
    building = 2e-9 * plan.channels**2 * plan.basis.nodes
    return _slowness() * (0.1 + building + len(members(layout)) * member)


@cache
def _slowness() -> float:
    """How many times longer this processor takes than the one on which the costs above were measured."""
    matrix, times = torch.eye(48, dtype=torch.complex128, device="cpu") + 0.01, []
    for _ in range(30):
        started = time.perf_counter()
        torch.linalg.solve(matrix, matrix)
        times.append(time.perf_counter() - started)
    return max(1.0, statistics.median(times) / TRIAL_SECONDS)


def _within(wanted: float, bounds: tuple[int, int]) -> int:
    return int(min(max(wanted, bounds[0]), bounds[1]))
