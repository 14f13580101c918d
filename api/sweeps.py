"""Solves a spec for every combination of some settings, and for several seeds."""

from __future__ import annotations

import hashlib
import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import apnn
from apnn.compiler.errors import ApnnError, InputError, SpecError
from apnn.compiler.model import Spec
from apnn.effort import Effort, checked_effort
from apnn.problem import Problem, Settings, compile, written
from apnn.runtime.results.destination import RECORD, check_folder, folder_name
from apnn.runtime.results.record import Figures
from apnn.runtime.results.snapshot import take_snapshot
from apnn.runtime.results.sweep import FIGURE, Row, Sweep

if TYPE_CHECKING:
    from apnn.runtime.results.solution import Solution

MOST_RUNS = 1000
METHOD_SECTIONS = ("loss", "network", "discretization", "training")  # they do not change the true solution
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|(?<![\w)\]])'[^']*'|.""", re.DOTALL)  # a quote after a name is a prime


@dataclass(frozen=True)
class _Case:
    """One combination: its `values` as text, by key; and the `files` that a run keeps of its problem."""

    values: Mapping[str, str]
    problem: Problem
    files: Mapping[str, bytes]


def sweep(
    spec: Spec | Problem,
    *,
    over: Mapping[str, Iterable[Any]] | Sequence[str] = (),
    seeds: int | Sequence[int] = 1,
    set: Settings = (),
    time: float | None = None,
    steps: int | None = None,
    device: str = "auto",
    reference: bool | Solution | str | Path = False,
    out: str | Path | None = None,
    callback: Callable[[Row], None] = lambda row: None,
) -> Sweep:
    """Solve once for each combination in `over`, which is like {"Kn": [1, 0.1]} or ["Kn=1,0.1"], and each seed.

    `seeds` is a count or a list. `time` and `steps` bound each run. Errors are measured against a classical solution
    if `reference` is True, against any solution, run or table that it gives, or else against the spec's `exact`.
    With `out` the runs are saved there, and a second call does only what is left. `callback` gets each run's row.
    """
    grid = _grid(over)
    seeds = seeds if isinstance(seeds, Iterable) else range(seeds)
    if not 0 < (count := len(seeds) * math.prod(map(len, grid.values()))) <= MOST_RUNS:
        raise InputError(f"a sweep has 1 to {MOST_RUNS:,} runs, and these values and seeds make {count:,}")
    efforts = dict.fromkeys(checked_effort(time, steps, seed, device) for seed in seeds)
    folder = None if out is None else _usable(Path(out))
    base = compile(spec, set=set)
    cases = [_case(base, dict(zip(grid, values, strict=True))) for values in itertools.product(*grid.values())]
    truth = _Truth(reference, folder)
    result = Sweep(base.name, tuple(grid), (), truth.description)
    for case, effort in itertools.product(cases, efforts):
        row = _solved(case, effort, truth, folder)
        result = replace(result, rows=(*result.rows, row))
        if folder is not None:
            result.save_table(folder)
        callback(row)
    if folder is not None:
        result.plot(folder / FIGURE)
    return result


def _solved(case: _Case, effort: Effort, truth: _Truth, folder: Path | None) -> Row:
    """Whatever stops one run becomes its fault, so that the others go on."""
    row, run = Row(case.values, effort.seed), None
    if folder is not None:
        label = "_".join(f"{key}={value}" for key, value in {**case.values, "seed": effort.seed}.items())
        run = folder / _folder_name(label, case.files, effort.seed, effort.time, effort.steps)
    try:
        solution = apnn.solve(case.problem, **asdict(effort), out=run, resume=run is not None)
        row = replace(row, record=solution.record, run=run)
        return replace(row, errors=truth.errors(case.problem, solution))
    except Exception as error:
        return replace(row, fault=_in_a_line(error))


class _Truth:
    """What errors are measured against. Combinations that differ only in their method share a classical solution."""

    def __init__(self, reference: bool | Solution | str | Path, folder: Path | None) -> None:
        self._classical, self._folder = reference is True, folder
        self._known: dict[str, Solution | Exception] = {}
        self._given: Solution | Path | None = None
        self.description = "a classical solution" if self._classical else "the exact solution"
        if not isinstance(reference, bool):
            from apnn.compiler.tables import read_table
            from apnn.runs import solution_or_table

            self._given = solution_or_table(reference)
            self.description = Path(reference).name if isinstance(reference, str | Path) else reference.record.name
            if isinstance(self._given, Path):
                read_table(self._given)  # to refuse it before any work

    def errors(self, problem: Problem, solution: Solution) -> Figures:
        other = self._reference(problem) if self._classical else self._given
        if other is None:
            return solution.record.exact_errors
        comparison = apnn.compare(solution, other)
        relative = {name: norms["L2"] for name, norms in comparison.relative.items()}
        return {name: comparison.absolute[name]["L2"] if error is None else error for name, error in relative.items()}

    def _reference(self, problem: Problem) -> Solution:
        model = problem.compiled.model
        stated = {key: value for key, value in model.document.items() if key not in METHOD_SECTIONS}
        name = _folder_name("reference", stated, [path.read_bytes() for path in model.files.values()])
        if name not in self._known:
            run = self._folder and self._folder / name
            try:
                self._known[name] = apnn.load(run) if run and run.exists() else apnn.reference(problem, out=run)
            except Exception as error:  # kept, so that each seed does not wait for it again
                self._known[name] = error
        found = self._known[name]
        if isinstance(found, Exception):
            raise ApnnError(f"there is no classical solution to compare with: {_in_a_line(found)}")
        if not found.record.trusted:
            raise ApnnError("there is no classical solution to compare with: its resolutions do not agree")
        return found


def _in_a_line(error: Exception) -> str:
    if isinstance(error, SpecError):
        return "; ".join(f"{each.place.file}:{each.place.line}: {each.cause}" for each in error.diagnostics)
    return str(error) if isinstance(error, ApnnError) else f"{type(error).__name__}: {error}"


def _grid(over: Mapping[str, Iterable[Any]] | Sequence[str]) -> dict[str, list[str]]:
    """The values of each key, as they stand in a setting."""
    if isinstance(over, Mapping):
        pairs = [(key, _texts(values)) for key, values in over.items()]
    else:
        words = [word.partition("=") for word in ([over] if isinstance(over, str) else over)]
        pairs = [(key.strip(), _split(text)) for key, _, text in words]
    grid: dict[str, list[str]] = {}
    for key, values in pairs:
        if not key or not values or not all(values):
            raise InputError(f"a value is missing in '{key}={','.join(values)}'. Write, say, --over Kn=1,0.1")
        if key in grid or len(dict.fromkeys(values)) < len(values):
            raise InputError(f"the sweep repeats {key} or one of its values. List each value once, under one --over")
        grid[key] = values
    return grid


def _texts(values: object) -> list[str]:
    """A single value counts as a list of one."""
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [each if isinstance(each, str) else written(each) for each in listed]


def _split(text: str) -> list[str]:
    """At the commas outside all brackets and quotes."""
    values, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [each.strip() for each in values]


def _case(base: Problem, values: Mapping[str, str]) -> _Case:
    settings = [f"{key}={value}" for key, value in values.items()]
    try:
        problem = compile(base, set=settings)
    except SpecError as error:
        places = (each.place for each in error.diagnostics)
        renamed = (replace(each, file="--over") if each.text in settings else each for each in places)
        raise SpecError(
            replace(each, place=place, cause=f"with {', '.join(settings)}: {each.cause}")
            for each, place in zip(error.diagnostics, renamed, strict=True)
        ) from None
    return _Case(values, problem, take_snapshot(problem.compiled))


def _usable(folder: Path) -> Path:
    if (folder / RECORD).exists():
        raise InputError(f"{folder} is a run, and a sweep needs a folder of its own. Choose another --out")
    check_folder(folder / "new run" if folder.is_dir() else folder, force=False)
    return folder


def _folder_name(label: str, *content: object) -> str:
    """It ends in a digest of all that decides the result, so a changed spec or budget never meets an earlier run."""
    return f"{folder_name(label)}-{hashlib.sha256(repr(content).encode()).hexdigest()[:8]}"
