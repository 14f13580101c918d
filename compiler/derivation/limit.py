"""The fluid limit: what the micro-macro system becomes as ε → 0, as conservation laws in the macroscopic fields.

With E the equilibrium, φ an invariant and L the stiff part linearized at E:

    acoustic, high field:   ∫ φ slow(E) = 0
    diffusive:              ∫ φ (slow(E) + middle′(E) g) = 0,   where  L g + middle(E) = 0
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import sympy
from sympy import S

from apnn.compiler.analysis.scaling import by_order
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import derivative_of, differentiate, put_in
from apnn.compiler.derivation.limit_inverse import Inverse, cancelling_moments
from apnn.compiler.derivation.micro_macro import Decomposition, MicroMacro
from apnn.compiler.graph import (
    Axis,
    Coordinate,
    Derivative,
    Expr,
    Gaussian,
    Named,
    Node,
    Unknown,
    coordinates,
    find,
    map_operands,
    node,
    rewriter,
    substitute,
    uses,
)
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import expand_over, join

MOST_FACTORED = 150  # operations; factoring more than that can take long
STEP = node(Coordinate("δ", Axis.PARAMETER))  # along the remainder, to linearize by


@dataclass(frozen=True)
class Law:
    """Σ ∂(`fluxes`[c])/∂c + `rest` = 0 over the coordinates c. The flux along time is the conserved density."""

    fluxes: Mapping[Node, Expr]
    rest: Expr

    @property
    def residual(self) -> Expr:
        return self.rest + sympy.Add(*(differentiate(flux, along) for along, flux in self.fluxes.items()))


@dataclass(frozen=True)
class Limit:
    """One law for each macroscopic field and each field of the spec, by name.

    `remainders` holds the limit of each remainder that the laws needed, as they do in the diffusive scaling.
    """

    laws: Mapping[str, Law]
    remainders: Mapping[Node, Expr]

    @property
    def residuals(self) -> dict[str, Expr]:
        return {name: law.residual for name, law in self.laws.items()}


class _NotClosed(Exception):
    """The limit is not a set of equations in the macroscopic fields alone."""


def find_limit(structure: Structure, decomposition: Decomposition) -> Limit | None:
    """None if some kinetic unknown has no stiff collision term, or the equations do not close in elementary terms."""
    systems = [decomposition.systems.get(each.symbol) for each in structure.model.unknowns if each.kinetic]
    if not systems or any(each is None or each.equation.epsilon == 1 for each in systems):
        return None
    try:
        return _Closure(structure, decomposition).limit()
    except _NotClosed:
        return None


class _Closure:
    def __init__(self, structure: Structure, decomposition: Decomposition) -> None:
        self.structure = structure
        self.model = structure.model
        self.decomposition = decomposition
        self.normalise = Normaliser(self.model, cancelling_moments(structure))
        self.equilibria = {unknown: each.split.equilibrium for unknown, each in decomposition.systems.items()}

    def limit(self) -> Limit:
        systems = self.decomposition.systems.values()
        remainders = {each.split.remainder: self._remainder(each) for each in systems if each.equation.middle != 0}
        laws = {name: law for each in systems for name, law in self._conservation(each, remainders).items()}
        for balance in self.structure.balances:
            if not balance.unknown.kinetic:
                leading = self._leading(self.decomposition.rewrite(balance.stiffness * balance.residual))
                laws[balance.unknown.symbol.label] = Law({}, self.normalise(put_in(leading, remainders)))
        limit = Limit(laws, remainders)
        residuals = limit.residuals.values()
        if find(Derivative, *residuals) or any(op.label not in laws for op in find(Unknown, *residuals).values()):
            raise _NotClosed
        return limit

    def _moments(self, system: MicroMacro, part: Expr, value: Expr | None = None) -> list[Law]:
        """The conserved moments of `part` of an equation at equilibrium, or of its change along `value`."""
        unknown = system.split.unknown
        carried: dict[Node, Expr] = {}
        rest = part
        for along in (interval.coordinate for interval in self.model.extent):
            speed = derivative_of(part, unknown, along)
            if speed != 0 and along not in coordinates(speed) and not find(Unknown, speed):
                carried[along] = speed * unknown
                rest = rest.xreplace({differentiate(unknown, along): S.Zero})

        def moment(invariant: Expr, expr: Expr) -> Expr:
            state = self._at_equilibrium(expr) if value is None else self._change(expr, unknown, value)
            return _collected(self.normalise.integrate(invariant * state))

        return [
            Law({along: moment(invariant, flux) for along, flux in carried.items()}, moment(invariant, rest))
            for invariant in system.split.invariants
        ]

    def _conservation(self, system: MicroMacro, remainders: Mapping[Node, Expr]) -> dict[str, Law]:
        split, equation = system.split, system.equation
        parts = [self._moments(system, self._leading(equation.slow))]
        if equation.middle != 0:
            parts.append(self._moments(system, self._leading(equation.middle), remainders[split.remainder]))
        laws, along = {}, [interval.coordinate for interval in self.model.extent]
        for field, *own in zip(split.macro, *parts, strict=True):
            fluxes = {c: sympy.Add(*(law.fluxes.get(c, S.Zero) for law in own)) for c in along}
            law = Law({c: flux for c, flux in fluxes.items() if flux != 0}, sympy.Add(*(law.rest for law in own)))
            if law.residual == 0:
                raise _NotClosed
            laws[field.label] = law
        return laws

    def _remainder(self, system: MicroMacro) -> Expr:
        split, equation = system.split, system.equation
        coupled = uses(equation.middle, *(self.equilibria.keys() - {split.unknown}))
        if system.fast != 0 or system.constraint != 0 or coupled:
            raise _NotClosed
        operator = self._change(self._leading(equation.stiff), split.unknown, split.remainder)
        source = self._at_equilibrium(self._leading(equation.middle))
        found = Inverse(self.structure, split, operator, self.normalise).solve(source)
        if found is None:
            raise _NotClosed
        return found

    def _leading(self, expr: Expr) -> Expr:
        """`expr` at ε = 0."""
        knudsen = self.model.knudsen
        assert knudsen is not None
        orders = by_order(expr, knudsen)
        value = substitute(orders.get(S.Zero, S.Zero), {knudsen: S.Zero})
        if any(order < 0 for order in orders) or value.has(S.ComplexInfinity, S.NaN):
            raise _NotClosed
        return value

    def _put(self, expr: Expr, values: Mapping[Node, Expr]) -> Expr:
        """`expr` for these `values` of the kinetic unknowns, with their moments written out so that they cancel."""

        def opened(each: Node) -> Expr:
            return each.op.operand if isinstance(each.op, Named) and uses(each, *values) else each

        return self.normalise(put_in(rewriter(opened)(expr), values))

    def _at_equilibrium(self, expr: Expr) -> Expr:
        return _tidied(self._put(expr, self.equilibria))

    def _change(self, expr: Expr, unknown: Node, direction: Expr) -> Expr:
        """The derivative of `expr` at equilibrium, as `unknown` moves along `direction`."""
        moved = self._put(expr, {**self.equilibria, unknown: self.equilibria[unknown] + STEP * direction})
        return _tidied(self.normalise(substitute(differentiate(moved, STEP), {STEP: S.Zero})))


def _collected(expr: Expr) -> Expr:
    """`expr` as products of unknowns, each with its coefficient in lowest terms."""
    terms = expand_over(expr, lambda part: bool(find(Unknown, part)))
    return join({factor: _lowest_terms(value) for factor, value in terms.items()})


def _lowest_terms(value: Expr) -> Expr:
    return sympy.factor(value) if sympy.count_ops(value) < MOST_FACTORED else value


def _tidied(expr: Expr) -> Expr:
    """`expr` with the moments inside its Maxwellians cancelled, so that equal Maxwellians are equal nodes."""

    def rule(each: Node) -> Expr:
        return map_operands(each, sympy.cancel) if isinstance(each.op, Gaussian) else each

    return rewriter(rule)(expr)
