"""A training under way, and the last point that it can go back to: after a NaN, a signal, or the end of the process."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.training.checkpoint import Checkpoint, Memory
from apnn.runtime.training.objective import Objective, Shard
from apnn.runtime.training.schedule import Schedule
from apnn.runtime.training.team import Team

if TYPE_CHECKING:
    from apnn.runtime.training.inference import Inference

SAVING_SHARE = 0.02  # of the time, at most, goes on periodic checkpoints


@dataclass(frozen=True)
class Saver:
    """The leader calls `save` about `every` seconds, and when training is cut short."""

    save: Callable[[Layout, Checkpoint], None]
    every: float


class Session:
    def __init__(self, objective: Objective, schedule: Schedule, team: Team, saver: Saver | None = None) -> None:
        self.objective, self.schedule, self.team, self.saver = objective, schedule, team, saver
        self.memory = Memory()
        self.inference: Inference | None = None
        self.kept: tuple[Layout, Checkpoint] | None = None
        self._signal, self._unsavable = 0, False
        self._next_save = time.monotonic() + (saver.every if saver else 0)

    @property
    def shard(self) -> Shard:
        return Shard(self.team.rank, self.team.size)

    def keep(self) -> None:
        """Mark a point from which the weights and the `memory` suffice to go on. The whole team calls it."""
        schedule, memory, team = self.schedule, self.memory, self.team
        if number := int(team.most(self._signal)):  # the work since the last point may have been cut short
            raise _ending(number)
        schedule.step, schedule.stopped = int(team.most(schedule.step)), bool(team.most(schedule.stopped))
        memory.step, memory.seconds, memory.progress = schedule.step, schedule.seconds, min(schedule.progress, 1.0)
        memory.warm_up, memory.quickest_step = schedule.warm_up, schedule.quickest_step
        memory.inference = None if self.inference is None else self.inference.memory()
        self.kept = self.objective.layout, Checkpoint(self.objective.weights(), memory.copy(), list(schedule.history))
        if self.saver is not None:
            team.led(lambda: time.monotonic() >= self._next_save and self._save())

    def restore(self, checkpoint: Checkpoint) -> None:
        schedule, memory = self.schedule, checkpoint.memory.copy()
        self.objective.ansatz.restore(checkpoint.weights)
        self.memory, self.kept = memory, (self.objective.layout, checkpoint)
        schedule.step, schedule.history = memory.step, list(checkpoint.history)
        schedule.warm_up, schedule.quickest_step = memory.warm_up, memory.quickest_step
        if self.inference is not None and memory.inference is not None:
            self.inference.recall(memory.inference)

    def roll_back(self) -> None:
        assert self.kept is not None
        self.restore(self.kept[1])

    def lead(self, work: Callable[[], None]) -> None:
        """The leader alone does the `work`, and the others take its weights."""
        if self.team.size == 1:
            return work()

        def weights() -> dict[str, Tensor]:
            work()
            return self.objective.weights()

        found = self.team.led(weights)
        if not self.team.leads:
            self.objective.ansatz.restore(found)
        return None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever ends the block early, Ctrl-C and SIGTERM included, the last point kept is saved first."""
        numbers = [signal.SIGINT, signal.SIGTERM] if self.saver and _in_main_thread() else []
        former = {
            each: signal.signal(each, self._interrupt)
            for each in numbers
            if signal.getsignal(each) not in (signal.SIG_IGN, None)
        }
        try:
            yield
        except BaseException as error:
            self._save_before(error)
            raise
        finally:
            for each, handler in former.items():
                signal.signal(each, handler)

    def _save_before(self, ending: BaseException) -> None:
        if self.kept is None or self._unsavable:
            return
        step = self.kept[1].memory.step
        if not isinstance(ending, Exception):
            if self._save():
                ending.add_note(f"stopped, with a checkpoint of step {step}")
        elif step:  # a failure before the first step leaves nothing in the way of another attempt
            self._save()

    def _interrupt(self, number: int, frame: object) -> None:
        """Alone it stops at once. A team stops together at the next `keep`, which may be too far off to wait for."""
        if self._signal:
            return
        self._signal, self.schedule.stopped = number, True
        if self.team.size == 1:
            raise _ending(number)
        self._save()

    def _save(self) -> bool:
        """Whether this process had something to save."""
        if self.saver is None or self.kept is None or not self.team.leads:
            return False
        began = time.monotonic()
        try:
            self.saver.save(*self.kept)
        except Exception:
            self._unsavable = True
            raise
        if self.saver.every:  # zero asks for every point, whatever it costs
            now = time.monotonic()
            self._next_save = now + max(self.saver.every, (now - began) / SAVING_SHARE)
        return True


def _ending(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)


def _in_main_thread() -> bool:
    """No other may handle signals."""
    return threading.current_thread() is threading.main_thread()
