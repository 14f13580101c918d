"""The commands that read a run folder."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import apnn
from apnn.cli.options import Json, Run, numbers, read_axes
from apnn.cli.specs import tell
from apnn.compiler.errors import InputError
from apnn.runtime.results.record import printable, to_json

if TYPE_CHECKING:
    from apnn.runtime.results.domain import Array

FIGURE = "solution.png"
ROWS_A_WRITE = 20_000


def show(run: Run, as_json: Json = False) -> None:
    """Print a run's verdict, errors and settings.

    \b
      apnn show runs/bgk_wave --json
    """
    from apnn.runtime.results.folder import read_run

    saved = read_run(run)
    typer.echo(to_json(saved.document()).rstrip() if as_json else saved.record.summary())


def evaluate(
    run: Run,
    axes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="AXIS",
            help="With --grid: t=0.1, t=0,0.05,0.1, x=0:1:101, x=::101, or the number of points on every other axis.",
        ),
    ] = None,
    at: Annotated[Path | None, typer.Option(metavar="POINTS.csv", help="A table with one point a row.")] = None,
    grid: Annotated[bool, typer.Option("--grid", help="Use a grid. An axis not named covers its range.")] = False,
    expr: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=EXPR", help="Add an output; or NAME alone, for one of the spec. Repeatable."),
    ] = None,
    quantiles: Annotated[str, typer.Option(metavar="P,P", help="Add NAME_qP over the random variables.")] = "",
    sobol: Annotated[bool, typer.Option("--sobol", help="Add first-order and total Sobol indices.")] = False,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Samples of the random variables; a power of 2 is best.")
    ] = None,
) -> None:
    """Print a run's outputs at points, as CSV.

    The columns are the points, in order, and every output that they determine. Velocity columns add the distribution
    function. Without columns for the random variables, each output gives NAME_mean and NAME_std.

    \b
      apnn evaluate runs/bgk_wave --at points.csv > values.csv
      apnn evaluate runs/bgk_wave --grid t=0.1 x=::201 --expr 'p=rho*T'
      apnn evaluate runs/boltzmann_kernel --grid t=2 --quantiles 0.05,0.95 --sobol
    """
    if grid == (at is not None) or (axes and not grid):
        raise InputError("say where to evaluate: either --at POINTS.csv, or --grid with any axes, such as t=0.1")
    levels = numbers(quantiles, "a list of probabilities, such as 0.05,0.95") if quantiles else []
    solution = _with_expressions(_opened(run), expr or [])

    from apnn.runtime.results.compare import read_points
    from apnn.runtime.results.statistics import SAMPLES

    points = _grid_points(solution, axes or []) if at is None else read_points(solution, at)
    count = SAMPLES if samples is None else samples
    _print_table({**points, **solution.evaluate(points, quantiles=levels, sobol=sobol, samples=count)})


def compare(
    run: Run,
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="A run, or a table of coordinates and outputs.")],
    at: Annotated[
        Path | None, typer.Option(metavar="POINTS.csv", help="Where to compare two runs. [default: all over]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a run's errors against another run or a table.

    L1 and L2 are means over the points. Relative errors are divided by the same norm of OTHER.

    \b
      apnn compare runs/bgk_wave runs/bgk_wave-reference
      apnn compare runs/bgk_wave published.csv --json
    """
    comparison = apnn.compare(_opened(run), other, at=at)
    typer.echo(to_json(asdict(comparison)).rstrip() if as_json else str(comparison))


def plot(
    run: Run,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"A .png or .pdf file. [default: RUN/{FIGURE}]")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="profiles, maps, velocity or loss. Repeatable. [default: all that apply]"),
    ] = None,
    output: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Draw only this, or NAME=EXPR. Repeatable.")
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(metavar="AXIS", help="Where to cut, as in t=0.05,0.1 or z=0. Repeatable.")
    ] = None,
    against: Annotated[Path | None, typer.Option(metavar="OTHER", help="A run or a table to lay over it.")] = None,
) -> None:
    """Draw a run: profiles, maps, distributions and the loss.

    \b
      apnn plot runs/bgk_wave --against runs/bgk_wave-reference
      apnn plot runs/bgk_box --kind maps --output T --at t=0.05 --at z=0.25 --out slice.pdf
    """
    from apnn.runs import solution_or_table

    solution = _with_expressions(_opened(run), output or [])
    out = out or run / FIGURE
    solution.plot(
        out,
        kinds=kind or (),
        outputs=[each.partition("=")[0].strip() for each in output or ()],
        at=read_axes(at or [], solution.domain),
        against=None if against is None else solution_or_table(against),
    )
    tell(f"wrote {out}")


def _opened(run: Path) -> apnn.Solution:
    solution = apnn.load(run)
    if not solution.record.trusted:
        tell(f"warning: {run}: {printable(solution.record.verdict)}")
    return solution


def _with_expressions(solution: apnn.Solution, words: Sequence[str]) -> apnn.Solution:
    parts = [word.partition("=") for word in words]
    names = [name.strip() for name, equals, _ in parts if not equals]
    return solution.with_outputs(*names, **{name.strip(): text for name, equals, text in parts if equals})


def _grid_points(solution: apnn.Solution, words: Sequence[str]) -> dict[str, Array]:
    import numpy as np

    counts = [word for word in words if word.isdecimal() and 0 < float(word) < 1e7]
    named = read_axes([word for word in words if word not in counts[:1]], solution.domain)
    axes = solution.grid(named, int(counts[0]) if counts else None)
    return {name: each.ravel() for name, each in zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True)}


def _print_table(columns: Mapping[str, Array]) -> None:
    """Every number has the fewest digits that read back as the same float."""
    line = ",".join(["%r"] * len(columns)) + "\n"
    sys.stdout.write(",".join(columns) + "\n")
    flat = [values.ravel() for values in columns.values()]
    for start in range(0, len(flat[0]), ROWS_A_WRITE):
        rows = zip(*(values[start : start + ROWS_A_WRITE].tolist() for values in flat), strict=True)
        sys.stdout.write("".join(line % row for row in rows))
    sys.stdout.flush()
