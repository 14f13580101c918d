"""The commands that read a run folder."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import apnn
from apnn.cli.options import Axes, Expr, Json, Quantiles, Run, Samples, Sobol, read_axes, read_grid, read_statistics
from apnn.cli.specs import tell
from apnn.compiler.errors import InputError
from apnn.runtime.results.record import printable, to_json

FIGURE, REPORT, DATASET = "solution.png", "report.html", "solution.nc"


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
    axes: Axes = None,
    at: Annotated[Path | None, typer.Option(metavar="POINTS.csv", help="A table with one point a row.")] = None,
    grid: Annotated[
        bool, typer.Option("--grid", help="Use the grid of the axes. One not named covers its range.")
    ] = False,
    expr: Expr = None,
    quantiles: Quantiles = "",
    sobol: Sobol = False,
    samples: Samples = None,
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
    statistics = read_statistics(quantiles, sobol, samples)
    solution = _with_expressions(_opened(run), expr or [])

    from apnn.runtime.results.grids import slabs
    from apnn.runtime.results.table import csv_pieces
    from apnn.runtime.results.tabulated import read_points

    if at is None:
        parts = [points for _, points in slabs(solution.grid(*read_grid(axes or [], solution.domain)))]
    else:
        parts = [read_points(solution, at)]
    sys.stdout.buffer.writelines(csv_pieces({**each, **solution.evaluate(each, **statistics)} for each in parts))
    sys.stdout.flush()


def export(
    run: Run,
    axes: Axes = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"A .nc, .csv, .pvd or .vtr file. [default: RUN/{DATASET}]")
    ] = None,
    distributions: Annotated[
        bool, typer.Option("--distributions", help="Add the kinetic unknowns, on a grid of velocities.")
    ] = False,
    expr: Expr = None,
    quantiles: Quantiles = "",
    sobol: Sobol = False,
    samples: Samples = None,
) -> None:
    """Write a run on a grid, as NetCDF, CSV or VTK.

    The ending of --out chooses the format. For ParaView, .pvd is a series in time, and .vtr one grid of up to three
    axes. An axis that is not named covers its range.

    \b
      apnn export runs/bgk_wave
      apnn export runs/bgk_wave t=0.1 --distributions --out final.nc
      apnn export runs/bgk_box 64 t=::21 --expr u --out box.pvd
    """
    statistics = read_statistics(quantiles, sobol, samples)
    solution = _with_expressions(_opened(run), expr or [])
    named, count = read_grid(axes or [], solution.domain)
    out = out or run / DATASET
    at = {name: values[0] if len(values) == 1 else values for name, values in named.items()}
    solution.export(out, at, points=count, distributions=distributions, **statistics)
    tell(f"wrote {out}")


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
        Path | None,
        typer.Option(metavar="FILE", help=f"A .png, .pdf or .html file. [default: {FIGURE} and {REPORT} in RUN]"),
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="profiles, maps, velocity, numbers, readings or loss. Repeatable."),
    ] = None,
    output: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Draw only this, or NAME=EXPR. Repeatable.")
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(metavar="AXIS", help="Where to cut, as in t=0.05,0.1 or z=0. Repeatable.")
    ] = None,
    against: Annotated[Path | None, typer.Option(metavar="OTHER", help="A run or a table to lay over it.")] = None,
) -> None:
    """Draw a run, and write its report.

    The figure has profiles, maps, distributions and the loss. The report is one web page with the same panels, the
    verdict and the derivation.

    \b
      apnn plot runs/bgk_wave --against runs/bgk_wave-reference
      apnn plot runs/bgk_box --kind maps --output T --at t=0.05 --at z=0.25 --out slice.pdf
    """
    from apnn.runs import solution_or_table

    solution = _with_expressions(_opened(run), output or [])
    if out is not None and out.suffix.lower() not in (".png", ".pdf", ".html"):
        raise InputError(f"cannot write {out}: the name ends in .png or .pdf for the figure, or .html for the report")
    other = None if against is None else solution_or_table(against)
    names = [each.partition("=")[0].strip() for each in output or ()]
    cuts = read_axes(at or [], solution.domain)
    for path in [run / FIGURE, run / REPORT] if out is None else [out]:
        write = solution.report if path.suffix.lower() == ".html" else solution.plot
        write(path, kinds=kind or (), outputs=names, at=cuts, against=other)
        tell(f"wrote {path}")


def _opened(run: Path) -> apnn.Solution:
    solution = apnn.load(run)
    if not solution.record.trusted:
        tell(f"warning: {run}: {printable(solution.record.verdict)}")
    return solution


def _with_expressions(solution: apnn.Solution, words: Sequence[str]) -> apnn.Solution:
    parts = [word.partition("=") for word in words]
    names = [name.strip() for name, equals, _ in parts if not equals]
    return solution.with_outputs(*names, **{name.strip(): text for name, equals, text in parts if equals})
