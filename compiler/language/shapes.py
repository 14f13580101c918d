"""Sums, products and indices of vectors and matrices, and the shapes that they demand."""

from __future__ import annotations

from collections.abc import Sequence

import sympy

from apnn.compiler.language import limits
from apnn.compiler.language.report import Fault
from apnn.compiler.language.scope import Frame
from apnn.compiler.language.values import Value, describe, entrywise, is_scalar, scalars, shape


def lifted(frame: Frame, value: Value, length: int) -> Value:
    """A vector over space, such as a gradient, with zeros added for the velocity's further directions."""
    if isinstance(value, tuple) and len(value) == len(frame.space) < length == len(frame.velocity):
        return value + (entrywise(lambda _: sympy.S.Zero, value[0]),) * (length - len(value))
    return value


def aligned(frame: Frame, values: Sequence[Value], verb: str) -> list[Value]:
    """`values` in one shape. A plain 0 stands for the zero of any shape."""
    model = max(values, key=lambda value: (len(scalars(value)), len(shape(value))))
    if not isinstance(model, tuple):
        return list(values)
    if is_scalar(model):
        return [entrywise(lambda _, value=value: scalars(value)[0], model) for value in values]
    zero = entrywise(lambda _: sympy.S.Zero, model)
    results = [zero if value == 0 else lifted(frame, value, len(model)) for value in values]
    for result in results:
        if shape(result) != shape(model):
            fix = "take one entry with [0], or write both as vectors, such as [a, 0, 0]; transport is dot(v, grad(f))"
            raise Fault(f"cannot {verb} {describe(model)} and {describe(result)}", fix)
    return results


def add(frame: Frame, terms: Sequence[Value]) -> Value:
    return entrywise(sympy.Add, *aligned(frame, terms, "add")) if terms else sympy.S.Zero


def multiply(factors: Sequence[Value]) -> Value:
    carrier = max(range(len(factors)), key=lambda index: (len(scalars(factors[index])), len(shape(factors[index]))))
    others = [factor for index, factor in enumerate(factors) if index != carrier]
    for other in others:
        if not is_scalar(other):
            cause = f"`*` cannot multiply {describe(factors[carrier])} and {describe(other)}"
            raise Fault(cause, "write dot(a, b), cross(a, b) or outer(a, b)")
    numbers = [scalars(other)[0] for other in others]
    return entrywise(lambda entry: sympy.Mul(entry, *numbers), factors[carrier])


def stack(parts: Sequence[Value]) -> Value:
    if all(map(is_scalar, parts)) and len(set(map(shape, parts))) > 1:
        return tuple(scalars(part)[0] for part in parts)
    for part in parts:
        if shape(part) != shape(parts[0]):
            cause = f"this list mixes {describe(parts[0])} and {describe(part)}"
            raise Fault(cause, "give a vector scalar entries, and a matrix rows of one length")
    if len(shape(parts[0])) >= limits.INDICES:
        raise Fault(f"a tensor has at most {limits.INDICES} indices", "remove a level of square brackets")
    return tuple(parts)


def entry(frame: Frame, value: Value, index: int) -> Value:
    if not isinstance(value, tuple):
        if index == 0 and len(frame.velocity) == 1:
            return value
        raise Fault("a scalar has no entries", "remove the index; a product needs `*` and round brackets")
    if not 0 <= index < len(value):
        raise Fault(f"{describe(value)} has no entry {index}", f"indices run from 0 to {len(value) - 1}")
    return value[index]
