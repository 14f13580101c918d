"""The commands that write a run folder."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

import apnn
from apnn.cli.options import Force, Set, Spec
from apnn.cli.results import FIGURE
from apnn.cli.specs import compiled, tell
from apnn.runtime.results.destination import CHECKPOINT_SECONDS, folder_name

if TYPE_CHECKING:
    from apnn.runtime.training.schedule import Report
    from apnn.solvers import Backend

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
    backend: Annotated[str, typer.Option(metavar="B", help="native, or deepxde for a stock dde.Model.")] = "native",
    resume: Annotated[bool, typer.Option("--resume", help="Go on from RUN's checkpoint, if it has one.")] = False,
    checkpoint_every: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time between checkpoints.")
    ] = CHECKPOINT_SECONDS,
    set: Set = None,
    plot: Plot = False,
    force: Force = False,
) -> None:
    """Compile a spec, train a network, check it and save it.

    With neither --time nor --steps, training stops by itself. Ctrl-C and SIGTERM save a checkpoint and stop.
    With --resume, --time and --steps count from the run's first start.

    \b
      apnn solve bgk_wave --time 30 --plot
      apnn solve gas.yaml --set Kn=1e-4 --steps 2000 --seed 1 --out runs/stiff
      apnn solve bgk_box --time 7200 --resume
      torchrun --nproc-per-node 4 -m apnn solve bgk_box --time 600
    """
    leads = "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"
    problem = compiled(spec, set) if leads else apnn.compile(spec, set=set or ())
    out = out or Path("runs", folder_name(problem.name))
    if time is not None and time > 0:
        time = max(time - EXIT_SECONDS - PLOT_SECONDS * plot, time / 2)
    with _messages(out), _progress_bar(leads) as callback:
        solution = apnn.solve(
            problem,
            time=time,
            steps=steps,
            seed=seed,
            device=device,
            backend=cast("Backend", backend),
            out=out,
            force=force,
            resume=resume,
            checkpoint_every=checkpoint_every,
            callback=callback,
            started=context.obj,
        )
    if leads:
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
    solution = apnn.reference(problem, limit=limit, tolerance=tolerance, out=out, force=force, callback=callback)
    tell(f"saved {out}")
    _conclude(solution, out, plot)


def _conclude(solution: apnn.Solution, out: Path, plot: bool) -> None:
    typer.echo(solution.record.summary())
    if plot:
        solution.plot(out / FIGURE)
        tell(f"wrote {out / FIGURE}")
    if not solution.record.trusted:
        tell(f"warning: {solution.record.verdict}")
        raise typer.Exit(NOT_TRUSTED)


@contextmanager
def _messages(out: Path) -> Iterator[None]:
    """Print what training has to say, and what it has saved if a signal ends it."""
    log, handler = logging.getLogger("apnn"), _Teller()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as ending:
        for note in getattr(ending, "__notes__", ()):
            tell(f"{note} in {out}. To continue, repeat the command with --resume")
        raise
    finally:
        log.removeHandler(handler)


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # the progress bar makes room for what goes through sys.stderr


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Callable[[Report], None]]:
    if not shown or not sys.stderr.isatty():
        yield lambda report: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda report: bar.update(
            task, completed=report.progress, description=f"{report.phase}: step {report.step}, loss {report.loss:.2e}"
        )
