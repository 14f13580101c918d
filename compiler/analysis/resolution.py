"""Chooses the velocity basis from the data and the regime."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from apnn.compiler.analysis.data import Datum, Spread, spreads
from apnn.compiler.analysis.degrees import HIGHEST_DEGREE, LOWEST_DEGREE, mixing_degree, relaxation_rate, tail_degree
from apnn.compiler.analysis.fronts import Front
from apnn.compiler.analysis.random_rule import random_modes, random_nodes
from apnn.compiler.analysis.scaling import Balance
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.analysis.velocity_sets import set_axes
from apnn.compiler.calculus import derivative_of
from apnn.compiler.graph import Expr, Node, coordinates, leaves
from apnn.compiler.separation import is_kinetic
from apnn.compiler.settings import AxisBasis, Discretization

# By the number of velocity coordinates that carry transport; more of them must make do with less each.
TAIL_TOLERANCE = {1: 1e-4, 2: 1e-2, 3: 3e-2}
UNIFORM_NODES = {1: 160, 2: 40, 3: 16}
HALF_RANGE_NODES = {1: 48, 2: 20, 3: 12}
UNEVEN_DEGREE = 16
BOLTZMANN_DEGREE = {1: 10, 2: 8, 3: 8}  # its matrix couples all degrees, however strong the collisions
FRONT_DEGREE = {1: 24, 2: 8, 3: 7}  # a young front asks for more, but the moments soon forget it
FRONT_NODES = 72
TRANSVERSE_DEGREE = 6
SHOCK_HEATING = 1.25  # of the hottest data, in a gas of three velocity dimensions; more in one of fewer
INTERNAL_NODES = {True: 10, False: 18}  # by whether the coordinate is bounded
INTERNAL_MARGIN = 0.1  # of the range of the data, for a gas that heats up
FLAT_ENVELOPE = 1e14  # times the variance of the weight
UNIFORM_REACH = 5.5  # thermal speeds beyond the fastest flow


def discretize(structure: Structure, fronts: Sequence[Front], overrides: Mapping[str, Any]) -> Discretization:
    """The defaults, with what the spec's `discretization` section says in their place."""
    model = structure.model
    symmetry = structure.symmetry
    chosen = dict(zip(model.kinetic_coordinates, _axes(structure, fronts), strict=True))
    degree = max((axis.size - 1 for axis in chosen.values() if axis.modal), default=0)
    degree = overrides.get("degree", degree)
    axes = {}
    for v, axis in chosen.items():
        # A degree that the user asks for widens every modal axis that needs it.
        size = degree + 1 if axis.modal and "degree" in overrides and not _is_passive(structure, v) else axis.size
        given = overrides.get("axes", {}).get(v.label, {})
        merged = vars(axis) | {"size": min(size, degree + 1) if axis.modal else size} | given
        axes[v.label] = AxisBasis(**merged | {"range": tuple(merged["range"])})
    if "degree" not in overrides:
        degree = max((axis.size - 1 for axis in axes.values() if axis.modal), default=0)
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


def _streams(structure: Structure, v: Node) -> bool:
    """Whether `v` carries transport in space, or is pushed by a force."""
    model = structure.model
    return any(
        v in leaves(derivative_of(balance.residual, balance.unknown.symbol, interval.coordinate))
        or derivative_of(balance.slow + balance.middle, balance.unknown.symbol, v) != 0
        for balance in structure.balances
        for interval in model.space
    )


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
    shocked = SHOCK_HEATING ** (3 / dimensions) if any(front.shape.speed for front in fronts) else 1.0
    return replace(spread, variances=(spread.variances[0], hottest * shocked))


def _axes(structure: Structure, fronts: Sequence[Front]) -> list[AxisBasis]:
    model = structure.model
    if model.velocity.kind == "box":
        axes = [_axis(structure, fronts, v) for v in model.velocity.components]
    else:
        data = [each.data["value"] for each in structure.boundary if "value" in each.data]
        residuals = [each.residual for each in structure.balances]
        axes = set_axes(model, [*residuals, *structure.initial.values(), *data, *model.outputs.values()])
    for each in model.internal:
        first, last = structure.spreads[each.coordinate].support or AxisBasis.range
        margin = INTERNAL_MARGIN * (last - first) if structure.spreads[each.coordinate].support else 0.0
        lower = each.lower if math.isfinite(each.lower) else _rounded(first - margin)
        upper = each.upper if math.isfinite(each.upper) else _rounded(last + margin)
        bounded = math.isfinite(each.upper - each.lower)
        axes.append(AxisBasis("half_range", INTERNAL_NODES[bounded] * (1 + (lower < 0 < upper)), range=(lower, upper)))
    return axes


def _relaxes_unevenly(balance: Balance, v: Node) -> bool:
    """Whether the collision frequency varies with `v`. The first departure from equilibrium is then no polynomial."""
    return v in coordinates(derivative_of(balance.stiff, balance.unknown.symbol))


def _axis(structure: Structure, fronts: Sequence[Front], v: Node) -> AxisBasis:
    model = structure.model
    dimensions = min(3, max(1, sum(_streams(structure, each) for each in model.kinetic_coordinates)))
    spread = _heated(structure, fronts, v)
    lower, upper = model.bounds(v)
    walled = any(
        each.kind not in ("periodic", "neumann")
        and v in leaves(derivative_of(balance.residual, each.unknown, each.coordinate))
        for each in structure.boundary
        for balance in structure.balances
    )
    if math.isfinite(lower) and math.isfinite(upper):
        if walled or not structure.smooth_in_velocity:
            return AxisBasis("half_range", HALF_RANGE_NODES[dimensions], range=(lower, upper))
        degree = mixing_degree(structure, max(abs(lower), abs(upper)) / 2, False, dimensions)
        return AxisBasis(
            "legendre", min(max(degree, 2 * spread.degree), HIGHEST_DEGREE[dimensions]) + 1, range=(lower, upper)
        )

    center, temperature, damping = _hermite_frame(structure, spread, v)
    lowest = LOWEST_DEGREE
    if dimensions == 1 and any(_relaxes_unevenly(each, v) for each in structure.balances):
        lowest = UNEVEN_DEGREE
    if structure.has_boltzmann:
        lowest, dimensions = BOLTZMANN_DEGREE[dimensions], max(dimensions, 2)
    tail = tail_degree(spread, center, temperature, damping, TAIL_TOLERANCE[dimensions])
    moving = [front.shape.width for front in fronts if front.shape.speed]
    whole_line = math.isinf(lower) and math.isinf(upper)
    if whole_line and _is_passive(structure, v) and spread.support is None:
        degree = TRANSVERSE_DEGREE - 2 * bool(moving)
        return AxisBasis("hermite", max(degree, spread.degree) + 1, center, temperature, damping)
    speed = math.sqrt(temperature / (1 + damping * temperature))
    mixing = mixing_degree(structure, speed, True, dimensions)
    smooth = spread.support is None and structure.smooth_in_velocity and not walled
    spacing = math.inf
    if moving and model.time is not None:
        # Each velocity carries its own copy of a front until it collides, and the copies have to overlap.
        mixing, flight = min(mixing, FRONT_DEGREE[dimensions]), _free_flight(structure)
        if dimensions == 1:
            smooth, spacing = False, 1.5 * min(moving) / flight
    if whole_line and (
        structure.has_boltzmann or (damping and not walled) or (smooth and tail <= HIGHEST_DEGREE[dimensions] // 2)
    ):
        degree = min(max(tail + spread.degree, mixing, lowest), HIGHEST_DEGREE[dimensions])
        return AxisBasis("hermite", degree + 1, center, temperature, damping)
    if damping * temperature > FLAT_ENVELOPE / 2:
        bell = replace(spread, means=(center, center), variances=(1 / damping, 1 / damping), support=None)
        return replace(_grid(bell, (lower, upper), dimensions, walled, spacing), relative=True)
    return _grid(spread, (lower, upper), dimensions, walled, spacing)


def _free_flight(structure: Structure) -> float:
    time = structure.model.time
    assert time is not None
    return 1 / (relaxation_rate(structure) + 1 / (time.upper - time.lower))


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
    return float(f"{number:.3g}")


def _hermite_frame(structure: Structure, spread: Spread, v: Node) -> tuple[float, float, float]:
    """The center, temperature and damping of the Hermite basis: those of a linear equilibrium, or of the data."""
    model = structure.model
    if structure.has_boltzmann:
        return 0.0, 2.0, 0.5

    def bell(expr: Expr) -> Spread:
        return spreads(model, [Datum(expr, model.place("equation"))])[v]

    for collision in structure.collisions.values():
        if collision.profile is not None and (profile := bell(collision.profile)).variances:
            weight, scale = bell(collision.weight).variances, profile.scale(model.bounds(v))
            return scale.center, scale.variance, 1 / weight[0] if weight else 0.0
        if collision.profile == 1 and (weighing := bell(collision.weight)).variances:
            # The unknown is a relative perturbation of a Maxwellian, which takes plain polynomials.
            scale = weighing.scale(model.bounds(v))
            return scale.center, FLAT_ENVELOPE * scale.variance, 1 / scale.variance
    scale = spread.scale(model.bounds(v))
    return round(scale.center / scale.variance**0.5, 2) * _rounded(scale.variance**0.5), _rounded(scale.variance), 0.0
