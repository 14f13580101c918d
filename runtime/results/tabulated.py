"""A table from the user, read as points of a solution's domain and as values of its outputs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from apnn.compiler.errors import refusal
from apnn.compiler.tables import Table, read_table
from apnn.runtime.results.domain import SLACK, Domain
from apnn.runtime.results.grids import Array
from apnn.runtime.results.solution import Solution

STATISTICS = ("_mean", "_std")


def read_points(solution: Solution, path: Path) -> dict[str, Array]:
    table = read_table(path)
    points = _coordinates(solution.domain, table, _column_names(solution))
    if not points:
        cause = f"no column is a coordinate of this run, which has {', '.join(solution.domain)}"
        raise refusal(table.place(), cause, "name the coordinates in the row directly above the numbers, with no units")
    return points


def read_reference(solution: Solution, path: Path) -> tuple[dict[str, Array], dict[str, Array]]:
    """A table's coordinates, and its columns that are outputs."""
    table, names = read_table(path), _column_names(solution)
    columns = table.select(optional=[*solution.domain, *names]).columns
    values = {name: column for name, column in columns.items() if name in names}
    if not values:
        cause = f"no column is an output of this run, which has {', '.join(solution.outputs)}"
        raise refusal(table.place(), cause, "name the columns as the spec names its outputs")
    return _coordinates(solution.domain, table, names), values


def _column_names(solution: Solution) -> list[str]:
    suffixes = ("", *STATISTICS) if solution.domain.names("random") else ("",)
    names = dict.fromkeys([*solution.outputs, *solution.distributions])
    return [name + suffix for name in names for suffix in suffixes]


def _coordinates(domain: Domain, table: Table, outputs: Iterable[str]) -> dict[str, Array]:
    """The table's columns that are coordinates. Listing the `outputs` keeps a column T from passing for t."""
    others = [name for name in (*outputs, *domain.fixed) if name in table.columns]
    table = table.select(optional=[*domain, *others])
    absent = {name.casefold(): name for name in domain if name not in table.columns}
    for name, values in table.columns.items():
        if name not in domain and (alike := absent.get(name.casefold())):
            cause = f"the column '{name}' is the spec's {name}, and there is none for the coordinate {alike}"
            raise refusal(table.place(column=name), cause, f"if it holds {alike}, spell it so; else add that column")
        if name in domain and (outside := domain[name].first_outside(values)):
            row, cause = outside
            raise refusal(table.place(row, name), cause, "remove the row, or solve on a wider domain")
        if name in domain.fixed and not (same := np.isclose(values, domain.fixed[name], SLACK, 0)).all():
            fix = "remove the row, or solve again with --set"
            raise refusal(table.place(int(same.argmin()), name), domain.describe_fixed(name), fix)
    spare = domain.names("stand-in") if set(domain.stand_ins.components) <= table.columns.keys() else []
    return {name: values for name, values in table.columns.items() if name in domain and name not in spare}
