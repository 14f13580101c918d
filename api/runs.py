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
    saved = folder.read_run(Path(run))  # a folder that is no run is refused before torch is imported

    from apnn.runtime.results.opening import open_run

    return open_run(saved, Path(run), network)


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
