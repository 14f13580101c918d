"""The document model. Plain `str` is always text, and is escaped by whatever renders it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Math:
    latex: str


@dataclass(frozen=True)
class Code:
    text: str


Inline: TypeAlias = str | Math | Code
Line: TypeAlias = tuple[Inline, ...]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    parts: Line


@dataclass(frozen=True)
class Display:
    """Formulas, one under another."""

    rows: tuple[str, ...]


@dataclass(frozen=True)
class Items:
    lines: tuple[Line, ...]


Block: TypeAlias = Heading | Paragraph | Display | Items


@dataclass(frozen=True)
class Document:
    title: str
    blocks: tuple[Block, ...]


def line(text: str) -> Line:
    """The compiler's own words, with $mathematics$ in them. Free text of the user's never goes through here."""
    return tuple(Math(part) if index % 2 else part for index, part in enumerate(text.split("$")) if part)


def say(text: str) -> Paragraph:
    return Paragraph(line(text))


def show(*rows: str) -> Display:
    return Display(rows)
