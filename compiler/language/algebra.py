"""Functions of vectors and matrices. In one dimension a scalar serves as either."""

from __future__ import annotations

import math

import sympy

from apnn.compiler import graph
from apnn.compiler.graph import Derivative, Expr
from apnn.compiler.language import limits, shapes
from apnn.compiler.language.calls import Builtin, Call
from apnn.compiler.language.report import Fault
from apnn.compiler.language.scope import Frame
from apnn.compiler.language.values import Value, as_tuple, describe, entrywise, is_scalar, scalars, shape

Matrix = list[list[Expr]]


def _dot(call: Call) -> Value:
    left, right = call.values()
    frame = call.scope.frame
    if len(frame.space) == 1 and (_is_velocity_gradient(frame, left) or _is_velocity_gradient(frame, right)):
        left, right = as_tuple(left), as_tuple(right)  # a force along the only space coordinate
    call.scope.spend(len(scalars(left)) * len(scalars(right)) // len(as_tuple(right)))
    return _contract(frame, left, right)


def _is_velocity_gradient(frame: Frame, value: Value) -> bool:
    along = {op.along for op in graph.find(Derivative, *scalars(value)).values()}
    return len(shape(value)) == 1 and along >= set(frame.velocity)


def _contract(frame: Frame, left: Value, right: Value) -> Value:
    """The sum over the last index of `left` and the first of `right`."""
    if len(shape(left)) > 1:
        return tuple(_contract(frame, row, right) for row in left)
    rows = as_tuple(shapes.lifted(frame, right, len(as_tuple(left))))
    weights = as_tuple(shapes.lifted(frame, left, len(rows)))
    if len(weights) != len(rows):
        fix = "give both the same length; a scalar multiplies with `*`"
        raise Fault(f"`dot` cannot pair {describe(left)} with {describe(right)}", fix)
    return shapes.add(frame, [shapes.multiply(pair) for pair in zip(weights, rows, strict=True)])


def _norm(call: Call) -> Value:
    return sympy.sqrt(graph.squared_norm(scalars(call.value(0))))


def _cross(call: Call) -> Value:
    frame = call.scope.frame
    left, right = (shapes.lifted(frame, value, len(frame.velocity)) for value in call.values())
    a, b = scalars(left), scalars(right)
    match shape(left), shape(right):
        case (3,), (3,):
            return tuple(a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3))
        case (2,), (2,):
            return a[0] * b[1] - a[1] * b[0]
        case (2,), ():
            return (a[1] * b[0], -a[0] * b[0])
        case (), (2,):
            return (-a[0] * b[1], a[0] * b[0])
    fix = "give two vectors of 3; in the plane, a scalar stands for a vector normal to it"
    raise Fault(f"`cross` cannot pair {describe(left)} with {describe(right)}", fix)


def _outer(call: Call) -> Value:
    left, right = call.values()
    call.scope.spend(len(scalars(left)) * len(scalars(right)))
    return entrywise(lambda entry: shapes.multiply([entry, right]), left)


def _identity(call: Call) -> Value:
    order = len(call.scope.frame.velocity)
    if len(call.arguments) > 1:
        raise Fault("`identity` takes one argument", "write identity(3)")
    if call.arguments:
        order = call.evaluator.integer(call.arguments[0], "the order of `identity`")
    largest = math.isqrt(limits.VECTOR_LENGTH)
    if not 1 <= order <= largest:
        raise Fault(f"the order of `identity` must be from 1 to {largest}", "write, say, identity(3)")
    rows = tuple(tuple(sympy.Integer(int(i == j)) for j in range(order)) for i in range(order))
    return rows if order > 1 else sympy.S.One


def _square(call: Call, largest: int = limits.VECTOR_LENGTH) -> Matrix:
    value = call.value(0)
    if is_scalar(value):
        return [scalars(value)]
    if shape(value) != (len(value), len(value)):
        fix = "write a matrix by rows, as in [[a, b], [c, d]]"
        raise Fault(f"`{call.tree.name}` takes a square matrix, and this is {describe(value)}", fix)
    if len(value) > largest:
        raise Fault(f"`{call.tree.name}` takes matrices up to {largest}×{largest}", "write out the result")
    return [list(row) for row in value]


def _trace(call: Call) -> Value:
    return sympy.Add(*(row[i] for i, row in enumerate(_square(call))))


def _transpose(call: Call) -> Value:
    value = call.value(0)
    return tuple(zip(*value, strict=True)) if len(shape(value)) > 1 else value


def _cofactor(matrix: Matrix, i: int, j: int) -> Expr:
    return (-1) ** (i + j) * _determinant([row[:j] + row[j + 1 :] for row in matrix[:i] + matrix[i + 1 :]])


def _determinant(matrix: Matrix) -> Expr:
    if not matrix:
        return sympy.S.One
    return sympy.Add(*(entry * _cofactor(matrix, 0, j) for j, entry in enumerate(matrix[0])))


def _det(call: Call) -> Value:
    matrix = _square(call, limits.MATRIX_ORDER)
    call.scope.spend(len(matrix) ** 3)
    return _determinant(matrix)


def _inverse(call: Call) -> Value:
    matrix = _square(call, limits.MATRIX_ORDER)
    call.scope.spend(len(matrix) ** 4)
    determinant = _determinant(matrix)
    if call.scope.arithmetic.estimate(determinant) == 0:
        raise Fault("this matrix has no inverse", "check its entries: the determinant is zero")
    indices = range(len(matrix))
    rows = tuple(tuple(_cofactor(matrix, j, i) / determinant for j in indices) for i in indices)
    return rows if len(matrix) > 1 else rows[0][0]


BUILTINS = (
    Builtin("dot(a, b)", _dot),
    Builtin("norm(a)", _norm),
    Builtin("cross(a, b)", _cross),
    Builtin("outer(a, b)", _outer),
    Builtin("identity(…)", _identity),
    Builtin("trace(A)", _trace),
    Builtin("transpose(A)", _transpose),
    Builtin("det(A)", _det),
    Builtin("inverse(A)", _inverse),
)
