"""What can be said of a trained network without a reference solution."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

from apnn.runtime.training.objective import FRESH_POSITION, Objective

CHECK_POINTS = 256
LARGEST_RESIDUAL = 0.05
LARGEST_TAIL = 0.05


@dataclass(frozen=True)
class Check:
    """`figures`: the `residual` on fresh points relative to that of the untrained network, and the share of the
    solution that lies in the two highest degrees of the velocity basis, `velocity_tail`."""

    trusted: bool
    verdict: str
    figures: dict[str, float]


def check(objective: Objective, untrained_loss: float, loss: float) -> Check:
    residual = math.sqrt(loss / max(untrained_loss, objective.negligible_loss))
    tail = _velocity_tail(objective)
    figures = {"residual": residual, "velocity_tail": tail}
    if not residual <= LARGEST_RESIDUAL:
        cause = f"the residual is still {residual:.2g} of the untrained network's. Train for longer (--time or --steps)"
    elif not tail <= LARGEST_TAIL:
        degree = objective.layout.settings.discretization.degree
        cause = (
            f"{tail:.2g} of the solution lies in the highest velocity modes, so the basis is too coarse. "
            f"Try --set discretization.degree={3 * degree // 2}"
        )
    else:
        return Check(
            True, "The residual is small on fresh points, and the velocity basis resolves the solution.", figures
        )
    return Check(False, f"Do not trust this run: {cause}.", figures)


@torch.no_grad()
def _velocity_tail(objective: Objective) -> float:
    layout, space = objective.layout, objective.equations.space
    discretization = layout.settings.discretization
    modal = [axis.modal for axis in discretization.axes.values()]
    highest = torch.from_numpy(space.indices[:, modal].sum(axis=1) >= discretization.degree - 1)
    if not all(modal):
        return 0.0
    region = objective.batch(FRESH_POSITION, CHECK_POINTS)["interior"]
    state = objective.equations.assemble(objective.ansatz(region.sides[0]))
    shares = [0.0]
    for unknown in {each.unknown for each in layout.variables if each.role != "field"}:
        energies = (state(unknown) * region.root_weights).square().sum(dim=(0, 1)).cpu()
        shares.append(float((energies[highest].sum() / energies.sum().clamp(min=1e-300)).sqrt()))
    return max(shares)
