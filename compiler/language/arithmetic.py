"""Exact scalar arithmetic that stays within the limits: SymPy is never handed something it could hang on."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache

import sympy

from apnn.compiler import graph
from apnn.compiler.graph import Expr, Named, Node
from apnn.compiler.language import limits
from apnn.compiler.language.report import Fault

_LARGEST_EXACT_ROOT = 100  # SymPy takes roots of integers by factoring, and raises the factors to this order
_TOO_LARGE = "this number is too large or too small for floating point", "rescale the problem"
_NOT_REAL = "this is not a real number", "check the signs under roots, powers and logarithms"
_UNDEFINED = "this has no finite value", "look for a division by zero, or a function outside its domain"
NOT_COMPARABLE = "only real numbers can be compared", "check the signs under roots and logarithms"
TOO_DEEP = (
    f"with definitions written out, this is nested more than {limits.EXPANDED_DEPTH} levels deep",
    "shorten the chain of definitions",
)


def literal(text: str) -> Expr:
    mantissa = text.lower().partition("e")[0]
    if not mantissa.strip("0."):
        return sympy.S.Zero
    if len(text) > 400 or not 0 < float(text) < math.inf:
        raise Fault(*_TOO_LARGE)
    return sympy.Rational(*Fraction(text).as_integer_ratio())


@lru_cache(maxsize=graph.CACHE_SIZE)
def _extent(expr: sympy.Basic) -> tuple[int, int]:
    """The size and the depth of `expr` with definitions written out. A power counts as repeated products."""
    if expr.is_Rational and _bits(expr) > limits.NUMBER_BITS:
        raise Fault("this number has too many digits", "rescale the problem, or round the numbers in it")
    if expr in (sympy.nan, sympy.zoo, sympy.I) or isinstance(expr, sympy.AccumBounds):
        raise Fault(*(_NOT_REAL if expr is sympy.I else _UNDEFINED))
    parts = [_extent(part) for part in (graph.operands(expr.op) if isinstance(expr, Node) else expr.args)]
    size = sum(size for size, _ in parts)
    if expr.is_Pow and expr.exp.is_Number and expr.exp.is_finite:
        size = parts[0][0] * max(1, int(abs(expr.exp)))
    return 1 + size, 1 + max((depth for _, depth in parts), default=0)


def _bits(number: sympy.Rational) -> int:
    return max(int(number.p).bit_length(), int(number.q).bit_length())


class Arithmetic:
    """Knows the fixed parameters' values, so that it can judge expressions in which they stay symbolic."""

    def __init__(self) -> None:
        self.constants: dict[Node, Expr] = {}
        self._estimates: dict[Expr, Expr | None] = {}

    def estimate(self, expr: Expr) -> float | None:
        """The value of `expr`, or None if it is not made of numbers and fixed parameters alone."""
        value = self._estimate(expr)
        return None if value is None else float(value)

    def _estimate(self, expr: Expr) -> Expr | None:
        if expr not in self._estimates:
            self._estimates[expr] = self._compute(expr)
        return self._estimates[expr]

    def _compute(self, expr: Expr) -> Expr | None:
        if isinstance(expr, Node):
            inner = expr.op.operand if isinstance(expr.op, Named) else self.constants.get(expr)
            return None if inner is None else self._estimate(inner)
        if not isinstance(expr, sympy.Expr):
            return None
        if not expr.args:
            return _real(expr)
        values = [self._estimate(argument) for argument in expr.args]
        if None not in values:
            return _apply_to_numbers(expr.func, values)
        if any(value is not None and value.is_infinite for value in values):
            raise Fault("this is infinite", "`inf` serves only as a bound")
        return None

    def exact(self, expr: Expr) -> Expr:
        """A constant `expr` with the parameters' values put in."""
        if isinstance(expr, Node):
            return self.exact(expr.op.operand) if isinstance(expr.op, Named) else self.constants[expr]
        arguments = [self.exact(argument) for argument in expr.args]
        if arguments == list(expr.args):
            return expr
        return self.checked(self.power(*arguments) if expr.is_Pow else self.apply(expr.func, *arguments))

    def checked(self, expr: Expr) -> Expr:
        size, depth = _extent(expr)
        if size > limits.EXPANDED_SIZE:
            cause = f"with definitions and powers written out, this has more than {limits.EXPANDED_SIZE} parts"
            raise Fault(cause, "simplify it; look for definitions that each use the one before several times")
        if depth > limits.EXPANDED_DEPTH:
            raise Fault(*TOO_DEEP)
        self._estimate(expr)
        return expr

    def power(self, base: Expr, exponent: Expr) -> Expr:
        base_value, exponent_value = self._estimate(base), self._estimate(exponent)
        if exponent_value is not None:
            if abs(exponent_value) > limits.EXPONENT:
                raise Fault(f"the exponent is larger than {limits.EXPONENT}", "rescale the problem, or use exp(…)")
            if base_value is not None and base_value.is_zero and exponent_value < 0:
                raise Fault("this divides by zero", "check the numbers and the parameters in the divisor")
        factor, rest = base.as_coeff_Mul()
        if _is_costly_exponent(exponent):
            exponent = sympy.Float(exponent, 17)
        elif exponent_value is None and abs(factor) != 1:  # 2^(x + 1e9)*2^(-x) must not be worked out exactly
            base = sympy.Float(factor, 17) * rest
        if base_value is not None and base_value < 0 and exponent.is_Number and not exponent.is_Integer:
            raise Fault(*_NOT_REAL)
        return sympy.Pow(base, exponent)

    def apply(self, function: Callable[..., Expr], *arguments: Expr) -> Expr:
        """`function(*arguments)`, tried in floating point first, where no number can grow without bound."""
        values = [self._estimate(argument) for argument in arguments]
        if None not in values:
            _apply_to_numbers(function, values)
        if function is sympy.exp and arguments[0].has(sympy.log):
            return sympy.exp(_without_hidden_powers(arguments[0]))
        try:
            return function(*arguments)
        except (ArithmeticError, AttributeError, TypeError):  # SymPy's ways to say that it cannot order two numbers
            raise Fault("this cannot be worked out to any precision", "rescale the problem") from None


def _apply_to_numbers(function: Callable[..., Expr], values: list[Expr | None]) -> Expr:
    largest = max(abs(value) for value in values if value is not None)
    if (function is sympy.gamma and largest > 170) or (function is sympy.Pow and abs(values[1] or 0) > 1e9):
        raise Fault(*_TOO_LARGE)
    if function in (sympy.exp, sympy.erfc) and largest.is_finite and largest > 1e9:
        raise Fault(*_TOO_LARGE)
    try:
        return _real(function(*values))
    except (ZeroDivisionError, ValueError):
        raise Fault(*_UNDEFINED) from None


def _real(number: Expr) -> Expr:
    value = number.evalf(30)
    if not value.is_Number or value is sympy.nan:
        raise Fault(*(_NOT_REAL if value.has(sympy.I) else _UNDEFINED))
    if value.is_finite and math.isinf(float(value)):
        raise Fault(*_TOO_LARGE)
    return value


def _is_costly_exponent(number: Expr) -> bool:
    return bool(number.is_Rational and (abs(number) > limits.EXPONENT or number.q > _LARGEST_EXACT_ROOT))


def _without_hidden_powers(argument: Expr) -> Expr:
    """SymPy turns exp(n*log(a)) into a^n, so a costly n goes over to floating point."""
    splits = {product: product.as_coeff_Mul() for product in argument.atoms(sympy.Mul)}
    return argument.xreplace(
        {
            product: sympy.Float(factor, 17) * rest
            for product, (factor, rest) in splits.items()
            if _is_costly_exponent(factor) and rest.has(sympy.log)
        }
    )


def replaced(expr: Expr, values: Mapping[Node, Expr]) -> Expr:
    """`expr` with nodes replaced. A definition that this changes no longer deserves its name, and is written out."""
    untouched = set(graph.descendants(expr))

    def rule(each: Node) -> Expr:
        return each.op.operand if isinstance(each.op, Named) and each not in untouched else values.get(each, each)

    try:
        return graph.rewriter(rule)(expr)
    except (ArithmeticError, TypeError, ValueError):  # SymPy's ways to refuse, say, log(0) < 1 or mod(1, 0)
        raise Fault(*_UNDEFINED) from None
