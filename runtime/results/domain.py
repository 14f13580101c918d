"""The coordinates of a solution, and points in them: checked, on a grid or scattered."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from apnn.compiler.errors import InputError
from apnn.compiler.pipeline import Compiled
from apnn.compiler.settings import AxisBasis
from apnn.runtime import chaos
from apnn.runtime.results.grids import Array, common_shape
from apnn.runtime.results.stand_ins import StandIns
from apnn.runtime.sobol import sobol_points

Role = Literal["time", "space", "parameter", "velocity", "stand-in", "random"]

SLACK = 1e-4  # of a range, since tables round bounds such as 2π
THERMAL_SPEEDS = 4.0  # how far a grid reaches in an unbounded velocity
TIME_POINTS, PARAMETER_POINTS = 11, 5
POINTS_BY_DIMENSION = {1: 101, 2: 41, 3: 17}
MOST_POINTS = 20_000_000


@dataclass(frozen=True)
class Coordinate:
    """`bounds` may be infinite. `extent` is the finite part that grids and figures cover."""

    name: str
    role: Role
    bounds: tuple[float, float]
    extent: tuple[float, float]
    log: bool = False
    values: tuple[float, ...] = ()  # all that a discrete coordinate takes

    def at(self, shares: ArrayLike) -> Array:
        """The values at shares, from 0 to 1, of the extent."""
        (lower, upper), share = self.extent, np.asarray(shares, dtype=np.float64)
        spread = lower * (upper / lower) ** share if self.log else lower * (1 - share) + upper * share
        return self._nearest(spread) if self.values else spread

    def _nearest(self, values: Array) -> Array:
        return np.asarray(np.array(self.values)[np.abs(values[..., None] - self.values).argmin(axis=-1)])

    def spaced(self, count: int) -> Array:
        return np.array(self.values) if self.values else self.at(np.linspace(0, 1, count))

    def first_outside(self, values: Array) -> tuple[int, str] | None:
        """The flat index of the first value that is outside the bounds, and what to tell the user."""
        lower, upper = self.bounds
        below, above = (lower, upper) if self.log else (self.extent[1] - self.extent[0],) * 2
        inside = np.isfinite(values) & (values >= lower - SLACK * below) & (values <= upper + SLACK * above)
        if self.values:
            inside &= np.abs(values - self._nearest(values)) <= SLACK * upper
        if inside.all():
            return None
        index = int(inside.argmin())
        point = f"{self.name} = {values.flat[index]:g}"
        listed = f"is one of {', '.join(f'{each:g}' for each in self.values)}"
        span = listed if self.values else f"runs from {lower:g} to {upper:g}"
        return index, f"{point} is outside the domain, where {self.name} {span}"


class Domain(dict[str, Coordinate]):
    """Every coordinate of a problem, by name."""

    def __init__(self, compiled: Compiled) -> None:
        layout, model = compiled.layout, compiled.model
        self.fixed = layout.parameters
        sampled = layout.uncertainty is not None and layout.uncertainty.method == "sampling"
        self._in_fixed_basis = ("velocity", "stand-in") if sampled else ("velocity", "stand-in", "random")
        for each in layout.inputs:
            bounds = each.lower, each.upper
            self[each.name] = Coordinate(each.name, each.role, bounds, bounds, each.log)
        for node in model.kinetic_coordinates:
            lower, upper = bounds = model.bounds(node)
            first, last = _reach(layout.settings.discretization.axes[node.label])
            self[node.label] = Coordinate(node.label, "velocity", bounds, (max(lower, first), min(upper, last)))
        for node, column in zip(model.velocity.components, zip(*model.velocity.values, strict=True), strict=False):
            self[node.label] = replace(self[node.label], extent=model.bounds(node), values=tuple(sorted(set(column))))
        self.stand_ins = StandIns(model)
        for name, bounds in self.stand_ins.bounds.items():
            places = tuple(map(float, range(len(model.velocity.values))))
            self[name] = Coordinate(name, "stand-in", bounds, bounds, values=places)
        for variable in model.random_variables:
            first, last = np.where(np.isinf(variable.range), chaos.inverse_cdf(variable, [1e-3, 0.999]), variable.range)
            self[variable.symbol.label] = Coordinate(variable.symbol.label, "random", variable.range, (first, last))

    def __missing__(self, name: str) -> Coordinate:
        if name in self.fixed:
            raise InputError(self.describe_fixed(name) + ". Solve again with --set, or give it a `range`")
        raise InputError(f"'{name}' is not a coordinate of this problem; its coordinates are {', '.join(self)}")

    def names(self, *roles: Role) -> list[str]:
        return [name for name, each in self.items() if each.role in roles]

    @property
    def inputs(self) -> list[str]:
        """The coordinates that a field depends on, the random variables aside."""
        return self.names("time", "space", "parameter")

    def velocity_axes(self, given: Iterable[str] = ()) -> list[str]:
        """The coordinates whose grid covers all velocities: stand-ins, unless a component is among those `given`."""
        replaced = self.stand_ins.components
        if set(given) & set(replaced):
            return self.names("velocity")
        return self.names("stand-in") + [name for name in self.names("velocity") if name not in replaced]

    def validated(self, given: Mapping[str, ArrayLike | Tensor]) -> tuple[dict[str, Tensor], torch.Size]:
        """The values as tensors, with components in place of stand-ins, and the shape that they broadcast to."""
        tensors = {name: self._checked(self[name], values) for name, values in given.items()}
        try:
            shape = common_shape(tensors)
        except ValueError:
            shapes = ", ".join(f"{name} {tuple(values.shape)}" for name, values in tensors.items())
            raise InputError(f"the shapes {shapes} do not broadcast. For a grid write, say, t[:, None]") from None
        if not shape.numel():
            raise InputError("there are no points to evaluate at")
        return self.stand_ins.resolved(tensors), shape

    def _checked(self, coordinate: Coordinate, values: ArrayLike | Tensor) -> Tensor:
        if not isinstance(values, Tensor):
            try:
                values = torch.from_numpy(np.array(values, dtype=np.float64))
            except (TypeError, ValueError):
                raise InputError(f"{coordinate.name} must be a number or an array of numbers") from None
        if values.requires_grad and coordinate.role in self._in_fixed_basis:
            raise InputError(f"autograd does not reach {coordinate.name}, which enters through a fixed basis")
        values = values.to("cpu", torch.float64)
        if outside := coordinate.first_outside(values.detach().numpy()):
            raise InputError(outside[1])
        # What lies just outside counts as the bound, and keeps its gradient.
        return values + (values.clamp(*coordinate.bounds) - values).detach()

    def axes(self, given: Mapping[str, ArrayLike], needed: Iterable[str], count: int | None = None) -> dict[str, Array]:
        """The axes of a grid: those `given`, and `count` or a usual number of points on the others `needed`."""
        if count is not None and count < 1:
            raise InputError(f"an axis has at least one point, not {count}")
        axes = {}
        for name, values in given.items():
            self._checked(self[name], values)
            axes[name] = np.array(values, dtype=np.float64, ndmin=1)
            if axes[name].ndim > 1 or not axes[name].size:
                raise InputError(f"on a grid, {name} is a number or a list of numbers")
        axes |= {name: self[name].spaced(count or self._usual_count(name)) for name in needed if name not in axes}
        if (total := math.prod(values.size for values in axes.values())) > MOST_POINTS:
            raise InputError(f"the grid has {total:,} points, and the limit is {MOST_POINTS:,}. Fix some coordinates")
        return {name: axes[name] for name in self if name in axes}

    def _usual_count(self, name: str) -> int:
        role = self[name].role
        by_dimension = POINTS_BY_DIMENSION[min(len(self.names(role)), 3)]
        return {"time": TIME_POINTS, "parameter": PARAMETER_POINTS}.get(role, by_dimension)

    def scatter(self, names: Sequence[str], count: int, within: Domain | None = None) -> dict[str, Array]:
        """The same well-spread points every time, in the part of this domain that lies `within` another."""
        points = {}
        for name, shares in zip(names, sobol_points(len(names), count), strict=True):
            lowers, uppers = zip(self[name].extent, (within or self)[name].extent, strict=True)
            if max(lowers) > min(uppers):
                raise InputError(f"the ranges of {name} do not overlap")
            points[name] = replace(self[name], extent=(max(lowers), min(uppers))).at(shares)
        return points

    def describe_fixed(self, name: str) -> str:
        return f"this solution is for {name} = {self.fixed[name]:g} alone"


def _reach(basis: AxisBasis) -> tuple[float, float]:
    """The velocities at which the functions of a basis are not negligible."""
    if basis.basis != "hermite":
        return basis.range
    variance = min(basis.temperature, 1 / basis.damping) if basis.damping else basis.temperature
    return basis.center - THERMAL_SPEEDS * math.sqrt(variance), basis.center + THERMAL_SPEEDS * math.sqrt(variance)
