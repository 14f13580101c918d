"""The loss of an ansatz: compiled equations, a network and a stream of points, on one device."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal, get_args

import torch
from torch import Tensor

from apnn.compiler.layout import Layout, Region
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network import jets
from apnn.runtime.network.ansatz import Ansatz, Points
from apnn.runtime.random_space import RandomSpace
from apnn.runtime.state import Quadrature, Sample, State
from apnn.runtime.training.conditions import ConditionSampler
from apnn.runtime.training.sampling import Sampler

CHUNK_ENTRIES = 1 << 22  # fixed functions are evaluated for many steps at once, up to about this many numbers
FIRST_CHUNK_POINTS = 1 << 13
START_CHANNELS = 16  # about what the inputs and the start of the macroscopic fields take
MEASURE_ENTRIES = 1 << 21
SEQUENCE_LENGTH = 1 << 25  # torch's Sobol sequence ends at 2³⁰, and a sampler may use several of its points for one
SEED_STRIDE = 0x9E3779B1  # between streams; torch reads the low 32 bits of a seed

# Each use of points has a sequence of its own, so that none meets the points of another.
Stream = Literal["descent", "heads", "scoring", "fit", "validation", "fresh"]


@dataclass(frozen=True)
class RegionBatch:
    sides: tuple[Points, ...]
    root_weights: Tensor

    def map(self, change: Callable[[Tensor], Tensor]) -> RegionBatch:
        return RegionBatch(tuple(side.map(change) for side in self.sides), change(self.root_weights))

    def rows(self, chosen: Tensor | slice) -> RegionBatch:
        return RegionBatch(tuple(side.rows(chosen) for side in self.sides), self.root_weights[chosen])


Batch = Mapping[str, RegionBatch]


@dataclass(frozen=True)
class Shard:
    """One of `count` parts of every batch. The losses of the parts add up to that of the whole."""

    index: int = 0
    count: int = 1


WHOLE = Shard()


class Objective:
    """`equations` are in float64 on the CPU, where the fixed functions of each batch are evaluated."""

    def __init__(self, layout: Layout, equations: CompiledEquations, seed: int = 0) -> None:
        self.layout, self.seed = layout, seed
        self.random = RandomSpace(layout)
        self.exact_equations = equations
        self.ansatz = Ansatz(layout, equations, self.random.modes, seed)
        self._samplers: dict[tuple[Stream, str], Sampler] = {}
        self.to(torch.device("cpu"), torch.float64)

    def to(self, device: torch.device, dtype: torch.dtype) -> Objective:
        """Move to a device and a precision. The matrices are cast afresh, so a rise in precision is real."""
        self.device, self.dtype = device, dtype
        self.equations = copy.deepcopy(self.exact_equations).to(device, dtype)
        self.ansatz.adopt(self.equations)
        self.ansatz.to(device, dtype)
        self.modes = None if self.random.weighing is None else self.random.weighing.to(device, dtype)
        return self

    @property
    def derivative_count(self) -> int:
        """How many derivatives, with the value, travel through the network in the interior."""
        return len(jets.closure(self.layout.regions[0].derivatives))

    @property
    def entries_per_point(self) -> int:
        """How many numbers the heads give at an interior point."""
        return self.derivative_count * self.random.size * sum(head.shape[2] for head in self.ansatz.heads)

    @cached_property
    def negligible_loss(self) -> float:
        """A loss that is rounding error, judged by the size of the solution's start."""
        start = self.batch(0, 16)["interior"].sides[0].start
        return 1e-24 * sum(float(jet[()].square().mean()) for jet in start.values()) or 1e-300

    def _sampler(self, stream: Stream, region: Region) -> Sampler:
        if (stream, region.name) not in self._samplers:
            layers, seed = self.ansatz.layers, self.seed + SEED_STRIDE * get_args(Stream).index(stream)
            self._samplers[stream, region.name] = (
                ConditionSampler(layers, region, seed)
                if region.kind in ("conditions", "functional")
                else Sampler(layers, region, seed + self.layout.regions.index(region))
            )
        return self._samplers[stream, region.name]

    def _chunk(self, sampler: Sampler, position: int, points: int, steps: int, shard: Shard = WHOLE) -> RegionBatch:
        """The points of one region for several steps, one after the other."""
        region, count = sampler.region, sampler.count(points)
        draw = sampler.draw(position % SEQUENCE_LENGTH, count * steps)
        rows, weights = torch.arange(count * steps, device="cpu").view(steps, count), draw.weights / count
        if count >= shard.count and not isinstance(sampler, ConditionSampler):
            rows = rows.tensor_split(shard.count, dim=1)[shard.index]
        elif region.kind != "functional":  # every shard has it whole; a functional enters through the conditions
            weights = weights / shard.count
        own = ({name: values[rows.flatten()] for name, values in at.items()} | self.random.nodes for at in draw.sides)
        sides = (self.ansatz.prepare(self.exact_equations, at, region.derivatives, self.random.synthesis) for at in own)
        return RegionBatch(tuple(sides), weights[rows.flatten()].sqrt()).map(self._cast)

    def _cast(self, values: Tensor) -> Tensor:
        # Below the precision's smallest normal number arithmetic is slow, and nothing is lost by a zero.
        return torch.where(values.abs() < 1e-25, 0, values).to(self.device, self.dtype)

    def batch(self, position: int, points: int, stream: Stream = "descent", shard: Shard = WHOLE) -> Batch:
        """`points` interior points, and those of the other regions, from `position` in their sequences."""
        return {
            region.name: self._chunk(self._sampler(stream, region), position, points, 1, shard)
            for region in self.layout.regions
        }

    def batches(
        self, points: int, first: int = 0, shard: Shard = WHOLE, without: Collection[str] = ()
    ) -> Iterator[Batch]:
        """Fresh points for every step of descent, `without` some regions. A step's points do not depend on `first`.

        They are prepared in chunks, which grow as the training goes on.
        """
        samplers = {
            each.name: self._sampler("descent", each) for each in self.layout.regions if each.name not in without
        }
        channels = self.equations.space.size if self.layout.departure else START_CHANNELS
        longest = max(1, CHUNK_ENTRIES // (points * self.derivative_count * self.random.size * channels))
        start, steps = 0, min(longest, max(1, FIRST_CHUNK_POINTS // points))
        while True:
            if start + steps > first:
                chunk = {
                    name: self._chunk(each, start * points, points, steps, shard) for name, each in samplers.items()
                }
                counts = {name: len(region.root_weights) // steps for name, region in chunk.items()}
                for step in range(max(0, first - start), steps):
                    yield {name: chunk[name].rows(slice(step * n, (step + 1) * n)) for name, n in counts.items()}
            start, steps = start + steps, min(longest, 2 * steps)

    def sample(self, batch: Batch, state: Callable[[Points], State] | None = None) -> Sample:
        """The quadratures of the loss, with the states that `state`, by default the ansatz, gives at the points."""
        sides = [side for region in batch.values() for side in region.sides]
        states = iter(self.ansatz.states(sides)) if state is None else map(state, sides)
        return {
            name: Quadrature(tuple(islice(states, len(region.sides))), region.root_weights, self.modes)
            for name, region in batch.items()
        }

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        return self.equations.loss_terms(self.sample(batch))

    def fresh_batches(self, stream: Stream = "fresh") -> Iterator[tuple[Batch, float]]:
        """Many points in batches that are small in memory, each with its share of them."""
        points = self.layout.settings.training.polish_points
        parts = max(1, points * self.entries_per_point // MEASURE_ENTRIES)
        return ((self.batch(i * (points // parts), points // parts, stream), 1 / parts) for i in range(parts))

    @torch.no_grad()
    def measure(self, stream: Stream = "fresh") -> dict[str, float]:
        """The terms of the loss on points that no training has seen."""
        terms: dict[str, float] = defaultdict(float)
        for batch, share in self.fresh_batches(stream):
            for name, term in self.loss_terms(batch).items():
                terms[name] += share * term.item()
        return dict(terms)

    def weights(self) -> dict[str, Tensor]:
        """A copy of the ansatz' tensors, on the CPU."""
        return {name: values.to("cpu", copy=True) for name, values in self.ansatz.state_dict().items()}
