"""The commands that work on specs alone. None imports torch."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import apnn
from apnn import specs
from apnn.cli.options import Force, Json, Set, Spec
from apnn.compiler.errors import Diagnostic, InputError, SpecError
from apnn.runtime.results.destination import folder_name, write_file
from apnn.runtime.results.record import printable

FIRST_SPEC = "bgk_wave"
SCHEMA_FILE = "apnn.schema.json"


def tell(message: object) -> None:
    typer.echo(str(message), err=True)


def report(error: BaseException) -> None:
    tell(error if isinstance(error, SpecError) else f"error: {str(error) or 'out of memory'}")


def compiled(spec: str, settings: Sequence[str] | None) -> apnn.Problem:
    """The problem, after its warnings and notes have been printed."""
    problem = apnn.compile(spec, set=settings or ())
    for diagnostic in problem.diagnostics:
        tell(diagnostic)
    return problem


def compile_(
    spec: Spec,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. [default: compiled/NAME]")
    ] = None,
    set: Set = None,
    force: Force = False,
) -> None:
    """Write a spec's PyTorch module and derivation.

    \b
      apnn-compile bgk_wave
      apnn compile gas.yaml --set Kn=1e-4 --out build/gas
    """
    problem = compiled(spec, set)
    out = out or Path("compiled", folder_name(problem.name))
    problem.save(out, force=force)
    typer.echo(str(problem).rstrip())
    tell(f"wrote {out}")


def validate(
    spec: Annotated[list[str], typer.Argument(metavar="SPEC", help="YAML files, or names from `apnn list`.")],
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Check the structure and the mathematics of specs.

    \b
      apnn validate gas.yaml
      apnn validate specs/*.yaml --json
    """
    findings: list[dict[str, Any]] = []
    for each in spec:
        try:
            valid, diagnostics = True, apnn.compile(each, set=set or ()).diagnostics
        except SpecError as error:
            valid, diagnostics = False, error.diagnostics
        findings.append({"spec": each, "valid": valid, "diagnostics": list(map(_flat, diagnostics))})
        if not as_json:
            for diagnostic in diagnostics:
                tell(diagnostic)
            typer.echo(f"{each}: {'valid' if valid else 'not valid'}")
    if as_json:
        typer.echo(json.dumps(findings, indent=2))
    raise typer.Exit(0 if all(each["valid"] for each in findings) else 2)


def _flat(diagnostic: Diagnostic) -> dict[str, Any]:
    place = {name: getattr(diagnostic.place, name) for name in ("file", "line", "column", "length")}
    return {"severity": diagnostic.severity, **place, "message": diagnostic.cause, "fix": diagnostic.fix}


def list_() -> None:
    """List the library of specs.

    \b
      apnn list
    """
    from apnn.compiler.language.load import load_file
    from apnn.compiler.language.report import Report

    width = max(map(len, specs.names()))
    for name in specs.names():
        description = load_file(specs.path(name), Report()).option("description", "")
        typer.echo(f"{name:<{width}}  {printable(description)}")


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Writes NAME.yaml. A library name copies that spec.")],
    start: Annotated[
        str | None, typer.Option("--from", metavar="SPEC", help=f"The spec to start from. [default: {FIRST_SPEC}]")
    ] = None,
    set: Set = None,
) -> None:
    """Start a spec of your own from one in the library.

    Beside it goes apnn.schema.json, by which an editor completes and checks it.

    \b
      apnn new transport_periodic
      apnn new my_gas --from bgk_wave --set Kn=1
    """
    from apnn.compiler.language import dump_document, read_model

    out = Path(name if name.endswith((".yaml", ".yml")) else f"{name}.yaml")
    if out.exists() or out.is_symlink():
        raise InputError(f"{out} exists. Choose another name")
    model = read_model(start or (out.stem if out.stem in specs.names() else FIRST_SPEC), set or ())
    tables = {out.parent / table: path.read_bytes() for table, path in model.files.items()}
    for path, content in tables.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"the spec comes with the table {path}, and another file has that name. Move that file")
    text = re.sub(r"\n(?!description)(?=\w+:)", "\n\n", dump_document({**model.document, "name": out.stem}))
    text = f"# yaml-language-server: $schema={SCHEMA_FILE}\n{text}"
    for path, content in {out: text.encode(), out.with_name(SCHEMA_FILE): _schema_text().encode(), **tables}.items():
        write_file(path, content)
    tell(f"wrote {out}, from {printable(model.name)}. Edit it, then run: apnn solve {out}")


def schema() -> None:
    """Print the JSON Schema of specs, for editors.

    An editor with yaml-language-server finds it by this first line of a spec, which `apnn new` writes:

    \b
      # yaml-language-server: $schema=apnn.schema.json

    \b
      apnn schema > apnn.schema.json
    """
    typer.echo(_schema_text(), nl=False)


def _schema_text() -> str:
    from apnn.compiler.language.schema import editor_schema

    return json.dumps(editor_schema(), indent=2) + "\n"
