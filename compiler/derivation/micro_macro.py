"""The micro-macro system: the equations in terms of f = equilibrium + ε g, with no negative power of ε left.

With the equation as slow + middle/ε + stiff/ε² = 0, E the equilibrium and D[F] = (F(E + ε g) − F(E))/ε:

    macro:  Π (slow + D[middle]) = 0
    micro:  (I − Π)(ε (slow + D[middle]) + middle(E) + D[stiff]) = 0

Without a middle part both are projections of slow + D[stiff].
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import sympy
from sympy import S

from apnn.compiler.analysis.scaling import Balance, by_order
from apnn.compiler.analysis.structure import Structure, moments_vanish
from apnn.compiler.calculus import put_in
from apnn.compiler.derivation.differences import divided_difference
from apnn.compiler.derivation.split import Split, find_split, vanishing_moments
from apnn.compiler.graph import Constant, Expr, Named, Node, Projection, Unknown, find, node, record, substitute, uses
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_kinetic

DELTA = node(Constant("δ"), positive=True)  # ε, where it scales the remainder
MULTIPLIER_BELOW = 0.03  # for a larger ε the waves of frequency 1/ε are resolved instead


@dataclass(frozen=True)
class MicroMacro:
    """The derived system of one kinetic unknown, whose `value` is equilibrium + ε × (remainder + multipliers).

    Its macro equation is Π (regular + fast) = 0, and its micro equation is (I − Π)(factor × regular + balance) = 0.

    In the diffusive scaling middle(E) may itself have moments, as it does where sound travels at speed 1/ε. They are
    then `fast`, divided by ε; or else, for data that carry no sound, they vanish as a `constraint` whose
    `multipliers`, such as the pressure, are further fields.
    """

    split: Split
    equation: Balance
    value: Expr
    regular: Expr
    balance: Expr
    factor: Expr
    fast: Expr = S.Zero
    constraint: Expr = S.Zero
    multipliers: tuple[Node, ...] = ()

    def _project(self, operand: Expr, part: Literal["macro", "micro"]) -> Node:
        return node(Projection(operand, self.split.unknown.label, part))

    def equations(self) -> dict[str, Expr]:
        """The residuals that the APNN loss squares, by name."""
        if self.equation.middle == 0:
            whole = node(Named("residual", self.regular + self.balance))
            return {"macro": self._project(whole, "macro"), "micro": self._project(whole, "micro")}
        regular = node(Named("regular", self.regular))
        return {
            "macro": self._project(regular + self.fast, "macro"),
            "micro": self._project(self.factor * regular + self.balance, "micro"),
        } | self._constraint()

    def recombined(self, micro_share: Expr = S.One) -> dict[str, Expr]:
        """The macro residual plus `micro_share` of the micro residual, which the other losses weigh."""
        if self.equation.middle == 0 and micro_share == 1:
            return {"residual": self.regular + self.balance}
        if self.equation.middle == 0:
            whole = node(Named("residual", self.regular + self.balance))
            return {"residual": whole + (micro_share - 1) * self._project(whole, "micro")}
        regular = node(Named("regular", self.regular))
        correction = self._project((self.factor - 1) * regular + self.balance - self.fast, "micro")
        return {"residual": regular + self.fast + correction} | self._constraint()

    def _constraint(self) -> dict[str, Expr]:
        return {} if self.constraint == 0 else {"constraint": self._project(self.constraint, "macro")}


class Decomposition:
    """Splits each of `unknowns`, and rewrites expressions in the variables of the split."""

    def __init__(self, structure: Structure, unknowns: Sequence[Node], fresh: Callable[[str], str]) -> None:
        self.structure = structure
        splits = [find_split(structure, unknown, fresh) for unknown in unknowns]
        self._normalise = Normaliser(structure.model, vanishing_moments(structure, splits), tidy=_cancel)
        plans = [self._plan(split, structure.balance_of(split.unknown), fresh) for split in splits]
        self._values: Mapping[Node, Expr] = {plan.split.unknown: plan.value for plan in plans}
        self.systems = {plan.split.unknown: self._derive(plan) for plan in plans}

    def rewrite(self, expr: Expr) -> Expr:
        """`expr`, in normal form, with each split unknown replaced and powers of ε cancelled."""
        if not uses(expr, *self._values):
            return expr
        knudsen = self.structure.model.knudsen
        rewritten = self._normalise(put_in(expr, self._values))
        orders = by_order(rewritten, knudsen)
        total = sympy.Add(*(terms * knudsen**order if order else terms for order, terms in orders.items()))
        return total if is_kinetic(total) else _cancel(total)

    def _plan(self, split: Split, equation: Balance, fresh: Callable[[str], str]) -> MicroMacro:
        """Settle the form of the system; its terms are filled in once every unknown has its value."""
        structure, epsilon = self.structure, equation.epsilon

        def has_moments(part: Expr, state: Mapping[Node, Expr]) -> bool:
            return not moments_vanish(structure, split.collision, put_in(part, state))

        at_equilibrium = {split.unknown: split.equilibrium}
        if not equation.evolves and equation.middle == 0 and epsilon != 1:
            # Steady streaming that moves no conserved moment at equilibrium balances as in the diffusive scaling.
            orders = by_order(equation.slow, structure.model.knudsen)
            streaming = orders.get(S.Zero, S.Zero)
            if streaming != 0 and not has_moments(streaming, at_equilibrium):
                equation = replace(equation, slow=(equation.slow - streaming) / epsilon, middle=streaming)
        plan = MicroMacro(split, equation, split.equilibrium + epsilon * split.remainder, S.Zero, S.Zero, S.One)
        if equation.middle == 0 or not has_moments(equation.middle, at_equilibrium):
            return plan
        streaming = self._normalise(put_in(equation.middle, at_equilibrium))
        prepared = split.linear and equation.evolves and not has_moments(equation.middle, structure.initial)
        if not prepared or structure.probe(epsilon).max() >= MULTIPLIER_BELOW:
            return replace(plan, fast=streaming / epsilon)
        arguments = record(split.macro[0]).arguments
        multipliers = tuple(node(Unknown(fresh(f"{field.label}_1"), arguments)) for field in split.macro)
        correction = sympy.Add(*(w * profile for w, profile in zip(multipliers, split.profiles, strict=True)))
        return replace(plan, value=plan.value + epsilon * correction, constraint=streaming, multipliers=multipliers)

    def _derive(self, plan: MicroMacro) -> MicroMacro:
        split, equation = plan.split, plan.equation
        epsilon = equation.epsilon
        departure = sympy.Add(*(term / epsilon for term in sympy.Add.make_args(plan.value - split.equilibrium)))
        perturbed = {**self._values, split.unknown: split.equilibrium + DELTA * departure}

        def slope(part: Expr) -> Expr:
            difference = divided_difference(self._normalise(put_in(part, perturbed)), DELTA)
            return self._normalise(substitute(difference, {DELTA: epsilon}))

        regular, relaxation = self.rewrite(equation.slow), split.collision.relaxation
        # The target of a relaxation has the moments of f, which no closed form need show.
        collided = slope(equation.stiff) if relaxation is None else self.rewrite(relaxation.frequency) * departure
        if equation.middle == 0:
            return replace(plan, regular=regular, balance=collided)
        streaming = self._normalise(put_in(equation.middle, {**self._values, split.unknown: split.equilibrium}))
        balance = streaming + collided
        return replace(plan, regular=regular + slope(equation.middle), balance=balance, factor=epsilon)


def _cancel(value: Expr) -> Expr:
    """The value of a definition multiplied out, where that makes it simpler, as it does for a moment of E."""
    if not find(Unknown, value):
        return value
    expanded = sympy.expand(value, power_exp=False, power_base=False, log=False)
    return expanded if _size(expanded) <= _size(value) else value


def _size(expr: Expr) -> int:
    return 1 + sum(map(_size, expr.args))
