"""What a spec that reads well must still satisfy. Each check yields diagnostics, so one pass gives them all.

support.py     features that the solvers lack
values.py      coefficients, data and collision rates, over the whole domain
ranges.py      tables that stop short, and data that do not decay
slips.py       what is valid, but probably not meant
kernels.py     Boltzmann kernels, and the assumptions of the convergence theorem
walls.py       the coefficients of walls, and what walls and reflections ask of the velocity domain
edges.py       the ends of a velocity range
closed.py      the conditions that a closed steady problem needs
conservation.py  the integrals over space that were taken to be constant
weights.py     the norm of the loss
overrides.py   the `network` and `discretization` sections
readings.py    observations, and the parameters that they are to determine
coupling.py    stiff exchange between equations
fronts.py      jumps, shocks, and velocity grids too coarse for the data
sizes.py       what fits in memory

They share statements.py, which lists the expressions of a spec, and scan.py, which evaluates one all over the domain.
"""

from __future__ import annotations

from collections.abc import Iterable

from apnn.compiler.checks import (
    closed,
    conservation,
    coupling,
    edges,
    fronts,
    kernels,
    overrides,
    ranges,
    readings,
    sizes,
    slips,
    support,
    values,
    walls,
    weights,
)
from apnn.compiler.checks.statements import statements
from apnn.compiler.derivation.system import System
from apnn.compiler.errors import Diagnostic, SpecError, in_reading_order
from apnn.compiler.model import Model
from apnn.compiler.settings import Settings


def check_model(model: Model) -> list[Diagnostic]:
    """The checks that analysis relies on. Raises `SpecError`, or gives the warnings and notes."""
    stated = statements(model)
    found = [*support.of_model(model), *support.of_statements(model, stated), *overrides.of_model(model)]
    found += [*readings.of_model(model, stated), *walls.of_model(model), *slips.of_model(model)]
    found += walls.reflections(model, stated)
    if support.can_sample(model):
        found += [*kernels.signs(model), *values.of_statements(model, stated), *weights.sign(model)]
        found += [*ranges.of_statements(model, stated), *walls.coefficients(model)]
    return _without_errors(found)


def check_system(system: System, settings: Settings) -> list[Diagnostic]:
    """The checks on what was derived. Raises `SpecError`, or gives the warnings and notes."""
    return _without_errors(
        [
            *support.of_system(system),
            *values.of_structure(system.structure),
            *slips.of_structure(system.structure),
            *coupling.of_structure(system.structure),
            *edges.of_structure(system.structure),
            *closed.of_structure(system.structure),
            *conservation.of_structure(system.structure),
            *weights.admissibility(system),
            *kernels.theorem_note(system),
            *overrides.of_settings(system, settings),
            *walls.of_settings(system, settings),
            *fronts.of_settings(system, settings),
            *sizes.of_settings(system, settings),
        ]
    )


def _without_errors(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    ordered = in_reading_order(found)
    if errors := [each for each in ordered if each.severity == "error"]:
        raise SpecError(errors)
    return ordered
