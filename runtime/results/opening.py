"""From the files of a run to the solution that they hold."""

from __future__ import annotations

from pathlib import Path

import safetensors.torch

from apnn.compiler.errors import InputError
from apnn.runtime.approximation import Approximation
from apnn.runtime.equations import bind
from apnn.runtime.network.own import OwnModule
from apnn.runtime.network.trained import TrainedNetwork, own_layout
from apnn.runtime.results import witness
from apnn.runtime.results.folder import WEIGHTS, WITNESS, Run, damaged
from apnn.runtime.results.record import printable
from apnn.runtime.results.snapshot import compile_snapshot
from apnn.runtime.results.solution import Solution


def open_run(saved: Run, origin: Path, network: OwnModule | None) -> Solution:
    """`origin` is the folder that messages name, and `network` the user's own module, if the run has one."""
    files = {name: content for name, content in saved.files.items() if name not in (WEIGHTS, WITNESS)}
    compiled = compile_snapshot(files, origin)
    equations = bind(compiled.source)
    approximation: Approximation
    try:
        tensors = safetensors.torch.load(saved.files[WEIGHTS])
        if saved.record.method == "network":
            approximation = TrainedNetwork(own_layout(compiled.layout, equations, network), equations, tensors)
        else:
            from apnn.runtime.classical import ClassicalSolution

            approximation = ClassicalSolution(compiled.layout, equations, tensors)
    except (safetensors.SafetensorError, RuntimeError, LookupError, ValueError) as error:
        raise damaged(origin, f"{WEIGHTS} does not fit the spec ({_brief(error)})") from None
    solution = Solution(compiled, equations, approximation, saved.record, files)
    if WITNESS in saved.files:  # a checkpoint has none
        _require_same_values(solution, saved.files[WITNESS], origin, network is not None)
    return solution


def _require_same_values(solution: Solution, saved: bytes, origin: Path, own_network: bool) -> None:
    try:
        changed = witness.contradicted(solution, saved)
    except (InputError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise damaged(origin, f"{WITNESS} does not fit the spec ({_brief(error)})") from None
    if changed:
        version = printable(str(solution.record.versions.get("apnn")))
        needed = f"apnn {version}" + " and the very module that it was trained with" * own_network
        raise InputError(
            f"the run {origin} does not give the values of {', '.join(changed)} that it gave when it was saved. "
            f"Open it with {needed}, or solve again"
        )


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200]
