"""The first section of the derivation: the problem as the spec states it."""

from __future__ import annotations

import math
from collections.abc import Iterator

from apnn.compiler.documents.blocks import Block, Heading, Items, Paragraph, line, say, show
from apnn.compiler.documents.formulas import Formulas
from apnn.compiler.documents.symbols import number, symbol
from apnn.compiler.documents.written import Written
from apnn.compiler.graph import Boltzmann, Gaussian, find
from apnn.compiler.model import Interval, Model, RandomVariable
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_kinetic

MOST_VARIABLES_SHOWN = 4
MAXWELLIAN = r"\mathcal{M}(\rho, u, T) = \rho\, (2 \pi T)^{-d/2} \exp\left(-\frac{|v - u|^2}{2 T}\right)"
BOLTZMANN = (
    r"\mathcal{L}_B(h) = \sqrt{\mu} \iint B\, \mu_* \left(\frac{h'_*}{\sqrt{\mu'_*}} + \frac{h'}{\sqrt{\mu'}}"
    r" - \frac{h_*}{\sqrt{\mu_*}} - \frac{h}{\sqrt{\mu}}\right) \mathrm{d}v_*\, \mathrm{d}\sigma"
)


def problem(model: Model) -> Iterator[Block]:
    written, document = Written(model), model.document
    if model.description:
        yield Paragraph((model.description,))
    yield Heading("The problem")
    yield say(f"For {', '.join(_domain(model, written))},")
    yield show(*map(written, _listed(document["equation"])))
    if definitions := document.get("definitions"):
        yield say("where")
        yield show(*(f"{written(name)} = {written(value)}" for name, value in definitions.items()))
    yield from _notation(model)
    if given := [*_parameters(model, written), *_random_variables(model)]:
        yield say(f"Here {'; '.join(given)}.")
    if initial := document.get("initial"):
        yield say("The initial data are" if model.time else "The starting guess is")
        yield show(*(f"{symbol(name)} = {written(value)}" for name, value in initial.items()))
    closed = [*(each.coordinate for each in model.boundary if each.kind == "periodic"), *model.velocity.periodic]
    if periodic := dict.fromkeys(symbol(each.label) for each in closed):
        yield say(f"The solution is periodic in ${', '.join(periodic)}$.")
    if faces := tuple(map(line, _boundary(model))):
        yield say("The boundary conditions are:")
        yield Items(faces)
    if model.totals:
        formulas = Formulas(model)
        measure = r"\,".join(rf"\mathrm{{d}}{symbol(each.coordinate.label)}" for each in model.space)
        yield say("The equations conserve these integrals, which therefore keep their initial values:")
        yield show(*(rf"\int {formulas.operand(e.density)} \,{measure} = {formulas(e.value)}" for e in model.totals))
    if conditions := document.get("conditions"):
        yield say("The solution is made unique by")
        yield show(*map(written, _listed(conditions)))


def _listed(equations: str | list[str]) -> list[str]:
    return equations if isinstance(equations, list) else [equations]


def _domain(model: Model, written: Written) -> Iterator[str]:
    velocity = model.velocity
    yield from (f"${_membership(model, written, each)}$" for each in (*model.extent, *velocity.intervals))
    if velocity.kind == "discrete":
        yield f"{len(velocity.values)} discrete velocities $v$"
    elif velocity.kind != "box":
        yield f"$v$ on the unit {velocity.kind}"
    yield from (f"${_membership(model, written, each)}$" for each in model.internal)


def _membership(model: Model, written: Written, interval: Interval) -> str:
    name = interval.coordinate.label
    if math.isinf(interval.lower) and math.isinf(interval.upper):
        return rf"{symbol(name)} \in \mathbb{{R}}"
    stated = next(section[name] for section in model.document["domain"].values() if name in section)
    return rf"{symbol(name)} \in [{', '.join(map(written, stated))}]"


def _notation(model: Model) -> Iterator[Block]:
    stated = [*(side for each in model.equations for side in (each.left, each.right)), *model.initial.values()]
    boltzmann = bool(find(Boltzmann, *stated))
    if boltzmann or find(Gaussian, *stated):
        yield say(f"The Maxwellian in $d = {len(model.velocity.components)}$ dimensions is ${MAXWELLIAN}$.")
    if boltzmann:
        yield say(r"With $\mu = \mathcal{M}(1, 0, 1)$, the linearized Boltzmann operator of the kernel $B$ is")
        yield show(BOLTZMANN)


def _parameters(model: Model, written: Written) -> Iterator[str]:
    for name, value in model.document.get("parameters", {}).items():
        if isinstance(value, dict) and "guess" in value:
            yield f"${symbol(name)}$ is inferred, starting from ${written(value['guess'])}$"
        elif isinstance(value, dict):
            yield rf"${symbol(name)} \in [{', '.join(map(written, value['range']))}]$ is an input of the network"
        else:
            yield f"${symbol(name)} = {written(value)}$"
    for each in model.fields:
        yield f"${symbol(each.name)}$ is inferred, as a series of {len(each.coefficients)} terms"


def _random_variables(model: Model) -> Iterator[str]:
    by_law: dict[str, list[str]] = {}
    for variable in model.random_variables:
        by_law.setdefault(_law(variable), []).append(symbol(variable.symbol.label))
    for law, names in by_law.items():
        shown = names if len(names) <= MOST_VARIABLES_SHOWN else [names[0], r"\ldots", names[-1]]
        yield f"${', '.join(shown)}$ {'is random,' if len(names) == 1 else 'are independent and'} {law}"


def _law(variable: RandomVariable) -> str:
    shape = f"$({', '.join(map(number, variable.shape))})$" * bool(variable.shape)
    support = f" on $[{', '.join(map(number, variable.range))}]$" * (variable.distribution in ("uniform", "beta"))
    return f"{variable.distribution}{shape}{support}"


def _boundary(model: Model) -> Iterator[str]:
    formulas, normalise = Formulas(model), Normaliser(model)
    for each in (each for each in model.boundary if each.kind != "periodic"):
        unknown = symbol(each.unknown.label)
        face = f"${symbol(each.coordinate.label)} = {number(model.bounds(each.coordinate)[each.side == 'upper'])}$"
        if "value" not in each.data:
            yield f"a {each.kind} wall for ${unknown}$ at {face}"
            continue
        data = {key: normalise(value) for key, value in each.data.items()}
        slope = rf"\partial_n {unknown}"
        left = slope if each.kind == "neumann" else unknown
        if each.kind == "robin":
            left = rf"{formulas.operand(data['a'])}\, {unknown} + {formulas.operand(data['b'])}\, {slope}"
        incoming = ", for incoming velocities" * is_kinetic(each.unknown)
        yield f"${left} = {formulas(data['value'])}$ at {face}{incoming}"
