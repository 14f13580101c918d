"""The `equation`, `conditions`, `scaling` and `loss` sections."""

from __future__ import annotations

from functools import partial

from apnn.compiler import graph
from apnn.compiler.graph import Axis, Expr, Named, Node, Unknown
from apnn.compiler.language import demands, shapes
from apnn.compiler.language.evaluate import Evaluator
from apnn.compiler.language.report import Fault, Reported, counted, every, listed, suggest
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.language.values import describe, is_scalar, scalars
from apnn.compiler.model import Equation, Loss, UnknownFunction

_VARYING_KNUDSEN = "if it varies, write it as a parameter times a function, such as eps*(2 + sin(x)), and name `eps`"


def sides(equations: list[Equation]) -> list[Expr]:
    return [side for equation in equations for side in (equation.left, equation.right)]


def read_equations(scope: Scope, root: Item) -> list[Equation]:
    groups = every(partial(_equations, scope, scalar=True), root.entries["equation"].elements)
    return [equation for group in groups for equation in group]


def read_conditions(scope: Scope, root: Item) -> tuple[Equation, ...]:
    items = root.entries["conditions"].elements if "conditions" in root.entries else []
    return tuple(equation for group in every(partial(_equations, scope, scalar=False), items) for equation in group)


def _equations(scope: Scope, item: Item, scalar: bool) -> list[Equation]:
    evaluator = Evaluator(scope, item)
    tree = evaluator.tree()
    with evaluator.blaming(tree):
        if tree.kind != "equation":
            raise Fault("an equation needs one `=`", "write `left = right`; a side may be 0")
        values = every(evaluator.value, tree.children)
    for side, value in zip(tree.children, values, strict=True):
        with evaluator.blaming(side):
            if scalar and not is_scalar(value):
                fix = "write dot(v, grad(f)) for transport, and take one entry of a vector with [0]"
                raise Fault(f"each side of an equation must be a scalar, and this is {describe(value)}", fix)
            demands.require_closed(value, "the equation")
    with evaluator.blaming(tree):
        left, right = map(scalars, shapes.aligned(scope.frame, values, "equate"))
        if not graph.find(Unknown, *(a - b for a, b in zip(left, right, strict=True))):
            raise Fault("the equation holds no unknown", f"write it in terms of {listed(scope.named('unknown'))}")
    return [Equation(a, b, item.within(tree.start, tree.end)) for a, b in zip(left, right, strict=True)]


def check_counts(scope: Scope, root: Item, equations: list[Equation], unknowns: list[UnknownFunction]) -> None:
    """There is one equation per unknown, and as many of them depend on velocity as there are kinetic unknowns."""
    place, report = root.entries["equation"].key_place, scope.report
    if len(equations) != len(unknowns):
        cause = f"the spec has {counted(len(equations), 'equation')} for {counted(len(unknowns), 'unknown')}"
        fix = "give one equation per unknown; a constraint belongs under `conditions`; a field to infer takes a `guess`"
        raise report.add(place, cause, fix)
    used = graph.find(Unknown, *sides(equations))
    for unknown in unknowns:
        if unknown.symbol not in used:
            name = unknown.symbol.label
            raise report.add(scope.declarations[name].item.key_place, f"no equation holds `{name}`", "use or remove it")
    kinetic_unknowns = sum(unknown.kinetic for unknown in unknowns)
    if not kinetic_unknowns:
        raise report.add(root.entries["unknowns"].place, "no unknown is kinetic", "declare one, as in `f: kinetic`")
    kinetic_equations = sum(demands.is_kinetic(each.left, each.right) for each in equations)
    if kinetic_equations != kinetic_unknowns:
        cause = (
            f"the spec has {counted(kinetic_unknowns, 'kinetic unknown')}, "
            f"and {counted(kinetic_equations, 'equation')} in which the velocity is free"
        )
        raise report.add(place, cause, "in a field's equation, put kinetic unknowns inside integral(…)")


def read_knudsen(scope: Scope, root: Item) -> Node | None:
    if "scaling" not in root.entries:
        return None
    item = root.entries["scaling"].entries["knudsen"]
    parameters = scope.named("parameter")
    if item.text not in parameters:
        if not scope.complete:
            raise Reported
        fix = suggest(item.text, parameters, "declare it under `parameters`")
        if item.text in scope.declarations:
            fix = _VARYING_KNUDSEN
        raise scope.report.add(item.place, f"`knudsen` must name a parameter, and `{item.text}` is not one", fix)
    symbol = scope.value(item.text)
    place = scope.declarations[item.text].item.place
    if not isinstance(symbol, Node) or isinstance(symbol.op, Named):
        cause = f"the Knudsen number `{item.text}` must be one number, or have a range or a guess of its own"
        raise scope.report.add(place, cause, _VARYING_KNUDSEN)
    if not symbol.is_positive:
        fix = "give it a value above 0; for the fluid limit take a tiny one, such as 1e-8"
        raise scope.report.add(place, f"the Knudsen number `{item.text}` must be positive", fix)
    return symbol


def read_loss(scope: Scope, root: Item) -> Loss:
    if "loss" not in root.entries:
        return Loss()
    section, weight = root.entries["loss"], None
    kind = section.option("type", "weighted_l2" if "weight" in section.entries else None)
    if item := section.entries.get("weight"):
        if kind != "weighted_l2":
            fix = "remove it, or write `type: weighted_l2`"
            raise scope.report.add(item.key_place, f"the loss `{kind}` has no use for `weight`", fix)
        weight = demands.function(scope, item, "the weight")
        if graph.find(Unknown, weight) or Axis.RANDOM in graph.axes(weight):
            cause = "the weight cannot depend on an unknown or a random variable"
            raise scope.report.add(item.place, cause, "write a function of the velocity, such as 1 + 0.1*norm(v)^4")
        if scope.arithmetic.estimate(weight) is not None:
            demands.positive(scope, item, "the weight")
    return Loss(
        type=kind,
        weight=weight,
        norm=section.option("norm", "L2"),
        mode_exponent=float(section.option("mode_exponent", 0)),
        constraints=section.option("constraints", "auto"),
        terms={name: float(item.text) for name, item in section.section("terms").items()},
    )
