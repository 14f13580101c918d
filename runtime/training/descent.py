"""The first phase of training, on all weights. After a NaN it goes back a few steps, and on more carefully."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import torch
from torch import Tensor, nn

from apnn.compiler.errors import ApnnError, InputError
from apnn.runtime.training.adaptive import STEPS_AT_ONCE, following_residual
from apnn.runtime.training.faults import broken_gradient, worst_residual
from apnn.runtime.training.objective import Batch, Objective
from apnn.runtime.training.quasi_newton import minimise
from apnn.runtime.training.session import Session
from apnn.runtime.training.soap import Soap

OptimizerMaker: TypeAlias = Callable[[list[nn.Parameter]], torch.optim.Optimizer]

WARM_UP_STEPS = 30
BLOCK = 5 * STEPS_AT_ONCE  # steps between two looks at the loss, each of which waits for the device
BLOW_UP = 1e8  # a loss this many times the first is as lost as a NaN
SETBACK = 1 / 3  # the factor on the learning rate after each
MOST_SETBACKS = 8

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "soap": Soap,
    "adam": partial(torch.optim.Adam, betas=(0.9, 0.99), eps=1e-15),
}


def descend(session: Session, stop: float, optimizer: OptimizerMaker | None = None) -> None:
    """Train until the share `stop` of the budget is spent."""
    if optimizer is None and session.objective.layout.settings.training.optimizer == "lbfgs":
        return _in_rounds(session, stop)
    descent = Descent(session, stop, optimizer)
    while (batch := descent.next_batch()) is not None:
        descent.optimizer.step(partial(descent.gradient, batch))  # type: ignore[arg-type]
    return None


class Descent:
    """Fresh points for every step, and a rate that falls to zero at the share `memory.until` of the budget.

    Whoever drives it takes one step of the `optimizer` on each `next_batch`.
    """

    def __init__(self, session: Session, stop: float, optimizer: OptimizerMaker | None = None) -> None:
        self.session, self.stop, self.objective = session, stop, session.objective
        self.settings = settings = self.objective.layout.settings.training
        self.parameters = [each for each in self.objective.ansatz.parameters() if each.requires_grad]
        self.optimizer = (optimizer or partial(OPTIMIZERS[settings.optimizer], lr=settings.learning_rate))(
            self.parameters
        )
        if not isinstance(self.optimizer, torch.optim.Optimizer):
            raise InputError("`optimizer` is a function that takes the weights and gives a torch.optim.Optimizer")
        self._own = optimizer is not None
        self._phase = type(self.optimizer).__name__.lower()
        if session.memory.optimizer and session.memory.optimizer_name != self._phase:
            raise InputError(f"cannot resume with {self._phase}: the run began with {session.memory.optimizer_name}")
        self._rates = [group["lr"] for group in self.optimizer.param_groups]
        self._unused = self.optimizer.state_dict()
        self._stream = self._restarted()

    def _restarted(self) -> Iterator[Batch]:
        memory = self.session.memory
        self.optimizer.load_state_dict(memory.optimizer or self._unused)
        memory.optimizer_name = self._phase
        stream = following_residual if self.settings.adaptive else Objective.batches
        return stream(self.objective, self.settings.points, memory.batches, self.session.shard)

    def next_batch(self) -> Batch | None:
        """The points of the next step, for which the rate is now set; None at the end."""
        session, schedule = self.session, self.session.schedule
        while True:
            batch, memory = next(self._stream), session.memory
            new_block = memory.batches % BLOCK == 0
            if new_block or memory.setbacks == MOST_SETBACKS:
                if (terms := self._sound_terms(batch)) is None:
                    continue
                if new_block:
                    memory.optimizer = self.optimizer.state_dict()
                    session.keep()
                    if schedule.due:
                        schedule.report(self._phase, terms)
            progress = session.team.most(schedule.progress)
            if progress < self.stop:
                break
            if new_block or self._sound_terms(batch) is not None:
                memory.optimizer, memory.batches = self.optimizer.state_dict(), _next_block(memory.batches)
                return None
        assert memory.until is not None
        memory.batches, memory.optimizer_steps = memory.batches + 1, memory.optimizer_steps + 1
        share = (1 - progress / memory.until) * min(1, memory.optimizer_steps / WARM_UP_STEPS)
        for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * share * SETBACK**memory.setbacks
        schedule.advance()
        return batch

    def gradient(self, batch: Batch) -> Tensor:
        """The optimiser's closure."""
        self.optimizer.zero_grad()
        loss = torch.stack(list(self.objective.loss_terms(batch).values())).sum() / self.unit
        loss.backward()
        self.session.team.add_up([loss, *(each.grad for each in self.parameters)])
        return loss

    @property
    def unit(self) -> float:
        """The first loss. In units of it the optimiser's statistics stay within the range of float32."""
        return self.session.memory.loss_unit or 1.0

    def _sound_terms(self, batch: Batch) -> dict[str, float] | None:
        """The loss on `batch`; or None, after going back. The last attempt looks at every gradient too."""
        session, memory = self.session, self.session.memory
        with torch.no_grad():
            terms = session.team.totals(self.objective.loss_terms(batch))
        loss = sum(terms.values())
        if not loss < BLOW_UP * max(memory.loss_unit or math.inf, memory.untrained_loss):
            fault = max(session.team.gathered(worst_residual(self.objective, batch)))[1]
        elif memory.setbacks < MOST_SETBACKS or not (
            fault := max(session.team.gathered(broken_gradient(self.objective, batch) or ""))
        ):
            memory.loss_unit = memory.loss_unit or max(loss, 1e-30)
            return terms
        _set_back(session, fault, self._own)
        self._stream = self._restarted()
        return None


def _in_rounds(session: Session, stop: float) -> None:
    objective, team = session.objective, session.team
    points = 4 * objective.layout.settings.training.points
    parameters = [each for each in objective.ansatz.parameters() if each.requires_grad]
    while team.most(session.schedule.progress) < stop:
        batch = objective.batch(session.memory.batches // BLOCK * points, points, shard=session.shard)
        first, _ = minimise(parameters, partial(objective.loss_terms, batch), session.schedule, "lbfgs", stop, team)
        if math.isfinite(first):
            session.memory.batches += BLOCK
            session.keep()
        else:
            _set_back(session, max(team.gathered(worst_residual(objective, batch)))[1])


def _set_back(session: Session, fault: str, own_optimizer: bool = False) -> None:
    """Return to the last point kept, to go on from there with other points and a lower rate."""
    step, failed, settings = session.schedule.step, session.memory, session.objective.layout.settings.training
    if failed.setbacks == MOST_SETBACKS:
        rate = settings.learning_rate * SETBACK ** (MOST_SETBACKS + 2)
        remedies = ["another optimiser" if own_optimizer else f"--set training.learning_rate={rate:.0e}"]
        remedies += ["--set training.precision=float64"] * (settings.precision != "float64")
        raise ApnnError(
            f"training failed at step {step}: {fault}. It had gone back {MOST_SETBACKS} times to a lower learning "
            f"rate. Check that the equation has a value there for any solution near by, or try {' or '.join(remedies)}"
        )
    session.roll_back()
    session.memory.setbacks, session.memory.batches = failed.setbacks + 1, _next_block(failed.batches)
    if session.team.leads:
        logging.getLogger(__name__).warning(
            "warning: by step %d %s; going back to step %d with a lower learning rate",
            *(step, fault, session.schedule.step),
        )
    session.keep()


def _next_block(batches: int) -> int:
    return (batches // BLOCK + 1) * BLOCK
