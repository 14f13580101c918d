"""Collecting every fault of a spec in one pass, without cascades."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from apnn.compiler.errors import Diagnostic, Place, SpecError, in_reading_order
from apnn.compiler.language import limits

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Reported(Exception):
    """A fault is already in the report; whatever depends on it is given up in silence."""


class Fault(Exception):
    """A fault whose place only a caller knows."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix


class Report:
    def __init__(self) -> None:
        self._diagnostics: dict[Diagnostic, None] = {}

    def __bool__(self) -> bool:
        return bool(self._diagnostics)

    def add(self, place: Place, cause: str, fix: str) -> Reported:
        """Record a fault. Raise the result to give up the work in hand."""
        self._diagnostics[Diagnostic(place, cause, fix)] = None
        return self._going_on()

    def include(self, error: SpecError) -> Reported:
        self._diagnostics.update(dict.fromkeys(error.diagnostics))
        return self._going_on()

    def _going_on(self) -> Reported:
        if len(self._diagnostics) >= limits.ERRORS:
            raise self.error()
        return Reported()

    def error(self) -> SpecError:
        return SpecError(in_reading_order(self._diagnostics))


def attempt(work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result | None:
    """The result of `work`, or None where it met a fault."""
    with suppress(Reported):
        return work(*args, **kwargs)
    return None


def every(work: Callable[..., Result], *columns: Iterable[object]) -> list[Result]:
    """Like `map`, but a fault in one result is raised only after all have been tried."""
    rows = list(zip(*columns, strict=True))
    results = []
    for row in rows:
        with suppress(Reported):
            results.append(work(*row))
    if len(results) < len(rows):
        raise Reported
    return results


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a slip for."""
    if len(word) > 100:
        return None
    by_lowercase = {choice.lower(): choice for choice in choices}
    transposed = [choice for choice in by_lowercase if sorted(choice) == sorted(word.lower())]
    matches = difflib.get_close_matches(word.lower(), transposed or by_lowercase, n=1, cutoff=0.65)
    return by_lowercase[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A fix for the unknown `word`: the nearest choice, or else `otherwise`, or else all the choices."""
    choices = list(choices)
    for choice in choices:
        if unicodedata.normalize("NFKC", choice) == unicodedata.normalize("NFKC", word):
            return f"`{choice}` looks alike, but is typed with other characters; copy it from where it is declared"
    match = nearest(word, choices)
    return f"did you mean `{match}`?" if match else otherwise or f"use one of {listed(choices)}"


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
