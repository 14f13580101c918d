"""Opens run folders, and compares what they hold."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from apnn.runtime.results import folder

if TYPE_CHECKING:
    from apnn.runtime.network.own import OwnModule
    from apnn.runtime.results.compare import Comparison
    from apnn.runtime.results.solution import Solution


def load(run: str | Path, *, network: OwnModule | None = None) -> Solution:
    """The solution in a run folder. Its spec is compiled afresh; nothing in the folder is executed.

    `network` is the module of one's own that the run was trained with.
    """
    saved = folder.read_run(Path(run))

    import safetensors.torch

    from apnn.runtime.equations import bind
    from apnn.runtime.network.trained import own_layout
    from apnn.runtime.results.snapshot import compile_snapshot
    from apnn.runtime.results.solution import Solution

    files = dict(saved.files)
    weights = files.pop(folder.WEIGHTS)
    compiled = compile_snapshot(files, Path(run))
    equations = bind(compiled.source)
    if saved.record.method == "network":
        from apnn.runtime.network.trained import TrainedNetwork as restore
    else:
        from apnn.runtime.classical import load_reference as restore  # type: ignore[assignment]
    try:
        approximation = restore(
            own_layout(compiled.layout, equations, network), equations, safetensors.torch.load(weights)
        )
    except (safetensors.SafetensorError, RuntimeError, LookupError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise folder.damaged(Path(run), f"{folder.WEIGHTS} does not fit the spec ({cause})") from None
    return Solution(compiled, equations, approximation, saved.record, files)


def compare(run: Solution | str | Path, other: Solution | str | Path, *, at: str | Path | None = None) -> Comparison:
    """The errors of a solution or a run folder against another, or against a CSV table.

    Two solutions are compared at the points of the table `at`, or else all over the domain that they share.
    """
    solution = load(run) if isinstance(run, str | Path) else run

    from apnn.runtime.results import compare

    return compare.compare(solution, solution_or_table(other), None if at is None else Path(at))


def solution_or_table(other: Solution | str | Path) -> Solution | Path:
    if not isinstance(other, str | Path):
        return other
    return load(other) if Path(other).is_dir() else Path(other)
