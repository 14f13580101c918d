"""What the studies share: the command line, a pool of one-thread workers, and the results file.

A study is a list of stages, each a list of independent tasks. Every task makes one row of the results.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apnn
from apnn.runtime.results.destination import write_file

Row = dict[str, Any]
DIGITS = 6


@dataclass(frozen=True)
class Task:
    """`work(scratch, **arguments)` gives the numbers of a row. Later stages see what it leaves in `scratch`."""

    work: Callable[..., Row]
    arguments: Mapping[str, Any]

    def label(self) -> Row:
        return {"task": self.work.__name__, **self.arguments}


Plan = Callable[[bool], Sequence[Sequence[Task]]]  # from whether the study is a quick one to its stages
Report = Callable[[Sequence[Row], Path], None]  # prints tables, and saves figures in a folder


def main(name: str, description: str | None, plan: Plan, report: Report) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=2, help="processes, each with one thread (default 2)")
    parser.add_argument("--out", type=Path, default=Path("runs/studies"), help="folder (default runs/studies)")
    parser.add_argument("--quick", action="store_true", help="a few tiny runs, only to see that the study works")
    parser.add_argument("--draw", action="store_true", help=f"only redraw the figures and tables from {name}.json")
    options = parser.parse_args()
    path = options.out / f"{name}.json"
    if options.jobs < 1:
        parser.error(f"--jobs must be at least 1, not {options.jobs}")
    if options.draw and not path.is_file():
        parser.error(f"there is no {path} to draw from; run the study first")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {options.out}: {error.strerror}")
    if not options.draw:
        about = {"version": apnn.__version__, "quick": options.quick, "processor": _processor()}
        for rows in run(plan(options.quick), options.jobs):
            write_file(path, _document(about | {"cpu_seconds": sum(row.get("cpu_seconds", 0) for row in rows)}, rows))
    results = json.loads(path.read_text())
    failed = [row for row in results["rows"] if "failure" in row]
    print(f"{len(results['rows'])} runs, {results['cpu_seconds']:.0f} CPU seconds on {results['processor']}")
    for row in failed:
        print(f"- failed: {row}")
    report([row for row in results["rows"] if "failure" not in row], options.out)
    sys.exit(1 if failed else 0)


def run(stages: Sequence[Sequence[Task]], jobs: int) -> Iterator[list[Row]]:
    """After each stage, all rows so far. A task that fails has a `failure` in place of its numbers."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    rows: list[Row] = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(jobs, mp_context=multiprocessing.get_context("spawn")) as pool,
    ):
        for tasks in stages:
            futures = {pool.submit(_timed, task, Path(scratch)): task.label() for task in tasks}
            for count, future in enumerate(as_completed(futures), start=1):
                print(f"[{count}/{len(tasks)}] {futures[future]}", file=sys.stderr)
                failure = future.exception()  # of the worker itself, as when memory runs out
                futures[future] |= future.result() if failure is None else {"failure": repr(failure)}
            rows += futures.values()
            yield rows


def train(spec: str | Path, settings: Mapping[str, Any], steps: int, seed: int = 0) -> tuple[apnn.Solution, Row]:
    """A trained network, and what every row says about one. It may stop before `steps` if the loss stops falling."""
    solution = apnn.solve(spec, set=settings, steps=steps, seed=seed, device="cpu")
    record = solution.record
    loss = sum(term or 0.0 for term in record.loss.values())
    return solution, {"loss_value": loss, "steps_taken": record.steps, "trusted": record.trusted}


def save_reference(spec: str | Path, settings: Mapping[str, Any], tolerance: float, out: Path) -> Row:
    record = apnn.reference(spec, set=settings, tolerance=tolerance, out=out).record
    return {"trusted": record.trusted, "differences": dict(record.checks), **record.settings["resolution"]}


def _timed(task: Task, scratch: Path) -> Row:
    began = time.process_time()
    try:
        numbers = task.work(scratch, **task.arguments)
    except Exception as error:
        numbers = {"failure": f"{type(error).__name__}: {error}"}
    return numbers | {"cpu_seconds": time.process_time() - began}


def _document(about: Row, rows: Sequence[Row]) -> bytes:
    """JSON with one row a line, and no more digits than mean anything."""

    def short(data: Row) -> str:
        return json.dumps(json.loads(json.dumps(data), parse_float=lambda text: float(f"{float(text):.{DIGITS}g}")))

    return (short(about)[:-1] + ', "rows": [\n' + ",\n".join(map(short, rows)) + "\n]}\n").encode()


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
