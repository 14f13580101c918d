"""The benchmark's cases, and the CSV file of its results."""

from __future__ import annotations

import csv
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
RESULTS = FOLDER / "accuracy.csv"
CASES: dict[str, dict[str, Any]] = tomllib.loads((FOLDER / "cases/cases.toml").read_text())
HELD_OUT: dict[str, dict[str, Any]] = tomllib.loads((FOLDER / "held_out/cases.toml").read_text())
COLUMNS = ("case", "method", "seed", "budget", "tolerance", "commit", "status", "seconds", "gigabytes", "errors")


@dataclass(frozen=True)
class Job:
    """`method` is apnn, deepxde or classical. Only the last has a `tolerance`, and only the others use the `seed`."""

    case: str
    method: str
    seed: int
    budget: float
    tolerance: float = 0.0


@dataclass(frozen=True)
class Result:
    """`errors` are relative L² errors by output. A process that failed or was stopped has none."""

    job: Job
    commit: str
    status: int
    seconds: float
    gigabytes: float
    errors: dict[str, float]

    @property
    def error(self) -> float:
        return max(self.errors.values(), default=float("inf"))

    def reaches(self, level: str) -> bool:
        """Whether every output is within the case's `floor` or `goal`."""
        bound = CASES[self.job.case][level]
        bounds = bound if isinstance(bound, dict) else dict.fromkeys(self.errors, bound)
        return bool(self.errors) and all(error <= bounds[name] for name, error in self.errors.items())


def append(path: Path, result: Result) -> None:
    job, errors = result.job, " ".join(f"{name}={error:.3e}" for name, error in result.errors.items())
    usage = (result.status, f"{result.seconds:.1f}", f"{result.gigabytes:.2f}")
    with path.open("a", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        if not file.tell():
            writer.writerow(COLUMNS)
        writer.writerow([job.case, job.method, job.seed, job.budget, job.tolerance, result.commit, *usage, errors])


def read(path: Path) -> dict[Job, Result]:
    """The latest result of each job."""
    results = {}
    for row in csv.DictReader(path.read_text().splitlines() if path.exists() else []):
        job = Job(row["case"], row["method"], int(row["seed"]), float(row["budget"]), float(row["tolerance"]))
        errors = {name: float(error) for name, error in (each.split("=") for each in row["errors"].split())}
        usage = (int(row["status"]), float(row["seconds"]), float(row["gigabytes"]))
        results[job] = Result(job, row["commit"], *usage, errors)
    return results
