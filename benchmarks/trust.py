"""The check's error estimates against true errors: python benchmarks/trust.py [CASE ...] [--out FOLDER]

Runs that are already in the folder are checked again, and not trained again.
"""

import argparse
import time
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from euler import sod
from matplotlib.figure import Figure
from scipy.special import erfc
from scipy.stats import qmc
from shocks import relative_errors

import apnn
from apnn.runtime.trust import check
from apnn.runtime.trust.verdict import LARGEST_ERROR

TABLES = Path(__file__).parent / "cases"
SHORT_STEPS = 100
POINTS = 4096
WRONG, GOOD = 5e-2, 1e-2
MARKERS = {"full": "o", "short": "^", "coarse": "s"}
MACH_THREE = 3 * (5 / 3) ** 0.5


@dataclass(frozen=True)
class Case:
    """`truth` is a table, the tolerance of a classical solution, or a function that gives a solution's errors."""

    spec: str
    steps: int
    truth: object
    coarse: dict | None = None
    settings: dict = field(default_factory=dict)
    training: dict = field(default_factory=dict)

    def runs(self):
        given = self.settings | self.training
        if self.coarse is None:
            return {"full": (given, self.steps)}
        coarse = given | {f"discretization.{key}": value for key, value in self.coarse.items()}
        return {"full": (given, self.steps), "short": (given, SHORT_STEPS), "coarse": (coarse, self.steps)}


@dataclass(frozen=True)
class Row:
    """`pairs` holds the true error and the estimate of each output."""

    group: str
    name: str
    kind: str
    trusted: bool
    seconds: float
    pairs: dict

    @property
    def worst(self):
        return tuple(map(max, zip(*self.pairs.values(), strict=True)))


def against(truth, solution):
    """By output, the larger of the relative errors over the whole domain and at the final time."""
    inputs = solution.compiled.layout.inputs
    units = qmc.Sobol(len(inputs), rng=0).random(POINTS).T
    whole = {each.name: each.lower + (each.upper - each.lower) * unit for each, unit in zip(inputs, units, strict=True)}
    last = whole | {each.name: np.full(POINTS, each.upper) for each in inputs if each.role == "time"}
    first, second = (relative_errors(solution.evaluate(at), truth(at)) for at in (whole, last))
    return {name: max(first[name], second[name]) for name in first}


def diffusion(at):
    width = 2 * np.sqrt(at["t"] / 3)
    return {"rho": erfc(at["x"] / width) - erfc((2 - at["x"]) / width)}


def against_euler(solution):
    """In L¹ at the final time, as the check judges thin shocks."""
    x = np.linspace(-0.5, 0.5, POINTS)
    return relative_errors(solution.evaluate(t=0.15, x=x), sod(x / 0.15)[0], 1)


def against_carried_table(solution):
    table = np.genfromtxt(TABLES / "bgk_riemann.Kn=0.01.csv", delimiter=",", names=True)
    found = solution.evaluate(t=0.1, x=table["x"] + 0.1 * MACH_THREE)
    return relative_errors(found, {"rho": table["rho"], "ux": table["ux"] + MACH_THREE, "T": table["T"]})


UNSPLIT = {"network.ansatz": "unsplit"}
STREAM = {"initial.f": f"maxwellian(1 - 0.875*jump, [{MACH_THREE}, 0, 0], 1 - 0.2*jump)", "domain.space.x": [-0.5, 1]}
GROUPS = {
    "tuned": {
        "transport_periodic": Case("transport_periodic", 400, 1e-9, {"degree": 1}, {"eps": 0.3}),
        "couette": Case("couette", 1000, 1e-6, {"axes.v.size": 4}),
        "bgk_wave": Case("bgk_wave", 400, 1e-6, {"degree": 4}, {"Kn": 1}),
        "fokker_planck": Case("fokker_planck", 500, 1e-8, {"degree": 2}),
        "landau_damping": Case("landau_damping", 600, 1e-6, {"degree": 4}),
        "transport_inflow": Case("transport_inflow", 2000, partial(against, diffusion), {"axes.v.size": 4}),
        "boltzmann_kernel": Case("boltzmann_kernel", 300, "boltzmann_kernel", {"degree": 3}),
        "bgk_riemann": Case("bgk_riemann", 2000, 1e-4, {"axes.vx.size": 10}, {"Kn": 1}),
    },
    "traps": {
        "unsplit_transport": Case("transport_periodic", 400, 1e-6, None, {"eps": 1e-4}, UNSPLIT),
        "unsplit_bgk": Case("bgk_wave", 400, 1e-5, None, {"Kn": 1e-4}, UNSPLIT),
        "fast_stream": Case("bgk_riemann", 1500, against_carried_table, None, STREAM),
        "sod": Case("sod", 8000, against_euler, None, {"Kn": 1e-5}),
        "sod_half_done": Case("sod", 1000, against_euler, None, {"Kn": 1e-5}),
    },
    "held out": {
        "radiative_transfer": Case("radiative_transfer", 800, 1e-5, {"axes.omega_0.size": 4}),
        "semiconductor": Case("semiconductor", 500, 1e-7, {"degree": 2}, {"eps": 0.5}),
        "bgk_mixture": Case("bgk_mixture", 500, 1e-6, {"degree": 4}, {"Kn": 0.1}),
        "transport_family": Case("transport_family", 2000, "transport_family", {"degree": 1}),
        "grey_radiation": Case("grey_radiation", 500, 1e-7, {"degree": 1}, {"eps": 0.2}),
        "linearized_bgk": Case("linearized_bgk", 500, 1e-7, {"degree": 3}, {"Kn": 0.5}),
    },
}


def kept(folder, make):
    return apnn.load(folder) if folder.exists() else make(out=folder)


def true_errors(solution, case, folder):
    if callable(case.truth):
        return case.truth(solution)
    if isinstance(case.truth, str):
        comparison = apnn.compare(solution, TABLES / f"{case.truth}.csv")
        return {name: norms["L2"] for name, norms in comparison.relative.items()}
    reference = kept(folder, partial(apnn.reference, case.spec, set=case.settings, tolerance=case.truth))
    return against(reference.evaluate, solution)


def rows(names, out):
    for group, cases in GROUPS.items():
        for name, case in cases.items():
            for kind, (settings, steps) in case.runs().items() if name in names else ():
                solve = partial(apnn.solve, case.spec, set=settings, steps=steps, device="cpu")
                solution = kept(out / f"{name}.{kind}", solve)
                began, weights = time.process_time(), solution.approximation.tensors()
                found = check(solution.compiled.layout, solution.equations, weights, pinned=kind == "coarse")
                seconds = time.process_time() - began
                errors = true_errors(solution, case, out / f"{name}.truth")
                pairs = {output: (error, found.estimates[output]) for output, error in errors.items()}
                yield Row(group, name, kind, found.trusted, seconds, pairs)


def within(pairs, factor):
    return f"{sum(1 / factor <= estimate / error <= factor for error, estimate in pairs)} of {len(pairs)}"


def summarise(found):
    print("\n| group | runs within 10 | within 3 | outputs within 10 | within 3 | wrong, exit 0 | good, exit 3 |")
    print("| --- " * 7 + "|")
    for group in GROUPS:
        if own := [row for row in found if row.group == group]:
            runs, outputs = [row.worst for row in own], [pair for row in own for pair in row.pairs.values()]
            wrong, good = [row for row in own if row.worst[0] > WRONG], [row for row in own if row.worst[0] < GOOD]
            cells = [within(pairs, factor) for pairs in (runs, outputs) for factor in (10, 3)]
            cells += [f"{sum(row.trusted for row in wrong)} of {len(wrong)}"]
            cells += [f"{sum(not row.trusted for row in good)} of {len(good)}"]
            print(f"| {group} | {' | '.join(cells)} |")


def draw(found, path):
    figure = Figure(figsize=(6.4, 6), layout="constrained")
    axes = figure.subplots()
    ends = np.array([min(min(pair) for row in found for pair in row.pairs.values()) / 3, 3])
    axes.fill_between(ends, ends / 10, ends * 10, color="0.92", label="within a factor of 10")
    axes.plot(ends, ends, color="0.6", linewidth=0.8)
    axes.fill_between([WRONG, 3], ends[0], LARGEST_ERROR, color="mistyrose", label="wrong, with a small estimate")
    axes.axhline(LARGEST_ERROR, color="firebrick", linewidth=0.8, linestyle="--", label="exit status 3 above")
    for (color, group), (kind, marker) in product(enumerate(GROUPS), MARKERS.items()):
        own = [pair for row in found if (row.group, row.kind) == (group, kind) for pair in row.pairs.values()]
        if own:
            label = group if group == "traps" else f"{group}, {kind}"
            axes.scatter(*np.transpose(own), 24, f"C{color}", marker=marker, alpha=0.8, label=label)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    axes.set(xlabel="true relative error of an output", ylabel="its estimate")
    axes.legend(fontsize=8, loc="upper left", framealpha=1)
    figure.savefig(path, dpi=110)


def main():
    names = [name for cases in GROUPS.values() for name in cases]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--out", type=Path, default=Path("runs/trust"), help="folder (default runs/trust)")
    options = parser.parse_args()
    if unknown := sorted(set(options.cases) - set(names)):
        parser.error(f"there is no case {', '.join(unknown)}")
    options.out.mkdir(parents=True, exist_ok=True)
    found = []
    print("| case | run | error | estimate | exit status | CPU seconds of the check |\n" + "| --- " * 6 + "|")
    for row in rows(options.cases, options.out):
        found.append(row)
        (error, estimate), status = row.worst, 0 if row.trusted else 3
        print(
            f"| `{row.name}` | {row.kind} | {error:.1e} | {estimate:.1e} | {status} | {row.seconds:.1f} |", flush=True
        )
    summarise(found)
    draw(found, options.out / "trust.png")


if __name__ == "__main__":
    main()
