"""The errors of a solution against another solution or a table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from apnn.compiler.errors import InputError
from apnn.runtime.results.domain import Domain
from apnn.runtime.results.grids import Array
from apnn.runtime.results.markup import table_html, table_text
from apnn.runtime.results.solution import Solution
from apnn.runtime.results.tabulated import read_points, read_reference

POINTS = 4096
SAMPLED_POINTS = 128  # statistics by sampling cost thousands of evaluations a point
NORMS = ("L1", "L2", "Linf")


@dataclass(frozen=True)
class Comparison:
    """Errors by output and norm. L1 and L2 are means over the points; a relative error against zeros is None."""

    points: int
    absolute: Mapping[str, Mapping[str, float]]
    relative: Mapping[str, Mapping[str, float | None]]

    def rows(self) -> list[list[str]]:
        rows = [["output", *(f"{kind} {norm}" for kind in ("relative", "absolute") for norm in NORMS)]]
        for name in self.absolute:
            errors = [*self.relative[name].values(), *self.absolute[name].values()]
            rows.append([name, *("-" if error is None else f"{error:.3e}" for error in errors)])
        return rows

    def __str__(self) -> str:
        return table_text(self.rows())

    def _repr_html_(self) -> str:
        return table_html(self.rows())


def compare(solution: Solution, other: Solution | Path, at: Path | None = None) -> Comparison:
    """Two solutions meet at the points of the table `at`, or else at points spread over the domain that they share."""
    if isinstance(other, Path):
        if at is not None:
            raise InputError("a table is compared at its own points, so leave out --at")
        points, wanted = read_reference(solution, other)
    else:
        points = _shared_points(solution, other) if at is None else read_points(solution, at)
        wanted = other.evaluate(points)
    found = solution.evaluate(points)
    names = [name for name in found if name in wanted]
    if not names or (isinstance(other, Path) and len(names) < len(wanted)):
        cause = f"at these points the run gives {', '.join(found)}, and the other has {', '.join(wanted)}"
        raise InputError(f"the two do not match: {cause}. Check the coordinates and the names of the outputs")
    absolute = {name: _norms(found[name] - wanted[name]) for name in names}
    relative = {
        name: {norm: absolute[name][norm] / size if size else None for norm, size in _norms(wanted[name]).items()}
        for name in names
    }
    return Comparison(wanted[names[0]].size, absolute, relative)


def _shared_points(solution: Solution, other: Solution) -> dict[str, Array]:
    kinetic = any(each.kinetic and name in other.outputs for name, each in solution.outputs.items())
    names, theirs = (_inputs(each.domain, kinetic) for each in (solution, other))
    if set(names) != set(theirs):
        raise InputError(f"the runs have different coordinates: {', '.join(names)} and {', '.join(theirs)}")
    uncertainties = [each.compiled.layout.uncertainty for each in (solution, other)]
    sampled = any(each is not None and each.method == "sampling" for each in uncertainties)
    return solution.domain.scatter(names, SAMPLED_POINTS if sampled else POINTS, within=other.domain)


def _inputs(domain: Domain, kinetic: bool) -> list[str]:
    return domain.inputs + (domain.names("velocity") if kinetic else [])


def _norms(values: Array) -> dict[str, float]:
    sizes = np.abs(values)
    return dict(zip(NORMS, map(float, (sizes.mean(), np.sqrt(np.square(sizes).mean()), sizes.max())), strict=True))
