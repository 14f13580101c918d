"""Stage 6: a tree that follows the schema becomes a `Model`. Each section is tried even if others have faults."""

from __future__ import annotations

from functools import partial

import sympy

from apnn.compiler.errors import Place
from apnn.compiler.graph import COS_THETA, RELATIVE_SPEED
from apnn.compiler.language import algebra, declarations, differential, domain, integrals, outputs, pointwise, tabulated
from apnn.compiler.language.boundary import read_boundary
from apnn.compiler.language.equations import (
    check_counts,
    read_conditions,
    read_equations,
    read_knudsen,
    read_loss,
    sides,
)
from apnn.compiler.language.fields import declare_fields
from apnn.compiler.language.initial import check_initial_given, read_initial
from apnn.compiler.language.report import Report, Reported, attempt, every
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.language.uncertainty import declare_variables, read_uncertainty
from apnn.compiler.language.values import labelled
from apnn.compiler.model import Model

_MODULES = pointwise, tabulated, algebra, differential, integrals
BUILTINS = {each.name: each for module in _MODULES for each in module.BUILTINS}
CONSTANTS = {"pi": sympy.pi, "π": sympy.pi, "inf": sympy.oo, "relative_speed": RELATIVE_SPEED, "cos_theta": COS_THETA}


def build_model(root: Item, report: Report) -> Model:
    """Raises `Reported` if the report holds any fault."""
    scope = Scope(report, BUILTINS)
    scope.implicit |= CONSTANTS
    domain.declare_coordinates(scope, root.entries["domain"])
    declarations.declare_unknowns(scope, root)
    fields = declare_fields(scope, root)
    parameters = declarations.declare_parameters(scope, root)
    declare_variables(scope, root)
    declarations.declare_definitions(scope, root)
    declarations.check_declarations(scope)

    frame = scope.frame
    intervals = attempt(every, partial(domain.read_intervals, scope), (frame.time, frame.space, frame.internal))
    velocity = attempt(domain.read_velocity, scope, root)
    uncertainty = attempt(read_uncertainty, scope, root)
    unknowns = attempt(every, partial(declarations.read_unknown, scope), scope.named("unknown"))
    equations = attempt(read_equations, scope, root)
    if equations is not None and unknowns and scope.complete:
        attempt(check_counts, scope, root, equations, unknowns)
    if equations:
        attempt(check_initial_given, scope, root, sides(equations))
    boundary = attempt(read_boundary, scope, root, unknowns, sides(equations or [])) if unknowns else None
    conditions = attempt(read_conditions, scope, root)
    knudsen = attempt(read_knudsen, scope, root)
    initial = attempt(read_initial, scope, root)
    loss = attempt(read_loss, scope, root)
    reported = attempt(outputs.read_outputs, scope, root)
    exact = attempt(outputs.read_exact, scope, root)
    observations = attempt(outputs.read_observations, scope, root, parameters)
    if report:
        raise Reported

    assert intervals and velocity and unknowns and equations and loss and reported
    assert boundary is not None and conditions is not None and initial is not None and exact is not None
    time, space, internal = intervals
    declared = {name: parameters[name] for name in scope.named("parameter") if name in parameters}  # in written order
    coefficients = {each.symbol.label: each for field in fields for each in field.coefficients}
    measured = outputs.measured_outputs(scope, [*exact, *(each.name for each in fields)], observations)
    places = {path: item.place for path, item in root.walk()}
    places[()] = Place(root.place.file)  # what no section states has no line to show
    return Model(
        name=root.entries["name"].text,
        description=str(root.option("description", "")).strip(),
        time=time[0] if time else None,
        space=space,
        velocity=velocity,
        internal=internal,
        parameters=declared | coefficients,
        fields=tuple(fields),
        uncertainty=uncertainty,
        unknowns=tuple(unknowns),
        equations=tuple(equations),
        conditions=conditions,
        knudsen=knudsen,
        regime=root.entries["scaling"].option("regime") if knudsen is not None else None,
        initial=initial,
        boundary=boundary,
        loss=loss,
        observations=observations,
        outputs=reported | measured,
        exact=exact,
        document=root.plain(scope.attachments.rewritten()),
        files=scope.attachments.files,
        places=places,
        definitions={
            label: expr for name in scope.named("definition") for label, expr in labelled(name, scope.value(name))
        },
    )
