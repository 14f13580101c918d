"""Tables of numbers as people save them: points, observations, comparisons and tabulated coefficients.

The separator, the header row and the decimal mark are found from the text. What could mean two things is refused.
"""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from apnn.compiler.errors import Place, refusal

MAX_BYTES = 128_000_000
MAX_LINE_LENGTH = 10_000
HEADER_SEARCH_LINES = 200
# In order of preference. A space stands for any run of spaces and tabs.
SEPARATORS = "\t;,| "

# A spreadsheet's #N/A or #DIV/0! is a bad value: as a comment it would lose its row in silence.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])|```)")
_SEPARATOR_HINT = re.compile(rf'"?sep=([{SEPARATORS}])', re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"[-+−]?[.,]?\d")
_GROUPED_DIGITS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*")
# Decimal commas, the typographic minus and Fortran's exponents. `float` would read 1_0 as 10.
_RESPELLINGS = {",": ".", "−": "-", "D": "e", "d": "e", "_": "?"}


@dataclass(frozen=True)
class _Source:
    """Where the cells stand in the file. `header` and `rows` are indices of `lines`."""

    file: str
    lines: Sequence[str]
    separator: str
    header: int
    rows: Sequence[int] = ()

    def place(self, line: int, position: int | None = None) -> Place:
        text = self.lines[line].replace("\t", " ")
        if position is None:
            return Place(self.file, line + 1, 1, text, max(len(text), 1))
        start = end = 0
        for cell in _split(self.lines[line], self.separator)[: position + 1]:
            start = max(text.find(cell, end + (end > 0)), end)
            end = start + len(cell)
        return Place(self.file, line + 1, start + 1, text, max(end - start, 1))


@dataclass(frozen=True)
class Table:
    """`columns` holds the columns of numbers in file order, each finite and (rows,). Columns of text are left out."""

    columns: dict[str, NDArray[np.float64]]
    _positions: dict[str, int]
    _source: _Source

    @property
    def headings(self) -> list[str]:
        """The names of all columns but those of words. One with units in its cells, say, is not passed over."""
        first = _split(self._source.lines[self._source.rows[0]], self._source.separator)
        begun = {position for position, cell in enumerate(first) if _STARTS_AS_NUMBER.match(cell)}
        return [name for name, position in self._positions.items() if name in self.columns or position in begun]

    def place(self, row: int | None = None, column: str | None = None) -> Place:
        """Where a value stands. Rows count from 0; without `row` it is the header, without `column` the whole line."""
        line = self._source.header if row is None else self._source.rows[row]
        return self._source.place(line, None if column is None else self._positions[column])

    def select(self, required: Iterable[str] = (), optional: Iterable[str] = ()) -> Table:
        """The columns with these names, in file order and spelt as the caller spells them.

        Letter case is ignored for a column that has no exact match. So list every name that has a meaning:
        a column `T` serves as `t` unless `T` is listed too.
        """
        required = list(required)
        names = list(dict.fromkeys([*required, *optional]))
        headings: dict[str, str] = {}
        for heading in self._positions:
            alike = [name for name in names if name.casefold() == heading.casefold() and name not in self._positions]
            matches = [heading] if heading in names else alike
            if not matches:
                continue
            if len(matches) > 1 or matches[0] in headings:
                cause = f"letter case leaves it unclear whether the column '{heading}' is {' or '.join(matches)}"
                raise refusal(self.place(column=heading), cause, "spell the column's name exactly as the spec does")
            if heading not in self.columns:
                cause = f"the column '{heading}' holds no numbers"
                raise refusal(self.place(0, heading), cause, "write a plain number, such as 0.25, in each of its rows")
            headings[matches[0]] = heading
        if missing := [name for name in required if name not in headings]:
            cause = f"the table has no column {', '.join(missing)}; its columns are {', '.join(self._positions)}"
            raise refusal(self.place(), cause, "name it in the row directly above the numbers, with no units")
        columns = {name: self.columns[heading] for name, heading in headings.items()}
        return Table(columns, {name: self._positions[heading] for name, heading in headings.items()}, self._source)


def read_table(path: Path, most_bytes: int = MAX_BYTES) -> Table:
    """Read a table, or raise `SpecError` at its first fault."""
    source = _find_header(str(path), _read_lines(path, most_bytes))
    names = _split(source.lines[source.header], source.separator)
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in positions:
            fix = "rename or remove one of them; if this is a row of units, remove it or start it with #"
            raise refusal(source.place(source.header, position), f"two columns are named '{name}'", fix)
        if name:
            positions[name] = position

    if len(positions) == len(names) and (plain := _read_plain(source, len(names))) is not None:
        source = replace(source, rows=range(source.header + 1, source.header + 1 + len(plain)))
        return Table(dict(zip(names, np.ascontiguousarray(plain.T), strict=True)), positions, source)

    rows, cells = _read_cells(source, names)
    source = replace(source, rows=rows)
    texts = {name: cells[position :: len(names)] for name, position in positions.items()}
    texts = {name: column for name, column in texts.items() if not _is_text(column)}
    table = Table({name: _parse_column(texts[name], source, positions[name]) for name in texts}, positions, source)
    _check_decimal_mark(table, texts)
    return table


def _read_lines(path: Path, most_bytes: int) -> list[str]:
    place = Place(str(path))
    try:
        if (size := path.stat().st_size) > most_bytes:
            cause = f"the table has {size / 1e6:.1f} MB, and the limit is {most_bytes / 1e6:.0f} MB"
            raise refusal(place, cause, "split it, or keep fewer rows")
        data = path.read_bytes()
        lines = data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeDecodeError:
        raise refusal(place, "the table is not UTF-8 or UTF-16 text", "save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise refusal(place, f"the table cannot be read: {error.strerror}", "check the path") from None
    if len(longest := max(lines, key=len)) > MAX_LINE_LENGTH:
        cause = f"this line has {len(longest)} characters, and the limit is {MAX_LINE_LENGTH}"
        raise refusal(replace(place, line=lines.index(longest) + 1), cause, "write one row a line")
    return lines


def _records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _split(line: str, separator: str) -> list[str]:
    """The cells of one line. A leading # goes, since NumPy and gnuplot write the header as a comment."""
    try:
        record = next(_records([line.lstrip(" #") if _COMMENT.match(line) else line], separator))
    except csv.Error:
        record = line.split(separator)
    return [cell.strip() for cell in record]


def _find_header(file: str, lines: Sequence[str]) -> _Source:
    """Choose the separator and the row of names that put the most numbers under a name."""
    hint = _SEPARATOR_HINT.match(lines[0])
    head = [(index, line) for index, line in enumerate(lines[:HEADER_SEARCH_LINES]) if index or not hint]
    candidates = []
    for separator in hint[1] if hint else SEPARATORS:
        below: list[list[bool]] = []
        for index, line in reversed(head):
            cells = _split(line, separator)
            numeric = [_is_number(cell) for cell in cells]
            comment = _COMMENT.match(line) is not None
            figures = any(numeric) or (any(map(str.isdigit, line)) and not any(map(str.isalpha, line)))  # as in (0.5)
            if any(cells) and not figures and below and any(below[-1]):
                # Only columns that start with a number count, or a title over "Kn, 0.1" would pass for the header.
                counted = [bool(name) and flag for name, flag in zip(cells, below[-1], strict=False)]
                named = sum(sum(compress(row, counted)) for row in below)
                candidates.append(((named, not comment), _Source(file, lines, separator, index)))
            if any(cells) and not comment:
                below.append(numeric)
    if not candidates:
        cause = "the table has no row of names with numbers under it"
        if len(lines) > HEADER_SEARCH_LINES:
            cause += f" in its first {HEADER_SEARCH_LINES} lines"
        raise refusal(Place(file), cause, "start with a header such as 't,x', then one row of numbers a line")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _read_plain(source: _Source, width: int) -> NDArray[np.float64] | None:
    """(rows, width), at NumPy's speed, if there is nothing under the header but full rows of plain finite numbers."""
    body = source.lines[source.header + 1 : None if source.lines[-1] else -1]
    try:
        values = np.loadtxt(body, delimiter=source.separator.strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if values.shape == (len(body), width) and np.isfinite(values).all() else None


def _read_cells(source: _Source, names: Sequence[str]) -> tuple[list[int], list[str]]:
    """The line of each row, and all the cells, row after row."""
    width = len(names)
    # A first column may lack a name: pandas writes its index so.
    unnamed = [position for position in range(1, width) if not names[position]]
    line = source.header

    def body() -> Iterator[str]:
        nonlocal line
        for text in source.lines[source.header + 1 :]:
            line += 1
            if not _COMMENT.match(text):
                yield text

    rows: list[int] = []
    cells: list[str] = []
    try:
        for record in _records(body(), source.separator):
            if not "".join(record).strip():
                continue
            if unnamed or len(record) != width:
                if stray := "".join(record[width:] + [record[i] for i in unnamed if i < len(record)]).strip():
                    cause = f"'{stray}' stands under no name: the header names {sum(map(bool, names))} columns"
                    fix = "name every column; if the numbers have decimal commas, separate the columns with ';'"
                    raise refusal(source.place(line), cause, fix)
                record = (record + [""] * width)[:width]
            rows.append(line)
            cells += record
    except csv.Error as error:
        place = source.place((rows[-1] if rows else source.header) + 1)
        raise refusal(place, f"this row cannot be split into cells: {error}", "close or remove its quotes") from None
    return rows, cells


def _respell(text: str) -> str:
    for written, plain in _RESPELLINGS.items():
        text = text.replace(written, plain)
    return text


def _is_number(cell: str) -> bool:
    try:
        float(_respell(cell))
    except ValueError:
        return False
    return True


def _is_text(cells: Sequence[str]) -> bool:
    """Labels and notes may hold a number here and there; numbers with a few faults among them are not text."""
    sample = [cell for cell in cells[:: len(cells) // 1000 + 1] if cell.strip()]
    return not sample or 2 * sum(map(_is_number, sample)) < len(sample)


def _parse_column(cells: Sequence[str], source: _Source, position: int) -> NDArray[np.float64]:
    written = "\n".join(cells)
    plain = _respell(written)
    try:
        values = np.array(cells if plain == written else plain.split("\n"), dtype=np.float64)
    except ValueError:
        row = next(row for row, cell in enumerate(cells) if not _is_number(cell))
    else:
        if np.isfinite(values).all():
            return values
        row = int(np.isfinite(values).argmin())
    name, value = _split(source.lines[source.header], source.separator)[position], cells[row].strip()
    cause = f"'{value}' in column '{name}' is not a finite number" if value else f"column '{name}' has no value here"
    fix = "write a plain number, such as 1234.5, with no unit or thousands separator, or remove the row"
    raise refusal(source.place(source.rows[row], position), cause, fix)


def _check_decimal_mark(table: Table, texts: dict[str, list[str]]) -> None:
    """Refuse 1,234 and 1.234 where the table's other numbers leave open whether the mark groups thousands."""

    def marked(mark: str) -> Iterator[tuple[str, int, str]]:
        for name, cells in texts.items():
            if mark in "".join(cells):
                yield from ((name, row, cell.strip()) for row, cell in enumerate(cells) if mark in cell)

    if not any(marked(",")):
        return
    if not any(marked(".")) and not all(_GROUPED_DIGITS.fullmatch(cell) for _, _, cell in marked(",")):
        return
    for mark in ",.":
        for name, row, cell in marked(mark):
            if _GROUPED_DIGITS.fullmatch(cell):
                decimal, whole = cell.replace(",", "."), cell.replace(mark, "")
                cause = f"'{cell}' in column '{name}' could mean {decimal} or {whole}"
                fix = "write every number with a decimal point and no thousands separator"
                raise refusal(table.place(row, name), cause, fix)
