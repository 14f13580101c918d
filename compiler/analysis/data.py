"""What the data of a model say about its solution: where it lives in velocity, and how fast it varies in space."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import Probe, Scale, is_given, largest_parts, sample_points
from apnn.compiler.errors import Place, refusal
from apnn.compiler.graph import Axis, Expr, Integral, Node, axes, coordinates, find
from apnn.compiler.model import Interval, Model
from apnn.compiler.moments import monomial_powers
from apnn.compiler.separation import envelope, is_kinetic, is_static, separate, split_product, without, written_out

DATA_POINTS = 512
LINE_POINTS = 256
LINES = 6
NEGLIGIBLE = 1e-9
NON_POLYNOMIAL_DEGREE = 12


@dataclass(frozen=True)
class Datum:
    """An expression that the spec gives, such as initial data or a source, in normal form."""

    expr: Expr
    place: Place


@dataclass(frozen=True)
class Spread:
    """The data along one velocity coordinate: the extremes of their Gaussians, and the support of all else.

    `degree` is that of the polynomials which multiply the Gaussians, or stand alone on a bounded domain.
    """

    means: tuple[float, float] | None
    variances: tuple[float, float] | None
    support: tuple[float, float] | None
    degree: int

    def scale(self, bounds: tuple[float, float]) -> Scale:
        if all(map(math.isfinite, bounds)):
            return Scale(sum(bounds) / 2, (bounds[1] - bounds[0]) ** 2 / 8)
        if self.means is not None and self.variances is not None:
            return Scale(sum(self.means) / 2, sum(self.variances) / 2)
        if self.support is not None:
            return Scale(sum(self.support) / 2, ((self.support[1] - self.support[0]) / 12) ** 2)
        return Scale(0.0, 1.0)


def spreads(model: Model, data: Sequence[Datum]) -> dict[Node, Spread]:
    """How `data` are spread along each velocity coordinate. Parts that hold unknowns are passed over."""
    points = sample_points(model, DATA_POINTS, corners=True)
    evaluate = Evaluator(points)
    velocity = model.velocity.components
    means: dict[Node, list[Array]] = {v: [] for v in model.kinetic_coordinates}
    variances: dict[Node, list[Array]] = {v: [] for v in model.kinetic_coordinates}
    others: dict[Node, list[Expr]] = {v: [] for v in model.kinetic_coordinates}
    degree = 0
    for datum in data:
        # Terms that do not decay may cancel, as in erf(v + 1) − erf(v − 1), so they are judged together.
        sums = dict.fromkeys(model.kinetic_coordinates, sympy.S.Zero)
        for factor, coefficient in separate(datum.expr, velocity).items():
            if not is_given(factor) or Axis.PRIMED in axes(factor):
                continue
            bell, shapes = envelope(factor, velocity) or (sympy.S.One, [])
            _, monomial = split_product(without(factor, bell), lambda part: axes(part) == {Axis.INTERNAL})
            powers = monomial_powers(monomial, velocity)
            degree = max(degree, NON_POLYNOMIAL_DEGREE if powers is None else sum(powers))
            for along in model.kinetic_coordinates[len(shapes) :]:  # those that no Gaussian covers
                if is_given(coefficient) and along in coordinates(factor):
                    sums[along] += coefficient * factor
            for v, (mean, variance) in zip(velocity, shapes, strict=False):
                centers, values = evaluate(mean), evaluate(variance)
                lower, upper = model.bounds(v)
                if math.isfinite(widest := (upper - lower) ** 2):  # then the data need not decay
                    centers, values = np.nan_to_num(centers), np.where(values > 0, np.minimum(values, widest), widest)
                if not (values > 0).all():
                    cause = f"the temperature of a Maxwellian here falls to {np.min(values):.3g}"
                    raise refusal(datum.place, cause, "a temperature must be positive everywhere in the domain")
                means[v].append(centers)
                variances[v].append(values)
        for along, total in sums.items():
            others[along].append(total)
    for v in model.reflected:  # the solution holds the mirror images of the data too
        means[v] += [-each for each in means[v]]
        others[v] += [written_out(each).xreplace({v: -v}) for each in others[v]]
    return {
        v: Spread(_extremes(means[v]), _extremes(variances[v]), _support(model, others[v], v), degree)
        for v in model.kinetic_coordinates
    }


def moment_weights(data: Sequence[Datum]) -> list[Datum]:
    """The fixed functions in the integrals of `data`. The Maxwellian of a relative perturbation stands only there."""
    return [
        Datum(split_product(op.operand, is_static)[0], datum.place)
        for datum in data
        for op in find(Integral, datum.expr).values()
    ]


def _extremes(values: list[Array]) -> tuple[float, float] | None:
    return (min(float(each.min()) for each in values), max(float(each.max()) for each in values)) if values else None


def _support(model: Model, data: Sequence[Expr], along: Node) -> tuple[float, float] | None:
    """Where `data` are not negligible, seen on a line through the origin of velocity."""
    lower, upper = model.bounds(along)
    data = [expr for expr in data if along in coordinates(expr)]
    if not data or (math.isfinite(lower) and math.isfinite(upper)):
        return None
    speeds = np.geomspace(1e-4, 1e8, 1200)
    line = np.clip(np.concatenate([-speeds[::-1], speeds]), lower, upper)
    origin = {v: float(np.clip(0, *model.bounds(v))) for v in model.kinetic_coordinates}
    # A density of states vanishes or is singular at the end of an internal coordinate.
    origin |= {
        each.coordinate: min(each.lower + 1, (each.lower + each.upper) / 2)
        for each in model.internal
        if each.lower > -math.inf
    }
    evaluate = Evaluator({**sample_points(model, 16), **origin, along: line.reshape(1, -1, 1)})
    profile = np.max(
        [np.abs(np.nan_to_num(evaluate(expr), posinf=0, neginf=0)).max(axis=(0, 2)) for expr in data], axis=0
    )
    inside = line[profile > NEGLIGIBLE * profile.max()]
    unbounded = inside.size == 0 or max(-inside[0], inside[-1]) == speeds[-1]
    return None if unbounded else (float(inside[0]), float(inside[-1]))


def spectrum(probe: Probe, data: Sequence[Expr], along: Interval, periodic: bool) -> Array:
    """The largest relative amplitude of the data at each number of waves across `along`, from zero up."""
    model = probe.model
    generator = np.random.default_rng(0)
    line = along.lower + along.length * (np.arange(LINE_POINTS) + 0.5) / LINE_POINTS
    points = sample_points(model, LINES)
    for coordinate, scale in probe.scales.items():
        near = scale.center + math.sqrt(scale.variance) * generator.uniform(-1.2, 1.2, (LINES, 1, 1))
        points[coordinate] = np.clip(near, *model.bounds(coordinate))
    evaluate = Evaluator({**points, along.coordinate: line.reshape(1, -1, 1)})
    amplitudes = np.zeros(LINE_POINTS // 2 + 1)
    for part in largest_parts(data, is_given):
        if along.coordinate not in coordinates(part) or axes(part) & {Axis.PRIMED, Axis.COLLISION}:
            continue
        values = np.nan_to_num(evaluate(part)[:, :, 0], posinf=0, neginf=0)
        if periodic:
            waves = np.abs(np.fft.rfft(values, axis=1))
        else:  # mirrored, so that the ends make no jump; a wave across the interval is then the second harmonic
            waves = np.abs(np.fft.rfft(np.hstack([values, values[:, ::-1]]), axis=1))
            waves = np.maximum(waves[:, 0::2], np.hstack([waves[:, :1], waves[:, 1::2]]))
        varying = waves[:, 1:].max()
        if varying > NEGLIGIBLE * waves.max():
            amplitudes = np.maximum(amplitudes, waves.max(axis=0) / varying)
    return amplitudes


def is_smooth_in_velocity(data: Sequence[Expr]) -> bool:
    """Whether `data` are free of jumps and kinks in velocity."""
    rough = (sympy.Piecewise, sympy.Abs, sympy.sign, sympy.Min, sympy.Max, sympy.floor, sympy.Mod)
    inside = [*data, *(op.operand for op in find(Integral, *data).values())]
    parts = [part for expr in inside for part in expr.atoms(*rough)]
    switches = [[piece.cond for piece in p.args] if isinstance(p, sympy.Piecewise) else [p] for p in parts]
    return not any(is_kinetic(each) for switch in switches for each in switch)
