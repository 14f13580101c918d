"""The spec's own expressions as mathematics, term for term as the user wrote them."""

from __future__ import annotations

import math

import sympy

from apnn.compiler.documents.symbols import number, symbol, text
from apnn.compiler.language.parse import Syntax, parse
from apnn.compiler.model import Model

_RELATIONS = {"<=": r"\le", ">=": r"\ge", "!=": r"\ne", "==": "=", "−": "-", "and": r"\land", "or": r"\lor"}
_OPERATORS = {"grad": r"\nabla_x", "div": r"\nabla_x \cdot", "grad_v": r"\nabla_v", "div_v": r"\nabla_v \cdot"}
_ENCLOSING = {  # of the arguments as they are
    "sqrt": r"\sqrt{{{0}}}",
    "abs": r"\left|{0}\right|",
    "norm": r"\left|{0}\right|",
    "maxwellian": r"\mathcal{{M}}\left({0}, {1}, {2}\right)",
    "linearized_boltzmann": r"\mathcal{{L}}_{{{1}}}\left({0}\right)",
    "at": r"\left[{0}\right]_{{{1} = {2}}}",
}
_PRODUCTS = {"dot": r"\cdot", "cross": r"\times", "outer": r"\otimes"}
_SIMPLE = ("name", "number", "group", "vector")


class Written:
    def __init__(self, model: Model) -> None:
        self._coordinates = {each.label for each in (*model.kinetic_coordinates, *(i.coordinate for i in model.extent))}
        self._measure = sympy.latex(model.velocity.measure)
        self._internal = model.internal
        self._defined = {key.partition("(")[0].strip() for key in model.document.get("definitions", {})}

    def __call__(self, value: object) -> str:
        """A value of the spec: the text of an expression, a number, or a list of them."""
        if isinstance(value, list | tuple):
            return rf"\left({', '.join(map(self, value))}\right)"
        return number(value) if isinstance(value, int | float) else self._tree(parse(str(value)))

    def _tree(self, tree: Syntax) -> str:
        children = tree.children
        match tree.kind:
            case "number":
                return number(value) if math.isfinite(value := float(tree.words[0])) else tree.words[0]
            case "string":
                return rf"\text{{{text(tree.words[0][1:-1])}}}"
            case "name":
                return symbol(tree.words[0])
            case "group" | "vector":
                return rf"\left({', '.join(map(self._tree, children))}\right)"
            case "index":
                return f"{{{self._operand(children[0])}}}_{{{', '.join(map(self._tree, children[1:]))}}}"
            case "power" if children[0].kind == "name" and children[0].name == "cos_theta":
                return rf"\cos^{{{self._bare(children[1])}}}\theta"
            case "power":
                return f"{{{self._operand(children[0])}}}^{{{self._bare(children[1])}}}"
            case "signed":
                return _RELATIONS.get(tree.words[0], tree.words[0]) + self._factor(children[0])
            case "negation":
                return rf"\lnot {self._operand(children[0])}"
            case "product":
                return self._product(tree)
            case "call":
                return self._call(tree)
        joined = self._tree(children[0])
        for sign, child in zip(tree.words, children[1:], strict=True):
            joined += f" {_RELATIONS.get(sign, sign)} {self._tree(child)}"
        return joined

    def _bare(self, tree: Syntax) -> str:
        return self._tree(tree.children[0] if tree.kind == "group" else tree)

    def _operand(self, tree: Syntax) -> str:
        closed = tree.kind == "call" and tree.name in ("norm", "abs") and tree.name not in self._defined
        plain = tree.kind in _SIMPLE and not (tree.kind == "number" and "^" in self._tree(tree))
        return self._tree(tree) if plain or closed or tree.kind == "index" else rf"\left({self._tree(tree)}\right)"

    def _factor(self, tree: Syntax) -> str:
        return self._operand(tree) if tree.kind in ("sum", "signed") else self._tree(tree)

    def _product(self, tree: Syntax) -> str:
        signed = list(zip(("*", *tree.words), tree.children, strict=True))
        above, below = ([child for sign, child in signed if sign == wanted] for wanted in "*/")
        if not below:
            return self._juxtaposed(above)
        top, bottom = (self._bare(each[0]) if len(each) == 1 else self._juxtaposed(each) for each in (above, below))
        if sum(child.end - child.start for child in above) > 60:  # a long numerator could not be broken
            return rf"\frac{{1}}{{{bottom}}}\, {self._juxtaposed(above, first=False)}"
        return rf"\frac{{{top}}}{{{bottom}}}"

    def _juxtaposed(self, factors: list[Syntax], first: bool = True) -> str:
        joined = ""
        for index, child in enumerate(factors):
            own = self._tree(child) if first and not index else self._factor(child)
            if child.kind == "call" and child.name in ("dot", "cross", "outer", "sum") and index + 1 < len(factors):
                own = rf"\left({own}\right)"
            joined += own if not index else rf" \cdot {own}" if own.lstrip("{")[0].isdigit() else rf"\, {own}"
        return joined

    def _call(self, tree: Syntax) -> str:
        name, children = tree.name, tree.children
        arguments = [self._tree(child) for child in children]
        if name in self._defined:
            return rf"{symbol(tree.words[0])}\left({', '.join(arguments)}\right)"
        if name in _OPERATORS or (name.startswith("d") and name[1:] in self._coordinates):
            operator = _OPERATORS.get(name) or rf"\partial_{{{symbol(name[1:])}}}"
            nested = children[0].kind == "call" and arguments[0].startswith((r"\partial", r"\nabla"))
            return f"{operator} {arguments[0] if nested else self._operand(children[0])}"
        if name in _ENCLOSING:
            return _ENCLOSING[name].format(*arguments)
        if name in _PRODUCTS:
            return f" {_PRODUCTS[name]} ".join(map(self._factor, children))
        if name == "sum":
            return rf"\sum_{{{arguments[1]} = {arguments[2]}}}^{{{arguments[3]}}} {self._factor(children[0])}"
        if name == "average" and (arguments[1:] or self._internal):  # whose measure is not that of the velocity
            over = f"_{{{', '.join(arguments[1:])}}}" if arguments[1:] else ""
            return rf"\operatorname{{average}}{over}\left({arguments[0]}\right)"
        if name in ("integral", "average"):
            primed = "'" * _holds_prime(children[0])
            measure = r"\,".join(rf"\mathrm{{d}}{each}" for each in arguments[1:] or [f"v{primed}"])
            mean = rf"\frac{{1}}{{{self._measure}}} " * (name == "average")
            return rf"{mean}\int {self._factor(children[0])} \,{measure}"
        operator = r"\Gamma" if name == "gamma_function" else rf"\operatorname{{{text(name)}}}"
        return rf"{operator}\left({', '.join(arguments)}\right)"


def _holds_prime(tree: Syntax) -> bool:
    return (tree.kind == "name" and tree.primed) or any(map(_holds_prime, tree.children))
