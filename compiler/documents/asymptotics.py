"""The section on one kinetic equation: its scaled form, collision term, invariants and equilibria."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy
from sympy import S

from apnn.compiler.analysis.scaling import Balance
from apnn.compiler.calculus import differentiate
from apnn.compiler.derivation.micro_macro import MicroMacro
from apnn.compiler.derivation.system import System
from apnn.compiler.documents.blocks import Block, Heading, say, show
from apnn.compiler.documents.formulas import Formulas
from apnn.compiler.documents.symbols import symbol
from apnn.compiler.graph import Boltzmann, Expr, Node, Unknown, find, inline
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_static, separate

MOST_OPERATIONS = 120  # of a collision term that is written out again
REGIMES = {
    "acoustic": "acoustic scaling: collisions dominate, and transport acts on the time scale of the solution",
    "diffusive": "diffusive scaling: collisions dominate transport as transport dominates the change in time",
    "high_field": "high-field scaling: the force is as strong as the collisions, and shapes the equilibrium",
}


def bracketed(operand: str) -> str:
    return f"({operand})" if " + " in operand and not operand.startswith(r"\langle") else operand


class Equation:
    """The equation of one kinetic unknown, as ∂ₜf + T(f) + S(f)/ε = Q(f)/ε², or as ∂ₜf + T(f) = Q(f)/ε."""

    def __init__(self, system: System, balance: Balance, formulas: Formulas) -> None:
        self.structure, self.formulas = system.structure, formulas
        self.model = model = system.structure.model
        self.unknown = balance.unknown.symbol
        self.derived = system.micro_macro.get(self.unknown)
        self.balance = balance = balance if self.derived is None else self.derived.equation
        self.f = symbol(self.unknown.label)
        self.epsilon = "" if balance.epsilon == 1 else formulas.operand(balance.epsilon)
        self.dt = rf"\partial_{{{symbol(model.time.coordinate.label)}}}" if model.time and balance.evolves else ""
        self.rest = balance.slow - (differentiate(self.unknown, model.time.coordinate) if model.time else 0)
        self.suffix = f" of {self.unknown.label}" * (sum(each.kinetic for each in model.unknowns) > 1)

    def streams(self, part: Expr) -> bool:
        """Whether `part` is v·∇f and nothing else."""
        pairs = zip(self.model.velocity.components, self.model.space, strict=False)
        return bool(part != 0 and part == sum(v * differentiate(self.unknown, x.coordinate) for v, x in pairs))

    def apply(self, part: Expr, letter: str, operand: str) -> str:
        if part == 0:
            return "0"
        if not self.streams(part):
            return rf"\mathcal{{{letter}}}({operand})"
        operand = bracketed(operand)
        v, x = symbol(self.model.velocity.components[0].label), symbol(self.model.space[0].coordinate.label)
        return rf"{v}\, \partial_{{{x}}} {operand}" if len(self.model.space) == 1 else rf"v \cdot \nabla_x {operand}"

    def times(self, term: str) -> str:
        return term if term == "0" or not self.epsilon else rf"{self.epsilon}\, {term}"

    def over(self, term: str, power: int = 1) -> str:
        divisor = self.formulas(self.balance.epsilon**power)
        return term if term == "0" or not self.epsilon else rf"\frac{{1}}{{{divisor}}}\, {term}"

    def rate(self, operand: str) -> str:
        return f"{self.dt} {bracketed(operand)}" if self.dt else "0"

    def scaled(self) -> Iterator[Block]:
        balance, formulas, f = self.balance, self.formulas, self.f
        yield Heading(f"Scaling and collisions{self.suffix}")
        plain = "time derivative" if balance.evolves else "transport term"
        if balance.stiff == 0:
            yield say(f"Scaled to a plain {plain}, the equation has no stiff or collision term:")
            yield show(f"{formulas(balance.residual)} = 0")
            return
        if find(Unknown, balance.slow).keys() - find(Unknown, balance.residual).keys():
            yield say(
                "The equations of the fields that it exchanges with are added to it, so that the exchange cancels."
            )
        yield say(f"Scaled to a plain {plain} and sorted by order, the equation is")
        left = [self.rate(f), self.apply(self.rest, "T", f), self.over(self.apply(balance.middle, "S", f))]
        right = self.over(rf"\mathcal{{Q}}({f})", 1 + (balance.middle != 0))
        parts = {"T": self.rest, "S": balance.middle}
        yield show(
            f"{formulas.total(left)} = {right}",
            *(rf"\mathcal{{{k}}}({f}) = {formulas(p)}" for k, p in parts.items() if p != 0 and not self.streams(p)),
            rf"\mathcal{{Q}}({f}) = {self._collision()}",
        )
        if self.structure.regime is not None and self.epsilon:
            yield say(f"This is the {REGIMES['diffusive' if balance.middle != 0 else self.structure.regime]}.")
        if self.unknown not in self.structure.collisions:
            yield say(r"No conserved moments with a known equilibrium were found for $\mathcal{Q}$.")
        elif self.derived is None:
            yield say(f"The network is asked not to split ${f}$ into an equilibrium and a remainder.")

    def _collision(self) -> str:
        stiff = self.balance.stiff
        for written, op in find(Boltzmann, *(each.left - each.right for each in self.model.equations)).items():
            if sympy.expand(Normaliser(self.model)(written) + stiff) == 0:
                return rf"\mathcal{{L}}_{{{self.formulas(op.kernel)}}}({self.formulas(op.operand)})"
        if sympy.count_ops(stiff) > MOST_OPERATIONS:
            return r"\text{the collision term of the equation as written}"
        return self.formulas(sympy.factor_terms(-stiff))

    def equilibria(self, derived: MicroMacro) -> Iterator[Block]:
        split, formulas, f = derived.split, self.formulas, self.f
        conserved = rf"$\langle \varphi\, \mathcal{{Q}}({f}) \rangle = 0$"
        yield say(rf"With $\langle \cdot \rangle$ the integral over velocity, {conserved} for the collision invariants")
        yield show(rf"\varphi = {self._family(split.invariants)}")
        if dropped := [p for p in split.collision.polynomials if p in self.structure.symmetry.even]:
            yield say(f"Those of ${', '.join(map(formulas, dropped))}$ are left out: the solution is even in them.")
        yield say(r"$\mathcal{Q}$ vanishes on the equilibria")
        if split.linear and len(split.macro) > 1:
            fields = ", ".join(map(formulas, split.macro))
            yield show(rf"\mathcal{{E}} = \left({fields}\right) \cdot {self._family(split.profiles)}")
        elif split.linear and split.profiles[0] != 1:
            yield show(rf"\mathcal{{E}} = {formulas(split.macro[0])}\, e, \qquad e = {self._fixed(split.profiles[0])}")
        else:
            yield show(rf"\mathcal{{E}} = {formulas(split.equilibrium)}")

    def _family(self, functions: Sequence[Expr]) -> str:
        """Polynomials times a common function, which is the first."""
        common = functions[0]
        if len(functions) == 1:
            return self._fixed(common)
        bells = dict.fromkeys(
            common.atoms(sympy.exp) | (common.atoms(Node) - set(self.model.velocity.components)), S.One
        )
        ratios = [sympy.factor_terms(each.xreplace(bells) / common.xreplace(bells)) for each in functions]
        polynomials = rf"\left({', '.join(map(self.formulas, ratios))}\right)"
        return polynomials if common == 1 else rf"{polynomials}\, {self._fixed(common)}"

    def _fixed(self, function: Expr) -> str:
        """A function of velocity, by the user's name for it if it has one."""
        velocity = self.model.velocity.components
        for name, value in self.model.definitions.items() if not function.is_number else ():
            if is_static(value) and separate(inline(value), velocity) == separate(function, velocity):
                return symbol(name)
        return self.formulas(function)


def kinetic_equations(system: System, formulas: Formulas) -> list[Equation]:
    return [Equation(system, each, formulas) for each in system.structure.balances if each.unknown.kinetic]
