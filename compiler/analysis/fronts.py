"""Finds the jumps and thin layers in the data, so that the network can be given coordinates that follow them.

A step in the initial data, such as tanh(100 x) or where(x² + y² < R², …), spreads as time goes on; so does the
mismatch between inflow and initial data. A step in a coefficient stays where it is.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import sympy
from sympy import S

from apnn.compiler.analysis.numeric import Array, Evaluator
from apnn.compiler.analysis.probe import likely_range, relative_size, sample_points
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import differentiate, named
from apnn.compiler.decimals import exact, rounded
from apnn.compiler.graph import (
    Axis,
    Expr,
    Unknown,
    axes,
    descendants,
    find,
    inline,
    operands,
    substitute,
)
from apnn.compiler.model import BoundaryCondition
from apnn.compiler.separation import KINETIC
from apnn.compiler.settings import FrontShape

THIN = 0.04  # of the domain's size; a wider step is just smooth data
JUMP_WIDTH = 0.01  # a jump starts this wide, relative to the width that it spreads to
PULSE_WIDTH = 0.1  # and at most this wide, relative to the region on its narrower side
WALL_WIDTH = 0.002
INTERFACE_WIDTH = 0.005  # of the domain's size
LEVEL_POINTS = 4096
NORMALS = 9  # the points nearest a front, at which its slope is taken
NOTICEABLE_MISMATCH = 1e-3
TURNING = 0.2  # the spread, in radians, of the normals of a curved front
STEPS = (sympy.tanh, sympy.erf, sympy.erfc, sympy.atan)
JUMPS = (sympy.sign, sympy.Heaviside)
INEQUALITIES = (sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)


@dataclass(frozen=True)
class Front:
    """The data change abruptly where `distance` changes sign. The change has spread over `spread` by now.

    `levels` maps the argument of each step that makes it to that argument, carried along and widened.
    `jumps` says that the data are discontinuous there, and `curved` that its normal turns.
    """

    distance: Expr
    spread: Expr
    shape: FrontShape
    levels: Mapping[Expr, Expr]
    jumps: bool
    curved: bool

    @property
    def moves(self) -> bool:
        return bool(self.shape.speed)


def find_fronts(structure: Structure) -> tuple[Front, ...]:
    return _Finder(structure).fronts()


def signal_speed(structure: Structure) -> float:
    """How fast the bulk of the particles carry a disturbance, before any scaling by the Knudsen number."""
    model = structure.model
    speeds = []
    for v in model.velocity.components:
        spread = structure.spreads[v]
        scale = spread.scale(model.bounds(v))
        drift = max(map(abs, spread.means or (scale.center,)))
        speeds.append(drift + math.sqrt(spread.variances[1] if spread.variances else scale.variance))
    return max(speeds)


def agrees_at_start(structure: Structure, condition: BoundaryCondition, emitted: Expr) -> bool:
    """Whether what a face has `emitted` is at first what is there already, so that it launches no front."""
    model = structure.model
    assert model.time is not None
    face = model.bounds(condition.coordinate)[condition.side == "upper"]
    corner = {condition.coordinate: exact(face), model.time.coordinate: exact(model.time.lower)}
    initial = structure.initial[condition.unknown]
    try:
        given, first = (structure.probe(substitute(each, corner)) for each in (emitted, initial))
    except (ArithmeticError, TypeError, ValueError):  # one of them has no value at the corner
        return False
    return relative_size(given - first, np.abs(given) + np.abs(first)) < NOTICEABLE_MISMATCH


def steps(expr: Expr) -> list[tuple[Expr, bool]]:
    """The argument of each step in `expr` that varies in space, and whether the step is a jump."""
    parts = [expr, *(operand for each in descendants(expr) for operand in operands(each.op))]
    found: list[tuple[Expr, bool]] = []
    for part in (each for whole in parts for each in sympy.preorder_traversal(whole)):
        if isinstance(part, STEPS + JUMPS):
            found.append((part.args[0], isinstance(part, JUMPS)))
        elif isinstance(part, INEQUALITIES):
            found.append((part.gts - part.lts, True))
        elif part.is_Pow and part.exp.is_negative and part.base.is_Add:  # the logistic function
            found += [(each.exp, False) for each in part.base.atoms(sympy.exp)]
    return [each for each in dict.fromkeys(found) if Axis.SPACE in axes(each[0]) and not find(Unknown, each[0])]


def _levels(expr: Expr) -> list[tuple[Expr, bool]]:
    return [(level, jump) for level, jump in steps(expr) if not axes(level) & {Axis.TIME, *KINETIC}]


class _Finder:
    def __init__(self, structure: Structure) -> None:
        self.structure, self.model = structure, structure.model
        model = self.model
        self.size = max((each.length for each in model.space), default=1.0)
        self.typical = {each.symbol: exact(sum(likely_range(each)) / 2) for each in model.random_variables}
        self.evaluate = Evaluator(sample_points(model, LEVEL_POINTS))
        self.pinned = [FrontShape(**each) for each in model.given("network").get("fronts", ())]
        self.found: list[Front] = []
        self.elapsed = S.Zero if model.time is None else model.time.coordinate - exact(model.time.lower)
        balance = structure.leading
        collision = structure.collisions.get(balance.unknown.symbol)
        self.epsilon = balance.epsilon if balance.middle != 0 else None
        self.rate = collision.rate if collision and self.epsilon else 1.0
        self.speed = signal_speed(structure) / math.sqrt(self.rate)

    def fronts(self) -> tuple[Front, ...]:
        structure = self.structure
        if self.model.time is not None:
            for level, jump in _levels(sympy.Tuple(*structure.initial.values())):
                self._add(level, jump, self.speed, JUMP_WIDTH * self._reach())
            for level in self._mismatched_faces():
                self._add(level, True, self.speed, WALL_WIDTH * self._reach(), on_face=True)
        for level, jump in _levels(sympy.Tuple(*(balance.residual for balance in structure.balances))):
            self._add(level, jump, 0.0, INTERFACE_WIDTH * self.size)
        return tuple(self.found)

    def _travelled(self, speed: float, elapsed: Expr) -> Expr:
        """Ballistic at first; in the diffusive scaling like √t after the first collisions."""
        distance = exact(speed) * elapsed
        if self.epsilon is None or not speed:
            return distance
        return distance / sympy.sqrt(self.epsilon**2 / exact(self.rate, digits=2) + elapsed)

    def _reach(self) -> float:
        assert self.model.time is not None
        travelled = self._travelled(self.speed, exact(self.model.time.length))
        return min(float(self.evaluate(travelled).min()), self.size)

    def _mismatched_faces(self) -> Iterator[Expr]:
        """The distance from each face that launches a front. Every wall that emits a Maxwellian is taken to."""
        structure = self.structure
        for each in structure.boundary:
            if each.kind not in ("inflow", "dirichlet", "diffuse", "maxwell") or each.unknown not in structure.initial:
                continue
            if "value" not in each.data or not agrees_at_start(structure, each, each.data["value"]):
                lower, upper = map(exact, self.model.bounds(each.coordinate))
                yield each.coordinate - lower if each.side == "lower" else upper - each.coordinate

    def _add(self, level: Expr, jump: bool, speed: float, narrowest: float, on_face: bool = False) -> None:
        """Record the front at which `level` changes sign, if that is in the domain and the step is thin."""
        fixed = substitute(inline(level), self.typical)
        values = self.evaluate(fixed).ravel()
        if not on_face and not values.min() < 0 < values.max():
            return
        slope, normals = self._steepness(fixed, values)
        if not slope > 0 or (not jump and 1 / slope > THIN * self.size):
            return
        if known := self._same_front(values, moving=bool(speed)):
            index, ratio = known
            if not on_face:
                front = self.found[index]
                levels = {**front.levels, level: self._widened(level, ratio, jump, front.shape)}
                self.found[index] = replace(front, levels=levels, jumps=front.jumps or jump)
            return
        drift = 0.0
        if not on_face:  # a narrow pulse has to keep its mass
            narrowest = min(narrowest, PULSE_WIDTH * min(-values.min(), values.max()) / slope)
        if speed and not on_face and self.epsilon is None:
            drift, speed = self._motion(normals)
        shape = FrontShape(slope, rounded(narrowest if jump else 1 / slope, 3), rounded(speed, 2), rounded(drift, 3))
        shape = self.pinned[len(self.found)] if len(self.found) < len(self.pinned) else shape
        distance = fixed / exact(shape.slope) - exact(shape.drift) * self.elapsed
        levels = {} if on_face else {level: self._widened(level, shape.slope, jump, shape)}
        curved = bool(np.linalg.matrix_rank(normals, rtol=TURNING) > 1)
        self.found.append(Front(distance, self._spread(shape), shape, levels, jump and not on_face, curved))

    def _steepness(self, level: Expr, values: Array) -> tuple[float, Array]:
        """The slope of `level` where its `values` are nearest zero, and its normals there: (points, space)."""
        nearest = np.argsort(np.abs(values))[:NORMALS]
        parts = [self.evaluate(differentiate(level, each.coordinate)).ravel() for each in self.model.space]
        gradients = np.stack([np.broadcast_to(part, values.shape)[nearest] for part in parts], axis=1)
        lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
        return rounded(float(np.median(lengths)), 3), gradients / np.maximum(lengths, 1e-300)

    def _same_front(self, values: Array, moving: bool) -> tuple[int, float] | None:
        """The index of a front of whose distance `values` are a multiple, and that multiple."""
        for index, front in enumerate(self.found):
            known = self.evaluate(self._at_start(front.distance)).ravel()
            ratio = float(values @ known / (known @ known))
            if relative_size(values - ratio * known, values) < 1e-9 and moving == front.moves:
                return index, rounded(ratio, 3)
        return None

    def _at_start(self, expr: Expr) -> Expr:
        time = self.model.time
        return expr if time is None else substitute(expr, {time.coordinate: exact(time.lower)})

    def _motion(self, normals: Array) -> tuple[float, float]:
        """The middle of the flow speeds of the data across a front with these normals, and the speed away from it."""
        flows = [self.structure.spreads[v].means or (0.0, 0.0) for v in self.model.velocity.components]
        flows = [*flows, *[(0.0, 0.0)] * normals.shape[1]][: normals.shape[1]]
        across = normals @ np.array(list(itertools.product(*flows))).T
        fastest = max(abs(each) for flow in flows for each in flow)
        thermal = self.speed - fastest if fastest < self.speed else self.speed
        return float(across.max() + across.min()) / 2, thermal + float(np.ptp(across)) / 2

    def _spread(self, shape: FrontShape) -> Expr:
        return exact(shape.width) + self._travelled(shape.speed, self.elapsed)

    def _widened(self, level: Expr, slope: float, jump: bool, shape: FrontShape) -> Expr:
        """The argument of a step as time goes on, given its `slope` against the distance from its front."""
        carried = level - exact(slope) * exact(shape.drift) * self.elapsed
        return carried * (1 / abs(exact(slope)) if jump else exact(shape.width)) / named("spread", self._spread(shape))
