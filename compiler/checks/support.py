"""What the language can state and the solvers cannot do yet. Each feature is one function; delete it with the gap."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import sympy

from apnn.compiler.analysis.data import is_smooth_in_velocity
from apnn.compiler.calculus import differentiate
from apnn.compiler.checks.scan import Scan
from apnn.compiler.checks.statements import Statement
from apnn.compiler.checks.values import JUMPS, explicit_parts, jumps
from apnn.compiler.derivation.system import System
from apnn.compiler.emission.lower import Lowering, Unlowerable
from apnn.compiler.errors import Diagnostic, Place
from apnn.compiler.graph import (
    Axis,
    Boltzmann,
    Derivative,
    EdgeFlux,
    Expr,
    Integral,
    Trace,
    Unknown,
    axes,
    axis_of,
    descendants,
    find,
)
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import KINETIC, is_kinetic

Gap = tuple[Place, str, str]  # where, which feature, and what to do instead
REDUCING = ("output", "condition")  # the statements that may look at other points than their own


def _no_extent(model: Model) -> Iterator[Gap]:
    if not model.extent:
        yield model.place("domain"), "a problem with neither time nor space", "add a time and run to the steady state"


def _infinite_extent(model: Model) -> Iterator[Gap]:
    for interval in model.space:
        if math.isinf(interval.length):
            name = interval.coordinate.label
            yield model.place("domain", "space", name), f"an infinite range of `{name}`", "cut it to a finite interval"


def _partly_periodic(model: Model) -> Iterator[Gap]:
    periodic = {each.coordinate for each in model.boundary if each.kind == "periodic"}
    for each in model.boundary:
        if each.kind != "periodic" and each.coordinate in periodic:
            feature = f"an axis, `{each.coordinate.label}`, that is periodic for only some unknowns"
            yield model.place("boundary", each.coordinate.label), feature, "make it periodic for all, or for none"


def _partial_integrals(model: Model, statement: Statement) -> Iterator[tuple[str, str]]:
    for op in find(Integral, statement.expr).values():
        over = {axis_of(each) for each in op.over}
        if over <= {Axis.TIME, Axis.SPACE}:
            if statement.role not in REDUCING:
                fix = "write its value if you know it, or else use a field"
                feature = "an integral over space or time, outside `outputs` and `conditions`,"
                yield f"{feature} that the initial data do not fix", fix
        elif over - KINETIC:
            yield "an integral over a parameter or a random variable", "integrate over velocity, space and time alone"
        elif Axis.PRIMED in over | axes(op.operand) and len(op.over) < len(model.kinetic_coordinates):
            yield "a kernel in an integral over part of the velocity coordinates", "integrate over all of them"


def _traces(model: Model, statement: Statement) -> Iterator[tuple[str, str]]:
    if statement.role not in REDUCING and not all(op.is_reflection for op in find(Trace, statement.expr).values()):
        fix = "use a moment instead; only a reflection, at(f, v, -v), may stand anywhere"
        yield "`at(…)` on an unknown or an integral, outside `outputs` and `conditions`,", fix


def _outer_derivatives(model: Model, statement: Statement) -> Iterator[tuple[str, str]]:
    if find(Derivative, statement.expr):
        yield (
            "a velocity derivative of the Boltzmann operator, or a derivative of `at(…)`,",
            "differentiate its operand instead",
        )


def _derivatives_on_sets(model: Model, statement: Statement) -> Iterator[tuple[str, str]]:
    along = {each for op in find(Unknown, statement.expr).values() for each in op.derivatives}
    if model.velocity.kind != "box" and along & set(model.velocity.components):
        fix = "give the velocity a range; a direction can be written with its angles as the coordinates"
        yield f"a derivative in velocity on a {model.velocity.kind} domain", fix


def _mixed_time_derivatives(model: Model, statement: Statement) -> Iterator[tuple[str, str]]:
    if statement.role != "equation":
        return
    for op in find(Unknown, statement.expr).values():
        if len(op.derivatives) > 1 and any(axis_of(each) is Axis.TIME for each in op.derivatives):
            fix = "name the inner derivative as another unknown, with an equation of its own"
            yield f"a mixed time derivative of `{op.label}`", fix


def has_dense_kernel(expr: Expr) -> bool:
    """In normal form, only a kernel that is no sum of products keeps its primed integral."""
    return any(op.is_kernel for op in find(Integral, expr).values())


def _dense_kernels(model: Model, statement: Statement) -> Iterator[tuple[str, str]]:
    if has_dense_kernel(statement.expr) and len(model.velocity.intervals) > 2:
        feature = "a kernel in three velocity dimensions that is no sum of products a(v) b(v')"
        yield feature, "expand it in such products, for instance in powers of dot(v, v')"


def _jumps_in_initial_data(model: Model, statement: Statement) -> Iterator[tuple[str, str]]:
    """No front is found for such a jump, so the network would keep it in place with no residual to show for it."""
    if statement.role != "initial" or model.time is None or model.loss.constraints == "soft" or not can_sample(model):
        return
    for along in (each.coordinate for each in model.space):
        if any(jumps(Scan(model, inside=True), part, along) for part in explicit_parts(statement.expr)):
            fix = "write it with `where`, or write `constraints: soft` under `loss`"
            yield f"a jump of the initial data along `{along.label}`, by `floor` or `mod`,", fix


def _jumps_in_velocity(model: Model, statement: Statement) -> Iterator[tuple[str, str]]:
    """Where the equation differentiates a jump, its residual has no finite norm to minimise."""
    if statement.role != "initial" or model.time is None or not can_sample(model):
        return
    if is_smooth_in_velocity([statement.expr]):
        return
    normalise, kinds = Normaliser(model), (*JUMPS, sympy.Heaviside)
    stated = find(Unknown, *(normalise(each.left - each.right) for each in model.equations)).values()
    for along in model.kinetic_coordinates:
        rough = statement.expr
        for order in range(max(op.derivatives.count(along) for op in stated)):
            if any(jumps(Scan(model, inside=True), part, along, kinds) for part in explicit_parts(rough)):
                feature = f"a {'kink' if order else 'jump'} of the initial data in `{along.label}`"
                fix = f"smooth it, as (erf(({along.label} + 1)/0.3) - erf(({along.label} - 1)/0.3))/2 does a box"
                yield f"{feature}, where the equation's derivative in `{along.label}` is infinite,", fix
                return
            rough = differentiate(rough, along)


MODEL_GAPS = (_no_extent, _infinite_extent, _partly_periodic)
EXPRESSION_GAPS = (
    _partial_integrals,
    _traces,
    _outer_derivatives,
    _derivatives_on_sets,
    _mixed_time_derivatives,
    _dense_kernels,
    _jumps_in_initial_data,
    _jumps_in_velocity,
)


def _refusal(place: Place, feature: str, fix: str) -> Diagnostic:
    return Diagnostic(place, f"{feature} is not supported yet", fix)


def can_sample(model: Model) -> bool:
    """Whether the domain is one that the numerical checks can cover."""
    return not any(_infinite_extent(model))


def of_model(model: Model) -> list[Diagnostic]:
    return [_refusal(*gap) for gaps in MODEL_GAPS for gap in gaps(model)]


def of_statements(model: Model, stated: Sequence[Statement]) -> list[Diagnostic]:
    return [_refusal(each.place, *gap) for each in stated for gaps in EXPRESSION_GAPS for gap in gaps(model, each)]


def of_system(system: System) -> Iterator[Diagnostic]:
    """Only collision operators and kernels can fail to fold into matrices, so only they are tried."""
    model = system.structure.model
    lower, groups = Lowering(model), (*system.groups, *system.built_in)
    exprs = [(each.residual, each.place) for each in system.structure.balances]
    exprs += [(term.residual, model.place("equation")) for group in groups for term in group.terms]
    exprs += [(value, model.place("outputs")) for value in system.outputs.values()]
    exprs += [(each.integrand, model.place("outputs")) for each in system.functionals.values()]
    exprs += [(value, model.place("exact")) for value in system.exact.values()]
    exprs += [(value, model.place("initial")) for value in system.start.values()]
    for expr, place in exprs:
        try:
            for operator in descendants(expr):
                if isinstance(operator.op, Boltzmann | Integral | EdgeFlux) and is_kinetic(operator):
                    lower.require_matrix(operator)
        except Unlowerable as error:
            yield _refusal(place, *error.args)
            return
