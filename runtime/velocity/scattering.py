"""What a collision kernel does to the relative velocity: the only integrals that depend on the kernel.

The quadrature adapts to the kernel, so that fractional powers, kinks and cut-offs need not be declared.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import eval_legendre, roots_jacobi, roots_legendre

from apnn.compiler.errors import InputError
from apnn.runtime.velocity.burnett import Array, radial_functions

Kernel = Callable[[Array, Array], ArrayLike]
"""B(relative_speed, cos_theta). It broadcasts, and may return a scalar."""

PANEL_NODES = 16
MAX_PANELS = 160
TOLERANCE = 1e-11
# Kernels may be singular at zero speed or angle. The integrands vanish there, so the rules start just beyond.
SMALLEST = 1e-6
PROBE_SPEEDS = (0.5, 1.5, 3.0, 6.0)


def scattering_matrices(kernel: Kernel, degree: int) -> dict[int, Array]:
    """For each even λ from 2 to `degree`, the matrix (ν, ν) of s_λ in the radial functions of g = (v − v*)/√2.

    s_λ(|g|) = ∫ B (1 − P_λ(cos θ)) dσ is the rate at which collisions damp a harmonic of degree λ in g.
    """
    if degree < 2:
        return {}
    harmonics = np.arange(2, degree + 1, 2)

    def angle_probe(angle: Array) -> Array:
        return np.asarray(np.abs(_folded_kernel(kernel, np.array(PROBE_SPEEDS), angle)) * np.sin(angle) ** 3)

    angles, angle_weights = adapted_rule(angle_probe, np.pi / 2, panels=degree // 6 + 2)
    damping = 2 * np.pi * angle_weights * np.sin(angles) * (1 - eval_legendre(harmonics[:, None], np.cos(angles)))

    def speed_probe(speed: Array) -> Array:
        density = np.sum((speed * radial_functions(2, degree, speed)) ** 2, axis=0)
        return np.asarray(damping[:1] @ np.abs(_folded_kernel(kernel, speed, angles)).T * density)

    # The last radial function turns at 2√(degree/2 + 3/4), and falls off like a Gaussian from there.
    reach = np.sqrt(2 * degree + 3) + 7
    speeds, speed_weights = adapted_rule(speed_probe, reach, panels=degree // 3 + 8)
    rates = damping @ _folded_kernel(kernel, speeds, angles).T
    matrices = {}
    for harmonic, rate in zip(range(2, degree + 1, 2), rates, strict=True):
        radial = speeds * radial_functions(harmonic, degree, speeds)
        matrices[harmonic] = radial * (speed_weights * rate) @ radial.T
    return matrices


def collision_frequency(kernel: Kernel, speeds: Array) -> Array:
    """ν = ∫∫ B 𝓜* dv* dσ, of particles with these positive `speeds` (N,)."""
    angles, angle_weights = adapted_rule(
        lambda angle: np.abs(_folded_kernel(kernel, np.array(PROBE_SPEEDS), angle)) * np.sin(angle), np.pi / 2, panels=2
    )

    def rate(relative: Array) -> Array:
        """∫ B dσ times the relative speed, (1, n)."""
        folded = _folded_kernel(kernel, relative / np.sqrt(2), angles)
        return np.asarray(relative * (folded @ (2 * np.pi * angle_weights * np.sin(angles))))[None]

    relative, weights = adapted_rule(rate, float(speeds.max()) + 8, panels=12)
    distinct, copies = np.unique(speeds, return_inverse=True)
    own = distinct[:, None]
    # The Maxwellian, integrated over the sphere of partners at one relative speed.
    partners = -np.exp(-((relative - own) ** 2) / 2) * np.expm1(-2 * relative * own) / (np.sqrt(2 * np.pi) * own)
    return np.asarray(partners @ (weights * rate(relative)[0]))[copies]


def _folded_kernel(kernel: Kernel, speeds: Array, angles: Array) -> Array:
    """B at θ plus B at π − θ, (speeds, angles): the two differ by swapping the particles. `speeds` are |g|."""
    relative_speed, cos_theta = np.sqrt(2) * speeds[:, None], np.cos(angles)[None, :]
    with np.errstate(all="ignore"):
        values = np.add(kernel(relative_speed, cos_theta), kernel(relative_speed, -cos_theta), dtype=np.float64)
    values = np.broadcast_to(values, (len(speeds), len(angles)))
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"the collision kernel is not finite at relative_speed = {relative_speed[row, 0]:.3g}, "
            f"cos_theta = ±{cos_theta[0, column]:.3g}; it must be real for every speed and every cos_theta in (-1, 1)"
        )
    return values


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
