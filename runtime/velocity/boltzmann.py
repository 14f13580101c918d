"""The linearized Boltzmann operator in three velocity dimensions, for any cut-off kernel.

L h = M ∫∫ B 𝓜* (h′*/M′* + h′/M′ − h*/M* − h/M) dv* dσ, with 𝓜 the unit Maxwellian and M = √𝓜.

A collision keeps the centre of mass and the relative speed, and turns the relative velocity. In Burnett functions
of those two velocities it therefore only damps each harmonic λ of the relative one. Odd λ cancel between the two
particles and λ = 0 is not damped. The five invariants have no other part, so their rows are exactly zero.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.linalg import block_diag

from apnn.runtime.velocity.axes import Array
from apnn.runtime.velocity.burnett import burnett_table, pair_expansion
from apnn.runtime.velocity.scattering import Kernel, collision_frequency, scattering_matrices

# The most entries of the (Burnett functions, nodes) matrix that are held at once.
CHUNK_ENTRIES = 4_000_000
INVARIANTS = 5


def burnett_blocks(kernel: Kernel, degree: int) -> list[Array]:
    """For l = 0 to `degree`, the symmetric matrix (n, n) of L in the Burnett functions with 2n + l <= `degree`.

    It is the same for every m, linear in the kernel, and non-positive if the kernel is non-negative.
    """
    scattering = scattering_matrices(kernel, degree)
    return [_block(scattering, harmonic, degree) for harmonic in range(degree + 1)]


def linearized_boltzmann(values: Array, nodes: Array, weights: Array, kernel: Kernel, degree: int) -> Array:
    """L h projected on the Burnett functions up to `degree`, at the nodes: (..., N) → (..., N).

    `values` are samples of h = polynomial × M at `nodes` (N, 3). Their `weights` (N,), for the measure dv, must
    integrate 𝓜 times the product of that polynomial with any of `degree`.
    """
    blocks = burnett_blocks(kernel, degree)
    sizes = [len(block) * (2 * harmonic + 1) for harmonic, block in enumerate(blocks)]
    step = max(CHUNK_ENTRIES // sum(sizes), 1)
    chunks = [slice(start, start + step) for start in range(0, len(nodes), step)]

    functions = values.reshape(-1, len(nodes))
    coefficients = np.zeros((sum(sizes), len(functions)))
    for chunk in chunks:
        coefficients += burnett_table(degree, nodes[chunk]) @ (functions[:, chunk] * weights[chunk]).T
    for block, part in zip(blocks, np.split(coefficients, np.cumsum(sizes)[:-1]), strict=True):
        part[:] = (block @ part.reshape(len(block), -1)).reshape(part.shape)
    result = np.empty(functions.shape)
    for chunk in chunks:
        result[:, chunk] = coefficients.T @ burnett_table(degree, nodes[chunk])
    return result.reshape(values.shape)


def with_jumps(values: Array, nodes: Array, weights: Array, kernel: Kernel, degree: int) -> Array:
    """L h at the nodes, for an h that no polynomial follows, as at a wall: (..., N) → (..., N).

    L is a gain, which smooths, less the collision frequency ν. With P the projection on the Burnett functions up to
    `degree`, only the gain is cut: L ≈ P (L + ν) P − ν. That is taken between the functions without conserved moments.
    The functions are made orthonormal under `weights`, so that L is symmetric and conserves on any rule.
    """
    functions, blocks = burnett_table(degree, nodes), burnett_blocks(kernel, degree)
    matrix = block_diag(*(np.kron(block, np.eye(2 * harmonic + 1)) for harmonic, block in enumerate(blocks)))
    degrees = [np.repeat(2 * np.arange(len(block)) + own, 2 * own + 1) for own, block in enumerate(blocks)]
    order = np.argsort(np.concatenate(degrees), kind="stable")  # the five invariants come first
    roots = np.sqrt(weights)
    basis, triangle = np.linalg.qr((functions[order] * roots).T)
    basis *= np.sign(triangle.diagonal())
    frequency = collision_frequency(kernel, np.linalg.norm(nodes, axis=1))
    gain = matrix[np.ix_(order, order)] + basis.T @ (frequency[:, None] * basis)

    def micro(scaled: Array) -> Array:
        return np.asarray(scaled - scaled @ basis[:, :INVARIANTS] @ basis[:, :INVARIANTS].T)

    departure = micro(values * roots)
    return np.asarray(micro(departure @ basis @ gain @ basis.T - frequency * departure) / roots)


def _block(scattering: Mapping[int, Array], harmonic: int, degree: int) -> Array:
    size = (degree - harmonic) // 2 + 1
    half = np.zeros((size, size))
    for relative_harmonic, matrix in scattering.items():
        coefficients, radial = pair_expansion(harmonic, relative_harmonic, degree)
        half -= np.einsum("pi,pij,pj->ij", coefficients, matrix[radial[:, :, None], radial[:, None, :]], coefficients)
    return half + half.T
