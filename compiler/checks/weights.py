"""Whether the norm of the loss controls the moments: a weight w is admissible if ∫ (1 + |v|²)²/w² dv is finite."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from apnn.compiler.analysis.numeric import Evaluator
from apnn.compiler.analysis.probe import sample_points
from apnn.compiler.checks.scan import Scan
from apnn.compiler.checks.values import is_explicit
from apnn.compiler.derivation.system import System
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Expr
from apnn.compiler.language.report import counted
from apnn.compiler.model import Model
from apnn.compiler.normal_form import Normaliser

LOPSIDED = 3.0
RADII = (1e8, 1e12)
BUMPS = "a pair of bumps far out in velocity can be small in this norm and still carry energy of order one"


def sign(model: Model) -> Iterator[Diagnostic]:
    if model.loss.weight is None:
        return
    weight, place = Normaliser(model)(model.loss.weight), model.place("loss", "weight")
    fix = "write a positive function, such as 1 + 0.1*norm(v)^4"
    if not is_explicit(weight):
        yield Diagnostic(place, "an integral in the weight is not supported yet", fix)
    elif (extreme := Scan(model, reach=20).lowest(weight)).value <= 0:
        yield Diagnostic(place, f"the weight must be positive, and it is {extreme.value:.3g}{extreme.where}", fix)


def admissibility(system: System) -> Iterator[Diagnostic]:
    structure = system.structure
    model = structure.model
    dimensions = sum(math.isinf(each.length) for each in model.velocity.intervals)
    collisions = [structure.collisions.get(each.symbol) for each in model.unknowns if each.kinetic]
    # Moments against a Gaussian, as of a linearized unknown, are bounded by the plain norm already.
    if not dimensions or all(each is not None and each.weight != 1 for each in collisions):
        return
    if system.loss.type == "l2":
        cause = f"on an unbounded velocity domain a small `l2` loss does not make the moments right: {BUMPS}"
        yield Diagnostic(model.place("loss", "type"), cause, "use `type: weighted_l2` or `type: apnn`", "warning")
    if system.loss.weight is None:
        return
    yield from _lopsided(system, system.loss.weight)
    beta, least = growth(model, system.loss.weight), (dimensions + 4) / 2
    grows = "grows faster than any power of |v|" if beta == math.inf else f"grows as |v|^β with β = {beta:.3g}"
    needs = f"β > {least:g} in {counted(dimensions, 'unbounded velocity dimension')}"
    place = model.place("loss", "weight")
    if beta > least:
        cause = f"the weight is admissible: it {grows}, and ∫ (1 + |v|²)²/w² dv is finite for {needs}"
        yield Diagnostic(place, cause, severity="note")
    else:
        cause = f"the weight is not admissible: it {grows}, but ∫ (1 + |v|²)²/w² dv is finite only for {needs}; {BUMPS}"
        yield Diagnostic(place, cause, "use 1 + 0.1*norm(v)^4, or leave `weight` out", "warning")


def _lopsided(system: System, weight: Expr) -> Iterator[Diagnostic]:
    """A weight that is small away from the gas lets a residual hide there, with much momentum and energy."""
    structure = system.structure
    model = structure.model
    flow = {v: structure.spreads[v].scale(model.bounds(v)).center for v in model.kinetic_coordinates}
    at_flow, at_rest = (Evaluator({**sample_points(model, 4), **at})(weight) for at in (flow, dict.fromkeys(flow, 0.0)))
    if (ratio := float((at_flow / at_rest).max())) > LOPSIDED:
        cause = f"the weight is {ratio:.2g} times larger at the speed of the flow than at rest, which harms the moments"
        fix = "leave `weight` out, since the default is centred on the flow"
        yield Diagnostic(model.place("loss", "weight"), cause, fix, "warning")


def growth(model: Model, weight: Expr) -> float:
    """The least exponent with which `weight` grows along the axes and the diagonals of the velocity domain."""
    intervals = model.velocity.intervals
    signs = [[0, *[-1] * math.isinf(each.lower), *[1] * math.isinf(each.upper)] for each in intervals]
    rays = np.array([ray for ray in itertools.product(*signs) if any(ray)])
    at = {
        each.coordinate: np.clip(np.outer(ray, RADII), each.lower, each.upper)[None]
        for each, ray in zip(intervals, rays.T, strict=True)
    }
    values = np.broadcast_to(Evaluator({**sample_points(model, 4), **at})(weight), (4, len(rays), 2))
    with np.errstate(all="ignore"):
        exponents = np.log(values[..., 1] / values[..., 0]) / math.log(RADII[1] / RADII[0])
    exponents = np.where(np.isposinf(values[..., 1]), np.inf, np.where(np.isnan(exponents), -np.inf, exponents))
    return round(float(exponents.min()), 4) + 0.0
