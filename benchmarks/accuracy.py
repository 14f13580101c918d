"""Solve each case of cases/cases.toml with the `apnn` command, and compare with its table.

python benchmarks/accuracy.py [PREFIX ...] [--seed N] [--device D] [--time SECONDS] [--reference]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path

FOLDER = Path(__file__).parent / "cases"


def timed(command):
    """The exit status, the wall time and the peak memory in GB of a whole process."""
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), time.monotonic() - started, usage.ru_maxrss / 1e6


def level(errors, case):
    def within(bound):
        return all(error <= (bound[name] if isinstance(bound, dict) else bound) for name, error in errors.items())

    return "goal" if within(case["goal"]) else "floor" if within(case["floor"]) else "short"


def row(name, case, options, run):
    spec, _, setting = name.partition(".")
    seconds = options.time or case["seconds"]
    training = ["--time", str(seconds), "--seed", str(options.seed), "--device", options.device]
    command = ["reference", spec] if options.reference else ["solve", spec, *training]
    status, wall, memory = timed(["apnn", *command, "--out", run, *(["--set", setting] if setting else [])])
    if status not in (0, 3):
        return f"| `{name}` | {wall:.0f} | {memory:.1f} | exit status {status} | short |"
    compared = subprocess.run(
        ["apnn", "compare", run, FOLDER / f"{name}.csv", "--json"], capture_output=True, check=True
    )
    errors = {output: norms["L2"] for output, norms in json.loads(compared.stdout)["relative"].items()}
    figures = ", ".join(f"{output} {error:.1e}" for output, error in errors.items())
    return (
        f"| `{name}` | {wall:.0f} | {memory:.1f} | {figures} | {level(errors, case)}{', not trusted' * bool(status)} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prefixes", nargs="*", default=[""], help="run the cases whose names start so")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--time", type=float, help="seconds for each, in place of the case's own")
    parser.add_argument("--reference", action="store_true", help="use the classical solver")
    options = parser.parse_args()
    print("| case | seconds | GB | relative L² errors | reached |\n| --- | --- | --- | --- | --- |")
    for name, case in tomllib.loads((FOLDER / "cases.toml").read_text()).items():
        if name.startswith(tuple(options.prefixes)):
            with tempfile.TemporaryDirectory() as folder:
                print(row(name, case, options, Path(folder) / "run"), flush=True)


if __name__ == "__main__":
    main()
