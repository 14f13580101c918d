"""What the solution itself shows: the tails of its expansions, and its sign."""

from __future__ import annotations

import torch
from torch import Tensor

from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.trust.bases import resized, transfer
from apnn.runtime.trust.linear import distributions
from apnn.runtime.trust.points import members, random_rule, scatter
from apnn.runtime.velocity.space import VelocitySpace

POINTS = 128
NODE_ENTRIES = 4e6
SHORTER = 3 / 4
CHAOS_TAIL_FROM = 3  # a lower degree may well be all that the solution has


def solution_figures(network: TrainedNetwork) -> dict[str, float]:
    """Those that apply, each the largest over the kinetic unknowns, and at the last member of a family.

    velocity_tail: the share of the solution that a basis with a quarter fewer functions an axis would lose.
    velocity_edge: its size at the ends of a uniform grid, relative to its peak.
    chaos_tail: the share of its spread that lies in the highest degree of a random variable.
    negative_mass: the share of the mass that is negative, where the equilibrium is a Maxwellian.
    """
    layout, space, random = network.ansatz.layout, network.equations.space, network.random
    nodes = random.nodes or random_rule(layout).nodes
    entries = len(space.weights) * max((z.numel() for z in nodes.values()), default=1)
    count = max(8, min(POINTS, int(NODE_ENTRIES / entries)))
    cloud = scatter(network.ansatz.layers, layout.extent, members(layout)[-1], count)
    state = network.state({**cloud.at, **nodes}, [()])
    shorter = resized(layout, SHORTER)
    figures: dict[str, list[float]] = {}
    for name, coefficients in distributions(layout, network.equations, state).items():
        values = coefficients * cloud.weights.sqrt()[:, None, None]  # (points, random nodes, K)
        found = {"velocity_edge": _edge(space, values), "chaos_tail": _chaos_tail(network, values)}
        if shorter != space.discretization:
            found["velocity_tail"] = _velocity_tail(space, VelocitySpace(shorter), values)
        if any(each.positive and each.unknown == name for each in layout.variables):
            masses = space.values(values) * space.weights
            found["negative_mass"] = _share(masses.clamp(max=0).abs().sum(), masses.abs().sum())
        for figure, value in found.items():
            if value is not None:
                figures.setdefault(figure, []).append(value)
    return {figure: max(values) for figure, values in figures.items()}


def _velocity_tail(space: VelocitySpace, shorter: VelocitySpace, values: Tensor) -> float:
    lost = values - values @ transfer(space, shorter) @ transfer(shorter, space)
    norm = space.norm()
    return _share(norm(lost).norm(), norm(values).norm())


def _edge(space: VelocitySpace, values: Tensor) -> float | None:
    uniform = [space.nodes(name) for name, axis in space.discretization.axes.items() if axis.basis == "uniform"]
    if not uniform:
        return None
    outermost = torch.stack([(each == each.min()) | (each == each.max()) for each in uniform]).any(dim=0)
    sizes = space.values(values).square().sum(dim=(0, 1)).sqrt()
    return _share(sizes[outermost].max(), sizes.max())


def _chaos_tail(network: TrainedNetwork, values: Tensor) -> float | None:
    chaos = network.random.basis
    if chaos is None or (orders := torch.from_numpy(chaos.degrees.max(axis=1))).max() < CHAOS_TAIL_FROM:
        return None
    values = values.expand(-1, len(chaos.weights), -1)
    energies = (torch.from_numpy(chaos.analysis.T) @ values).square().sum(dim=(0, 2))
    # The mean is left out, but for a trace of it that keeps a solution with no spread from failing.
    spreads = energies * torch.where(orders > 0, 1.0, 1e-8)
    return _share(spreads[orders == orders.max()].sum().sqrt(), spreads.sum().sqrt())


def _share(part: Tensor, whole: Tensor) -> float:
    return float(part / whole.clamp(min=1e-300))
