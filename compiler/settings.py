"""The `network`, `discretization` and `training` sections with every default filled in.

Plain data: a run folder pins these in its spec, and the runtime reads nothing else about them.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

HERMITE_SPARE_NODES = 5  # quadrature beyond the basis, so that products with low powers of v are exact
FROM_DOMAIN = {"stated": False}  # marks a field that `domain` gives, and that is no override
SET_SIZE_STEPS = {"latitude": 2, "azimuth": 4}  # the arcs that share the nodes of an angle


@dataclass(frozen=True)
class AxisBasis:
    """`size` functions of one velocity coordinate.

    hermite: polynomials times a Gaussian of this `center` and `temperature`. They are tested against polynomials
    times exp(−`damping` (v − center)²/2), which is the weight of the collision invariants.
    legendre: polynomials on `range`.
    fourier: 1, sin, cos, … with the period `range`. A function's place in that order counts as its degree.
    uniform: values at equally spaced nodes in `range`.
    half_range: values at nodes in `range` that crowd towards zero from both sides, and may jump there. They are those
    of a `relative` perturbation if the function does not decay, and its Gaussian is in the measure instead.

    The components of a discrete velocity or of a direction share their axes, and those left over are `tied`.
    discrete: values at the velocities `values`, which have these `weights`.
    latitude, azimuth: values at Gauss nodes of an angle, in each hemisphere or quadrant.
    """

    basis: Literal["hermite", "legendre", "fourier", "uniform", "half_range", "discrete", "latitude", "azimuth", "tied"]
    size: int
    center: float = 0.0
    temperature: float = 1.0
    damping: float = 0.0
    range: tuple[float, float] = (-1.0, 1.0)
    relative: bool = False
    values: tuple[tuple[float, ...], ...] = field(default=(), metadata=FROM_DOMAIN)
    weights: tuple[float, ...] = field(default=(), metadata=FROM_DOMAIN)

    @property
    def joint(self) -> bool:
        return self.basis in ("discrete", "latitude", "azimuth", "tied")

    @property
    def modal(self) -> bool:
        return self.basis in ("hermite", "legendre", "fourier")

    @property
    def nodes(self) -> int:
        return self.size + HERMITE_SPARE_NODES if self.modal else self.size

    def document(self) -> dict[str, Any]:
        keys = ("center", "temperature", "damping") if self.basis == "hermite" else ("range",) * (not self.joint)
        keys += ("damping",) * (self.basis == "half_range") + ("relative",) * self.relative
        return _plain({key: getattr(self, key) for key in ("basis", "size", *keys)})


@dataclass(frozen=True)
class Discretization:
    """The velocity basis, and the quadrature in the random variables.

    The basis is the product of `axes`, less the modal functions above total `degree` and those that the solution's
    symmetry rules out: it is `even` in some coordinates, and depends on an `isotropic` pair through their norm alone.
    """

    axes: dict[str, AxisBasis]
    degree: int
    even: tuple[str, ...] = ()
    isotropic: tuple[str, ...] = ()
    random_modes: int = 1
    random_nodes: int = 1

    @property
    def size(self) -> int:
        """The number of kept functions, without listing them."""
        by_degree = Counter({0: 1})
        for name, axis in self.axes.items():
            count = 1 if name in self.isotropic[1:] else axis.size
            own = Counter(range(0, count, 2 if name in self.even else 1)) if axis.modal else Counter({0: count})
            grown: Counter[int] = Counter()
            for degree, functions in by_degree.items():
                grown.update({degree + step: functions * n for step, n in own.items() if degree + step <= self.degree})
            by_degree = grown
        return by_degree.total()

    def indices(self) -> list[tuple[int, ...]]:
        """The kept functions, by their index along each axis. An isotropic pair counts in its first entry."""
        kept: list[tuple[tuple[int, ...], int]] = [((), 0)]
        for name, axis in self.axes.items():
            count = 1 if name in self.isotropic[1:] else axis.size
            step = 2 if name in self.even and axis.modal else 1
            kept = [
                ((*index, own), degree + own * axis.modal)
                for index, degree in kept
                for own in range(0, count, step)
                if degree + own * axis.modal <= self.degree
            ]
        return [index for index, _ in sorted(kept, key=lambda entry: entry[1])]

    @property
    def nodes(self) -> int:
        return math.prod(axis.nodes for axis in self.axes.values())

    def document(self) -> dict[str, Any]:
        return _plain(asdict(self) | {"axes": {name: axis.document() for name, axis in self.axes.items()}})


@dataclass(frozen=True)
class FrontShape:
    """A step of the data, whose argument has this `slope`. It starts `width` wide and spreads at `speed`, while
    the flow carries it along at `drift`."""

    slope: float
    width: float
    speed: float
    drift: float = 0.0


@dataclass(frozen=True)
class Network:
    """`features` is the number of functions of the inputs that the linear head combines. While the heads
    are solved for, a separable network grows towards `most_features`.

    `wall_layers` gives the thinnest layer that is resolved at the walls of each coordinate. Each of `fronts` has a
    similarity variable, which enters through `front_harmonics` functions. `harmonics` counts the sine and cosine
    pairs of each periodic input, or the polynomials of another. `collision_rate` is the collision frequency at unit
    Knudsen number, which sets the width of the initial layer; 0 means that there is no layer.
    """

    type: Literal["mlp", "separable"]
    ansatz: Literal["split", "unsplit"]
    width: int
    depth: int
    features: int
    most_features: int
    harmonics: dict[str, int] = field(default_factory=dict)
    collision_rate: float = 0.0
    wall_layers: dict[str, float] = field(default_factory=dict)
    fronts: tuple[FrontShape, ...] = ()
    front_harmonics: int = 1


@dataclass(frozen=True)
class Training:
    """`optimizer` trains all weights on `points` fresh points a step, which follow the residual if `adaptive`.
    For the last `polish` of the budget the head alone is solved for, in float64, on at least `polish_points` points
    and `points_per_feature` for each feature. `steps` and `tolerance`, of the relative residual, serve when the user
    gives no budget. With `cuda_graph` a GPU replays the loss and its gradient in place of launching each kernel."""

    optimizer: Literal["soap", "adam", "lbfgs"]
    learning_rate: float
    precision: Literal["float32", "float64"]
    points: int
    adaptive: bool
    polish: float
    polish_points: int
    points_per_feature: int
    steps: int
    tolerance: float
    cuda_graph: bool = True


@dataclass(frozen=True)
class Settings:
    network: Network
    discretization: Discretization
    training: Training

    def document(self) -> dict[str, Any]:
        """The three sections as a spec states them."""
        return {
            "network": _plain(asdict(self.network)),
            "discretization": self.discretization.document(),
            "training": asdict(self.training),
        }


def _plain(section: dict[str, Any]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in section.items()}
