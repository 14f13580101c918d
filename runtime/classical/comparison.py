"""How far apart two solutions of one problem are."""

from __future__ import annotations

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.classical.solution import ClassicalSolution
from apnn.runtime.functionals import output_state
from apnn.runtime.random_space import statistics
from apnn.runtime.sobol import sobol_points
from apnn.runtime.state import Coordinates
from apnn.runtime.velocity.space import VelocitySpace

POINTS = 512
VELOCITIES = 64
VANISHING = 1e-6  # an output this small beside the others and the variables is compared in absolute terms


def differences(coarse: ClassicalSolution, fine: ClassicalSolution) -> dict[str, float]:
    """The relative L² distance of each output."""
    at, common = _points(fine.layout), coarse.equations.space
    old, new = _outputs(coarse, at, common), _outputs(fine, at, common)
    one_node = {name: z[:, :1] for name, z in fine.random_rule()[0].items()}
    state = fine.state(at | one_node, [()])
    sizes = [*new.values(), *(state(each.name) for each in fine.layout.variables if each.role != "remainder")]
    floor = VANISHING * max(float(each.norm()) for each in sizes) + 1e-300
    return {name: float((new[name] - old[name]).norm()) / max(float(new[name].norm()), floor) for name in new}


def _points(layout: Layout) -> dict[str, Tensor]:
    """Scattered, with half of them at the final time and two at each end of a bounded axis."""
    at, walls = {}, POINTS
    for each, share in zip(layout.inputs, torch.from_numpy(sobol_points(len(layout.inputs), POINTS)), strict=True):
        if each.role == "time":
            share[POINTS // 2 :] = 1
        elif not each.periodic:
            walls -= 4  # other points for each axis, since a solution may have no value in a corner
            share[walls : walls + 2], share[walls + 2 : walls + 4] = 0, 1
        at[each.name] = each.at(share)[:, None, None]
    return at


def _outputs(solution: ClassicalSolution, at: Coordinates, common: VelocitySpace) -> dict[str, Tensor]:
    """The outputs, or their statistics; functions of velocity are taken at some nodes of the `common` space."""
    layout, equations, (nodes, weights) = solution.layout, solution.equations, solution.random_rule()
    state = output_state(layout, equations, solution.state, {**at, **nodes})
    outputs = equations.outputs(state) or {each.name: state(each.name) for each in layout.variables}
    stride = (len(common.weights) // VELOCITIES) | 1  # odd, or it might keep to one line of the grid
    summed = {each.name: each.summed for each in layout.outputs}
    columns: dict[str, Tensor] = {}
    for name, output in outputs.items():
        values = torch.as_tensor(output, dtype=torch.float64) + weights.new_zeros(POINTS, len(weights), 1)
        if values.shape[-1] > 1:
            functions = equations.space.functions_at(list(common.grid.numpy()), summed.get(name, ()))
            values = values @ common.nodal_norm(functions)[:, ::stride]
        if layout.random:
            columns |= {name + suffix: each for suffix, each in statistics(values, weights).items()}
        else:
            columns[name] = values
    return columns
