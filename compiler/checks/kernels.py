"""Boltzmann kernels: their sign, and the assumptions (13) to (15) of the APNN convergence theorem."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import relative_size, sample_points
from apnn.compiler.checks.scan import FAR, Scan, describe
from apnn.compiler.checks.values import ROUNDING, positivity_advice
from apnn.compiler.derivation.system import System
from apnn.compiler.errors import Diagnostic, Place
from apnn.compiler.graph import COS_THETA, RELATIVE_SPEED, Boltzmann, Expr, Node, coordinates, find
from apnn.compiler.model import Model, RandomVariable

SPEEDS = np.array([1.0, 2.0, 0.01, 0.3, 7.0, 100.0])
ANGLES = 401
POINTS = 8


@dataclass(frozen=True)
class Assumption:
    name: str
    holds: bool
    figure: str

    def __str__(self) -> str:
        return f"{self.name} {'holds' if self.holds else 'fails'}: {self.figure}"


def _kernels(model: Model) -> dict[Expr, Place]:
    found = {}
    for equation in model.equations:
        for op in find(Boltzmann, equation.left, equation.right).values():
            name = next((name for name, value in model.definitions.items() if value == op.kernel), None)
            found[op.kernel] = equation.place if name is None else model.place("definitions", name)
    return found


def signs(model: Model) -> Iterator[Diagnostic]:
    for kernel, place in _kernels(model).items():
        if (point := Scan(model).undefined(kernel)) is not None:
            fix = "only cut-off kernels are covered: bound it for every angle and speed"
            yield Diagnostic(place, f"the collision kernel has no finite value{describe(point)}", fix)
            continue
        # Near first, so that the message shows an ordinary point if there is one.
        for extreme in (Scan(model).lowest(kernel), Scan(model, FAR).lowest(kernel)):
            if extreme.value < -ROUNDING * min(extreme.size, 1.0):
                cause = f"the collision kernel goes negative: it is {extreme.value:.3g}{extreme.where}"
                yield Diagnostic(place, cause, positivity_advice(model, kernel))
                break


def theorem_note(system: System) -> Iterator[Diagnostic]:
    if found := assumptions(system):
        verdict = "meets" if all(each.holds for each in found) else "runs, but is outside"
        cause = "\n    ".join(
            [f"this spec {verdict} the assumptions of the APNN convergence theorem", *map(str, found)]
        )
        yield Diagnostic(next(iter(_kernels(system.structure.model).values())), cause, severity="note")


def assumptions(system: System) -> list[Assumption]:
    """Each assumption with the figure that decides it; none if the equation has no Boltzmann operator."""
    model = system.structure.model
    if not (kernels := list(_kernels(model))):
        return []
    kernel = sum(kernels[1:], kernels[0])
    found = [_setting(system), _hard_potential(model, kernel)]
    if len(model.random_variables) == 1:
        (variable,) = model.random_variables
        found += [*_in_random_variable(model, kernel, variable), _mode_weights(model, variable)]
    return found


def _setting(system: System) -> Assumption:
    structure = system.structure
    model = structure.model
    needs = {
        "the acoustic scaling": structure.regime == "acoustic",
        "a periodic box": bool(model.space) and all(structure.is_periodic(each.coordinate) for each in model.space),
        "at most one random variable": len(model.random_variables) <= 1,
        "the Galerkin method": model.uncertainty is None or model.uncertainty.method == "galerkin",
        "the APNN loss in the H1 norm": system.loss.type == "apnn" and system.loss.norm == "H1",
    }
    if missing := [need for need, met in needs.items() if not met]:
        return Assumption("the setting", False, f"it needs {' and '.join(missing)}")
    return Assumption("the setting", True, "acoustic scaling, periodic box, APNN loss in the H1 norm")


def _table(model: Model, kernel: Expr, given: dict[Node, Array | float], angles: int = ANGLES) -> Array:
    """The kernel by (point, speed, angle)."""
    at = {RELATIVE_SPEED: SPEEDS.reshape(1, -1, 1), COS_THETA: np.linspace(-1, 1, angles).reshape(1, 1, -1)}
    values = Evaluator({**sample_points(model, POINTS, corners=True), **at, **given})(kernel)
    return np.broadcast_to(values, (POINTS, len(SPEEDS), angles))


def _hard_potential(model: Model, kernel: Expr) -> Assumption:
    table = _table(model, kernel, {})
    angular, doubled = table[:, :1], float(table[:, 1].sum())
    gamma = round(math.log2(doubled / angular.sum()), 9) + 0.0 if doubled > 0 < angular.sum() else 0.0
    if relative_size(table / SPEEDS[:, None] ** gamma - angular, angular) > 1e-6:
        return Assumption(
            "(13)", False, "the kernel is not a power of the relative speed times a function of the angle"
        )
    # A slope that keeps growing as the angles are refined is unbounded.
    slope, finer = (
        float(np.abs(np.diff(_table(model, kernel, {}, count)[:, 0])).max()) * (count - 1) / 2
        for count in (ANGLES, 8 * ANGLES)
    )
    if finer > 1.5 * slope + ROUNDING:
        return Assumption("(13)", False, f"γ = {gamma:.3g}, but the slope of b in cos θ is unbounded")
    if not 0 <= gamma <= 1:
        return Assumption("(13)", False, f"γ = {gamma:.3g} is outside [0, 1]")
    return Assumption(
        "(13)", True, f"γ = {gamma:.3g}, |b| ≤ {angular.max():.3g} and its slope in cos θ is at most {finer:.3g}"
    )


def _in_random_variable(model: Model, kernel: Expr, variable: RandomVariable) -> Iterator[Assumption]:
    z, (lower, upper) = variable.symbol, variable.range
    if math.isinf(upper - lower):
        yield Assumption("(14)", False, f"{z.label} is {variable.distribution}, so no C_z bounds it")
        return
    bound = max(-lower, upper)
    inside = np.linspace(lower, upper, 8)
    tables = np.stack([_table(model, kernel, {z: float(value)})[:, 0] for value in inside])
    slope = (tables[-1] - tables[0]) / (upper - lower)
    level = tables[0] - lower * slope
    bend = relative_size(tables - level - np.multiply.outer(inside, slope), tables)
    if bend > ROUNDING:
        yield Assumption("(14)", False, f"b departs from a linear function of {z.label} by {bend:.2g} of its size")
        return
    kind = "linear in" if z in coordinates(kernel) else "free of"
    yield Assumption("(14)", True, f"b is {kind} {z.label}, with C_z = {bound:.3g}")
    q = model.loss.mode_exponent
    margin = float((level - (2**q + 2) * np.abs(slope) * bound).min())
    figure = f"D = min(b0 − (2^q + 2) |b1| C_z) = {margin:.3g} at q = {q:g}"
    yield Assumption("(15) with D > 0", margin > ROUNDING * float(np.abs(level).max()), figure)


def _mode_weights(model: Model, variable: RandomVariable) -> Assumption:
    q = model.loss.mode_exponent
    if variable.distribution in ("normal", "gamma"):
        return Assumption("q > p + 2", False, f"the polynomials of a {variable.distribution} variable are unbounded")
    # Orthonormal Jacobi polynomials peak at an end of their interval, where they grow as i^(max(α, β) − 1/2).
    p = max(*(variable.shape or (1.0, 1.0)), 0.5) - 0.5
    return Assumption("q > p + 2", q > p + 2, f"q = {q:g}, and the chaos polynomials grow as i^p with p = {p:g}")
