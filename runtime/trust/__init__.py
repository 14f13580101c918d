"""How far a trained network can be trusted, judged without a reference solution. docs/trust.md has the method.

plan            how much work to do, on fresh `points` and in which of the `bases`
interior        the error that the residual causes: the `error_equations`, made `linear`, solved on `modes`
boundary        the error that a mismatch of boundary data, initial data or conditions causes
estimate        what each such `change` does to the outputs, as `errors`
verdict         judges those, and the `figures` that the solution itself shows

`weights` are the state dictionary of an `Ansatz`. They and the `equations` are in float64 on the CPU.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.equations import CompiledEquations
from apnn.runtime.network.trained import TrainedNetwork
from apnn.runtime.trust.bases import channel_count, rebased, resized
from apnn.runtime.trust.change import CAUSES
from apnn.runtime.trust.errors import Estimate
from apnn.runtime.trust.estimate import Estimator
from apnn.runtime.trust.figures import solution_figures
from apnn.runtime.trust.plan import MOST_CHANNELS, Plan, expected_seconds, planned
from apnn.runtime.trust.verdict import LARGEST_ERROR, LONGER, RAISED, UNDEFINED, Check, judge

__all__ = ["LONGER", "Check", "Refined", "check", "expected_seconds", "refined"]

WORTH_RAISING = LARGEST_ERROR / 4
NOISE = 0.1  # of the error of training


@dataclass(frozen=True)
class Refined:
    """The same solution in a finer velocity basis. Only the discretization of its `layout` has changed."""

    layout: Layout
    weights: Mapping[str, Tensor]


def check(layout: Layout, equations: CompiledEquations, weights: Mapping[str, Tensor], *, pinned: bool) -> Check:
    """`pinned` says that the user has set the velocity resolution."""
    with torch.no_grad(), torch.device("cpu"):
        network = TrainedNetwork(layout, equations, weights)
        if (estimate := _estimate(network, planned(layout))) is None:
            return Check(UNDEFINED, {})
        return judge(layout, estimate, solution_figures(network), pinned)


def refined(
    layout: Layout, equations: CompiledEquations, weights: Mapping[str, Tensor], negligible: float, room: float
) -> Refined | None:
    """The network in a finer basis, if its own causes an error that training would not mend.

    An error that threatens the verdict is always mended. A smaller one is if it is the largest and not `negligible`,
    and then the basis grows by no more than the factor `room`.
    """
    plan = planned(layout, effort=0.25)
    if not plan.finer:
        return None
    with torch.no_grad(), torch.device("cpu"):
        network = TrainedNetwork(layout, equations, weights)
        if (estimate := _estimate(network, plan)) is None:
            return None
        own, velocity = layout.settings.discretization, estimate.worst("velocity")
        # The noise of a half-trained network reaches the finest functions too, and passes for part of their error.
        if velocity > max(WORTH_RAISING, estimate.worst("training") * NOISE):
            most: float = MOST_CHANNELS
        elif velocity > negligible and max(CAUSES, key=estimate.worst) == "velocity":
            most = min(MOST_CHANNELS, room * channel_count(layout, own))
        else:
            return None
        if (basis := resized(layout, RAISED, most)).size <= own.size:
            return None
        finer = rebased(network, basis)
        return Refined(finer.ansatz.layout, finer.tensors())


def _estimate(network: TrainedNetwork, plan: Plan) -> Estimate | None:
    """There is none where the solution or its equations have no finite value."""
    try:
        return Estimator(network, plan).estimate()
    except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
        return None
