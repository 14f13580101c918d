"""What a sweep found: a row for each run, as one table and one figure."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apnn.runtime.results.destination import write_file
from apnn.runtime.results.markup import table_html, table_text
from apnn.runtime.results.record import Figures, Record, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE, FIGURE = "sweep.csv", "sweep.png"
_SHOWN = {"seed": "d", "status": "s", "steps": "d", "seconds": ".1f", "loss": ".2e", "estimate": ".1e", "error": ".1e"}


@dataclass(frozen=True)
class Row:
    """One run. `values` are its settings as text, and `errors` its true relative L² errors, by output.

    A run that failed has no `record`. `fault` says why, or why its errors could not be measured.
    """

    values: Mapping[str, str]
    seed: int
    record: Record | None = None
    run: Path | None = None
    errors: Figures = field(default_factory=dict)
    fault: str = ""

    @property
    def status(self) -> str:
        return "failed" if self.record is None else "trusted" if self.record.trusted else "not trusted"

    @property
    def label(self) -> str:
        return printable(", ".join(f"{key}={value}" for key, value in {**self.values, "seed": self.seed}.items()))

    def figures(self) -> dict[str, Any]:
        """`estimate` and `error` are the largest over the outputs."""
        figures: dict[str, Any] = {"seed": self.seed, "status": self.status}
        if (record := self.record) is not None:
            by_kind = {"estimate": record.estimates, "error": self.errors}
            figures |= {
                "steps": record.steps,
                "seconds": record.seconds,
                "loss": sum(map(_number, record.loss.values())),
            }
            figures |= {kind: max(map(_number, each.values())) for kind, each in by_kind.items() if each}
            figures |= {f"{kind}:{name}": each[name] for kind, each in by_kind.items() for name in each}
            for name, estimate in record.inferred.items():
                figures |= {f"inferred:{name}": estimate["value"], f"standard_error:{name}": estimate["standard_error"]}
        return figures | {"run": self.run and self.run.name, "fault": printable(self.fault) or None}


@dataclass(frozen=True, repr=False)
class Sweep:
    """`keys` are the settings that vary, and `truth` says what errors were measured against."""

    name: str
    keys: Sequence[str]
    rows: Sequence[Row]
    truth: str

    def table(self) -> list[dict[str, Any]]:
        """A dictionary for each run, all with the same keys, as `pandas.DataFrame` takes them."""
        figures = [row.figures() for row in self.rows]
        names = list(max(figures, key=len) | {name: None for each in figures for name in each})
        headings = {key: f"set:{key}" if key in names else key for key in self.keys}
        return [
            {headings[key]: as_number(text) for key, text in row.values.items()}
            | {name: each.get(name) for name in names}
            for row, each in zip(self.rows, figures, strict=True)
        ]

    def plot(self, out: str | Path | None = None) -> Figure:
        """The errors and the time against the first key, with a line for each combination of the others."""
        from apnn.runtime.results.sweep_figure import draw

        figure = draw(self)
        if out is not None:
            figure.write(Path(out))
        return figure

    def save_table(self, folder: Path) -> None:
        table, text = self.table(), io.StringIO()
        rows = [list(table[0]), *(row.values() for row in table)]
        csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
        write_file(folder / TABLE, text.getvalue().encode())

    def __repr__(self) -> str:
        return table_text(self._shown())

    def _repr_html_(self) -> str:
        return table_html(self._shown())

    def _shown(self) -> list[list[str]]:
        figures = [row.figures() for row in self.rows]
        names = [name for name in _SHOWN if any(each.get(name) is not None for each in figures)]
        cells = [
            ["-" if each.get(name) is None else format(each[name], _SHOWN[name]) for name in names] for each in figures
        ]
        return [
            [*self.keys, *names],
            *([*row.values.values(), *own] for row, own in zip(self.rows, cells, strict=True)),
        ]


def as_number(text: str) -> int | float | str:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text


def _number(figure: float | None) -> float:
    """A figure that is not finite counts as the worst."""
    return math.inf if figure is None or math.isnan(figure) else figure


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
