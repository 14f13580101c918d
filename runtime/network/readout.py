"""A finished network at many points. It gives what `Ansatz.forward` does, with less work.

The weights no longer change, so they are constrained once; a head is applied only if one of its variables is asked
for; gates multiply a head's few channels and not its many features; and what features share is computed once.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from apnn.runtime.moments import as_moments
from apnn.runtime.network import jets
from apnn.runtime.network.ansatz import Ansatz, Head, Points
from apnn.runtime.network.bodies import Separable
from apnn.runtime.network.jets import Index, Jet
from apnn.runtime.state import State

BLOCK_NUMBERS = 2**16  # features × points; more would leave the processor's cache


class Readout:
    """The variables named in `moments` come as `Moments` with those matrices, and their heads shrink to fit."""

    def __init__(self, ansatz: Ansatz, moments: Mapping[str, Sequence[Tensor]]) -> None:
        self.ansatz, self.moments = ansatz, moments
        body = ansatz.body
        self.product = _tree(list(body.factors)) if isinstance(body, Separable) else None
        self.weights = [self._folded(head) for head in ansatz.heads]
        self.owners = {each.name: index for index, head in enumerate(ansatz.heads) for each in head.variables}

    def _folded(self, head: Head) -> Tensor:
        """(distinct features, gates, modes, channels)."""
        constrained = self._narrowed(head.variables[0].name, self.ansatz.constrain(head, head.weights()))
        weights = torch.unflatten(constrained, 0, (len(head.gates), -1)).transpose(0, 1)
        if self.product is None:
            return weights.contiguous()
        return weights.new_zeros(self.product.size, *weights.shape[1:]).index_add(0, self.product.rows, weights)

    def _narrowed(self, name: str, coefficients: Tensor) -> Tensor:
        return coefficients @ torch.cat([*self.moments[name]], dim=1) if name in self.moments else coefficients

    def __call__(self, points: Points) -> State:
        body, indices = self.ansatz.body, points.indices

        @cache
        def parts() -> list[Jet]:
            if self.product is None:
                return [_transposed(body(points.inputs, indices))]
            assert isinstance(body, Separable)
            return self.product.parts([_transposed(each) for each in body.hidden(points.inputs, indices)], indices)

        @cache
        def of_head(index: int) -> State:
            outputs = [each.new_zeros(len(indices), 1, 1, each.shape[-1]) for each in self.weights]
            outputs[index] = self._output(index, parts(), points)
            start = {
                name: {along: self._narrowed(name, values) for along, values in jet.items()}
                for name, jet in points.start.items()
                if self.owners[name] == index
            }
            return self.ansatz.state(replace(points, start=start), outputs)

        return as_moments(State(points.at, lambda key: of_head(self.owners[key[0]])(*key)), self.moments)

    def _output(self, index: int, parts: Sequence[Jet], points: Points) -> Tensor:
        """What a head adds to its variables, (derivatives, points, random nodes, channels)."""
        weights, indices = self.weights[index], points.indices
        sums: Jet = {}
        for block, features in self._blocks(parts, indices):
            matrix = weights[block].flatten(1).T
            for along, values in features.items():
                sums[along] = sums[along].addmm_(matrix, values) if along in sums else matrix @ values
        total: Tensor | int = 0
        for position, gate in enumerate(self.ansatz.heads[index].gates):
            jet = {along: values.T.unflatten(1, weights.shape[1:])[:, position] for along, values in sums.items()}
            jet = jet if gate == "open" else jets.product(points.gates[gate], jet, indices)
            total = total + jets.stacked(jet, indices)
        assert isinstance(total, Tensor)
        return total if points.chaos is None else points.chaos @ total

    def _blocks(self, parts: Sequence[Jet], indices: Sequence[Index]) -> Iterator[tuple[slice, Jet]]:
        if not isinstance(self.product, _Pair):
            yield slice(None), parts[0]
            return
        step = max(32, BLOCK_NUMBERS // parts[0][()].shape[1])
        for start in range(0, self.product.size, step):
            block = slice(start, start + step)
            yield block, self.product.join(parts, indices, block)


@dataclass(frozen=True)
class _Factor:
    """The distinct factors of one branch. Growth combines a few functions of each branch into many features.

    `rows` (features,) says which is each feature's. Values are held as (distinct, points), so a row is one stretch.
    """

    branch: int
    weight: Tensor  # (distinct, hidden + 1)
    rows: Tensor

    @property
    def size(self) -> int:
        return len(self.weight)

    def parts(self, hidden: Sequence[Jet], indices: Sequence[Index]) -> list[Jet]:
        return [self.values(hidden, indices)]

    def values(self, hidden: Sequence[Jet], indices: Sequence[Index]) -> Jet:
        jet = {along: self.weight[:, :-1] @ values for along, values in hidden[self.branch].items()}
        return jet | {(): jet[()] + self.weight[:, -1:]}


@dataclass(frozen=True)
class _Pair:
    """The distinct products over two groups of branches. `pairs` (2, distinct) are their rows in the two `halves`."""

    halves: tuple[_Factor | _Pair, _Factor | _Pair]
    pairs: Tensor
    rows: Tensor

    @property
    def size(self) -> int:
        return self.pairs.shape[1]

    def parts(self, hidden: Sequence[Jet], indices: Sequence[Index]) -> list[Jet]:
        return [half.values(hidden, indices) for half in self.halves]

    def join(self, parts: Sequence[Jet], indices: Sequence[Index], block: slice = slice(None)) -> Jet:
        left, right = (
            {along: values.index_select(0, rows[block]) for along, values in jet.items()}
            for jet, rows in zip(parts, self.pairs, strict=True)
        )
        alike = left[()].shape == right[()].shape  # a coordinate that all points share has one column
        if len(indices) == 1 and alike and not (left[()].requires_grad or right[()].requires_grad):
            return {(): left[()].mul_(right[()])}  # in place, it stays in the cache
        return jets.product(left, right, indices)

    def values(self, hidden: Sequence[Jet], indices: Sequence[Index]) -> Jet:
        return self.join(self.parts(hidden, indices), indices)


def _tree(factors: Sequence[Tensor], first: int = 0) -> _Factor | _Pair:
    if len(factors) == 1:
        return _Factor(first, *factors[0].T.unique(dim=0, return_inverse=True))
    middle = len(factors) // 2
    left, right = _tree(factors[:middle], first), _tree(factors[middle:], first + middle)
    return _Pair((left, right), *torch.stack([left.rows, right.rows]).unique(dim=1, return_inverse=True))


def _transposed(jet: Jet) -> Jet:
    """(points, 1, n) → (n, points)."""
    return {along: values[:, 0].T for along, values in jet.items()}
