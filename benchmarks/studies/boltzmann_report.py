"""The tables and figures of the Boltzmann study."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from harness import Row
from matplotlib.axes import Axes
from presentation import PHASES, distinct, panels, print_table, save, select, typical

SPEC_MODES = 4
METHODS = {
    "APNN, H¹ loss": {"ansatz": "split", "norm": "H1"},
    "APNN, L² loss": {"ansatz": "split", "norm": "L2"},
    "unsplit, H¹ loss": {"ansatz": "unsplit", "norm": "H1"},
}
PAPER = METHODS["APNN, H¹ loss"]


def largest_energy(row: Row) -> float:
    return float(max(row["energy"]))


MEASURES: dict[str, Callable[[Row], float]] = {
    "final loss": lambda row: row["loss_value"],
    "largest error energy, H¹": largest_energy,
    "largest error energy, L²": lambda row: max(row["energy_L2"]),
}


def report(rows: Sequence[Row], out: Path) -> None:
    print_table(
        "The classical solutions",
        ["ε", "velocity functions", "largest difference from the resolution before", "converged"],
        (
            [f"{row['eps']:g}", str(row["velocity"]), max(row["differences"].values()), str(row["trusted"])]
            for row in select(rows, task="reference")
        ),
    )
    networks = sorted(select(rows, task="network"), key=lambda row: (-row["eps"], row["steps"], row["modes"]))
    _theorem(select(networks, modes=SPEC_MODES, **PAPER), out / "boltzmann_theorem.png")
    _methods(select(networks, modes=SPEC_MODES), out / "boltzmann_methods.png")
    _modes(_longest(select(networks, **PAPER), head_solve=True), out / "boltzmann_modes.png")


def _longest(rows: Sequence[Row], head_solve: bool) -> list[Row]:
    own = select(rows, head_solve=head_solve)
    return select(own, steps=max((row["steps"] for row in own), default=0))


def _theorem(rows: Sequence[Row], path: Path) -> None:
    figure, ((against_loss, ratio, against_time),) = panels(1, 3)
    lines = []
    for index, eps in enumerate(distinct(rows, "eps")):
        own, colour = select(rows, eps=eps), f"C{index}"
        ratios = [largest_energy(row) / row["loss_value"] for row in own]
        for row, each in zip(own, ratios, strict=True):
            mark = {"color": colour, "marker": "o" if row["head_solve"] else "x"}
            against_loss.loglog(row["loss_value"], largest_energy(row), **mark)
            ratio.loglog(eps, each, **mark)
        for row in select(_longest(rows, head_solve=True), eps=eps):
            against_time.semilogy(row["times"], row["energy"], color=colour, label=f"ε = {eps:g}")
            figures = [row["loss_value"], row["energy"][0], row["energy"][-1], largest_energy(row)]
            lines.append(
                [f"{eps:g}", *figures, row["solution_energy"], row["unresolved_energy"], min(ratios), max(ratios)]
            )
    losses = sorted(row["loss_value"] for row in rows)
    against_loss.loglog(losses, losses, "k:", label="E = loss")
    against_loss.set(xlabel="loss", ylabel="largest E(t)", title="×: descent alone; ●: and head solve")
    ratio.set(xlabel="ε", ylabel="largest E(t) / loss", title="the theorem allows C/ε")
    against_time.set(xlabel="t", ylabel="E(t)", title="the longest runs with a head solve")
    save(figure, path)
    header = ["ε", "loss", "E at the start", "E at the end", "largest E", "E of the solution"]
    title = "The error energy E of the longest run, and the range of largest E / loss over all budgets"
    print_table(title, [*header, "E beyond the basis", "least ratio", "greatest ratio"], lines)


def _methods(rows: Sequence[Row], path: Path) -> None:
    figure, grid = panels(len(PHASES), len(MEASURES), sharex=True, sharey=True)
    epsilons = distinct(rows, "eps")
    for (head_solve, phase), line in zip(PHASES.items(), grid, strict=True):
        runs = _longest(rows, head_solve)
        for (name, measure), axes in zip(MEASURES.items(), line, strict=True):
            curves = {
                method: [typical(select(runs, eps=eps, **settings), measure) for eps in epsilons]
                for method, settings in METHODS.items()
            }
            for method, values in curves.items():
                axes.loglog(epsilons, values, "o-", label=method if axes is line[0] else None)
            axes.set(xlabel="ε", title=f"{name}; {phase}")
            header = ["", *(f"ε = {eps:g}" for eps in epsilons)]
            print_table(f"The {name}; {phase}", header, ([method, *values] for method, values in curves.items()))
    save(figure, path)


def _modes(rows: Sequence[Row], path: Path) -> None:
    epsilons = distinct([row for row in rows if row["modes"] != SPEC_MODES], "eps")
    figure, (line,) = panels(1, 1 + len(epsilons), sharey=True)
    lines = []
    for index, (eps, by_mode) in enumerate(zip(epsilons, line[1:], strict=True)):
        own = select(rows, eps=eps)
        counts, colour = distinct(own, "modes"), f"C{index}"
        line[0].semilogy(counts, [row["mean_square_error"] for row in own], "o-", color=colour, label=f"ε = {eps:g}")
        line[0].semilogy(counts, [row["truncation"] for row in own], ":", color=colour)
        _by_mode(by_mode, own[-1])
        lines += [
            [f"{eps:g}", str(row["modes"]), row["mean_square_error"], row["truncation"], largest_energy(row)]
            for row in own
        ]
    line[0].set(xlabel="modes K", ylabel="largest squared H¹ norm", title="mean-square error; dotted: best possible")
    save(figure, path)
    header = ["ε", "modes", "mean-square H¹ error", "the solution's modes beyond", "largest E"]
    print_table("Convergence in the number of modes", header, lines)


def _by_mode(axes: Axes, row: Row) -> None:
    modes = np.arange(1, row["modes"] + 1)
    axes.semilogy(modes, row["solution_by_mode"][: len(modes)], "ks-", label="solution")
    axes.semilogy(modes, row["error_by_mode"][: len(modes)], "C3o-", label="error")
    axes.set(xlabel="mode i", xticks=modes, title=f"by mode, for ε = {row['eps']:g} and K = {row['modes']}")
