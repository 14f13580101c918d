"""A checked spec, as mathematics: what the language stages give, and what every later stage reads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeGuard

from apnn.compiler.errors import Place
from apnn.compiler.graph import Expr, Integral, Node, Op, Trace, Unknown, find

Spec = str | Path | Mapping[str, Any]  # a file, a library name or a mapping
Side = Literal["lower", "upper"]
SIDES: tuple[Side, ...] = ("lower", "upper")
VelocityKind = Literal["box", "discrete", "circle", "sphere"]


@dataclass(frozen=True)
class Interval:
    """A coordinate and its range. A bound may be infinite."""

    coordinate: Node
    lower: float
    upper: float

    @property
    def length(self) -> float:
        return self.upper - self.lower


@dataclass(frozen=True)
class VelocityDomain:
    """Where the velocity lives. `components` are the entries of the vector `v`.

    A `box` has one interval per component. A `discrete` domain has rows of `values` with their `weights`.
    A `circle` or a `sphere` has 2 or 3 components, which make a unit vector. `measure` may be infinite.
    """

    kind: VelocityKind
    components: tuple[Node, ...]
    measure: Expr
    intervals: tuple[Interval, ...] = ()
    values: tuple[tuple[float, ...], ...] = ()
    weights: tuple[float, ...] = ()
    periodic: tuple[Node, ...] = ()  # the components of a box that are angles


@dataclass(frozen=True)
class Parameter:
    """A `fixed` parameter is a `Constant` node; the others are coordinates on `Axis.PARAMETER`.

    `value` is the fixed value, the guess, or the middle of the range in its own scale.
    """

    symbol: Node
    kind: Literal["fixed", "range", "guess"]
    value: float
    range: tuple[float, float] | None = None
    log: bool = False


@dataclass(frozen=True)
class InferredField:
    """A field of the coordinates `along` that has no equation: a series, whose `coefficients` are `guess` parameters.

    `waves` counts those of each term across the domain. `size` is a large change of a coefficient.
    """

    name: str
    along: tuple[Node, ...]
    coefficients: tuple[Parameter, ...]
    waves: tuple[float, ...]
    size: float
    positive: bool


@dataclass(frozen=True)
class RandomVariable:
    """One scalar random variable. An entry of a vector `z` has the label `z_0`, `z_1`, …

    `shape` is () for uniform, (alpha, beta), (mean, std) or (shape, scale). `range` is the support.
    """

    symbol: Node
    distribution: Literal["uniform", "beta", "normal", "gamma"]
    shape: tuple[float, ...]
    range: tuple[float, float]


@dataclass(frozen=True)
class Uncertainty:
    variables: tuple[RandomVariable, ...]
    method: Literal["galerkin", "collocation", "sampling"]
    modes: int | None


@dataclass(frozen=True)
class UnknownFunction:
    """An unknown. Its node's arguments are all the coordinates that it may depend on, random ones included."""

    symbol: Node
    kinetic: bool
    positive: bool = False


@dataclass(frozen=True)
class Equation:
    left: Expr
    right: Expr
    place: Place


@dataclass(frozen=True)
class Total:
    """The integral of `density` over all space, which the equations hold as its initial `value`."""

    density: Expr
    value: Expr
    place: Place


@dataclass(frozen=True)
class BoundaryCondition:
    """The condition on one unknown at one side. A periodic axis has one at each side.

    `data` by kind: inflow, dirichlet and neumann have `value` (0 for a bare `neumann`); diffuse has `T` and `u`
    (a tuple, one entry per velocity component); maxwell has those and `accommodation`; robin has `a`, `b` and
    `value`, for a·φ + b·∂φ/∂n = value with n the outward normal.
    """

    unknown: Node
    coordinate: Node
    side: Side
    kind: Literal["periodic", "neumann", "specular", "inflow", "diffuse", "maxwell", "dirichlet", "robin"]
    data: Mapping[str, Any]
    place: Place


@dataclass(frozen=True)
class Loss:
    """`weight` is None where the spec leaves it to the default."""

    type: Literal["apnn", "weighted_l2", "relative", "l2"] | None = None
    weight: Expr | None = None
    norm: Literal["L2", "H1"] = "L2"
    mode_exponent: float = 0.0
    constraints: Literal["auto", "soft"] = "auto"
    terms: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Observations:
    """Readings, by column name: coordinates and scalar outputs."""

    columns: Mapping[str, tuple[float, ...]]
    noise: float | None


@dataclass(frozen=True)
class Model:
    """The problem that a spec states.

    `outputs` and `exact` are keyed by scalar: a vector `u` gives `u_0`, `u_1`, …, a matrix `P_0_0`, …
    `initial` values hold no unknowns: those of other unknowns are already put in.
    `document` is the spec as plain data, after `extends` and `--set`; written as YAML beside `files` (the tables
    that it names, by the relative name that it uses for them) it gives this model again.
    """

    name: str
    description: str
    time: Interval | None
    space: tuple[Interval, ...]
    velocity: VelocityDomain
    internal: tuple[Interval, ...]
    parameters: Mapping[str, Parameter]
    uncertainty: Uncertainty | None
    unknowns: tuple[UnknownFunction, ...]
    equations: tuple[Equation, ...]
    conditions: tuple[Equation, ...]
    knudsen: Node | None
    regime: Literal["acoustic", "diffusive", "high_field"] | None
    initial: Mapping[Node, Expr]
    boundary: tuple[BoundaryCondition, ...]
    loss: Loss
    observations: Observations | None
    outputs: Mapping[str, Expr]
    exact: Mapping[str, Expr]
    document: Mapping[str, Any]
    files: Mapping[str, Path]
    places: Mapping[tuple[str | int, ...], Place]
    definitions: Mapping[str, Expr] = field(default_factory=dict)  # by scalar, as `outputs` are
    fields: tuple[InferredField, ...] = ()  # each is a definition and an output too
    totals: tuple[Total, ...] = ()

    @property
    def inferred(self) -> list[str]:
        """The user's names of the `guess` parameters and of the fields without an equation."""
        series = {coefficient for each in self.fields for coefficient in each.coefficients}
        guessed = [name for name, each in self.parameters.items() if each.kind == "guess" and each not in series]
        return [*guessed, *(each.name for each in self.fields)]

    @property
    def kinetic_coordinates(self) -> tuple[Node, ...]:
        return (*self.velocity.components, *(interval.coordinate for interval in self.internal))

    def is_marginal(self, op: Op) -> TypeGuard[Integral]:
        """Whether `op` integrates over some of the velocity and internal coordinates, and not over all."""
        return isinstance(op, Integral) and set(op.over) < set(self.kinetic_coordinates)

    @property
    def extent(self) -> tuple[Interval, ...]:
        """Time, if there is any, and space."""
        return self.space if self.time is None else (self.time, *self.space)

    @property
    def random_variables(self) -> tuple[RandomVariable, ...]:
        return () if self.uncertainty is None else self.uncertainty.variables

    def bounds(self, coordinate: Node) -> tuple[float, float]:
        """The range of a coordinate; the whole line if it has none. A set of velocities gives a box around it."""
        return self._ranges.get(coordinate, (-math.inf, math.inf))

    @cached_property
    def _ranges(self) -> dict[Node, tuple[float, float]]:
        intervals = (*self.extent, *self.velocity.intervals, *self.internal)
        ranges = {interval.coordinate: (interval.lower, interval.upper) for interval in intervals}
        if self.velocity.kind != "box":
            reach = max((abs(entry) for row in self.velocity.values for entry in row), default=0.0) or 1.0
            ranges |= dict.fromkeys(self.velocity.components, (-reach, reach))
        ranges |= {variable.symbol: variable.range for variable in self.random_variables}
        ranges |= {each.symbol: each.range for each in self.parameters.values() if each.range is not None}
        return ranges

    @cached_property
    def reflected(self) -> frozenset[Node]:
        """The velocity components that an `at(…, v, -v)` reverses."""
        exprs = [side for each in (*self.equations, *self.conditions) for side in (each.left, each.right)]
        exprs += [*self.outputs.values(), *(each.data["value"] for each in self.boundary if "value" in each.data)]
        reflections = (op for op in find(Trace, *exprs).values() if op.is_reflection)
        return frozenset(op.along for op in reflections if {*find(Unknown, op.operand), *find(Integral, op.operand)})

    def face(self, condition: BoundaryCondition) -> dict[Node, float]:
        """The coordinate that is fixed where `condition` holds, with its value."""
        return {condition.coordinate: self.bounds(condition.coordinate)[SIDES.index(condition.side)]}

    def given(self, *path: str) -> Mapping[str, Any]:
        """The mapping that the spec states at `path`, such as ("discretization", "axes"); empty if it states none."""
        section = self.document
        for key in path:
            section = section.get(key, {})
        return section

    def place(self, *path: str | int) -> Place:
        """Where the spec states `path`, such as ("loss", "type"), or else the nearest section around it."""
        while path not in self.places:
            path = path[:-1]
        return self.places[path]
