"""The derivation: from the equation as written to the loss that is trained."""

from __future__ import annotations

from collections.abc import Iterator

from apnn.compiler.checks.kernels import assumptions
from apnn.compiler.checks.weights import admissibility
from apnn.compiler.derivation.system import System
from apnn.compiler.documents.asymptotics import kinetic_equations
from apnn.compiler.documents.blocks import Block, Document, Heading, Items, line, say
from apnn.compiler.documents.fluid import fluid_limit
from apnn.compiler.documents.formulas import Formulas
from apnn.compiler.documents.loss import loss, uncertainty
from apnn.compiler.documents.micro_macro import micro_macro
from apnn.compiler.documents.problem import problem
from apnn.compiler.documents.summary import numerics
from apnn.compiler.settings import Settings

PAPER = (
    "The APNN paper is “Error estimates of asymptotic-preserving neural networks in approximating stochastic "
    "linearized Boltzmann equation”."
)
MATHEMATICS = {  # the plain words of a message, as they are set here
    "D = min(b0 − (2^q + 2) |b1| C_z)": r"$D = \min(b_0 - (2^q + 2)\, |b_1|\, C_z)$",
    "with C_z": "with $C_z$",
    "no C_z": "no $C_z$",
    "i^p": "$i^p$",
    "|v|^β": r"$|v|^\beta$",
    "∫ (1 + |v|²)²/w² dv": r"$\int (1 + |v|^2)^2/w^2 \,\mathrm{d}v$",
    "`": "",
}


def _with_mathematics(message: str) -> str:
    for words, mathematics in MATHEMATICS.items():
        message = message.replace(words, mathematics)
    return message


def derivation(system: System, settings: Settings) -> Document:
    return Document(system.structure.model.name, tuple(_blocks(system, settings)))


def _blocks(system: System, settings: Settings) -> Iterator[Block]:
    model = system.structure.model
    formulas = Formulas(model)
    equations = kinetic_equations(system, formulas)
    yield from problem(model)
    for equation in equations:
        yield from equation.scaled()
        if equation.derived is not None:
            yield from equation.equilibria(equation.derived)
            yield from micro_macro(equation, equation.derived)
    yield from fluid_limit(system, equations, formulas)
    yield from uncertainty(system, settings.discretization, equations)
    yield from loss(system, formulas)
    yield from (say(_with_mathematics(f"{each.cause[0].upper()}{each.cause[1:]}.")) for each in admissibility(system))
    if found := assumptions(system):
        yield Heading("The assumptions of the convergence theorem")
        yield say(
            "The theorem of the APNN paper bounds the error by the loss, for a kernel "
            r"$B = |v - v_*|^\gamma\, b(\cos\theta, z)$ with $b = b_0 + b_1 z$ and $|z| \le C_z$. For this spec:"
        )
        yield Items(tuple(line(_with_mathematics(str(each))) for each in found))
    yield Heading("The discretization")
    yield say(
        "The network gives the coefficients of each function of velocity in a basis, where operators are matrices."
    )
    yield Items(tuple((f"{label.capitalize()}: {words}",) for label, words in numerics(system, settings)))
    if system.structure.has_boltzmann:
        yield say(PAPER)
