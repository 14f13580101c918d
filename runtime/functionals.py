"""Supplies the functionals of a problem: integrals over time or space, and values at fixed coordinates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from apnn.compiler.layout import Functional, Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.state import Coordinates, Key, State

NODES = {1: 192, 2: 40, 3: 16, 4: 10}  # an axis, by the number of axes that are integrated over
CHUNK_POINTS = 2048

Solver = Callable[[Coordinates, Sequence[tuple[str, ...]]], State]  # the variables at points, with derivatives


def stencil(layout: Layout, functional: Functional, nodes: Mapping[int, int]) -> tuple[dict[str, Tensor], Tensor]:
    """The inputs that a functional sets, each (S,), and the weights (S,) of its integrand there."""
    rules = {}
    for each in layout.inputs:
        if each.name in functional.at:
            rules[each.name] = np.array([functional.at[each.name]]), np.ones(1)
        elif each.name in functional.over:
            count, half = nodes[len(functional.over)], (each.upper - each.lower) / 2
            midpoints = (2 * np.arange(count) + 1) / count - 1, np.full(count, 2 / count)
            points, weights = midpoints if each.periodic else np.polynomial.legendre.leggauss(count)
            rules[each.name] = each.lower + half * (points + 1), half * weights
    grids = np.meshgrid(*(points for points, _ in rules.values()), indexing="ij")
    products = np.prod(np.meshgrid(*(weights for _, weights in rules.values()), indexing="ij"), axis=0)
    at = {name: torch.from_numpy(grid.flatten()) for name, grid in zip(rules, grids, strict=True)}
    return at, torch.from_numpy(np.ravel(products))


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
    inner, weights = stencil(layout, functional, NODES)
    shared = {name: values for name, values in at.items() if name not in inner and len(values) == 1}
    own = {name: values for name, values in at.items() if name not in inner and name not in shared}
    own, copies = _distinct(own)
    step, parts = max(1, CHUNK_POINTS // len(weights)), []
    for start in range(0, int(copies.max()) + 1, step):
        count = min(step, int(copies.max()) + 1 - start)
        points = {name: values[start : start + step].repeat_interleave(len(weights), 0) for name, values in own.items()}
        points |= {name: values.repeat(count)[:, None, None] for name, values in inner.items()}
        state = output_state(layout, equations, solver, shared | points)
        like = next(iter(state.at.values()))
        values = getattr(equations, functional.name)(state) + like.new_zeros(count * len(weights), 1, 1)
        parts.append(torch.tensordot(weights.to(like), values.unflatten(0, (count, -1)), ([0], [1])))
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
