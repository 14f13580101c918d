"""The normal form that analysis and derivation work on.

Derivatives rest on unknowns. Definitions that vary with velocity are written out. Integrals and collision
operators hold only what varies with their own coordinates, and are done by hand where they are elementary:

    average((1 + v v'/2) f')   →   ∫f/2 + v ∫v f/4
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import sympy
from sympy import S

from apnn.compiler.calculus import differentiate, named
from apnn.compiler.decimals import exact
from apnn.compiler.graph import (
    Axis,
    Boltzmann,
    Coordinate,
    Derivative,
    EdgeFlux,
    Expr,
    Gaussian,
    Integral,
    Named,
    Node,
    Primed,
    Table,
    Trace,
    Unknown,
    axes,
    axis_of,
    coordinates,
    descendants,
    find,
    leaves,
    node,
    rewriter,
    substitute,
)
from apnn.compiler.model import Model
from apnn.compiler.moments import closed_form
from apnn.compiler.separation import (
    KINETIC,
    POINTWISE,
    Terms,
    collect,
    expand_over,
    is_kinetic,
    is_static,
    join,
    separate,
    written_out,
)

KERNEL_INTERPOLATION_NODES = 10


class Normaliser:
    """Brings expressions of one model to the normal form.

    `known_moment` may give the integral of a separated factor that has no closed form, such as the vanishing
    moments of a remainder. `tidy` is applied to the value of each definition that is kept.
    """

    def __init__(
        self,
        model: Model,
        known_moment: Callable[[Expr], Expr | None] = lambda factor: None,
        tidy: Callable[[Expr], Expr] = lambda value: value,
    ) -> None:
        self.model = model
        self.velocity = model.velocity.components
        self.kinetic = model.kinetic_coordinates
        self._known_moment = known_moment
        self._tidy = tidy
        self._rewrite = rewriter(self._rule)

    def __call__(self, expr: Expr) -> Expr:
        return self._rewrite(expr)

    def integrate(self, expr: Expr) -> Expr:
        """The integral over velocity of an expression in normal form."""
        terms = separate(expr, self.velocity)
        return sympy.Add(*(coefficient * self._moment(factor) for factor, coefficient in terms.items()))

    def _moment(self, factor: Expr) -> Expr:
        lengths = [each.length for each in self.model.internal]
        plain = Axis.INTERNAL not in axes(factor) and all(map(math.isfinite, lengths))
        if plain and (value := closed_form(factor, self.model.velocity)) is not None:
            return value * sympy.Mul(*map(exact, lengths))
        value = self._known_moment(factor)
        return node(Integral(factor, self.kinetic)) if value is None else value

    def _rule(self, target: Node) -> Expr:
        op = target.op
        match op:
            case Named():
                return op.operand if self._hides_structure(op.operand) else named(op.label, self._tidy(op.operand))
            case Derivative():
                pushed = differentiate(op.operand, op.along)
                return pushed if find(Derivative, pushed) else self(pushed)
            case Integral() if set(op.over) == set(self.kinetic):
                return self.integrate(op.operand)
            case Integral() if self.model.is_marginal(op):
                over = tuple(c for c in self.kinetic if c in op.over)
                terms = separate(op.operand, self.velocity).items()
                return sympy.Add(*(coefficient * node(Integral(factor, over)) for factor, coefficient in terms))
            case Integral() if inner := tuple(c for c in op.over if c in self.kinetic):
                outer = tuple(c for c in op.over if c not in inner)
                return node(Integral(self._rule(node(Integral(op.operand, inner))), outer))
            case Integral(is_kernel=True):
                return self._kernel_integral(op)
            case Primed():
                return _prime(op)
            case Boltzmann():
                return self._boltzmann(op)
            case EdgeFlux():
                terms = separate(op.operand, self.velocity).items()
                return sympy.Add(*(coefficient * node(replace(op, operand=factor)) for factor, coefficient in terms))
            case Trace() if not find(Unknown, op.operand) and not find(Integral, op.operand):
                return substitute(written_out(op.operand), {op.along: op.value})
            case Trace(is_reflection=True):
                return _reflect(op.operand, op.along)
        return target

    def _hides_structure(self, value: Expr) -> bool:
        """Whether analysis has to see through a definition with this value."""
        in_time = any(op.is_differentiated(Axis.TIME) for op in find(Unknown, value).values())
        stiff = self.model.knudsen in descendants(value)
        return bool(axes(value) & (KINETIC | {Axis.COLLISION})) or is_static(value) or in_time or stiff

    def _kernel_integral(self, op: Integral) -> Expr:
        plain = dict(zip(op.over, self.kinetic, strict=True))

        def unprime(each: Node) -> Expr:
            return each.op.operand if isinstance(each.op, Primed) else plain.get(each, each)

        # sin(θ′ − θ) is a sum of products.
        waves = [each for each in op.operand.atoms(sympy.sin, sympy.cos) if {Axis.PRIMED} < axes(each)]
        operand = op.operand.xreplace({each: _by_angle_sum(each) for each in waves})
        total = S.Zero
        for factor, coefficient in expand_over(operand, _is_primed).items():
            if coordinates(factor) & set(self.kinetic):
                total += coefficient * node(replace(op, operand=factor))
            else:
                total += coefficient * self.integrate(factor.xreplace({leaf: unprime(leaf) for leaf in leaves(factor)}))
        return total

    def _boltzmann(self, op: Boltzmann) -> Expr:
        operands = separate(op.operand, self.velocity)
        return sympy.Add(
            *(
                amplitude * strength * node(replace(op, operand=operand, kernel=kernel))
                for operand, amplitude in operands.items()
                for kernel, strength in self._kernel_terms(op.kernel).items()
            )
        )

    def _kernel_terms(self, kernel: Expr) -> Terms:
        """A collision kernel as fixed kernels with coefficients, so that each needs one matrix."""
        pairs = []
        for factor, coefficient in expand_over(kernel, lambda part: Axis.COLLISION in axes(part)).items():
            varying = [c for c in coordinates(factor) if axis_of(c) in POINTWISE]
            bounds = self.model.bounds(varying[0]) if len(varying) == 1 else (-math.inf, math.inf)
            if all(map(math.isfinite, bounds)):
                pairs += [(fixed, coefficient * weight) for fixed, weight in _interpolate(factor, varying[0], *bounds)]
            else:
                pairs.append((factor, coefficient))
        return collect(pairs)


def _is_primed(expr: Expr) -> bool:
    return Axis.PRIMED in axes(expr)


def _by_angle_sum(wave: Expr) -> Expr:
    """A sine or cosine in those of its primed part and of the rest, if no term holds both kinds of velocity."""
    terms = expand_over(wave.args[0], _is_primed)
    rest = terms.pop(S.One, S.Zero)
    if axes(join(terms)) != {Axis.PRIMED}:
        return wave
    first, second = sympy.Dummy(), sympy.Dummy()
    return sympy.expand_trig(wave.func(first + second)).xreplace({first: join(terms), second: rest})


def _interpolate(expr: Expr, along: Node, lower: float, upper: float) -> list[tuple[Expr, Expr]]:
    """Values of `expr` at Chebyshev points of one coordinate, with their Lagrange polynomials."""
    count = KERNEL_INTERPOLATION_NODES
    angles = (math.pi * (index + 0.5) / count for index in range(count))
    points = [exact(lower + (upper - lower) * (1 + math.cos(angle)) / 2, digits=6) for angle in angles]
    return [
        (
            substitute(expr, {along: point}),
            named("lagrange", sympy.Mul(*((along - other) / (point - other) for other in points if other != point))),
        )
        for point in points
    ]


def _reflect(expr: Expr, v: Node) -> Expr:
    """Move a reflection inward, until it rests on unknown functions and on operators."""

    def image(leaf: Node) -> Expr:
        match op := leaf.op:
            case Coordinate():
                return -leaf
            case Table() | Integral(is_kernel=False):
                return node(replace(op, operand=_reflect(op.operand, v)))
            case Gaussian():
                mean = tuple(-u if own == v else u for own, u in zip(op.velocity, op.mean, strict=True))
                return (-1) ** op.mean_orders[op.velocity.index(v)] * node(replace(op, mean=mean))
            case Trace(is_reflection=True) if op.along == v:
                return op.operand
        return node(Trace(leaf, v, -v))

    return expr.xreplace({leaf: image(leaf) for leaf in leaves(expr) if v in coordinates(leaf)})


def _prime(op: Primed) -> Expr:
    """Move a prime inward, until it rests on coordinates and on unknown functions."""
    # A Maxwellian of the solution stays whole, so that a kernel can act on its coefficients.
    given = (leaf for leaf in leaves(op.operand) if not find(Unknown, leaf))
    operand = op.operand.xreplace({leaf: written_out(leaf) for leaf in given})
    twins = dict(zip(op.plain, op.primed, strict=True))
    return operand.xreplace(
        {leaf: twins.get(leaf) or node(replace(op, operand=leaf)) for leaf in leaves(operand) if is_kinetic(leaf)}
    )
