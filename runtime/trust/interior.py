"""The error that a residual causes: the solution of the linearised equations, with the residual as their source."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network import jets
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.state import State
from apnn.runtime.trust.bases import lifted
from apnn.runtime.trust.change import STEP, Cause, Change
from apnn.runtime.trust.linear import Channels, MeanState, distributions, joined
from apnn.runtime.trust.modes import Modes
from apnn.runtime.trust.plan import Plan
from apnn.runtime.trust.points import RandomRule, extent, length, scatter

CHUNK_ENTRIES = 1 << 19
MEAN_POINTS = 128


class Interior:
    """The interior of one `member` of a family. `model` is the network in the basis of the `plan`."""

    def __init__(
        self, model: TrainedNetwork, channels: Channels, plan: Plan, member: Mapping[str, float], rule: RandomRule
    ) -> None:
        self.model, self.layout, self.plan, self.rule = model, model.ansatz.layout, plan, rule
        self.cloud = scatter(model.ansatz.layers, extent(self.layout), member, plan.points)
        few = self.cloud.first(MEAN_POINTS)
        state = model.state({**few.at, **rule.nodes}, [()])
        # Where the plan affords it, each random node has equations of its own.
        self._groups = torch.arange(len(rule.weights)).tensor_split(plan.groups)
        self._equations = [
            ErrorEquations(self.layout, model.equations, MeanState(channels, _at_nodes(state, nodes), few))
            for nodes in self._groups
        ]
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
        modes = Modes(extent(self.layout), self.plan.modes, self._uniform)
        fitted, average = modes.fit(self.cloud, stacked), torch.tensordot(self.cloud.weights, stacked, 1).sum(dim=0)
        pairs = list(zip(self._equations, self._groups, strict=True))
        errors = torch.cat([each.solve(modes.slopes, fitted[:, :, nodes]) for each, nodes in pairs], dim=2)
        changes = [Change(cause, modes, each, {}) for cause, each in zip(sources, errors.unbind(dim=1), strict=True)]
        weights = self.rule.weights
        return changes, sum(self._imbalance(each, weights[nodes] @ average[nodes]) for each, nodes in pairs)

    def _residuals(self, network: TrainedNetwork) -> dict[str, Tensor]:
        """By name, (points, Z, rows). A derivative that the equations do not need is not worked out."""
        layout, nodes, parts = self.layout, len(self.rule.weights), []
        known = jets.closure(index for each in self._equations for index in each.derivatives)
        skipped = [index for index in layout.regions[0].derivatives if index not in known]
        for at in self.cloud.chunks(max(16, CHUNK_ENTRIES // (nodes * network.equations.space.size))):
            state = network.state({**at, **self.rule.nodes}, known)
            zeros = {(each.name, *index): 0 * state(each.name) for each in layout.variables for index in skipped}
            rows = _equation_rows(layout, network.equations, state.extended(zeros))
            parts.append({name: each.expand(max(map(len, at.values())), nodes, -1) for name, each in rows.items()})
        return {name: torch.cat([each[name] for each in parts]) for name in parts[0]}

    def _imbalance(self, equations: ErrorEquations, source: Tensor) -> float:
        """What a uniform `source` (rows,) adds to the conserved moments, relative to their size."""
        rates = {
            each.name: 1 / length(each) if each.role == "time" else 1j * math.pi / length(each) * (not self._uniform)
            for each in extent(self.layout)
        }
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


class ErrorEquations:
    """The equations about a `mean` state. On a mode they are one square matrix."""

    def __init__(self, layout: Layout, equations: CompiledEquations, mean: MeanState) -> None:
        def rows(state: State) -> Tensor:
            return joined(_equation_rows(layout, equations, state))

        self.mean = mean
        self._range = torch.eye(rows(mean.still).shape[-1], dtype=torch.float64)
        blocks = mean.jacobian(rows, layout.regions[0].derivatives, self._range)
        if len(self._range) > mean.channels.size:  # some rows follow from others, as a micro residual's moments do
            rates = {each.name: math.e * (1 + place) / length(each) for place, each in enumerate(layout.inputs)}
            generic = sum(math.prod(rates[name] for name in index) * block for index, block in blocks.items())
            self._range = torch.linalg.qr(generic).Q
        self.derivatives = list(blocks)
        self._blocks = (self._range.T @ torch.stack(list(blocks.values()))).to(torch.complex128)

    def solve(self, slopes: Mapping[str, Tensor], sources: Tensor) -> Tensor:
        """Residuals (modes, …, rows) → errors (modes, …, channels), on modes with these `slopes` (modes,)."""
        ones = sources.new_ones(len(sources))
        factors = torch.stack([math.prod((slopes[name] for name in each), start=ones) for each in self.derivatives])
        right = (sources @ self._range.to(sources)).flatten(1, -2).mT
        step = max(1, CHUNK_ENTRIES // self._blocks[0].numel())
        parts = [
            torch.linalg.solve_ex(torch.tensordot(own, self._blocks, 1), sides).result
            for own, sides in zip(factors.T.split(step), right.split(step), strict=True)
        ]
        return torch.cat(parts).mT.reshape(*sources.shape[:-1], -1)


def _equation_rows(layout: Layout, equations: CompiledEquations, state: State) -> dict[str, Tensor]:
    """The interior residuals, unweighted, and without the derivatives of them that an H¹ norm adds.

    Those that a loss takes at the velocity nodes become coefficients.
    """
    terms = equations.interior(state)
    slopes = {f"{name}_d{each.name}" for name in terms for each in layout.space}
    space = equations.space
    return {
        name: rows if rows.shape[-1] != len(space.weights) or rows.shape[-1] == space.size else space.project(rows)
        for name, rows in terms.items()
        if name not in slopes
    }


def _at_nodes(state: State, nodes: Tensor) -> State:
    def chosen(values: Tensor) -> Tensor:
        return values if values.shape[1] == 1 else values[:, nodes]

    return State({name: chosen(values) for name, values in state.at.items()}, lambda key: chosen(state(*key)))
