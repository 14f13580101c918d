"""Widens a separable network with the features that promise to lower the loss most.

Each branch has learnt some functions of its input. Made orthonormal, their products are the candidates. A candidate
scores by how much of the present solution lies along it, and by how much of the remaining residual it could remove.
The first candidates are the simplest products. Later the neighbours of those chosen replace the least promising.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from apnn.runtime.network.bodies import Separable
from apnn.runtime.training.curvature import FrozenBody
from apnn.runtime.training.objective import Objective
from apnn.runtime.training.whitening import total

BRANCH_POINTS = 2048
BRANCH_CUTOFF = 1e-7  # relative singular values of a branch's neurons
MOST_CANDIDATES = 8000
REACH = 4  # two pairs of sines and cosines
CANDIDATES_AT_ONCE = 64
TYPICAL_FEATURES = 32
SCORING_POINTS = 2048
SCORING_ENTRIES = 3_000_000


class Growth:
    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        body = objective.ansatz.body
        assert isinstance(body, Separable)
        self.body = body
        points = objective.batch(0, BRANCH_POINTS)["interior"].sides[0]
        with torch.no_grad():
            hidden = [jet[()][:, 0] for jet in body.hidden(points.inputs, ((),))]
        hidden = [torch.nn.functional.pad(values, (0, 1), value=1.0) / len(values) ** 0.5 for values in hidden]
        sizes = [jet[()].shape[-1] for jet in points.inputs]
        self.bases = [_principal(values, size) for values, size in zip(hidden, sizes, strict=True)]
        # Takes a factor's weights to its coordinates in the basis of its branch.
        self._duals = [(values @ basis).T @ values for values, basis in zip(hidden, self.bases, strict=True)]
        self.candidates = _simplest_products([basis.shape[1] for basis in self.bases]).to(objective.device)

    def _columns(self, candidates: Tensor) -> list[Tensor]:
        return [basis[:, index] for basis, index in zip(self.bases, candidates.T, strict=True)]

    def grow(self, count: int, position: int, generator: torch.Generator, deadline: float) -> None:
        """Add up to `count` features. Candidates are scored in their order, and none after the `deadline`."""
        points = min(SCORING_POINTS, max(256, SCORING_ENTRIES // self.objective.entries_per_point))
        frozen = FrozenBody(self.objective, self.objective.batch(position, points, "scoring"))
        scores = []
        for part in self._scores(frozen, generator):
            scores.append(part)
            if time.monotonic() > deadline:
                break
        scored = sum(map(len, scores))
        ranked = self.candidates[torch.cat(scores).argsort(descending=True)]
        chosen, passed = ranked[:count], ranked[count:]
        self.objective.ansatz.widen(self._columns(chosen))
        kept = MOST_CANDIDATES // 3
        pool = torch.cat([passed[:kept], self._neighbours(chosen), passed[kept:], self.candidates[scored:]])
        self.candidates = self._untaken(pool)[:MOST_CANDIDATES]

    def _neighbours(self, products: Tensor) -> Tensor:
        """The products that differ from one of these in a single factor."""
        axes = torch.eye(len(self.bases), dtype=torch.long, device=products.device)
        steps = torch.cat([step * axes for size in range(1, REACH + 1) for step in (size, -size)])
        found = (products[:, None] + steps).flatten(0, 1)
        sizes = products.new_tensor([basis.shape[1] for basis in self.bases])
        return found[((found >= 0) & (found < sizes)).all(dim=1)]

    def _untaken(self, products: Tensor) -> Tensor:
        """`products` in their order, each once, without those that are features already."""
        first = self.objective.layout.settings.network.features
        pairs = zip(self._duals, self.body.factors, strict=True)
        taken = torch.stack([(dual @ factor[:, first:]).argmax(dim=0) for dual, factor in pairs], dim=1)
        known = set(map(tuple, taken.tolist()))
        fresh = [each for each in dict.fromkeys(map(tuple, products.tolist())) if each not in known]
        return products.new_tensor(fresh).view(-1, len(self.bases))

    def _scores(self, frozen: FrozenBody, generator: torch.Generator) -> Iterator[Tensor]:
        ansatz = self.objective.ansatz
        responses, _ = frozen.responses(1, generator)
        slopes = frozen.slopes()
        with torch.no_grad():
            hidden = [self.body.hidden(site.points.inputs, site.points.indices) for site in frozen.sites]
            coordinates = [dual @ factor for dual, factor in zip(self._duals, self.body.factors, strict=True)]
            weights = [ansatz.constrain(head, head.weights()).flatten(1) for head in ansatz.heads]

        def features_of(columns: Sequence[Tensor]) -> list[tuple[Tensor, ...]]:
            """By head, then by site."""
            by_site = (
                ansatz.features(site.points, self.body.products(own, columns, site.points.indices))
                for site, own in zip(frozen.sites, hidden, strict=True)
            )
            return list(zip(*by_site, strict=True))

        # By head: the curvature along each channel, and by site how the derivatives share it.
        typical = features_of([factor.detach()[:, :TYPICAL_FEATURES] for factor in self.body.factors])
        stiffness = list(map(_channel_stiffness, typical, responses))
        shares = [
            [(each.square() / stiff).mean(dim=2).flatten() for each in row]
            for row, stiff in zip(responses, stiffness, strict=True)
        ]
        for candidates in self.candidates.split(CANDIDATES_AT_ONCE):
            columns = self._columns(candidates)
            features = features_of(columns)
            overlap = math.prod(each[index] for each, index in zip(coordinates, candidates.T, strict=True))
            score = torch.zeros_like(columns[0][0])
            for h, head in enumerate(ansatz.heads):
                own = [each.flatten(0, 1) for each in features[h]]
                curvature = total(share @ each.square() for share, each in zip(shares[h], own, strict=True))
                pull = total(each.T @ slope.flatten(0, 1) for each, slope in zip(own, slopes[h], strict=True))
                held = (overlap @ weights[h].unflatten(0, (len(head.gates), -1))).flatten(0, 1)
                gains = (pull.square() / stiffness[h]).sum(dim=1) / (4 * curvature.clamp(min=1e-300))
                gains += (held.square() * stiffness[h]).sum(dim=1) * curvature
                score += gains.unflatten(0, (len(head.gates), -1)).sum(dim=0)
            yield score


def _channel_stiffness(features: Sequence[Tensor], responses: Sequence[Tensor]) -> Tensor:
    """The curvature of the loss along each channel of a head, for such `features` as these of its first gate."""
    sizes = (each[:, :, :TYPICAL_FEATURES].square().mean(dim=2, keepdim=True) for each in features)
    stiffness = total((size * each.square()).sum(dim=(0, 1)) for size, each in zip(sizes, responses, strict=True))
    return stiffness.clamp(min=1e-12 * float(stiffness.max()) + 1e-300)


def _principal(values: Tensor, inputs: int) -> Tensor:
    """Weights that make the columns of `values` orthonormal: 1, the encoded inputs in turn, then the neurons' own."""
    identity = torch.eye(values.shape[1], dtype=values.dtype, device=values.device)
    basis = identity[:, :0]
    for block in (identity[:, -1:], *identity[:, :inputs].split(1, dim=1), identity[:, inputs:-1]):
        size = torch.linalg.matrix_norm(values @ block, 2)
        for _ in range(2):
            block = block - basis @ ((values @ basis).T @ (values @ block))
        _, singular, vectors = torch.linalg.svd(values @ block, full_matrices=False)
        kept = singular > BRANCH_CUTOFF * size
        basis = torch.cat([basis, block @ vectors[kept].T / singular[kept]], dim=1)
    return basis


def _simplest_products(sizes: Sequence[int]) -> Tensor:
    """The index tuples (candidates, branches) of least total rank."""
    chosen = torch.zeros(1, 0, dtype=torch.long, device="cpu")
    for size in sizes:
        last = torch.arange(size, device="cpu").repeat(len(chosen))
        chosen = torch.cat([chosen.repeat_interleave(size, dim=0), last[:, None]], dim=1)
        chosen = chosen[(chosen.double() ** 1.5).sum(dim=1).argsort(stable=True)[:MOST_CANDIDATES]]
    return chosen
