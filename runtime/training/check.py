"""What can be said of a trained network without a reference solution."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from apnn.runtime.training.objective import FRESH_POSITION, Objective

CHECK_POINTS = 128
TEST_FUNCTIONS = 64
TEST_WAVES = 2.0  # the typical number of waves across the domain, of the test functions
LARGEST_RESIDUAL = 0.3
LARGEST_WEAK_RESIDUAL = 0.05
LARGEST_TAIL = 0.05


@dataclass(frozen=True)
class Check:
    """`figures` holds, for fresh points:

    residual: its norm, relative to that of the untrained network.
    weak_residual: the same after averaging against smooth functions. A residual that oscillates does little harm.
    velocity_tail: the share of the solution that lies in the two highest degrees of the velocity basis.
    """

    trusted: bool
    verdict: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Residual:
    """The terms of the loss on fresh points, and the sum of the squares of the residuals' smooth averages."""

    terms: dict[str, float]
    weak: float

    @property
    def loss(self) -> float:
        return sum(self.terms.values())


@torch.no_grad()
def measure(objective: Objective) -> Residual:
    generator = torch.Generator().manual_seed(0)
    inputs = [each for each in objective.layout.inputs if each.role != "parameter"]
    waves = 2 * math.pi * TEST_WAVES * torch.randn(len(inputs), TEST_FUNCTIONS, generator=generator, device="cpu")
    phases = 2 * math.pi * torch.rand(TEST_FUNCTIONS, generator=generator, device="cpu")
    terms: dict[str, float] = defaultdict(float)
    averages: dict[str, Tensor] = {}
    for batch, share in objective.fresh_batches(FRESH_POSITION):
        region = batch["interior"]
        at = region.sides[0].at
        shares = torch.cat([at[each.name][:, 0] / (each.upper - each.lower) for each in inputs], dim=1)
        tests = torch.cos(shares @ waves.to(shares) + phases.to(shares)) * region.root_weights[:, 0] * share
        for name, residual in objective.equations.weighted_residuals(objective.sample(batch)).items():
            terms[name] += share * float(residual.square().sum())
            if name in objective.layout.regions[0].terms:
                averages[name] = averages.get(name, 0) + tests.T @ residual.flatten(1)
    return Residual(dict(terms), sum(float(each.square().sum()) for each in averages.values()))


def check(objective: Objective, untrained: Residual, trained: Residual) -> Check:
    floor = objective.negligible_loss
    residual = math.sqrt(trained.loss / max(untrained.loss, floor))
    # Where boundary data alone drive the solution, the untrained network has no interior residual to compare with.
    weak = min(residual, math.sqrt(trained.weak / max(untrained.weak, floor)))
    tail = _velocity_tail(objective)
    figures = {"residual": residual, "weak_residual": weak, "velocity_tail": tail}
    if not (residual <= LARGEST_RESIDUAL and weak <= LARGEST_WEAK_RESIDUAL):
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
