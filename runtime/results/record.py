"""How a solution came about and how far it can be trusted: what `run.json` holds and `apnn show` prints."""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Method = Literal["network", "reference", "limit"]
Figures = Mapping[str, float | None]  # None stands for a number that is not finite

METHODS: dict[Method, str] = {
    "network": "a trained network",
    "reference": "a classical solution",
    "limit": "a classical solution of the fluid limit",
}
_LABEL_WIDTH = 16


@dataclass(frozen=True)
class Record:
    """`checks` are the figures behind the `verdict`. `estimates` are a network's own estimates of the relative L² error
    of each output column, and `exact_errors` the errors against `exact`.

    `loss` holds the final terms of a network's loss. `settings` holds resolved sections of the spec, by name.
    """

    name: str
    method: Method
    trusted: bool
    verdict: str
    checks: Figures
    seconds: float
    hardware: Mapping[str, Any]
    versions: Mapping[str, str]
    settings: Mapping[str, Any]
    seed: int | None = None
    steps: int | None = None
    loss: Figures = field(default_factory=dict)
    exact_errors: Figures = field(default_factory=dict)
    inferred: Mapping[str, Figures] = field(default_factory=dict)  # a `value` and a `standard_error`, by parameter
    estimates: Figures = field(default_factory=dict)

    def rows(self) -> dict[str, str]:
        """What there is to say, by label."""
        effort = {"seconds": round(self.seconds, 1), "steps": self.steps, "seed": self.seed}
        rows = {
            "verdict": printable(self.verdict),
            "error estimate": _figures(self.estimates, digits=1),
            "inferred": ", ".join(_estimate(name, each) for name, each in self.inferred.items()),
            "checks": _figures(self.checks),
            "error vs exact": _figures(self.exact_errors),
            "final loss": _figures(self.loss),
            "effort": _phrase({name: value for name, value in effort.items() if value is not None}),
            **{section: _phrase(values) for section, values in self.settings.items()},
            "hardware": _phrase(self.hardware),
            "versions": _phrase(self.versions),
        }
        return {label: text for label, text in rows.items() if text}

    def summary(self) -> str:
        indent = " " * (_LABEL_WIDTH + 2)
        lines = [
            textwrap.fill(text, 110, initial_indent=f"  {label:<{_LABEL_WIDTH}}", subsequent_indent=indent)
            for label, text in self.rows().items()
        ]
        return "\n".join([f"{printable(self.name)}: {METHODS[self.method]}", *lines])


def printable(text: str) -> str:
    """Users' text on one line, with nothing in it that a terminal would obey."""
    return "".join(each if each.isprintable() else " " for each in text).strip()


def to_json(data: object) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return json.dumps(json.loads(json.dumps(data), parse_constant=lambda _: None), indent=2) + "\n"


def or_nan(figure: float | None) -> float:
    return math.nan if figure is None else figure


def _figures(figures: Figures, digits: int = 2) -> str:
    return ", ".join(f"{printable(name)} {or_nan(each):.{digits}e}" for name, each in figures.items())


def _estimate(name: str, estimate: Figures) -> str:
    value, error = or_nan(estimate["value"]), or_nan(estimate["standard_error"])
    spread = f"± {error:.2g}" if math.isfinite(error) else "(no standard error)"
    return f"{printable(name)} = {value:.6g} {spread}"


def _phrase(values: Mapping[str, Any]) -> str:
    return ", ".join(
        printable(f"{name} ({_phrase(value)})" if isinstance(value, Mapping) else f"{name} {value}")
        for name, value in values.items()
        if value not in ([], {})
    )
