"""The `apnn` and `apnn-compile` commands. Each command imports what it needs when it runs.

Exit status: 0 done; 1 failed; 2 bad input or usage; 3 finished and saved, but not to be trusted.
"""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

import apnn
from apnn.cli import results, solvers, specs, sweeps
from apnn.compiler.errors import ApnnError, InputError

# Starting the interpreter keeps the processor busy, so its time so far dates the start of the process.
_STARTED = time.monotonic() - time.process_time()


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"apnn {apnn.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Solve kinetic equations with asymptotic-preserving neural networks, from a YAML spec.

    \b
      apnn solve bgk_wave --time 30 --plot
      apnn evaluate runs/bgk_wave --grid t=0.1
      apnn new my_gas --from bgk_wave

    Exit status: 0 done; 1 failed; 2 bad input or usage; 3 finished and saved, but not to be trusted.
    """


def _application(*commands: Callable[..., None]) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for command in commands:
        application.command(command.__name__.removesuffix("_"))(command)
    return application


APNN = _application(
    *(specs.list_, specs.new, specs.validate, specs.compile_, specs.schema),
    *(solvers.solve, solvers.reference, sweeps.sweep),
    *(results.show, results.evaluate, results.compare, results.plot, results.export),
)
APNN.callback()(_root)
APNN_COMPILE = _application(specs.compile_)


def run(application: typer.Typer, name: str, arguments: Sequence[str], started: float) -> int:
    """The exit status of one command. Typer itself ends quietly on Ctrl-C and on a closed pipe."""
    try:
        application(args=list(arguments), prog_name=name, obj=started)
    except SystemExit as stop:
        return int(stop.code or 0)
    except (ApnnError, OSError, MemoryError) as error:
        specs.report(error)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _process(application: typer.Typer, name: str) -> None:
    # Importing SymPy and torch makes many objects and no garbage, and searching them would slow the start and the exit.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    status = run(application, name, sys.argv[1:], _STARTED)
    gc.freeze()
    sys.exit(status)


def main() -> None:
    _process(APNN, "apnn")


def compile_main() -> None:
    _process(APNN_COMPILE, "apnn-compile")
