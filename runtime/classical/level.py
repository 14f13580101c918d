"""One solution at one resolution, and what it shows of the resolution that it needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.runtime.classical.axes import Axis, Elements
from apnn.runtime.classical.comparison import VANISHING, differences
from apnn.runtime.classical.conditions import Conditions
from apnn.runtime.classical.memory import memory_allowed
from apnn.runtime.classical.resolution import Resolution, smallest_knudsen
from apnn.runtime.classical.solution import ClassicalSolution, compress, vanishing
from apnn.runtime.classical.steady import settle
from apnn.runtime.classical.stepping import STAGES, march
from apnn.runtime.classical.system import DiscreteSystem
from apnn.runtime.classical.velocities import Polynomials

LOSSLESS_ENTRIES = 1_000_000  # a larger variable is stored to a share of the tolerance
COMPRESSION = {"field": 1e-4, "kinetic": 1e-2, "remainder": 0.5}
SNAPSHOTS = 5
SMALL_MOMENT = 0.1  # a moment is measured against at least this share of that of |f|
IDLE = 1e-7
CONTRADICTION = 0.03  # an imbalance that no lack of resolution explains


@dataclass(frozen=True)
class Level:
    """`snapshots` (times, *axes, size) are the variables at a few times, relative to their sizes.

    `imbalance` is how far `conditions`, if there are any, keep the equations from holding.
    """

    resolution: Resolution
    solution: ClassicalSolution
    snapshots: Tensor
    steps: int
    imbalance: float | None

    def __str__(self) -> str:
        return f"{self.resolution}, {self.steps} time steps" if self.steps else str(self.resolution)


def solve_level(system: DiscreteSystem, resolution: Resolution) -> Level:
    layout, axes = system.layout, system.grid.axes
    if layout.time is None:
        values = shown = settle(system, resolution.step_tolerance / 100)
    else:
        layer = math.inf if system.limit or not layout.stiffness else smallest_knudsen(layout) ** layout.stiffness[1]
        time, values = march(system, resolution.step_tolerance, resolution.fewest_steps, layer, memory_allowed() / 3)
        some = torch.linspace(layout.time.lower, layout.time.upper, SNAPSHOTS, dtype=torch.float64)
        shown, axes = torch.tensordot(time.interpolation({time.name: some}), values, 1), (time, *axes)
    _check_means(system, shown)
    imbalance = Conditions(system).imbalance(values[0]) if system.conditioned else None
    if imbalance is not None and imbalance > CONTRADICTION:
        raise InputError("the 'conditions' contradict the equations, which settle what they ask for; leave them out")
    solution = _stored(system, axes, values, resolution.tolerance)
    if resolution.polynomials != "idle":
        resolution = replace(resolution, polynomials=_polynomials(system, shown, solution, resolution.tolerance))
    return Level(resolution, solution, snapshots(system, shown), len(values) // (STAGES + 1), imbalance)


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


def _stored(system: DiscreteSystem, axes: Sequence[Axis], values: Tensor, tolerance: float) -> ClassicalSolution:
    """`values` are at the nodes of `axes`. A solution has its axes in the layout's order."""
    layout, columns = system.layout, system.unknowns.columns
    names, solved = [each.name for each in layout.inputs], [next(iter(axis.coordinates)) for axis in axes]
    order = [*map(solved.index, names), *range(len(names), len(axes) + 1)]
    spread = values.reshape(*(len(axis.weights) for axis in axes), -1).permute(order)
    tensors = {
        f"edges.{names.index(axis.name)}": values.new_tensor(axis.edges) for axis in axes if isinstance(axis, Elements)
    }
    for each in layout.variables:
        if each.name in columns:
            own = spread[..., columns[each.name]]
            loss = COMPRESSION[each.role] * tolerance if own.numel() > LOSSLESS_ENTRIES else 1e-13
            tensors |= compress(each.name, own, loss)
        else:  # the remainder of a fluid limit
            tensors |= vanishing(each.name, (*spread.shape[:-1], system.equations.space.size))
    return ClassicalSolution(layout, system.equations, tensors)


def _polynomials(system: DiscreteSystem, values: Tensor, solution: ClassicalSolution, tolerance: float) -> Polynomials:
    """What `values` (times, points, samples, size) show of the highest ones, in a basis that also has a grid.

    They are idle if the outputs and the equations of the lower ones are blind to them, as across the flow of a BGK gas.
    """
    space, layout, unknowns = system.equations.space, system.layout, system.unknowns
    modal = [axis.modal for axis in space.discretization.axes.values()]
    if all(modal) or not any(modal):
        return "needed"
    highest = torch.from_numpy(space.indices[:, modal].sum(axis=1) >= space.discretization.degree - 1)
    kinetic = [each.name for each in unknowns.variables if each.role != "field"]
    doubled = torch.cat([highest.new_zeros(unknowns.fields), highest.repeat(len(kinetic))])
    both = torch.stack([values[-1], values[-1] * (1 + doubled)])
    times = both.new_full((2,), 0.0 if layout.time is None else layout.time.upper)
    change = system.residual(times, both, torch.zeros_like(both)).diff(dim=0)
    uncoupled = change[..., ~doubled].norm() < IDLE * change.norm()
    if uncoupled and max(differences(solution, solution.scaled(kinetic, 1 + highest)).values()) < IDLE:
        return "idle"
    functions = [values[..., unknowns.columns[name]] for name in kinetic]
    return "resolved" if all(each[..., highest].norm() <= tolerance * each.norm() for each in functions) else "needed"


def _check_means(system: DiscreteSystem, values: Tensor) -> None:
    """The mean of a floating field takes up whatever source its equation cannot balance."""
    for name in system.floating:
        field = values[..., system.unknowns.columns[name]]
        if field.mean(dim=1).abs().max() > 1e-4 * field.abs().max() + 1e-7 * values.abs().max():
            raise InputError(
                f"the equation of '{name}' has no periodic solution, because its source does not average to zero; "
                "subtract the mean, as a neutralising background does"
            )
