"""Chooses the velocity basis from the data and the regime."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from apnn.compiler.analysis.data import Datum, Spread, moment_weights, spreads
from apnn.compiler.analysis.degrees import (
    HIGHEST_DEGREE,
    LOWEST_DEGREE,
    data_degree,
    mixing_degree,
    relaxation_rate,
    tail_degree,
)
from apnn.compiler.analysis.fronts import Front
from apnn.compiler.analysis.probe import is_given
from apnn.compiler.analysis.random_rule import random_modes, random_nodes
from apnn.compiler.analysis.scaling import Balance
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.analysis.velocity_sets import set_axes
from apnn.compiler.calculus import derivative_of
from apnn.compiler.decimals import rounded
from apnn.compiler.graph import Expr, Integral, Node, Unknown, coordinates, find, leaves
from apnn.compiler.model import Interval
from apnn.compiler.separation import is_kinetic, separate
from apnn.compiler.settings import AxisBasis, Discretization

# By the number of velocity coordinates that carry transport; more of them must make do with less each.
TAIL_TOLERANCE = {1: 1e-4, 2: 1e-2, 3: 3e-2}
UNIFORM_NODES = {1: 160, 2: 40, 3: 16}
HALF_RANGE_NODES = {1: 48, 2: 20, 3: 12}
UNCROWDED_NODES = 15  # a side; the most that a half-range rule spreads out as a plain Gauss rule
UNEVEN_DEGREE = 16
BOLTZMANN_DEGREE = {1: 10, 2: 8, 3: 8}  # its matrix couples all degrees, however strong the collisions
BOLTZMANN_WALL_NODES = {1: 32, 2: 16, 3: 12}  # across a wall, by the number of coordinates that have walls
BOLTZMANN_WALL_DEGREE = 5  # along it; the hard-sphere slip coefficient is then right to 2e-4
BOLTZMANN_REACH = 7.5
FRONT_DEGREE = {1: 24, 2: 8, 3: 7}  # a young front asks for more, but the moments soon forget it
FRONT_NODES = 72
TRANSVERSE_DEGREE = 6
FLUX_DEGREE = 3  # of the flux of energy
SHAPED_DEGREE = {1: 28, 2: 16, 3: 10}
SHOCK_HEATING = 1.25  # of the hottest data, in a gas of three velocity dimensions; more in one of fewer
INTERNAL_NODES = {True: 10, False: 18}  # by whether the coordinate is bounded
TWO_SIDED_NODES = 24
INTERNAL_MARGIN = 0.1  # of the range of the data, for a gas that heats up
FLAT_ENVELOPE = 1e14  # times the variance of the weight
UNIFORM_REACH = 5.5  # thermal speeds beyond the fastest flow


def discretize(structure: Structure, fronts: Sequence[Front], overrides: Mapping[str, Any]) -> Discretization:
    """The defaults, with what the spec's `discretization` section says in their place."""
    model = structure.model
    symmetry = structure.symmetry
    chosen = dict(zip(model.kinetic_coordinates, _axes(structure, fronts), strict=True))
    axes = {v.label: _overridden(structure, v, axis, overrides) for v, axis in chosen.items()}
    degree = overrides.get("degree", max((axis.size - 1 for axis in axes.values() if axis.modal), default=0))
    pair = tuple(v.label for v in symmetry.isotropic)
    isotropic = pair if pair and axes[pair[0]] == axes[pair[1]] and axes[pair[0]].basis == "hermite" else ()
    even = [v.label for v in symmetry.even if axes[v.label].basis == "hermite" and axes[v.label].center == 0]
    return Discretization(
        axes=axes,
        degree=degree,
        even=tuple(overrides.get("even", even)),
        isotropic=tuple(overrides.get("isotropic", isotropic)),
        random_modes=random_modes(model),
        random_nodes=overrides.get("random_nodes", random_nodes(structure)),
    )


def _overridden(structure: Structure, v: Node, axis: AxisBasis, overrides: Mapping[str, Any]) -> AxisBasis:
    if axis.modal and "degree" in overrides:  # it widens only the axes that need it
        size = overrides["degree"] + 1
        axis = replace(axis, size=min(size, axis.size) if _is_passive(structure, v) else size)
    axis = replace(axis, **overrides.get("axes", {}).get(v.label, {}))
    return replace(axis, range=(axis.range[0], axis.range[1]))  # a spec gives a list


def _crosses(structure: Structure, v: Node, coordinate: Node) -> bool:
    """Whether `v` carries a kinetic unknown along `coordinate`."""
    return any(
        v in leaves(derivative_of(each.residual, each.unknown.symbol, coordinate)) for each in structure.balances
    )


def _streams(structure: Structure, v: Node) -> bool:
    """Whether `v` carries transport in space, or is pushed there by a force."""
    pushed = any(derivative_of(each.slow + each.middle, each.unknown.symbol, v) != 0 for each in structure.balances)
    return any(pushed or _crosses(structure, v, each.coordinate) for each in structure.model.space)


def _is_passive(structure: Structure, v: Node) -> bool:
    """Whether the low moments obey equations that are exact however few polynomials in `v` are kept."""
    return bool(structure.model.space) and not _streams(structure, v) and not structure.has_boltzmann


def has_walls(structure: Structure, coordinate: Node) -> bool:
    """Whether a kinetic unknown jumps in velocity at an end of `coordinate`, which makes a Knudsen layer there."""
    return any(
        each.coordinate == coordinate
        and is_kinetic(each.unknown)
        and each.kind not in ("periodic", "neumann", "specular")
        for each in structure.boundary
    )


def _heated(structure: Structure, fronts: Sequence[Front], v: Node) -> Spread:
    """The spread of the data, with the heat that a gas makes of shocks and of streams that meet."""
    spread = structure.spreads[v]
    if spread.variances is None or not any(each.profile is None for each in structure.collisions.values()):
        return spread
    dimensions = len(structure.model.velocity.components)
    drifts = [each.means[1] - each.means[0] for each in structure.spreads.values() if each.means]
    hottest = spread.variances[1] + sum(drift**2 for drift in drifts) / (4 * dimensions)
    shocked = SHOCK_HEATING ** (3 / dimensions) if any(front.moves for front in fronts) else 1.0
    return replace(spread, variances=(spread.variances[0], hottest * shocked))


def _axes(structure: Structure, fronts: Sequence[Front]) -> list[AxisBasis]:
    model = structure.model
    if model.velocity.kind == "box":
        axes = [_axis(structure, fronts, v) for v in model.velocity.components]
    else:
        data = [each.data["value"] for each in structure.boundary if "value" in each.data]
        residuals = [each.residual for each in structure.balances]
        axes = set_axes(model, [*residuals, *structure.initial.values(), *data, *model.outputs.values()])
    axes += [_internal_axis(each, structure.spreads[each.coordinate]) for each in model.internal]
    return [_uncrowded(structure, v, axis) for v, axis in zip(model.kinetic_coordinates, axes, strict=True)]


def _internal_axis(interval: Interval, spread: Spread) -> AxisBasis:
    """An infinite end is cut a little beyond the data."""
    first, last = spread.support or AxisBasis.range
    margin = INTERNAL_MARGIN * (last - first) if spread.support else 0.0
    lower = interval.lower if math.isfinite(interval.lower) else _rounded(first - margin)
    upper = interval.upper if math.isfinite(interval.upper) else _rounded(last + margin)
    size = TWO_SIDED_NODES if lower < 0 < upper else INTERNAL_NODES[math.isfinite(interval.length)]
    return AxisBasis("half_range", size, range=(lower, upper))


def _relaxes_unevenly(balance: Balance, v: Node) -> bool:
    """Whether the collision frequency varies with `v`. The first departure from equilibrium is then no polynomial."""
    return v in coordinates(derivative_of(balance.stiff, balance.unknown.symbol))


def _boltzmann_at_walls(structure: Structure, v: Node, spread: Spread) -> AxisBasis | None:
    """Nodes across the walls, where the solution jumps. They multiply the polynomials along them, so those are few."""
    walled = [each.coordinate for each in structure.model.space if has_walls(structure, each.coordinate)]
    if not walled:
        return None
    center, temperature, damping = _hermite_frame(structure, spread, v)
    if any(_crosses(structure, v, coordinate) for coordinate in walled):
        reach = -BOLTZMANN_REACH, BOLTZMANN_REACH
        return AxisBasis("half_range", BOLTZMANN_WALL_NODES[len(walled)], damping=1 / temperature, range=reach)
    degree = BOLTZMANN_DEGREE[2] if _streams(structure, v) else BOLTZMANN_WALL_DEGREE
    return AxisBasis("hermite", degree + 1, center, temperature, damping)


def _is_differentiated(structure: Structure, v: Node) -> bool:
    return any(v in op.derivatives for op in find(Unknown, *(each.residual for each in structure.balances)).values())


def _uncrowded(structure: Structure, v: Node, axis: AxisBasis) -> AxisBasis:
    """Nodes that crowd towards zero would make a derivative huge there."""
    if axis.basis != "half_range" or not _is_differentiated(structure, v):
        return axis
    return replace(axis, size=min(axis.size, UNCROWDED_NODES * (1 + (axis.range[0] < 0 < axis.range[1]))))


def _bounded_axis(structure: Structure, v: Node, dimensions: int, walled: bool) -> AxisBasis:
    lower, upper = structure.model.bounds(v)
    periodic = v in structure.model.velocity.periodic
    if not periodic and (walled or not structure.smooth_in_velocity):
        return AxisBasis("half_range", HALF_RANGE_NODES[dimensions], range=(lower, upper))
    mixing = mixing_degree(structure, max(abs(lower), abs(upper)) / 2, False, dimensions) * (1 + periodic)
    data = max(2 * structure.spreads[v].degree, data_degree(structure, v, TAIL_TOLERANCE[dimensions]))
    # A drift in velocity, or a wall, makes finer shapes than the data have.
    shaped = walled or _is_differentiated(structure, v)
    degree = min(max(mixing, data, SHAPED_DEGREE[dimensions] * shaped), HIGHEST_DEGREE[dimensions])
    if periodic:
        return AxisBasis("fourier", degree + 1 + degree % 2, range=(lower, upper))
    return AxisBasis("legendre", degree + 1, range=(lower, upper))


def _keeps_its_degree(structure: Structure, v: Node) -> bool:
    """Whether a linear equation takes polynomials in `v` to none of a higher degree than its own profiles have."""
    velocity = structure.model.velocity.components
    factors = (factor for each in structure.balances for factor in separate(each.residual, velocity))
    acting = [factor for factor in factors if not is_given(factor)]
    return structure.linear and not any(v in leaves(factor) or find(Integral, factor) for factor in acting)


def _axis(structure: Structure, fronts: Sequence[Front], v: Node) -> AxisBasis:
    model = structure.model
    spread = _heated(structure, fronts, v)
    if structure.has_boltzmann and (axis := _boltzmann_at_walls(structure, v, spread)):
        return axis
    dimensions = min(3, max(1, sum(_streams(structure, each) for each in model.kinetic_coordinates)))
    faces = [each for each in structure.boundary if each.kind not in ("periodic", "neumann")]
    walled = any(is_kinetic(each.unknown) and _crosses(structure, v, each.coordinate) for each in faces)
    if all(map(math.isfinite, model.bounds(v))):
        return _bounded_axis(structure, v, dimensions, walled)
    widths = [front.shape.width for front in fronts if front.moves and model.time is not None]
    return _unbounded_axis(structure, v, spread, dimensions, walled, widths)


def _unbounded_axis(
    structure: Structure, v: Node, spread: Spread, dimensions: int, walled: bool, front_widths: Sequence[float]
) -> AxisBasis:
    """Hermite functions where the solution is smooth and its tails are in reach, and otherwise a grid."""
    bounds = structure.model.bounds(v)
    whole_line = all(map(math.isinf, bounds))
    center, temperature, damping = _hermite_frame(structure, spread, v)
    lowest = LOWEST_DEGREE
    if structure.has_boltzmann:
        lowest, dimensions = BOLTZMANN_DEGREE[dimensions], max(dimensions, 2)
    elif dimensions == 1 and any(_relaxes_unevenly(each, v) for each in structure.balances):
        lowest = UNEVEN_DEGREE
    tail = tail_degree(spread, center, temperature, damping, TAIL_TOLERANCE[dimensions])
    if whole_line and _is_passive(structure, v) and spread.support is None:
        exact = tail == 0 and _keeps_its_degree(structure, v)
        degree = FLUX_DEGREE if exact else TRANSVERSE_DEGREE - 2 * bool(front_widths)
        return AxisBasis("hermite", max(degree, spread.degree) + 1, center, temperature, damping)

    # Each velocity carries its own copy of a front until it collides, and a grid has to make the copies overlap.
    spacing = 1.5 * min(front_widths) / _free_flight(structure) if front_widths and dimensions == 1 else math.inf
    smooth = spread.support is None and structure.smooth_in_velocity and not walled and math.isinf(spacing)
    in_reach = smooth and tail <= HIGHEST_DEGREE[dimensions] // 2
    if whole_line and (structure.has_boltzmann or (damping and not walled) or in_reach):
        mixing = mixing_degree(structure, math.sqrt(temperature / (1 + damping * temperature)), True, dimensions)
        mixing = min(mixing, FRONT_DEGREE[dimensions]) if front_widths else mixing
        degree = min(max(tail + spread.degree, mixing, lowest), HIGHEST_DEGREE[dimensions])
        return AxisBasis("hermite", degree + 1, center, temperature, damping)
    if damping * temperature > FLAT_ENVELOPE / 2:
        bell = replace(spread, means=(center, center), variances=(1 / damping, 1 / damping), support=None)
        return replace(_grid(bell, bounds, dimensions, walled, spacing), relative=True)
    return _grid(spread, bounds, dimensions, walled, spacing)


def _free_flight(structure: Structure) -> float:
    time = structure.model.time
    assert time is not None
    return 1 / (relaxation_rate(structure) + 1 / time.length)


def _grid(spread: Spread, bounds: tuple[float, float], dimensions: int, walled: bool, spacing: float) -> AxisBasis:
    scale = spread.scale(bounds)
    means, variances = spread.means or (scale.center,) * 2, spread.variances or (scale.variance,) * 2
    reach = UNIFORM_REACH * math.sqrt(variances[1])
    ends = [means[0] - reach, means[1] + reach, *(spread.support or ())]
    lower, upper = max(min(ends), bounds[0]), min(max(ends), bounds[1])
    if walled or math.isfinite(bounds[0]) or math.isfinite(bounds[1]):
        extent = _rounded(max(-lower, upper))
        return AxisBasis(
            "half_range",
            HALF_RANGE_NODES[dimensions],
            damping=_rounded(1 / variances[1]),
            range=(max(-extent, bounds[0]), min(extent, bounds[1])),
        )
    needed = math.ceil((upper - lower) / (0.7 * math.sqrt(variances[0])))
    needed = max(needed, min(math.ceil((upper - lower) / spacing), FRONT_NODES))
    size = UNIFORM_NODES[dimensions] if spread.support else min(needed, UNIFORM_NODES[dimensions])
    return AxisBasis("uniform", size, range=(_rounded(lower), _rounded(upper)))


def _rounded(number: float) -> float:
    return rounded(number, 3)


def _hermite_frame(structure: Structure, spread: Spread, v: Node) -> tuple[float, float, float]:
    """The center, temperature and damping of the Hermite basis: those of a linear equilibrium, or of the data."""
    model = structure.model
    if structure.has_boltzmann:
        return 0.0, 2.0, 0.5

    def bell(expr: Expr) -> Spread:
        return spreads(model, [Datum(expr, model.place("equation"))])[v]

    def plain_polynomials(weighing: Spread) -> tuple[float, float, float]:
        """For a relative perturbation of the Maxwellian that its moments are taken against."""
        scale = weighing.scale(model.bounds(v))
        return scale.center, FLAT_ENVELOPE * scale.variance, 1 / scale.variance

    for collision in structure.collisions.values():
        if collision.profile is not None and (profile := bell(collision.profile)).variances:
            weight, scale = bell(collision.weight).variances, profile.scale(model.bounds(v))
            return scale.center, scale.variance, 1 / weight[0] if weight else 0.0
        if collision.profile == 1 and (weighing := bell(collision.weight)).variances:
            return plain_polynomials(weighing)
    stated = [Datum(each.residual, each.place) for each in structure.balances]
    undecayed = spread.support is None and spread.variances is None
    if undecayed and (weighing := spreads(model, moment_weights(stated))[v]).variances:
        return plain_polynomials(weighing)
    scale = spread.scale(model.bounds(v))
    return round(scale.center / scale.variance**0.5, 2) * _rounded(scale.variance**0.5), _rounded(scale.variance), 0.0
