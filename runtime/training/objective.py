"""The loss of an ansatz: compiled equations, a network and a stream of points, on one device."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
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
FRESH_POSITION = 1 << 22  # in the sequence of points
MEASURE_ENTRIES = 1 << 21


@dataclass(frozen=True)
class RegionBatch:
    sides: tuple[Points, ...]
    root_weights: Tensor

    def map(self, change: Callable[[Tensor], Tensor]) -> RegionBatch:
        return RegionBatch(tuple(side.map(change) for side in self.sides), change(self.root_weights))


Batch = Mapping[str, RegionBatch]


class Objective:
    """`equations` are in float64 on the CPU, where the fixed functions of each batch are evaluated."""

    def __init__(self, layout: Layout, equations: CompiledEquations, seed: int = 0) -> None:
        self.layout = layout
        self.random = RandomSpace(layout)
        self.exact_equations = equations
        self.ansatz = Ansatz(layout, equations, self.random.modes, seed)
        self._samplers = {
            region.name: ConditionSampler(self.ansatz.layers, region, seed)
            if region.kind in ("conditions", "functional")
            else Sampler(self.ansatz.layers, region, seed + i)
            for i, region in enumerate(layout.regions)
        }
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
        start = self._chunk(0, 16, 1)["interior"].sides[0].start
        return 1e-24 * sum(float(jet[()].square().mean()) for jet in start.values()) or 1e-300

    def _chunk(self, position: int, points: int, steps: int) -> Batch:
        chunk = {}
        for region in self.layout.regions:
            sampler = self._samplers[region.name]
            count = sampler.count(points)
            draw = sampler.draw(position, count * steps)
            sides = tuple(
                self.ansatz.prepare(
                    self.exact_equations, at | self.random.nodes, region.derivatives, self.random.synthesis
                )
                for at in draw.sides
            )
            chunk[region.name] = RegionBatch(sides, (draw.weights / count).sqrt()).map(self._cast)
        return chunk

    def _cast(self, values: Tensor) -> Tensor:
        # Below the precision's smallest normal number arithmetic is slow, and nothing is lost by a zero.
        return torch.where(values.abs() < 1e-25, 0, values).to(self.device, self.dtype)

    def batch(self, position: int, points: int) -> Batch:
        """`points` interior points, and those of the other regions, from `position` in their sequences."""
        return self._chunk(position, points, 1)

    def batches(self, points: int, position: int = 0) -> Iterator[Batch]:
        """Fresh points for every step. They are prepared in chunks, which grow as the training goes on."""
        channels = self.equations.space.size if self.layout.departure else START_CHANNELS
        longest = max(1, CHUNK_ENTRIES // (points * self.derivative_count * self.random.size * channels))
        steps = min(longest, max(1, FIRST_CHUNK_POINTS // points))
        while True:
            chunk = self._chunk(position, points, steps)
            for step in range(steps):
                yield {
                    name: self._slice(region, step, self._samplers[name].count(points))
                    for name, region in chunk.items()
                }
            position, steps = position + steps * points, min(longest, 2 * steps)

    @staticmethod
    def _slice(region: RegionBatch, step: int, count: int) -> RegionBatch:
        return region.map(lambda values: values if len(values) == 1 else values[step * count : (step + 1) * count])

    def sample(self, batch: Batch, state: Callable[[Points], State] | None = None) -> Sample:
        """The quadratures of the loss, with the states that `state`, by default the ansatz, gives at the points."""
        return {
            name: Quadrature(tuple(map(state or self.ansatz, region.sides)), region.root_weights, self.modes)
            for name, region in batch.items()
        }

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        return self.equations.loss_terms(self.sample(batch))

    def fresh_batches(self, position: int) -> Iterator[tuple[Batch, float]]:
        """Many points in batches that are small in memory, each with its share of them."""
        points = self.layout.settings.training.polish_points
        parts = max(1, points * self.entries_per_point // MEASURE_ENTRIES)
        return ((self.batch(position + i * (points // parts), points // parts), 1 / parts) for i in range(parts))

    @torch.no_grad()
    def measure(self, position: int = FRESH_POSITION) -> dict[str, float]:
        """The terms of the loss on points that no training has seen."""
        terms: dict[str, float] = defaultdict(float)
        for batch, share in self.fresh_batches(position):
            for name, term in self.loss_terms(batch).items():
                terms[name] += share * term.item()
        return dict(terms)
