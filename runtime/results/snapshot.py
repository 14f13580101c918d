"""A resolved spec and its tables as bytes, which compile to the same problem wherever they are."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from apnn.compiler.errors import InputError, SpecError, refusal
from apnn.compiler.language import dump_document
from apnn.compiler.language.load import load_file
from apnn.compiler.language.parse import is_name
from apnn.compiler.language.report import Report
from apnn.compiler.pipeline import Compiled, compile_spec
from apnn.runtime.results.destination import CHECKPOINT, SPEC
from apnn.runtime.results.folder import CHECKPOINT_FILES, OWN_FILES

# The language takes a string only as the first argument of `table`.
_FIRST_ARGUMENT = re.compile(r"""\(\s*(?=(["'])(.*?)\1)""")


def spec_text(compiled: Compiled) -> bytes:
    """It names the outputs even if the user has not, so that another choice of defaults cannot change a run."""
    document = compiled.document
    document.setdefault("outputs", list(compiled.model.outputs))
    return dump_document(document).encode()


def take_snapshot(compiled: Compiled) -> dict[str, bytes]:
    files = {SPEC: spec_text(compiled)}
    for name, path in compiled.model.files.items():
        if name.lower() in (*OWN_FILES, *CHECKPOINT_FILES, CHECKPOINT):
            raise InputError(f"a run folder has a {name} of its own, so rename the table {path}")
        try:
            files[name] = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the table {path}: {error.strerror}") from None
    return files


def compile_snapshot(files: Mapping[str, bytes], origin: Path, settings: Sequence[str] = ()) -> Compiled:
    """Messages place the files in `origin`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        try:
            _require_self_contained(Path(folder, SPEC), files)
            return compile_spec(Path(folder, SPEC), settings)
        except SpecError as error:
            names = {str(Path(folder, name)): str(origin / name) for name in files} | {"--set": "--expr"}
            raise SpecError(
                replace(
                    each,
                    place=replace(each.place, file=names.get(each.place.file, each.place.file)),
                    cause=each.cause.replace(str(Path(folder, SPEC)), str(origin / SPEC)),
                )
                for each in error.diagnostics
            ) from None


def output_settings(compiled: Compiled, expressions: Mapping[str, str | None]) -> list[str]:
    """The settings that add outputs. A name without an expression is an unknown or a definition of the spec."""
    defined = {key.partition("(")[0].strip() for key in compiled.document.get("definitions", {})}
    settings = []
    for name, expression in expressions.items():
        if not is_name(name):
            raise InputError(f"'{name}' cannot name an output. Write NAME=EXPRESSION, as in 'flux=integral(v*f)'")
        if expression is not None and name in defined:
            raise InputError(f"the spec already defines '{name}'. Choose another name, or give the name alone")
        if expression is not None:
            settings.append(f"definitions.{name}={json.dumps(expression, ensure_ascii=False)}")
    names = dict.fromkeys([*compiled.model.outputs, *expressions])
    return [*settings, f"outputs={json.dumps(list(names), ensure_ascii=False)}"]


def _require_self_contained(spec: Path, files: Mapping[str, bytes]) -> None:
    fix = "a run holds all that it needs; restore it from a copy, or solve again"
    for path, item in load_file(spec, Report()).walk():
        if path == ("extends",):
            raise refusal(item.place, "the spec of a run may not extend another", fix)
        if isinstance(item.content, str) and path not in (("name",), ("description",)):
            named = [found[2] for found in _FIRST_ARGUMENT.finditer(item.content)]
            for name in [item.content] if path == ("observations", "file") else named:
                if name not in files:
                    raise refusal(item.place, f"`{name}` is not a file of this run", fix)
