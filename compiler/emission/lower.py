"""The lowering stage: expressions in velocity become operations on coefficients in a velocity basis.

Whatever is linear in one function of velocity folds into a matrix that is built once, whichever the basis:

    v ∂ₓg + σ(x) ∂ᵥ(v g)   →   Apply(v ψ, ∂ₓg) + σ(x) Apply(ψ + v ∂ᵥψ, g)

The rest is evaluated at the velocity nodes and projected, axis by axis where it is a product.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import sympy
from sympy import S

from apnn.compiler.calculus import differentiate
from apnn.compiler.emission.products import as_products
from apnn.compiler.graph import (
    Axis,
    Boltzmann,
    EdgeFlux,
    Expr,
    Gaussian,
    Integral,
    Named,
    Node,
    Op,
    Primed,
    Projection,
    Trace,
    Unknown,
    axis_of,
    leaves,
    map_operands,
    node,
    operands,
)
from apnn.compiler.model import Model
from apnn.compiler.separation import Terms, collect, is_kinetic, is_static, join, separate, split_number, written_out

PSI = "ψ"  # the label of the basis functions, in an operator


@dataclass(frozen=True)
class Apply(Op):
    """A linear `operator`, an expression in ψ, applied to coefficients. It gives coefficients."""

    operator: Expr
    operand: Expr


@dataclass(frozen=True)
class Moment(Op):
    """The integral over velocity of a linear `operator` applied to coefficients."""

    operator: Expr
    operand: Expr


@dataclass(frozen=True)
class Combine(Op):
    """The coefficients of Σ amplitude × profile, where the profiles are fixed functions of velocity."""

    profiles: tuple[Expr, ...]
    amplitudes: tuple[Expr, ...]

    def edges(self) -> dict[str, Any]:
        return {"amplitudes": self.amplitudes}


@dataclass(frozen=True)
class AtNodes(Op):
    """Coefficients → values at the velocity nodes."""

    operand: Expr


@dataclass(frozen=True)
class Project(Op):
    """Values at the velocity nodes → coefficients."""

    operand: Expr


@dataclass(frozen=True)
class GroupNodes(Op):
    """The coordinate `label` on the grid of a `group` of the velocity coordinates."""

    label: str
    group: tuple[str, ...]


@dataclass(frozen=True)
class ProjectProduct(Op):
    """The coefficients of a product, given its `factors` at the nodes of their `groups`."""

    groups: tuple[tuple[str, ...], ...]
    factors: tuple[Expr, ...]

    def edges(self) -> dict[str, Any]:
        return {"factors": self.factors}


@dataclass(frozen=True)
class Quadrature(Op):
    """The integral of values at the velocity nodes."""

    operand: Expr


@dataclass(frozen=True)
class Marginal(Op):
    """Their integral `over` some coordinates: again at the nodes if it is `kinetic`, and else one number."""

    operand: Expr
    over: tuple[str, ...]
    kinetic: bool


class Unlowerable(Exception):
    """An expression that no velocity basis can evaluate. Its arguments are what that is, and what to do instead."""


class Lowering:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.velocity = model.velocity.components
        self.kinetic = model.kinetic_coordinates
        self.psi = node(Unknown(PSI, self.kinetic))
        # On a set of velocities a Maxwellian is no product along the axes, so it is taken node by node.
        self._nodal_gaussians = model.velocity.kind != "box"
        self._leaves: dict[Node, Expr] = {}

    def __call__(self, expr: Expr) -> Expr:
        """Coefficients for a function of velocity, and otherwise one number a point."""
        return self.coefficients(expr) if is_kinetic(expr) else self.pointwise(expr)

    def pointwise(self, expr: Expr) -> Expr:
        """`expr` point by point and, where it varies with velocity, node by node."""
        return expr.xreplace({leaf: self._value(leaf) for leaf in leaves(expr)})

    def _value(self, leaf: Node) -> Expr:
        op = leaf.op
        if isinstance(op, Gaussian) and (self._nodal_gaussians or op.is_plain):
            return self.pointwise(written_out(leaf))
        if self.model.is_marginal(op) and (is_kinetic(leaf) or not is_static(leaf)):
            return node(Marginal(self.pointwise(op.operand), tuple(c.label for c in op.over), is_kinetic(leaf)))
        if is_kinetic(leaf) and isinstance(op, (*_ATOMS, *_OPERATORS)):
            self.require_matrix(leaf)
            return self.at_nodes(leaf)
        return self._leaf(leaf)

    def at_nodes(self, expr: Expr) -> Expr:
        """The part of `expr` that the basis holds, at the velocity nodes."""
        return node(AtNodes(self.coefficients(expr)))

    def slope_at_nodes(self, expr: Expr, along: Node) -> Expr:
        """The same of its derivative along a kinetic coordinate."""
        return node(AtNodes(node(Apply(differentiate(self.psi, along), self.coefficients(expr)))))

    def require_matrix(self, leaf: Node) -> None:
        """Raises `Unlowerable` unless an operator is fixed and linear, and acts on what the basis holds."""
        if not is_static(leaf) and not self.model.is_marginal(leaf.op) and self._linear(leaf) is None:
            raise Unlowerable(*_obstacle(leaf.op))

    def _leaf(self, leaf: Node) -> Expr:
        """A node with its operands lowered. An atom that varies with velocity gives coefficients."""
        if leaf not in self._leaves:
            op = leaf.op
            if isinstance(op, Integral):
                self._leaves[leaf] = leaf if is_static(leaf) else self._moments(op.operand)
            elif isinstance(op, Projection):
                self._leaves[leaf] = node(replace(op, operand=self.coefficients(op.operand)))
            elif isinstance(op, Named | Trace):
                self._leaves[leaf] = node(replace(op, operand=self(op.operand)))
            else:
                self._leaves[leaf] = map_operands(leaf, self.pointwise)
        return self._leaves[leaf]

    def coefficients(self, expr: Expr) -> Expr:
        profiles, linear, nodal = self._sort(expr)
        total = sympy.Add(*(x if op == self.psi else _scaled(Apply, op, x) for op, x in linear.items()))
        if profiles or (total == 0 and not nodal):
            regrouped = _by_amplitude(profiles) or {S.One: S.Zero}
            sign = -1 if all(profile.could_extract_minus_sign() for profile in regrouped) else 1
            shapes, amplitudes = tuple(sign * each for each in regrouped), map(self.pointwise, regrouped.values())
            total += sign * node(Combine(shapes, tuple(amplitudes)))
        return total + self._projected(nodal)

    def _projected(self, terms: Terms) -> Expr:
        """The coefficients of terms that fold into no matrix."""
        total, rest = S.Zero, {}
        for factor, coefficient in terms.items():
            if self._nodal_gaussians or (found := as_products(factor, self.kinetic)) is None:
                rest[factor] = coefficient
                continue
            groups = tuple(tuple(each.label for each in group) for group in found[0])
            own = {v: node(GroupNodes(v.label, group)) for v in self.kinetic for group in groups if v.label in group}
            products = (tuple(self.pointwise(each).xreplace(own) for each in product) for product in found[1])
            total += self.pointwise(coefficient) * sympy.Add(*(node(ProjectProduct(groups, each)) for each in products))
        return total + node(Project(self.pointwise(join(rest)))) if rest else total

    def _moments(self, integrand: Expr) -> Expr:
        profiles, linear, nodal = self._sort(integrand)
        total = sympy.Add(
            *(self.pointwise(amplitude) * node(Integral(p, self.kinetic)) for p, amplitude in profiles.items()),
            *(_scaled(Moment, operator, operand) for operator, operand in linear.items()),
        )
        return total + node(Quadrature(self.pointwise(join(nodal)))) if nodal else total

    def _sort(self, expr: Expr) -> tuple[Mapping[Expr, Expr], Mapping[Expr, Expr], Terms]:
        """`expr` as amplitudes by fixed profile, lowered operands by linear operator, and all that is left."""
        profiles: dict[Expr, Expr] = {}
        operators: dict[tuple[Node, Expr], Expr] = defaultdict(lambda: S.Zero)
        nodal: Terms = {}
        for factor, coefficient in separate(expr, self.velocity).items():
            if is_static(factor):
                profiles[factor] = coefficient
            elif (found := self._linear(factor)) is not None:
                number, rest = split_number(coefficient)
                operators[found[1], rest] += number * found[0]
            else:
                nodal[factor] = coefficient
        linear = collect(
            (operator, self.pointwise(coefficient) * self._leaf(atom))
            for (atom, coefficient), operator in operators.items()
        )
        return profiles, linear, nodal

    def _linear(self, factor: Expr) -> tuple[Expr, Node] | None:
        """`factor` as a fixed operator, written in ψ, on one atom."""
        varying = [part for part in sympy.Mul.make_args(factor) if not is_static(part)]
        if len(varying) != 1 or not isinstance(leaf := varying[0], Node):
            return None
        op, multiplier = leaf.op, factor / leaf
        if isinstance(op, Unknown):
            inside = tuple(along for along in op.derivatives if along in self.kinetic)
            outside = tuple(along for along in op.derivatives if along not in self.kinetic)
            return multiplier * node(Unknown(PSI, self.kinetic, inside)), node(replace(op, derivatives=outside))
        if isinstance(op, Gaussian) and self._nodal_gaussians:
            return None
        in_space = isinstance(op, Trace) and axis_of(op.along) is Axis.SPACE
        if in_space or isinstance(op, _ATOMS):
            return multiplier * self.psi, leaf
        if not isinstance(op, _OPERATORS) or not all(is_static(each) for each in operands(op) if each != op.operand):
            return None
        inner = self._linear(op.operand)
        return None if inner is None else (multiplier * node(replace(op, operand=inner[0])), inner[1])


_ATOMS = (Unknown, Gaussian, Named, Projection)
_OPERATORS = (Boltzmann, EdgeFlux, Integral, Primed, Trace)


def _by_amplitude(profiles: Mapping[Expr, Expr]) -> dict[Expr, Expr]:
    """Amplitudes by profile, regrouped so that numbers are in the profiles and no amplitude is computed twice."""
    pairs = ((term, profile) for profile, amplitude in profiles.items() for term in _plain_terms(amplitude))
    regrouped: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for amplitude, profile in collect(pairs).items():
        regrouped[profile] += amplitude
    return dict(regrouped)


def _plain_terms(amplitude: Expr) -> list[Expr]:
    number, rest = split_number(amplitude)
    return [number * term for term in sympy.Add.make_args(rest)]


def _obstacle(op: Op) -> tuple[str, str]:
    if isinstance(op, EdgeFlux):
        return "a nonlinear flux through the ends of a velocity range", "make the velocity `real`"
    if isinstance(op, Boltzmann) and not is_static(op.kernel):
        feature = "a collision kernel in which several variables, or an unbounded one, do not separate from the angle"
        return f"{feature} and the speed", "write it as a sum of products, such as b0(cos_theta) + z*b1(cos_theta)"
    if isinstance(op, Boltzmann):
        return "the Boltzmann operator on a nonlinear function of an unknown", "apply it to the unknown itself"
    feature = "a kernel in v and v' that is nonlinear, or does not separate from the other coordinates,"
    return feature, "write it as a sum of terms a(t, x) k(v, v') f'"


def _scaled(kind: type[Apply] | type[Moment], operator: Expr, operand: Expr) -> Expr:
    number, operand = operand.as_coeff_Mul()
    return number * node(kind(operator, operand))
