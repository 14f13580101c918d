"""The terms of the loss: which residuals, where, and in which norm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import sympy
from sympy import S

from apnn.compiler.analysis.fronts import Front
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import differentiate
from apnn.compiler.decimals import exact, rounded
from apnn.compiler.derivation.boundaries import face_emphasis, face_residual, face_weight, periodic_residual
from apnn.compiler.derivation.micro_macro import Decomposition, MicroMacro
from apnn.compiler.derivation.shocks import micro_share
from apnn.compiler.errors import refusal
from apnn.compiler.graph import Expr, Frozen, Node, coordinates, node
from apnn.compiler.model import BoundaryCondition, Loss, Side
from apnn.compiler.separation import is_kinetic

RELATIVE_FLOOR = sympy.Rational(1, 1000)


@dataclass(frozen=True)
class Term:
    """The loss holds `multiplier` × ∫ |`weight` × `residual`|², or that of its velocity `gradient`.

    If `natural`, the integral over velocity is in the measure that makes the basis orthonormal.
    """

    name: str
    residual: Expr
    weight: Expr = S.One
    natural: bool = False
    gradient: bool = False
    multiplier: float = 1.0


@dataclass(frozen=True)
class Group:
    """The terms of one region. Those of the interior are in the solver's variables; the rest in the spec's."""

    name: str
    kind: Literal["interior", "initial", "face", "periodic", "conditions"]
    terms: tuple[Term, ...]
    coordinate: Node | None = None
    side: Side | None = None


class TermBuilder:
    """`loss` has its type and weight settled."""

    def __init__(self, structure: Structure, decomposition: Decomposition, loss: Loss) -> None:
        self.structure = structure
        self.model = structure.model
        self.decomposition = decomposition
        self.loss = loss

    def groups(
        self, free_start: bool, fronts: Sequence[Front], conditions: Sequence[Expr]
    ) -> tuple[tuple[Group, ...], tuple[Group, ...]]:
        """The groups of the loss, and those that the network satisfies by construction instead.

        `free_start` says that the network cannot hold all of the initial data. `conditions` are residuals.
        """
        groups = [Group("interior", "interior", tuple(self._interior(fronts))), *self._boundaries()]
        if self.model.time is not None:
            groups.insert(1, Group("initial", "initial", tuple(self._initial())))
        names = ["condition"] if len(conditions) == 1 else [f"condition_{index}" for index in range(len(conditions))]
        groups.append(Group("conditions", "conditions", tuple(map(Term, names, conditions))))
        self._check_names([term.name for group in groups for term in group.terms])
        held = () if self.loss.constraints == "soft" else ("periodic",) if free_start else ("initial", "periodic")
        # The distance from a front is an input of the network that is not periodic.
        crossed = {coordinate for front in fronts for coordinate in coordinates(front.distance)}
        built_in = tuple(group for group in groups if group.kind in held and group.coordinate not in crossed)
        enforced = [group for group in groups if group not in built_in and group.terms]
        return tuple(replace(group, terms=tuple(map(self._weighted, group.terms))) for group in enforced), built_in

    def _interior(self, fronts: Sequence[Front]) -> Iterator[Term]:
        for balance in self.structure.balances:
            unknown = balance.unknown.symbol
            system = self.decomposition.systems.get(unknown)
            share = 1.0 if system is None else micro_share(self.structure, system, fronts)
            if system is None:
                scaled = self.decomposition.rewrite(balance.stiffness * balance.residual)
                residuals = {"residual": scaled * self.structure.exchange.emphasis(balance, self.model)}
            else:
                residuals = system.equations() if self.loss.type == "apnn" else system.recombined(exact(share))
            for name, residual in residuals.items():
                term = self._term(name, unknown, residual, self.decomposition.rewrite(unknown))
                if name == "micro" and system is not None:
                    term = replace(term, multiplier=share**2 * self._diffusive_emphasis(system))
                yield from self._with_gradients(term, self._along_space())
        for index, law in enumerate(self.structure.exchange.laws):
            term = Term(f"conservation_{index}", self.decomposition.rewrite(law))
            yield from self._with_gradients(term, self._along_space())

    def _diffusive_emphasis(self, system: MicroMacro) -> float:
        """Over a time T at the collision rate ν, a micro residual r misplaces as much mass as a macro one of r/√(νT).

        Soft constraints keep the loss of the papers.
        """
        time = self.model.time
        if time is None or system.equation.middle == 0 or self.loss.constraints == "soft":
            return 1.0
        return rounded(max(1.0, 1 / (system.split.collision.rate * time.length)), 1)

    def _initial(self) -> Iterator[Term]:
        for balance in self.structure.balances:
            unknown = balance.unknown.symbol
            if balance.evolves:
                term = self._term("initial", unknown, unknown - self.structure.initial[unknown], unknown)
                yield from self._with_gradients(term, self._along_space())

    def _boundaries(self) -> Iterator[Group]:
        for interval in self.model.space:
            along = interval.coordinate
            name = f"boundary_{along.label}"
            if self.structure.is_periodic(along):
                yield Group(name, "periodic", tuple(self._periodic(name, along)), along)
                continue
            for side in ("lower", "upper"):
                conditions = [each for each in self.structure.boundary if (each.coordinate, each.side) == (along, side)]
                terms = tuple(self._face(f"{name}_{side}", each) for each in conditions)
                yield Group(f"{name}_{side}", "face", terms, along, side)

    def _face(self, name: str, condition: BoundaryCondition) -> Term:
        structure = self.structure
        term = self._term(name, condition.unknown, face_residual(structure, condition), condition.unknown)
        weight = term.weight * face_weight(structure, condition)
        return replace(term, weight=weight, multiplier=face_emphasis(structure, condition))

    def _periodic(self, name: str, along: Node) -> Iterator[Term]:
        for each in self.model.unknowns:
            # A field obeys an equation of second order, so its slope has to match as well.
            slopes = self._along_space() or ([] if each.kinetic else [along])
            for term in self._with_gradients(self._term(name, each.symbol, each.symbol, each.symbol), slopes):
                residual = periodic_residual(self.structure, term.residual, along)
                yield replace(term, residual=residual, weight=term.weight if self.loss.weight is not None else S.One)

    def _term(self, name: str, unknown: Node, residual: Expr, value: Expr) -> Term:
        """The term for a residual of `unknown`, whose `value` the relative loss divides by."""
        name = name if len(self.model.unknowns) == 1 else f"{name}_{unknown.label}"
        if not is_kinetic(unknown) or self.loss.type == "l2":
            return Term(name, residual)
        if self.loss.type == "apnn":
            return Term(name, residual, natural=True)
        if self.loss.type == "relative":
            return Term(name, residual, 1 / (abs(node(Frozen(value))) + RELATIVE_FLOOR))
        assert self.loss.weight is not None
        return Term(name, residual, self.loss.weight if is_kinetic(residual) else S.One)

    def _along_space(self) -> list[Node]:
        return [interval.coordinate for interval in self.model.space] if self.loss.norm == "H1" else []

    def _with_gradients(self, term: Term, slopes: Sequence[Node]) -> Iterator[Term]:
        """`term`, its derivatives along `slopes`, and in the H¹ norm its gradient in velocity."""
        yield term
        for along in slopes:
            yield replace(term, name=f"{term.name}_d{along.label}", residual=differentiate(term.residual, along))
        if self.loss.norm == "H1" and is_kinetic(term.residual):
            yield replace(term, name=f"{term.name}_dv", gradient=True)

    def _weighted(self, term: Term) -> Term:
        """`term` with the weight of the longest name under `loss.terms` that covers it."""
        longest = max((given for given in self.loss.terms if _covers(given, term.name)), key=len, default=None)
        return term if longest is None else replace(term, multiplier=term.multiplier * self.loss.terms[longest])

    def _check_names(self, names: Sequence[str]) -> None:
        for given in self.loss.terms:
            if not any(_covers(given, name) for name in names):
                fix = f"the terms are {', '.join(names)}; the start of a name, such as 'boundary', covers several"
                raise refusal(self.model.place("loss", "terms", given), f"this loss has no term '{given}'", fix)


def _covers(given: str, name: str) -> bool:
    return name == given or name.startswith(f"{given}_")
