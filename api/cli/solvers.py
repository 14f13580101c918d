"""The commands that write a run folder."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import apnn
from apnn.cli.options import Force, Set, Spec
from apnn.cli.results import FIGURE
from apnn.cli.specs import compiled, tell
from apnn.runtime.results.destination import folder_name

if TYPE_CHECKING:
    from apnn.runtime.training.schedule import Report

EXIT_SECONDS = 0.4
PLOT_SECONDS = 3.0
NOT_TRUSTED = 3

Plot = Annotated[bool, typer.Option("--plot", help=f"Also draw the solution, to RUN/{FIGURE}.")]


def solve(
    context: typer.Context,
    spec: Spec,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="The folder to write. [default: runs/NAME]")] = None,
    time: Annotated[float | None, typer.Option(metavar="SECONDS", help="The wall time of the whole process.")] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="At most this many training steps.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Sets the first weights and the points.")] = 0,
    device: Annotated[str, typer.Option(metavar="D", help="auto (CUDA where present), cpu, cuda or cuda:N.")] = "auto",
    set: Set = None,
    plot: Plot = False,
    force: Force = False,
) -> None:
    """Compile a spec, train a network, check it and save it.

    With neither --time nor --steps, training stops by itself.

    \b
      apnn solve bgk_wave --time 30 --plot
      apnn solve gas.yaml --set Kn=1e-4 --steps 2000 --seed 1 --out runs/stiff
    """
    problem = compiled(spec, set)
    out = out or Path("runs", folder_name(problem.name))
    if time is not None and time > 0:
        time = max(time - EXIT_SECONDS - PLOT_SECONDS * plot, time / 2)
    with _progress_bar() as callback:
        solution = apnn.solve(
            problem,
            time=time,
            steps=steps,
            seed=seed,
            device=device,
            out=out,
            force=force,
            callback=callback,
            started=context.obj,
        )
    _conclude(solution, out, plot)


def reference(
    spec: Spec,
    out: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The folder to write. [default: runs/NAME-reference or runs/NAME-limit]"),
    ] = None,
    limit: Annotated[bool, typer.Option("--limit", help="Solve the derived fluid equations instead.")] = False,
    tolerance: Annotated[
        float | None, typer.Option(metavar="ERROR", help="Refine until two resolutions differ by less, relatively.")
    ] = None,
    set: Set = None,
    plot: Plot = False,
    force: Force = False,
) -> None:
    """Solve a spec by a classical method.

    The run works wherever a trained one does.

    \b
      apnn reference bgk_wave
      apnn reference transport_periodic --limit --out runs/diffusion
    """
    problem = compiled(spec, set)
    out = out or Path("runs", f"{folder_name(problem.name)}-{'limit' if limit else 'reference'}")
    callback = tell if sys.stderr.isatty() else lambda message: None
    _conclude(
        apnn.reference(problem, limit=limit, tolerance=tolerance, out=out, force=force, callback=callback), out, plot
    )


def _conclude(solution: apnn.Solution, out: Path, plot: bool) -> None:
    tell(f"saved {out}")
    typer.echo(solution.record.summary())
    if plot:
        solution.plot(out / FIGURE)
        tell(f"wrote {out / FIGURE}")
    if not solution.record.trusted:
        tell(f"warning: {solution.record.verdict}")
        raise typer.Exit(NOT_TRUSTED)


@contextmanager
def _progress_bar() -> Iterator[Callable[[Report], None]]:
    if not sys.stderr.isatty():
        yield lambda report: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda report: bar.update(
            task, completed=report.progress, description=f"{report.phase}: step {report.step}, loss {report.loss:.2e}"
        )
