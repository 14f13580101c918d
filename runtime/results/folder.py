"""The run folder, as bytes. Reading one runs nothing from it, and touches no file outside it."""

from __future__ import annotations

import csv
import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jsonschema

from apnn.compiler.errors import InputError
from apnn.runtime.results.destination import CHECKPOINT, RECORD, SPEC
from apnn.runtime.results.destination import WEIGHTS as WEIGHTS
from apnn.runtime.results.record import METHODS, Record, to_json

if TYPE_CHECKING:
    from apnn.runtime.training.schedule import Report

FORMAT = 1
HISTORY, REQUEST, WITNESS = "history.csv", "request.json", "witness.json"
OWN_FILES = (RECORD, SPEC, WEIGHTS, WITNESS, HISTORY, REQUEST)
BUDGET, MEMORY, MEMORY_TENSORS = "budget.json", "memory.json", "memory.safetensors"
CHECKPOINT_FILES = (BUDGET, MEMORY, MEMORY_TENSORS)  # what a checkpoint holds besides the files of a run
HISTORY_COLUMNS = ("step", "seconds", "phase", "loss")

_FIGURES = {"type": "object", "additionalProperties": {"type": ["number", "null"]}}
_TEXT, _OBJECT, _COUNT = {"type": "string"}, {"type": "object"}, {"type": ["integer", "null"]}
_PROPERTIES = {
    "format": {"const": FORMAT},
    "method": {"enum": list(METHODS)},
    "trusted": {"type": "boolean"},
    "seconds": {"type": "number"},
    "settings": {"type": "object", "additionalProperties": _OBJECT},
    "files": {"type": "object", "required": [SPEC, WEIGHTS], "propertyNames": {"pattern": r"^[\w.=-]+$"}},
    **dict.fromkeys(("name", "verdict"), _TEXT),
    **dict.fromkeys(("hardware", "versions"), _OBJECT),
    **dict.fromkeys(("seed", "steps"), _COUNT),
    **dict.fromkeys(("checks", "loss", "exact_errors", "estimates"), _FIGURES),
    "inferred": {"type": "object", "additionalProperties": {**_FIGURES, "required": ["value", "standard_error"]}},
}


@dataclass(frozen=True)
class Run:
    """`files` holds everything but the record: the spec, its tables, the weights and the rest."""

    record: Record
    files: Mapping[str, bytes]

    def document(self) -> dict[str, Any]:
        digests = {name: _digest(name, content) for name, content in self.files.items()}
        return {"format": FORMAT, **asdict(self.record), "files": digests}

    def contents(self) -> dict[str, bytes]:
        return {**self.files, RECORD: to_json(self.document()).encode()}

    def archive(self) -> bytes:
        """The contents as one file, which can replace another in one step."""
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_STORED) as archive:
            for name, data in self.contents().items():
                archive.writestr(name, data)
        return content.getvalue()


def read_run(folder: Path) -> Run:
    """The finished run in `folder`; or else its checkpoint, whose record says that it is unfinished."""
    if (folder / RECORD).exists():
        return _parsed(folder, partial(_read, folder))
    if not (folder / CHECKPOINT).exists():
        cause = f"it has no {RECORD}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a run: {cause}. `apnn solve SPEC` makes one")
    saved = read_checkpoint(folder)
    files = {name: content for name, content in saved.files.items() if name not in (*CHECKPOINT_FILES, REQUEST)}
    return Run(saved.record, files)


def is_part_of_run(path: Path) -> bool:
    try:
        return path.exists() and path.name in read_run(path.parent).files
    except InputError:
        return False


def read_checkpoint(folder: Path) -> Run:
    def read(name: str) -> bytes:
        entry = archive.getinfo(name)
        if entry.compress_type != zipfile.ZIP_STORED:  # it could unpack to any size
            raise zipfile.BadZipFile(f"{name} is compressed")
        return archive.read(entry)

    try:
        with zipfile.ZipFile(io.BytesIO(_read(folder, CHECKPOINT))) as archive:
            return _parsed(folder, read)
    except (zipfile.BadZipFile, KeyError, EOFError, ValueError, RuntimeError, OverflowError) as error:
        raise damaged(folder, f"{CHECKPOINT} cannot be read ({error})") from None


def _parsed(folder: Path, read: Callable[[str], bytes]) -> Run:
    content = read(RECORD)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{RECORD} is not JSON ({error})") from None
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{folder} has run format {version}, and this apnn reads format {FORMAT}. Upgrade apnn")
    schema = {"type": "object", "required": list(_PROPERTIES), "properties": _PROPERTIES}
    if fault := next(jsonschema.Draft202012Validator(schema).iter_errors(document), None):
        raise damaged(folder, f"in {RECORD}, at {fault.json_path}, {fault.message[:200]}")
    files = {name: read(name) for name in document["files"]}
    for name, content in files.items():
        if _digest(name, content) != document["files"][name]:
            raise damaged(folder, f"{name} has changed since the run was saved")
    return Run(Record(**{each.name: document[each.name] for each in fields(Record)}), files)


def damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"the run {folder} is damaged: {cause}. Restore it from a copy, or solve again with --force")


def write_history(reports: Sequence[Report]) -> bytes:
    terms = list(reports[-1].terms)
    text = io.StringIO()
    rows = [[r.step, round(r.seconds, 3), r.phase, r.loss, *(r.terms[name] for name in terms)] for r in reports]
    csv.writer(text, lineterminator="\n").writerows([[*HISTORY_COLUMNS, *terms], *rows])
    return text.getvalue().encode()


def read_history(content: bytes) -> dict[str, list[Any]]:
    columns = zip(*csv.reader(content.decode().splitlines()), strict=True)
    kinds = {"step": int, "phase": str}
    return {name: list(map(kinds.get(name, float), cells)) for name, *cells in columns}


def _read(folder: Path, name: str) -> bytes:
    path = folder / name
    if path.resolve().parent != folder.resolve():
        raise damaged(folder, f"{name} leads out of the folder")
    if not path.is_file():
        raise damaged(folder, f"{name} is missing")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _digest(name: str, content: bytes) -> str:
    """Line ends do not count, since Git changes them between systems."""
    return hashlib.sha256(content if name in (WEIGHTS, MEMORY_TENSORS) else content.replace(b"\r\n", b"\n")).hexdigest()
