"""The error of each output of a trained network, by cause."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.trust.bases import rebased, transfer
from apnn.runtime.trust.boundary import Boundary, boundary_regions
from apnn.runtime.trust.change import CAUSES, Cause, Change, Reading, readings, responses
from apnn.runtime.trust.interior import ErrorEquations, residuals
from apnn.runtime.trust.linear import Channels, MeanState, distributions, joined
from apnn.runtime.trust.modes import Modes
from apnn.runtime.trust.plan import Plan
from apnn.runtime.trust.points import Cloud, length, members, random_rule, scatter

OUTPUT_POINTS = 256
FUNCTIONAL_POINTS = 32  # each costs a whole quadrature
LOST = 0.5
ACCURATE = 3e-3  # of an unknown's variation
ROUNDING = 1e-9  # of a quantity's size; less variation than this is none


@dataclass(frozen=True)
class Error:
    """The root mean squares of a quantity, of its departure from its mean, and of its error by cause."""

    size: float
    variation: float
    parts: Mapping[Cause, float]

    @property
    def absolute(self) -> float:
        return math.hypot(*self.parts.values())

    def share(self, cause: Cause | None = None) -> float:
        """The relative error, or the part of it that has one cause. An error that has no value is total."""
        if not math.isfinite(self.size + self.absolute):
            return float(cause in (None, "training"))
        return (self.absolute if cause is None else self.parts[cause]) / max(self.size, self.absolute, 1e-300)


@dataclass(frozen=True)
class Estimate:
    """`outputs` are by column, and `unknowns` are the kinetic ones. `imbalance` is that of the conservation laws."""

    outputs: Mapping[str, Error]
    unknowns: Mapping[str, Error]
    imbalance: float
    finer: bool

    @property
    def judged(self) -> dict[str, Error]:
        """The outputs, less those that vanish: they are lost in their error, though the unknowns are accurate."""
        accurate = all(each.absolute <= ACCURATE * each.variation for each in self.unknowns.values())
        return {name: each for name, each in self.outputs.items() if not (accurate and each.share() > LOST)}

    def worst(self, cause: Cause) -> float:
        """The largest relative error of an output that has this cause."""
        return max((each.share(cause) for each in self.judged.values()), default=0.0)


class Estimator:
    """`model` is the network in the basis in which the errors are worked out."""

    def __init__(self, network: TrainedNetwork, plan: Plan) -> None:
        self.network, self.layout = network, network.ansatz.layout
        self.plan, self.rule = plan, random_rule(self.layout)
        self.model = rebased(network, self.plan.basis)
        self.channels = Channels(self.layout, self.model.equations)
        self._transfer = transfer(network.equations.space, self.model.equations.space)
        self._norm = self.model.equations.space.norm()
        self._extent = [each for each in self.layout.inputs if each.role != "parameter"]
        # Only the passage of time settles a uniform error; where nothing evolves it has no definite size.
        self._uniform = self.layout.time is not None and all(each.evolves for each in self.layout.variables)

    def estimate(self) -> Estimate:
        found: dict[Reading, list[Tensor]] = defaultdict(list)
        imbalances = []
        for member in members(self.layout):
            squares, imbalance = self._member(member)
            imbalances.append(imbalance)
            for name, each in squares.items():
                found[name].append(each)
        errors = {}
        for name, parts in found.items():
            size, variation, *causes = torch.stack(parts).mean(dim=0).sqrt().tolist()
            errors[name] = Error(size, max(variation, ROUNDING * size), dict(zip(CAUSES, causes, strict=True)))
        outputs, unknowns = ({k.name: v for k, v in errors.items() if k.output == kind} for kind in (True, False))
        return Estimate(outputs, unknowns, max(imbalances), self.plan.finer)

    def _member(self, member: Mapping[str, float]) -> tuple[dict[Reading, Tensor], float]:
        """Mean squares as an `Error` lists them, and the imbalance, at one value of the parameters."""
        cloud = scatter(self.model.ansatz.layers, self._extent, member, self.plan.points)
        few = cloud.first(OUTPUT_POINTS)
        mean = MeanState(self.channels, self.model.state({**few.at, **self.rule.nodes}, [()]), few)
        equations = ErrorEquations(self.layout, self.model.equations, mean)
        sources = self._sources(cloud, equations)
        stacked = torch.stack(list(sources.values()), dim=1)
        modes = Modes(self._extent, self.plan.modes, self._uniform)
        errors = equations.solve(modes.slopes, modes.fit(cloud, stacked)).unbind(dim=1)
        interior = [Change(cause, modes, each, {}) for cause, each in zip(sources, errors, strict=True)]
        changes = list(interior)
        for region in boundary_regions(self.layout):
            changes += Boundary(self.model, self.channels, region, member, self.rule).changes(interior)

        few = cloud.first(FUNCTIONAL_POINTS) if self.layout.functionals else few
        own = readings(self.network, self.network.state, {**few.at, **self.rule.nodes})
        causes = torch.tensor([[each.cause == cause for each in changes] for cause in CAUSES], dtype=torch.float64)
        squares = {}
        for name, values in responses(self.model, self.channels, changes, few, self.rule).items():
            if self.plan.finer:  # the start and the integrals over velocity have a truncation of their own
                values[1 + list(sources).index("velocity")] += self._lifted(own[name]) - values[0]
            for suffix, column in self._columns(values, name.output).items():
                level = torch.stack([column[0], column[0] - few.weights @ column[0]])
                sizes, effects = (each.square().sum(dim=2) @ few.weights for each in (level, column[1:] - column[0]))
                squares[Reading(name.name + suffix, name.output)] = torch.cat([sizes, causes @ effects])
        return squares, self._imbalance(equations, mean, stacked.sum(dim=1), cloud)

    def _lifted(self, values: Tensor) -> Tensor:
        """In the model's basis, if they are coefficients."""
        return values @ self._transfer if values.shape[-1] == len(self._transfer) > 1 else values

    def _sources(self, cloud: Cloud, equations: ErrorEquations) -> dict[Cause, Tensor]:
        """Each (points, Z, rows): the residual that training left, and what finer bases add to it."""
        own = residuals(self.network, cloud, self.rule, equations.derivatives)
        trained = joined({name: self._lifted(each) for name, each in own.items()})
        sources: dict[Cause, Tensor] = {"training": trained}
        if self.plan.finer:
            sources["velocity"] = joined(residuals(self.model, cloud, self.rule, equations.derivatives)) - trained
        if self.rule.kept is not None:
            sources |= {"training": self.rule.kept @ trained, "chaos": trained - self.rule.kept @ trained}
        return sources

    def _columns(self, values: Tensor, statistics: bool) -> dict[str, Tensor]:
        """A reading and its changes → by suffix, (1 + changes, points, C): as it is, and without each change."""
        values = self._norm(values) if values.shape[-1] > 1 else values
        values = torch.cat([values[:1], values[:1] - values[1:]])
        if not (statistics and self.layout.random):
            return {"": (values * self.rule.weights.sqrt()[:, None]).flatten(2)}
        mean = self.rule.weights @ values
        return {"_mean": mean, "_std": (self.rule.weights @ (values - mean[:, :, None]).square()).sqrt()}

    def _imbalance(self, equations: ErrorEquations, mean: MeanState, source: Tensor, cloud: Cloud) -> float:
        """What the mean residual adds to the totals of the conserved moments, relative to their size."""
        rates = {
            each.name: 1 / length(each) if each.role == "time" else 1j * math.pi / length(each) * (not self._uniform)
            for each in self._extent
        }
        average = self.rule.weights @ torch.tensordot(cloud.weights, source, 1)
        slopes = {name: torch.tensor([rate], dtype=torch.complex128) for name, rate in rates.items()}
        drift = equations.solve(slopes, average[None, None].to(torch.complex128))
        steps = 1e-3 * torch.cat([0 * drift.real, drift.real, drift.imag])
        compiled, worst = self.model.equations, 0.0
        moved = distributions(self.layout, compiled, mean.shifted(lambda index: steps))
        for name, values in distributions(self.layout, compiled, mean.state).items():
            projection = compiled.projections.get(name)
            moments = compiled.space.moment(lambda psi: psi()) if projection is None else projection.macro
            totals = moments(moved[name]).mean(dim=1)
            size = (mean.weights @ moments(values).square().sum(dim=2).mean(dim=1)).sqrt()
            worst = max(worst, float((totals - totals[0]).norm() / 1e-3 / size.clamp(min=1e-300)))
        return worst
