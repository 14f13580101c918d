"""Tables for a terminal, a notebook and the report. Every argument is plain text, and is escaped here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape

from apnn.runtime.results.record import METHODS, Record, printable

_LEFT = ' style="text-align: left; vertical-align: top"'  # notebooks align cells to the right


def tag(name: str, text: str, attributes: str = "") -> str:
    """A dollar sign stands alone in an element, so that a notebook finds no pair of them to set as mathematics."""
    return f"<{name}{attributes}>{escape(printable(text)).replace('$', '<span>$</span>')}</{name}>"


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned to the left, and the others to the right."""
    rows = [list(map(printable, row)) for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, cells, others)] for name, *cells in rows)
    return "\n".join("   ".join(line).rstrip() for line in lines)


def table_html(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    lines = ("".join(tag("td" if index else "th", cell) for cell in row) for index, row in enumerate(rows))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def labelled_html(rows: Mapping[str, str]) -> str:
    lines = (f"<tr>{tag('th', label, _LEFT)}{tag('td', text, _LEFT)}</tr>" for label, text in rows.items())
    return f"<table>{''.join(lines)}</table>"


def record_html(record: Record) -> str:
    return f"<p>{tag('b', record.name)}: {METHODS[record.method]}</p>{labelled_html(record.rows())}"
