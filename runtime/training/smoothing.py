"""How smooth an inferred field is taken to be, and where it is reported.

A coefficient with k waves has a Gaussian prior whose spread falls as k^−order, and the constant has none. The strength
and the order are those under which the readings are likeliest (the restricted likelihood of the linearized problem).
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.compiler.model import InferredField

STATIONS = {1: 5, 2: 2}  # a coordinate, by the number of coordinates; with more there is one, in the middle
ORDERS = (1.0, 2.0, 3.0, 4.0)
STRENGTHS = range(-40, 17)  # powers of two in the penalty's square, relative to the readings' hold on the field
SWEEPS = 2
LINEARIZATION = 0.05  # of the misfit: so much of it may be the error of the linearized problem, and is no signal


def waves(layout: Layout, field: InferredField) -> list[float]:
    """The waves in the term that each guess multiplies; none for a guess that is not the field's."""
    own = {each.symbol.label: count for each, count in zip(field.coefficients, field.waves, strict=True)}
    return [own.get(each.name, 0.0) for each in layout.guesses]


def stations(layout: Layout, field: InferredField) -> tuple[list[str], dict[str, Tensor]]:
    """A few points across the field's domain: a name for the field at each, and their coordinates."""
    inputs = [each for each in layout.inputs if each.name in [along.label for along in field.along]]
    count = STATIONS.get(len(inputs), 1)
    lines = [[each.at((i + 0.5) / count) for i in range(count)] for each in inputs]
    points = [[float(f"{value:.4g}") for value in point] for point in itertools.product(*lines)]
    columns = torch.tensor(points, dtype=torch.float64, device="cpu").T
    at = {each.name: column for each, column in zip(inputs, columns, strict=True)}
    # A random variable needs a value too, though the field does not depend on it.
    at |= dict.fromkeys(layout.random, torch.ones(len(points), dtype=torch.float64, device="cpu"))
    return [f"{field.name}({', '.join(f'{value:g}' for value in point)})" for point in points], at


def penalties(slopes: Tensor, misfit: Tensor, place: Tensor, fields: Sequence[Tensor], noise: float | None) -> Tensor:
    """Weights w (parameters,), with which the fit minimises |misfit|² + |w × place|².

    `slopes` are (readings, parameters), and `place` (parameters,) is where the parameters are now, in the same units.
    `fields` holds the `waves` (parameters,) of each field.
    """
    target = slopes @ place - misfit
    least_variance = max(LINEARIZATION**2 * float(misfit.square().mean()), 1e-300)
    freedom = max(len(misfit) - len(place) + sum(int(own.count_nonzero()) for own in fields), 1)

    def surprise(weights: Tensor) -> float:
        """−2 log(likelihood), but for a constant."""
        stacked = torch.cat([slopes, weights.diag()])
        left, singular, _ = torch.linalg.svd(stacked, full_matrices=False)
        kept = singular > 1e-12 * singular[0]
        padded = torch.cat([target, torch.zeros_like(weights)])
        squares = (padded - left[:, kept] @ (padded @ left[:, kept])).square().sum()
        variance = (squares / freedom if noise is None else squares.new_tensor(noise**2)).clamp(min=least_variance)
        volume = singular[kept].log().sum() - weights[weights > 0].log().sum()
        return float(2 * volume + squares / variance + freedom * variance.log())

    def candidates(own: Tensor) -> list[Tensor]:
        hold = slopes[:, own > 0].norm().clamp(min=1e-100)
        return [hold * 2 ** (strength / 2) * own**order for order, strength in itertools.product(ORDERS, STRENGTHS)]

    chosen = [candidates(own)[len(STRENGTHS) // 2] for own in fields]
    # Each field in turn takes the prior that is likeliest beside those of the others. One alone needs one sweep.
    for index, own in list(enumerate(fields)) * min(SWEEPS, len(fields)):
        others = sum((each for other, each in enumerate(chosen) if other != index), torch.zeros_like(place))
        chosen[index] = min(candidates(own), key=lambda weights: surprise(others + weights))
    return sum(chosen, torch.zeros_like(place))
