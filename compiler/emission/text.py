"""Names and line breaks for generated Python. A user's text never becomes anything but a name or a string."""

from __future__ import annotations

import builtins
import json
import keyword
import unicodedata
from collections.abc import Hashable, Iterable, Iterator

WIDTH = 110
INDENT = "    "


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def literal(value: object) -> str:
    """Plain data as Python source."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple | list):
        return "(" + ", ".join(map(literal, value)) + "," * (len(value) == 1) + ")"
    return repr(value)


class Namer:
    """Gives each thing its own identifier, as close to the wished-for one as it can."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *dir(builtins), *keyword.kwlist}
        self._names: dict[Hashable, str] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._names

    def name(self, key: Hashable, wish: str) -> str:
        if key not in self._names:
            letters = unicodedata.normalize("NFKC", wish)
            stem = "".join(letter if f"a{letter}".isidentifier() else "_" for letter in letters).lstrip("_")
            stem = stem if stem.isidentifier() else f"n{stem}"
            name, count = stem, 1
            while name in self._taken:
                count += 1
                name = f"{stem}_{count}"
            self._taken.add(name)
            self._names[key] = name
        return self._names[key]


def wrap(head: str, body: str, depth: int, tail: str = "") -> list[str]:
    """The lines of `head + body + tail`, where `body` is an expression, broken at its loosest joints."""
    indent = INDENT * depth
    if len(indent + head + body + tail) <= WIDTH:
        return [indent + head + body + tail]
    terms = _split(body, (" + ", " - "))
    if len(terms) > 1:
        lines = [line for term in terms for line in _wrap_signed(term.strip(), depth + 1)]
        return [f"{indent}{head}(", *lines, f"{indent}){tail}"]
    groups = [(end - start, start, end) for start, end in _brackets(body)]
    if not groups or max(groups)[0] < WIDTH // 4:
        return [indent + head + body + tail]
    _, start, end = max(groups)
    items = [item.lstrip(", ") for item in _split(body[start + 1 : end], (", ",))]
    comma = "," if len(items) > 1 or body[start] != "(" else ""
    lines = [line for item in items for line in _wrap_item(item, depth + 1, comma)]
    return [indent + head + body[: start + 1], *lines, indent + body[end:] + tail]


def _wrap_signed(term: str, depth: int) -> list[str]:
    return wrap(term[:2], term[2:], depth) if term[:2] in ("+ ", "- ") else wrap("", term, depth)


def _wrap_item(item: str, depth: int, comma: str) -> list[str]:
    key, *value = _split(item, (": ",))
    if value:
        return wrap(f"{key}: ", "".join(value)[2:], depth, comma)
    terms = _split(item, (" + ", " - "))
    if comma or len(INDENT * depth + item) <= WIDTH or len(terms) == 1:
        return wrap("", item, depth, comma)
    return [line for term in terms for line in _wrap_signed(term.strip(), depth)]


def _depths(text: str) -> Iterator[tuple[int, int]]:
    """The position and the depth of each character outside strings. A bracket has the depth around it."""
    depth, inside, escaped = 0, False, False
    for position, character in enumerate(text):
        if inside:
            inside, escaped = escaped or character != '"', not escaped and character == "\\"
            continue
        inside = character == '"'
        depth -= character in ")]}"
        yield position, depth
        depth += character in "([{"


def _split(text: str, joints: tuple[str, ...]) -> list[str]:
    cuts = [position for position, depth in _depths(text) if depth == 0 and text.startswith(joints, position)]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def _brackets(text: str) -> Iterator[tuple[int, int]]:
    outer = [position for position, depth in _depths(text) if depth == 0 and text[position] in "([{)]}"]
    return zip(outer[::2], outer[1::2], strict=True)
