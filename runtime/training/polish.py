"""The second phase of training: rounds that widen the network and solve for its heads, each on fresh points."""

from __future__ import annotations

import copy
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
EVEN_FEATURES = 400  # about this many cost as much as the residual itself
OVERFITTED = 1.6  # more points are taken when the loss on other points is this many times that on the round's own
SHORTEST_ROUND = 30  # evaluations of the loss that a round's set-up and its first iterations are worth
WORTHWHILE = 0.8  # a round that does not lower the loss to this share is idle
POSITION_STRIDE = 1 << 16
# Numbers held at once, by the features and by the heads' outputs; together they keep a round under 4 GB.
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
        self._room = _room(objective.device)
        self._most_points = max(64, int(self._room * OUTPUT_ENTRIES / objective.entries_per_point))

    def run(self, target: float) -> None:
        """Go on until the loss is below `target`, stops falling, or the budget is spent."""
        ansatz, schedule = self.objective.ansatz, self.schedule
        # Seconds for a unit of `_work`, first judged from the steps of descent.
        pace = SHORTEST_ROUND * min(schedule.quickest_step, 1.0) / self.settings.training.points
        loss, plenty, idle = math.inf, 1, 0
        for position in range(POSITION_STRIDE, 1000 * POSITION_STRIDE, POSITION_STRIDE):
            if schedule.progress >= 1 or schedule.seconds_left < pace * self._work(ansatz.size, plenty) / 2:
                return
            started = time.monotonic()
            before = self._validate() if math.isinf(loss) else loss
            added = self._affordable(0.7 * schedule.seconds_left / pace, plenty) - ansatz.size
            if self.growth is not None and added > 0:
                self.growth.grow(added, position, self.generator, started + schedule.seconds_left / 4)
            points = self._points(ansatz.size, plenty)
            try:
                fitted, loss = self._solve(position, points, before)
            except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
                return  # the equations have no value at some point; the weights are as they were
            pace = (time.monotonic() - started) / self._work(ansatz.size, plenty)
            overfitted = loss > OVERFITTED * fitted and self._points(ansatz.size, 2 * plenty) > points
            settled = self.inference is None or self.inference.settled
            idle = idle + 1 if loss > WORTHWHILE * before and not overfitted else 0
            # Time that the user has given is spent on widening, however little each round gains.
            patience = 1 if added <= 0 else 2 if schedule.budget.deadline is None else math.inf
            if settled and (loss <= target or idle >= patience):
                return
            if overfitted and schedule.seconds_left > pace * self._work(ansatz.size, 2 * plenty):
                plenty *= 2

    def _solve(self, position: int, points: int, before: float) -> tuple[float, float]:
        """One round, which is undone if it raises the loss on other points. Gives the loss on its own, and on those."""
        ansatz = self.objective.ansatz
        weights = copy.deepcopy(ansatz.state_dict())
        solve = HeadSolve(FrozenBody(self.objective, self.objective.batch(position, points)), self.generator)
        _, fitted = minimise(solve.parameters, solve.loss_terms, self.schedule, "polish")
        solve.commit()
        loss = self._validate()
        if self.inference is not None:  # its step changes the problem, so there is no loss to go back to
            self.inference.step(solve, position, points)
        elif not loss <= before:
            ansatz.load_state_dict(weights)
            loss = before
        return fitted, loss

    def _validate(self) -> float:
        return sum(self.objective.measure("validation").values())

    def _points(self, features: int, plenty: int) -> int:
        training, room = self.settings.training, self._room
        wanted = plenty * max(training.polish_points, training.points_per_feature * features * self._gates)
        return min(
            wanted, self._most_points, int(room * FEATURE_ENTRIES / (self._derivatives * features * self._gates))
        )

    def _work(self, features: int, plenty: int) -> float:
        """The cost of a round: so much a point for the residual, and a share that grows with the features."""
        return self._points(features, plenty) * math.pow(1 + features * self._gates / EVEN_FEATURES, 1.5)

    def _affordable(self, work: float, plenty: int) -> int:
        """The number of features for the next round, within the settings, the memory and the `work` left."""
        size = self.objective.ansatz.size
        if self.growth is None:
            return size
        rows = self.settings.training.points_per_feature * self._gates
        most = min(
            max(GROWTH_FACTOR * size, size + FIRST_GROWTH),
            size + len(self.growth.candidates),
            self.settings.network.most_features,
            self._most_points / rows,
            math.sqrt(self._room * FEATURE_ENTRIES / (self._derivatives * self._gates * rows)),
        )
        sizes = range(int(most), int(1.05 * size), -1)
        return next((features for features in sizes if self._work(features, plenty) <= work), size)


def _room(device: torch.device) -> float:
    """How many times the memory of a round on the CPU a round may take."""
    if device.type != "cuda":
        return 1.0
    return max(0.5, min(8.0, torch.cuda.get_device_properties(device).total_memory / 6e9))
