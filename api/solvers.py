"""From a spec to a `Solution`, by a network or by a classical method. Bad input is refused before the work starts."""

from __future__ import annotations

import math
import platform
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from apnn.compiler.errors import InputError
from apnn.compiler.pipeline import Compiled, Spec
from apnn.problem import Problem, Settings, compile
from apnn.runtime.results import folder
from apnn.runtime.results.destination import check_folder
from apnn.runtime.results.record import Record
from apnn.runtime.results.snapshot import take_snapshot

if TYPE_CHECKING:
    import torch

    from apnn.runtime.results.solution import Solution
    from apnn.runtime.training.schedule import Report

SAVING_SECONDS = 0.2
EXACT_SECONDS = 1.0  # to compare with `exact`, which may take another compilation
LARGEST_SEED = 2**31 - 1


def solve(
    spec: Spec | Problem,
    *,
    set: Settings = (),
    time: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    out: str | Path | None = None,
    force: bool = False,
    callback: Callable[[Report], None] = lambda report: None,
    started: float | None = None,
) -> Solution:
    """Train a network, and save it as a run folder if `out` is given.

    It returns within `time` seconds of the call, or of `started` on the clock of `time.monotonic`, and takes at most
    `steps` steps. With neither it stops by itself. `callback` is given the loss as training goes.
    """
    started = monotonic() if started is None else started
    if time is not None and not 0 < time < math.inf:
        raise InputError(f"the time must be a positive number of seconds, not {time}")
    if steps is not None and steps < 1:
        raise InputError(f"the number of steps must be at least 1, not {steps}")
    if not 0 <= seed <= LARGEST_SEED:
        raise InputError(f"the seed must be between 0 and {LARGEST_SEED}, not {seed}")
    problem = _prepared(spec, set, out, force)
    compiled, files = problem.compiled, take_snapshot(problem.compiled)

    from apnn.runtime.results.solution import Solution
    from apnn.runtime.training.schedule import Budget
    from apnn.runtime.training.trainer import train

    processor, equations = _device(device), problem.equations()
    reserve = SAVING_SECONDS + EXACT_SECONDS * bool(compiled.layout.exact)
    budget = Budget(steps, None if time is None else started + time - reserve)
    trained = train(compiled.layout, equations, budget=budget, seed=seed, device=processor, callback=callback)
    record = Record(
        name=problem.name,
        method="network",
        trusted=trained.check.trusted,
        verdict=trained.check.verdict,
        checks=trained.check.figures,
        seconds=monotonic() - started,
        hardware=_hardware(processor),
        versions=_versions(),
        settings=_sections(compiled, "loss", "network", "discretization", "training"),
        seed=seed,
        steps=trained.history[-1].step,
        loss=trained.history[-1].terms,
        inferred=trained.inferred,
    )
    files[folder.HISTORY] = folder.write_history(trained.history)
    return _finished(Solution(compiled, equations, trained.network, record, files), out, force)


def reference(
    spec: Spec | Problem,
    *,
    set: Settings = (),
    limit: bool = False,
    tolerance: float | None = None,
    out: str | Path | None = None,
    force: bool = False,
    callback: Callable[[str], None] = lambda message: None,
) -> Solution:
    """Solve the spec, or its fluid `limit`, by a classical method, refining until two resolutions agree."""
    started = monotonic()
    if tolerance is not None and not 0 < tolerance < 1:
        raise InputError(f"the tolerance is a relative difference between 0 and 1, not {tolerance}")
    problem = _prepared(spec, set, out, force)
    take_snapshot(problem.compiled)  # it refuses tables that a run folder cannot keep

    from apnn.runtime.classical import solve_reference
    from apnn.runtime.equations import bind
    from apnn.runtime.results.solution import Solution

    messages: list[str] = []

    def note(message: str) -> None:
        messages.append(message)
        callback(message)

    found = solve_reference(
        lambda settings: compile(problem, set=settings).compiled, limit=limit, tolerance=tolerance, callback=note
    )
    verdict = "The last two resolutions agree. The checks are their relative differences."
    if not found.converged:
        verdict = (
            f"Do not trust this run: the last two resolutions differ by more than the tolerance ({messages[-1]}). "
            "Smooth the data, shorten the time, or accept a larger --tolerance."
        )
    record = Record(
        name=problem.name,
        method="limit" if limit else "reference",
        trusted=bool(found.converged),
        verdict=verdict,
        checks=found.differences,
        seconds=monotonic() - started,
        hardware=_hardware(_device("cpu")),
        versions=_versions(),
        settings=_sections(found.compiled, "discretization") | {"resolution": found.resolution},
    )
    compiled = found.compiled
    solution = Solution(compiled, bind(compiled.source), found.approximation, record, take_snapshot(compiled))
    return _finished(solution, out, force)


def _prepared(spec: Spec | Problem, settings: Settings, out: str | Path | None, force: bool) -> Problem:
    if out is not None:
        check_folder(Path(out), force)
    return compile(spec, set=settings)


def _finished(solution: Solution, out: str | Path | None, force: bool) -> Solution:
    solution.measure_exact_errors()
    if out is not None:
        solution.write(Path(out), force)
    return solution


def _device(name: str) -> torch.device:
    import torch

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if str(name) not in present:
        raise InputError(f"there is no device '{name}' here; choose from auto, {', '.join(present)}")
    return torch.device(name)


def _hardware(device: torch.device) -> dict[str, Any]:
    import torch

    name = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    return {"device": str(device), "processor": name, "threads": torch.get_num_threads(), "system": platform.system()}


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numpy", "sympy")}
    return {"apnn": version("apnn-compile"), "python": platform.python_version(), **libraries}


def _sections(compiled: Compiled, *names: str) -> dict[str, Mapping[str, Any]]:
    document = compiled.document
    return {"parameters": dict(compiled.layout.parameters), **{name: document[name] for name in names}}
