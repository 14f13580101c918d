"""A document as HTML. Its formulas are MathML, which browsers set by themselves, with no script and no download."""

from __future__ import annotations

from html import escape, unescape
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element

from apnn.compiler.documents.blocks import Block, Code, Display, Heading, Inline, Items, Line, Math, Paragraph
from apnn.compiler.documents.render import broken

_TALL = ("mfrac", "mtable")
_BEFORE_SIGN = ("(", "[", "=", ",")


def block_html(block: Block) -> str:
    """Headings are of the third level, under those of the page."""
    match block:
        case Heading():
            return f"<h3>{escape(block.text)}</h3>"
        case Paragraph():
            return f"<p>{_line(block.parts)}</p>"
        case Display():
            rows = (_mathml(rf"\displaystyle {row}") for formula in block.rows for row in broken(formula))
            return f'<div class="display">{"".join(f"<div>{row}</div>" for row in rows)}</div>'
        case Items():
            return f"<ul>{''.join(f'<li>{_line(line)}</li>' for line in block.lines)}</ul>"


def _line(line: Line) -> str:
    return "".join(map(_inline, line))


def _inline(part: Inline) -> str:
    match part:
        case Math():
            return _mathml(part.latex)
        case Code():
            return f"<code>{escape(part.text)}</code>"
    return escape(part)


def _mathml(latex: str) -> str:
    """The library's own `convert` would let a `<` in text through as markup."""
    root = convert_to_element(latex)
    for element in root.iter():
        element.text = element.text and unescape(element.text)
    for element in root.iter():
        _space_as_tex_does(element)
    return tostring(root, encoding="unicode", short_empty_elements=False)


def _space_as_tex_does(row: Element) -> None:
    """Browsers pad stretched brackets, the names of functions and every minus sign."""
    tall = any(each.tag in _TALL or each.text in ("∫", "∑") for each in row.iter())
    for before, element in zip([None, *row], row, strict=False):
        if element.tag != "mo" or not element.text:
            continue
        if element.get("fence") and not tall:
            element.set("stretchy", "false")
        elif element.text == "∂" or element.text.isalpha():
            element.attrib |= {"lspace": "0", "rspace": "0"}
        elif element.text == "−" and before is not None and before.text in _BEFORE_SIGN:
            element.set("form", "prefix")
