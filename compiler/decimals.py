"""Floats as short decimals, so that derived numbers read well and do not hang on the last bits of a sum."""

from __future__ import annotations

import sympy

from apnn.compiler.graph import Expr


def rounded(number: float, digits: int) -> float:
    """`number` to so many significant digits."""
    return float(f"{number:.{digits}g}")


def exact(number: float, digits: int | None = None) -> Expr:
    """The decimal that a float stands for, cut to `digits` if they are given."""
    return sympy.Rational(repr(float(number) if digits is None else rounded(number, digits)))
