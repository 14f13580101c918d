"""A spec as a tree of values, each of which remembers where it was written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from apnn.compiler.errors import Place
from apnn.compiler.language.report import Reported

KeyPath: TypeAlias = tuple[str | int, ...]
Scalar: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
class Source:
    """A file, a `--set` argument or a Python mapping. Relative paths in it start from `folder`."""

    name: str
    text: str = field(repr=False)
    folder: Path

    def place(self, start: int, end: int) -> Place:
        """The stretch between two offsets, cut at the end of its first line."""
        start = min(start, len(self.text.rstrip("\n")))
        line_start = self.text.rfind("\n", 0, start) + 1
        line_end = self.text.find("\n", start)
        line = self.text[line_start : line_end if line_end >= 0 else None]
        length = max(1, min(end, line_start + len(line)) - start)
        return Place(self.name, self.text.count("\n", 0, start) + 1, start - line_start + 1, line, length)


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def place(self) -> Place:
        return self.source.place(self.start, self.end)


@dataclass(frozen=True, eq=False)
class Item:
    """One value. A `faulty` one has been reported, and reading it raises `Reported`."""

    content: dict[str, Item] | list[Item] | Scalar
    span: Span
    key: Span | None = None
    style: str = ""  # YAML's mark for a scalar: a quote, `|` or `>`
    faulty: bool = False

    @property
    def value(self) -> dict[str, Item] | list[Item] | Scalar:
        if self.faulty:
            raise Reported
        return self.content

    @property
    def entries(self) -> dict[str, Item]:
        """The entries of a mapping; other values have none."""
        return self.value if isinstance(self.value, dict) else {}

    @property
    def elements(self) -> list[Item]:
        """The elements of a list; another value counts as a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    @property
    def text(self) -> str:
        return str(self.value)

    @property
    def blank(self) -> bool:
        """Whether nothing at all is written here."""
        return self.span.start == self.span.end

    @property
    def key_place(self) -> Place:
        return (self.key or self.span).place

    @property
    def place(self) -> Place:
        """Where to point: at a scalar itself, or at the key of a collection."""
        return self.key_place if isinstance(self.content, dict | list) else self.span.place

    def section(self, key: str) -> dict[str, Item]:
        """The entries of the optional mapping under `key`."""
        return self.entries[key].entries if key in self.entries else {}

    def option(self, key: str, default: Any = None) -> Any:
        """The plain value under `key`."""
        return self.entries[key].value if key in self.entries else default

    def holding(self, content: dict[str, Item] | list[Item] | Scalar) -> Item:
        return replace(self, content=content)

    def within(self, start: int, end: int) -> Place:
        """The place of `text[start:end]`, whatever quoting and folding did to the text."""
        if not isinstance(self.content, str):
            return self.span.place
        offsets = self._offsets(self.content)
        first = offsets[min(start, len(offsets) - 1)]
        return self.span.source.place(first, offsets[min(max(end - 1, start), len(offsets) - 1)] + 1)

    def _offsets(self, text: str) -> list[int]:
        """For each character of `text`, and for its end, the offset in the source."""
        written, position = self.span.source.text, self.span.start
        if self.style in ("|", ">"):
            position = written.find("\n", position) + 1
        elif self.style:
            position += 1
        offsets = []
        for character in text:
            found = -1 if character.isspace() else written.find(character, position, self.span.end)
            offsets.append(found if found >= 0 else position)
            if found >= 0:
                position = found + (2 if character == self.style == "'" else 1)
        return [*offsets, position]

    def plain(self, replacements: Mapping[Item, str] | None = None) -> Any:
        """The value as dicts, lists and scalars."""
        if isinstance(self.content, dict):
            return {key: child.plain(replacements) for key, child in self.content.items()}
        if isinstance(self.content, list):
            return [child.plain(replacements) for child in self.content]
        return replacements.get(self, self.content) if replacements else self.content

    def walk(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Item]]:
        yield path, self
        if isinstance(self.content, dict):
            for key, child in self.content.items():
                yield from child.walk((*path, key))
        elif isinstance(self.content, list):
            for index, child in enumerate(self.content):
                yield from child.walk((*path, index))
