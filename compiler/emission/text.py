"""Names and line breaks for generated Python. A user's text never becomes anything but a name or a string."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache

WIDTH = 110
INDENT = "    "
BODY = 2  # the indentation of a method's statements
_AMBIGUOUS = ("l", "I", "O")  # linters refuse these
_BUILTINS = ("dict", "float", "max", "min", "str", "super")  # those that emitted code uses
_LOOSER = (" if ", " < ", " <= ", " > ", " >= ", " == ", " != ")
_KEYWORD = re.compile(r"\w+=(?!=)")


def quoted(text: str) -> str:
    escaped = (
        letter.encode("unicode_escape").decode() if letter == "\\" or not letter.isprintable() else letter
        for letter in text
    )
    return '"' + "".join(escaped).replace('"', '\\"') + '"'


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
        self._taken = {*reserved, *_BUILTINS, *keyword.kwlist, *_AMBIGUOUS}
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


def is_atom(text: str) -> bool:
    """Whether code needs no brackets next to any operator."""
    return not any(depth == 0 and text[position] in " +-*/~" for position, depth in _depths(text))


def wrap(head: str, body: str, depth: int, tail: str = "") -> list[str]:
    """The lines of `head + body + tail`, where `body` is an expression, broken at its loosest joints."""
    indent = INDENT * depth
    if len(indent + head + body + tail) <= WIDTH:
        return [indent + head + body + tail]
    length, start, end = max(((end - start, start, end) for start, end in _brackets(body)), default=(0, 0, 0))
    around = max(len(indent + head) + start + 1, len(indent + body[end:] + tail))
    if len(_terms(body)) == 1 and length > 1 and around <= WIDTH and (length > WIDTH // 4 or is_atom(body)):
        items = [item.removeprefix(", ") for item in _split(body[start + 1 : end], (", ",))]
        comma = "," if len(items) > 1 or body[start] == "{" else ""
        lines = [line for item in items for line in _wrap_item(item, depth + 1, comma)]
        return [indent + head + body[: start + 1], *lines, indent + body[end:] + tail]
    if len(pieces := _pieces(body)) > 1:
        return [f"{indent}{head}(", *_wrap_pieces(pieces, depth + 1), f"{indent}){tail}"]
    return [indent + head + body + tail]


def _terms(body: str) -> list[str]:
    """The terms of a sum. A comparison or a conditional is left whole, since it binds more loosely."""
    return [body] if len(_split(body, _LOOSER)) > 1 else _split(body, (" + ", " - "))


def _pieces(body: str) -> list[str]:
    """The terms of a sum, or else the factors of a product, each with the sign before it."""
    if len(terms := _terms(body)) > 1 or len(_split(body, (" ",))) > 1:
        return terms
    signs = (at for at, depth in _depths(body) if depth == 0 and body[at] in "*/")
    return _cut(body, [at for at in signs if "**" not in body[at - 1 : at + 2]])


def _wrap_pieces(pieces: Sequence[str], depth: int) -> list[str]:
    lines = wrap("", pieces[0], depth)
    for piece in map(str.strip, pieces[1:]):
        lines += wrap(f"{piece[0]} ", piece[1:].lstrip(), depth)
    return lines


def _wrap_item(item: str, depth: int, comma: str) -> list[str]:
    """An argument, or an entry of a list or a mapping."""
    key, *value = _split(item, (": ",))
    if value:
        return wrap(f"{key}: ", "".join(value)[2:], depth, comma)
    if named := _KEYWORD.match(item):
        return wrap(named[0], item[named.end() :], depth, comma)
    return list(_wrap_argument(item, depth, comma))


@lru_cache(maxsize=4096)  # an argument may be wrapped twice, and so may each of those within it
def _wrap_argument(item: str, depth: int, comma: str) -> tuple[str, ...]:
    lines = wrap("", item, depth, comma)
    needless = not comma and lines[0].strip() == lines[-1].strip().replace(")", "(") == "(" and len(_pieces(item)) > 1
    return tuple(_wrap_pieces(_pieces(item), depth) if needless else lines)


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
    return _cut(text, [at for at, depth in _depths(text) if depth == 0 and text.startswith(joints, at)])


def _cut(text: str, cuts: Sequence[int]) -> list[str]:
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def _brackets(text: str) -> Iterator[tuple[int, int]]:
    outer = [position for position, depth in _depths(text) if depth == 0 and text[position] in "([{)]}"]
    return zip(outer[::2], outer[1::2], strict=True)
