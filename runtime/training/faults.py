"""Says where a loss has no value, or has blown up: in which term, in which region and at which point."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from apnn.compiler.layout import Region
from apnn.runtime.training.objective import Batch, Objective


@torch.no_grad()
def worst_residual(objective: Objective, batch: Batch) -> tuple[float, str]:
    """The size of the largest residual, which is infinite for one that is not finite, and its place in words."""
    if not all(each.isfinite().all() for each in objective.ansatz.parameters()):
        return math.inf, "the optimiser has left weights that are not finite"
    residuals = objective.equations.weighted_residuals(objective.sample(batch))
    sizes = {name: each.abs().nan_to_num(math.inf, math.inf).flatten(1).amax(dim=1) for name, each in residuals.items()}
    term = max(sizes, key=lambda name: float(sizes[name].max()))
    size, row = sizes[term].max(dim=0)
    fault = "has blown up" if size.isfinite() else "is not finite"
    return float(size), f"the term `{term}` {fault} {_place(objective, batch, term, int(row))}"


@torch.enable_grad()
def broken_gradient(objective: Objective, batch: Batch) -> str | None:
    """Where a finite loss has no finite gradient, if anywhere."""
    parameters = trainable(objective)

    def broken(loss: Tensor) -> bool:
        gradients = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
        return not all(each.isfinite().all() for each in gradients)

    terms = objective.loss_terms(batch)
    if not broken(torch.stack(list(terms.values())).sum()):
        return None
    term = next((name for name, each in terms.items() if each.requires_grad and broken(each)), next(iter(terms)))
    region = _region(objective, term)
    first, last = 0, len(batch[region.name].root_weights)
    while last - first > 1 and region.kind != "conditions":  # by halves, since a NaN cannot be masked
        middle = (first + last) // 2
        half = {**batch, region.name: batch[region.name].rows(slice(first, middle))}
        first, last = (first, middle) if broken(objective.loss_terms(half)[term]) else (middle, last)
    return f"the gradient of the term `{term}` is not finite {_place(objective, batch, term, first)}"


def trainable(objective: Objective) -> list[nn.Parameter]:
    """The weights, but for those that a user's module keeps frozen."""
    return [each for each in objective.ansatz.parameters() if each.requires_grad]


def _region(objective: Objective, term: str) -> Region:
    return next(each for each in objective.layout.regions if term in each.terms)


def _place(objective: Objective, batch: Batch, term: str, row: int) -> str:
    layout, region = objective.layout, _region(objective, term)
    at = batch[region.name].sides[0].at
    names = [*(each.name for each in layout.inputs), *(name for name in layout.random if at[name].shape[1] == 1)]
    point = ", ".join(f"{name} = {at[name][min(row, len(at[name]) - 1)].item():.4g}" for name in names)
    return f"in the region `{region.name}`" + (f", at {point}" if point else "")
