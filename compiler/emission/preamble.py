"""The top of an emitted module: its docstring, the imports that it uses, and its constants."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from apnn.compiler.emission.text import literal, quoted, wrap
from apnn.compiler.model import Model
from apnn.compiler.settings import Discretization

HEADER = '''"""A kinetic problem as PyTorch code, compiled by apnn. To change it, edit the spec and compile again.

A method takes a `State`: `state.at["x"]` is a coordinate, and `state("f", "x")` is ∂f/∂x. A function of velocity is a
tensor (points, random nodes, basis size) of coefficients in `Equations.space`; any other is (points, random nodes, 1).
"""
'''


def preamble(model: Model, discretization: Discretization, parameters: Mapping[str, str], definition: str) -> str:
    """All that stands before the class's `definition`. `parameters` gives the identifier of each fixed parameter."""
    used = {each.id for each in ast.walk(ast.parse(definition)) if isinstance(each, ast.Name)}
    helpers = [name for name in ("CompiledEquations", "Interpolant", "gamma") if name in used]
    constants = [f"{identifier} = {model.parameters[name].value!r}" for name, identifier in parameters.items()]
    return "\n".join(
        [
            HEADER,
            *["import math\n"] * ("math" in used),
            "import torch\n",
            "from apnn.compiler.settings import AxisBasis, Discretization",
            f"from apnn.runtime.equations import {', '.join(helpers)}",
            "from apnn.runtime.state import Sample, State\n",
            f"NAME = {quoted(model.name)}",
            *wrap("DISCRETIZATION = ", _construction(discretization), 0),
            *(["", *constants] if constants else []),
        ]
    )


def _construction(discretization: Discretization) -> str:
    fields = discretization.document()
    for name, own in discretization.axes.items():
        fields["axes"][name] |= {"values": own.values, "weights": own.weights} if own.values else {}
    axes = ", ".join(f"{quoted(name)}: AxisBasis({_keywords(axis)})" for name, axis in fields.pop("axes").items())
    return f"Discretization(axes={{{axes}}}, {_keywords(fields)})"


def _keywords(fields: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={literal(value)}" for key, value in fields.items())
