"""The section on the micro-macro system of one kinetic unknown."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import sympy

from apnn.compiler.analysis.probe import TOLERANCE, relative_size
from apnn.compiler.calculus import put_in
from apnn.compiler.derivation.micro_macro import MicroMacro
from apnn.compiler.documents.asymptotics import Equation, bracketed
from apnn.compiler.documents.blocks import Block, Heading, say, show
from apnn.compiler.documents.symbols import symbol
from apnn.compiler.graph import Boltzmann, Expr, Integral, find

EQUILIBRIUM = r"\mathcal{E}"
MOST_OPERATIONS_SHOWN = 8


def moments(term: str) -> str:
    return term if term == "0" else rf"\langle \varphi\, {term} \rangle"


def _micro(term: str) -> str:
    return term if term == "0" else rf"(I - \Pi)\, {term}"


def micro_macro(equation: Equation, derived: MicroMacro) -> Iterator[Block]:
    split, formulas = derived.split, equation.formulas
    g, fields = symbol(split.remainder.label), ", ".join(map(formulas, split.macro))
    yield Heading(f"The micro-macro system{equation.suffix}")
    yield say(f"The unknowns are ${fields}$ and the remainder ${g}$ in the decomposition")
    departure = equation.times(bracketed(_departure(derived, g)))
    yield show(rf"{equation.f} = {EQUILIBRIUM} + {departure}, \qquad {moments(g)} = 0")
    span = "equilibria" if split.linear else "tangent of the equilibria at a reference state"
    yield say(
        rf"Let $\Pi$ project onto the {span}, along the functions with no conserved moments, so that "
        rf"$\Pi {g} = 0$. The moments of the equation give the macro equation, and $I - \Pi$ the micro equation:"
    )
    rows = _system_rows(equation, derived, EQUILIBRIUM, g)
    yield show(*rows)
    if any(r"D\mathcal" in row for row in rows):
        step = rf"\mathcal{{F}}({EQUILIBRIUM} + {equation.times(g)}) - \mathcal{{F}}({EQUILIBRIUM})"
        difference = equation.over(rf"\left[{step}\right]")
        yield say(
            rf"Here $D\mathcal{{F}}({g}) = {difference}$. The compiler cancels this difference symbolically, "
            "so that no rounding error is divided by a small number."
        )
    if derived.multipliers:
        yield say(
            r"The data carry no sound, so the third equation is imposed as a constraint. Its multiplier, which "
            rf"holds the pressure, is a second equilibrium ${EQUILIBRIUM}_1$ with the fields "
            f"${', '.join(map(formulas, derived.multipliers))}$."
        )
    if find(Boltzmann, equation.balance.stiff) and equation.balance.middle == 0:
        yield say("These are the decomposition (38) and the equations (41) and (42) of the APNN paper.")


def galerkin_rows(equation: Equation) -> list[str]:
    """The system mode by mode, if the modes are coupled through a linear collision term alone."""
    derived, balance = equation.derived, equation.balance
    if derived is None or derived.multipliers or not _is_linear(equation, balance.stiff):
        return []
    if not all(part == 0 or equation.streams(part) for part in (equation.rest, balance.middle)):
        return []
    g = symbol(derived.split.remainder.label)
    coupled = rf"\sum_{{k=1}}^{{K}} \mathbb{{E}}\left[\psi_i\, \psi_k\, \mathcal{{Q}}\right]({{{g}}}^k)"
    return _system_rows(equation, derived, f"{EQUILIBRIUM}^i", f"{{{g}}}^i", coupled)


def _departure(derived: MicroMacro, g: str) -> str:
    return f"{g} + {EQUILIBRIUM}_1" if derived.multipliers else g


def _system_rows(equation: Equation, derived: MicroMacro, equilibrium: str, g: str, collisions: str = "") -> list[str]:
    balance, total, times = equation.balance, equation.formulas.total, equation.times
    departure = _departure(derived, g)

    def slow(project: Callable[[str], str]) -> list[str]:
        if not equation.streams(equation.rest):
            return [project(equation.apply(equation.rest, "T", f"{equilibrium} + {times(bracketed(departure))}"))]
        large, small = (project(equation.apply(equation.rest, "T", each)) for each in (equilibrium, departure))
        return [large, times(small)]

    conserved = f"({equilibrium} + {times(f'{equilibrium}_1')})" if derived.multipliers else equilibrium
    macro = [equation.rate(moments(conserved)), *slow(moments)]
    micro = [
        times(equation.rate(g)),
        "0" if derived.split.linear else _micro(equation.rate(equilibrium)),
        *slow(_micro),
    ]
    collisions = collisions or _collisions(equation, derived, g)
    if balance.middle == 0:
        return [f"{total(macro)} = 0", f"{total(micro)} = {collisions}"]
    streaming = equation.apply(balance.middle, "S", equilibrium)
    moved = _change(equation, balance.middle, "S", departure)
    macro += [moments(moved), equation.over(moments(streaming)) if derived.fast != 0 else "0"]
    small = times(rf"\left[{total([*micro, _micro(moved)])}\right]")
    constraint = [f"{moments(streaming)} = 0"] * (derived.constraint != 0)
    return [f"{total(macro)} = 0", f"{total([small, _micro(streaming)])} = {collisions}", *constraint]


def _collisions(equation: Equation, derived: MicroMacro, g: str) -> str:
    """In full where it is short, as BGK's −g is."""
    short = sympy.count_ops(derived.balance) <= MOST_OPERATIONS_SHOWN and not find(Integral, derived.balance)
    if equation.balance.middle == 0 and short and not find(Boltzmann, derived.balance):
        return equation.formulas(-derived.balance)
    return _change(equation, equation.balance.stiff, "Q", g if derived.split.linear else _departure(derived, g))


def _change(equation: Equation, part: Expr, letter: str, g: str) -> str:
    """(part(E + ε g) − part(E))/ε, which is part(g) if it is linear."""
    return equation.apply(part, letter, g) if _is_linear(equation, part) else rf"D\mathcal{{{letter}}}({g})"


def _is_linear(equation: Equation, part: Expr) -> bool:
    probe = equation.structure.probe
    evaluate = probe.evaluator()
    doubled = put_in(part, {equation.unknown: 2 * equation.unknown})
    return probe.is_affine(part) and relative_size(evaluate(doubled - 2 * part), evaluate(part)) < TOLERANCE
