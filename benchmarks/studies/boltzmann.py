"""The APNN for the linearized Boltzmann equation with uncertainty, against its convergence theorem.

Networks are trained on boltzmann_slab.yaml, and their error energy is measured against classical solutions: against
the loss and against time, split and unsplit, with the H1 and the L2 loss, and by the number of chaos modes.
"""

from __future__ import annotations

from functools import cache
from itertools import product
from pathlib import Path

import harness
from boltzmann_report import SPEC_MODES, report
from error_energy import CHAOS_MODES, TIMES, Modes, energy
from harness import Row, Task

import apnn

SPEC = Path(__file__).with_name("boltzmann_slab.yaml")
# The velocity degree by ε. The loss sees nothing beyond it, while the error energy does.
DEGREES = {1.0: 14, 1e-1: 12, 1e-2: 10, 1e-3: 8, 1e-4: 8, 1e-6: 8}
BUDGETS = {True: (100, 200, 400, 1000), False: (300, 1200)}  # steps, by whether the head is solved for
MODES = (1, 2, 3, 4, 5, 6)
MODE_EPSILONS = (1.0, 1e-6)
TOLERANCE = 1e-6
HEAD_SHARE = 0.5
SMALL = {"network.most_features": 96, "training.points": 128, "training.polish_points": 512}


def reference(scratch: Path, eps: float, tolerance: float) -> Row:
    # The classical solver starts from two thirds of the degree, and has to end well above the networks'.
    settings = {"eps": eps, "discretization.degree": 3 * (DEGREES[eps] + 2) // 2}
    return harness.save_reference(SPEC, settings, tolerance, scratch / str(eps))


@cache
def _truth(run: Path) -> Modes:
    return Modes.of(apnn.load(run))


def network(scratch: Path, eps: float, steps: int, head_solve: bool, ansatz: str, norm: str, modes: int) -> Row:
    settings = {
        "eps": eps,
        "discretization.degree": DEGREES[eps],
        "network.ansatz": ansatz,
        "loss.norm": norm,
        "uncertainty.modes": modes,
        "discretization.random_nodes": modes + 1,
        "training.polish": HEAD_SHARE * head_solve,
    }
    truth = _truth(scratch / str(eps))
    solution, row = harness.train(SPEC, SMALL | settings, steps)
    exponent = solution.compiled.layout.mode_exponent
    errors, sizes = truth.minus(Modes.of(solution)).squared_norms(), truth.squared_norms()["H1"]
    unresolved = truth.beyond(solution.equations.space).squared_norms()["H1"]
    return row | {
        "times": TIMES.tolist(),
        "energy": energy(errors["H1"], modes, exponent).tolist(),
        "energy_L2": energy(errors["L2"], modes, exponent).tolist(),
        "solution_energy": energy(sizes, modes, exponent).max().item(),
        "unresolved_energy": energy(unresolved, modes, exponent).max().item(),
        "mean_square_error": energy(errors["H1"], CHAOS_MODES, 0).max().item(),
        "error_by_mode": errors["H1"].amax(dim=0).tolist(),
        "solution_by_mode": sizes.amax(dim=0).tolist(),
        "truncation": sizes[:, modes:].sum(dim=1).max().item(),
    }


def plan(quick: bool) -> list[list[Task]]:
    epsilons, mode_epsilons, modes = ((1e-6,), (1e-6,), (2,)) if quick else (tuple(DEGREES), MODE_EPSILONS, MODES)
    budgets = {True: (8,), False: (4,)} if quick else BUDGETS
    runs = [
        (eps, steps, head_solve, ansatz, norm, SPEC_MODES)
        for head_solve, eps in product(budgets, epsilons)
        for steps, ansatz, norm in (
            (budgets[head_solve][-1], "unsplit", "H1"),
            (budgets[head_solve][-1], "split", "L2"),
            *((steps, "split", "H1") for steps in budgets[head_solve]),
        )
    ]
    runs += [(eps, budgets[True][-1], True, "split", "H1", count) for eps, count in product(mode_epsilons, modes)]
    longest_first = sorted(dict.fromkeys(runs), key=lambda run: -run[1])
    names = ("eps", "steps", "head_solve", "ansatz", "norm", "modes")
    return [
        [Task(reference, {"eps": eps, "tolerance": 1e-2 if quick else TOLERANCE}) for eps in epsilons],
        [Task(network, dict(zip(names, run, strict=True))) for run in longest_first],
    ]


if __name__ == "__main__":
    harness.main("boltzmann", __doc__, plan, report)
