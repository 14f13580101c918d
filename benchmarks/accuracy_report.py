"""Prints the results of accuracy.py as Markdown, and draws error against wall time.

A case's error is that of its worst output, and the median over the seeds. The table gives it at the longest budget that
was run, and at the next shorter one.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure
from measurements import CASES, FOLDER, HELD_OUT, RESULTS, Result, read
from usage import FINISHED

LABELS = {"apnn": "apnn solve", "deepxde": "stock DeepXDE", "classical": "apnn reference"}
LEVELS = ("goal", "floor")
ALLOWED_RATIO = 3
PANELS_A_ROW = 5


def select(results: Sequence[Result], case: str, method: str, budget: float | None = None) -> list[Result]:
    chosen = [each for each in results if (each.job.case, each.job.method) == (case, method)]
    return [each for each in chosen if budget in (None, each.job.budget)]


def longest(results: Sequence[Result], case: str) -> list[Result]:
    """`apnn solve` on every seed, at the longest budget."""
    budgets = [each.job.budget for each in select(results, case, "apnn")]
    return select(results, case, "apnn", max(budgets, default=0))


def shorter_cell(results: Sequence[Result], case: str, budget: float) -> str:
    budgets = [each.job.budget for each in select(results, case, "apnn") if each.job.budget < budget]
    return f"{error_cell(select(results, case, 'apnn', max(budgets)))} in {max(budgets):.0f} s" if budgets else ""


def holds_floor(results: Sequence[Result], case: str) -> bool:
    """Whether the longest run of every seed reaches the floor."""
    runs = sorted(select(results, case, "apnn"), key=lambda each: each.job.budget)
    return all({each.job.seed: each.reaches("floor") for each in runs}.values())


def typical(runs: Sequence[Result]) -> float:
    return median(each.error for each in runs)


def figure(error: float) -> str:
    return f"{error:.1e}".replace("e-0", "e-").removesuffix("e+00") if math.isfinite(error) else "failed"


def error_cell(runs: Sequence[Result]) -> str:
    errors = sorted(each.error for each in runs)
    shown = ", ".join(map(figure, errors))
    if len(errors) > 2:
        shown = f"{figure(typical(runs))} ({figure(errors[0])} to {figure(errors[-1])})"
    return shown + " †" * any(each.status == 3 for each in runs)


def own_cells(runs: Sequence[Result]) -> list[str]:
    seconds = f"{median(each.seconds for each in runs):.0f} / {runs[0].job.budget:g}"
    memory = f"{max(each.gigabytes for each in runs):.1f}"
    return [f"`{runs[0].job.case}`", seconds, memory, error_cell(runs)]


def reached(runs: Sequence[Result]) -> str:
    """The level that every seed reaches."""
    return next((level for level in LEVELS if all(each.reaches(level) for each in runs)), "short")


def baseline_cell(runs: Sequence[Result], error_to_beat: float) -> str:
    """DeepXDE's median seed, or the classical solver's best tolerance. Bold if it wins."""
    if not runs:
        return ""
    ranked = sorted(runs, key=lambda each: (each.error, each.seconds))
    shown = ranked[0 if runs[0].job.method == "classical" else (len(runs) - 1) // 2]
    if shown.status not in FINISHED:
        return "refuses" if shown.status == 2 else "out of time" if shown.seconds >= shown.job.budget else "failed"
    text = f"{figure(shown.error)} in {shown.seconds:.0f} s"
    return f"**{text}**" if shown.error < error_to_beat else text


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows))


def report(results: Sequence[Result]) -> str:
    own = {case: runs for case in CASES | HELD_OUT if (runs := longest(results, case))}
    rows, held_out, levels = [], [], []
    for case, runs in own.items():
        if case in CASES:
            baselines = (select(results, case, method, runs[0].job.budget) for method in ("deepxde", "classical"))
            levels.append(reached(runs))
            others = [baseline_cell(each, typical(runs)) for each in baselines]
            rows.append([*own_cells(runs), levels[-1], shorter_cell(results, case, runs[0].job.budget), *others])
        else:
            nearest = HELD_OUT[case]["nearest"]
            ratio = typical(runs) / typical(own[nearest]) if nearest in own else math.nan
            cell = "" if math.isnan(ratio) else f"{float(f'{ratio:.2g}'):g}" + ", a miss" * (ratio > ALLOWED_RATIO)
            held_out.append([*own_cells(runs), f"`{nearest}`", cell])
    header = ["case", "seconds / budget", "GB", "error"]
    floors = sum(holds_floor(results, case) for case in own if case in CASES)
    trained = [each for each in results if each.job.method == "apnn"]
    seeds, commits = sorted({each.job.seed for each in trained}), dict.fromkeys(each.commit for each in trained)
    return "\n".join(
        [
            markdown([*header, "reached", "shorter budget", "stock DeepXDE", "`apnn reference`"], rows),
            f"Of {len(rows)} cases, {floors} reach the floor on every seed that was run, and {levels.count('goal')} the"
            " goal. A baseline is in bold where it wins, and † marks exit status 3.\n",
            markdown([*header, "nearest case", "ratio of errors"], held_out),
            f"Seeds: {', '.join(map(str, seeds))}. Commits: {', '.join(commits)}.",
        ]
    )


def draw(results: Sequence[Result]) -> Figure:
    results = [each for each in results if math.isfinite(each.error)]
    cases = [case for case in CASES if any(each.job.case == case for each in results)]
    rows = max(1, math.ceil(len(cases) / PANELS_A_ROW))
    sheet = Figure(figsize=(2.6 * PANELS_A_ROW, 2.1 * rows + 0.8), layout="constrained")
    lines = {}
    for index, case in enumerate(cases):
        axes = sheet.add_subplot(rows, PANELS_A_ROW, index + 1)
        for colour, (method, label) in enumerate(LABELS.items()):
            settings: dict[tuple[float, float], list[Result]] = {}
            for each in select(results, case, method):
                settings.setdefault((each.job.budget, -each.job.tolerance), []).append(each)
            points = [(median(each.seconds for each in runs), typical(runs)) for _, runs in sorted(settings.items())]
            if points:
                (lines[label],) = axes.semilogy(*zip(*points, strict=True), "osD"[colour] + f"-C{colour}", ms=4)
        goal = CASES[case]["goal"]
        lines["goal"] = axes.axhline(max(goal.values()) if isinstance(goal, dict) else goal, color="gray", ls=":")
        axes.set_xlim(left=0)
        axes.set_title(case, fontsize=9)
        axes.tick_params(which="both", labelsize=8)
    sheet.legend(lines.values(), lines, loc="outside upper center", ncols=4, frameon=False)
    sheet.supxlabel("seconds of the whole process")
    sheet.supylabel("relative L² error")
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--plot", type=Path, default=FOLDER.parent / "docs/accuracy.png")
    options = parser.parse_args()
    results = list(read(options.results).values())
    if not results:
        parser.error(f"{options.results} holds no results; run accuracy.py first")
    print(report(results))
    draw(results).savefig(options.plot, dpi=90)


if __name__ == "__main__":
    main()
