"""How a solver holds the dependence on the random variables: as chaos coefficients, or not at all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from apnn.compiler.layout import Layout
from apnn.runtime.chaos import Array, ChaosBasis


class RandomSpace:
    """`modes` polynomials and `size` Gauss nodes. Both are 1 if nothing is random or the variables are sampled.

    Residuals are evaluated at the `nodes`, each (1, Z, 1), where `synthesis` (1, Z, M) holds the polynomials.
    `weighing` (M, Z) projects them back onto the polynomials, each times (degree + 1)^q: the Galerkin system.
    """

    def __init__(self, layout: Layout) -> None:
        uncertainty, discretization = layout.uncertainty, layout.settings.discretization
        self.names = layout.random
        self.basis: ChaosBasis | None = None
        self.nodes: dict[str, Tensor] = {}
        self.synthesis: Tensor | None = None
        self.weighing: Tensor | None = None
        self.modes = self.size = 1
        if uncertainty is None or uncertainty.method == "sampling":
            return
        tensor = uncertainty.method == "collocation"
        basis = ChaosBasis(uncertainty.variables, discretization.random_modes, discretization.random_nodes, tensor)
        self.basis = basis
        self.modes, self.size = basis.synthesis.shape
        self.nodes = random_nodes(self.names, basis.nodes.T)
        self.synthesis = torch.from_numpy(basis.synthesis.T.copy())[None]
        emphasis = (basis.degrees.sum(axis=1) + 1.0) ** layout.mode_exponent
        self.weighing = torch.from_numpy(emphasis[:, None] * basis.analysis.T)

    def polynomials(self, at: Mapping[str, Tensor]) -> Tensor | None:
        """The polynomials at given values of the variables, which broadcast to (points, Z, 1): (points, Z, M)."""
        if self.basis is None:
            return None
        z = torch.cat(torch.broadcast_tensors(*(at[name] for name in self.names)), dim=-1)
        values = self.basis.values(np.asarray(z.detach().cpu()).reshape(-1, len(self.names)))
        return torch.from_numpy(values).reshape(*z.shape[:2], -1).to(z)


def random_nodes(names: Sequence[str], values: Array) -> dict[str, Tensor]:
    """Values (d, Z) of the random variables as coordinates that all points share, each (1, Z, 1)."""
    return {name: torch.from_numpy(z.copy())[None, :, None] for name, z in zip(names, values, strict=True)}


def statistics(values: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """By the suffix of its column, each statistic (…, C) of `values` (…, Z, C) under a rule with `weights` (Z,)."""
    mean = weights @ values
    # A rule may have negative weights.
    return {"_mean": mean, "_std": (weights @ (values - mean[..., None, :]).square()).clamp(min=0).sqrt()}
