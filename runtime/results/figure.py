"""Chooses the panels of a solution's figure, and gives it a title."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from apnn.compiler.errors import InputError
from apnn.runtime.results.cuts import describe
from apnn.runtime.results.drawing import Panel, Picture, check_format, compose
from apnn.runtime.results.panels import Panels
from apnn.runtime.results.record import METHODS
from apnn.runtime.results.solution import Solution
from apnn.runtime.results.training_panels import loss_panels, reading_panels

KINDS: dict[str, Callable[[Panels], Iterator[Panel]]] = {
    "profiles": Panels.profiles,
    "maps": Panels.maps,
    "velocity": Panels.velocity,
    "numbers": Panels.numbers,
    "readings": lambda source: reading_panels(source.solution),
    "loss": lambda source: loss_panels(source.solution),
}
_ABSENT = {"readings": "its spec has no observations", "loss": "it was not trained"}
LONGEST_NAME = 60
MOST_PARAMETERS = 6


class View:
    """What to draw: the options of `Solution.plot`."""

    def __init__(
        self,
        kinds: Sequence[str],
        outputs: Sequence[str],
        at: Mapping[str, ArrayLike] | None,
        against: Solution | str | Path | None,
    ) -> None:
        self.kinds = [kinds] if isinstance(kinds, str) else kinds
        self.outputs = [outputs] if isinstance(outputs, str) else outputs
        self.at = at or {}
        self.against = Path(against) if isinstance(against, str) else against
        if unknown := [kind for kind in self.kinds if kind not in KINDS]:
            raise InputError(f"there is no figure of the kind '{unknown[0]}'; choose from {', '.join(KINDS)}")


def draw(solution: Solution, view: View, out: Path | None) -> Picture:
    if out is not None:
        check_format(out)
    by_kind, columns = choose_panels(solution, view)
    if not by_kind:
        raise InputError("there is nothing to draw, since no coordinate is free")
    figure = compose([panel for each in by_kind.values() for panel in each], columns, _title(solution, view.against))
    if out is not None:
        figure.write(out)
    return figure


def choose_panels(solution: Solution, view: View) -> tuple[dict[str, list[Panel]], int]:
    """The panels of each kind that has any, and the number of columns for them."""
    kinds = view.kinds or list(KINDS)
    solution = solution.with_outputs(*view.outputs)
    if not view.outputs and "velocity" in kinds:
        solution = solution.with_distributions()
    names = [entry for name in view.outputs or solution.outputs for entry in solution.entries(name)]
    source = Panels(solution, names, solution.domain.axes(view.at, ()), view.against)
    by_kind = {kind: panels for kind in kinds if (panels := list(KINDS[kind](source)))}
    if absent := [kind for kind in view.kinds if kind not in by_kind]:
        cause = _ABSENT.get(absent[0], "too few coordinates are free, or no output suits it")
        raise InputError(f"this solution has no figure of the kind '{absent[0]}': {cause}")
    return by_kind, _columns(len(source.fields) - len(source.constants), sum(map(len, by_kind.values())))


def _columns(outputs: int, panels: int) -> int:
    """So that each output keeps to its own column if it can, and else so that the fewest places stay empty."""
    aligned = [columns for columns in (3, 4, 5) if outputs > 2 and outputs % columns == 0]
    return aligned[0] if aligned else min((3, 4), key=lambda columns: -panels % columns)


def overlay_legend(against: Solution | Path) -> str:
    if isinstance(against, Path):
        return f"against {against.name[:LONGEST_NAME]} (circles: its rows that lie on a curve)"
    return f"against {METHODS[against.record.method]} (circles)"


def _title(solution: Solution, against: Solution | Path | None) -> list[str]:
    record, fixed = solution.record, solution.domain.fixed
    parameters = f" ({describe(fixed)})" if 0 < len(fixed) <= MOST_PARAMETERS else ""
    lines = [
        f"{record.name[:LONGEST_NAME]}{parameters}: {METHODS[record.method]}" + ", not trusted" * (not record.trusted)
    ]
    if 0 < len(record.inferred) <= MOST_PARAMETERS:
        lines.append(f"inferred: {record.rows()['inferred']}")
    return lines if against is None else [*lines, overlay_legend(against)]
