"""Solve the library's specs that accuracy.py and shocks.py leave out, and check each against an independent answer.

python benchmarks/library.py [NAME ...] [--steps N] [--features N]
"""

from __future__ import annotations

import argparse
import time
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

import apnn
from apnn.compiler.analysis.numeric import Array
from apnn.compiler.layout import Layout

POINTS = 24  # along each space coordinate, or in time if there is none
VISCOSITY, SLIP = 1.270042427, 1.2540  # of hard spheres: Sone's γ₁ and −k₀


def order_parameter(
    coupling: float = 2, noise: float = 0.25, spread: float = 0.3, harmonics: int = 40, frequencies: int = 40
) -> Array:
    """r of `kuramoto` at the times of `points`, from the equations of the moments ⟨exp(i n θ)⟩ at each frequency."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(frequencies)
    weights, n = weights / weights.sum(), np.arange(1, harmonics + 1)[:, None]

    def rates(_: float, flat: Array) -> Array:
        moments = flat.reshape(harmonics, frequencies)
        padded, mean = np.vstack([1 + 0 * nodes, moments, 0 * nodes]), moments[0] @ weights
        pull = coupling / 2 * (mean * padded[:-2] - mean.conjugate() * padded[2:])
        return (n * ((1j * spread * nodes - noise * n) * moments + pull)).ravel()

    start, times = (0.2 + 0j) * (n == 1) + 0 * nodes, 4 * (np.arange(POINTS) + 0.5) / POINTS
    return abs(weights @ solve_ivp(rates, (0, 4), start.ravel(), t_eval=times, rtol=1e-9, atol=1e-11).y[:frequencies])


# A case is a spec with settings. Without values of its own it is checked by its `exact`, or by `apnn reference`.
CASES = {
    "bgk_relaxation": None,
    "linearized_bgk": None,
    "es_bgk": None,
    "es_bgk_3v": None,
    "polyatomic_bgk": None,
    "polyatomic_bgk Kn=1e-5": None,
    "bgk_mixture": None,
    "normal_shock": None,
    "heat_flow": None,
    "hard_sphere_couette": {"stress": -VISCOSITY * 0.1 / np.sqrt(2) / (1 + 2 * SLIP * 0.1)},
    "poiseuille": {"G": 1.538678},
    "cavity": {"drag": 0.634, "flow_rate": 0.0523},  # by `apnn reference cavity`
    "goldstein_taylor": None,
    "transport_2d": None,
    "radiative_transfer": None,
    "grey_radiation": None,
    "phonon_film": None,
    "semiconductor": None,
    "vlasov_poisson_fokker_planck": None,
    "chemotaxis": None,
    "kuramoto": {"r": order_parameter()},
    "opinion": None,
}


def points(layout: Layout) -> dict[str, Any]:
    """A grid in space at the final time; without space, times."""
    varying = layout.space or [layout.time]
    lines = (each.lower + (each.upper - each.lower) * (np.arange(POINTS) + 0.5) / POINTS for each in varying)
    grid = {each.name: values.ravel() for each, values in zip(varying, np.meshgrid(*lines), strict=True)}
    return {each.name: each.upper for each in layout.inputs} | grid


def row(case: str, options: argparse.Namespace) -> str:
    name, *changes = case.split()
    settings = {key: float(value) for key, value in (each.split("=") for each in changes)}
    started = time.process_time()
    solution = apnn.solve(name, steps=options.steps, set=settings | {"network.most_features": options.features})
    seconds, errors = time.process_time() - started, solution.record.exact_errors
    if not errors:
        at = points(apnn.compile(name, set=settings).compiled.layout)
        truth, found = CASES[case] or apnn.reference(name, set=settings).evaluate(**at), solution.evaluate(**at)
        errors = {
            output: np.sqrt(np.mean((found[output] - truth[output]) ** 2) / np.mean(np.square(truth[output])))
            for output in truth
            if output not in at
        }
    figures = ", ".join(f"{output} {error:.1e}" for output, error in errors.items())
    return f"| `{case}` | {seconds:.0f} | {figures}{'' if solution.record.trusted else '; not trusted'} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="run the cases of these specs alone")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--features", type=int, default=120, help="the most that the network may grow to")
    options = parser.parse_args()
    print("| case | processor seconds | relative L² errors |\n| --- | --- | --- |")
    for case in CASES:
        if not options.names or case.split()[0] in options.names:
            print(row(case, options), flush=True)


if __name__ == "__main__":
    main()
