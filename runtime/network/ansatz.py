"""The network as a solution: each variable is its start plus gated features times a linear head.

The head gives coefficients in the velocity basis and in the chaos basis, so the body sees neither velocity nor,
unless they are sampled, the random variables. Initial data, periodicity, positivity and the vanishing moments of a
remainder hold for all weights.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor, nn

from apnn.compiler.layout import Layout, Variable
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network import jets
from apnn.runtime.network.bodies import BODIES, Separable
from apnn.runtime.network.encoding import Encoding
from apnn.runtime.network.inferred import Inferred
from apnn.runtime.network.jets import Index, Jet
from apnn.runtime.network.layers import Layers
from apnn.runtime.network.own import OwnBody, OwnNetwork
from apnn.runtime.state import Coordinates, Key, State


@dataclass(frozen=True)
class Points:
    """Points with all that the weights do not change. A tensor has one row a point, or one row for all.

    `chaos` holds the chaos basis at the random nodes, (1, Z, M), or at each point's own values, (points, 1, M).
    """

    at: Coordinates
    indices: tuple[Index, ...]
    inputs: Sequence[Jet]
    gates: Mapping[str, Jet]
    start: Mapping[str, Jet]
    chaos: Tensor | None

    def map(self, change: Callable[[Tensor], Tensor]) -> Points:
        def each(jet: Jet) -> Jet:
            return {index: change(values) for index, values in jet.items()}

        return Points(
            at={name: change(values) for name, values in self.at.items()},
            indices=self.indices,
            inputs=[each(jet) for jet in self.inputs],
            gates={name: each(jet) for name, jet in self.gates.items()},
            start={name: each(jet) for name, jet in self.start.items()},
            chaos=None if self.chaos is None else change(self.chaos),
        )

    def __len__(self) -> int:
        return max(map(len, self.at.values()))

    def rows(self, chosen: Tensor | slice) -> Points:
        return self.map(lambda values: values if len(values) == 1 else values[chosen])

    @staticmethod
    def joined(sides: Sequence[Points]) -> Points:
        """What the features need of all `sides`, one after the other. A derivative that a side lacks is zero there."""
        counts = [len(side) for side in sides]
        return Points(
            at={},
            indices=jets.closure(index for side in sides for index in side.indices),
            inputs=[jets.joined(own, counts) for own in zip(*(side.inputs for side in sides), strict=True)],
            gates={name: jets.joined([side.gates[name] for side in sides], counts) for name in sides[0].gates},
            start={},
            chaos=sides[0].chaos,
        )


class Head(nn.Module):
    """The linear map to variables that share their gates: several fields, or one function of velocity.

    Its weights are `scale` × `weight`, (gates × features, modes, channels); the scale keeps `weight` of order one.
    """

    scale: Tensor

    def __init__(self, variables: Sequence[Variable], gates: Sequence[str], shape: tuple[int, int, int]) -> None:
        super().__init__()
        self.variables, self.gates, self.shape = tuple(variables), tuple(gates), shape
        self.weight = nn.Parameter(torch.zeros(shape, dtype=torch.float64, device="cpu").squeeze(1))
        self.register_buffer("scale", torch.ones(shape[0], 1, shape[2], dtype=torch.float64, device="cpu"))

    def weights(self) -> Tensor:
        return self.weight.view(self.shape) * self.scale

    def widen(self, added: int) -> None:
        """Make room for more features, with zero weights."""
        weight, scale = (each.unflatten(0, (len(self.gates), -1)) for each in (self.weight.detach(), self.scale))
        weight = torch.cat([weight, weight.new_zeros(len(weight), added, *weight.shape[2:])], dim=1).flatten(0, 1)
        self.scale = torch.cat([scale, scale[:, :1].expand(-1, added, -1, -1)], dim=1).flatten(0, 1)
        self.weight, self.shape = nn.Parameter(weight), (len(weight), *self.shape[1:])


class Ansatz(nn.Module):
    def __init__(self, layout: Layout, equations: CompiledEquations, modes: int, seed: int) -> None:
        super().__init__()
        self.layout = layout
        self.inferred = Inferred(layout.guesses)
        self.layers = Layers(layout, equations)
        self.encoding = Encoding(layout, self.layers)
        self.adopt(equations)
        network = layout.settings.network
        somewhere = torch.ones(1, 1, 1, dtype=torch.float64, device="cpu")
        names = [*(each.name for each in layout.inputs), *layout.random]
        sizes = [values.shape[-1] for values in self.encoding(dict.fromkeys(names, somewhere)).values()]
        self.input_count = sum(sizes)
        self.body = (
            OwnBody(network)
            if isinstance(network, OwnNetwork)
            else BODIES[network.type](sizes, network, torch.Generator().manual_seed(seed))
        )
        groups: dict[tuple[str, tuple[str, ...]], list[Variable]] = {}
        for variable in layout.variables:
            owner = "" if variable.role == "field" else variable.name
            groups.setdefault((owner, self.layers.gate_names(variable)), []).append(variable)
        self.heads: Sequence[Head] = nn.ModuleList(  # type: ignore[assignment]
            Head(
                members, gates, (len(gates) * network.features, modes, equations.space.size if owner else len(members))
            )
            for (owner, gates), members in groups.items()
        )

    def adopt(self, equations: CompiledEquations) -> None:
        """Project remainders with the matrices of `equations`, which are on the device of the weights."""
        self._projections = equations.projections

    @property
    def size(self) -> int:
        """The number of features."""
        return self.heads[0].shape[0] // len(self.heads[0].gates)

    def widen(self, columns: Sequence[Tensor]) -> None:
        """Add features to a separable body, without changing the solution."""
        assert isinstance(self.body, Separable)
        self.body.widen(columns)
        for head in self.heads:
            head.widen(columns[0].shape[1])

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Take the weights of a `state_dict`, whose network may have been widened."""
        if isinstance(self.body, Separable) and (added := tensors["body.factors.0"].shape[-1] - self.size) > 0:
            self.widen([factor.new_zeros(len(factor), added) for factor in self.body.factors])
        self.load_state_dict(tensors)

    def prepare(
        self, equations: CompiledEquations, at: Coordinates, derivatives: Sequence[Index], chaos: Tensor | None
    ) -> Points:
        """Evaluate what is fixed at the points `at`, in their precision, which `equations` must share."""
        indices = jets.closure(derivatives)
        at = {**at, **self.inferred.coordinates()}
        start = partial(self._start, equations)
        inputs, gates, starts = (
            jets.of_formula(each, at, indices) for each in (self.encoding, self.layers.gates, start)
        )
        return Points(at, indices, list(inputs.values()), gates, starts, chaos)

    def _start(self, equations: CompiledEquations, at: Coordinates) -> dict[str, Tensor]:
        """What the heads add to, (points, random nodes, channels), for the variables where it is not zero."""
        given, fading = equations.start(State(at, {})), self.layers.gates(at).get("fading", 1.0)
        values = {}
        for variable in self.layout.variables:
            value = given.get(variable.name, 0)
            if not isinstance(value, Tensor):
                if value == 0:
                    continue
                value = next(iter(at.values())).new_full((), value)
            value = value.reshape(*[1] * (3 - value.dim()), *value.shape)
            if variable.role == "remainder":
                value = equations.projections[variable.unknown].micro(value) * fading
            values[variable.name] = value.log() if variable.positive else value
        return values

    def features(self, points: Points, plain: Jet | None = None, heads: Sequence[Head] = ()) -> list[Tensor]:
        """The gated features of the `heads`, or of all, (derivatives, points, gates × F); `plain` are the body's."""
        ungated: Jet = self.body(points.inputs, points.indices) if plain is None else plain

        @cache
        def gated(name: str) -> Tensor:
            jet = ungated if name == "open" else jets.product(points.gates[name], ungated, points.indices)
            return jets.stacked(jet, points.indices)[:, :, 0]

        return [
            torch.cat([gated(name) for name in head.gates], dim=-1) if head.gates[1:] else gated(head.gates[0])
            for head in heads or self.heads
        ]

    def constrain(self, head: Head, weights: Tensor) -> Tensor:
        """`weights` (…, channels) without what the head's variable must not have."""
        variable = head.variables[0]
        return self._projections[variable.unknown].micro(weights) if variable.role == "remainder" else weights

    def apply_head(self, head: Head, features: Tensor, weights: Tensor, chaos: Tensor | None) -> Tensor:
        """What `weights` add to the head's variables, (derivatives, points, random nodes, channels)."""
        weights = self.constrain(head, weights)
        if chaos is not None and len(chaos) == 1:
            weights, chaos = chaos @ weights, None
        outputs = torch.unflatten((features @ weights.flatten(1).to(features)).to(weights), -1, weights.shape[1:])
        return outputs if chaos is None else chaos @ outputs

    def state(self, points: Points, outputs: Sequence[Tensor]) -> State:
        """The variables, given what each head adds to their start."""
        values: dict[Key, Tensor] = {}
        for head, output in zip(self.heads, outputs, strict=True):
            several = len(head.variables) > 1
            parts = output.movedim(-1, 0).unsqueeze(-1).flatten(0, 1).unbind() if several else output.unbind()
            for position, variable in enumerate(head.variables):
                start = points.start.get(variable.name, {})
                own = parts[position * len(points.indices) : (position + 1) * len(points.indices)]
                jet = {i: part + start[i] if i in start else part for i, part in zip(points.indices, own, strict=True)}
                jet = jets.exp(jet, points.indices) if variable.positive else jet
                values |= {(variable.name, *index): part for index, part in jet.items()}
        return State(points.at, values)

    def outputs(self, points: Points) -> list[Tensor]:
        return [
            self.apply_head(head, features, head.weights(), points.chaos)
            for head, features in zip(self.heads, self.features(points), strict=True)
        ]

    def forward(self, points: Points) -> State:
        return self.state(points, self.outputs(points))

    def states(self, sides: Sequence[Points]) -> list[State]:
        """`forward` on several sets of points that share their `chaos`, in one pass: its cost is mostly overhead."""
        if len(sides) == 1:
            return [self(sides[0])]
        joined, counts = Points.joined(sides), [len(side) for side in sides]
        sizes = [len(side.indices) * count for side, count in zip(sides, counts, strict=True)]
        by_head = []
        for head, features in zip(self.heads, self.features(joined), strict=True):
            parts = {index: each.split(counts) for index, each in zip(joined.indices, features.unbind(), strict=True)}
            wanted = torch.cat([parts[index][s] for s, side in enumerate(sides) for index in side.indices])
            by_head.append(self.apply_head(head, wanted, head.weights(), joined.chaos).split(sizes))
        return [
            self.state(side, [each.unflatten(0, (-1, count)) for each in outputs])
            for side, count, *outputs in zip(sides, counts, *by_head, strict=True)
        ]
