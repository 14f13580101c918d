"""What a collision kernel does to the relative velocity: the only integrals that depend on the kernel.

The quadrature adapts to the kernel, so that fractional powers, kinks and cut-offs need not be declared.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import eval_legendre

from apnn.compiler.errors import InputError
from apnn.runtime.velocity.axes import Array
from apnn.runtime.velocity.burnett import radial_functions
from apnn.runtime.velocity.panels import adapted_rule

Kernel = Callable[[Array, Array], ArrayLike]
"""B(relative_speed, cos_theta). It broadcasts, and may return a scalar."""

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
