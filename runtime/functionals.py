"""Supplies the functionals of a problem: integrals over time or space, and values at fixed coordinates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from apnn.compiler.layout import Functional, Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.state import Coordinates, Key, State

NODES = {1: 192, 2: 40, 3: 16, 4: 10}  # an axis, by the number of axes that are integrated over
CHUNK_POINTS = 2048

Solver = Callable[[Coordinates, Sequence[tuple[str, ...]]], State]  # the variables at points, with derivatives

_gauss_legendre = cache(np.polynomial.legendre.leggauss)


class Stencil(NamedTuple):
    """The inputs that a functional sets, each (S,), and the weights (S,) of its integrand there."""

    at: dict[str, Tensor]
    weights: Tensor

    def around(self, points: Coordinates, number: int) -> dict[str, Tensor]:
        """Its nodes at each of a `number` of points in turn, (number × S, …)."""
        repeated = {name: values.repeat_interleave(len(self.weights), dim=0) for name, values in points.items()}
        return repeated | {name: values.repeat(number)[:, None, None] for name, values in self.at.items()}


def stencil(layout: Layout, functional: Functional, nodes: Mapping[int, int]) -> Stencil:
    """`nodes` are those of an axis, by the number of axes that are integrated over."""
    rules = {}
    for each in layout.inputs:
        if each.name in functional.at:
            rules[each.name] = np.array([functional.at[each.name]]), np.ones(1)
        elif each.name in functional.over:
            count, half = nodes[len(functional.over)], each.length / 2
            midpoints = (2 * np.arange(count) + 1) / count - 1, np.full(count, 2 / count)
            points, weights = midpoints if each.periodic else _gauss_legendre(count)
            rules[each.name] = each.lower + half * (points + 1), half * weights
    grids = np.meshgrid(*(points for points, _ in rules.values()), indexing="ij")
    products = np.prod(np.meshgrid(*(weights for _, weights in rules.values()), indexing="ij"), axis=0)
    at = {name: torch.from_numpy(grid.flatten()) for name, grid in zip(rules, grids, strict=True)}
    return Stencil(at, torch.from_numpy(np.ravel(products)))


def output_state(layout: Layout, equations: CompiledEquations, solver: Solver, at: Coordinates) -> State:
    """All that the outputs ask for at the points `at`, which are in float64 on the CPU."""
    variables = solver(at, layout.output_derivatives)
    functionals = {each.name: each for each in layout.functionals}

    @cache
    def supply(key: Key) -> Tensor:
        if key[0] not in functionals:
            return variables(*key)
        return _evaluate(layout, equations, solver, functionals[key[0]], at)

    return State(variables.at, supply)


def _evaluate(
    layout: Layout, equations: CompiledEquations, solver: Solver, functional: Functional, at: Coordinates
) -> Tensor:
    rule = stencil(layout, functional, NODES)
    free = {name: values for name, values in at.items() if name not in rule.at}
    shared = {name: values for name, values in free.items() if len(values) == 1}
    own, copies = _distinct({name: values for name, values in free.items() if name not in shared})
    total, step, parts = int(copies.max()) + 1, max(1, CHUNK_POINTS // len(rule.weights)), []
    for start in range(0, total, step):
        count = min(step, total - start)
        points = rule.around({name: values[start : start + step] for name, values in own.items()}, count)
        state = output_state(layout, equations, solver, shared | points)
        like = next(iter(state.at.values()))
        values = getattr(equations, functional.name)(state) + like.new_zeros(count * len(rule.weights), 1, 1)
        parts.append(torch.tensordot(rule.weights.to(like), values.unflatten(0, (count, -1)), ([0], [1])))
    result = torch.cat(parts)[copies]
    if functional.at.keys() & set(layout.velocity):
        velocity = [np.array([functional.at[name]]) for name in layout.velocity]
        return result @ equations.space.functions_at(velocity).to(result)
    return result


def _distinct(at: Coordinates) -> tuple[dict[str, Tensor], Tensor]:
    """The points without repeats, unless autograd has to tell them apart, and the place of each among those."""
    count = max(map(len, at.values()), default=1)
    places = torch.arange(count, device="cpu")
    if not at or any(values.requires_grad for values in at.values()):
        return dict(at), places
    rows, copies = torch.cat([values.flatten(1) for values in at.values()], dim=1).unique(dim=0, return_inverse=True)
    chosen = places.new_zeros(len(rows)).scatter(0, copies, places)
    return {name: values[chosen] for name, values in at.items()}, copies
