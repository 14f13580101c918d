"""A quadrature on an interval that finds the singularities, kinks and jumps of its integrand."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import roots_jacobi, roots_legendre

from apnn.runtime.velocity.axes import Array

PANEL_NODES = 16
MAX_PANELS = 160
TOLERANCE = 1e-11
SMALLEST = 1e-6  # where a rule starts: a kernel may be singular at zero speed or angle, though its integrand vanishes


def adapted_rule(probe: Callable[[Array], Array], end: float, panels: int) -> tuple[Array, Array]:
    """Nodes and weights on (0, `end`): Gauss panels, halved until they integrate `probe`, (N,) → (K, N)."""
    points, gauss_weights, error_weights = _panel_rule()
    edges = np.linspace(SMALLEST, end, panels + 1)
    starts, widths = edges[:-1], np.diff(edges)
    while True:
        nodes = starts[:, None] + widths[:, None] * points
        values = probe(nodes.ravel()).reshape(-1, *nodes.shape) * widths[:, None]
        integrals = np.sum(values[..., :PANEL_NODES] @ gauss_weights, axis=1, keepdims=True)
        rough = np.any(np.abs(values @ error_weights) > TOLERANCE * integrals, axis=0)
        if not rough.any() or len(starts) + rough.sum() > panels + MAX_PANELS:
            return nodes[:, :PANEL_NODES].ravel(), np.outer(widths, gauss_weights).ravel()
        widths = np.where(rough, widths / 2, widths)
        starts, widths = np.append(starts, (starts + widths)[rough]), np.append(widths, widths[rough])


@cache
def _panel_rule() -> tuple[Array, Array, Array]:
    """On [0, 1]: Gauss' nodes then Lobatto's, Gauss' weights, and the weights of the two rules' difference.

    Lobatto's rule has nodes at the ends and the middle, so no jump can hide where Gauss' has none.
    """
    gauss, gauss_weights = roots_legendre(PANEL_NODES)
    inner, inner_weights = roots_jacobi(PANEL_NODES - 1, 1, 1)
    end_weight = 2 / (PANEL_NODES * (PANEL_NODES + 1))
    points = np.concatenate([gauss, inner, [-1, 1]])
    error_weights = np.concatenate([-gauss_weights, inner_weights / (1 - inner**2), [end_weight, end_weight]])
    return (points + 1) / 2, gauss_weights / 2, error_weights / 2
