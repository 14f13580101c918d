"""The spec language: YAML in, a checked `Model` out.

    load      text → a tree of values with their positions       load.py, dialect.py
    merge     `extends` and `--set` → one tree                    merge.py
    schema    the tree's structure is checked                     schema.py
    parse     the text of an expression → syntax                  parse.py, grammar.lark
    evaluate  syntax → the intermediate form                      evaluate.py, and a module per group of functions
    build     the sections → a `Model`                            build.py, and a module per section

A stage reports a fault and goes on where it can, so that one `SpecError` holds them all.
"""

from __future__ import annotations

from collections.abc import Sequence

from apnn.compiler.errors import SpecError
from apnn.compiler.language.build import build_model
from apnn.compiler.language.dialect import dump_document
from apnn.compiler.language.merge import assemble
from apnn.compiler.language.report import Report, Reported
from apnn.compiler.language.schema import check_structure
from apnn.compiler.model import Model, Spec

__all__ = ["dump_document", "read_model"]


def read_model(spec: Spec, settings: Sequence[str] = ()) -> Model:
    """The model of a file, a library spec or a mapping, changed by `settings` such as "Kn=0.1"."""
    report = Report()
    try:
        root = assemble(spec, settings, report)
        check_structure(root, report)
        return build_model(root, report)
    except SpecError as error:
        report.include(error)
    except Reported:
        pass
    raise report.error()
