"""From a spec to a `Solution`, by a network or by a classical method. Bad input is refused before the work starts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, get_args

from apnn.compiler.errors import InputError
from apnn.compiler.model import Spec
from apnn.effort import checked_effort, select_device
from apnn.problem import Problem, Settings, compile
from apnn.runtime.results.destination import CHECKPOINT_SECONDS, check_folder, claimed
from apnn.runtime.results.record import Record
from apnn.runtime.results.snapshot import take_snapshot

if TYPE_CHECKING:
    from apnn.runtime.network.own import OwnModule
    from apnn.runtime.results.solution import Solution
    from apnn.runtime.training.descent import OptimizerMaker
    from apnn.training import Status

Backend = Literal["native", "deepxde"]


def solve(
    spec: Spec | Problem,
    *,
    set: Settings = (),
    time: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    backend: Backend = "native",
    network: OwnModule | None = None,
    optimizer: OptimizerMaker | None = None,
    callback: Callable[[Status], object] | Sequence[Any] = (),
    out: str | Path | None = None,
    force: bool = False,
    resume: bool = False,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    started: float | None = None,
) -> Solution:
    """Train a network, and save it as a run folder if `out` is given.

    It returns within `time` seconds of the call, or of `started` on the clock of `time.monotonic`, and takes at most
    `steps` steps. With neither it stops by itself. Both count from the first start of a run that is resumed.

    `callback` is a function, or a list of them, that is given the loss as training goes and may raise StopIteration.
    `network` is a module that replaces the hidden layers, and `optimizer` makes an optimiser from the weights.
    `out` gets a checkpoint every few seconds and at Ctrl-C or SIGTERM, from which `resume` goes on.
    """
    started = monotonic() if started is None else started
    effort = checked_effort(time, steps, seed, device)
    if backend not in get_args(Backend):
        raise InputError(f"there is no backend '{backend}'; choose from {', '.join(get_args(Backend))}")
    if not 0 <= checkpoint_every < math.inf:
        raise InputError(f"the time between checkpoints is a number of seconds from 0 up, not {checkpoint_every}")
    if resume and out is None:
        raise InputError("`resume` needs `out`, the folder of the run")
    if optimizer is not None and not callable(optimizer):
        raise InputError("`optimizer` is a function of the weights, such as partial(torch.optim.AdamW, lr=1e-3)")
    problem = compile(spec, set=set)

    from apnn.runtime.training.team import present_team
    from apnn.training import Training

    training = Training(
        compiled=problem.compiled,
        equations=problem.equations(),
        time=effort.time,
        steps=effort.steps,
        seed=effort.seed,
        device=select_device(device),
        backend=backend,
        network=network,
        optimizer=optimizer,
        callbacks=list(callback) if isinstance(callback, Sequence) else [callback],
        started=started,
        team=present_team(),
    )
    return training.run(None if out is None else Path(out), force, resume, checkpoint_every)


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
    problem = compile(spec, set=set)
    take_snapshot(problem.compiled)  # it refuses tables that a run folder cannot keep
    if out is None:
        return _classical(problem, limit, tolerance, callback, started)
    with claimed(Path(out)):
        check_folder(Path(out), force)
        solution = _classical(problem, limit, tolerance, callback, started)
        solution.write(Path(out), force)
    return solution


def _classical(
    problem: Problem, limit: bool, tolerance: float | None, callback: Callable[[str], None], started: float
) -> Solution:
    from apnn import provenance
    from apnn.runtime.classical import solve_reference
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
        hardware=provenance.hardware(select_device("cpu")),
        versions=provenance.versions(),
        settings=provenance.sections(found.compiled, "discretization") | {"resolution": found.resolution},
    )
    compiled, approximation = found.compiled, found.approximation
    solution = Solution(compiled, approximation.equations, approximation, record, take_snapshot(compiled))
    solution.measure_exact_errors()
    return solution
