"""The tables that a spec names, and the plain names under which a run folder keeps copies of them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from apnn.compiler.language import limits
from apnn.compiler.language.report import Fault, suggest
from apnn.compiler.language.tree import Item

if TYPE_CHECKING:
    from apnn.compiler.tables import Table


class Attachments:
    def __init__(self) -> None:
        self.files: dict[str, Path] = {}
        self._tables: dict[Path, tuple[str, Table]] = {}
        self._mentions: dict[Item, dict[tuple[int, int], str]] = {}

    def read(self, item: Item, start: int, end: int) -> tuple[str, Table]:
        """The plain name and the content of the table whose path is `item.text[start:end]`."""
        reference = item.text[start:end]
        path = item.span.source.folder / reference
        if not os.path.isfile(path):  # noqa: PTH113 - unlike Path's, this never raises
            nearby = [file.name for file in item.span.source.folder.glob("*.csv")]
            fix = suggest(reference, nearby, "a relative path starts from the folder of the file that states it")
            raise Fault(f"there is no file `{path}`", fix)
        if path.resolve() not in self._tables:
            from apnn.compiler.tables import read_table  # NumPy is slow to import, and most specs name no table

            table = read_table(path, limits.ATTACHED_BYTES)
            self._tables[path.resolve()] = self._register(path), table
        name, table = self._tables[path.resolve()]
        self._mentions.setdefault(item, {})[start, end] = name
        return name, table

    def rewritten(self) -> dict[Item, str]:
        """The text of each item that names tables, with their plain names in place of the paths."""
        texts = {}
        for item, mentions in self._mentions.items():
            texts[item] = item.text
            for (start, end), name in sorted(mentions.items(), reverse=True):
                texts[item] = texts[item][:start] + name + texts[item][end:]
        return texts

    def _register(self, path: Path) -> str:
        name = re.sub(r"[^\w.=-]", "_", path.name)
        taken = {each.lower() for each in self.files}
        while name.lower() in taken:
            name = f"{len(self.files) + 1}_{name}"
        self.files[name] = path.resolve()
        return name
