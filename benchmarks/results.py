"""Times the commands and the Python calls that read a run, small and large, each as a whole process."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from usage import measure

FEW, MANY = 100, 1_000_000  # points
DISTRIBUTION_VALUES = 16_000_000

# In a process of its own, since the peak memory of every child would start at that of torch.
WRITE_POINTS = """
import sys, apnn
from apnn.runtime.results.table import csv_pieces
domain = apnn.load(sys.argv[1]).domain
for count, path in zip(sys.argv[2::2], sys.argv[3::2]):
    with open(path, "wb") as file:
        file.writelines(csv_pieces([domain.scatter(domain.inputs, int(count))]))
print(len(domain.inputs), len(domain.velocity_axes()))
"""
LOAD = "import sys, apnn; solution = apnn.load(sys.argv[1]); "


def tasks(run: Path, scratch: Path, expression: str | None) -> dict[str, list[object]]:
    """The arguments of `python`, by label."""
    few, many = scratch / "few.csv", scratch / "many.csv"
    command = [sys.executable, "-c", WRITE_POINTS, *map(str, (run, FEW, few, MANY, many))]
    inputs, velocities = map(int, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    side, kinetic_side = round(MANY ** (1 / inputs)), int(DISTRIBUTION_VALUES ** (1 / (inputs + velocities)))

    def apnn(name: str, *options: object) -> list[object]:
        return ["-m", "apnn", name, run, *options]

    def python(call: str) -> list[object]:
        return ["-c", LOAD + call, run]

    def scattered(count: int) -> list[object]:
        return python(f"solution.evaluate(solution.domain.scatter(solution.domain.inputs, {count}))")

    added = {f"the same with `--expr '{expression}'`": apnn("evaluate", "--at", many, "--expr", expression)}
    return {
        "`show`": apnn("show"),
        f"`evaluate --at`, {FEW} points": apnn("evaluate", "--at", few),
        f"`evaluate --at`, {MANY:,} scattered points": apnn("evaluate", "--at", many),
        **(added if expression else {}),
        f"`evaluate --grid`, {side**inputs:,} points": apnn("evaluate", "--grid", side),
        f"`Solution.evaluate`, {FEW} points": scattered(FEW),
        f"`Solution.evaluate`, {MANY:,} scattered points": scattered(MANY),
        "`Solution.to_xarray`, the default grid": python("solution.to_xarray()"),
        "`compare` with itself": apnn("compare", run),
        "`export`, the default grid": apnn("export", "--out", scratch / "a.nc"),
        f"`export`, {side**inputs:,} points to VTK": apnn("export", side, "--out", scratch / "a.pvd"),
        f"`export`, {kinetic_side ** (inputs + velocities):,} values of the distribution": apnn(
            "export", kinetic_side, "--distributions", "--out", scratch / "a.nc"
        ),
        "`plot --kind profiles`": apnn("plot", "--kind", "profiles", "--out", scratch / "a.png"),
        "`plot`, the whole figure": apnn("plot", "--out", scratch / "a.png"),
        "`plot`, the report": apnn("plot", "--out", scratch / "a.html"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run with time or space, such as that of `apnn solve bgk_box`")
    parser.add_argument("--expr", metavar="NAME=EXPR", help="also time the million points with this output added")
    options = parser.parse_args()
    print("| task | seconds | processor seconds | GB |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for label, arguments in tasks(options.run, Path(scratch), options.expr).items():
            usage = measure(*arguments)
            if usage.status:
                raise SystemExit(f"failed: python {' '.join(map(str, arguments))}")
            print(
                f"| {label} | {usage.seconds:.1f} | {usage.processor_seconds:.1f} | {usage.gigabytes:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
