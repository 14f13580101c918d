"""The command that writes many run folders."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

import apnn
from apnn.cli.options import Json, Set, Spec
from apnn.cli.solvers import NOT_TRUSTED
from apnn.cli.specs import compiled, tell
from apnn.compiler.errors import InputError
from apnn.runtime.results.destination import folder_name
from apnn.runtime.results.record import printable, to_json
from apnn.runtime.results.sweep import FIGURE, TABLE, Row


def sweep(
    spec: Spec,
    over: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="The values of a setting, as in Kn=1,0.1. Repeatable."),
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Solve each combination with the seeds 0 to N − 1.")] = 1,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of the runs. [default: runs/NAME-sweep]")
    ] = None,
    time: Annotated[float | None, typer.Option(metavar="SECONDS", help="The wall time of each run.")] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="At most this many training steps a run.")] = None,
    device: Annotated[str, typer.Option(metavar="D", help="As for `solve`.")] = "auto",
    reference: Annotated[bool, typer.Option("--reference", help="Measure errors against classical solutions.")] = False,
    against: Annotated[
        Path | None, typer.Option(metavar="OTHER", help="Measure errors against one run or table.")
    ] = None,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Solve a spec for every combination of some settings, and tabulate and draw the errors.

    Run the same command again to go on after an interruption: finished runs are kept.

    \b
      apnn sweep bgk_wave --over Kn=1,0.1 --seeds 3 --time 30
      apnn sweep transport_periodic --over eps=1,1e-4 --over loss.type=l2,apnn --steps 500 --reference
    """
    if reference and against is not None:
        raise InputError("errors are measured against one thing: give either --reference or --against")
    problem = compiled(spec, set)
    out = out or Path("runs", f"{folder_name(problem.name)}-sweep")
    try:
        result = apnn.sweep(
            problem,
            over=over or (),
            seeds=seeds,
            time=time,
            steps=steps,
            device=device,
            reference=against or reference,
            out=out,
            callback=_announce,
        )
    except (KeyboardInterrupt, SystemExit):
        tell(f"stopped. To continue, repeat the command: it keeps the runs and checkpoints in {out}")
        raise
    typer.echo(to_json(result.table()).rstrip() if as_json else repr(result))
    tell(f"wrote {out / TABLE} and {out / FIGURE}")
    if any(row.fault for row in result.rows):
        raise typer.Exit(1)
    if doubted := sum(row.status != "trusted" for row in result.rows):
        tell(f"warning: {doubted} of {len(result.rows)} runs are not to be trusted. `apnn show RUN` says why")
        raise typer.Exit(NOT_TRUSTED)


def _announce(row: Row) -> None:
    if row.fault:
        tell(f"error: {row.label}: {printable(row.fault)}")
    elif sys.stderr.isatty():
        tell(f"{row.label}: {row.status}")
