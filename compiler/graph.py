"""The intermediate form: SymPy expressions whose leaves are typed operator nodes.

SymPy supplies the pointwise algebra on scalars. All else (a coordinate, an unknown, a derivative, an integral, a
collision operator) is a `Node`: a symbol that carries an `Op` record. To SymPy a node is opaque, which keeps its
algebra quick and keeps a user's `E` or `gamma` from meaning anything; the passes look inside through `op`.
The form is free of any basis or resolution, and vectors and matrices are already split into scalars.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from enum import Enum
from functools import lru_cache
from typing import Any, Literal, TypeAlias, TypeVar

import sympy

Expr: TypeAlias = sympy.Expr
CACHE_SIZE = 1 << 15


class Axis(Enum):
    """What a coordinate ranges over."""

    TIME = "time"
    SPACE = "space"
    VELOCITY = "velocity"
    INTERNAL = "internal"
    PRIMED = "primed"  # the integrated copy of a velocity or internal coordinate, inside a kernel
    COLLISION = "collision"  # relative_speed and cos_theta, inside a Boltzmann kernel
    RANDOM = "random"
    PARAMETER = "parameter"  # a parameter that is a network input, or is inferred


@dataclass(frozen=True)
class Op:
    """What a node stands for. A field named `operand` or typed `Expr` is an edge of the graph."""

    def edges(self) -> dict[str, Any]:
        """The fields that passes descend into: expressions, or tuples of them."""
        return {"operand": self.operand} if hasattr(self, "operand") else {}

    def bound(self) -> frozenset[Node]:
        """Coordinates of the operands that the result no longer depends on."""
        return frozenset()

    def free(self) -> frozenset[Node]:
        """Coordinates that the result depends on, whatever the operands do."""
        return frozenset()


@dataclass(frozen=True)
class Coordinate(Op):
    label: str
    axis: Axis


@dataclass(frozen=True)
class Constant(Op):
    """A parameter with a fixed value, which the model holds."""

    label: str


@dataclass(frozen=True)
class Unknown(Op):
    """An unknown function of `arguments`, differentiated along `derivatives` (sorted by name, with repeats)."""

    label: str
    arguments: tuple[Node, ...]
    derivatives: tuple[Node, ...] = ()

    def free(self) -> frozenset[Node]:
        return frozenset(self.arguments)

    def is_differentiated(self, *axes: Axis) -> bool:
        """Whether one of the derivatives is along a coordinate of these kinds."""
        return any(axis_of(along) in axes for along in self.derivatives)


@dataclass(frozen=True)
class Named(Op):
    """One scalar of a definition, kept under the user's name for the reader's sake."""

    label: str
    operand: Expr


@dataclass(frozen=True)
class Derivative(Op):
    operand: Expr
    along: Node


@dataclass(frozen=True)
class Integral(Op):
    """The integral over the whole range of the coordinates `over`, in the domain's own measure."""

    operand: Expr
    over: tuple[Node, ...]

    def bound(self) -> frozenset[Node]:
        return frozenset(self.over)

    @property
    def is_kernel(self) -> bool:
        """Whether it runs over the primed velocity, and so may still be a function of the plain one."""
        return axis_of(self.over[0]) is Axis.PRIMED


@dataclass(frozen=True)
class Primed(Op):
    """`operand` with each coordinate of `plain` replaced by its twin in `primed`."""

    operand: Expr
    plain: tuple[Node, ...]
    primed: tuple[Node, ...]

    def bound(self) -> frozenset[Node]:
        return frozenset(self.plain)

    def free(self) -> frozenset[Node]:
        inside = coordinates(self.operand)
        return frozenset(copy for own, copy in zip(self.plain, self.primed, strict=True) if own in inside)


@dataclass(frozen=True)
class Trace(Op):
    """`operand` with the coordinate `along` fixed at `value`."""

    operand: Expr
    along: Node
    value: Expr

    def edges(self) -> dict[str, Any]:
        return {"operand": self.operand, "value": self.value}

    def bound(self) -> frozenset[Node]:
        return frozenset({self.along}) - coordinates(self.value)

    @property
    def is_reflection(self) -> bool:
        """Whether it reverses one component of the velocity."""
        return axis_of(self.along) is Axis.VELOCITY and self.value == -self.along


@dataclass(frozen=True)
class Table(Op):
    """A tabulated function of `operand`, interpolated linearly; `order` counts its derivatives."""

    operand: Expr
    file: str
    abscissae: tuple[float, ...]
    ordinates: tuple[float, ...]
    order: int = 0


@dataclass(frozen=True)
class Gaussian(Op):
    """The Maxwellian of unit density in `velocity`, or one of its derivatives.

    It is differentiated `mean_orders[j]` times by `mean[j]`, and `temperature_order` times by `temperature`.
    """

    velocity: tuple[Node, ...]
    mean: tuple[Expr, ...]
    temperature: Expr
    mean_orders: tuple[int, ...]
    temperature_order: int = 0

    def edges(self) -> dict[str, Any]:
        return {"mean": self.mean, "temperature": self.temperature}

    def free(self) -> frozenset[Node]:
        return frozenset(self.velocity)

    @property
    def is_plain(self) -> bool:
        return not self.temperature_order and not any(self.mean_orders)


@dataclass(frozen=True)
class Boltzmann(Op):
    """The linearized Boltzmann operator on `operand`. `kernel` may hold `RELATIVE_SPEED` and `COS_THETA`."""

    operand: Expr
    kernel: Expr
    velocity: tuple[Node, ...]

    def edges(self) -> dict[str, Any]:
        return {"operand": self.operand, "kernel": self.kernel}

    def bound(self) -> frozenset[Node]:
        return frozenset({RELATIVE_SPEED, COS_THETA})

    def free(self) -> frozenset[Node]:
        return frozenset(self.velocity)


@dataclass(frozen=True)
class Projection(Op):
    """A part of `operand`, by the collision invariants of the unknown `label`.

    The `macro` part is the vector of its conserved moments; the `micro` part is what is left without them.
    """

    operand: Expr
    label: str
    part: Literal["macro", "micro"]

    def bound(self) -> frozenset[Node]:
        kinetic = (Axis.VELOCITY, Axis.INTERNAL) if self.part == "macro" else ()
        return frozenset(each for each in coordinates(self.operand) if axis_of(each) in kinetic)


@dataclass(frozen=True)
class Resolved(Op):
    """`operand`, a function of `along` with jumps or kinks, as a factor of an integrand that is otherwise smooth.

    The rest of the integrand decays, unless this is `data`, whose moments are taken against plain polynomials.
    """

    operand: Expr
    along: Node
    data: bool = False


@dataclass(frozen=True)
class EdgeFlux(Op):
    """`operand` × (δ(along − lower) − δ(along − upper)). Added to its derivative, it lets none of it past the ends."""

    operand: Expr
    along: Node

    def free(self) -> frozenset[Node]:
        return frozenset({self.along})


@dataclass(frozen=True)
class Unit(Op):
    """A function of the coordinates `over` that the basis holds, and whose integral is 1.

    A marginal is constant along them, which a basis of decaying functions cannot hold; it holds its product with this.
    """

    over: tuple[Node, ...]

    def free(self) -> frozenset[Node]:
        return frozenset(self.over)


@dataclass(frozen=True)
class Frozen(Op):
    """`operand`, held constant in the gradient of the loss."""

    operand: Expr


class Node(sympy.Symbol):
    """A real symbol that stands for `op`. Equal records give equal nodes, in every process."""

    __slots__ = ("op",)
    op: Op

    @property
    def label(self) -> str:
        """The name that a reader knows the node by."""
        return str(getattr(self.op, "label", type(self.op).__name__.lower()))

    def __reduce_ex__(self, protocol: object) -> tuple[Callable[..., Node], tuple[Op, bool]]:
        return node, (self.op, bool(self.is_positive))


def node(op: Op, positive: bool = False) -> Node:
    """The node for `op`. `positive` lets SymPy simplify its powers."""
    label = getattr(op, "label", type(op).__name__.lower())
    assumptions = {"positive": True} if positive else {"real": True}
    made: Node = sympy.Symbol.__xnew__(Node, f"{label}#{_digest(op)}", **assumptions)
    made.op = op
    return made


@lru_cache(maxsize=CACHE_SIZE, typed=True)
def _digest(item: object) -> str:
    """A short name for a structure that, unlike `hash`, is the same in every process."""
    if isinstance(item, Node):
        return str(item.name)
    if isinstance(item, Op):
        parts: Iterable[object] = (getattr(item, field.name) for field in fields(item))
    elif isinstance(item, tuple):
        parts = item
    elif isinstance(item, sympy.Basic) and item.args:
        parts = item.args
    else:
        return repr(item)
    text = f"{type(item).__name__}({','.join(map(_digest, parts))})"
    return hashlib.blake2s(text.encode(), digest_size=8).hexdigest()


RELATIVE_SPEED = node(Coordinate("relative_speed", Axis.COLLISION), positive=True)
COS_THETA = node(Coordinate("cos_theta", Axis.COLLISION))


def twin(coordinate: Node) -> Node:
    """The primed copy of a velocity or internal coordinate, which a kernel integrates over."""
    return node(Coordinate(f"{coordinate.label}'", Axis.PRIMED))


def cell(coordinate: Node) -> Node:
    """The quadrature weights along a velocity or internal coordinate, by which analysis integrates over it alone."""
    return node(Constant(f"d {coordinate.label}"))


def squared_norm(vector: Iterable[Expr]) -> Expr:
    return sympy.Add(*(entry**2 for entry in vector))


def maxwellian(density: Expr, mean: Iterable[Expr], temperature: Expr, velocity: tuple[Node, ...]) -> Expr:
    """ρ (2πT)^(−d/2) exp(−|v − u|²/2T)."""
    return density * node(Gaussian(velocity, tuple(mean), temperature, (0,) * len(velocity)))


def operands(op: Op) -> Iterator[Expr]:
    for edge in op.edges().values():
        yield from edge if isinstance(edge, tuple) else (edge,)


@lru_cache(maxsize=CACHE_SIZE)
def leaves(expr: Expr) -> tuple[Node, ...]:
    """The nodes that stand directly in `expr`, in a fixed order."""
    if isinstance(expr, Node):
        return (expr,)
    return tuple(dict.fromkeys(leaf for argument in expr.args for leaf in leaves(argument)))


@lru_cache(maxsize=CACHE_SIZE)
def descendants(expr: Expr) -> tuple[Node, ...]:
    """Every node under `expr`, each after the nodes that it is made of."""
    found: dict[Node, None] = {}
    for leaf in leaves(expr):
        for operand in operands(leaf.op):
            found.update(dict.fromkeys(descendants(operand)))
        found[leaf] = None
    return tuple(found)


SomeOp = TypeVar("SomeOp", bound=Op)


def find(kind: type[SomeOp], *exprs: Expr) -> dict[Node, SomeOp]:
    """The nodes of one kind anywhere under `exprs`, with their records."""
    return {each: each.op for expr in exprs for each in descendants(expr) if isinstance(each.op, kind)}


def uses(expr: Expr, *unknowns: Node) -> list[Unknown]:
    """The records of `unknowns` and of their derivatives, anywhere under `expr`."""
    labels = {each.label for each in unknowns}
    return [op for op in find(Unknown, expr).values() if op.label in labels]


def record(unknown: Node) -> Unknown:
    assert isinstance(unknown.op, Unknown)
    return unknown.op


@lru_cache(maxsize=CACHE_SIZE)
def coordinates(expr: Expr) -> frozenset[Node]:
    """The coordinates that `expr` depends on."""
    if not isinstance(expr, Node):
        return frozenset().union(*map(coordinates, leaves(expr)))
    if isinstance(expr.op, Coordinate):
        return frozenset({expr})
    inside = frozenset().union(*map(coordinates, operands(expr.op)))
    return (inside - expr.op.bound()) | expr.op.free()


def axis_of(coordinate: Node) -> Axis:
    assert isinstance(coordinate.op, Coordinate)
    return coordinate.op.axis


@lru_cache(maxsize=CACHE_SIZE)
def axes(expr: Expr) -> frozenset[Axis]:
    """The kinds of coordinate that `expr` depends on."""
    return frozenset(map(axis_of, coordinates(expr)))


def map_operands(target: Node, change: Callable[[Expr], Expr]) -> Node:
    """`target` with `change` applied to each of its operands."""
    edges = target.op.edges()
    changed: dict[str, Any] = {
        name: tuple(map(change, edge)) if isinstance(edge, tuple) else change(edge) for name, edge in edges.items()
    }
    return target if changed == edges else node(replace(target.op, **changed), bool(target.is_positive))


def rewriter(rule: Callable[[Node], Expr]) -> Callable[[Expr], Expr]:
    """A function that rebuilds expressions from the bottom up, putting `rule(node)` in place of each node."""
    done: dict[Node, Expr] = {}

    def rewrite(expr: Expr) -> Expr:
        for leaf in leaves(expr):
            if leaf not in done:
                done[leaf] = rule(map_operands(leaf, rewrite))
        return expr.xreplace({leaf: done[leaf] for leaf in leaves(expr) if done[leaf] != leaf})

    return rewrite


def substitute(expr: Expr, values: Mapping[Node, Expr]) -> Expr:
    """`expr` with nodes replaced, at any depth."""
    return rewriter(lambda each: values.get(each, each))(expr)


def inline(expr: Expr) -> Expr:
    """`expr` with every definition written out."""
    return rewriter(lambda each: each.op.operand if isinstance(each.op, Named) else each)(expr)
