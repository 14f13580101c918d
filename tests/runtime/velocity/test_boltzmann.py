from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special

from apnn.compiler.errors import InputError
from apnn.runtime.velocity import boltzmann
from apnn.runtime.velocity.boltzmann import burnett_blocks, linearized_boltzmann
from apnn.runtime.velocity.burnett import burnett_functions

SPHERE = 4 * np.pi


def hard_spheres(speed, cosine):
    return speed / SPHERE


def root_maxwellian(v):
    return np.exp(-np.sum(v**2, axis=-1) / 4) / (2 * np.pi) ** 0.75


def hermite_rule(count):
    """Nodes (N, 3), and weights (N,) for the unit Maxwellian."""
    points, weights = special.roots_hermitenorm(count)
    return np.array(list(product(points, repeat=3))), np.prod(list(product(weights / weights.sum(), repeat=3)), axis=1)


def sphere_rule(count):
    """Directions (N, 3) and weights (N,), exact for degrees below 2 `count`."""
    cosine, weights = special.roots_legendre(count)
    z, azimuth = np.meshgrid(cosine, np.arange(2 * count) * np.pi / count, indexing="ij")
    directions = np.stack([np.sqrt(1 - z**2) * np.cos(azimuth), np.sqrt(1 - z**2) * np.sin(azimuth), z], axis=-1)
    return directions.reshape(-1, 3), np.repeat(weights, 2 * count) * np.pi / count


def test_burnett_functions_are_orthonormal():
    nodes, weights = hermite_rule(9)
    basis = np.concatenate([part.reshape(-1, len(nodes)) for part in burnett_functions(8, nodes)])
    assert_allclose(basis * weights / root_maxwellian(nodes) ** 2 @ basis.T, np.eye(165), atol=1e-12)


def transport_coefficients(kernel):
    """The viscosity −⟨A, L⁻¹A⟩ with A = v₁v₂ M, and the conductivity −⟨b, L⁻¹b⟩ with b = v₁ (|v|² − 5)/2 M."""
    blocks = burnett_blocks(kernel, 48)
    heat_flux = blocks[1][1:, 1:]  # without the momentum, an invariant
    return -np.linalg.inv(blocks[2])[0, 0], -2.5 * np.linalg.inv(heat_flux)[0, 0]


def test_hard_sphere_transport_coefficients():
    viscosity, conductivity = transport_coefficients(hard_spheres)
    assert_allclose([viscosity, conductivity], [0.5627729, 2.129475], rtol=3e-7)
    blocks = burnett_blocks(hard_spheres, 3)
    first_approximations = -1 / blocks[2][0, 0], -2.5 / blocks[1][1, 1]
    assert_allclose(np.divide((viscosity, conductivity), first_approximations), [1.01603394, 1.02521817], rtol=1e-8)


@pytest.mark.parametrize(
    ("kernel", "eigenvalues"),
    [
        (lambda g, c: 1 / SPHERE, {(0, 2): -1 / 2, (1, 1): -1 / 3, (2, 0): -1 / 3, (1, 2): -7 / 12}),
        (lambda g, c: (1 + 0.4 * (3 * c**2 - 1)) / SPHERE, {(0, 2): -0.42, (1, 1): -0.28, (0, 3): -0.63}),
    ],
)
def test_known_eigenvalues(kernel, eigenvalues):
    blocks = burnett_blocks(kernel, 4)
    assert_allclose([blocks[harmonic][n, n] for n, harmonic in eigenvalues], list(eigenvalues.values()), rtol=1e-10)


ANGULAR_FACTORS = {
    "smooth": np.exp,
    "kink": np.abs,
    "kink off centre": lambda c: np.abs(c - 0.3),
    "singular": lambda c: (1 - c) ** -0.75,
    "cut off": lambda c: np.where(c < 0.9, (1 - c) ** -1.25, 0.0),
}


@pytest.mark.parametrize("factor", ANGULAR_FACTORS.values(), ids=ANGULAR_FACTORS)
def test_maxwell_molecules_have_the_eigenvalues_of_wang_chang_and_uhlenbeck(factor):
    def integrand(angle, n, harmonic):
        halves = np.array([np.cos(angle / 2), np.sin(angle / 2)])
        gain = halves ** (2 * n + harmonic) @ special.eval_legendre(harmonic, halves)
        return 2 * np.pi * np.sin(angle) * factor(np.cos(angle)) * (gain - 1 - (n == harmonic == 0))

    blocks = burnett_blocks(lambda g, c: factor(c), 26)
    breaks = np.arccos([0.9, 0.3, 0])
    for n, harmonic in [(0, 2), (2, 0), (3, 5), (13, 0), (6, 13), (0, 26)]:
        expected, _ = integrate.quad(integrand, 0, np.pi, (n, harmonic), points=breaks, epsabs=1e-9, epsrel=1e-9)
        assert_allclose(blocks[harmonic][n], expected * np.eye(len(blocks[harmonic]))[n], rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("powers", [(-2.5,), (-1,), (0.1,), (1 / 3,), (2,), (-0.7, 0.45)])
def test_powers_of_the_speed(powers):
    blocks = burnett_blocks(lambda g, c: sum(g**power for power in powers) / SPHERE, 10)
    expected = -sum(2**power * special.poch(3.5, power / 2) for power in powers) / 2
    assert_allclose(blocks[2][0, 0], expected, rtol=1e-10)


def test_a_jump_in_the_speed():
    blocks = burnett_blocks(lambda g, c: np.where(g < 3.3, 1 / SPHERE, 0), 10)
    assert_allclose(blocks[2][0, 0], -special.gammainc(3.5, 3.3**2 / 4) / 2, rtol=1e-9)


@pytest.mark.parametrize("degree", [2, 3, 15])
@pytest.mark.parametrize("kernel", [hard_spheres, lambda g, c: np.abs(c) / g, lambda g, c: np.exp(-g * (1 - c))])
def test_symmetric_and_negative_but_for_five_invariants(kernel, degree):
    for harmonic, block in enumerate(burnett_blocks(kernel, degree)):
        invariants = {0: 2, 1: 1}.get(harmonic, 0)
        assert (block == block.T).all()
        assert not block[:invariants].any()
        assert (np.linalg.eigvalsh(block[invariants:, invariants:]) < -1e-3).all()


def test_the_odd_part_cancels():
    skewed = burnett_blocks(lambda g, c: g * (1 + 0.9 * np.sin(g * c)) / SPHERE, 8)
    for block, expected in zip(skewed, burnett_blocks(hard_spheres, 8), strict=True):
        assert_allclose(block, expected, atol=1e-12)


def test_a_kernel_that_is_not_real_is_refused():
    with pytest.raises(InputError, match="not finite"):
        burnett_blocks(lambda g, c: np.sqrt(c), 4)


def test_against_a_literal_quadrature_of_the_definition(monkeypatch):
    monkeypatch.setattr(boltzmann, "CHUNK_ENTRIES", 1000)

    def kernel(speed, cosine):
        return speed * (0.6 + 0.5 * cosine + 1.2 * cosine**2) / SPHERE

    def polynomials(v):
        x, y, z = np.moveaxis(v, -1, 0)
        return np.stack([x * y + z * z, x * x * x + y * z, x * x * y * y + x, z * z * z * z + x * y * (y + z * z)])

    # v, v* = centre ± relative/2, where 𝓜 𝓜* is a product of Gaussians. Every rule is exact for this kernel.
    centres, centre_weights = hermite_rule(5)
    centres = centres[:, None] / np.sqrt(2)
    directions, direction_weights = sphere_rule(6)
    energies, energy_weights = special.roots_genlaguerre(3, 1)
    expected = np.zeros((4, 4))
    for speed, weight in zip(2 * np.sqrt(energies), energy_weights / np.sqrt(energies), strict=True):
        own, partner = polynomials(centres + speed * directions / 2), polynomials(centres - speed * directions / 2)
        pair = own + partner
        change = pair[:, :, None, :] - pair[:, :, :, None]
        collided = (kernel(speed, directions @ directions.T) * change) @ direction_weights
        measure = weight / (2 * np.pi**1.5) * np.outer(centre_weights, direction_weights)
        expected += np.einsum("icd,jcd,cd->ij", own, collided, measure)

    nodes, weights = hermite_rule(5)
    weights /= root_maxwellian(nodes) ** 2
    h = polynomials(nodes) * root_maxwellian(nodes)
    collided = linearized_boltzmann(h.reshape(2, 2, -1), nodes, weights, kernel, 4)
    assert collided.shape == (2, 2, len(nodes))
    assert_allclose(h * weights @ collided.reshape(4, -1).T, expected, atol=1e-9)
