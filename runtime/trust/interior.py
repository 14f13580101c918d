"""The error that a residual causes: the solution of the linearised equations, with the residual as their source."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from apnn.runtime.network import jets
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.state import State
from apnn.runtime.trust.bases import lifted
from apnn.runtime.trust.change import STEP, Cause, Change
from apnn.runtime.trust.error_equations import CHUNK_ENTRIES, ErrorEquations, equation_rows, stiffness
from apnn.runtime.trust.linear import Channels, MeanState, distributions, joined
from apnn.runtime.trust.modes import Modes
from apnn.runtime.trust.plan import Plan
from apnn.runtime.trust.points import Cloud, RandomRule, scatter

MEAN_POINTS = 256
ZONE_CONTRAST = 10.0  # of the collision frequency within a zone
MOST_ZONES = 4


class Interior:
    """The interior of one `member` of a family. `model` is the network in the basis of the `plan`.

    Each zone of the domain and each group of random nodes has error equations of its own.
    """

    def __init__(
        self, model: TrainedNetwork, channels: Channels, plan: Plan, member: Mapping[str, float], rule: RandomRule
    ) -> None:
        self.model, self.layout, self.plan, self.rule = model, model.ansatz.layout, plan, rule
        self.cloud = scatter(model.ansatz.layers, self.layout.extent, member, plan.points)
        few = self.cloud.first(MEAN_POINTS)
        state = model.state({**few.at, **rule.nodes}, [()])
        self._zones = self._partition(channels, state)
        self._groups = torch.arange(len(rule.weights)).tensor_split(plan.groups)

        def equations(zone: Tensor, nodes: Tensor) -> ErrorEquations:
            weights = few.weights * (zone[: len(few)] + 1e-12)
            mean = MeanState(channels, _at_nodes(state, nodes), Cloud(few.at, weights / weights.sum()))
            return ErrorEquations(self.layout, model.equations, mean)

        self._equations = [[equations(zone, nodes) for nodes in self._groups] for zone in self._zones]
        # Only the passage of time settles a uniform error; where nothing evolves it has no definite size.
        self._uniform = self.layout.time is not None and all(each.evolves for each in self.layout.variables)

    def sources(self, network: TrainedNetwork, transfer: Tensor) -> dict[Cause, Tensor]:
        """Each (points, Z, rows): the residual that training left, and what finer bases add to it."""
        trained = joined({name: lifted(each, transfer) for name, each in self._residuals(network).items()})
        sources: dict[Cause, Tensor] = {"training": trained}
        if self.plan.finer:
            sources["velocity"] = joined(self._residuals(self.model)) - trained
        if self.rule.kept is not None:
            sources |= {"training": self.rule.kept @ trained, "chaos": trained - self.rule.kept @ trained}
        return sources

    def solve(self, sources: Mapping[Cause, Tensor]) -> tuple[list[Change], float]:
        """The error that each source causes, and the imbalance of the conservation laws."""
        stacked = torch.stack(list(sources.values()), dim=1)
        modes = Modes(self.layout.extent, self.plan.modes, self._uniform)
        errors = torch.zeros(())
        for zone, row in zip(self._zones, self._equations, strict=True):
            fitted = modes.fit(self.cloud, stacked * zone[:, None, None, None])
            pairs = zip(row, self._groups, strict=True)
            errors = errors + torch.cat([each.solve(modes.slopes, fitted[:, :, nodes]) for each, nodes in pairs], dim=2)
        changes = [Change(cause, modes, each, {}) for cause, each in zip(sources, errors.unbind(dim=1), strict=True)]
        average = torch.tensordot(self.cloud.weights, stacked, 1).sum(dim=0) * self.rule.weights[:, None]
        pairs = zip(self._equations[-1], self._groups, strict=True)
        return changes, sum(self._imbalance(each, average[nodes].sum(dim=0)) for each, nodes in pairs)

    def _partition(self, channels: Channels, few: State) -> Tensor:
        """(zones, points): each point's shares in zones of like collision frequency, the most collisional last."""
        sizes = stiffness(self.layout, self.model.equations, channels, few)
        highest = float(sizes.max())
        lowest = max(float(sizes.min()), highest / ZONE_CONTRAST**MOST_ZONES)
        if highest <= ZONE_CONTRAST * lowest:
            return torch.ones(1, len(self.cloud), dtype=torch.float64)
        count = min(math.ceil(math.log(highest / lowest, ZONE_CONTRAST)), MOST_ZONES)
        everywhere = self.model.state({**self.cloud.at, **self.rule.nodes}, [()])
        sizes = stiffness(self.layout, self.model.equations, channels, everywhere)
        places = (count * (sizes / lowest).log() / math.log(highest / lowest) - 0.5).clamp(0, count - 1)
        return (1 - (places - torch.arange(count)[:, None]).abs()).clamp(min=0)

    def _residuals(self, network: TrainedNetwork) -> dict[str, Tensor]:
        """By name, (points, Z, rows). A derivative that the equations do not need is not worked out."""
        layout, nodes, parts = self.layout, len(self.rule.weights), []
        known = jets.closure(index for row in self._equations for each in row for index in each.derivatives)
        skipped = [index for index in layout.regions[0].derivatives if index not in known]
        for at in self.cloud.chunks(max(16, CHUNK_ENTRIES // (nodes * network.equations.space.size))):
            state = network.state({**at, **self.rule.nodes}, known)
            zeros = {(each.name, *index): 0 * state(each.name) for each in layout.variables for index in skipped}
            rows = equation_rows(layout, network.equations, state.extended(zeros))
            parts.append({name: each.expand(max(map(len, at.values())), nodes, -1) for name, each in rows.items()})
        return {name: torch.cat([each[name] for each in parts]) for name in parts[0]}

    def _imbalance(self, equations: ErrorEquations, source: Tensor) -> float:
        """What a uniform `source` (rows,) adds to the conserved moments, relative to their size."""
        wave = 0 if self._uniform else 1j * math.pi
        rates = {each.name: (1 if each.role == "time" else wave) / each.length for each in self.layout.extent}
        slopes = {name: torch.tensor([rate], dtype=torch.complex128) for name, rate in rates.items()}
        drift = equations.solve(slopes, source[None, None].to(torch.complex128))
        steps = STEP * torch.cat([0 * drift.real, drift.real, drift.imag])
        compiled, mean, shares = self.model.equations, equations.mean, [0.0]
        moved = distributions(self.layout, compiled, mean.shifted(lambda index: steps))
        for name, values in distributions(self.layout, compiled, mean.state).items():
            projection = compiled.projections.get(name)
            moments = compiled.space.moment(lambda psi: psi()) if projection is None else projection.macro
            totals = moments(moved[name]).mean(dim=1)
            size = (mean.weights @ moments(values).square().sum(dim=2).mean(dim=1)).sqrt()
            shares.append(float((totals - totals[0]).norm() / STEP / size.clamp(min=1e-300)))
        return max(shares)


def _at_nodes(state: State, nodes: Tensor) -> State:
    def chosen(values: Tensor) -> Tensor:
        return values if values.shape[1] == 1 else values[:, nodes]

    return State({name: chosen(values) for name, values in state.at.items()}, lambda key: chosen(state(*key)))
