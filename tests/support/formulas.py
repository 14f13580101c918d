"""Points, functions and weights to try compiled code on."""

import math

import torch
from problems import built

from apnn.runtime.training.objective import Objective


def points(count=5, **ranges):
    """Random coordinates (count, 1, 1); by default t and x in [0, 1]."""
    generator = torch.Generator().manual_seed(count)
    return {
        name: lower + (upper - lower) * torch.rand(count, 1, 1, dtype=torch.float64, generator=generator)
        for name, (lower, upper) in (ranges or {"t": (0, 1), "x": (0, 1)}).items()
    }


def normal(v, mean=0.0, variance=1.0):
    return torch.exp(-((v - mean) ** 2) / (2 * variance)) / (2 * math.pi * variance) ** 0.5


def slope(values, along):
    """The derivative by autograd of pointwise `values` (points, …, channels) along a coordinate (points, 1, 1)."""
    if not values.requires_grad:
        return torch.zeros_like(values)
    # The gradient is linear in the cotangent, and its own gradient by the cotangent is the forward derivative.
    cotangent = torch.zeros_like(values, requires_grad=True)
    (gradient,) = torch.autograd.grad(values, along, cotangent, create_graph=True, materialize_grads=True)
    return torch.autograd.grad(gradient.sum(), cotangent, create_graph=True, materialize_grads=True)[0]


def size(values):
    return float(torch.as_tensor(values).detach().abs().max())


def distance(values, truth):
    """The largest difference, relative to the size of the truth."""
    return size(values - truth) / size(truth)


def random_objective(spec, spread=0.05):
    """The objective of a spec, with every weight of the network moved at random."""
    compiled, equations = built(spec)
    objective = Objective(compiled.layout, equations)
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for weight in objective.ansatz.parameters():
            weight += spread * torch.randn(weight.shape, dtype=weight.dtype, generator=generator)
    return objective
