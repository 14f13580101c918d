"""The same network on another velocity basis."""

from __future__ import annotations

import math
from dataclasses import replace

import torch
from torch import Tensor

from apnn.compiler.checks.overrides import FEWEST_NODES
from apnn.compiler.layout import Layout
from apnn.compiler.settings import SET_SIZE_STEPS, AxisBasis, Discretization
from apnn.runtime.equations import rebuilt
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.velocity.space import VelocitySpace

SIZE_STEPS = {"half_range": 2, **SET_SIZE_STEPS}  # the arcs that share the nodes of an axis
LEAST_GROWTH = 2  # functions; symmetry may rule out the very next one
EXACT_PASSIVE_SIZE = 5  # with polynomials up to this many, an axis without transport leaves the low moments exact


def resized(layout: Layout, factor: float, most: float = math.inf) -> Discretization:
    """The basis with about `factor` times the functions along each axis, or fewer to stay within `most` channels."""
    while channel_count(layout, found := _scaled(layout, factor)) > most and factor > 0.01:
        factor *= 0.95
    return found


def channel_count(layout: Layout, basis: Discretization) -> int:
    """The coefficients of all the functions of velocity at one point."""
    return basis.size * sum(each.role != "field" for each in layout.variables)


def _scaled(layout: Layout, factor: float) -> Discretization:
    old = layout.settings.discretization
    axes = {
        name: axis if _suffices(layout, place, axis) else replace(axis, size=_size(axis, factor))
        for place, (name, axis) in enumerate(old.axes.items())
    }
    change = max((axes[name].size - axis.size for name, axis in old.axes.items() if axis.modal), key=abs, default=0)
    return replace(old, axes=axes, degree=old.degree + change)


def _size(axis: AxisBasis, factor: float) -> int:
    step = SIZE_STEPS.get(axis.basis, 1)
    if factor > 1:
        size = step * math.ceil(max(factor * axis.size, axis.size + LEAST_GROWTH) / step)
    else:
        size = max(step * math.ceil(factor * axis.size / step), min(axis.size, FEWEST_NODES))
    return size | 1 if axis.basis == "fourier" else size  # sines and cosines come in pairs


def _suffices(layout: Layout, place: int, axis: AxisBasis) -> bool:
    """Whether the axis is exact as it is: a list of velocities, or one that the compiler kept short as passive."""
    if axis.basis in ("discrete", "tied"):
        return True
    if axis.basis == "azimuth":
        return axis.size == SIZE_STEPS["azimuth"] and place > 0
    shorter = any(each.size > axis.size for each in layout.settings.discretization.axes.values())
    moments_only = not any(each.kinetic for each in layout.outputs)
    across = place >= len(layout.space) > 0
    return axis.basis == "hermite" and across and shorter and moments_only and axis.size >= EXACT_PASSIVE_SIZE


def transfer(source: VelocitySpace, target: VelocitySpace) -> Tensor:
    """(K, K′): takes coefficients in one basis to those of the same function in the other."""
    return target.project(source.functions_at(list(target.grid.numpy())))


def lifted(values: Tensor, matrix: Tensor) -> Tensor:
    """Coefficients through a `transfer` matrix. Values that are no function of velocity stay as they are."""
    return values @ matrix if values.shape[-1] == len(matrix) > 1 else values


def rebased(network: TrainedNetwork, discretization: Discretization) -> TrainedNetwork:
    ansatz = network.ansatz
    layout, equations = rebuilt(ansatz.layout, network.equations, discretization)
    if equations is network.equations:
        return network
    matrix = transfer(network.equations.space, equations.space)
    # A new function is scaled like the old ones that it overlaps.
    kinship = torch.nn.functional.normalize(matrix.square() + 1e-12, p=1, dim=0, eps=0)
    tensors = dict(network.tensors())
    for index, head in enumerate(ansatz.heads):
        if head.variables[0].role != "field":
            scale = (head.scale.log() @ kinship).exp()
            weight = ansatz.constrain(head, head.weights()) @ matrix / scale
            tensors |= {f"heads.{index}.weight": weight.squeeze(1), f"heads.{index}.scale": scale}
    return TrainedNetwork(layout, equations, tensors)
