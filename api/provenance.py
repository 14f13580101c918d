"""What a run says of itself: the machine, the libraries, the settings, and for a network how far it has come."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import torch

from apnn.compiler.layout import Layout
from apnn.compiler.pipeline import Compiled
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.results import folder, resumption
from apnn.runtime.results.destination import SPEC
from apnn.runtime.results.record import Figures, Record
from apnn.runtime.results.snapshot import spec_text, take_snapshot
from apnn.runtime.results.solution import Solution
from apnn.runtime.training.checkpoint import Checkpoint
from apnn.runtime.training.schedule import Report
from apnn.runtime.training.trainer import Trained


def hardware(device: torch.device) -> dict[str, Any]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    return {"device": str(device), "processor": name, "threads": torch.get_num_threads(), "system": platform.system()}


def versions(*more: str) -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numpy", "sympy", *more)}
    return {"apnn": version("apnn-compile"), "python": platform.python_version(), **libraries}


def sections(compiled: Compiled, *names: str) -> dict[str, Mapping[str, Any]]:
    document = compiled.document
    return {"parameters": dict(compiled.layout.parameters), **{name: document[name] for name in names}}


def _present_parameters(layout: Layout, checkpoint: Checkpoint) -> dict[str, Figures]:
    """The `guess` parameters as far as they have been fitted, but for the coefficients of inferred fields."""
    if not layout.guesses:
        return {}
    coefficients = {each.symbol.label for field in layout.fields for each in field.coefficients}
    values = zip(layout.guesses, checkpoint.weights["inferred.values"].tolist(), strict=True)
    return {
        each.name: {"value": value, "standard_error": None} for each, value in values if each.name not in coefficients
    }


@dataclass
class Recorder:
    """Makes solutions and runs of what a training hands over. `solver` names the backend and the user's own parts."""

    compiled: Compiled
    seed: int
    solver: Mapping[str, str]
    hardware: Mapping[str, Any]

    def __post_init__(self) -> None:
        self._files = take_snapshot(self.compiled)
        self._versions = versions("deepxde") if self.solver["backend"] == "deepxde" else versions()
        self.request = resumption.request(self.compiled.document, self._files, seed=self.seed, **self.solver)

    def finished(self, trained: Trained, seconds: float) -> Solution:
        check, history, network = trained.check, trained.history, trained.network
        compiled, files = self._pinned(network.ansatz.layout, history)
        record = replace(
            self._record(compiled, history, history[-1].step, seconds, check.verdict),
            trusted=check.trusted,
            checks=check.figures,
            estimates=check.estimates,
            inferred=trained.inferred,
        )
        return Solution(compiled, network.equations, network, record, files)

    def unfinished(self, network: TrainedNetwork, checkpoint: Checkpoint) -> Solution:
        """It gets no request, or `--resume` would take it for a finished run once it is saved."""
        compiled, files = self._pinned(network.ansatz.layout, checkpoint.history)
        del files[folder.REQUEST]
        return Solution(compiled, network.equations, network, self._unchecked(compiled, checkpoint), files)

    def resumable(self, layout: Layout, checkpoint: Checkpoint, more: Mapping[str, bytes]) -> folder.Run:
        compiled, files = self._pinned(layout, checkpoint.history)
        return folder.Run(self._unchecked(compiled, checkpoint), {**files, **checkpoint.files(), **more})

    def _pinned(self, layout: Layout, history: Sequence[Report]) -> tuple[Compiled, dict[str, bytes]]:
        """The problem and its files, with the velocity basis and the points that training has come to."""
        compiled, files = self.compiled, self._files | {folder.REQUEST: self.request}
        settings = replace(layout.settings, network=compiled.settings.network)  # a user's module is no setting
        if settings != compiled.settings:
            compiled = replace(compiled, settings=settings)
            files[SPEC] = spec_text(compiled)
        return compiled, files | ({folder.HISTORY: folder.write_history(history)} if history else {})

    def _unchecked(self, compiled: Compiled, checkpoint: Checkpoint) -> Record:
        memory = checkpoint.memory
        verdict = (
            f"Do not trust this run: it is unfinished and unchecked, at step {memory.step} and {memory.progress:.0%} "
            "of its budget. To continue it, repeat its `apnn solve` command with --resume."
        )
        record = self._record(compiled, checkpoint.history, memory.step, memory.seconds, verdict)
        return replace(record, inferred=_present_parameters(compiled.layout, checkpoint))

    def _record(
        self, compiled: Compiled, history: Sequence[Report], steps: int, seconds: float, verdict: str
    ) -> Record:
        return Record(
            name=compiled.model.name,
            method="network",
            trusted=False,
            verdict=verdict,
            checks={},
            seconds=seconds,
            hardware=self.hardware,
            versions=self._versions,
            settings=sections(compiled, "loss", "network", "discretization", "training") | {"solver": self.solver},
            seed=self.seed,
            steps=steps,
            loss=history[-1].terms if history else {},
        )
