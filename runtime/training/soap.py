"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner.

pytorch-optimizer's version does not bound the step after a change of basis, and diverges on the tiny, exactly
low-rank gradients of a converging residual. This one clips it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
MEMORY = 0.99
REFRESH_EVERY = 20
LONGEST_STEP = 2.0  # along any direction of the eigenbasis, in units of the learning rate


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float = 1e-2) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.sub_(_direction(parameter.grad, self.state[parameter]), alpha=group["lr"])
        return loss


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["covariances"] = [gradient.new_zeros(size, size) for size in gradient.shape]
    state["step"] += 1
    step = state["step"]
    for axis, covariance in enumerate(state["covariances"]):
        rows = gradient.movedim(axis, 0).reshape(len(covariance), -1)
        covariance.addmm_(rows, rows.T, beta=MEMORY)
    if step % REFRESH_EVERY == 0 or step in (1, 2, 4, 8):
        state["bases"] = [_eigenvectors(covariance) for covariance in state["covariances"]]
    state["mean"].lerp_(gradient, 1 - MOMENTUM)
    turned = _turn(gradient, state["bases"])
    state["square"].mul_(MEMORY).addcmul_(turned, turned, value=1 - MEMORY)
    spread = state["square"].sqrt().mul_((1 - MOMENTUM**step) / (1 - MEMORY**step) ** 0.5).add_(1e-18)
    ratio = _turn(state["mean"], state["bases"]).div_(spread).clamp_(-LONGEST_STEP, LONGEST_STEP)
    return _turn(ratio, [basis.T for basis in state["bases"]])


def _eigenvectors(covariance: Tensor) -> Tensor:
    """In the order of their eigenvalues, which is what keeps the second moments aligned with them."""
    scaled = covariance.double().nan_to_num(0.0, 0.0, 0.0)
    vectors: Tensor = torch.linalg.eigh(scaled / scaled.trace().clamp(min=1e-300)).eigenvectors
    return vectors.to(covariance.dtype).contiguous()  # as from a checkpoint, since the layout affects rounding


def _turn(values: Tensor, bases: Sequence[Tensor]) -> Tensor:
    for basis in bases:
        values = values.movedim(0, -1) @ basis
    return values
