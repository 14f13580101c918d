"""Stage 4: the text of an expression becomes a syntax tree. Nothing is evaluated."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from apnn.compiler.language import limits
from apnn.compiler.language.report import Fault

KEYWORDS = ("and", "or", "not")
_NAME = re.compile(r"[^\W\d¹²³⁰-⁹¼-¾][^\W¹²³⁰-⁹¼-¾]*")
_OPERAND_STARTS = ("NAME", "NUMBER", "LPAR")
_CLOSING = {"(": ")", "[": "]"}
_CHARACTER_FIXES = {
    "|": "write abs(x) or norm(v); between conditions, write `or`",
    "&": "between conditions, write `and`",
    "%": "write mod(a, b), and a percentage as a fraction",
    ".": "write dot(a, b) for a product, u[0] for an entry, and sin(x) without a prefix such as `np.`",
    "!": "write gamma_function(n + 1) for a factorial, or `not` before a condition",
    "·×⋅∗@": "write `*`, dot(a, b) or cross(a, b)",
    "¹²³⁰⁴⁵⁶⁷⁸⁹": "write a power with `^`, as in v^2",
    "'′’": "one prime may follow a name, as in f'; a derivative is dx(f)",
    "{}": "group with round brackets",
    "\\$": "write plain text, not LaTeX",
    "∂∇": "write dt(f), dx(f), grad(f) or div(u)",
    "∫": "write integral(…)",
    "√": "write sqrt(…)",
    "∞": "write inf",
    "≤≥≠": "write `<=`, `>=` or `!=`",
    "–—": "this is a dash; type the minus sign `-`",
    '"“”': 'put a file name between straight quotes, as in table("file.csv", x)',
    ";": "separate arguments with commas, and give several equations as a list",
}
# What only looks like a missing `*`. A null character stands where the parser stopped.
_NOTATIONS = (
    (re.compile(r"\0(if|else)\b"), "there is no `if` or `else`", "write where(condition, a, b)"),
    (re.compile(r"\0d[tvxyz]\w?\s*\)"), "an integral takes no differential", "write integral(f), or integral(f, x)"),
    (re.compile(r"\d\0[dD][-+]?\d"), "a number's exponent is written with `e`", "write, say, 1e-3"),
    (re.compile(r"\bd[tvxyz]\w?\s+\0"), "a derivative takes brackets", "write, say, dt(f)"),
    (re.compile(r"(sin|cos|tan)h?\^\d\0\("), "a function's power follows its argument", "write, say, sin(x)^2"),
)


@dataclass(frozen=True)
class Syntax:
    """`kind` is a rule of the grammar; `words` are its own tokens: a name, a number or the operators."""

    kind: str
    words: tuple[str, ...]
    children: tuple[Syntax, ...]
    start: int
    end: int
    depth: int

    @property
    def name(self) -> str:
        """The name of a `name` or a `call`, without its prime."""
        return self.words[0].rstrip("'′")

    @property
    def primed(self) -> bool:
        return self.name != self.words[0]


class SyntaxFault(Fault):
    def __init__(self, start: int, end: int, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.start = start
        self.end = end


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and text not in KEYWORDS


def parse(text: str) -> Syntax:
    if len(text) > limits.EXPRESSION_LENGTH:
        cause = f"the expression is longer than {limits.EXPRESSION_LENGTH} characters"
        raise SyntaxFault(0, 1, cause, "move parts of it into `definitions`")
    try:
        tree = _parser().parse(text)
    except UnexpectedCharacters as error:
        fix = next((fix for signs, fix in _CHARACTER_FIXES.items() if error.char in signs), "remove it")
        start = error.pos_in_stream or 0
        raise SyntaxFault(start, start + 1, f"`{error.char}` has no meaning here", fix) from None
    except UnexpectedToken as error:
        raise _explain(text, error.token) from None
    assert isinstance(tree, Syntax)
    return tree


def _span(part: Token | Syntax) -> tuple[int, int]:
    return (part.start, part.end) if isinstance(part, Syntax) else (part.start_pos or 0, part.end_pos or 0)


class _Build(Transformer[Token, Syntax]):
    """Runs as the parser reduces each rule, so that deep nesting needs no recursion."""

    def __getattr__(self, rule: str) -> object:
        if not rule.islower() or rule.startswith("_"):
            raise AttributeError(rule)
        return lambda parts: self._syntax(str(rule), parts)

    @staticmethod
    def _syntax(kind: str, parts: list[Token | Syntax]) -> Syntax:
        children = tuple(part for part in parts if isinstance(part, Syntax))
        words = tuple(str(part) for part in parts if isinstance(part, Token))
        start, end = _span(parts[0])[0], _span(parts[-1])[1]
        depth = 1 + max((child.depth for child in children), default=0)
        if depth > limits.EXPRESSION_DEPTH:
            cause = f"the expression is nested more than {limits.EXPRESSION_DEPTH} levels deep"
            raise SyntaxFault(start, end, cause, "move inner parts into `definitions`")
        return Syntax(kind, words, children, start, end, depth)


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", keep_all_tokens=True, transformer=_Build())


def _explain(text: str, token: Token) -> SyntaxFault:
    at_end = token.type == "$END"
    start, end = (len(text.rstrip()),) * 2 if at_end else _span(token)
    before = list(_parser().lex(text[:start]))
    opened: list[Token] = []
    for each in before:
        if each in _CLOSING:
            opened.append(each)
        elif each in _CLOSING.values():
            opened.pop()
    if not before:
        cause = "the expression is empty" if at_end else f"an expression cannot start with `{token}`"
        return SyntaxFault(start, end, cause, "start with a number, a name or a bracket")
    last = before[-1]
    if last.type not in ("NAME", "NUMBER", "STRING", "RPAR", "RSQB"):
        return SyntaxFault(*_span(last), f"a value is missing after `{last}`", f"add the value, or remove `{last}`")
    if token.type == "NUMBER" and last.type == "NUMBER":
        return SyntaxFault(start, end, "two numbers stand side by side", "write one number, or put `*` between them")
    for pattern, cause, fix in _NOTATIONS:
        if token.type in _OPERAND_STARTS and pattern.search(f"{text[max(start - 20, 0) : start]}\0{text[start:]}"):
            return SyntaxFault(start, end, cause, fix)
    if token.type in _OPERAND_STARTS:
        fix = f"write `{last}*{token}`; a function takes brackets, as in sin(x)"
        return SyntaxFault(start, end, f"a `*` is missing between `{last}` and `{token}`", fix)
    if opened and (at_end or token in (")", "]", "=")):
        fix = f"add the `{_CLOSING[opened[-1]]}`" + ("; to compare, write `==`" if token == "=" else "")
        return SyntaxFault(*_span(opened[-1]), f"this `{opened[-1]}` is not closed", fix)
    if token in (")", "]"):
        return SyntaxFault(start, end, f"this `{token}` closes nothing", "remove it, or add the opening bracket")
    if token == ",":
        return SyntaxFault(start, end, "a comma has no meaning here", "write a decimal as 0.5, and a vector as [a, b]")
    if token == "=":
        return SyntaxFault(start, end, "an equation has only one `=`", "give several equations as a list")
    return SyntaxFault(start, end, f"`{token}` cannot follow `{last}`", "put an operator between them")
