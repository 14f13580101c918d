"""One HTML page that says what was solved, how, and how well. It loads nothing and runs nothing."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

from apnn.compiler.documents.blocks import Paragraph
from apnn.compiler.documents.web import block_html
from apnn.compiler.errors import InputError
from apnn.runtime.results.compare import compare
from apnn.runtime.results.destination import SPEC, write_file
from apnn.runtime.results.drawing import PANEL_WIDTH, Panel, compose
from apnn.runtime.results.figure import View, choose_panels, overlay_legend
from apnn.runtime.results.markup import labelled_html, table_html, tag
from apnn.runtime.results.record import METHODS, Record
from apnn.runtime.results.solution import Solution

HEADINGS = {
    "profiles": "Profiles",
    "maps": "Maps",
    "velocity": "The distribution function",
    "numbers": "Numbers",
    "readings": "The readings",
    "loss": "The loss",
}
PIXELS_AN_INCH = 88
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white; max-width: 70rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
h1 { margin-bottom: 0 } h2 { border-bottom: 1px solid #ccc; margin-top: 2.5rem } p, ul { max-width: 52rem }
nav a { margin-right: 1.2rem; color: #1a5490 } .note { color: #555 } img { max-width: 100%; display: block }
.verdict { border-left: 5px solid #2a7d46; background: #edf7f0; padding: .7rem 1rem }
.verdict.untrusted { border-color: #b3261e; background: #fcefee }
table { border-collapse: collapse; margin: 1rem 0; display: block; overflow-x: auto } th { white-space: nowrap }
th, td { padding: .25rem 1.4rem .25rem 0; border-bottom: 1px solid #e4e4e4; text-align: left }
math { font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", math; font-size: 1.1em }
.display { margin: .6rem 0 .6rem 2rem; overflow-x: auto } .display > div { padding: .3rem 0 }
pre { background: #f5f5f5; padding: 1rem; overflow-x: auto; font-size: .85rem }
@media print { nav { display: none } img, .display { break-inside: avoid } }
"""


def write_report(solution: Solution, view: View, out: Path) -> None:
    if out.suffix.lower() != ".html":
        raise InputError(f"cannot write {out}: the name of a report ends in .html")
    record, description = solution.record, solution.compiled.model.description
    by_kind, columns = choose_panels(solution, view)
    blocks = (each for each in solution.compiled.derivation.blocks if each != Paragraph((description,)))
    sections = {
        "Verdict": _verdict(solution, view.against),
        "Figures": _figures(by_kind, columns, view.against),
        "Derivation": map(block_html, blocks),
        "Run": [
            labelled_html({label: text for label, text in record.rows().items() if label != "verdict"}),
            "<details><summary>The spec, with every default</summary>",
            f"<pre>{escape(solution.files[SPEC].decode())}</pre></details>",
        ],
    }
    page = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(record.name)}</title><style>{STYLE}</style></head><body>",
        tag("h1", record.name),
        tag("p", f"{description} This is {METHODS[record.method]}.", ' class="note"'),
        "<nav>" + "".join(f'<a href="#{name.lower()}">{name}</a>' for name in sections) + "</nav>",
    ]
    for name, parts in sections.items():
        page += [f'<h2 id="{name.lower()}">{name}</h2>', *parts]
    write_file(out, "\n".join([*page, "</body></html>\n"]).encode())


def _verdict(solution: Solution, against: Solution | Path | None) -> Iterator[str]:
    record = solution.record
    yield tag("p", record.verdict, f' class="verdict{"" if record.trusted else " untrusted"}"')
    if len(errors := _errors(record)) > 1:
        yield table_html(errors)
    if record.inferred:
        rows = [
            [name, _cell(each["value"], ".6g"), _cell(each["standard_error"])] for name, each in record.inferred.items()
        ]
        yield table_html([["parameter", "inferred value", "standard error"], *rows])
    if against is not None:
        other = against.name if isinstance(against, Path) else METHODS[against.record.method]
        yield tag("p", f"The errors against {other}:")
        yield table_html(compare(solution, against).rows())


def _errors(record: Record) -> list[list[str]]:
    kinds = {"estimated relative L² error": record.estimates, "against the exact solution": record.exact_errors}
    kinds = {heading: figures for heading, figures in kinds.items() if figures}
    names = dict.fromkeys(name for figures in kinds.values() for name in figures)
    return [["output", *kinds], *([name, *(_cell(each.get(name)) for each in kinds.values())] for name in names)]


def _cell(figure: float | None, format: str = ".1e") -> str:
    return "–" if figure is None else f"{figure:{format}}"


def _figures(by_kind: Mapping[str, Sequence[Panel]], columns: int, against: Solution | Path | None) -> Iterator[str]:
    if against is not None:
        yield tag("p", f"They are drawn {overlay_legend(against)}.", ' class="note"')
    for kind, panels in by_kind.items():
        image = base64.b64encode(compose(panels, columns).encoded("png")).decode()
        width = round(min(columns, len(panels)) * PANEL_WIDTH * PIXELS_AN_INCH)
        yield f"<h3>{HEADINGS[kind]}</h3>"
        yield f'<img alt="{HEADINGS[kind]}" width="{width}" src="data:image/png;base64,{image}">'
