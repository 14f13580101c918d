"""The second phase of training: rounds that widen the network and solve for its heads, each on fresh points."""

from __future__ import annotations

import math
import time

import torch

from apnn.runtime.training.curvature import FrozenBody
from apnn.runtime.training.growth import Growth
from apnn.runtime.training.head_solve import HeadSolve
from apnn.runtime.training.inference import Inference
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.quasi_newton import minimise
from apnn.runtime.training.schedule import Schedule

FIRST_GROWTH = 64
GROWTH_FACTOR = 1.6
COST_EXPONENT = 2.3  # of a round's time in the number of features; its points grow with them
SHORTEST_ROUND = 60  # evaluations of the loss that a round's set-up and its first iterations are worth
WORTHWHILE = 0.8  # a round that cannot widen the network must lower the loss to this share, or it is the last
POSITION_STRIDE = 1 << 16
# Numbers held at once, by the features and by the heads' outputs; together they keep a round under 3 GB.
FEATURE_ENTRIES = 4e7
OUTPUT_ENTRIES = 1.2e7


class Polisher:
    def __init__(self, objective: Objective, schedule: Schedule, seed: int, inference: Inference | None = None) -> None:
        self.objective, self.schedule, self.inference = objective, schedule, inference
        self.settings = objective.layout.settings
        self.generator = torch.Generator().manual_seed(seed)
        self.growth = Growth(objective) if self.settings.network.type == "separable" else None
        self._derivatives = objective.derivative_count
        self._gates = max(len(head.gates) for head in objective.ansatz.heads)
        self._most_points = max(64, int(OUTPUT_ENTRIES / objective.entries_per_point))

    def run(self, target: float, seconds_per_point: float) -> None:
        """Go on until the loss is below `target`, stops falling, or the budget is spent."""
        ansatz, schedule = self.objective.ansatz, self.schedule
        # The time of a round at the present size, first judged from the steps of descent.
        cost = SHORTEST_ROUND * seconds_per_point * self._points(ansatz.size)
        previous, plenty = math.inf, 1
        for position in range(POSITION_STRIDE, 1000 * POSITION_STRIDE, POSITION_STRIDE):
            if schedule.progress >= 1 or schedule.seconds_left < cost / 2:
                return
            started = time.monotonic()
            added = self._affordable(cost) - ansatz.size
            if self.growth is not None and added > 0:
                self.growth.grow(added, position, self.generator, started + schedule.seconds_left / 5)
            elif math.isfinite(previous) and schedule.seconds_left > 2 * cost:
                plenty *= 2  # what is left to gain is the gap between these points and fresh ones
            frozen = FrozenBody(self.objective, self.objective.batch(position, self._points(ansatz.size, plenty)))
            solve = HeadSolve(frozen, self.generator)
            first, best = minimise(solve.parameters, solve.loss_terms, schedule, "polish")
            solve.commit()
            if self.inference is not None:
                self.inference.step(solve, position, len(frozen.sites[0].root_weights))
            del solve, frozen
            cost = time.monotonic() - started
            if DEBUG:
                DEBUG[0](
                    f"F {ansatz.size} P {self._points(ansatz.size, plenty)} cost {cost:.1f} step {schedule.step} {first:.1e} {best:.1e}"
                )
            if best <= target or (added <= 0 and first > WORTHWHILE * previous):
                return
            previous = first

    def _points(self, features: int, plenty: int = 1) -> int:
        training = self.settings.training
        wanted = plenty * max(training.polish_points, training.points_per_feature * features * self._gates)
        return min(wanted, self._most_points, int(FEATURE_ENTRIES / (self._derivatives * features * self._gates)))

    def _affordable(self, cost: float) -> int:
        """The number of features for the next round, within the settings, the memory and the time left."""
        size = self.objective.ansatz.size
        if self.growth is None:
            return size
        rows = self.settings.training.points_per_feature * self._gates
        limit = min(
            max(GROWTH_FACTOR * size, size + FIRST_GROWTH),
            size + len(self.growth.candidates),
            self.settings.network.most_features,
            self._most_points / rows,
            math.sqrt(FEATURE_ENTRIES / (self._derivatives * self._gates * rows)),
            size * (0.8 * self.schedule.seconds_left / max(cost, 1e-9)) ** (1 / COST_EXPONENT),
        )
        return int(limit) if limit > 1.05 * size else size


DEBUG = []
