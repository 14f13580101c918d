"""Scalars, vectors and matrices. A vector is a tuple of scalars, and a matrix a tuple of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

from apnn.compiler.graph import Expr
from apnn.compiler.language.report import Fault

Value: TypeAlias = "Expr | tuple[Value, ...]"


def shape(value: Value) -> tuple[int, ...]:
    return (len(value), *shape(value[0])) if isinstance(value, tuple) else ()


def describe(value: Value) -> str:
    match shape(value):
        case ():
            return "a scalar"
        case (length,):
            return f"a vector of {length}"
        case (rows, columns):
            return f"a {rows}×{columns} matrix"
        case sizes:
            return f"a {'×'.join(map(str, sizes))} tensor"


def scalars(value: Value) -> list[Expr]:
    return [entry for part in value for entry in scalars(part)] if isinstance(value, tuple) else [value]


def labelled(label: str, value: Value) -> Iterator[tuple[str, Expr]]:
    """Each scalar under its own label: `u_0`, `P_0_1`."""
    if isinstance(value, tuple):
        for index, part in enumerate(value):
            yield from labelled(f"{label}_{index}", part)
    else:
        yield label, value


def entrywise(function: Callable[..., Value], *values: Value) -> Value:
    """`function` applied to the matching scalars of `values`, which have one shape."""
    if isinstance(values[0], tuple):
        return tuple(entrywise(function, *parts) for parts in zip(*values, strict=True))
    return function(*values)


def is_scalar(value: Value) -> bool:
    """A vector of one entry, such as a gradient in one dimension, serves as a scalar."""
    return set(shape(value)) <= {1}


def as_scalar(value: Value, role: str) -> Expr:
    if not is_scalar(value):
        fix = "take one entry with [0], or use norm(…) or dot(…, …)"
        raise Fault(f"{role} must be a scalar, and this is {describe(value)}", fix)
    return scalars(value)[0]


def as_tuple(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)
