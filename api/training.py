"""One call of `solve`, from the compiled problem to the finished run: its folder, its checkpoints and its callbacks."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import safetensors
import torch

from apnn import provenance
from apnn.compiler.errors import InputError
from apnn.compiler.layout import Layout
from apnn.compiler.pipeline import Compiled
from apnn.runs import load
from apnn.runtime.equations import CompiledEquations, rebuilt
from apnn.runtime.network.own import OwnModule, OwnNetwork
from apnn.runtime.network.trained import TrainedNetwork, own_layout
from apnn.runtime.results import folder, resumption
from apnn.runtime.results.destination import claimed
from apnn.runtime.results.snapshot import compile_snapshot
from apnn.runtime.results.solution import Solution
from apnn.runtime.training.checkpoint import Checkpoint, Memory
from apnn.runtime.training.descent import OptimizerMaker, descend
from apnn.runtime.training.hardware import sized_for
from apnn.runtime.training.schedule import Budget, Report
from apnn.runtime.training.session import Saver
from apnn.runtime.training.team import Team
from apnn.runtime.training.trainer import Method, Trainer

SAVING_SECONDS = 0.2
EXACT_SECONDS = 1.0  # to compare with `exact`, which may take another compilation

LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Status(Report):
    """What a callback is given. `solution()` is the solution at the last point that a checkpoint could hold."""

    solution: Callable[[], Solution] = field(repr=False, compare=False)


@dataclass
class Training:
    """The arguments are those of `apnn.solve`, checked."""

    compiled: Compiled
    equations: CompiledEquations
    time: float | None
    steps: int | None
    seed: int
    device: torch.device
    backend: str
    network: OwnModule | None
    optimizer: OptimizerMaker | None
    callbacks: list[Any]
    started: float
    team: Team

    def __post_init__(self) -> None:
        self.layout = own_layout(self.compiled.layout, self.equations, self.network, self.seed)
        if "points" not in self.compiled.model.document.get("training", {}):
            self.layout = sized_for(self.device, self.layout, self.equations)
        self.method = self._method()
        solver = {"backend": self.backend} | ({"optimizer": "own"} if self.optimizer else {})
        if isinstance(network := self.layout.settings.network, OwnNetwork):
            solver["module"] = re.sub(r" at 0x\w+|\s+", " ", repr(network.module))  # the same in every process
        hardware = provenance.hardware(self.device) | {"processes": self.team.size}
        self.recorder = provenance.Recorder(self.compiled, self.seed, solver, hardware)

    def run(self, out: Path | None, force: bool, resume: bool, every: float) -> Solution:
        if len(set(self.team.gathered((self.recorder.request, self.steps, out is None)))) > 1:
            raise InputError("the processes of one training need the same spec, tables, seed and steps")
        if out is None:
            return self._train(None, None)
        with ExitStack() as stack:
            self.team.led(lambda: stack.enter_context(claimed(out)))
            found = self.team.led(lambda: resumption.find(out, self.recorder.request, resume, force))
            if found and found.finished:
                self._tell(f"{out} is finished, so there is nothing to resume. --force alone solves it again")
                return load(out, network=self.network)
            resumed = None if found is None else self._resumed(out, found.run)
            solution = self._train(resumed, Saver(partial(self._save, out), every))
            self.team.led(lambda: resumption.write_finished(out, solution.as_run(), force or found is not None))
        self._tell(f"saved {out}")
        return solution

    def _method(self) -> Method:
        pinned = bool({"degree", "axes"} & self.compiled.model.document.get("discretization", {}).keys())
        foreign = [each for each in self.callbacks if not callable(each)]
        if self.backend == "deepxde":
            from apnn.runtime.deepxde_descent import through_deepxde

            return Method(through_deepxde(self.layout, self.team, self.optimizer, foreign), polish=False, pinned=pinned)
        if foreign:
            raise InputError(f"{foreign[0]!r} is no function. DeepXDE's callbacks need backend='deepxde'")
        return Method(partial(descend, optimizer=self.optimizer), pinned=pinned)

    def _resumed(self, out: Path, saved: folder.Run) -> Checkpoint:
        try:
            checkpoint, budget = Checkpoint.of(saved.files), json.loads(saved.files[folder.BUDGET])
            if self.time is None and self.steps is None:
                self.time, self.steps = budget["time"], budget["steps"]
            if checkpoint.memory.refinements:
                finer = compile_snapshot(saved.files, out).settings.discretization
                self.layout, self.equations = rebuilt(self.layout, self.equations, finer)
            TrainedNetwork(self.layout, self.equations, checkpoint.weights)
        except (LookupError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
            raise folder.damaged(out, f"its checkpoint does not fit this apnn ({str(error)[:200]})") from None
        self.started -= checkpoint.memory.seconds
        self._tell(f"resuming {out} from step {checkpoint.memory.step}, after {checkpoint.memory.seconds:.0f} s")
        return checkpoint

    def _train(self, resumed: Checkpoint | None, saver: Saver | None) -> Solution:
        def solution() -> Solution:
            session = trainer.session  # it has kept nothing if the initial data already solve the equation
            layout, checkpoint = session.kept or (self.layout, Checkpoint(session.objective.weights(), Memory(), []))
            problem = rebuilt(self.layout, self.equations, layout.settings.discretization)
            return self.recorder.unfinished(TrainedNetwork(*problem, checkpoint.weights), checkpoint)

        def report(report: Report) -> None:
            if self.team.leads:
                for callback in filter(callable, self.callbacks):
                    callback(Status(**vars(report), solution=solution))

        reserve = SAVING_SECONDS + EXACT_SECONDS * bool(self.layout.exact)
        trainer = Trainer(
            self.layout,
            self.equations,
            budget=Budget(self.steps, None if self.time is None else self.started + self.time - reserve),
            seed=self.seed,
            device=self.device,
            callback=report,
            started=self.started,
            method=self.method,
            team=self.team,
            saver=saver,
        )
        solved = self.recorder.finished(trainer.train(resumed), monotonic() - self.started)
        solved.measure_exact_errors()
        return solved

    def _save(self, out: Path, layout: Layout, checkpoint: Checkpoint) -> None:
        budget = {folder.BUDGET: json.dumps({"time": self.time, "steps": self.steps}).encode()}
        resumption.write_checkpoint(out, self.recorder.resumable(layout, checkpoint, budget))

    def _tell(self, message: str) -> None:
        if self.team.leads:
            LOG.info(message)
