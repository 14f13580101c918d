"""One solution at one resolution, and how far two of them are apart."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.layout import Layout
from apnn.compiler.pipeline import Compiled
from apnn.runtime.classical.axes import Elements
from apnn.runtime.classical.conditions import Conditions
from apnn.runtime.classical.iteration import DEPTH
from apnn.runtime.classical.preconditioner import Plan
from apnn.runtime.classical.resolution import Resolution, smallest_knudsen
from apnn.runtime.classical.solution import ClassicalSolution, compress
from apnn.runtime.classical.stepping import STAGES, march, settle
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.functionals import output_state
from apnn.runtime.state import Coordinates

LOSSLESS_ENTRIES = 1_000_000  # a larger variable is stored to a share of the tolerance
COMPRESSION = {"field": 1e-4, "kinetic": 1e-2, "remainder": 0.5}
COMPARED_POINTS = 512
COMPARED_VELOCITIES = 64
SMALL_MOMENT = 0.1  # a moment is measured against at least this share of that of |f|
IDLE = 1e-7
VANISHING = 1e-6  # an output this small beside the others and the variables is compared in absolute terms


def memory_allowed() -> float:
    """In bytes: half of what the machine has."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2


def memory_needed(layout: Layout, resolution: Resolution, limit: bool, swept: bool) -> float:
    """An estimate in bytes, from the sizes alone."""
    grid, basis = resolution.grid, len(resolution.velocity.indices())
    size = sum(1 if each.role == "field" else basis * (not limit) for each in layout.variables)
    plan, stages = Plan.of(grid, size), 1 if layout.time is None else STAGES
    vectors = (2 * DEPTH + 20) * stages * grid.points * grid.sample_count * size
    matrices = 2 * math.ceil(stages / 2) * plan.entries(size)
    jacobians = 10 * plan.elements * plan.nodes * grid.sample_count * size**2
    if swept:
        matrices, jacobians = (stages + 1) * grid.points * grid.sample_count * size, 10 * grid.sample_count * size**2
    return 8.0 * (vectors + matrices + jacobians + 6 * basis * resolution.velocity.nodes)


@dataclass(frozen=True)
class Level:
    """`snapshots` (times, *axes, size) are the variables at a few times, relative to their sizes.

    `imbalance` is how far `conditions` keep the equations from holding.
    """

    compiled: Compiled
    equations: CompiledEquations
    resolution: Resolution
    solution: ClassicalSolution
    snapshots: Tensor
    steps: int
    imbalance: float


def snapshots(system: DiscreteSystem, values: Tensor) -> Tensor:
    """`values` (times, points, samples, size), scaled so that a norm over all times is a relative one."""
    scaled = _low_moments(system, values) if system.swept else values * system.scales.inverse(values, smooth=True)
    scaled = scaled / math.sqrt(len(values))
    return scaled.reshape(len(values), *(len(axis.weights) for axis in system.grid.axes), -1)


def _low_moments(system: DiscreteSystem, values: Tensor) -> Tensor:
    """Each velocity of a grid carries its own copy of a front. Only their sums have to be resolved."""
    space = system.equations.space
    powers = torch.cat([torch.ones_like(space.grid[:1]), space.grid, space.grid.square().sum(dim=0, keepdim=True)])
    moments = (space.synthesis * space.weights) @ powers.T
    functions = values.unflatten(-1, (-1, space.size))
    sums: Tensor = functions @ moments
    largest, bounds = (each.amax(dim=(0, 1, 2)) for each in (sums.abs(), functions.abs() @ moments.abs()))
    floor = SMALL_MOMENT * bounds + VANISHING * bounds.max() + 1e-300
    return (sums / torch.maximum(largest, floor)).flatten(-2)


def _idle_modes(system: DiscreteSystem, values: Tensor, level: Level) -> bool:
    """Whether the outputs and the equations of the lower polynomials are blind to the highest ones.

    So it is across the flow of a BGK gas. `values` are (1, points, samples, size).
    """
    space, layout = system.equations.space, system.layout
    modal = [axis.modal for axis in space.discretization.axes.values()]
    if all(modal) or not any(modal):
        return False
    highest = torch.from_numpy(space.indices[:, modal].sum(axis=1) >= space.discretization.degree - 1)
    doubled, tensors = torch.zeros(system.unknowns.size, dtype=torch.bool), dict(level.solution.tensors())
    for each in system.unknowns.variables:
        if each.role != "field":
            doubled[system.unknowns.columns[each.name]] = highest
            factor = f"{each.name}.{tensors[f'{each.name}.core'].dim() - 1}"
            tensors[factor] = tensors[factor] * (1 + highest[:, None])
    both = torch.cat([values, values * (1 + doubled)])
    times = both.new_full((2,), 0.0 if layout.time is None else layout.time.upper)
    change = system.residual(times, both, torch.zeros_like(both)).diff(dim=0)
    if not change[..., ~doubled].norm() < IDLE * change.norm():
        return False
    altered = replace(level, solution=ClassicalSolution(layout, system.equations, tensors))
    return max(differences(level, altered).values()) < IDLE


def solve_level(compiled: Compiled, system: DiscreteSystem, resolution: Resolution) -> Level:
    layout, grid = compiled.layout, resolution.grid
    axes = list(grid.axes)
    if layout.time is None:
        values = shown = settle(system, resolution.step_tolerance / 100)
    else:
        layer = math.inf if system.limit or not layout.stiffness else smallest_knudsen(layout) ** layout.stiffness[1]
        time, values = march(system, resolution.step_tolerance, resolution.fewest_steps, layer, memory_allowed() / 3)
        some = torch.linspace(layout.time.lower, layout.time.upper, 5, dtype=torch.float64)
        shown = torch.tensordot(time.interpolation({time.name: some}), values, 1)
        axes.insert(0, time)
    _check_means(system, shown)

    # The stored axes are in the layout's order.
    names = [each.name for each in layout.inputs]
    first = [next(iter(axis.coordinates)) for axis in axes]
    order = [*map(first.index, names), *range(len(names), len(axes) + 1)]
    spread = values.reshape(*(len(axis.weights) for axis in axes), -1).permute(order)
    tensors = {
        f"edges.{names.index(axis.name)}": torch.tensor(axis.edges, dtype=torch.float64)
        for axis in axes
        if isinstance(axis, Elements)
    }
    for each in layout.variables:
        if each.name in system.unknowns.columns:
            own = spread[..., system.unknowns.columns[each.name]]
            loss = COMPRESSION[each.role] * resolution.tolerance if own.numel() > LOSSLESS_ENTRIES else 1e-13
            tensors |= compress(each.name, own, loss)
        else:  # the remainder of a fluid limit
            sizes = (*spread.shape[:-1], system.equations.space.size)
            tensors |= {f"{each.name}.{index}": spread.new_zeros(size, 1) for index, size in enumerate(sizes)}
            tensors[f"{each.name}.core"] = spread.new_zeros([1] * len(sizes))
    solution = ClassicalSolution(layout, system.equations, tensors)
    imbalance = Conditions(system).imbalance(values[0]) if system.conditioned else 0.0
    steps = len(values) // (STAGES + 1)
    level = Level(compiled, system.equations, resolution, solution, snapshots(system, shown), steps, imbalance)
    if resolution.idle_modes or not _idle_modes(system, shown[-1:], level):
        return level
    return replace(level, resolution=replace(resolution, idle_modes=True))


def _check_means(system: DiscreteSystem, values: Tensor) -> None:
    """The mean of a floating field takes up whatever source its equation cannot balance."""
    for name in system.floating:
        field = values[..., system.unknowns.columns[name]]
        if field.mean(dim=1).abs().max() > 1e-4 * field.abs().max() + 1e-7 * values.abs().max():
            raise InputError(
                f"the equation of '{name}' has no periodic solution, because its source does not average to zero; "
                "subtract the mean, as a neutralising background does"
            )


def differences(coarse: Level, fine: Level) -> dict[str, float]:
    """The relative L² distance of each output, over scattered points of which half are at the final time."""
    layout = fine.compiled.layout
    engine = torch.quasirandom.SobolEngine(max(len(layout.inputs), 1), scramble=True, seed=0)
    at, walls = {}, COMPARED_POINTS
    for each, share in zip(layout.inputs, engine.draw(COMPARED_POINTS, dtype=torch.float64).T, strict=False):
        if each.role == "time":
            share[COMPARED_POINTS // 2 :] = 1
        elif not each.periodic:
            walls -= 4  # other points for each axis, since a solution may have no value in a corner
            share[walls : walls + 2], share[walls + 2 : walls + 4] = 0, 1
        spread = (
            each.lower * (each.upper / each.lower) ** share
            if each.log
            else each.lower + (each.upper - each.lower) * share
        )
        at[each.name] = spread[:, None, None]
    old, new = _outputs(coarse, at, coarse.equations), _outputs(fine, at, coarse.equations)
    state = fine.solution.state({**at, **{k: z[:, :1] for k, z in fine.solution.random_rule()[0].items()}}, [()])
    sizes = [*new.values(), *(state(each.name) for each in layout.variables if each.role != "remainder")]
    floor = VANISHING * max(float(each.norm()) for each in sizes) + 1e-300
    return {name: float((new[name] - old[name]).norm()) / max(float(new[name].norm()), floor) for name in new}


def _outputs(level: Level, at: Coordinates, common: CompiledEquations) -> dict[str, Tensor]:
    """The outputs, or their statistics; functions of velocity are taken at the nodes of the `common` space."""
    layout, (nodes, weights) = level.compiled.layout, level.solution.random_rule()
    state = output_state(layout, level.equations, level.solution.state, {**at, **nodes})
    values = level.equations.outputs(state) or {each.name: state(each.name) for each in layout.variables}
    results = {}
    for name, given in values.items():
        value = torch.as_tensor(given, dtype=torch.float64) + weights.new_zeros(COMPARED_POINTS, len(weights), 1)
        if value.shape[-1] > 1:
            basis = level.equations.space.functions_at(list(common.space.grid.numpy()))
            value = value @ common.space.nodal_norm(basis)[:, :: basis.shape[1] // COMPARED_VELOCITIES | 1]
        mean = weights @ value
        if layout.random:
            results[f"{name}_mean"] = mean
            results[f"{name}_std"] = (weights @ (value - mean[:, None]) ** 2).clamp(min=0).sqrt()
        else:
            results[name] = mean
    return results
