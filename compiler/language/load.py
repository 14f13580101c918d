"""Stage 1: a file, a `--set` value or a Python mapping becomes a tree of items with positions."""

from __future__ import annotations

import json
import numbers
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from apnn.compiler.errors import Place, SpecError, refusal
from apnn.compiler.language import limits
from apnn.compiler.language.dialect import Parser, dump_document, resolve
from apnn.compiler.language.report import Report
from apnn.compiler.language.tree import Item, Source, Span

MAPPING_NAME = "<spec>"  # stands for the file in messages
_QUOTE_THIS = 'quote this if it is one expression, as in u: "[1, 0, 0]*a"; otherwise check the indentation and brackets'
_ASSIGNMENT = re.compile(r"^ *(\w+) *(=)", re.MULTILINE)
_TOO_DEEP = f"the spec is nested more than {limits.YAML_DEPTH} levels deep", "move inner parts into `definitions`"
_TOO_MANY = f"the spec holds more than {limits.YAML_VALUES} values", 'keep data in a file, and use table("file.csv", x)'
_TOO_LONG = f"the spec is larger than {limits.FILE_BYTES // 1000} kB", _TOO_MANY[1]


def load_file(path: Path, report: Report) -> Item:
    place = Place(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
        if len(data) > limits.FILE_BYTES:
            raise refusal(place, *_TOO_LONG)
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise refusal(place, f"the file cannot be read: {error.strerror}", "check its permissions") from None
    except UnicodeDecodeError as error:
        place = Place(str(path), line=data.count(b"\n", 0, error.start) + 1)
        raise refusal(place, "the file is not UTF-8 or UTF-16 text", "save it with the encoding UTF-8") from None
    return load_text(Source(str(path), re.sub(r"\r\n?", "\n", text), path.parent), report)


def load_mapping(mapping: Mapping[str, Any], report: Report) -> Item:
    """Messages about a mapping show it as YAML."""
    place = Place(MAPPING_NAME)
    count = 0

    def plain(value: object, depth: int) -> object:
        nonlocal count
        count += 1
        if excess := _excess(count, depth):
            raise refusal(place, *excess)
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, Mapping):
            return {str(key): plain(child, depth + 1) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return [plain(child, depth + 1) for child in value]
        if isinstance(value, int) and value.bit_length() > limits.NUMBER_BITS:
            raise refusal(place, "a number is too large for floating point", "rescale the problem")
        if value is None or type(value) in (bool, int, float):
            return value
        if isinstance(value, str | os.PathLike | numbers.Rational):
            return str(value)
        raise refusal(place, f"a spec cannot hold a {type(value).__name__}", "write expressions as strings")

    text = dump_document({str(key): plain(value, 1) for key, value in mapping.items()})
    if len(text) > limits.FILE_BYTES:
        raise refusal(place, *_TOO_LONG)
    return load_text(Source(place.file, text, Path()), report)


def load_text(source: Source, report: Report, start: int = 0) -> Item:
    """The YAML value in `source` from the offset `start` on."""
    try:
        return _Builder(source, report, start).document()
    except yaml.reader.ReaderError as error:
        place = source.place(error.position, error.position)
        raise refusal(place, "the text holds a control character", "remove it, and save as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(source, error) from None
    except (ValueError, OverflowError):
        raise refusal(Place(source.name), "an escape or a directive is not valid YAML", "remove it") from None


def _excess(values: int, depth: int) -> tuple[str, str] | None:
    if depth > limits.YAML_DEPTH:
        return _TOO_DEEP
    return _TOO_MANY if values > limits.YAML_VALUES else None


def _syntax_error(source: Source, error: yaml.MarkedYAMLError) -> SpecError:
    problem, context = error.problem or "", error.context or ""
    mark, fix = error.problem_mark, _QUOTE_THIS
    if "'\\t'" in problem:
        problem, fix = "it holds a tab", "use spaces"
    elif "'`'" in problem:
        problem, fix = "it holds a backtick", "remove the lines of ``` that came with the pasted text"
    elif mark and "\N{NO-BREAK SPACE}" in source.text:
        offset = source.text.index("\N{NO-BREAK SPACE}")
        return refusal(source.place(offset, offset), "YAML does not take a no-break space for a space", "retype it")
    elif "quoted scalar" in context and "escape" not in problem:
        mark, problem, fix = error.context_mark, "this quote is never closed", "close it"
    elif assignment := _assignment_near(source, error):
        place = source.place(*assignment.span(2))
        return refusal(place, "YAML takes a colon here, not `=`", f"write `{assignment[1]}: …`")
    elif "escape" in problem:
        fix = "write paths with `/`, or use single quotes"
    elif "simple key" in context:
        mark, fix = error.context_mark, "write `key: value`, with a space after the colon, or indent a continued line"
    elif "mapping values" in problem:
        fix = "check the indentation, and the colon and space on the line above; quote text that holds `: `"
    elif "block" in context and ("'?'" in problem or "'-'" in problem):
        problem, fix = "lines with and without `- ` stand side by side", "only the entries of a list start with `- `"
    elif "flow sequence" in context and "'}'" in problem:
        mark, problem, fix = error.context_mark, "this bracket is not closed", "close it with `]`"
    elif "flow" in context and mark and error.context_mark and mark.line != error.context_mark.line:
        mark, problem, fix = error.context_mark, "this bracket is not closed", "close it, or add the missing comma"
    offset = mark.index if mark else 0
    return refusal(source.place(offset, offset), f"this is not valid YAML: {problem}", fix)


def _assignment_near(source: Source, error: yaml.MarkedYAMLError) -> re.Match[str] | None:
    """A line `name = value`. YAML notices it only on the next line."""
    line = error.problem_mark.line if error.problem_mark else 0
    found = _ASSIGNMENT.finditer(source.text)
    return next((each for each in found if line - source.text.count("\n", 0, each.start()) in (0, 1)), None)


class _Builder:
    """Builds items from the parser's events, within the limits."""

    def __init__(self, source: Source, report: Report, start: int) -> None:
        self.source = source
        self.report = report
        self.parser: Any = Parser(" " * start + source.text[start:])
        self.anchors: dict[str, Item] = {}
        self.values = 0
        self.aliases = 0

    def document(self) -> Item:
        self.parser.get_event()
        if isinstance(self.parser.get_event(), yaml.StreamEndEvent):
            return Item(None, Span(self.source, 0, 0))
        root = self._item(0)
        self.parser.get_event()
        while not isinstance(event := self.parser.get_event(), yaml.StreamEndEvent):
            if self._item(0).content is not None:
                raise refusal(self._span(event).place, "a second YAML document starts here", "keep one spec in a file")
            self.parser.get_event()
        return root

    def _span(self, event: Any) -> Span:
        return Span(self.source, event.start_mark.index, event.end_mark.index)

    def _count(self, span: Span, values: int, depth: int) -> None:
        self.values += values
        if excess := _excess(self.values, depth):
            raise refusal(span.place, *excess)

    def _item(self, depth: int) -> Item:
        event = self.parser.get_event()
        span = self._span(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), span, depth)
        self._count(span, 1, depth)
        if event.tag is not None:
            raise refusal(span.place, "YAML tags have no meaning in a spec", "remove the tag, or quote the text")
        if isinstance(event, yaml.ScalarEvent):
            item = Item(event.value if event.style else resolve(event.value), span, style=event.style or "")
        elif isinstance(event, yaml.SequenceStartEvent):
            elements = []
            while not self.parser.check_event(yaml.SequenceEndEvent):
                elements.append(self._item(depth + 1))
            item = Item(elements, replace(span, end=self.parser.get_event().end_mark.index))
        else:
            item = Item(self._entries(depth), replace(span, end=self.parser.get_event().end_mark.index))
        if event.anchor:
            self.anchors[event.anchor] = item
        return item

    def _alias(self, anchor: str, span: Span, depth: int) -> Item:
        self.aliases += 1
        if self.aliases > limits.ALIASES:
            raise refusal(span.place, f"the spec uses more than {limits.ALIASES} aliases", "use `definitions`")
        if anchor not in self.anchors:
            raise refusal(span.place, f"the alias `*{anchor}` has no finished anchor before it", _QUOTE_THIS)
        lengths = [len(path) for path, _ in self.anchors[anchor].walk()]
        self._count(span, len(lengths), depth + max(lengths))
        return self.anchors[anchor]

    def _entries(self, depth: int) -> dict[str, Item]:
        entries: dict[str, Item] = {}
        shared: dict[str, Item] = {}
        while not self.parser.check_event(yaml.MappingEndEvent):
            event = self.parser.get_event()
            span = self._span(event)
            if not isinstance(event, yaml.ScalarEvent):
                raise refusal(span.place, "a key must be a plain name", _QUOTE_THIS)
            key, item = event.value, replace(self._item(depth + 1), key=span)
            if item.content is None and not self.source.text[span.end :].lstrip().startswith(":"):
                self._refuse_lone_key(key, span, entries)
            elif key == "<<" and not event.style and all(each.entries for each in item.elements):
                for each in reversed(item.elements):
                    shared |= each.entries
            elif key in entries:
                line = entries[key].key_place.line
                self.report.add(span.place, f"`{key}` is given twice, first on line {line}", "keep one of the two")
            else:
                entries[key] = item
        return shared | entries

    def _refuse_lone_key(self, key: str, span: Span, entries: dict[str, Item]) -> None:
        if ":" in key:
            raise refusal(span.place, f"YAML reads `{key}` as one word", "put a space after the colon")
        if not entries:
            raise refusal(span.place, f"`{key}` has no value", f"write `{key}: …`; a list takes square brackets")
        previous = next(reversed(entries))
        entries[previous] = replace(entries[previous], faulty=True)
        self.report.add(
            span.place,
            f"inside {{…}} a comma ends a value, so `{key}` is read as a key with no value",
            "quote this expression if the comma belongs to it; a decimal number takes a point, as in 0.5",
        )
