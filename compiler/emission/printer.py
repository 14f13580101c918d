"""Prints the pointwise algebra of an expression as Python that works on tensors and on plain floats."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import sympy
from sympy.printing.str import StrPrinter

from apnn.compiler.emission.arrange import WIDE, in_reading_order, signed_powers, width
from apnn.compiler.emission.text import is_atom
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
    """`special` gives the text of nodes and of shared subexpressions, and None for all else."""

    def __init__(self, special: Callable[[Expr], str | None]) -> None:
        super().__init__({"order": "none"})
        self._special = special

    def code(self, expr: Expr) -> str:
        return self._print(expr)

    def _print(self, expr: Expr, **options: object) -> str:
        text = self._special(expr) if isinstance(expr, sympy.Basic) else None
        return self.spell(expr) if text is None else text

    def spell(self, expr: Expr) -> str:
        """The text of `expr` itself, even if it is shared."""
        return str(super()._print(expr))

    def _operand(self, expr: Expr) -> str:
        """The text of a factor, a base or an exponent, in brackets unless it is a name, a call or a plain number."""
        text = self._print(expr)
        return text if is_atom(text) else f"({text})"

    def _print_Add(self, expr: Expr, order: str | None = None) -> str:
        texts = [self._print(term) for term in in_reading_order(expr.args)]
        return texts[0] + "".join(f" - {text[1:]}" if text[0] == "-" else f" + {text}" for text in texts[1:])

    def _print_Mul(self, expr: Expr) -> str:
        sign, powers = signed_powers(expr)
        powers.sort(key=lambda power: width(power[0]))
        # What is narrow is multiplied out first, so that a wide tensor is touched once.
        narrow = [power for power in powers if width(power[0]) < WIDE]
        wide = powers[len(narrow) :]
        front = self._fraction(narrow)
        if not wide or not narrow or front.startswith("1/"):
            return sign + self._fraction(powers)
        back = self._fraction(wide)
        return sign + front + (back[1:] if back.startswith("1/") else f"*{back}")

    def _fraction(self, powers: Sequence[tuple[Expr, Expr]]) -> str:
        above: list[str] = []
        below: list[str] = []
        for base, exponent in powers:
            if not base.is_Rational or exponent != 1:
                (above if exponent > 0 else below).append(self._power(base, abs(exponent)))
            elif base.p == 1 and base.q < LARGEST_PLAIN_INTEGER:
                below.append(str(base.q))
            else:
                numerator, *denominator = self._number(base).split("/")
                above, below = [*above, numerator], [*below, *denominator]
        top, bottom = "*".join(above) or "1", "*".join(below)
        return f"{top}/({bottom})" if len(below) > 1 else f"{top}/{bottom}" if below else top

    def _power(self, base: Expr, exponent: Expr) -> str:
        """A factor with a positive exponent."""
        if exponent == 1 and not base.is_Pow:
            return self._operand(base)
        return self._print(base if exponent == 1 else sympy.Pow(base, exponent, evaluate=False))

    def _print_Pow(self, expr: Expr, rational: bool = False) -> str:
        base, exponent = expr.args
        if exponent.is_Number and exponent < 0:
            return f"1/{self._power(base, -exponent)}"
        if exponent == sympy.S.Half:
            return self._call("sqrt", expr, base)
        return f"{self._operand(base)}**{self._operand(exponent)}"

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

    def _print_NumberSymbol(self, expr: Expr) -> str:
        return repr(float(expr))

    _print_EulerGamma = _print_Catalan = _print_GoldenRatio = _print_NumberSymbol

    def _print_Infinity(self, expr: Expr) -> str:
        return "math.inf"

    def _print_NegativeInfinity(self, expr: Expr) -> str:
        return "-math.inf"

    def _call(self, name: str, whole: Expr, *arguments: Expr) -> str:
        tensor = width(whole)
        if name in _TEMPLATES:
            return _TEMPLATES[name][not tensor].format(*map(self._print, arguments))
        if not tensor:
            return f"math.{_MATH.get(name, name)}({', '.join(map(self._print, arguments))})"
        return f"torch.{_TORCH.get(name, name)}({', '.join(self._as_tensor(each, whole) for each in arguments)})"

    def _as_tensor(self, expr: Expr, beside: Expr) -> str:
        """`expr` as a tensor, with the type and the device of a tensor in `beside`."""
        if width(expr):
            return self._print(expr)
        like = min((each for each in beside.atoms(Node) if width(each)), key=str)
        return f"torch.full_like({self._print(like)}, {self._print(expr)})"

    def _print_Function(self, expr: Expr) -> str:
        return self._call(type(expr).__name__, expr, *expr.args)

    _print_Heaviside = _print_Function

    def _extreme(self, expr: Expr) -> str:
        name, bound = ("max", "min") if isinstance(expr, sympy.Max) else ("min", "max")
        first, *others = sorted(expr.args, key=lambda each: not width(each))
        if not width(first):
            return f"{name}({', '.join(map(self._print, expr.args))})"
        text = self._print(first)
        for other in others:
            text = f"torch.clamp({text}, {bound}={self._print(other)})"
        return text

    _print_Max = _print_Min = _extreme

    def _print_Piecewise(self, expr: Expr) -> str:
        *pieces, (last, _) = expr.args
        text = self._as_tensor(last, expr) if width(expr) else self._print(last)
        for value, condition in reversed(pieces):
            if width(condition):
                text = f"torch.where({self._print(condition)}, {self._print(value)}, {text})"
            else:
                chosen = self._as_tensor(value, expr) if width(expr) else self._print(value)
                text = f"({chosen} if {self._print(condition)} else {text})"
        return text

    def _print_Relational(self, expr: Expr) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _print_And(self, expr: Expr) -> str:
        return " & ".join(map(self._operand, expr.args))

    def _print_Or(self, expr: Expr) -> str:
        return " | ".join(map(self._operand, expr.args))

    def _print_Not(self, expr: Expr) -> str:
        return f"{'~' if width(expr) else 'not '}{self._operand(expr.args[0])}"

    def _print_ITE(self, expr: Expr) -> str:
        return self._print(expr.to_nnf(simplify=False))
