"""Values that carry their derivatives forward, so that a loss needs one backward pass and no nested autograd."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import TypeAlias

import torch
from torch import Tensor

from apnn.runtime.state import Coordinates, Formula, derivative

Index: TypeAlias = tuple[str, ...]  # the coordinates of a derivative, sorted; () is the value
Jet: TypeAlias = dict[Index, Tensor]  # a derivative that is missing is zero


def closure(derivatives: Iterable[Index]) -> tuple[Index, ...]:
    """`derivatives` with all the lower ones that the chain rule needs, the value first."""
    found = {part for index in derivatives for part, _ in _splits(index)}
    return tuple(sorted(found | {()}, key=lambda index: (len(index), index)))


@cache
def _splits(index: Index) -> tuple[tuple[Index, Index], ...]:
    """Every way to share the derivatives of `index` between two factors."""
    positions = range(len(index))
    return tuple(
        (tuple(index[i] for i in chosen), tuple(index[i] for i in positions if i not in chosen))
        for count in range(len(index) + 1)
        for chosen in combinations(positions, count)
    )


@cache
def _partitions(index: Index) -> tuple[tuple[Index, ...], ...]:
    """Every way to group the derivatives of `index`, as in Faà di Bruno's formula."""
    if not index:
        return ((),)
    return tuple(((index[0], *near), *rest) for near, far in _splits(index[1:]) for rest in _partitions(far))


def _collect(indices: Sequence[Index], terms: Callable[[Index], Iterator[Tensor]]) -> Jet:
    found = {index: list(terms(index)) for index in indices}
    return {index: sum(parts[1:], parts[0]) for index, parts in found.items() if parts}


def product(left: Jet, right: Jet, indices: Sequence[Index]) -> Jet:
    return _collect(indices, lambda index: (left[a] * right[b] for a, b in _splits(index) if a in left and b in right))


def _compose(inner: Jet, slopes: Sequence[Tensor], indices: Sequence[Index]) -> Jet:
    """A function of `inner`, given its derivatives `slopes` at the value of `inner`, from order zero up."""

    def terms(index: Index) -> Iterator[Tensor]:
        for groups in _partitions(index):
            if all(group in inner for group in groups):
                term = slopes[len(groups)]
                for group in groups:
                    term = term * inner[group]
                yield term

    return _collect(indices, terms)


def exp(jet: Jet, indices: Sequence[Index]) -> Jet:
    return _compose(jet, [torch.exp(jet[()])] * (len(indices[-1]) + 1), indices)


def tanh(jet: Jet, indices: Sequence[Index]) -> Jet:
    slopes = [torch.tanh(jet[()])]
    for order in range(len(indices[-1])):  # Leibniz' rule on y′ = 1 − y²
        square = _collect([("",) * order], lambda i: (slopes[len(a)] * slopes[len(b)] for a, b in _splits(i)))
        slopes.append(int(order == 0) - square[("",) * order])
    return _compose(jet, slopes, indices)


def affine(jet: Jet, weight: Tensor) -> Jet:
    """A layer whose `weight` (inputs + 1, outputs) has the bias as its last row."""
    matrix, bias = weight.split([len(weight) - 1, 1])
    result = dict(zip(jet, (torch.stack(list(jet.values())) @ matrix).unbind(), strict=True))
    return result | {(): result[()] + bias}


def stacked(jet: Jet, indices: Sequence[Index]) -> Tensor:
    """(derivatives, …)."""
    return torch.stack([jet[index] if index in jet else torch.zeros_like(jet[()]) for index in indices])


def joined(parts: Sequence[Jet], counts: Sequence[int]) -> Jet:
    """The jets at several sets of points, each of `counts` rows or of one for all, as one."""

    def rows(jet: Jet, index: Index, count: int) -> Tensor:
        values = jet[index] if index in jet else torch.zeros_like(jet[()])
        return values if len(values) == count else values.expand(count, -1, -1)

    indices = dict.fromkeys(index for jet in parts for index in jet)
    return {i: torch.cat([rows(jet, i, count) for jet, count in zip(parts, counts, strict=True)]) for i in indices}


def of_formula(formula: Formula, at: Coordinates, indices: Sequence[Index]) -> dict[str, Jet]:
    """The jets of fixed functions. The derivatives that vanish at every point are left out."""
    jets: dict[str, Jet] = {}
    for index in indices:
        for name, values in derivative(formula, at, index).items():
            if not index or values.is_meta or bool(values.any()):
                jets.setdefault(name, {})[index] = values
        if not jets:  # there are no functions, and forward mode refuses to differentiate none
            break
    return jets
