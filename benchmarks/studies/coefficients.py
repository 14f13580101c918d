"""Functions of velocity out of a solution, as coefficients in its velocity basis."""

from __future__ import annotations

from torch import Tensor

import apnn
from apnn.runtime.state import Coordinates


def coefficients(solution: apnn.Solution, at: Coordinates, *expressions: str) -> list[Tensor]:
    """Each expression, such as "dx(h)", at coordinates that broadcast to (points, Z, 1): (points, Z, K)."""
    named = {f"wanted{index}": expression for index, expression in enumerate(expressions)}
    extended = solution.with_outputs(**named)
    state = extended.approximation.state(at, extended.compiled.layout.output_derivatives)
    outputs = extended.equations.outputs(state)
    return [outputs[name] for name in named]
