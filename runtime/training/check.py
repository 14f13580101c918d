"""What can be said of a trained network without a reference solution."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from apnn.runtime.state import Quadrature
from apnn.runtime.training.objective import FRESH_POSITION, Objective

CHECK_POINTS = 128
TEST_FUNCTIONS = 64
TEST_WAVES = 2.0  # the typical number of waves across the domain, of the test functions
LARGEST_RESIDUAL = 0.3
LARGEST_WEAK_RESIDUAL = 0.025
CONSERVED_SHARE = 1e-2  # of the untrained residual; less is too little to compare with
LARGEST_TAIL = 0.05
LARGEST_CHAOS_TAIL = 0.2
CHAOS_TAIL_FROM = 3  # a lower degree may well be all that the solution has


@dataclass(frozen=True)
class Check:
    """`figures` holds, for fresh points:

    residual: its norm, relative to that of the untrained network.
    weak_residual: the same after averaging against smooth functions, or that of its conserved moments if it is
        larger. A residual that oscillates does little harm.
    velocity_tail: the share of the solution that lies in the two highest degrees of a modal velocity basis.
    chaos_tail: the share of its spread that lies in the highest degree of a random variable.
    """

    trusted: bool
    verdict: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Residual:
    """The terms of the loss on fresh points, and sums of squares of the residual's averages against smooth functions.

    `weak` is in the norm of the loss. `conserved` is of its conserved moments, and `whole` of all its coefficients.
    """

    terms: dict[str, float]
    weak: float
    conserved: float
    whole: float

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
    averages: dict[tuple[str, str], Tensor] = {}
    for batch, share in objective.fresh_batches(FRESH_POSITION):
        region, sample = batch["interior"], objective.sample(batch)
        at = region.sides[0].at
        shares = torch.cat([at[each.name][:, 0] / (each.upper - each.lower) for each in inputs], dim=1)
        tests = torch.cos(shares @ waves.to(shares) + phases.to(shares)) * region.root_weights[:, 0] * share
        residuals = objective.equations.weighted_residuals(sample)
        for name, residual in residuals.items():
            terms[name] += share * float(residual.square().sum())
        parts = {("weak", name): residuals[name] for name in objective.layout.regions[0].terms}
        for key, part in (parts | _unweighted(objective, sample["interior"])).items():
            averages[key] = averages.get(key, 0) + tests.T @ part.flatten(1)
    sums = (
        sum(float(each.square().sum()) for (own, _), each in averages.items() if own == kind)
        for kind in ("weak", "conserved", "whole")
    )
    return Residual(dict(terms), *sums)


def _unweighted(objective: Objective, interior: Quadrature) -> dict[tuple[str, str], Tensor]:
    """The residuals that a weighted loss weighs, and their conserved moments, which a poor weight may not see."""
    equations, parts = objective.equations, {}
    raw = equations.interior(interior.states[0])
    for unknown, projection in equations.projections.items():
        residual = raw.get(f"residual_{unknown}", raw.get("residual"))
        if residual is not None and residual.shape[-1] == equations.space.size:
            parts["conserved", unknown] = interior.weigh(projection.macro(residual))
            parts["whole", unknown] = interior.weigh(residual)
    return parts


def check(objective: Objective, untrained: Residual, trained: Residual) -> Check:
    floor = objective.negligible_loss
    residual = math.sqrt(trained.loss / max(untrained.loss, floor))
    # Where boundary data alone drive the solution, the untrained network has no interior residual to compare with.
    weak = min(residual, math.sqrt(trained.weak / max(untrained.weak, floor)))
    if untrained.conserved > max(floor, CONSERVED_SHARE * untrained.whole):
        weak = max(weak, math.sqrt(trained.conserved / untrained.conserved))
    figures = {"residual": residual, "weak_residual": weak, **_tails(objective)}
    discretization = objective.layout.settings.discretization
    if not (residual <= LARGEST_RESIDUAL and weak <= LARGEST_WEAK_RESIDUAL):
        cause = (
            f"the residual is still {max(residual, weak):.2g} of the untrained network's. "
            "Train for longer (--time or --steps), and heed any warning of `apnn validate`"
        )
    elif not figures.get("velocity_tail", 0) <= LARGEST_TAIL:
        cause = (
            f"{figures['velocity_tail']:.2g} of the solution lies in the highest velocity modes, so the basis is too "
            f"coarse. Try --set discretization.degree={3 * discretization.degree // 2}"
        )
    elif not figures.get("chaos_tail", 0) <= LARGEST_CHAOS_TAIL:
        cause = (
            f"{figures['chaos_tail']:.2g} of the spread lies in the highest chaos modes, so there are too few. "
            f"Try --set uncertainty.modes={3 * discretization.random_modes // 2}"
        )
    else:
        basis = "resolves the solution" if "velocity_tail" in figures else "is a grid, whose resolution is not checked"
        return Check(True, f"The residual is small on fresh points. The velocity basis {basis}.", figures)
    return Check(False, f"Do not trust this run: {cause}.", figures)


@torch.no_grad()
def _tails(objective: Objective) -> dict[str, float]:
    layout, chaos = objective.layout, objective.random.basis
    region = objective.batch(FRESH_POSITION, CHECK_POINTS)["interior"]
    state = objective.equations.assemble(objective.ansatz(region.sides[0]))
    kinetic = dict.fromkeys(each.unknown for each in layout.variables if each.role != "field")
    values = [(state(unknown) * region.root_weights).cpu() for unknown in kinetic]  # (points, random nodes, K)
    tails = {}
    if all(axis.modal for axis in layout.settings.discretization.axes.values()):
        degrees = torch.from_numpy(objective.equations.space.indices.sum(axis=1))
        energies = [each.square().sum(dim=(0, 1)) for each in values]
        tails["velocity_tail"] = max(_share(each[degrees >= degrees.max() - 1], each) for each in energies)
    if chaos is not None and (orders := torch.from_numpy(chaos.degrees.max(axis=1))).max() >= CHAOS_TAIL_FROM:
        energies = [(torch.from_numpy(chaos.analysis.T) @ each).square().sum(dim=(0, 2)) for each in values]
        # The mean is left out, but for a trace of it that keeps a solution with no spread from failing.
        spreads = [each * torch.where(orders > 0, 1.0, 1e-8) for each in energies]
        tails["chaos_tail"] = max(_share(each[orders == orders.max()], each) for each in spreads)
    return tails


def _share(part: Tensor, whole: Tensor) -> float:
    return float((part.sum() / whole.sum().clamp(min=1e-300)).sqrt())
