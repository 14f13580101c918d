"""Initial data whose steps widen as their fronts spread, which leaves the network a smooth correction.

where(x < 0, a, b)   →   s a + (1 − s) b,   with s = (1 + tanh(−x/spread))/2
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import sympy

from apnn.compiler.analysis.fronts import INEQUALITIES, JUMPS, LEVEL_POINTS, STEPS, Front
from apnn.compiler.analysis.numeric import Evaluator
from apnn.compiler.analysis.probe import coefficients, sample_points
from apnn.compiler.errors import refusal
from apnn.compiler.graph import Expr, Node, map_operands
from apnn.compiler.model import Model


def widened(model: Model, expr: Expr, fronts: Sequence[Front]) -> Expr:
    """At the initial time the data are unchanged, but that a jump is as wide as its front."""
    moved = {level: later for front in fronts if front.moves for level, later in front.levels.items()}

    def share(condition: Expr) -> Expr:
        """How far a condition holds, between 0 and 1."""
        if isinstance(condition, INEQUALITIES) and (level := condition.gts - condition.lts) in moved:
            return (1 + sympy.tanh(moved[level])) / 2
        if isinstance(condition, sympy.And):
            return sympy.Mul(*map(share, condition.args))
        if isinstance(condition, sympy.Or | sympy.Not):
            misses = sympy.Mul(*(1 - share(part) for part in condition.args))
            return misses if isinstance(condition, sympy.Not) else 1 - misses
        return sympy.Piecewise((1, condition), (0, True))

    def widen(part: Expr) -> Expr:
        if isinstance(part, Node):
            return map_operands(part, widen)
        if isinstance(part, sympy.Piecewise):
            (chosen, condition), *others = part.args
            if others and any(each.gts - each.lts in moved for each in condition.atoms(*INEQUALITIES)):
                inside, otherwise = share(condition), sympy.Piecewise(*others)
                _require_values(model, [chosen, otherwise])
                return inside * widen(chosen) + (1 - inside) * widen(otherwise)
            return sympy.Piecewise(*((widen(value), each) for value, each in part.args))
        if isinstance(part, (*STEPS, *JUMPS, sympy.exp)) and (level := part.args[0]) in moved:
            if isinstance(part, JUMPS):
                step = sympy.tanh(moved[level])
                return step if isinstance(part, sympy.sign) else (1 + step) / 2
            return part.func(moved[level])
        return part.func(*map(widen, part.args)) if part.args else part

    return widen(expr) if moved else expr


def _require_values(model: Model, branches: Sequence[Expr]) -> None:
    evaluate = Evaluator(sample_points(model, LEVEL_POINTS))
    if not all(np.isfinite(evaluate(each)).all() for each in coefficients(branches)):
        cause = (
            "a step of the initial data is smoothed by blending its branches, and one has no value on the other side"
        )
        fix = "give each branch a value everywhere, as in where(x > 0, sqrt(abs(x)), 0)"
        raise refusal(model.place("initial"), cause, fix)
