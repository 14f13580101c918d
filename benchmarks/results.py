"""Times the commands that read a run with three space coordinates: python benchmarks/results.py runs/bgk_box"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

from usage import measure

import apnn
from apnn.runtime.results.table import csv_pieces

POINTS = 1_000_000
IN_PYTHON = f"""
import sys, apnn
solution = apnn.load(sys.argv[1])
solution.evaluate(solution.domain.scatter(solution.domain.names("time", "space"), {POINTS}))
"""


def print_row(label: str, *arguments: object) -> None:
    """The processor time and the peak memory of a whole process on one thread."""
    usage = measure(*arguments)
    if usage.status:
        raise SystemExit(f"{label} failed")
    print(f"| {label} | {usage.processor_seconds:.1f} | {usage.gigabytes:.1f} |", flush=True)


def main(run: Path, scratch: Path) -> None:
    domain, points = apnn.load(run).domain, scratch / "points.csv"
    with points.open("wb") as file:
        file.writelines(csv_pieces([domain.scatter(domain.names("time", "space"), POINTS)]))
    time, apnn_ = domain.names("time")[0], ("-m", "apnn")
    print("| task | seconds | GB |\n| --- | --- | --- |")
    print_row("`evaluate --at`, a million scattered points", *apnn_, "evaluate", run, "--at", points)
    print_row("the same points in Python", "-c", IN_PYTHON, run)
    print_row("`export` on the default grid", *apnn_, "export", run, "--out", scratch / "a.nc")
    print_row(
        "`export` of 64³ points at 5 times, to VTK",
        *apnn_,
        "export",
        run,
        64,
        f"{time}=::5",
        "--out",
        scratch / "a.pvd",
    )
    print_row(
        "`export` of 16⁶ values of the distribution",
        *apnn_,
        "export",
        run,
        16,
        f"{time}=::1",
        "--distributions",
        "--out",
        scratch / "a.nc",
    )
    print_row("`plot`, the figure", *apnn_, "plot", run, "--out", scratch / "a.png")
    print_row("`plot`, the report", *apnn_, "plot", run, "--out", scratch / "a.html")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
