"""Symmetries in the velocity coordinates that carry no transport, which shrink the basis."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import Probe, relative_size
from apnn.compiler.graph import Expr, Node, Unknown

SYMMETRY_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Symmetry:
    """The solution is even in each of `even`, and depends on the `isotropic` pair through their norm alone."""

    even: tuple[Node, ...] = ()
    isotropic: tuple[Node, ...] = ()


def find_symmetry(
    probe: Probe, stated: Sequence[tuple[Expr, Mapping[Node, float]]], conditions: Sequence[Expr]
) -> Symmetry:
    """The symmetries that the `stated` equations, data and outputs, each with the face that it holds on, all keep.

    The `conditions` choose among the solutions, so they must not tell a state from its mirror image either.
    """
    model = probe.model
    order = list(probe.nodes)

    def on_grid(symmetric: Sequence[Node]) -> list[Array]:
        functions = partial(probe.generic, symmetric=symmetric)
        inside = probe.evaluator(functions)
        found = (
            (Evaluator({**probe.values, **face}, probe.weights, functions) if face else inside)(expr)
            for expr, face in stated
        )
        return [values.reshape(-1, *probe.shape) for values in found if values.shape[1] > 1]

    def is_even(v: Node) -> bool:
        kept = all(_agree(values, np.flip(values, 1 + order.index(v)), values) for values in on_grid([v]))
        return kept and _are_invariant(probe, conditions, {v: -v})

    def is_isotropic(pair: Sequence[Node]) -> bool:
        middle = probe.shape[order.index(pair[0])] // 2
        planes = [np.moveaxis(values, [1 + order.index(v) for v in pair], [0, 1]) for values in on_grid(pair)]
        kept = all(
            _agree(plane, plane.swapaxes(0, 1), plane)
            and _agree(plane[middle + 3, middle + 4], plane[middle + 5, middle], plane)
            for plane in planes
        )
        return kept and _are_invariant(probe, conditions, {pair[0]: pair[1], pair[1]: pair[0]})

    centered = [
        v for v in model.velocity.components if model.bounds(v) == (-math.inf, math.inf) and probe.scales[v].center == 0
    ]
    even = tuple(filter(is_even, centered))
    pair = even[-2:]
    alike = len(pair) == 2 and probe.scales[pair[0]] == probe.scales[pair[1]]
    return Symmetry(even, pair if alike and is_isotropic(pair) else ())


def _are_invariant(probe: Probe, exprs: Sequence[Expr], mirror: Mapping[Node, Expr]) -> bool:
    """Whether `exprs` are the same for generic unknowns when the velocity is seen in a `mirror`."""
    plain = probe.evaluator()

    def functions(op: Unknown) -> Array:
        images = [mirror.get(along, along).as_coeff_Mul() for along in op.derivatives]
        turned = replace(op, derivatives=tuple(sorted((along for _, along in images), key=lambda each: each.label)))
        return math.prod(int(sign) for sign, _ in images) * probe.generic(turned)

    mirrored = Evaluator({**probe.values, **{v: plain(image) for v, image in mirror.items()}}, probe.weights, functions)
    return all(_agree(plain(each), mirrored(each), plain(each)) for each in exprs)


def _agree(values: Array, others: Array, whole: Array) -> bool:
    return relative_size(values - others, whole) < SYMMETRY_TOLERANCE
