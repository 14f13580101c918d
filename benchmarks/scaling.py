"""Time and peak memory of `apnn solve --steps` at the usual points, chaos modes and velocity basis, and at ten times.

The network is kept from growing, so that only the one size changes. Figures are those of the whole process.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from usage import FINISHED, Usage, measure

import apnn

FACTOR = 10
# What grows, the spec, and the settings that are multiplied. The first setting is the size that is shown.
SIZES = {
    "points": ("bgk_wave", ["training.points", "training.polish_points", "training.points_per_feature"]),
    "modes": ("boltzmann_kernel", ["uncertainty.modes"]),
    "velocity": ("fokker_planck", ["discretization.axes.v.size", "discretization.degree"]),
}
PHASES = {"descent alone": {"training.polish": 0}, "with the head solve": {}}


def usual(spec: str, keys: list[str]) -> dict[str, int]:
    compiled = apnn.compile(spec).compiled
    values = {}
    for key in keys:
        value = dict(compiled.model.document) | compiled.settings.document()
        for part in key.split("."):
            value = value[part]
        values[key] = value
    return values


def solve(spec: str, settings: dict[str, int], options: argparse.Namespace) -> Usage:
    changes = [f"--set={key}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        command = ["solve", spec, "--steps", options.steps, "--device", "cpu", "--out", Path(folder) / "run"]
        return measure("-m", "apnn", *command, *changes, limit=options.limit)


def cells(usage: Usage) -> str:
    failure = f" (exit status {usage.status})" * (usage.status not in FINISHED)
    return f"{usage.seconds:.1f} s, {usage.gigabytes:.2f} GB{failure}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--limit", type=float, default=180, help="seconds after which a process is stopped")
    options = parser.parse_args()
    print("| size | training | usual | ten times |\n| --- | --- | --- | --- |")
    for size in options.sizes:
        spec, keys = SIZES[size]
        *small, (_, features) = usual(spec, [*keys, "network.features"]).items()
        for phase, settings in PHASES.items():
            fixed = settings | {"network.most_features": features}
            usages = [solve(spec, fixed | {key: n * value for key, value in small}, options) for n in (1, FACTOR)]
            label = f"`{spec}`, `{keys[0]}` {small[0][1]}"
            print(f"| {label} | {phase} | {' | '.join(map(cells, usages))} |", flush=True)


if __name__ == "__main__":
    main()
