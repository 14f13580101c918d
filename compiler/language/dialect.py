"""The YAML that specs are written in.

It departs from PyYAML where that would misread mathematics: `1e-3` is a number, `010` is ten, `on` and `y` are
names, and inside `{…}` or `[…]` a comma between an expression's own brackets belongs to the expression.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import yaml

from apnn.compiler.language.tree import Scalar

_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_DECIMAL = re.compile(r"[-+]?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORDS: dict[str, Scalar] = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS |= {".inf": "inf", "+.inf": "inf", "-.inf": "-inf"}
_FLOW_MARKS = re.compile(r"""[][(){},]|:(?=[\s\0,[\]{}])|\s\#|\0|"[^"\n]*\"""")


def resolve(text: str) -> Scalar:
    """What an unquoted scalar means. A number that no float can hold stays text, for the parser to refuse."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if decimal := _DECIMAL.fullmatch(text):
        number = float(text)
        return number if math.isfinite(number) and (number or not decimal[1].strip("0.")) else text
    return _WORDS.get(text.lower(), text)


class Parser(yaml.BaseLoader):
    """Gives the events of a text."""

    def scan_plain(self) -> yaml.ScalarToken:
        if not self.flow_level:
            token: yaml.ScalarToken = super().scan_plain()
            return token
        start = self.get_mark()
        written = self.buffer[self.pointer : self._flow_scalar_end()].rstrip()
        self.forward(max(1, len(written)))
        self.allow_simple_key = False
        text = " ".join(line.strip() for line in written.split("\n"))
        return yaml.ScalarToken(text, True, start, self.get_mark())

    def _flow_scalar_end(self) -> int:
        opened: list[str] = []
        for mark in _FLOW_MARKS.finditer(self.buffer, self.pointer):
            sign = mark[0]
            if sign in ("(", "["):
                opened.append(sign)
            elif sign == ")" or (sign == "]" and opened[-1:] == ["["]):
                del opened[-1:]
            elif not (sign.startswith('"') or (sign == "," and opened)):
                return mark.start()
        raise AssertionError("PyYAML ends its buffer with a null character")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if resolve(text) == text else '"')

    def sequence(self, values: list[Any]) -> yaml.SequenceNode:
        short = all(not isinstance(value, dict | list) and len(str(value)) < 25 for value in values)
        return self.represent_sequence("tag:yaml.org,2002:seq", values, flow_style=short)

    def analyze_scalar(self, scalar: str) -> Any:
        analysis = super().analyze_scalar(scalar)
        # Only double quotes escape YAML's rarer line breaks, and an open bracket would swallow the next comma.
        analysis.allow_single_quoted &= not analysis.multiline
        analysis.allow_flow_plain &= not {"(", '"'} & set(scalar)
        return analysis


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.sequence)


def dump_document(document: Mapping[str, Any]) -> str:
    """YAML text that reads back as `document`."""
    return yaml.dump(dict(document), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
