"""One document, as Markdown with dollar mathematics and as LaTeX that needs only amsmath, amssymb and geometry."""

from __future__ import annotations

import re
from collections.abc import Iterator

from apnn.compiler.documents import symbols
from apnn.compiler.documents.blocks import Block, Code, Display, Document, Heading, Inline, Items, Line, Math, Paragraph

ROW_WIDTH = 78  # in visible signs
LATEX_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[margin=25mm]{geometry}
\usepackage{amsmath,amssymb}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\setlength{\emergencystretch}{3em}"""
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.", re.DOTALL)
_INVISIBLE = re.compile(r"\\(left|right|bigl|bigr|mathrm|mathcal|operatorname|text|frac|,)|[{}_^ ]")
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]$|~#!]|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]|:(?=//)")


def markdown(document: Document) -> str:
    return "\n\n".join([f"# {_markdown_inline(document.title)}", *map(_markdown_block, document.blocks)]) + "\n"


def _markdown_block(block: Block) -> str:
    match block:
        case Heading():
            return f"## {_markdown_inline(block.text)}"
        case Paragraph():
            return _markdown_line(block.parts)
        case Display():
            return f"$$\n\\begin{{aligned}}\n{_rows(block)}\n\\end{{aligned}}\n$$"
        case Items():
            return "\n".join(f"- {_markdown_line(line)}" for line in block.lines)


def _markdown_line(line: Line) -> str:
    return "".join(map(_markdown_inline, line)).strip()


def _markdown_inline(part: Inline) -> str:
    match part:
        case Math():
            return f"${part.latex.strip()}$"
        case Code():
            return f"`{part.text}`"
    escaped = _MARKDOWN_SIGNS.sub(lambda sign: f"\\{sign[0]}", re.sub(r"\s+", " ", part))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex(document: Document) -> str:
    title = rf"\begin{{center}}\LARGE {symbols.text(document.title)}\end{{center}}"
    body = "".join(map(_latex_block, document.blocks))
    return f"{LATEX_PREAMBLE}\n\n\\begin{{document}}\n\n{title}{body}\n\n\\end{{document}}\n"


def _latex_block(block: Block) -> str:
    """With what goes before it: a display belongs to the paragraph that leads to it."""
    match block:
        case Heading():
            return f"\n\n\\section{{{symbols.text(block.text)}}}"
        case Paragraph():
            return f"\n\n{_latex_line(block.parts)}"
        case Display():
            return f"\n\\begin{{align*}}\n{_rows(block)}\n\\end{{align*}}"
        case Items():
            items = "".join(f"\\item {_latex_line(line)}\n" for line in block.lines)
            return f"\n\\begin{{itemize}}\\setlength{{\\itemsep}}{{0pt}}\n{items}\\end{{itemize}}"


def _latex_line(line: Line) -> str:
    return "".join(map(_latex_inline, line))


def _latex_inline(part: Inline) -> str:
    match part:
        case Math():
            return f"${part.latex}$"
        case Code():
            return rf"\texttt{{{symbols.text(part.text)}}}"
    return " " * part[:1].isspace() + symbols.text(part) + " " * part[-1:].isspace()


def _rows(display: Display) -> str:
    return " \\\\\n".join(f"&{row}" for formula in display.rows for row in broken(formula))


def broken(formula: str) -> Iterator[str]:
    """The rows of a formula, cut before signs outside all braces. Brackets that stretch cannot span rows."""
    if _length(formula) <= ROW_WIDTH:
        yield formula
        return
    pieces: list[list[str]] = [[]]
    depth = 0
    for token in _TOKEN.findall(formula):
        depth += (token in ("{", r"\begin")) - (token in ("}", r"\end"))
        if depth == 0 and token in "+-=" and pieces[-1] and pieces[-1][-1].endswith(" "):
            pieces.append([])
        pieces[-1].append({r"\left": r"\bigl", r"\right": r"\bigr"}.get(token, token) if depth == 0 else token)
    row, *others = map("".join, pieces)
    for piece in others:
        if _length(row + piece) > ROW_WIDTH:
            yield row
            row = r"\qquad "
        row += piece
    yield row


def _length(formula: str) -> int:
    visible = _TOKEN.findall(_INVISIBLE.sub("", formula))
    return len(visible) + sum(token in "+-=" for token in visible)
