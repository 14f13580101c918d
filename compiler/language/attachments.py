"""The tables that a spec names, and the plain names under which a run folder keeps copies of them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from apnn.compiler.errors import SpecError
from apnn.compiler.language.report import Fault, Report, suggest
from apnn.compiler.language.tree import Item

Columns = dict[str, tuple[float, ...]]


class Attachments:
    def __init__(self, report: Report) -> None:
        self.files: dict[str, Path] = {}
        self._report = report
        self._tables: dict[Path, tuple[str, Columns]] = {}
        self._mentions: dict[Item, dict[tuple[int, int], str]] = {}

    def read(self, item: Item, start: int, end: int) -> tuple[str, Columns]:
        """The plain name and the columns of the table whose path is `item.text[start:end]`."""
        reference = item.text[start:end]
        path = item.span.source.folder / reference
        if not os.path.isfile(path):  # noqa: PTH113 - unlike Path's, this never raises
            nearby = [file.name for file in item.span.source.folder.glob("*.csv")]
            fix = suggest(reference, nearby, "a relative path starts from the folder of the file that states it")
            raise Fault(f"there is no file `{path}`", fix)
        if path.resolve() not in self._tables:
            columns = self._columns(path)
            self._tables[path.resolve()] = self._register(path), columns
        name, columns = self._tables[path.resolve()]
        self._mentions.setdefault(item, {})[start, end] = name
        return name, columns

    def rewritten(self) -> dict[Item, str]:
        """The text of each item that names tables, with their plain names in place of the paths."""
        texts = {}
        for item, mentions in self._mentions.items():
            texts[item] = item.text
            for (start, end), name in sorted(mentions.items(), reverse=True):
                texts[item] = texts[item][:start] + name + texts[item][end:]
        return texts

    def _columns(self, path: Path) -> Columns:
        from apnn.compiler.tables import read_table  # NumPy is slow to import, and most specs name no table

        try:
            return {name: tuple(column.tolist()) for name, column in read_table(path).columns.items()}
        except SpecError as error:
            raise self._report.include(error) from None

    def _register(self, path: Path) -> str:
        name = re.sub(r"[^\w.=-]", "_", path.name)
        taken = {each.lower() for each in self.files}
        while name.lower() in taken:
            name = f"{len(self.files) + 1}_{name}"
        self.files[name] = path.resolve()
        return name
