"""The tables and figures of the weighted-loss study."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import geometric_mean

from harness import Row
from presentation import PHASES, distinct, panels, print_table, save, select, typical

PLACE_TITLES = {"in_data": "bumps in the initial data", "as_source": "bumps as a source"}
CRITICAL_BETA = 3.5  # a weight is admissible beyond it, in three velocity dimensions


def error(row: Row) -> float:
    """The geometric mean of the relative errors of density, velocity and temperature."""
    return geometric_mean(row["errors"].values())


def report(rows: Sequence[Row], out: Path) -> None:
    for task, show, name in (
        ("counter_example", _counter_examples, "counter_examples"),
        ("with_loss", _losses, "losses"),
        ("with_weight", _weights, "weights"),
    ):
        if own := select(rows, task=task):
            show(own, out / f"weighted_loss_{name}.png")


def _counter_examples(rows: Sequence[Row], path: Path) -> None:
    places, alpha = distinct(rows, "place"), rows[0]["alpha"]
    names = ["plain loss", *(f"loss with w = 1 + {alpha:g}|v|^{beta:g}" for beta in rows[0]["betas"])]
    figure, (line,) = panels(1, len(places), sharey=True)
    for place, axes in zip(places, line, strict=True):
        own = select(rows, place=place)
        masses = distinct(own, "eps")
        axes.loglog(masses, [[row["plain"], *row["weighted"]] for row in own], "o-")
        axes.loglog(masses, [row["errors"]["T"] for row in own], "ks--")
        axes.set(xlabel="mass ε of the bumps", title=PLACE_TITLES[place])
        print_table(
            f"Counter-example: {PLACE_TITLES[place]}",
            ["ε", *names, "error of ρ", "error of T"],
            ([f"{row['eps']:g}", row["plain"], *row["weighted"], *row["errors"].values()] for row in own),
        )
    figure.legend(line[0].lines, [*names, "error of T at the end"], loc="outside lower center", ncols=3, fontsize=8)
    save(figure, path)


def _losses(rows: Sequence[Row], path: Path) -> None:
    specs, numbers, losses = (distinct(rows, key) for key in ("spec", "knudsen", "loss"))
    numbers.sort(reverse=True)
    outputs = list(rows[0]["errors"])
    figure, grid = panels(len(specs), len(outputs), sharex=True, sharey="row")
    for spec, line in zip(specs, grid, strict=True):
        for head_solve, phase in PHASES.items():
            own = select(rows, spec=spec, head_solve=head_solve)
            errors = {
                (loss, name): [_output_error(select(own, loss=loss, knudsen=each), name) for each in numbers]
                for loss, name in product(losses, outputs)
            }
            for (index, loss), (name, axes) in product(enumerate(losses), zip(outputs, line, strict=True)):
                label = loss if head_solve and axes is grid[0][0] else None
                axes.loglog(numbers, errors[loss, name], "o-" if head_solve else "x:", color=f"C{index}", label=label)
                axes.set(xlabel="Kn", title=f"{spec}: relative error of {name}")
            print_table(
                f"Relative L² errors on {spec}; {phase}",
                ["Kn", "loss", *outputs],
                (
                    [f"{each:g}", loss, *(errors[loss, name][index] for name in outputs)]
                    for (index, each), loss in product(enumerate(numbers), losses)
                ),
            )
    figure.suptitle(f"dotted: {PHASES[False]}; solid: {PHASES[True]}", fontsize=10)
    save(figure, path)


def _output_error(rows: Sequence[Row], name: str) -> float:
    return typical(rows, lambda row: row["errors"][name])


def _weights(rows: Sequence[Row], path: Path) -> None:
    numbers = distinct(rows, "knudsen")
    figure, grid = panels(len(PHASES), len(numbers), sharex=True, sharey=True)
    for (head_solve, phase), line in zip(PHASES.items(), grid, strict=True):
        for knudsen, axes in zip(numbers, line, strict=True):
            own = select(rows, head_solve=head_solve, knudsen=knudsen)
            named = axes is grid[0][0]
            plain = typical(select(own, alpha=0), error)
            axes.axhline(plain, color="k", linestyle="--", label="plain loss" if named else None)
            axes.axvline(CRITICAL_BETA, color="grey", linestyle=":")
            for alpha in filter(None, distinct(own, "alpha")):
                betas = distinct(select(own, alpha=alpha), "beta")
                seeds = [select(own, alpha=alpha, beta=beta) for beta in betas]
                label = f"α = {alpha:g}" if named else None
                (curve,) = axes.semilogy(betas, [typical(each, error) for each in seeds], "o-", label=label)
                least, most = ([end(map(error, each)) for each in seeds] for end in (min, max))
                axes.fill_between(betas, least, most, color=curve.get_color(), alpha=0.2, linewidth=0)
            axes.set(xlabel="β", ylabel="error" if axes is line[0] else "", title=f"Kn = {knudsen:g}; {phase}")
    figure.suptitle("w = 1 + α|v|^β; bands span the seeds; admissible to the right of the dotted line", fontsize=10)
    save(figure, path)
    _rank_weights(rows, numbers)


def _rank_weights(rows: Sequence[Row], numbers: Sequence[float]) -> None:
    weights = dict.fromkeys((row["alpha"], row["beta"]) for row in rows)
    groups = sorted((select(rows, alpha=a, beta=b) for a, b in weights), key=lambda own: typical(own, error))
    print_table(
        "Weights on bgk_wave, best first: geometric means of the errors of ρ, ux and T",
        ["weight", "admissible", "runs", "all", *PHASES.values(), *(f"Kn = {each:g}" for each in numbers)],
        (
            [
                f"1 + {own[0]['alpha']:g}|v|^{own[0]['beta']:g}" if own[0]["alpha"] else "1",
                "yes" if own[0]["beta"] > CRITICAL_BETA else "no",
                str(len(own)),
                typical(own, error),
                *(typical(select(own, head_solve=each), error) for each in PHASES),
                *(typical(select(own, knudsen=each), error) for each in numbers),
            ]
            for own in groups
        ),
    )
