"""Symmetries in the velocity coordinates that carry no transport, which shrink the basis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from apnn.compiler.analysis.numeric import Array
from apnn.compiler.analysis.probe import Probe, relative_size
from apnn.compiler.graph import Expr, Node

SYMMETRY_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Symmetry:
    """The solution is even in each of `even`, and depends on the `isotropic` pair through their norm alone."""

    even: tuple[Node, ...] = ()
    isotropic: tuple[Node, ...] = ()


def find_symmetry(probe: Probe, exprs: Sequence[Expr]) -> Symmetry:
    """The symmetries that the equations and data `exprs` all keep."""
    model = probe.model
    order = list(probe.nodes)

    def on_grid(symmetric: Sequence[Node]) -> list[Array]:
        evaluate = probe.evaluator(partial(probe.generic, symmetric=symmetric))
        return [values.reshape(-1, *probe.shape) for values in map(evaluate, exprs) if values.shape[1] > 1]

    def is_even(v: Node) -> bool:
        return all(_agree(values, np.flip(values, 1 + order.index(v)), values) for values in on_grid([v]))

    def is_isotropic(pair: Sequence[Node]) -> bool:
        middle = probe.shape[order.index(pair[0])] // 2
        planes = [np.moveaxis(values, [1 + order.index(v) for v in pair], [0, 1]) for values in on_grid(pair)]
        return all(
            _agree(plane, plane.swapaxes(0, 1), plane)
            and _agree(plane[middle + 3, middle + 4], plane[middle + 5, middle], plane)
            for plane in planes
        )

    centered = [
        v for v in model.velocity.components if model.bounds(v) == (-math.inf, math.inf) and probe.scales[v].center == 0
    ]
    even = tuple(filter(is_even, centered))
    pair = even[-2:]
    alike = len(pair) == 2 and probe.scales[pair[0]] == probe.scales[pair[1]]
    return Symmetry(even, pair if alike and is_isotropic(pair) else ())


def _agree(values: Array, others: Array, whole: Array) -> bool:
    return relative_size(values - others, whole) < SYMMETRY_TOLERANCE
