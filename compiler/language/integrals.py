"""Integrals, traces, the Maxwellian and the linearized Boltzmann operator."""

from __future__ import annotations

import math
from functools import partial

import sympy

from apnn.compiler import graph
from apnn.compiler.graph import Axis, Boltzmann, Expr, Integral, Node, Trace, Unknown, node
from apnn.compiler.language import shapes
from apnn.compiler.language.arithmetic import replaced
from apnn.compiler.language.calls import Builtin, Call
from apnn.compiler.language.report import Fault, listed
from apnn.compiler.language.scope import Frame
from apnn.compiler.language.values import Value, as_tuple, describe, entrywise, scalars, shape


def velocity_vector(frame: Frame, value: Value, role: str) -> tuple[Expr, ...]:
    """One entry for each velocity component; 0 stands for the zero vector."""
    length = len(frame.velocity)
    entries = (value,) * length if value == 0 else as_tuple(shapes.lifted(frame, value, length))
    if shape(entries) != (length,):
        example = f"[{', '.join(['u'] + ['0'] * (length - 1))}]" if length > 1 else "one expression"
        raise Fault(f"{role} must be {describe(frame.velocity)}, and this is {describe(value)}", f"write {example}")
    return entries


def _coordinates(call: Call, position: int) -> list[Node]:
    frame = call.scope.frame
    with call.blaming(position):
        named = scalars(call.value(position))
        if not set(named) <= {*frame.coordinates, *frame.twins.values()}:
            fix = f"name one of {listed(each.label for each in frame.coordinates)}"
            if call.tree.name != "at":
                fix += "; for part of a range, multiply by where(v > 0, 1, 0)"
            raise Fault("this is not a coordinate of the domain", fix)
        return named


def _integrate(call: Call) -> tuple[Value, list[tuple[Node, ...]]]:
    """The integral, and the groups of coordinates that it runs over."""
    frame, integrand = call.scope.frame, call.value(0)
    over = [each for position in range(1, len(call.arguments)) for each in _coordinates(call, position)]
    if not over:
        primed = any(Axis.PRIMED in graph.axes(entry) for entry in scalars(integrand))
        over = list(frame.twins.values() if primed else frame.kinetic)
    plain = {twin: own for own, twin in frame.twins.items()}
    originals = [plain.get(each, each) for each in over]
    if len(set(originals)) < len(over):
        raise Fault("a coordinate is named twice", "name each once; nest integrals to run over both v and v'")
    groups = [group for group in frame.measures if set(group) <= set(originals)]
    if sum(map(len, groups)) < len(over):
        raise Fault("the components of this velocity cannot be integrated one by one", "integrate over all of `v`")
    return entrywise(lambda entry: node(Integral(entry, tuple(over))) if entry != 0 else entry, integrand), groups


def _average(call: Call) -> Value:
    integral, groups = _integrate(call)
    measure = sympy.Mul(*(call.scope.frame.measures[group]() for group in groups))
    if measure.is_infinite:
        raise Fault("`average` needs a bounded range, and this one is infinite", "use `integral`")
    return entrywise(lambda entry: entry / measure, integral)


def _at(call: Call) -> Value:
    scope, result = call.scope, call.value(0)
    coordinates, values = _coordinates(call, 1), scalars(call.value(2))
    with call.blaming(2):
        if len(values) != len(coordinates):
            raise Fault("`at` takes one value for each coordinate", "write at(expr, x, 0)")
        if any(graph.coordinates(value) & set(coordinates[i + 1 :]) for i, value in enumerate(values)):
            raise Fault("`at` cannot exchange coordinates", "fix one coordinate at a time")
        for along, value in zip(coordinates, values, strict=True):
            number, (lower, upper) = scope.arithmetic.estimate(value), scope.frame.ends(along)
            if number is not None and not (lower <= number <= upper and math.isfinite(number)):
                fix = f"`{along.label}` runs from {lower:g} to {upper:g}"
                raise Fault(f"{along.label} = {number:g} is outside the domain", fix)
            result = entrywise(partial(_trace, along=along, value=value), result)
    return result


def _trace(expr: Expr, along: Node, value: Expr) -> Expr:
    if not graph.find(Unknown, expr) and not graph.find(Integral, expr):
        replaced(expr, {along: value})  # refuses it here, with its place, if it has no value there
    return node(Trace(expr, along, value)) if along in graph.coordinates(expr) else expr


def _maxwellian(call: Call) -> Value:
    frame = call.scope.frame
    density, temperature = call.scalar(0, "the density"), call.scalar(2, "the temperature")
    with call.blaming(1):
        mean = velocity_vector(frame, call.value(1), "the mean velocity")
    with call.blaming(2):
        number = call.scope.arithmetic.estimate(temperature)
        if number is not None and not 0 < number < math.inf:
            raise Fault(f"a temperature must be positive, and this is {number:g}", "the order is maxwellian(rho, u, T)")
    if any(graph.coordinates(each) & set(frame.velocity) for each in (*mean, temperature)):
        squared = sympy.Add(*((own - centre) ** 2 for own, centre in zip(frame.velocity, mean, strict=True)))
        norm = (2 * sympy.pi * temperature) ** sympy.Rational(-len(mean), 2)
        return density * norm * sympy.exp(-squared / (2 * temperature))
    return graph.maxwellian(density, mean, temperature, frame.velocity)


def _linearized_boltzmann(call: Call) -> Value:
    frame = call.scope.frame
    real = frame.kind == "box" and all(frame.ends(each) == (-math.inf, math.inf) for each in frame.velocity)
    if not real or len(frame.velocity) != 3:
        fix = "write `velocity: {v1: real, v2: real, v3: real}` under `domain`"
        raise Fault("`linearized_boltzmann` needs three real velocity coordinates", fix)
    operand, kernel = call.scalars()
    with call.blaming(0):
        if graph.axes(operand) & {Axis.COLLISION, Axis.PRIMED}:
            fix = "the order is linearized_boltzmann(h, B)"
            raise Fault("the operand cannot hold primed names, `relative_speed` or `cos_theta`", fix)
    with call.blaming(1):
        if graph.axes(kernel) - {Axis.COLLISION, Axis.RANDOM, Axis.PARAMETER} or graph.find(Unknown, kernel):
            cause = "a kernel may hold only `relative_speed`, `cos_theta`, parameters and random variables"
            raise Fault(cause, "move other factors in front of the operator")
    return node(Boltzmann(operand, kernel, frame.velocity))


BUILTINS = (
    Builtin("integral(expr, …)", lambda call: _integrate(call)[0]),
    Builtin("average(expr, …)", _average),
    Builtin("at(expr, x, value)", _at),
    Builtin("maxwellian(rho, u, T)", _maxwellian),
    Builtin("linearized_boltzmann(h, B)", _linearized_boltzmann),
)
