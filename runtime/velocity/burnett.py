"""Burnett functions: the polynomials R_nl(|v|) Y_lm(v/|v|) of degree 2n + l in three velocity dimensions.

They are orthonormal under the unit Maxwellian. In the code `harmonic` is l, and Y_lm is real.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from apnn.runtime.velocity.axes import Array

Indices = NDArray[np.int64]


def radial_functions(harmonic: int, degree: int, speed: Array) -> Array:
    """R_nl √𝓜 for 2n + l <= `degree`, leading coefficients positive: (N,) → (n, N). Orthonormal under r² dr."""
    energy, order = speed**2 / 2, harmonic + 0.5
    norm = np.exp(-(order * np.log(2) + gammaln(order + 1)) / 2)
    values = [np.zeros_like(speed), norm * speed**harmonic * np.exp(-energy / 2)]
    for n in range((degree - harmonic) // 2):
        raised = (energy - 2 * n - order - 1) * values[-1] - np.sqrt(n * (n + order)) * values[-2]
        values.append(raised / np.sqrt((n + 1) * (n + 1 + order)))
    return np.array(values[1:])


def spherical_harmonics(degree: int, velocities: Array) -> Iterator[Array]:
    """For l = 0 to `degree`, the orthonormal Y_lm in the directions of `velocities`: (N, 3) → (2l + 1, N)."""
    x, y, z = velocities.T
    polar = np.arctan2(np.hypot(x, y), z)
    cos_polar, sin_polar = np.cos(polar), np.sin(polar)
    azimuths = np.arange(1, degree + 1)[:, None] * np.arctan2(y, x)
    cosines, sines = np.sqrt(2) * np.cos(azimuths), np.sqrt(2) * np.sin(azimuths)
    # Normalised associated Legendre functions, a row for each m >= 0.
    previous, legendre = np.empty((0, len(z))), np.full((1, len(z)), 1 / np.sqrt(4 * np.pi))
    yield legendre
    for harmonic in range(1, degree + 1):
        m = np.arange(harmonic)[:, None]
        raised = cos_polar * legendre
        raised[:-1] -= np.sqrt(((harmonic - 1) ** 2 - m[:-1] ** 2) / (4 * (harmonic - 1) ** 2 - 1)) * previous
        raised *= np.sqrt((4 * harmonic**2 - 1) / (harmonic**2 - m**2))
        sectoral = np.sqrt(1 + 0.5 / harmonic) * sin_polar * legendre[-1:]
        previous, legendre = legendre, np.concatenate([raised, sectoral])
        yield np.concatenate([legendre[:1], legendre[1:] * cosines[:harmonic], legendre[1:] * sines[:harmonic]])


def burnett_functions(degree: int, velocities: Array) -> Iterator[Array]:
    """For l = 0 to `degree`, the Burnett functions times √𝓜: (N, 3) → (n, 2l + 1, N). Orthonormal under dv."""
    speed = np.linalg.norm(velocities, axis=1)
    for harmonic, angular in enumerate(spherical_harmonics(degree, velocities)):
        yield radial_functions(harmonic, degree, speed)[:, None] * angular


def burnett_table(degree: int, velocities: Array) -> Array:
    """All of `burnett_functions`, one to a row: (N, 3) → (functions, N)."""
    return np.concatenate([part.reshape(-1, len(velocities)) for part in burnett_functions(degree, velocities)])


@lru_cache(maxsize=2048)
def pair_expansion(harmonic: int, relative_harmonic: int, degree: int) -> tuple[Array, Indices]:
    """The Burnett functions (n, l) of v in those of G = (v + v*)/√2, (N, L), and of g = (v − v*)/√2, (ν, λ).

    For the given l and λ: the coefficients, and their ν, each (pairs (N, L), n). Degrees add up, which fixes ν.
    These are Talmi-Moshinsky brackets with one particle in its ground state, up to a sign for each pair.
    They follow from expanding both sides of exp(k·v) = exp(k·G/√2) exp(k·g/√2) in Burnett functions.
    """
    pairs = [
        (centre_radial, centre_harmonic)
        for centre_harmonic in range(abs(harmonic - relative_harmonic), harmonic + relative_harmonic + 1, 2)
        for centre_radial in range((degree - relative_harmonic - centre_harmonic) // 2 + 1)
    ]
    centre_radial, centre_harmonic = np.array(pairs, dtype=np.int64).reshape(-1, 2).T[:, :, None]
    radial = np.arange((degree - harmonic) // 2 + 1)
    relative_radial = radial - centre_radial + (harmonic - centre_harmonic - relative_harmonic) // 2
    present = relative_radial >= 0
    relative_radial = np.where(present, relative_radial, 0)
    log_square = (
        _log_norm(radial, harmonic)
        - _log_norm(centre_radial, centre_harmonic)
        - _log_norm(relative_radial, relative_harmonic)
        - (2 * radial + harmonic) * np.log(2)
        + np.log((2 * centre_harmonic + 1) * (2 * relative_harmonic + 1))
        + _log_wigner_square(centre_harmonic, relative_harmonic, harmonic)
    )
    return np.where(present, np.exp(log_square / 2), 0.0), relative_radial


def _log_norm(radial: Indices, harmonic: Indices | int) -> Array:
    """The logarithm of (2n)!! (2n + 2l + 1)!!."""
    gammas = gammaln(radial + 1) + gammaln(radial + harmonic + 1.5) - gammaln(1.5)
    return np.asarray((2 * radial + harmonic) * np.log(2) + gammas)


def _log_wigner_square(first: Indices, second: int, third: int) -> Array:
    """The logarithm of the squared 3j symbol with every m zero, for a triangle of even perimeter."""

    def log_central_binomial(k: Indices) -> Array:
        return np.asarray(gammaln(2 * k + 1) - 2 * gammaln(k + 1))

    half = (first + second + third) // 2
    sides = sum(log_central_binomial(half - side) for side in (first, second, third))
    return np.asarray(sides - log_central_binomial(half) - np.log(2 * half + 1))
