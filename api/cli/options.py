"""The arguments that several commands share, and the small languages of their values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from apnn.compiler.errors import InputError

if TYPE_CHECKING:
    from apnn.runtime.results.domain import Domain
    from apnn.runtime.results.grids import Array

Spec = Annotated[str, typer.Argument(metavar="SPEC", help="A YAML file, or a name from `apnn list`.")]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `solve` or `reference` wrote.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the spec, as in Kn=0.1 or loss.type=l2. Repeatable."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier run or compiled output.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Axes = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="AXIS", help="t=0.1, t=0,0.05,0.1, x=0:1:101, x=::101, or the number of points on every other axis."
    ),
]
Expr = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=EXPR", help="Add an output; or NAME alone, for one of the spec. Repeatable."),
]
Quantiles = Annotated[str, typer.Option(metavar="P,P", help="Add NAME_qP over the random variables.")]
Sobol = Annotated[bool, typer.Option("--sobol", help="Add first-order and total Sobol indices.")]
Samples = Annotated[
    int | None, typer.Option(metavar="N", help="Samples of the random variables; a power of 2 is best.")
]

MOST_AXIS_POINTS = 10_000_000
_BEFORE_NAME = re.compile(r"[,\s]+(?=[^\W\d]\w*=)")


def numbers(text: str, meaning: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"'{text}' is not {meaning}") from None


def read_statistics(quantiles: str, sobol: bool, samples: int | None) -> dict[str, Any]:
    levels = numbers(quantiles, "a list of probabilities, such as 0.05,0.95") if quantiles else []
    return {"quantiles": levels, "sobol": sobol} | ({} if samples is None else {"samples": samples})


def read_grid(words: Sequence[str], domain: Domain) -> tuple[dict[str, Array], int | None]:
    """The axes that are named, and any bare number, which counts the points of the others."""
    count = next((word for word in words if word.isdecimal() and 0 < float(word) < MOST_AXIS_POINTS), None)
    return read_axes([word for word in words if word != count], domain), None if count is None else int(count)


def read_axes(words: Sequence[str], domain: Domain) -> dict[str, Array]:
    """Words such as t=0.1, t=0,0.05,0.1, x=0:1:101, or x=::101 for the whole range."""
    import numpy as np

    axes: dict[str, Array] = {}
    for word in (part for each in words for part in _BEFORE_NAME.split(each.strip())):
        name, equals, text = word.partition("=")
        if not equals or name in axes or text.count(":") not in (0, 2):
            raise InputError(f"'{word}' is not a new axis. Write, say, t=0.1 or t=0,0.05,0.1 or x=0:1:101 or x=::101")
        coordinate = domain[name]
        if ":" not in text:
            axes[name] = np.array(numbers(text, f"a value of {name}, or a list such as 0,0.5"))
            continue
        *ends, count = text.split(":")
        if not count.isdecimal() or not 1 <= float(count) <= MOST_AXIS_POINTS or "," in text:
            raise InputError(f"'{word}' is not FIRST:LAST:COUNT, with a count from 1 to {MOST_AXIS_POINTS:,}")
        first, last = (
            numbers(end, f"a value of {name}")[0] if end else usual
            for end, usual in zip(ends, coordinate.extent, strict=True)
        )
        domain.axes({name: [first, last]}, ())  # it refuses ends that are outside
        axes[name] = replace(coordinate, extent=(first, last)).spaced(int(count))
    return axes
