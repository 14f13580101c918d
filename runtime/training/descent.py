"""The first phase of training, on all weights. After a NaN it goes back a few steps, and on more carefully."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import torch
from torch import Tensor, nn

from apnn.compiler.errors import ApnnError, InputError
from apnn.runtime.network.own import OwnNetwork
from apnn.runtime.training.adaptive import STEPS_AT_ONCE, following_residual
from apnn.runtime.training.faults import broken_gradient, trainable, worst_residual
from apnn.runtime.training.objective import Batch, Objective
from apnn.runtime.training.quasi_newton import minimise
from apnn.runtime.training.replay import Replayed, capture_on
from apnn.runtime.training.session import Session
from apnn.runtime.training.soap import Soap

OptimizerMaker: TypeAlias = Callable[[list[nn.Parameter]], torch.optim.Optimizer]

WARM_UP_STEPS = 30
BLOCK = 5 * STEPS_AT_ONCE  # steps between two looks at the loss, each of which waits for the device
BLOW_UP = 1e3  # weights with this many times the first loss are lost, and no point to go back to
SETBACK = 1 / 3  # the factor on the learning rate after each
MOST_SETBACKS = 8
LBFGS_POINTS = 4  # times those of a step, since a whole round keeps them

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
        self.parameters = trainable(self.objective)
        self._own_optimizer = optimizer is not None
        make = optimizer or partial(OPTIMIZERS[settings.optimizer], lr=settings.learning_rate)
        self.optimizer = make(self.parameters)
        if not isinstance(self.optimizer, torch.optim.Optimizer):
            raise InputError("`optimizer` is a function that takes the weights and gives a torch.optim.Optimizer")
        self._phase = type(self.optimizer).__name__.lower()
        if session.memory.optimizer and session.memory.optimizer_name != self._phase:
            raise InputError(f"cannot resume with {self._phase}: the run began with {session.memory.optimizer_name}")
        self._peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        self._blank_state = self.optimizer.state_dict()
        self._start()

    def _start(self) -> None:
        """Take up what the session's memory holds: at first, and after going back."""
        memory = self.session.memory
        self.optimizer.load_state_dict(memory.optimizer or self._blank_state)
        memory.optimizer_name = self._phase
        stream = following_residual if self.settings.adaptive else Objective.batches
        self._stream = stream(self.objective, self.settings.points, memory.batches, self.session.shard)
        self._replayed = self._replay()

    def _replay(self) -> Replayed | None:
        """A user's optimiser may move the weights in memory, and a user's module may do what no graph can repeat."""
        foreign = self._own_optimizer or isinstance(self.objective.layout.settings.network, OwnNetwork)
        capture = capture_on(self.objective.device)
        if capture is None or foreign or self.session.team.size > 1 or not self.settings.cuda_graph:
            return None
        return Replayed(partial(_loss_and_gradients, self.session, self.parameters), capture)

    def next_batch(self) -> Batch | None:
        """The points of the next step, for which the rate is now set; None at the end."""
        session = self.session
        while True:
            batch, memory = next(self._stream), session.memory
            new_block = memory.batches % BLOCK == 0
            if new_block or memory.setbacks == MOST_SETBACKS:
                if (terms := self._sound_terms(batch)) is None:
                    continue
                if new_block:
                    self._keep(terms)
            progress = session.team.most(session.schedule.progress)
            if progress < self.stop:
                self._begin_step(progress)
                return batch
            if new_block or self._sound_terms(batch) is not None:
                memory.optimizer, memory.batches = self.optimizer.state_dict(), _next_block(memory.batches)
                return None

    def _keep(self, terms: dict[str, float]) -> None:
        self.session.memory.optimizer = self.optimizer.state_dict()
        self.session.keep()
        if self.session.schedule.due:
            self.session.schedule.report(self._phase, terms)

    def _begin_step(self, progress: float) -> None:
        memory = self.session.memory
        assert memory.until is not None
        memory.batches, memory.optimizer_steps = memory.batches + 1, memory.optimizer_steps + 1
        share = (1 - progress / memory.until) * min(1, memory.optimizer_steps / WARM_UP_STEPS)
        for group, rate in zip(self.optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = rate * share * SETBACK**memory.setbacks
        self.session.schedule.advance()

    def gradient(self, batch: Batch) -> Tensor:
        """The optimiser's closure."""
        if self._replayed is not None:
            loss, *gradients = self._replayed(batch)
            for weight, gradient in zip(self.parameters, gradients, strict=True):
                weight.grad = gradient
            return loss
        self.optimizer.zero_grad()
        loss = _scaled_loss(self.session, batch)
        loss.backward()
        self.session.team.add_up([loss, *(each.grad for each in self.parameters)])
        return loss

    def _sound_terms(self, batch: Batch) -> dict[str, float] | None:
        """The loss on `batch`; or None, after going back."""
        memory = self.session.memory
        with torch.no_grad():
            terms = self.session.team.totals(self.objective.loss_terms(batch))
        loss = sum(terms.values())
        if fault := self._fault(batch, loss):
            _set_back(self.session, fault, self._own_optimizer)
            self._start()
            return None
        memory.loss_unit = memory.loss_unit or max(loss, 1e-30)
        return terms

    def _fault(self, batch: Batch, loss: float) -> str:
        """What is wrong, if anything. The last attempt looks at every gradient too."""
        memory = self.session.memory
        if not loss < BLOW_UP * max(memory.loss_unit or math.inf, memory.untrained_loss):
            return _worst_place(self.session, batch)
        if memory.setbacks < MOST_SETBACKS:
            return ""
        return max(self.session.team.gathered(broken_gradient(self.objective, batch) or ""))


def _scaled_loss(session: Session, batch: Batch) -> Tensor:
    objective = session.objective
    return objective.equations.loss(objective.sample(batch)) / (session.memory.loss_unit or 1.0)


def _loss_and_gradients(session: Session, parameters: list[nn.Parameter], batch: Batch) -> list[Tensor]:
    loss = _scaled_loss(session, batch)
    return [loss.detach(), *torch.autograd.grad(loss, parameters, materialize_grads=True)]


def _in_rounds(session: Session, stop: float) -> None:
    objective, team = session.objective, session.team
    points, parameters = LBFGS_POINTS * objective.layout.settings.training.points, trainable(objective)
    while team.most(session.schedule.progress) < stop:
        batch = objective.batch(session.memory.batches // BLOCK * points, points, shard=session.shard)
        first, _ = minimise(parameters, partial(objective.loss_terms, batch), session.schedule, "lbfgs", stop, team)
        if math.isfinite(first):
            session.memory.batches += BLOCK
            session.keep()
        else:
            _set_back(session, _worst_place(session, batch))


def _worst_place(session: Session, batch: Batch) -> str:
    _, place = max(session.team.gathered(worst_residual(session.objective, batch)))
    return place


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
            f"warning: by step {step} {fault}; going back to step {session.schedule.step} with a lower learning rate"
        )
    session.keep()


def _next_block(batches: int) -> int:
    return (batches // BLOCK + 1) * BLOCK
