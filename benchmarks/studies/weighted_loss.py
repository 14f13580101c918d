"""The weighted L2 loss for the BGK equation, against the plain, the relative and the APNN loss.

It evaluates the two counter-examples to the plain loss, trains with each loss on the smooth and the Riemann problem,
and searches the weights 1 + alpha |v|^beta for the one with the smallest errors.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import harness
from counter_examples import PLACES, counter_example, loss_settings
from harness import Row, Task
from weighted_loss_report import report

import apnn

CASES = Path(__file__).parents[1] / "cases"
KNUDSEN = (1.0, 0.1, 0.01)
LOSSES = ("l2", "weighted_l2", "relative", "apnn")
STEPS = {"bgk_riemann": 400, "bgk_wave": 500}
WEIGHTS = ((0.0, 0.0), *product((0.01, 0.1, 1.0), (2.0, 4.0, 6.0)))  # (α, β); the first is the plain loss
SEEDS = (0, 1, 2)
QUICK_CASES = (("bgk_riemann", 0.01), ("bgk_wave", 0.1))
BUMP_MASSES = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3)
BUMP_WEIGHTS = {"alpha": 0.1, "betas": [1.0, 2.0, 4.0]}
HEAD_SHARE = 0.4
SMALL = {"network.most_features": 96, "training.points": 128, "training.polish_points": 512}
# The relative loss is evaluated at every velocity node. Two transverse functions keep the moments' equations exact.
NARROW = {"bgk_riemann": {"discretization.axes.vy.size": 3, "discretization.axes.vz.size": 3}}


def _table(spec: str, knudsen: float) -> Path:
    return CASES / f"{spec}.Kn={knudsen:g}.csv"


def _errors(spec: str, knudsen: float, loss: Mapping[str, Any], head_solve: bool, steps: int, seed: int) -> Row:
    """Relative L² errors at the final time."""
    settings = SMALL | NARROW.get(spec, {}) | {"Kn": knudsen, "training.polish": HEAD_SHARE * head_solve, **loss}
    solution, row = harness.train(spec, settings, steps, seed)
    comparison = apnn.compare(solution, _table(spec, knudsen))
    return row | {"errors": {name: norms["L2"] for name, norms in comparison.relative.items()}}


def with_loss(scratch: Path, spec: str, knudsen: float, loss: str, head_solve: bool, steps: int) -> Row:
    return _errors(spec, knudsen, {"loss.type": loss}, head_solve, steps, seed=0)


def with_weight(
    scratch: Path, knudsen: float, alpha: float, beta: float, head_solve: bool, steps: int, seed: int
) -> Row:
    return _errors("bgk_wave", knudsen, loss_settings(alpha, beta), head_solve, steps, seed)


def plan(quick: bool) -> list[list[Task]]:
    steps = dict.fromkeys(STEPS, 4) if quick else STEPS
    knudsen, masses, seeds = (KNUDSEN[1:2], BUMP_MASSES[:1], SEEDS[:1]) if quick else (KNUDSEN, BUMP_MASSES, SEEDS)
    losses, weights = (LOSSES[2:3], WEIGHTS[:2]) if quick else (LOSSES, WEIGHTS)
    cases = QUICK_CASES if quick else list(product(steps, knudsen))
    bumps = [Task(counter_example, {"place": at, "eps": eps, **BUMP_WEIGHTS}) for at, eps in product(PLACES, masses)]

    comparisons = [
        Task(with_loss, {"spec": spec, "knudsen": each, "loss": loss, "head_solve": solved, "steps": steps[spec]})
        for (spec, each), loss, solved in product(cases, losses, (False, True))
    ]
    names = ("knudsen", "alpha", "beta", "head_solve", "seed")
    search = [
        Task(with_weight, dict(zip(names, (each, *weight, solved, seed), strict=True), steps=steps["bgk_wave"]))
        for each, weight, solved, seed in product(knudsen, weights, (False, True), seeds)
    ]
    return [comparisons + bumps + search]


if __name__ == "__main__":
    harness.main("weighted_loss", __doc__, plan, report)
