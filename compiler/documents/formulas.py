"""Derived expressions as mathematics, with the user's names where the spec defines them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

import sympy
from sympy import S
from sympy.printing.latex import LatexPrinter

from apnn.compiler.documents.symbols import number, symbol
from apnn.compiler.emission.arrange import in_reading_order, naming_moments, signed_powers, width
from apnn.compiler.graph import (
    COS_THETA,
    Axis,
    Boltzmann,
    EdgeFlux,
    Expr,
    Gaussian,
    Integral,
    Named,
    Node,
    Primed,
    Table,
    Trace,
    Unknown,
    axes,
    find,
)
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_static


class Formulas(LatexPrinter):
    """Call it with an expression in normal form."""

    def __init__(self, model: Model) -> None:
        super().__init__({"order": "none"})
        self.model = model
        self._named = naming_moments(model)
        normalise = Normaliser(model)
        fixed = {name: value for name, value in model.definitions.items() if axes(value) == {Axis.VELOCITY}}
        self._aliases = {normalise(value): symbol(name) for name, value in fixed.items() if is_static(value)}
        self._aliases = {value: name for value, name in self._aliases.items() if value not in model.kinetic_coordinates}

    def __call__(self, expr: Expr) -> str:
        return str(self._print(self._named(S(expr))))

    def operand(self, expr: Expr) -> str:
        """In brackets if it is a sum or has a sign."""
        text = self(expr)
        return rf"\left({text}\right)" if self._is_sum(S(expr)) or text.startswith("-") else text

    def total(self, terms: Iterable[str]) -> str:
        """The sum of terms that are already set."""
        return " + ".join(term for term in terms if term != "0").replace("+ -", "- ") or "0"

    def divergence(self, fluxes: Mapping[Node, Expr]) -> str:
        terms = []
        for along, flux in fluxes.items():
            sign, size = ("-", -flux) if flux.could_extract_minus_sign() else ("", flux)
            inside = self(size) if size.is_Atom else rf"\left({self(size)}\right)"
            terms.append(rf"{sign}\partial_{{{symbol(along.label)}}} {inside}")
        return self.total(terms)

    def _print(self, expr: Expr, **options: object) -> str:
        if isinstance(expr, sympy.Basic) and expr in self._aliases:
            return self._aliases[expr]
        return str(super()._print(expr, **options))

    def _print_Rational(self, expr: Expr) -> str:
        return str(super()._print_Rational(expr)) if expr.q < 100 and abs(expr.p) < 10**6 else number(float(expr))

    def _with_speed(self, expr: Expr) -> list[Expr]:
        """The terms of a sum, with the squares of all the components of velocity as one."""
        squares = [v**2 for v in self.model.velocity.components]
        terms = list(expr.args)
        for term in expr.args if len(squares) > 1 else ():
            group = [term / squares[0] * square for square in squares]
            if squares[0] in sympy.Mul.make_args(term) and all(each in terms for each in group):
                terms = [term / squares[0] * sympy.Symbol("|v|") ** 2, *(each for each in terms if each not in group)]
        return terms

    def _is_sum(self, expr: Expr) -> bool:
        return bool(expr.is_Add) and expr not in self._aliases and len(self._with_speed(expr)) > 1

    def _print_Add(self, expr: Expr, order: str | None = None) -> str:
        return self.total(map(self._print, in_reading_order(self._with_speed(expr))))

    def _print_Mul(self, expr: Expr) -> str:
        sign, powers = signed_powers(expr)
        above: list[str] = []
        below: list[str] = []
        after: list[str] = []
        for base, exponent in sorted(powers, key=lambda power: _factor_order(power[0])):
            if base.is_Rational and exponent == 1 and base.q < 100:
                above += [str(base.p)] * (base.p != 1)
                below += [str(base.q)] * (base.q != 1)
            elif exponent < 0:
                below.append(self._power(base, -exponent))
            else:
                (after if base.is_Add or isinstance(base, sympy.exp) else above).append(self._power(base, exponent))
        above.sort(key=lambda text: text.startswith(r"\partial"))  # or it would seem to act on what follows
        top, bottom = r"\, ".join(above), r"\, ".join(below)
        front = rf"\frac{{{top or 1}}}{{{bottom}}}" if below else top
        return sign + r"\, ".join(filter(None, [front, *after]))

    def _power(self, base: Expr, exponent: Expr) -> str:
        text = self._print(base)
        if exponent == S.Half:
            return rf"\sqrt{{{text}}}"
        if exponent == 1:
            return rf"\left({text}\right)" if self._is_sum(base) or text.startswith((r"\int", "-")) else text
        if base == COS_THETA:
            return rf"\cos^{{{self._print(exponent)}}}\theta"
        if text == "{|v|}^{2}":
            return self._power(sympy.Symbol("|v|"), 2 * exponent)
        simple = (base.is_Symbol and " " not in text) or (base.is_Integer and base > 0) or base == sympy.pi
        shown = f"{exponent.p}/{exponent.q}" if exponent.is_Rational and exponent.q > 1 else self._print(exponent)
        return f"{{{text}}}^{{{shown}}}" if simple else rf"\left({text}\right)^{{{shown}}}"

    def _print_Pow(self, expr: Expr) -> str:
        base, exponent = expr.args
        if exponent.is_Number and exponent < 0:
            return rf"\frac{{1}}{{{self._power(base, -exponent)}}}"
        return self._power(base, exponent)

    def _print_exp(self, expr: Expr, exp: str | None = None) -> str:
        return rf"\exp\left({self._print(expr.args[0])}\right)"

    def _print_Node(self, target: Node) -> str:
        match op := target.op:
            case Unknown():
                orders = Counter(symbol(along.label) for along in op.derivatives)
                partials = (rf"\partial_{{{c}}}{f'^{{{n}}}' * (n > 1)} " for c, n in orders.items())
                return "".join(partials) + symbol(op.label)
            case Named():
                return self._definition(op)
            case Integral() if self.model.is_marginal(op):
                measure = "".join(rf"\,\mathrm{{d}}{symbol(each.label)}" for each in op.over)
                return rf"\int {self._power(op.operand, S.One)} {measure}"
            case Integral():
                primed = "'" * op.is_kernel
                return rf"\int {self._power(op.operand, S.One)} \,\mathrm{{d}}v{primed}"
            case Primed():
                return rf"{self._power(op.operand, S.One)}(v')"
            case Trace():
                return (
                    rf"\left[{self._print(op.operand)}\right]_{{{self._print(op.along)} \to {self._print(op.value)}}}"
                )
            case Gaussian():
                return self._maxwellian(op)
            case Boltzmann():
                return rf"\mathcal{{L}}_{{{self._print(op.kernel)}}}\left({self._print(op.operand)}\right)"
            case EdgeFlux():
                ends = rf"\left(\delta_{{\min}} - \delta_{{\max}}\right)({symbol(op.along.label)})"
                return rf"{ends}\, {self._power(op.operand, S.One)}"
            case Table():
                primes = "'" * op.order
                return rf"\operatorname{{table}}{primes}\left({self._print(op.operand)}\right)"
        return symbol(target.label)

    def _definition(self, op: Named) -> str:
        """By name if the user defined it, or it is a derivative of such a one; and else written out."""
        stem, partials = op.label, ""
        while stem not in self.model.definitions and stem not in self.model.document.get("parameters", {}):
            stem, _, along = stem.rpartition("_")
            if not stem or along not in [each.coordinate.label for each in self.model.extent]:
                return self._power(op.operand, S.One)
            partials += rf"\partial_{{{symbol(along)}}} "
        return partials + symbol(stem)

    def _maxwellian(self, op: Gaussian) -> str:
        entries = ", ".join(map(self._print, op.mean))
        mean = "0" if not any(op.mean) else entries if len(op.mean) == 1 else f"({entries})"
        partials = "".join(rf"\partial_{{u_{{{axis}}}}} " * order for axis, order in enumerate(op.mean_orders))
        partials += r"\partial_T " * op.temperature_order
        return rf"{partials}\mathcal{{M}}\left(1, {mean}, {self._print(op.temperature)}\right)"


def _factor_order(base: Expr) -> tuple[int, bool, int, str]:
    """Numbers, parameters, coefficients, unknowns and last their derivatives."""
    unknowns = find(Unknown, base).values()
    rank = 0 if base.is_Rational else 1 if base.is_number else 2 if not unknowns else 3
    return rank, any(op.derivatives for op in unknowns), width(base), str(getattr(base, "label", "")).lower()
