"""Coordinates by name, as the axes of a grid and as arrays that broadcast against each other."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[np.float64]

SLAB_POINTS = 2**20


def mesh(axes: Mapping[str, Array]) -> dict[str, Array]:
    """Views of the axes that broadcast against each other."""
    return dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))


def slabs(axes: Mapping[str, Array]) -> Iterator[tuple[tuple[slice, ...], dict[str, Array]]]:
    """Cuts a grid into smaller ones, and gives the place and the `mesh` of each.

    They follow each other when the last axis varies fastest.
    """
    for place in _places([len(values) for values in axes.values()]):
        yield place, mesh({name: axes[name][part] for name, part in zip(axes, place, strict=True)})


def _places(sizes: list[int]) -> Iterator[tuple[slice, ...]]:
    if not sizes:
        yield ()
        return
    first, *others = sizes
    step = max(1, SLAB_POINTS // math.prod(others))
    for start in range(0, first, step):
        for rest in _places(others):
            yield slice(start, start + step), *rest


def common_shape(tensors: Mapping[str, Tensor]) -> torch.Size:
    return torch.Size(np.broadcast_shapes(*(values.shape for values in tensors.values())))


def flattened(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    shape = common_shape(tensors)
    return {name: values.expand(shape).reshape(-1) for name, values in tensors.items()}
