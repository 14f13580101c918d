"""The section on the fluid limit, and its name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy

from apnn.compiler.derivation.micro_macro import MicroMacro
from apnn.compiler.derivation.system import System
from apnn.compiler.documents.asymptotics import Equation
from apnn.compiler.documents.blocks import Block, Heading, say, show
from apnn.compiler.documents.formulas import Formulas
from apnn.compiler.documents.micro_macro import EQUILIBRIUM, moments
from apnn.compiler.documents.symbols import symbol
from apnn.compiler.graph import Axis, Boltzmann, axes, axis_of, find, uses

STOKES_FOURIER = (
    r"\nabla_x \cdot u = 0, \qquad \nabla_x (\rho + \theta) = 0, \qquad \theta = \frac{\sqrt{6}}{3}\, T",
    r"\partial_t u + \nabla_x p = \nu\, \Delta_x u",
    r"\partial_t \left(\frac{3}{2}\, \theta - \rho\right) = \kappa\, \Delta_x \theta",
)
COEFFICIENTS = (
    r"\nu = -\langle A, \mathcal{L}^{-1} A \rangle, \qquad A = v_1 v_2 \sqrt{\mathcal{M}(1, 0, 1)}",
    r"\kappa = -\langle C, \mathcal{L}^{-1} C \rangle, \qquad"
    r" C = \frac{1}{2}\, v_1 \left(|v|^2 - 5\right) \sqrt{\mathcal{M}(1, 0, 1)}",
)


def _is_gas(derived: MicroMacro) -> bool:
    """Whether mass, momentum and energy are all conserved."""
    polynomials = derived.split.collision.polynomials
    return len(polynomials) > 2 and sympy.total_degree(polynomials[-1]) == 2


def _is_stokes_fourier(equation: Equation) -> bool:
    balance = equation.balance
    uniform = all(Axis.SPACE not in axes(balance.stiff.diff(each)) for each in find(Boltzmann, balance.stiff))
    plain = bool(find(Boltzmann, balance.stiff)) and balance.evolves and equation.rest == 0
    return plain and uniform and equation.streams(balance.middle)


def limit_name(system: System, equations: Sequence[Equation]) -> str | None:
    """What the limit is called; None if nothing is both stiff and split."""
    stiff = [(each, each.derived) for each in equations if each.derived is not None and each.epsilon]
    if not stiff:
        return None
    equation, derived = stiff[0]
    if system.limit is None:
        return "the Stokes-Fourier system" if _is_stokes_fourier(equation) else "not closed in elementary terms"
    if derived.equation.middle != 0:
        flux = [
            each for law in system.limit.laws.values() for c, each in law.fluxes.items() if axis_of(c) is Axis.SPACE
        ]
        drifts = any(not op.derivatives for each in flux for op in uses(each, *derived.split.macro))
        return "a drift-diffusion equation" if drifts else "a diffusion equation"
    if _is_gas(derived) and system.structure.model.space:
        return "the acoustic equations" if derived.split.linear else "the compressible Euler equations"
    return "a drift equation" if system.structure.regime == "high_field" else "the balance of the conserved moments"


def fluid_limit(system: System, equations: Sequence[Equation], formulas: Formulas) -> Iterator[Block]:
    name, knudsen = limit_name(system, equations), system.structure.model.knudsen
    if name is None or knudsen is None:
        return
    yield Heading("The fluid limit")
    small = rf"As ${symbol(knudsen.label)} \to 0$"
    if system.limit is None:
        for equation in equations:
            yield from _formal(equation, small) if equation.derived is not None and equation.epsilon else ()
        return
    if system.limit.remainders:
        yield say(f"{small} the micro equation can be solved for the remainder,")
        yield show(*(f"{formulas(g)} = {formulas(sympy.factor_terms(v))}" for g, v in system.limit.remainders.items()))
        yield say(f"and the macro equation closes as {name}:")
    else:
        yield say(f"{small} the remainder drops out of the macro equation, which leaves {name}:")
    laws = system.limit.laws.values()
    yield show(*(f"{formulas.total([formulas.divergence(law.fluxes), formulas(law.rest)])} = 0" for law in laws))
    if any(find(Boltzmann, each.balance.stiff) for each in equations):
        yield say(r"This is (44) of the APNN paper; $T$ is the coefficient of $(|v|^2 - 3)/\sqrt{6}$.")


def _formal(equation: Equation, small: str) -> Iterator[Block]:
    balance, derived, total = equation.balance, equation.derived, equation.formulas.total
    assert derived is not None
    equilibrium, g = EQUILIBRIUM, symbol(derived.split.remainder.label)
    macro = [equation.rate(moments(equilibrium))]
    macro += [moments(equation.apply(equation.rest, "T", equilibrium))]
    if balance.middle == 0:
        yield say(f"{small}, formally,")
        yield show(f"{total(macro)} = 0")
        return
    streaming = equation.apply(balance.middle, "S", equilibrium)
    constrained = derived.fast != 0 or derived.constraint != 0
    moved = equation.apply(balance.middle, "S", rf"{g} + \mathcal{{E}}_1" if constrained else g)
    yield say(rf"{small}, with $\mathcal{{L}}$ the linearization of $\mathcal{{Q}}$ at ${equilibrium}$, formally")
    yield show(
        rf"{g} = \mathcal{{L}}^{{-1}} (I - \Pi)\, {streaming}",
        total([*macro, moments(moved)]) + " = 0",
        *[f"{moments(streaming)} = 0"] * constrained,
    )
    if constrained:
        yield say(r"The equilibrium $\mathcal{E}_1$ is the multiplier of the last equation, a constraint.")
    if _is_stokes_fourier(equation):
        yield say("Written out, this is the Stokes-Fourier system, with incompressibility and the Boussinesq relation:")
        yield show(*STOKES_FOURIER)
        yield say(r"The viscosity and the conductivity are brackets in $L^2(\mathrm{d}v)$:")
        yield show(*COEFFICIENTS)
