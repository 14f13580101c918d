"""What the runtime needs to know about an emitted module, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeVar

from apnn.compiler.model import InferredField, Observations, Side, Uncertainty
from apnn.compiler.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

Share = TypeVar("Share", float, "Tensor")
Derivatives = tuple[tuple[str, ...], ...]  # each a sorted tuple of coordinate names; () is the value


@dataclass(frozen=True)
class Input:
    """A coordinate of time or space, or a parameter that ranges."""

    name: str
    role: Literal["time", "space", "parameter"]
    lower: float
    upper: float
    periodic: bool = False
    log: bool = False

    @property
    def length(self) -> float:
        return self.upper - self.lower

    def at(self, share: Share) -> Share:
        """The value at a `share`, from 0 to 1, of the range in its own scale."""
        value: Share = self.lower * (self.upper / self.lower) ** share if self.log else self.lower + self.length * share
        return value


@dataclass(frozen=True)
class Guess:
    """A parameter that is fitted to the observations, starting from `value`. Emitted code reads it as a coordinate."""

    name: str
    value: float
    log: bool = False


@dataclass(frozen=True)
class Variable:
    """A function that a solver provides.

    A `field` is one number a point. A `kinetic` variable is a vector of coefficients in the velocity basis, and so
    is a `remainder`, whose conserved moments, those of `unknown`, vanish. `evolves` says that it has initial data.
    """

    name: str
    role: Literal["field", "kinetic", "remainder"]
    unknown: str
    positive: bool = False
    evolves: bool = True


@dataclass(frozen=True)
class Region:
    """Where some loss terms live, and the derivatives of the variables that they ask for."""

    name: str
    kind: Literal["interior", "initial", "face", "periodic", "conditions", "functional"]
    derivatives: Derivatives
    coordinate: str | None = None
    side: Side | None = None
    terms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Functional:
    """The emitted method `name` gives an integrand, to be integrated `over` some inputs with others fixed `at` a value.

    `at` may also hold a whole velocity. A functional that a condition uses has a region of the same name.
    """

    name: str
    over: tuple[str, ...]
    at: Mapping[str, float]


@dataclass(frozen=True)
class Output:
    """A marginal comes as the coefficients of a function that is yet to be integrated along the `summed` velocities."""

    name: str
    coordinates: frozenset[str]
    kinetic: bool
    summed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """`stiffness` is the Knudsen number's name and the power of it that the collision time goes with.

    `departure` is how far the initial data are from equilibrium, relative to their size.
    """

    name: str
    inputs: tuple[Input, ...]
    velocity: tuple[str, ...]
    parameters: Mapping[str, float]
    uncertainty: Uncertainty | None
    variables: tuple[Variable, ...]
    regions: tuple[Region, ...]
    outputs: tuple[Output, ...]
    output_derivatives: Derivatives
    limit_derivatives: Derivatives | None  # None where there is no closed fluid limit
    exact: tuple[str, ...]
    soft: bool
    mode_exponent: float
    stiffness: tuple[str, float] | None
    departure: float
    diffusive: bool
    settings: Settings
    functionals: tuple[Functional, ...] = ()
    guesses: tuple[Guess, ...] = ()
    observations: Observations | None = None
    fields: tuple[InferredField, ...] = ()  # their coefficients are among the `guesses`

    @property
    def time(self) -> Input | None:
        return next((each for each in self.inputs if each.role == "time"), None)

    @property
    def space(self) -> tuple[Input, ...]:
        return tuple(each for each in self.inputs if each.role == "space")

    @property
    def extent(self) -> tuple[Input, ...]:
        """Time and space."""
        return tuple(each for each in self.inputs if each.role != "parameter")

    @property
    def random(self) -> tuple[str, ...]:
        return () if self.uncertainty is None else tuple(each.symbol.label for each in self.uncertainty.variables)
