"""The velocity basis that refinement starts from, and the next one after each."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Literal

from apnn.compiler.settings import SET_SIZE_STEPS, AxisBasis, Discretization

LOWEST_DEGREE = 6
JUMP_NODES = 220  # of a uniform grid of velocities that carries a jump, without collisions
WIDENING = 0.03  # of a range, at each end; it brings a Maxwellian's tail down about sevenfold


# What a solution shows of the highest polynomials beside a grid: that they matter, hold next to nothing, or have no
# effect at all.
Polynomials = Literal["needed", "resolved", "idle"]


def _widest_axes(axes: Iterable[AxisBasis]) -> int:
    sizes = [axis.size for axis in axes]
    return sizes.count(max(sizes))


def coarser_velocity(velocity: Discretization) -> Discretization:
    """A network cannot refine, so its default has to be ample; less makes a start here."""
    degree = velocity.degree
    if _widest_axes(velocity.axes.values()) > 1:
        degree = max(2 * degree // 3, min(degree, LOWEST_DEGREE))

    def shrunk(axis: AxisBasis) -> AxisBasis:
        if axis.basis == "half_range":
            return replace(axis, size=max(axis.size // 4 * 2, 8))
        return replace(axis, size=min(axis.size, degree + 1)) if axis.modal else axis

    return replace(velocity, axes={name: shrunk(axis) for name, axis in velocity.axes.items()}, degree=degree)


def velocity_for_jumps(velocity: Discretization, collisions: float) -> Discretization:
    """Each velocity carries its own copy of a jump until it collides, and the copies have to overlap."""
    if _widest_axes(velocity.axes.values()) > 1:
        return velocity
    nodes = round(JUMP_NODES / (1 + collisions) ** 0.25)
    uniform = {name: axis for name, axis in velocity.axes.items() if axis.basis == "uniform" and axis.size < nodes}
    return replace(velocity, axes=velocity.axes | {name: replace(axis, size=nodes) for name, axis in uniform.items()})


def finer_velocity(velocity: Discretization, polynomials: Polynomials) -> Discretization:
    """Sizes grow by even numbers, which keeps their symmetry, and more slowly the more axes there are to pay for."""
    lacking = [axis for axis in velocity.axes.values() if polynomials == "needed" or not axis.modal]
    widest, full = max(axis.size for axis in lacking), _widest_axes(lacking)

    def grown(axis: AxisBasis) -> AxisBasis:
        # The jumps that the corners of walls send out leave errors that only many more velocities bring down.
        slowness = 4 if axis.basis == "half_range" and full > 1 else 5 * full
        pairs = round(axis.size / slowness) if axis in lacking and 2 * axis.size > widest else 1
        step = SET_SIZE_STEPS.get(axis.basis, 0) if axis.joint else 2
        return replace(axis, size=axis.size + step * max(1, pairs))

    axes = {name: axis if axis.modal and polynomials == "idle" else grown(axis) for name, axis in velocity.axes.items()}
    gain = max((axes[name].size - axis.size for name, axis in velocity.axes.items() if axis.modal), default=0)
    return replace(velocity, axes=axes, degree=velocity.degree + gain)


def widened(velocity: Discretization, names: Collection[str]) -> Discretization:
    """With a wider range along the axes `names`."""

    def wider(axis: AxisBasis) -> AxisBasis:
        lower, upper = axis.range
        return replace(axis, range=(lower - WIDENING * (upper - lower), upper + WIDENING * (upper - lower)))

    return replace(velocity, axes=velocity.axes | {name: wider(velocity.axes[name]) for name in names})
