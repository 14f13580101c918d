"""Error against wall time, and peak memory, of whole processes: `apnn solve`, `apnn reference` and stock DeepXDE.

Each result is appended to a CSV file, and what that file already holds is not run again. accuracy_report.py shows it.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
from measurements import CASES, FOLDER, HELD_OUT, RESULTS, Job, Result, append, read
from usage import FINISHED, apnn_output, measure

METHODS = ("apnn", "deepxde", "classical")
DEEPXDE_SPECS = ("transport_periodic", "bgk_wave")
SOURCES = ("api", "compiler", "runtime", "specs")
OVERRUN = 60  # seconds beyond its budget after which a training process counts as hung


def commit() -> str:
    """The last commit that changed the product, and + if it has changed since."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments, "--", *SOURCES], cwd=FOLDER.parent, text=True).strip()

    return git("log", "-1", "--format=%h") + "+" * bool(git("status", "--porcelain"))


def problem(case: str) -> list[str]:
    """The arguments that name a case's spec and its setting."""
    if case in HELD_OUT:
        return [str(FOLDER / "held_out" / f"{case}.yaml")]
    spec, _, setting = case.partition(".")
    return [spec, "--set", setting] if setting else [spec]


def table(case: str) -> Path:
    """The true values. Those of a held-out spec come from the classical solver, once."""
    path = FOLDER / ("held_out" if case in HELD_OUT else "cases") / f"{case}.csv"
    if case in HELD_OUT and not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            run = Path(folder) / "run"
            apnn_output("reference", *problem(case), "--tolerance", HELD_OUT[case]["tolerance"], "--out", run)
            path.write_text(apnn_output("evaluate", run, "--grid", *HELD_OUT[case]["grid"]))
    return path


def errors(job: Job, out: Path, truth: Path) -> dict[str, float]:
    if job.method != "deepxde":
        compared = json.loads(apnn_output("compare", out, truth, "--json"))
        return {name: np.inf if each["L2"] is None else each["L2"] for name, each in compared["relative"].items()}
    found, wanted = (np.genfromtxt(path, delimiter=",", names=True) for path in (out, truth))
    return {
        name: float(np.linalg.norm(found[name] - wanted[name]) / np.linalg.norm(wanted[name]))
        for name in found.dtype.names or ()
    }


def run(job: Job, device: str) -> Result:
    truth, version = table(job.case), commit()
    training = ["--time", job.budget, "--seed", job.seed]
    command = {
        "apnn": ["-m", "apnn", "solve", *training, "--device", device],
        "deepxde": [FOLDER / "stock_deepxde.py", *training, "--at", truth],
        "classical": ["-m", "apnn", "reference", "--tolerance", job.tolerance],
    }[job.method]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        # The classical solver takes no budget, so it is held to one from outside.
        limit = job.budget + OVERRUN * (job.method != "classical")
        usage = measure(*command, *problem(job.case), "--out", out, limit=limit)
        found = errors(job, out, truth) if usage.status in FINISHED else {}
    return Result(job, version, usage.status, usage.seconds, usage.gigabytes, found)


def jobs(options: argparse.Namespace) -> Iterator[Job]:
    for case, entry in (CASES | HELD_OUT).items():
        if not case.startswith(tuple(options.prefixes or [""])):
            continue
        budget = float(options.time or entry["seconds"])
        trained = ("apnn", "deepxde") if case.startswith(DEEPXDE_SPECS) else ("apnn",)
        for method, share, seed in product(trained, options.shares, options.seeds):
            if method in options.methods:
                yield Job(case, method, seed, round(budget * share, 1))
        if "classical" in options.methods and case in CASES:
            yield from (Job(case, "classical", 0, budget, each) for each in sorted(options.tolerances, reverse=True))


def hopeless(job: Job, results: dict[Job, Result]) -> bool:
    """Whether the classical solver has already failed at a looser tolerance."""
    return any(
        each.tolerance > job.tolerance and replace(each, tolerance=job.tolerance) == job and not result.errors
        for each, result in results.items()
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("prefixes", nargs="*", help="run the cases whose names start so")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="what to run")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of the networks")
    parser.add_argument("--shares", nargs="+", type=Fraction, default=[1 / 8, 1 / 3, 1], help="of the budget")
    parser.add_argument("--tolerances", nargs="+", type=float, default=[1e-3, 1e-5, 1e-7], help="of `apnn reference`")
    parser.add_argument("--time", type=float, help="the budget in seconds, in place of each case's own")
    parser.add_argument("--device", default="cpu", help="of `apnn solve`; give each device its own --results")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the CSV file")
    parser.add_argument("--again", action="store_true", help="also run what the file holds; the latest result counts")
    options = parser.parse_args(arguments)
    chosen = list(jobs(options))
    if not chosen:
        parser.error("these methods have no case whose name starts so")
    results = {} if options.again else read(options.results)
    for job in chosen:
        if job not in results and not hopeless(job, results):
            results[job] = result = run(job, options.device)
            append(options.results, result)
            outcome = f"error {result.error:.1e}, exit status {result.status}"
            print(f"{job.case}, {job.method}: {result.seconds:.0f} of {job.budget:g} s, {outcome}", flush=True)


if __name__ == "__main__":
    main()
