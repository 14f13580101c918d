"""Describes the emitted module to the runtime, as plain data: its inputs, regions and outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from apnn.compiler.analysis.probe import first_guesses
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.derivation.system import System
from apnn.compiler.emission.python import assembled
from apnn.compiler.graph import Expr, Unit, Unknown, coordinates, descendants, find
from apnn.compiler.layout import Derivatives, Functional, Guess, Input, Layout, Output, Region
from apnn.compiler.model import Model
from apnn.compiler.separation import is_kinetic
from apnn.compiler.settings import Settings


def layout_of(system: System, settings: Settings) -> Layout:
    structure = system.structure
    model = structure.model
    integrands = [each.integrand for each in system.functionals.values()]
    return Layout(
        name=model.name,
        inputs=tuple(_inputs(structure)),
        velocity=tuple(each.label for each in model.kinetic_coordinates),
        parameters={name: each.value for name, each in model.parameters.items() if each.kind == "fixed"},
        uncertainty=model.uncertainty,
        variables=system.variables,
        regions=tuple(_regions(system)),
        outputs=tuple(_outputs(system)),
        output_derivatives=_derivatives(model, [*system.outputs.values(), *integrands]),
        limit_derivatives=None if system.limit is None else _derivatives(model, system.limit.residuals.values()),
        exact=tuple(system.exact),
        soft=system.loss.constraints == "soft",
        mode_exponent=system.loss.mode_exponent,
        stiffness=_stiffness(system),
        departure=system.departure,
        diffusive=any(each.middle != 0 for each in structure.balances),
        settings=settings,
        functionals=tuple(
            Functional(name, tuple(c.label for c in each.over), {c.label: value for c, value in each.at})
            for name, each in system.functionals.items()
        ),
        guesses=tuple(Guess(name, value, model.parameters[name].log) for name, value in first_guesses(model).items()),
        observations=model.observations,
        fields=model.fields,
    )


def _inputs(structure: Structure) -> Iterator[Input]:
    model = structure.model
    if model.time is not None:
        yield Input(model.time.coordinate.label, "time", model.time.lower, model.time.upper)
    for each in model.space:
        yield Input(each.coordinate.label, "space", each.lower, each.upper, structure.is_periodic(each.coordinate))
    for name, parameter in model.parameters.items():
        if parameter.range is not None:
            yield Input(name, "parameter", *parameter.range, log=parameter.log)


def _outputs(system: System) -> Iterator[Output]:
    for name, value in system.structure.model.outputs.items():
        summed = tuple(each.label for op in find(Unit, system.outputs[name]).values() for each in op.over)
        yield Output(name, frozenset(each.label for each in coordinates(value)), is_kinetic(value), summed)


def _regions(system: System) -> Iterator[Region]:
    model = system.structure.model
    whole_unknowns = list(assembled(system).values())
    for group in system.groups:
        residuals = [term.residual for term in group.terms]
        yield Region(
            name=group.name,
            kind=group.kind,
            derivatives=_derivatives(model, residuals if group.kind == "interior" else residuals + whole_unknowns),
            coordinate=None if group.coordinate is None else group.coordinate.label,
            side=group.side,
            terms=tuple(term.name for term in group.terms),
        )
    for name in system.conditioned:
        yield Region(name, "functional", _derivatives(model, [system.functionals[name].integrand]))


def _stiffness(system: System) -> tuple[str, float] | None:
    """The Knudsen number's name, and the power of it that the stiff part is divided by."""
    structure = system.structure
    for balance in (*(each.equation for each in system.micro_macro.values()), *structure.exchange.balances):
        if structure.model.knudsen in descendants(balance.stiffness):
            knudsen, power = balance.stiffness.as_base_exp()
            return knudsen.label, float(power)
    return None


def _derivatives(model: Model, exprs: Iterable[Expr]) -> Derivatives:
    """The derivatives of unknowns in time and space that `exprs` ask for, and the value itself."""
    found = {
        tuple(along.label for along in op.derivatives if along not in model.kinetic_coordinates)
        for op in find(Unknown, *exprs).values()
    }
    return tuple(sorted(found | {()}))
