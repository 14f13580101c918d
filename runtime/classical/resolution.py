"""How finely a problem is solved: the first resolution, and the next one after each solution."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from apnn.compiler.layout import Input, Layout
from apnn.compiler.pipeline import Compiled
from apnn.compiler.settings import Discretization
from apnn.runtime.classical.axes import Axis, Elements, Fourier
from apnn.runtime.classical.grid import Grid, product_weights
from apnn.runtime.classical.jumps import initial_jumps, jump_places
from apnn.runtime.classical.random_axes import random_axes
from apnn.runtime.classical.velocities import Polynomials, coarser_velocity, finer_velocity, velocity_for_jumps, widened

SomeAxis = TypeVar("SomeAxis", bound=Axis)

FIRST_ELEMENTS = 6  # along one bounded axis; several share them
FIRST_DEGREE = 4
PARAMETER_DEGREE = 8
PARAMETER_RATIO = 20  # of the two ends of an element, in a range of logarithmic scale
GRADING = 5.0  # the ratio of neighbouring elements in a Knudsen layer
JUMP_GRADING = 2.0  # the same at a jump in the initial data
JUMP_WIDTH = 0.012  # of the domain: the first elements there
THINNEST = 1e-13  # of the domain; nodes any closer would not be told apart
TRUNCATION = 1e-6  # the share of a Maxwellian's energy that lies beyond a grid of velocities
OPEN_OR_MIRRORED = ("periodic", "neumann", "specular")
SMALLEST_SPREAD = 1e-3
STEP_SLACK = 100  # the first tolerance of the time steps, over the one asked for: their estimate is a cautious one
SWEPT_STEP_SLACK = 5  # less so at fronts, and short steps suit sweeps
TAIL_SLACK = 3  # the same for the last modes along an axis
SWEPT_TAIL_SLACK = 0.3  # for those of the low moments
CORNER_TAIL_SLACK = 30  # corners send a jump along each velocity, and the moments are better if those stay blurred


@dataclass(frozen=True)
class Resolution:
    """`level` counts how often everything has been refined at once.

    `cut` names the velocity axes whose range is refined too: at each collision a whole unknown loses what lies beyond.
    """

    grid: Grid
    velocity: Discretization
    tolerance: float
    swept: bool
    cut: tuple[str, ...]
    level: int = 0
    polynomials: Polynomials = "needed"

    @staticmethod
    def first(compiled: Compiled, tolerance: float, collisions: float | None = None) -> Resolution:
        """`collisions` are those of a particle, if the problem is swept."""
        layout, velocity = compiled.layout, compiled.settings.discretization
        ordered = sorted(layout.space, key=lambda each: each.periodic)
        space = tuple(
            _fourier(compiled, each, tolerance) if each.periodic else _bounded(compiled, each) for each in ordered
        )
        ranged = [_ranged(each) for each in layout.inputs if each.role == "parameter"]
        grid = Grid(space, (*ranged, *random_axes(compiled.model.random_variables)))
        velocity = coarser_velocity(velocity)
        if collisions is not None and initial_jumps(compiled):
            velocity = velocity_for_jumps(velocity, collisions)
        leaks = TRUNCATION * (collisions or 0) > tolerance / 10
        cut = tuple(
            each.label
            for each in compiled.model.velocity.components
            if leaks and not velocity.axes[each.label].modal and all(map(math.isinf, compiled.model.bounds(each)))
        )
        return Resolution(grid, velocity, tolerance, collisions is not None, cut).graded(compiled)

    @staticmethod
    def probe(compiled: Compiled) -> Resolution:
        """Enough to see what kind of equations these are."""
        first = Resolution.first(compiled, 0.1)
        space = tuple(
            replace(axis, modes=1) if isinstance(axis, Fourier) else replace(axis, degree=2)
            for axis in first.grid.space
        )
        return replace(first, grid=Grid(space, first.grid.samples))

    @property
    def step_tolerance(self) -> float:
        return (SWEPT_STEP_SLACK if self.swept else STEP_SLACK) * self.tolerance / 5.0**self.level

    @property
    def fewest_steps(self) -> int:
        return 2 + self.level

    def graded(self, compiled: Compiled) -> Resolution:
        """With elements that shrink towards each wall, to a small share of the mean free path, and towards jumps."""
        kinetic = {each.symbol for each in compiled.model.unknowns if each.kinetic}
        space = []
        for axis in self.grid.bounded:
            length = axis.length
            share = 0.05 / GRADING ** (self.level // len(self.grid.bounded))
            layer = max(min(smallest_knudsen(compiled.layout), length) * share, THINNEST * length)
            walls = {
                axis.edges[0 if each.side == "lower" else -1]
                for each in compiled.system.structure.boundary
                if each.unknown in kinetic and each.coordinate.label == axis.name and each.kind not in OPEN_OR_MIRRORED
            }
            graded = axis
            for wall in walls:
                graded = graded.graded(wall, layer, GRADING)
            for edge in jump_places(compiled, initial_jumps(compiled), axis.name):
                graded = graded.graded(edge, JUMP_WIDTH * length / JUMP_GRADING ** (self.level // 2), JUMP_GRADING)
            space.append(graded)
        return replace(self, grid=Grid((*space, *self.grid.space[len(space) :]), self.grid.samples))

    def adapted(self, values: Tensor) -> Resolution:
        """Finer along the axes that plainly fail to resolve `values` (times, *axes, size); else the same."""
        return self._along_axes(values, everywhere=False)

    def refined(self, values: Tensor) -> Resolution:
        """Finer in space, time, velocity and the samples at once."""
        finer = self._along_axes(values, everywhere=True)
        velocity = widened(finer_velocity(self.velocity, self.polynomials), self.cut)
        return replace(finer, velocity=velocity, level=self.level + 1)

    def _along_axes(self, values: Tensor, everywhere: bool) -> Resolution:
        axes, spatial = self.grid.axes, values
        slack = CORNER_TAIL_SLACK if len(self.grid.bounded) > 1 else SWEPT_TAIL_SLACK if self.swept else TAIL_SLACK
        if self.grid.samples:  # The grid has to resolve the spread between samples too, however small.
            flat = values.reshape(len(values), self.grid.points, self.grid.sample_count, -1)
            spread = flat - (product_weights(self.grid.samples) @ flat)[:, :, None]
            size = max(float((spread * self.grid.root_weights).norm()), SMALLEST_SPREAD)
            spatial = torch.cat([values, spread.reshape(values.shape) / size])

        def finer(index: int, axis: SomeAxis) -> SomeAxis:
            weights = product_weights([*axes[:index], *axes[index + 1 :]]).abs().sqrt()
            own = spatial if index < len(self.grid.space) else values
            own = own.movedim(index + 1, 0).reshape(len(axis.weights), len(own), len(weights), -1)
            own = own * weights[:, None]
            return axis.refined(own, self.tolerance) if everywhere else axis.adapted(own, slack * self.tolerance)

        space = tuple(finer(index, axis) for index, axis in enumerate(self.grid.space))
        samples = tuple(finer(index, axis) for index, axis in enumerate(self.grid.samples, len(space)))
        return replace(self, grid=Grid(space, samples))

    def __str__(self) -> str:
        sizes = [f"{self.velocity.size} velocity functions"]
        if self.grid.space:
            sizes.insert(0, f"{' × '.join(map(str, self.grid.shape))} points")
        if self.grid.samples:
            sizes.append(f"{self.grid.sample_count} samples")
        return ", ".join(sizes)

    def document(self, steps: int) -> dict[str, Any]:
        return {
            "time_steps": steps,
            "space": {axis.name: len(axis.weights) for axis in self.grid.space},
            "velocity": self.velocity.size,
            "samples": self.grid.sample_count,
        }


def smallest_knudsen(layout: Layout) -> float:
    """Infinite if nothing is stiff."""
    if layout.stiffness is None:
        return math.inf
    known = {**layout.parameters, **{each.name: each.lower for each in layout.inputs}}
    return known.get(layout.stiffness[0], math.inf)


def _fourier(compiled: Compiled, axis: Input, tolerance: float) -> Fourier:
    """With room for the waves of the data and the coefficients, and for some that they make."""
    spectrum = next(each for along, each in compiled.system.structure.spectra.items() if along.label == axis.name)
    highest = int(np.flatnonzero(spectrum > tolerance).max(initial=1))
    return Fourier(axis.name, axis.lower, axis.upper, max(highest + min(highest, 6), 2))


def _bounded(compiled: Compiled, axis: Input) -> Elements:
    """Even elements, but that one of their faces lies on each jump."""
    count = FIRST_ELEMENTS // sum(not each.periodic for each in compiled.layout.space)
    breaks = jump_places(compiled, compiled.system.fronts, axis.name)
    even = np.linspace(axis.lower, axis.upper, count + 1)
    clear = [each for each in even[1:-1].tolist() if all(abs(each - jump) > (even[1] - even[0]) / 3 for jump in breaks)]
    return Elements(axis.name, (axis.lower, *sorted([*clear, *breaks]), axis.upper), FIRST_DEGREE, breaks=breaks)


def _ranged(axis: Input) -> Elements:
    lower, upper = (math.log(axis.lower), math.log(axis.upper)) if axis.log else (axis.lower, axis.upper)
    pieces = math.ceil((upper - lower) / math.log(PARAMETER_RATIO)) if axis.log else 1
    edges = torch.linspace(lower, upper, pieces + 1, dtype=torch.float64)
    return Elements(axis.name, tuple(edges.tolist()), PARAMETER_DEGREE, log=axis.log)
