"""The two counter-examples to the plain loss: exact solutions of a perturbed problem, under the unperturbed loss."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from coefficients import coefficients
from harness import Row
from numpy.polynomial import legendre

import apnn
from apnn.runtime.state import Quadrature, State

SPEC = Path(__file__).with_name("bgk_bumps.yaml")
PLACES = ("in_data", "as_source")
MARGIN = 8.0  # thermal speeds beyond the bumps
SPACING = 0.8
TIME_NODES = 8
TOLERANCE = 1e-7


def loss_settings(alpha: float, beta: float) -> dict[str, str]:
    """The loss with the weight 1 + α|v|^β. With α = 0 it is the plain one."""
    return {"loss.type": "weighted_l2", "loss.weight": f"1 + {alpha}*norm(v)^{beta}"} if alpha else {"loss.type": "l2"}


def counter_example(scratch: Path, place: str, eps: float, alpha: float, betas: list[float]) -> Row:
    """The plain loss, the weighted one for each β, and the errors of the moments at the end."""
    reach = eps**-0.5 + MARGIN
    # Up to degree 2 the transverse functions hold the bumps, and keep the equations of the moments exact.
    transverse = {"basis": "hermite", "size": 3, "center": 0, "temperature": 1}
    along = {"basis": "uniform", "size": 2 * math.ceil(reach / SPACING), "range": [-reach, reach]}
    settings = {"eps": eps, "discretization.axes": {"vx": along, "vy": transverse, "vz": transverse}}
    perturbed = apnn.reference(SPEC, set=settings | {place: 1}, tolerance=TOLERANCE)
    nodes, weights = (torch.from_numpy(each).reshape(-1, 1, 1) for each in legendre.leggauss(TIME_NODES))
    sample = {
        "interior": _quadrature(perturbed, (nodes + 1) / 2, weights / 2),
        "initial": _quadrature(perturbed, nodes.new_zeros(1, 1, 1), nodes.new_ones(1, 1, 1)),
    }
    unperturbed = {"network.ansatz": "unsplit", "discretization": perturbed.record.settings["discretization"]}

    def loss(kind: Mapping[str, Any]) -> float:
        return apnn.compile(SPEC, set={**unperturbed, **kind}).equations().loss(sample).item()

    return {
        "plain": loss(loss_settings(0, 0)),
        "weighted": [loss(loss_settings(alpha, beta)) for beta in betas],
        "errors": {name: abs(float(value) - 1) for name, value in perturbed.evaluate(t=1.0).items()},
        "trusted": perturbed.record.trusted,
    }


def _quadrature(solution: apnn.Solution, times: torch.Tensor, weights: torch.Tensor) -> Quadrature:
    value, rate = coefficients(solution, {"t": times}, "f", "dt(f)")
    return Quadrature((State({"t": times}, {("f",): value, ("f", "t"): rate}),), weights.sqrt())
