"""The sections on the random variables and on the loss."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from apnn.compiler.checks.sizes import chaos_size
from apnn.compiler.derivation.system import System
from apnn.compiler.derivation.terms import RELATIVE_FLOOR, Group, Term
from apnn.compiler.documents.asymptotics import Equation
from apnn.compiler.documents.blocks import Block, Code, Heading, Items, Line, line, say, show
from apnn.compiler.documents.formulas import Formulas
from apnn.compiler.documents.micro_macro import galerkin_rows
from apnn.compiler.documents.symbols import number, symbol
from apnn.compiler.graph import Axis, Boltzmann, axis_of, find
from apnn.compiler.separation import is_kinetic
from apnn.compiler.settings import Discretization

RESIDUALS = {  # by the first word of a term's name
    "macro": r"d^{\mathrm{macro}}",
    "micro": r"d^{\mathrm{micro}}",
    "constraint": r"d^{\mathrm{constraint}}",
    "residual": "R",
    "conservation": r"d^{\mathrm{law}}",
    "initial": r"d^{\mathrm{ini}}",
    "condition": r"d^{\mathrm{c}}",
    "boundary": r"d^{\mathrm{b}}",
}


def _follows_paper(system: System) -> bool:
    boltzmann = find(Boltzmann, *(each.stiff for each in system.structure.balances))
    return system.loss.type == "apnn" and system.structure.regime == "acoustic" and bool(boltzmann)


def uncertainty(system: System, discretization: Discretization, equations: Sequence[Equation]) -> Iterator[Block]:
    model = system.structure.model
    if model.uncertainty is None:
        return
    yield Heading("The random variables")
    if model.uncertainty.method == "sampling":
        yield say("The random variables are inputs of the network, and the loss is averaged over their distribution.")
        return
    polynomials, nodes = chaos_size(model, discretization)
    galerkin = model.uncertainty.method == "galerkin"
    degree = f"of {'total degree' if galerkin else 'degree in each variable'} below {discretization.random_modes}"
    yield say(rf"Each unknown $U$ is expanded in the $K = {polynomials}$ orthonormal polynomials $\psi_i$ {degree}.")
    if galerkin:
        yield say(f"Each equation $d = 0$ is projected onto them, by a Gauss rule of {nodes} nodes:")
    else:
        yield say(f"Each equation $d = 0$ is imposed at the {nodes} Gauss nodes, where the expansion interpolates:")
    yield show(r"U = \sum_{i=1}^{K} U^i\, \psi_i(z), \qquad d^{\,i} = \mathbb{E}\left[d(U)\, \psi_i\right] = 0")
    if galerkin and (rows := [row for each in equations for row in galerkin_rows(each)]):
        cited = ", which is (53) of the APNN paper" * _follows_paper(system)
        yield say(rf"For $i = 1, \ldots, K$ this is the Galerkin system{cited}:")
        yield show(*rows)


def loss(system: System, formulas: Formulas) -> Iterator[Block]:
    yield Heading("The loss")
    yield from _residuals(system)
    yield from _norm(system, formulas)
    if laws := system.structure.exchange.laws:
        shared = "The stiff parts exchange between the equations, and conserve these sums across the unknowns:"
        yield say(shared if len(system.structure.exchange.balances) > 1 else "The stiff part conserves these moments:")
        yield show(*(f"{formulas(law)} = 0" for law in laws))
    yield say("The loss is the sum of these terms:")
    yield Items(tuple(_term(system, group, term) for group in system.groups for term in group.terms))
    if system.built_in:
        kinds = dict.fromkeys("the initial data" if g.kind == "initial" else "periodicity" for g in system.built_in)
        yield say(f"The network is built to satisfy {' and '.join(kinds)} for any weights, so that needs no term.")
    if _follows_paper(system):
        numbers = ("(55)", "(56)") if _is_modal(system) else ("(48)", "(50)")
        norm = f", in its $H^1$ form {numbers[1]}" * (system.loss.norm == "H1")
        yield say(f"This is the loss {numbers[0]} of the APNN paper{norm}.")


def _residuals(system: System) -> Iterator[Block]:
    present = {_kind(term) for group in system.groups for term in group.terms}
    whole = "the macro residual plus the micro residual" if system.micro_macro else "left side minus right side"
    meanings = {
        "macro": r"the residual of the macro equation, in an orthonormal basis of the range of $\Pi$",
        "micro": "the residual of the micro equation",
        "constraint": "the residual of the constraint",
        "residual": (
            f"the residual of an equation: {whole}"
            if system.loss.type != "apnn" and system.micro_macro
            else "the residual of an equation, scaled so that its stiffest term is of order one"
        ),
        "conservation": "a sum of moments of the equations in which their stiff parts cancel, with those left out",
        "initial": "the unknown minus its initial data",
        "condition": "left side minus right side of a condition",
        "boundary": "the mismatch with a boundary condition, or between opposite faces of a periodic axis",
    }
    yield say("With the network in place of the unknowns, write")
    yield Items(tuple(line(f"${RESIDUALS[kind]}$ for {words}") for kind, words in meanings.items() if kind in present))


def _norm(system: System, formulas: Formulas) -> Iterator[Block]:
    settled, model = system.loss, system.structure.model
    weight = "" if settled.type == "l2" else r"\omega\, " if settled.type == "apnn" else r"w^2\, "
    rows = [rf"\|d\|^2 = \int {weight}|d|^2 \,\mathrm{{d}}v"]
    if settled.weight is not None:
        rows[0] += rf", \qquad w = {formulas(settled.weight)}"
    if settled.type == "relative":
        rows[0] += rf", \qquad w = \frac{{1}}{{|f| + {number(float(RELATIVE_FLOOR))}}}"
    yield say("A function of velocity is measured by")
    yield show(*rows)
    if settled.type == "apnn":
        yield say(
            r"Here $\omega$ is the weight in which the velocity basis is orthonormal: 1 for a bounded velocity or a "
            "Boltzmann operator, and the reciprocal of the basis' Gaussian otherwise."
        )
    if settled.type == "relative":
        yield say("The weight is held constant in the gradient.")
    if _is_modal(system):
        index = "i" if len(model.random_variables) == 1 else r"(\deg \psi_i + 1)"
        yield say(f"The modes of a residual are weighted with the exponent $q = {number(settled.mode_exponent)}$:")
        yield show(rf"\|d\|_q^2 = \sum_{{i=1}}^{{K}} {index}^{{2q}}\, \|d^{{\,i}}\|^2")


def _is_modal(system: System) -> bool:
    random = system.structure.model.uncertainty
    return random is not None and random.method != "sampling"


def _kind(term: Term) -> str:
    return term.name.partition("_")[0]


def _term(system: System, group: Group, term: Term) -> Line:
    model = system.structure.model
    residual = RESIDUALS[_kind(term)]
    names = {each.name for each in group.terms}
    for along in (each.coordinate.label for each in model.space):
        if term.name.endswith(f"_d{along}") and term.name.removesuffix(f"_d{along}") in names and not term.gradient:
            residual = rf"\partial_{{{symbol(along)}}} {residual}"
    residual = rf"\nabla_v {residual}" if term.gradient else residual
    if group.kind == "face" and is_kinetic(term.residual):
        residual = rf"\sqrt{{(v \cdot n)_-}}\, {residual}"
    fixed = model.time.coordinate if group.kind == "initial" and model.time else group.coordinate
    free = [each.coordinate for each in model.extent if each.coordinate != fixed]
    free = [each for each in free if group.kind != "conditions" or axis_of(each) is Axis.TIME]
    square = rf"\|{residual}\|{'_q' * _is_modal(system)}^2"
    measure = "".join(rf"\,\mathrm{{d}}{symbol(each.label)}" for each in free)
    integral = rf"\int {square} {measure}" if free else square
    return Code(term.name), *line(": $" + rf"{number(term.multiplier)}\, " * (term.multiplier != 1) + f"{integral}$")
