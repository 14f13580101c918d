"""How much of its budget a training has spent, and the record that it keeps."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

REPORT_EVERY = 20


@dataclass(frozen=True)
class Budget:
    """At most `steps` evaluations of the loss, and no later than `deadline` on the clock of `time.monotonic`."""

    steps: int | None = None
    deadline: float | None = None


@dataclass(frozen=True)
class Report:
    """The loss after `step` steps, by term. `progress` is the share of the budget that is spent."""

    step: int
    seconds: float
    progress: float
    phase: str
    terms: Mapping[str, float]

    @property
    def loss(self) -> float:
        return sum(self.terms.values())


@dataclass
class Schedule:
    """The `callback` is given each report, and may raise StopIteration. Once `stopped`, the budget counts as spent."""

    budget: Budget
    callback: Callable[[Report], object]
    step: int = 0
    history: list[Report] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)
    quickest_step: float = math.inf  # seconds; the first steps also pay for imports and for waking the device
    warm_up: float = 0.0  # the seconds before the first step; the shares of the time count from there
    stopped: bool = False
    _last_step_at: float = -math.inf

    def advance(self) -> None:
        now = time.monotonic()
        if self.step <= 1:
            self.warm_up = now - self.started
        self.step += 1
        self.quickest_step = min(self.quickest_step, now - self._last_step_at)
        self._last_step_at = now

    @property
    def progress(self) -> float:
        shares = [float(self.stopped)]
        if self.budget.steps is not None:
            shares.append(self.step / self.budget.steps)
        if self.budget.deadline is not None and self.step:
            shares.append(1 - self.seconds_left / max(self.budget.deadline - self.started - self.warm_up, 1e-9))
        return max(shares)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def seconds_left(self) -> float:
        return math.inf if self.budget.deadline is None else self.budget.deadline - time.monotonic()

    @property
    def due(self) -> bool:
        """Whether it is time for a report."""
        return not self.history or self.step >= self.history[-1].step + REPORT_EVERY

    def report(self, phase: str, terms: Mapping[str, float]) -> None:
        self.history.append(Report(self.step, self.seconds, min(self.progress, 1.0), phase, dict(terms)))
        try:
            self.callback(self.history[-1])
        except StopIteration:
            self.stopped = True
