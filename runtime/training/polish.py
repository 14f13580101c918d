"""The second phase of training: rounds that widen the network and solve for its heads, each on fresh points."""

from __future__ import annotations

import contextlib
import math
import time

import torch

from apnn.runtime.training.curvature import FrozenBody
from apnn.runtime.training.growth import Growth
from apnn.runtime.training.head_solve import HeadSolve
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.quasi_newton import minimise
from apnn.runtime.training.session import Session

FIRST_GROWTH = 64
GROWTH_FACTOR = 1.6
EVEN_FEATURES = 400  # about this many cost as much as the residual itself
OVERFITTED = 1.6  # more points are taken when the loss on other points is this many times that on the round's own
SHORTEST_ROUND = 30  # evaluations of the loss that a round's set-up and its first iterations are worth
WORTHWHILE = 0.8  # a round that does not lower the loss to this share is idle
MOST_ROUNDS = 1000
# Numbers held at once, by all heads' features and by their outputs; together they keep a round under 4 GB.
FEATURE_ENTRIES = 2.6e8
OUTPUT_ENTRIES = 1.2e7


class Polisher:
    """What lasts from round to round is in the session's `memory`, so that a checkpoint holds it.

    The members of a team solve on points of their own, and take the mean of their heads. The loss is nearly quadratic
    in the heads, so the mean is no worse than its parts, and it has seen all of the points.
    """

    def __init__(self, session: Session) -> None:
        self.session, self.memory, self.team = session, session.memory, session.team
        self.objective = objective = session.objective
        self.schedule, self.inference = session.schedule, session.inference
        self.settings = objective.layout.settings
        self.generator = torch.Generator()
        self.growth = Growth(objective) if self.settings.network.type == "separable" else None
        self._copies = objective.derivative_count * max(2, len(objective.ansatz.heads))  # of each feature at a point
        self._gates, self._room, self._most_points = _gates(objective), _room(objective.device), _most_points(objective)

    def run(self, target: float) -> None:
        """Go on until the loss is below `target`, stops falling, the budget is spent, or a review is due."""
        memory = self.memory
        if self.growth is not None and memory.candidates is not None:
            self.growth.candidates = memory.candidates.to(self.objective.device)
        while not memory.polished and self.team.most(self.schedule.progress) < (memory.review_at or math.inf):
            self.generator.manual_seed(self.objective.seed + memory.rounds)
            memory.polished = not self._round(target) or memory.rounds + 1 >= MOST_ROUNDS
            memory.rounds += 1
            memory.candidates = None if self.growth is None else self.growth.candidates
            self.session.keep()

    def _round(self, target: float) -> bool:
        """Whether another should follow."""
        ansatz, schedule, memory, team = self.objective.ansatz, self.schedule, self.memory, self.team
        # Seconds for a unit of `_work`, first judged from the steps of descent.
        pace = memory.pace or SHORTEST_ROUND * min(schedule.quickest_step, 1.0) / self.settings.training.points
        if team.most(
            schedule.progress >= 1 or schedule.seconds_left < pace * self._work(ansatz.size, memory.plenty) / 2
        ):
            return False
        started, size = time.monotonic(), ansatz.size
        before = self._validate() if math.isinf(memory.loss) else memory.loss
        self.session.lead(lambda: self._grow(0.7 * schedule.seconds_left / pace, started + schedule.seconds_left / 4))
        points, grew = self._points(ansatz.size, memory.plenty), ansatz.size > size
        if (solved := self._solve(points, before, patient=not grew)) is None:
            return False
        fitted, memory.loss = solved
        memory.pace = (time.monotonic() - started) / self._work(ansatz.size, memory.plenty)
        overfitted = memory.loss > OVERFITTED * fitted and self._points(ansatz.size, 2 * memory.plenty) > points
        settled = self.inference is None or self.inference.settled
        memory.idle = memory.idle + 1 if memory.loss > WORTHWHILE * before and not overfitted else 0
        # Time that the user has given is spent on widening, however little each round gains.
        patience = 1 if not grew else 2 if schedule.budget.deadline is None else math.inf
        if overfitted and schedule.seconds_left > memory.pace * self._work(ansatz.size, 2 * memory.plenty):
            memory.plenty *= 2
        done = settled and (memory.loss <= target or memory.idle >= patience)
        done, memory.plenty = team.led(lambda: (done, memory.plenty))
        return not done

    def _grow(self, work: float, deadline: float) -> None:
        added = self._affordable(work, self.memory.plenty) - self.objective.ansatz.size
        if self.growth is not None and added > 0:
            self.growth.grow(added, self.memory.position, self.generator, deadline)

    def _solve(self, points: int, before: float, patient: bool) -> tuple[float, float] | None:
        """Gives the loss on the round's own points, and on others. If that is higher than `before`, it is undone."""
        objective, team = self.objective, self.team
        weights, position, solve = objective.weights(), self._fresh_position(points), None
        # The factorisation fails where the equations have no value at some point.
        with contextlib.suppress(torch.linalg.LinAlgError):  # type: ignore[attr-defined]
            solve = HeadSolve(FrozenBody(objective, objective.batch(position, points, "heads")), self.generator)
        if team.most(solve is None) or solve is None:
            return None
        _, fitted = minimise(solve.parameters, solve.loss_terms, self.schedule, "polish", patient=patient)
        solve.commit()
        self._average()
        loss = self._validate()
        if self.inference is not None:  # its step changes the problem, so there is no loss to go back to
            self.inference.step(solve, position, points, "heads")
            self._average()
        elif not loss <= before:
            objective.ansatz.load_state_dict(weights)
            loss = before
        return fitted, loss

    def _fresh_position(self, points: int) -> int:
        """Sobol points are most even in blocks that start at a multiple of a power of two."""
        block = 1 << (points - 1).bit_length()
        first = math.ceil(self.memory.position / block) * block
        self.memory.position = first + block * self.team.size
        return first + block * self.team.rank

    def _average(self) -> None:
        ansatz, team = self.objective.ansatz, self.team
        team.most(0)  # the wait for the slowest, which NCCL would give up on
        team.add_up((head.weight for head in ansatz.heads), 1 / team.size)
        if self.inference is not None:
            team.add_up([ansatz.inferred.values], 1 / team.size)

    def _validate(self) -> float:
        return self.team.led(lambda: sum(self.objective.measure("validation").values()))

    def _points(self, features: int, plenty: int) -> int:
        training, room = self.settings.training, self._room
        wanted = plenty * max(training.polish_points, training.points_per_feature * features * self._gates)
        return min(wanted, self._most_points, int(room * FEATURE_ENTRIES / (self._copies * features * self._gates)))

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
            math.sqrt(self._room * FEATURE_ENTRIES / (self._copies * self._gates * rows)),
        )
        sizes = range(int(most), int(1.05 * size), -1)
        return next((features for features in sizes if self._work(features, plenty) <= work), size)


def headroom(objective: Objective) -> float:
    """By what factor the heads' outputs may grow before a round has too few points for the present features."""
    rows = objective.layout.settings.training.points_per_feature * objective.ansatz.size * _gates(objective)
    return _most_points(objective) / rows


def _gates(objective: Objective) -> int:
    return max(len(head.gates) for head in objective.ansatz.heads)


def _most_points(objective: Objective) -> int:
    return max(64, int(_room(objective.device) * OUTPUT_ENTRIES / objective.entries_per_point))


def _room(device: torch.device) -> float:
    """How many times the memory of a round on the CPU a round may take."""
    if device.type != "cuda":
        return 1.0
    return max(0.5, min(8.0, torch.cuda.get_device_properties(device).total_memory / 6e9))
