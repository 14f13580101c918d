"""Derivatives. The first index of a gradient is the direction, and a divergence sums over the first index."""

from __future__ import annotations

from functools import lru_cache

import sympy

from apnn.compiler import graph
from apnn.compiler.graph import Derivative, Expr, Node, Unknown, node
from apnn.compiler.language import limits, shapes
from apnn.compiler.language.calls import Builtin, Call
from apnn.compiler.language.report import Fault
from apnn.compiler.language.scope import Frame
from apnn.compiler.language.values import Value, as_tuple, describe, entrywise, scalars


def derivative_by_name(call: Call) -> Value:
    """`dt(f)`, `dx1(h)`; `dv(f)` serves for the only velocity coordinate, whatever its name."""
    frame = call.scope.frame
    by_label = {"v": frame.velocity[0]} | {each.label: each for each in frame.coordinates}
    return _differentiate(frame, call.value(0), by_label[call.tree.name[1:]])


def derivative_orders(along: Node, *exprs: Expr) -> dict[Node, int]:
    """For each unknown in `exprs`, the highest order to which it is differentiated along one coordinate."""
    orders: dict[Node, dict[Node, int]] = {}

    def highest(*parts: Expr) -> dict[Node, int]:
        found = [pair for part in parts for leaf in graph.leaves(part) for pair in orders[leaf].items()]
        return dict(sorted(found, key=lambda pair: pair[1]))

    for each in (each for expr in exprs for each in graph.descendants(expr)):
        step = isinstance(each.op, Derivative) and each.op.along == along
        inner = {each: 0} if isinstance(each.op, Unknown) else highest(*graph.operands(each.op))
        orders[each] = {unknown: order + step for unknown, order in inner.items()}
    return highest(*exprs)


@lru_cache(maxsize=graph.CACHE_SIZE)
def _order(expr: Expr) -> int:
    """The most derivatives that stand inside one another."""
    if not isinstance(expr, Node):
        return max(map(_order, graph.leaves(expr)), default=0)
    return max(map(_order, graph.operands(expr.op)), default=0) + isinstance(expr.op, Derivative)


def _differentiate(frame: Frame, value: Value, along: Node) -> Value:
    if frame.kind == "discrete" and along in frame.velocity:
        raise Fault("discrete velocities have no derivative", "give the velocity a range, or `real`")
    if max(map(_order, scalars(value))) >= limits.DERIVATIVE_ORDER:
        cause = f"with definitions written out, this is a derivative of order above {limits.DERIVATIVE_ORDER}"
        raise Fault(cause, "work it out by hand, or make an inner derivative an unknown with its own equation")
    return entrywise(
        lambda entry: node(Derivative(entry, along)) if along in graph.coordinates(entry) else sympy.S.Zero, value
    )


def _space(call: Call) -> tuple[Node, ...]:
    if not call.scope.frame.space:
        raise Fault(f"`{call.tree.name}` acts in space, and there is none", "add `space` under `domain`")
    return call.scope.frame.space


def _gradient(call: Call, over: tuple[Node, ...]) -> Value:
    frame, value = call.scope.frame, call.value(0)
    parts = tuple(_differentiate(frame, value, along) for along in over)
    return parts[0] if len(over) == len(frame.velocity) == 1 else parts


def _divergence(call: Call, over: tuple[Node, ...]) -> Value:
    frame, value = call.scope.frame, call.value(0)
    parts = as_tuple(shapes.lifted(frame, value, len(over)))
    if len(parts) < len(over) or len(parts) not in (len(over), len(frame.velocity)):
        fix = f"give it one entry for each of {', '.join(each.label for each in over)}"
        raise Fault(f"`{call.tree.name}` takes a vector of {len(over)}, and this is {describe(value)}", fix)
    return shapes.add(frame, [_differentiate(frame, part, along) for part, along in zip(parts, over, strict=False)])


BUILTINS = (
    Builtin("grad(expr)", lambda call: _gradient(call, _space(call))),
    Builtin("div(vector)", lambda call: _divergence(call, _space(call))),
    Builtin("grad_v(expr)", lambda call: _gradient(call, call.scope.frame.velocity)),
    Builtin("div_v(vector)", lambda call: _divergence(call, call.scope.frame.velocity)),
)
