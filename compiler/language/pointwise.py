"""Functions of scalars, and `where` and `sum`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy

from apnn.compiler.graph import Expr
from apnn.compiler.language import limits, shapes
from apnn.compiler.language.arithmetic import NOT_COMPARABLE
from apnn.compiler.language.calls import Builtin, Call
from apnn.compiler.language.names import is_defined_function, is_derivative
from apnn.compiler.language.parse import Syntax
from apnn.compiler.language.report import Fault
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.values import Value, entrywise, is_scalar, scalars

_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_DIRECT: dict[str, Callable[..., Expr]] = {
    **{f"{name}(x)": getattr(sympy, name) for name in (*_CIRCULAR, "exp", "log", "floor", "sign", "erf", "erfc")},
    **{f"{prefix}{name}(x)": getattr(sympy, f"a{name}") for name in _CIRCULAR for prefix in ("a", "arc")},
    "ln(x)": sympy.log,
    "gamma_function(x)": sympy.gamma,
    "atan2(y, x)": sympy.atan2,
    "arctan2(y, x)": sympy.atan2,
    "log10(x)": lambda x: sympy.log(x) / sympy.log(10),
    "log2(x)": lambda x: sympy.log(x) / sympy.log(2),
    "ceil(x)": lambda x: -sympy.floor(-x),
    "cot(x)": lambda x: sympy.cos(x) / sympy.sin(x),
    "sec(x)": lambda x: 1 / sympy.cos(x),
    "csc(x)": lambda x: 1 / sympy.sin(x),
    "coth(x)": lambda x: 1 / sympy.tanh(x),
    "sech(x)": lambda x: 1 / sympy.cosh(x),
    "csch(x)": lambda x: 1 / sympy.sinh(x),
}


def _direct(usage: str, function: Callable[..., Expr]) -> Builtin:
    return Builtin(usage, lambda call: call.scope.arithmetic.apply(function, *call.scalars()))


def _sqrt(call: Call) -> Value:
    return call.scope.arithmetic.power(call.scalar(0), sympy.S.Half)


def _abs(call: Call) -> Value:
    value = call.value(0)
    if not is_scalar(value):
        raise Fault("`abs` takes a scalar", "write norm(…) for the length of a vector")
    argument = scalars(value)[0]
    # Where SymPy cannot tell that the argument is real, it would bring in complex conjugates.
    return sympy.Abs(argument, evaluate=bool(argument.is_extended_real))


def _mod(call: Call) -> Value:
    dividend, divisor = call.scalars()
    if call.scope.arithmetic.estimate(divisor) == 0:
        raise Fault("this divides by zero", "give `mod` a second argument other than zero")
    # On symbols, SymPy's own evaluation looks for polynomial divisors, at any cost.
    return sympy.Mod(dividend, divisor, evaluate=bool(dividend.is_Number and divisor.is_Number))


def _extreme(function: Callable[..., Expr]) -> Callable[[Call], Value]:
    def apply(call: Call) -> Value:
        arguments = call.scalars()
        call.scope.spend(len(arguments) ** 2)
        try:
            return function(*arguments, evaluate=all(argument.is_Number for argument in arguments))
        except ValueError:
            raise Fault(*NOT_COMPARABLE) from None

    return apply


def _where(call: Call) -> Value:
    condition = call.evaluator.condition(call.arguments[0])
    if condition in (sympy.true, sympy.false):
        return call.value(1 if condition else 2)
    branches = shapes.aligned(call.scope.frame, [call.value(1), call.value(2)], "choose between")
    call.scope.spend(limits.FUNCTION_COST * len(scalars(branches[0])))
    return entrywise(lambda chosen, other: sympy.Piecewise((chosen, condition), (other, True)), *branches)


def _sum(call: Call) -> Value:
    evaluator = call.evaluator
    body, index, *bounds = call.arguments
    first, last = (evaluator.integer(bound, "a limit of `sum`") for bound in bounds)
    if last - first >= limits.SUM_TERMS:
        raise Fault(f"the sum has more than {limits.SUM_TERMS} terms", "shorten it, or tabulate it and use `table`")
    call.scope.afford((last - first + 1) * _least_cost(call.scope, body))
    terms = [
        replace(evaluator, local={**evaluator.local, index.name: sympy.Integer(step)}).value(body)
        for step in range(first, last + 1)
    ]
    return shapes.add(call.scope.frame, terms)


def _least_cost(scope: Scope, tree: Syntax) -> int:
    """The operations that `tree` is sure to take, so that a sum which is too long is refused before any is spent."""
    builtin = tree.kind == "call" and not is_defined_function(scope, tree.name) and not is_derivative(scope, tree.name)
    if builtin and tree.name == "sum":
        body, _, first, last = tree.children
        count = float(last.words[0]) - float(first.words[0]) + 1 if first.kind == last.kind == "number" else 0
        return int(count) * _least_cost(scope, body) if 0 < count <= limits.SUM_TERMS else 0
    children = () if builtin and tree.name in ("where", "table") else tree.children
    return 1 + limits.FUNCTION_COST * builtin + sum(_least_cost(scope, child) for child in children)


BUILTINS = (
    *(_direct(usage, function) for usage, function in _DIRECT.items()),
    Builtin("sqrt(x)", _sqrt),
    Builtin("abs(x)", _abs),
    Builtin("mod(a, b)", _mod),
    Builtin("min(a, b, …)", _extreme(sympy.Min)),
    Builtin("max(a, b, …)", _extreme(sympy.Max)),
    Builtin("where(condition, a, b)", _where),
    Builtin("sum(expr, i, first, last)", _sum),
)
