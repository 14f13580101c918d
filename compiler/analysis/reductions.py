"""Integrals over time or space and `at(…)` in a form that the probe can evaluate, and the density that they fix."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from apnn.compiler.analysis.numeric import Array
from apnn.compiler.analysis.probe import TOLERANCE, Probe
from apnn.compiler.decimals import exact, rounded
from apnn.compiler.graph import Axis, Expr, Integral, Node, Trace, Unknown, axis_of, find, leaves, rewriter
from apnn.compiler.model import Model

DETUNING = 1e-5


def pointwise(model: Model, expr: Expr) -> Expr:
    """`expr`, in normal form, as it reads for a uniform state: each reduction is a multiple of its operand.

    The multiples are a little detuned, so that the values at two places do not cancel.
    """
    counter = itertools.count(1)

    def stand_in(each: Node) -> Expr:
        op = each.op
        if isinstance(op, Integral) and axis_of(op.over[0]) in (Axis.TIME, Axis.SPACE):
            measure = math.prod(np.ptp(model.bounds(along)) for along in op.over)
        elif isinstance(op, Trace):
            measure = 1.0
        else:
            return each
        return exact(measure * (1 + DETUNING * math.sqrt(next(counter)))) * op.operand

    return rewriter(stand_in)(expr)


def fixed_density(probe: Probe, conditions: Sequence[Sequence[Expr]]) -> float:
    """The largest density that a condition on a mass asks for; 0 if there is none. Each is its two sides."""

    def at_density(density: float, expr: Expr) -> Array:
        def functions(op: Unknown) -> Array:
            values = probe.generic(op)
            is_distribution = values.shape[1] > 1 and not op.derivatives
            return density * values / probe.integrate(values) if is_distribution else values

        return probe.evaluator(functions)(expr)

    found = 0.0
    for left, right in conditions:
        moments = [each for each in leaves(left - right) if find(Unknown, each)]
        amount, held = (left - right).as_independent(*moments, as_Add=True)
        once, twice = at_density(1.0, held), at_density(2.0, held)
        # Only a mass is proportional to the density and the same for every shape.
        if once.all() and np.allclose(twice, 2 * once.flat[0], rtol=TOLERANCE, atol=0):
            found = max(found, rounded(float((-probe(amount) / once).mean()), 3))
    return found
