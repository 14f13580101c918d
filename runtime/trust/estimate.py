"""The error of each output of a trained network, by cause."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from apnn.compiler.derivation.shocks import SHOCK_TIME
from apnn.runtime.network.layers import Layers
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.random_space import statistics
from apnn.runtime.trust.bases import lifted, rebased, transfer
from apnn.runtime.trust.boundary import Boundary, boundary_regions
from apnn.runtime.trust.change import CAUSES, Change, Reading, readings, responses
from apnn.runtime.trust.errors import Error, Estimate
from apnn.runtime.trust.interior import Interior
from apnn.runtime.trust.linear import Channels
from apnn.runtime.trust.plan import Plan
from apnn.runtime.trust.points import Cloud, members, random_rule, scatter

OUTPUT_POINTS = 256
FUNCTIONAL_POINTS = 32  # each costs a whole quadrature
FADED = 0.1  # of an output's size overall; at the final time it counts as no smaller, since it may pass through zero
ROUNDING = 1e-9  # of a quantity's size; less variation than this is none


class Estimator:
    """`model` is the network in the basis in which the errors are worked out."""

    def __init__(self, network: TrainedNetwork, plan: Plan) -> None:
        self.network, self.layout = network, network.ansatz.layout
        self.plan, self.rule = plan, random_rule(self.layout)
        self.model = rebased(network, plan.basis)
        self.channels = Channels(self.layout, self.model.equations)
        self.order = 1 if _smears_shocks(network.ansatz.layers) else 2
        self._transfer = transfer(network.equations.space, self.model.equations.space)
        self._norm = self.model.equations.space.norm()

    def estimate(self) -> Estimate:
        squares, imbalances = zip(*map(self._member, members(self.layout)), strict=True)
        # At first all waves lie within the smear of a thin shock, so only the final time says how good such a run is.
        views = slice(-1 if self.order == 1 else None, None)
        errors = {name: _error(torch.stack([each[name][views] for each in squares]).mean(dim=0)) for name in squares[0]}
        outputs = {reading.name: error for reading, error in errors.items() if reading.output}
        unknowns = {reading.name: error for reading, error in errors.items() if not reading.output}
        return Estimate(outputs, unknowns, max(imbalances), self.plan.finer, self.order)

    def _member(self, member: Mapping[str, float]) -> tuple[dict[Reading, Tensor], float]:
        """The squared norms of each reading, and the imbalance, at one value of the parameters."""
        interior = Interior(self.model, self.channels, self.plan, member, self.rule)
        inside, imbalance = interior.solve(interior.sources(self.network, self._transfer))
        changes = list(inside)
        for region in boundary_regions(self.layout):
            changes += Boundary(self.model, self.channels, region, member, self.rule).changes(inside)
        return self._squares(changes, member), imbalance

    def _squares(self, changes: list[Change], member: Mapping[str, float]) -> dict[Reading, Tensor]:
        """Each is (views, 2 + causes), in the order of an `Error`. The errors of one cause add in their squares."""
        cloud, views = self._views(member)
        own = readings(self.network, self.network.state, {**cloud.at, **self.rule.nodes})
        causes = [each.cause for each in changes]
        membership = views.new_tensor([[each == cause for cause in CAUSES] for each in causes])
        squares = {}
        for reading, values in responses(self.model, self.channels, changes, cloud, self.rule).items():
            if self.plan.finer:  # the start and the integrals over velocity have a truncation of their own
                values[1 + causes.index("velocity")] += lifted(own[reading], self._transfer) - values[0]
            for suffix, column in self._columns(values, reading.output).items():
                plain, effects = column[0], column[1:] - column[0]
                sizes = self._squared_norms(torch.stack([plain, plain - views[0] @ plain]), views)
                errors = self._squared_norms(effects, views) @ membership
                squares[Reading(reading.name + suffix, reading.output)] = torch.cat([sizes, errors], dim=1)
        return squares

    def _squared_norms(self, functions: Tensor, views: Tensor) -> Tensor:
        """(functions, points, C) → (views, functions)."""
        squares: Tensor = (views @ functions.norm(dim=2).T ** self.order) ** (2 / self.order)
        return squares

    def _views(self, member: Mapping[str, float]) -> tuple[Cloud, Tensor]:
        """Points, and their weights (views, points) over the whole domain and at the final time."""
        layers, count = self.model.ansatz.layers, FUNCTIONAL_POINTS if self.layout.functionals else OUTPUT_POINTS
        clouds = [scatter(layers, self.layout.extent, member, count)]
        if (time := self.layout.time) is not None:
            clouds.append(scatter(layers, self.layout.space, {**member, time.name: time.upper}, count // 2))
        views: Tensor = torch.block_diag(*(each.weights for each in clouds))
        return Cloud({name: torch.cat([each.at[name] for each in clouds]) for name in clouds[0].at}, views[0]), views

    def _columns(self, values: Tensor, is_output: bool) -> dict[str, Tensor]:
        """A reading and its changes → by suffix, (1 + changes, points, C): as it is, and without each change."""
        values = self._norm(values) if values.shape[-1] > 1 else values
        values = torch.cat([values[:1], values[:1] - values[1:]])
        if is_output and self.layout.random:
            return statistics(values, self.rule.weights)
        return {"": (values * self.rule.weights.sqrt()[:, None]).flatten(2)}


def _error(squares: Tensor) -> Error:
    """That of the view in which it is relatively largest."""
    views = squares.sqrt().tolist()
    size, variation = views[0][0], max(views[0][1], ROUNDING * views[0][0])
    errors = (Error(max(own, FADED * size), variation, dict(zip(CAUSES, rest, strict=True))) for own, _, *rest in views)
    return max(errors, key=Error.share)


def _smears_shocks(layers: Layers) -> bool:
    """Whether a nonlinear gas has fronts that are thinner than the loss resolves."""
    layout = layers.layout
    points = [{name: torch.tensor(value) for name, value in member.items()} for member in members(layout)]
    thin = min(float(layers.collision_time(at)) for at in points) < SHOCK_TIME * layers.span
    return thin and layers.spreading and not layout.diffusive and any(each.positive for each in layout.variables)
