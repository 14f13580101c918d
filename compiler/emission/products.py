"""Splits a function of velocity into products over groups of coordinates, so that no whole velocity grid is filled.

    exp(−a vx² − b vy²) expm1(c vx² + d vy²)   →   [exp(−a vx²) expm1(c vx²)] [exp(−b vy²)] + [exp((c − a) vx²)] […]

The coefficients of a product in a product basis are the products of its factors' coefficients. The anisotropic Gaussian
of ES-BGK is of this kind, wherever symmetry removes some of its cross terms.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy
from sympy.codegen.cfunctions import expm1

from apnn.compiler.graph import Coordinate, Expr, Node, coordinates, leaves
from apnn.compiler.separation import is_kinetic, split_product, written_out

Groups = tuple[tuple[Node, ...], ...]


def as_products(factor: Expr, kinetic: Sequence[Node]) -> tuple[Groups, list[tuple[Expr, ...]]] | None:
    """Two or more groups of the `kinetic` coordinates, and products that add up to `factor`, with a factor a group."""
    plain = written_out(factor)
    if not all(isinstance(leaf.op, Coordinate) for leaf in leaves(plain) if is_kinetic(leaf)):
        return None
    parts = sympy.Mul.make_args(plain)
    difference = next((part for part in parts if isinstance(part, expm1)), None)
    steps = [] if difference is None else list(_summands(difference.args[0]))
    exponents = [term for part in parts if isinstance(part, sympy.exp) for term in _summands(part.exp)]
    others = [part for part in parts if part != difference and not isinstance(part, sympy.exp)]
    groups = _groups([*steps, *exponents, *others], kinetic)
    if len(groups) < 2:
        return None

    def shared_out(pieces: Sequence[Expr]) -> list[list[Expr]]:
        """By group; what is free of velocity goes to the first."""
        owners = [next((i for i, group in enumerate(groups) if coordinates(each) & set(group)), 0) for each in pieces]
        return [[each for each, owner in zip(pieces, owners, strict=True) if owner == i] for i in range(len(groups))]

    pairs = zip(shared_out(others), shared_out(exponents), strict=True)
    before = [sympy.Mul(*own) * sympy.exp(sympy.Add(*exponent)) for own, exponent in pairs]
    if difference is None:
        return groups, [tuple(before)]
    # exp(a + b) − 1 = expm1(a) + exp(a) expm1(b), in which nothing cancels.
    changes = [each * expm1(sympy.Add(*step)) for each, step in zip(before, shared_out(steps), strict=True)]
    after = [each + change for each, change in zip(before, changes, strict=True)]
    return groups, [(*after[:i], change, *before[i + 1 :]) for i, change in enumerate(changes) if change != 0]


def _summands(expr: Expr) -> Iterator[Expr]:
    """Terms that add up to `expr`, multiplied out only as far as parts the velocity coordinates."""
    varying, scale = split_product(expr, is_kinetic)
    if varying.is_Add and sum(map(is_kinetic, coordinates(expr))) > 1:
        yield from (scale * inner for term in varying.args for inner in _summands(term))
    else:
        yield expr


def _groups(pieces: Sequence[Expr], kinetic: Sequence[Node]) -> Groups:
    """The finest partition of the coordinates in which each piece depends on one group."""
    groups = [{each} for each in kinetic]
    for own in map(coordinates, pieces):
        joined = set[Node]().union(*(group for group in groups if group & own))
        groups = [group for group in groups if not group & own] + [joined] * bool(joined)
    ordered = (tuple(each for each in kinetic if each in group) for group in groups)
    return tuple(sorted(ordered, key=lambda group: kinetic.index(group[0])))
