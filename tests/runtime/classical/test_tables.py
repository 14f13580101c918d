"""Against tables from other solvers, and against the fluid limit."""

from pathlib import Path

import numpy as np
import pytest

CASES = Path(__file__).parents[3] / "benchmarks" / "cases"


def distance(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize(
    ("case", "tolerance", "bound"),
    [
        ("transport_periodic.eps=1", None, 1e-6),
        ("transport_periodic.eps=0.01", None, 1e-6),
        ("transport_periodic.eps=1e-8", None, 1e-6),
        ("bgk_wave.Kn=0.01", None, 1e-5),
        ("bgk_wave.Kn=1e-4", None, 1e-5),
        ("bgk_riemann.Kn=0.01", 3e-3, 2e-3),
        ("couette.k=1", None, 2e-5),
        ("landau_damping", None, 1e-5),
        ("fokker_planck.eps=1e-3", None, 1e-6),
        ("boltzmann_kernel", 1e-3, 2e-4),
        ("boltzmann_torus.eps=1e-6", None, 1e-4),
    ],
)
def test_matches_the_table(solved, case, tolerance, bound):
    name, _, setting = case.partition(".")
    run = solved(name, *[setting] * bool(setting), tolerance=tolerance)
    table = np.genfromtxt(CASES / f"{case}.csv", delimiter=",", names=True)
    inputs = [each.name for each in run.layout.inputs]
    outputs = run(**{name: table[name].copy() for name in inputs})
    assert run.reference.converged
    for column in set(table.dtype.names) - set(inputs):
        assert distance(outputs[column], table[column]) < bound, column


def test_the_steps_do_not_follow_the_knudsen_number(solved):
    steps = [solved("transport_periodic", f"eps={eps}").reference.resolution["time_steps"] for eps in (1e-2, 1e-10)]
    assert steps[1] < 2 * steps[0] + 5


@pytest.mark.parametrize(("name", "knudsen", "order"), [("transport_periodic", "eps", 2), ("bgk_wave", "Kn", 1)])
def test_the_kinetic_solution_tends_to_the_limit(solved, name, knudsen, order):
    at = {"t": 0.1, "x": np.linspace(0, 0.5, 20)}
    fluid = solved(name, limit=True, tolerance=1e-7)
    gaps = [distance(solved(name, f"{knudsen}={eps}")(**at)["rho"], fluid(**at)["rho"]) for eps in (1e-2, 1e-3)]
    assert np.log10(gaps[0] / gaps[1]) == pytest.approx(order, abs=0.15)
    assert not fluid.state(**at)("g").any()
