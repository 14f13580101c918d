"""Printed code against mpmath, on random expressions in floats, pointwise tensors and functions of velocity."""

import math
import random

import mpmath
import pytest
import sympy
import torch

from apnn.compiler.emission.arrange import gathered
from apnn.compiler.emission.printer import TorchPrinter
from apnn.compiler.emission.text import wrap
from apnn.compiler.graph import Axis, Constant, Coordinate, Node, node
from apnn.runtime.equations import gamma

A, X, V = node(Constant("a")), node(Coordinate("x", Axis.SPACE)), node(Coordinate("v", Axis.VELOCITY))
POINT = {"a": 0.7310, "x": -0.4173, "v": 1.2937}
R = sympy.Rational
LEAVES = [A, X, V, A, X, V, R(1, 3), R(-7, 2), R(3, 1000), R(2), R(-1), sympy.pi, sympy.E, (2 * sympy.pi) ** R(-3, 4)]
FORMS = [
    lambda p, q: p + q,
    lambda p, q: p - q,
    lambda p, q: p * q,
    lambda p, q: -p * q,
    lambda p, q: p / (q**2 + 1),
    lambda p, q: A * p - A * q / 3,
    lambda p, q: p * (X + 2) ** -2 / V,
    lambda p, q: (1 + p**2) ** sympy.sin(q),
    lambda p, q: (2 + sympy.cos(p)) ** R(-3, 2) * sympy.sqrt(1 + q**2),
    lambda p, q: sympy.exp(-(p**2)) * sympy.tanh(q),
    lambda p, q: sympy.log(1 + p**2) - sympy.erf(q),
    lambda p, q: sympy.Abs(p, evaluate=False) * sympy.sign(q, evaluate=False),
    lambda p, q: sympy.Max(p, q, evaluate=False) - sympy.Min(p, R(1, 7), evaluate=False),
    lambda p, q: sympy.atan2(p + X, 1 + q**2),
    lambda p, q: sympy.Mod(p, R(37, 41), evaluate=False) * sympy.floor(q + R(1, 11)),
    lambda p, q: sympy.gamma(sympy.sin(p) / 3 - R(1, 2)),
    lambda p, q: sympy.Piecewise((p, (X < 0) & ~(A > 1)), (q, True)),
    lambda p, q: sympy.Piecewise((p, (A + 1 > 2) | (V - 1 < X)), (2, A < 0), (q, True)),
    lambda p, q: sympy.Piecewise((1, A < 1), (q, True)) * p,
]


def expression(generator, depth):
    if not depth:
        return generator.choice(LEAVES)
    return generator.choice(FORMS)(expression(generator, depth - 1), expression(generator, generator.randrange(depth)))


@pytest.mark.parametrize("seed", range(120))
def test_code_has_the_value_that_mpmath_gives(seed):
    expr = expression(random.Random(seed), 3)
    symbols = {each: sympy.Symbol(each.label, real=True) for each in (A, X, V)}
    with mpmath.workdps(40):
        truth = float(
            sympy.lambdify(list(symbols.values()), expr.xreplace(symbols), "mpmath")(*map(mpmath.mpf, POINT.values()))
        )
    code = TorchPrinter(lambda each: each.label if isinstance(each, Node) else None).code(gathered(expr))
    scope = POINT | {name: torch.tensor([POINT[name]], dtype=torch.float64) for name in "xv"}
    scope |= {"math": math, "torch": torch, "gamma": gamma}
    # A long name on the left forces line breaks, which must not change the meaning.
    name = "result" * 14
    exec("\n".join(wrap(f"{name} = ", code, 0)), scope)
    assert getattr(scope[name], "dtype", torch.float64) == torch.float64
    assert float(scope[name]) == pytest.approx(truth, rel=1e-10, abs=1e-12)
