"""Prints the pointwise algebra of an expression as Python that works on tensors and on plain floats."""

from __future__ import annotations

from collections.abc import Callable

import sympy
from sympy.printing.precedence import PRECEDENCE, precedence
from sympy.printing.str import StrPrinter

from apnn.compiler.graph import Expr, Node

_TORCH = {"Abs": "abs", "ceiling": "ceil"}
_MATH = {"Abs": "fabs", "ceiling": "ceil"}
_TEMPLATES = {  # for tensors, and for floats
    "gamma": ("gamma({0})", "math.gamma({0})"),
    "polygamma": ("torch.special.polygamma({0}, {1})", "float(torch.special.polygamma({0}, torch.tensor({1})))"),
    "sign": ("torch.sign({0})", "(math.copysign(1, {0}) if {0} else 0.0)"),
    "Heaviside": ("((torch.sign({0}) + 1)/2)", "((math.copysign(1, {0}) + 1)/2 if {0} else 0.5)"),
    "Mod": ("(({0}) % ({1}))", "(({0}) % ({1}))"),
    "cot": ("(1/torch.tan({0}))", "(1/math.tan({0}))"),
    "coth": ("(1/torch.tanh({0}))", "(1/math.tanh({0}))"),
}
LARGEST_PLAIN_INTEGER = 10**9  # torch cannot take an integer beyond 64 bits


class TorchPrinter(StrPrinter):
    """`special` gives the text of nodes and of shared subexpressions, or None. `is_tensor` tells tensors from floats."""

    def __init__(self, special: Callable[[Expr], str | None], is_tensor: Callable[[Expr], bool]) -> None:
        super().__init__({"order": "none"})
        self._special = special
        self._is_tensor = is_tensor

    def _print(self, expr: Expr, **options: object) -> str:
        text = self._special(expr) if isinstance(expr, sympy.Basic) else None
        return self.spell(expr) if text is None else text

    def spell(self, expr: Expr) -> str:
        """The text of `expr` itself, even if it is shared."""
        return str(super()._print(expr))

    def parenthesize(self, item: Expr, level: int, strict: bool = False) -> str:
        text = self._print(item)
        loose = precedence(item) < level or (not strict and precedence(item) == level)
        plain = text.replace(".", "").replace("_", "").isalnum()
        return f"({text})" if loose and not plain else text

    def _print_Add(self, expr: Expr, order: str | None = None) -> str:
        terms = sorted(expr.args, key=lambda term: term.as_coeff_Mul()[0].is_negative is True)
        texts = [self._print(term) for term in terms]
        return texts[0] + "".join(f" - {text[1:]}" if text[0] == "-" else f" + {text}" for text in texts[1:])

    def _print_Mul(self, expr: Expr) -> str:
        number, rest = expr.as_coeff_Mul()
        # Floats first, so that they are multiplied out before a tensor is touched.
        factors = sorted(sympy.Mul.make_args(rest), key=self._is_tensor)
        below = [1 / f for f in factors if f.is_Pow and f.exp.is_Number and f.exp < 0 and self._special(f) is None]
        above = [f for f in factors if 1 / f not in below]
        size = abs(number)
        if size.is_Rational and size.p == 1 and 1 < size.q < LARGEST_PLAIN_INTEGER:
            size, below = sympy.S.One, [sympy.Integer(size.q), *below]
        top = [self._number(size)] * (size != 1 or not above) + [self._factor(f) for f in above]
        bottom = "*".join(map(self._factor, below))
        text = "*".join(top) + (f"/({bottom})" if len(below) > 1 else f"/{bottom}" if below else "")
        return f"-{text}" if number < 0 else text

    def _factor(self, expr: Expr) -> str:
        return self.parenthesize(expr, PRECEDENCE["Mul"])

    def _print_Pow(self, expr: Expr, rational: bool = False) -> str:
        base, exponent = expr.args
        if exponent.is_Number and exponent < 0:
            return f"1/{self._factor(base**-exponent)}"
        if exponent == sympy.S.Half:
            return self._call("sqrt", expr, base)
        return f"{self.parenthesize(base, PRECEDENCE['Pow'])}**{self.parenthesize(exponent, PRECEDENCE['Pow'])}"

    def _number(self, number: Expr) -> str:
        if number.is_Integer and abs(number) < LARGEST_PLAIN_INTEGER:
            return str(number.p)
        decimal = repr(float(number))
        small = number.is_Rational and max(abs(number.p), number.q) < 1000
        return f"{number.p}/{number.q}" if small and sympy.Rational(decimal) != number else decimal

    _print_Integer = _print_Rational = _print_Float = _number

    def _print_Pi(self, expr: Expr) -> str:
        return "math.pi"

    def _print_Exp1(self, expr: Expr) -> str:
        return "math.e"

    def _print_Infinity(self, expr: Expr) -> str:
        return "math.inf"

    def _print_NegativeInfinity(self, expr: Expr) -> str:
        return "-math.inf"

    def _call(self, name: str, whole: Expr, *arguments: Expr) -> str:
        tensor = self._is_tensor(whole)
        if name in _TEMPLATES:
            return _TEMPLATES[name][not tensor].format(*map(self._print, arguments))
        if not tensor:
            return f"math.{_MATH.get(name, name)}({', '.join(map(self._print, arguments))})"
        return f"torch.{_TORCH.get(name, name)}({', '.join(self._as_tensor(each, whole) for each in arguments)})"

    def _as_tensor(self, expr: Expr, beside: Expr) -> str:
        """`expr` as a tensor, with the type and the device of a tensor in `beside`."""
        if self._is_tensor(expr):
            return self._print(expr)
        like = min((each for each in beside.atoms(Node) if self._is_tensor(each)), key=str)
        return f"torch.full_like({self._print(like)}, {self._print(expr)})"

    def _print_Function(self, expr: Expr) -> str:
        return self._call(type(expr).__name__, expr, *expr.args)

    _print_Heaviside = _print_Function

    def _extreme(self, expr: Expr) -> str:
        name, bound = ("max", "min") if isinstance(expr, sympy.Max) else ("min", "max")
        first, *others = sorted(expr.args, key=lambda each: not self._is_tensor(each))
        if not self._is_tensor(first):
            return f"{name}({', '.join(map(self._print, expr.args))})"
        text = self._print(first)
        for other in others:
            text = f"torch.clamp({text}, {bound}={self._print(other)})"
        return text

    _print_Max = _print_Min = _extreme

    def _print_Piecewise(self, expr: Expr) -> str:
        *pieces, (last, _) = expr.args
        text = self._as_tensor(last, expr) if self._is_tensor(expr) else self._print(last)
        for value, condition in reversed(pieces):
            if self._is_tensor(condition):
                text = f"torch.where({self._print(condition)}, {self._print(value)}, {text})"
            else:
                chosen = self._as_tensor(value, expr) if self._is_tensor(expr) else self._print(value)
                text = f"({chosen} if {self._print(condition)} else {text})"
        return text

    def _print_Relational(self, expr: Expr) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _print_And(self, expr: Expr) -> str:
        return " & ".join(f"({self._print(each)})" for each in expr.args)

    def _print_Or(self, expr: Expr) -> str:
        return " | ".join(f"({self._print(each)})" for each in expr.args)

    def _print_Not(self, expr: Expr) -> str:
        return f"{'~' if self._is_tensor(expr) else 'not '}({self._print(expr.args[0])})"

    def _print_ITE(self, expr: Expr) -> str:
        return self._print(expr.to_nnf(simplify=False))
