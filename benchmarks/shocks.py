"""Shock tubes against independent truth: python benchmarks/shocks.py [CASE ...]. A line for each."""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
from euler import sod
from radial import ball
from scipy.stats import qmc, uniform_direction

import apnn

CASES_FOLDER = Path(__file__).parent / "cases"
VOLUME_POINTS = 1 << 19
FACE_POINTS = 1 << 13


def relative_errors(found, truth, order=2):
    return {
        name: np.linalg.norm(found[name] - truth[name], order) / np.linalg.norm(truth[name], order) for name in truth
    }


def tube_table():
    return np.genfromtxt(CASES_FOLDER / "bgk_riemann.Kn=0.01.csv", delimiter=",", names=True)


def euler_limit(solve):
    """Sod's problem at Kn = 1e-5: relative L¹ errors against the Euler solution, and the shock's displacement."""
    solution = solve("sod", set={"Kn": 1e-5})
    t, x = 0.15, np.linspace(-0.5, 0.5, 4001)
    found = solution.evaluate(t=t, x=x)
    truth, speed = sod(x / t)
    shock = x[found["u"] > truth["u"].max() / 2].max(initial=0)
    return solution, relative_errors(found, truth, 1) | {"shock_offset": shock - speed * t}


def balance(name, axes, solve, settings=None, half=1.0, duration=0.1):
    """The change of mass and energy in the box, plus what left through its faces, relative to the initial amount."""
    solution = solve(name, set=settings or {})
    densities = {"mass": "1", "energy": "norm(v)^2/2"}

    def speed(x):
        return "v" if name == "sod" else f"v{x}"

    measured = solution.with_outputs(
        **{amount: f"integral({weight}*f)" for amount, weight in densities.items()},
        **{f"{amount}_{x}": f"integral({speed(x)}*{weight}*f)" for amount, weight in densities.items() for x in axes},
    )

    def mean(at, outputs):
        return {output: values.mean() for output, values in measured.evaluate(at, outputs=outputs).items()}

    def points(count):
        return dict(zip(axes, half * (2 * qmc.Sobol(len(axes), rng=0).random(count).T - 1), strict=True))

    first, last = (mean({"t": t, **points(VOLUME_POINTS)}, list(densities)) for t in (0.0, duration))
    lost = dict.fromkeys(densities, 0.0)
    for x in axes:
        face = points(FACE_POINTS)
        times = duration * (face[x] / half + 1) / 2
        for side in (-1, 1):
            flux = mean({**face, "t": times, x: side * half}, [f"{amount}_{x}" for amount in densities])
            for amount in densities:  # per unit volume: the time span over the box's length
                lost[amount] += side * flux[f"{amount}_{x}"] * duration / (2 * half)
    return solution, {amount: abs(last[amount] - first[amount] + lost[amount]) / first[amount] for amount in densities}


def sphere(solve):
    """The balance of the 3D problem, and relative L² errors against the radial solution, on rays in all directions."""
    solution, figures = balance("bgk_riemann_3d", "xyz", solve)
    radius, truth = ball()
    rays = uniform_direction(3).rvs(len(radius), random_state=0).T
    found = solution.evaluate(t=0.1, **dict(zip("xyz", radius * rays, strict=True)))
    found["u"] = sum(found[f"u{x}"] * ray for x, ray in zip("xyz", rays, strict=True))
    return solution, figures | relative_errors(found, truth)


def oblique(solve):
    """The 1D shock tube turned by 37° in a square, against its table, on three lines away from the walls."""
    square = {"domain.space.x": [-0.5, 0.5], "domain.space.y": [-0.5, 0.5]}
    solution = solve("bgk_riemann_2d", set=square | {"definitions.jump": "(1 + tanh(100*(0.8*x + 0.6*y)))/2"})
    table = tube_table()
    table = np.tile(table[np.abs(table["x"]) <= 0.3], 3)
    along, across = table["x"], np.repeat([-0.1, 0.0, 0.1], len(table) // 3)
    found = solution.evaluate(t=0.1, x=0.8 * along - 0.6 * across, y=0.6 * along + 0.8 * across)
    truth = {"rho": table["rho"], "ux": 0.8 * table["ux"], "uy": 0.6 * table["ux"], "T": table["T"]}
    return solution, relative_errors(found, truth)


def against_reference(settings, solve):
    """Relative L² errors at the final time, against the classical solver, whose own estimate is `reference`."""
    solution = solve("bgk_riemann", set=settings)
    reference = apnn.reference("bgk_riemann", set=settings)
    at = {"t": 0.1, "x": np.linspace(-0.45, 0.45, 361)}
    errors = relative_errors(solution.evaluate(at), reference.evaluate(at, outputs=["rho", "ux", "T"]))
    return solution, errors | {"reference": max(reference.record.checks.values())}


def smooth_square(solve):
    """The smooth wave in two dimensions, against the classical solver."""
    solution = solve("bgk_square")
    comparison = apnn.compare(solution, apnn.reference("bgk_square", tolerance=1e-4))
    return solution, {name: norms["L2"] for name, norms in comparison.relative.items()}


def mach_three(solve):
    """The shock tube in a stream at Mach 3, with the default weight, against its table carried along."""
    stream = 3 * (5 / 3) ** 0.5
    initial = f"maxwellian(1 - 0.875*jump, [{stream}, 0, 0], 1 - 0.2*jump)"
    solution = solve("bgk_riemann", set={"initial.f": initial, "domain.space.x": [-0.5, 1], "loss.weight": None})
    table = tube_table()
    found = solution.evaluate(t=0.1, x=table["x"] + 0.1 * stream)
    found["ux"] -= stream
    return solution, relative_errors(found, {name: table[name] for name in ("rho", "ux", "T")})


HOT = {"initial.f": "maxwellian(1 - 0.5*jump, 0, 2 - 1.8*jump)"}  # a temperature ratio of 10
CASES = {  # with the steps that each gets
    "sod": (8000, euler_limit),
    "2d": (4000, partial(balance, "bgk_riemann_2d", "xy")),
    "3d": (4000, sphere),
    "oblique": (3000, oblique),
    "hot": (6000, partial(against_reference, HOT)),
    "fast": (3000, mach_three),
    "tube.Kn=0.1": (2000, partial(balance, "bgk_riemann", "x", settings={"Kn": 0.1}, half=0.5)),
    **{
        f"sod.Kn={knudsen}": (2000, partial(balance, "sod", "x", settings={"Kn": knudsen}, half=0.5, duration=0.15))
        for knudsen in (1, 0.1, 0.01)
    },
    "square": (600, smooth_square),
}


def timed_solve(spec, **options):
    started = time.process_time()
    solution = apnn.solve(spec, **options)
    print(f"{time.process_time() - started:4.0f} CPU-s", end="  ")
    return solution


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--time", type=float, help="seconds for each, in place of the case's steps")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for name in options.cases:
        steps, run = CASES[name]
        budget = {"time": options.time} if options.time else {"steps": steps}
        solution, figures = run(partial(timed_solve, device=options.device, **budget))
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        verdict = "trusted" if solution.record.trusted else "NOT trusted"
        estimate = max(solution.record.estimates.values())
        numbers = "  ".join(f"{key} {value:.1e}" for key, value in figures.items())
        print(f"{name:13}  {memory:.1f} GB  {verdict}  {numbers}  estimate {estimate:.1e}", flush=True)


if __name__ == "__main__":
    main()
