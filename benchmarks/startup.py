"""The wall time of start-up, and of `validate` and `compile` on every spec of the library, as whole processes."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from usage import apnn_output, measure

LIMITS = {"validate": 1.0, "compile": 3.0}  # seconds


def seconds(arguments: Sequence[object], repeats: int) -> float:
    usages = [measure(*arguments) for _ in range(repeats)]
    if any(each.status for each in usages):
        raise SystemExit(f"failed: python {' '.join(map(str, arguments))}")
    return median(each.seconds for each in usages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", help="in place of the whole library")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of so many")
    options = parser.parse_args()
    specs = options.specs or [line.split()[0] for line in apnn_output("list").splitlines()]
    print("| task | seconds | slowest | over the limit |\n| --- | --- | --- | --- |")
    for label, arguments in {"import apnn": ["-c", "import apnn"], "apnn --help": ["-m", "apnn", "--help"]}.items():
        print(f"| `{label}` | {seconds(arguments, options.repeats):.2f} | | |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for command, limit in LIMITS.items():
            out = ["--out", Path(folder) / "compiled", "--force"] if command == "compile" else []
            times = {spec: seconds(["-m", "apnn", command, spec, *out], options.repeats) for spec in specs}
            slowest = max(times, key=times.__getitem__)
            over = ", ".join(f"`{spec}` {each:.2f}" for spec, each in times.items() if each > limit) or "none"
            task = f"`apnn {command}`, the median of {len(specs)} specs; limit {limit:g} s"
            print(f"| {task} | {median(times.values()):.2f} | `{slowest}` {times[slowest]:.2f} | {over} |", flush=True)


if __name__ == "__main__":
    main()
