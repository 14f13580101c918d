"""Trains a network on a compiled loss: descent on all weights, then a solve for the linear heads."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from apnn.compiler.errors import ApnnError
from apnn.compiler.layout import Layout
from apnn.compiler.settings import Discretization
from apnn.runtime import trust
from apnn.runtime.equations import CompiledEquations, rebuilt
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.training.checkpoint import Checkpoint
from apnn.runtime.training.curvature import calibrate
from apnn.runtime.training.descent import descend
from apnn.runtime.training.estimates import judged
from apnn.runtime.training.faults import worst_residual
from apnn.runtime.training.hardware import full_precision
from apnn.runtime.training.inference import Inference
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.polish import Polisher, headroom
from apnn.runtime.training.schedule import Budget, Report, Schedule
from apnn.runtime.training.session import Saver, Session
from apnn.runtime.training.team import ALONE, Team

FINEST_TOLERANCE = 1e-7  # of the relative residual; a budget is not spent on going below it
REVIEW_SHARE = 0.2  # of the budget, before each look at the velocity basis during descent, and after the last
POLISH_REVIEW_SHARE = 0.15  # the same during the head solve, whose rounds overrun it
NEGLIGIBLE = 10  # an error of the velocity basis below this many tolerances is left
MOST_ROOM = 2.0  # the factor by which a basis may grow for accuracy alone
MOST_REFINEMENTS = 2
FIT_SHARE = 0.2  # of the budget, at most, for each of the two fits of inferred parameters that come before the polish


@dataclass(frozen=True)
class Method:
    """`descend` trains all weights up to a share of the budget. The heads are then solved for, if `polish` lets them,
    and the velocity basis is raised where it has to be, unless the user has `pinned` it."""

    descend: Callable[[Session, float], None] = descend
    polish: bool = True
    pinned: bool = False


@dataclass(frozen=True)
class Trained:
    """The last entry of `history` is the loss of the final weights on fresh points.

    `inferred` holds the `value` and the `standard_error` of each `guess` parameter.
    """

    network: TrainedNetwork
    history: Sequence[Report]
    check: trust.Check
    inferred: Mapping[str, Mapping[str, float]] = field(default_factory=dict)


class Trainer:
    """With an empty `budget` the steps and the tolerance of the settings serve. It stops early once converged.

    `started` is when the budget's time began, on the clock of `time.monotonic`.
    """

    def __init__(
        self,
        layout: Layout,
        equations: CompiledEquations,
        *,
        budget: Budget,
        seed: int,
        device: torch.device,
        callback: Callable[[Report], object] = lambda report: None,
        started: float | None = None,
        method: Method | None = None,
        team: Team = ALONE,
        saver: Saver | None = None,
    ) -> None:
        self.settings, self.device, self.method = layout.settings.training, device, method or Method()
        self.tolerance = FINEST_TOLERANCE if budget != Budget() else self.settings.tolerance
        self.polish = self.settings.polish if self.method.polish else 0.0
        budget = replace(budget, steps=self.settings.steps) if budget == Budget() else budget
        self._deadline = budget.deadline
        self._may_refine = not self.method.pinned and not layout.guesses
        self.schedule = Schedule(budget, callback, started=time.monotonic() if started is None else started)
        self._reserve_check(layout)
        self.session = Session(Objective(layout, equations, seed), self.schedule, team, saver)
        if layout.guesses:
            self.session.inference = Inference(self.session.objective, self.schedule, seed)

    def train(self, resumed: Checkpoint | None = None) -> Trained:
        session = self.session
        with session.guarded(), full_precision():
            if resumed is None:
                self._begin()
            else:
                session.restore(resumed)
            session.objective.to(self.device, torch.float64)
            for stage in self._stages()[session.memory.stage :]:
                stage()
                session.memory.stage += 1
                session.keep()
            return self._conclude()

    def _begin(self) -> None:
        session, objective = self.session, self.session.objective
        batches = [objective.batch(0, self.settings.points)]
        session.memory.untrained_loss = sum(objective.measure().values())
        if not math.isfinite(session.memory.untrained_loss):
            batches = [batch for batch, _ in objective.fresh_batches()]
        size, place = max(worst_residual(objective, batch) for batch in batches)
        if not math.isfinite(size + session.memory.untrained_loss):
            raise ApnnError(f"the equation has no value at the initial data: before training, {place}")
        session.lead(partial(calibrate, objective, self.settings.points))

    def _stages(self) -> list[Callable[[], None]]:
        """Each goes on from what the session's memory holds, so a resumed training just enters its stage again."""
        session, inference = self.session, self.session.inference
        if inference is not None:
            # Descent is interrupted by a first fit, so that the hidden layers learn the solution near the right values.
            descent = partial(self._descend, min(1 - self.polish, 2 * FIT_SHARE) / 2)
            explore, settle = partial(self._fit, inference.explore), partial(self._fit, inference.settle)
            return [descent, explore, descent, settle, self._polish]
        if session.memory.untrained_loss <= session.objective.negligible_loss:
            return []
        return [partial(self._descend, 1 - self.polish), *[self._polish] * bool(self.polish)]

    def _descend(self, share: float) -> None:
        session = self.session
        if session.memory.until is None:
            session.memory.until = self._after(share)
            session.memory.review_at = min(REVIEW_SHARE, session.memory.until) if self._may_refine else None
            session.keep()
        while True:
            session.objective.to(self.device, getattr(torch, self.settings.precision))
            review_at, until = session.memory.review_at, session.memory.until
            assert until is not None
            self.method.descend(session, until if review_at is None else review_at)
            session.objective.to(self.device, torch.float64)
            if review_at is None or not self._review(until):
                break
            session.keep()
        session.memory.until, session.memory.review_at = None, self._next_polish_review()
        session.memory.forget_optimizer()

    def _review(self, until: float) -> bool:
        """The look at the velocity basis during descent. Tells whether descent goes on."""
        memory = self.session.memory
        reviewed, memory.review_at = memory.review_at, None
        if not self._raise_resolution():
            return reviewed != until
        later = self._after(REVIEW_SHARE)
        memory.until, memory.review_at = max(until, later), later if memory.refinements < MOST_REFINEMENTS else None
        memory.forget_optimizer()
        return True

    def _raise_resolution(self) -> bool:
        """Go over to a finer velocity basis, if the present one limits the solution and there is budget left."""
        session, objective = self.session, self.session.objective

        def finer() -> tuple[Discretization, Mapping[str, Tensor]] | None:
            if self.schedule.progress > 1 - REVIEW_SHARE or session.memory.refinements >= MOST_REFINEMENTS:
                return None
            room, negligible = min(MOST_ROOM, headroom(objective)), NEGLIGIBLE * self.tolerance
            found = trust.refined(objective.layout, objective.exact_equations, objective.weights(), negligible, room)
            return None if found is None else (found.layout.settings.discretization, found.weights)

        if not self._may_refine or (found := session.team.led(finer)) is None:
            return False
        discretization, weights = found
        session.objective = Objective(
            *rebuilt(objective.layout, objective.exact_equations, discretization), objective.seed
        )
        session.objective.ansatz.restore(weights)
        session.objective.to(self.device, torch.float64)
        self._reserve_check(session.objective.layout)
        session.memory.refinements += 1
        if session.team.leads:
            sizes = objective.layout.settings.discretization.size, discretization.size
            logging.getLogger(__name__).info(
                "the velocity basis limits the error: raised from %d to %d functions", *sizes
            )
        return True

    def _reserve_check(self, layout: Layout) -> None:
        if self._deadline is not None:
            reserve = min(trust.expected_seconds(layout), (self._deadline - self.schedule.started) / 2)
            self.schedule.budget = replace(self.schedule.budget, deadline=self._deadline - reserve)

    def _fit(self, fit: Callable[[float], None]) -> None:
        self.session.lead(partial(fit, self._after(FIT_SHARE)))

    def _polish(self) -> None:
        """As the loss falls, the velocity basis may come to limit the error, so it is looked at now and then."""
        memory = self.session.memory
        while True:
            Polisher(self.session).run(self.tolerance**2 * memory.untrained_loss)
            if self._raise_resolution():
                memory.polished, memory.loss, memory.idle = False, math.inf, 0
            elif memory.polished:
                return
            memory.review_at = self._next_polish_review()
            self.session.keep()

    def _next_polish_review(self) -> float | None:
        share = self._after(POLISH_REVIEW_SHARE)
        return share if self._may_refine and share < 1 - REVIEW_SHARE else None

    def _after(self, share: float) -> float:
        return min(self.session.team.most(self.schedule.progress) + share, 1.0)

    def _conclude(self) -> Trained:
        objective, inference = self.session.objective, self.session.inference
        layout, equations, weights = objective.layout, objective.exact_equations, objective.weights()
        self.schedule.report("final", objective.measure())

        def findings() -> tuple[trust.Check, Mapping[str, Mapping[str, float]]]:
            check = trust.check(layout, equations, weights, pinned=self.method.pinned)
            if inference is None:
                return check, {}
            inferred = inference.conclude()
            return judged(check, inference.fit, inference.names, inference.uncertainty(inferred)), inferred

        return Trained(
            TrainedNetwork(layout, equations, weights), self.schedule.history, *self.session.team.led(findings)
        )
