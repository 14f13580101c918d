"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner.

pytorch-optimizer's version does not bound the step after a change of basis, and diverges on the tiny, exactly
low-rank gradients of a converging residual. This one clips it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
MEMORY = 0.99
REFRESH_EVERY = 20
LONGEST_STEP = 2.0  # along any direction of the eigenbasis, in units of the learning rate
LARGEST_ON_HOST = 256  # a GPU takes many launches and a wait to diagonalise a matrix, however small


class Soap(torch.optim.Optimizer):
    """Weights of one shape take their steps as one stack, whose state is kept under the first of them."""

    def __init__(self, parameters: Iterable[Tensor], lr: float = 1e-2) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            stacks = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    stacks[weight.shape].append(weight)
            for weights in stacks.values():
                directions = _directions(torch.stack([each.grad for each in weights]), self.state[weights[0]])
                torch._foreach_sub_(weights, directions.unbind(), alpha=group["lr"])
        return loss


def _directions(gradients: Tensor, state: dict[str, Any]) -> Tensor:
    """`gradients` are (weights, …). Each further axis has covariances and bases, (weights, size, size)."""
    count, *sizes = gradients.shape
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradients), square=torch.zeros_like(gradients))
        state["covariances"] = [gradients.new_zeros(count, size, size) for size in sizes]
    state["step"] += 1
    step = state["step"]
    for axis, covariances in enumerate(state["covariances"], start=1):
        rows = gradients.movedim(axis, 1).reshape(*covariances.shape[:2], -1)
        covariances.baddbmm_(rows, rows.mT, beta=MEMORY)
    if step % REFRESH_EVERY == 0 or step in (1, 2, 4, 8):
        state["bases"] = [_eigenvectors(covariances) for covariances in state["covariances"]]
    state["mean"].lerp_(gradients, 1 - MOMENTUM)
    turned = _turn(gradients, state["bases"])
    state["square"].mul_(MEMORY).addcmul_(turned, turned, value=1 - MEMORY)
    spread = state["square"].sqrt().mul_((1 - MOMENTUM**step) / (1 - MEMORY**step) ** 0.5).add_(1e-18)
    ratio = _turn(state["mean"], state["bases"]).div(spread).clamp_(-LONGEST_STEP, LONGEST_STEP)
    return _turn(ratio, [bases.mT for bases in state["bases"]])


def _eigenvectors(covariances: Tensor) -> Tensor:
    """In the order of their eigenvalues, which is what keeps the second moments aligned with them."""
    place = "cpu" if covariances.shape[-1] <= LARGEST_ON_HOST else covariances.device
    matrices = covariances.to(place).double().nan_to_num(0.0, 0.0, 0.0)
    vectors = [torch.linalg.eigh(each / each.trace().clamp(min=1e-300)).eigenvectors for each in matrices]
    return torch.stack(vectors).to(covariances).contiguous()  # as from a checkpoint, since the layout affects rounding


def _turn(values: Tensor, bases: Sequence[Tensor]) -> Tensor:
    """Each product moves the axis that it has turned to the end, so after all of them the order is back."""
    turned = values
    for each in bases:
        turned = torch.bmm(turned.view(*each.shape[:2], -1).mT, each)
    return turned.view_as(values)
