"""The errors that users see: each names the place, the cause and the fix."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

_SHOWN_WIDTH = 160  # of a longer line, only the part around the fault is shown


@dataclass(frozen=True)
class Place:
    """A stretch of one line of a file. Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1
    text: str = ""
    length: int = 1


@dataclass(frozen=True)
class Diagnostic:
    place: Place
    cause: str
    fix: str = ""
    severity: Literal["error", "warning", "note"] = "error"

    def __str__(self) -> str:
        place = self.place
        lines = [f"{place.file}:{place.line}:{place.column}: {self.severity}: {self.cause}"]
        if place.text:
            start = max(0, min(place.column - _SHOWN_WIDTH // 2, len(place.text) - _SHOWN_WIDTH))
            shown = place.text[start : start + _SHOWN_WIDTH].replace("\t", " ")
            marks = " " * (place.column - 1 - start) + "^" * place.length
            lines += [f"    {shown}", f"    {marks[: _SHOWN_WIDTH + 1]}"]
        if self.fix:
            lines.append(f"    fix: {self.fix}")
        return "\n".join(lines)


def in_reading_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each once, file by file."""
    return sorted(dict.fromkeys(diagnostics), key=lambda each: (each.place.file, each.place.line, each.place.column))


class ApnnError(Exception):
    """Something failed, and the message says what. The command line exits with status 1."""


class InputError(ApnnError):
    """The input or the usage is at fault. The command line exits with status 2."""


class SpecError(InputError):
    """Every fault found in a spec or a table."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n\n".join(map(str, self.diagnostics)))

    def __reduce__(self) -> tuple[type[SpecError], tuple[tuple[Diagnostic, ...]]]:
        """So that the error survives the way out of a worker process."""
        return type(self), (self.diagnostics,)


def refusal(place: Place, cause: str, fix: str = "") -> SpecError:
    """The error for a single fault."""
    return SpecError([Diagnostic(place, cause, fix)])
