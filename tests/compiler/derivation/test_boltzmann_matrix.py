"""The linearized Boltzmann operator as compiled equations hold it."""

import pytest
import torch
from formulas import distance, size
from problems import boltzmann, built, varied

from apnn.runtime.state import State

MAXWELL = "1/(4*pi)"
HARD_SPHERES = "relative_speed/(4*pi)"
NO_SYMMETRY = "(v1 + v2^3 + v3 + v1*v2)*M"


def matrix(spec, **random):
    """L, read off the residual of states that are constant in time and space: (…, K, K)."""
    compiled, equations = built(spec)
    identity = torch.eye(equations.space.size, dtype=torch.float64)[:, None]
    at = {each.name: identity[..., :1] for each in compiled.layout.inputs} | random
    residual = equations.residual(State(at, lambda key: identity * (key == ("h",))))["h"]
    return -compiled.layout.parameters["eps"] * residual.movedim(1, 0).squeeze(0), equations.space


@pytest.mark.parametrize(
    ("dimensions", "initial", "invariants"),
    [
        (0, NO_SYMMETRY, 5),
        (1, NO_SYMMETRY, 5),
        (2, NO_SYMMETRY, 5),
        (3, "cos(x1)*M", 5),
        (2, "cos(x1)*M", 4),  # even in v3
        (1, "cos(x1)*M", 3),  # isotropic in v2 and v3
        (0, "v1^2*M", 2),  # even in all
    ],
)
def test_symmetric_and_negative_but_for_the_invariants_that_the_symmetry_allows(dimensions, initial, invariants):
    spec = boltzmann(dimensions, "relative_speed*(1 + cos_theta^2)/(4*pi)", initial)
    operator, space = matrix(varied(spec, discretization={"degree": 6}))
    assert distance(operator.T, operator) < 1e-12
    eigenvalues = torch.linalg.eigvalsh(operator)
    assert size(eigenvalues[-invariants:]) < 1e-11
    assert eigenvalues[-invariants - 1] < -1
    v1, v2, v3 = space.grid
    squared = v1**2 + v2**2 + v3**2
    for polynomial in (1, v1, v2, v3, squared):
        assert size(space.project(polynomial * torch.exp(-squared / 4)) @ operator) < 1e-10


@pytest.mark.parametrize("initial", [NO_SYMMETRY, "cos(x1)*M"], ids=["full", "reduced"])
@pytest.mark.parametrize(
    ("kernel", "eigenvalues"),
    [
        (MAXWELL, {(0, 2): -1 / 2, (1, 1): -1 / 3, (2, 0): -1 / 3, (1, 2): -7 / 12}),
        ("(1 + 0.4*(3*cos_theta^2 - 1))/(4*pi)", {(0, 2): -0.42, (1, 1): -0.28, (0, 3): -0.63}),
    ],
    ids=["isotropic", "anisotropic"],
)
def test_burnett_functions_have_the_known_eigenvalues(kernel, eigenvalues, initial):
    operator, space = matrix(varied(boltzmann(1, kernel, initial), discretization={"degree": 6}))
    v, squared = space.nodes("v1"), (space.grid**2).sum(dim=0)
    polynomials = {
        (0, 2): 3 * v**2 - squared,
        (1, 1): v * (squared - 5),
        (2, 0): squared**2 - 10 * squared + 15,
        (1, 2): (3 * v**2 - squared) * (squared - 7),
        (0, 3): v * (5 * v**2 - 3 * squared),
    }
    for index, eigenvalue in eigenvalues.items():
        function = space.project(polynomials[index] * torch.exp(-squared / 4))
        assert distance(function @ operator, eigenvalue * function) < 1e-10


def test_hard_spheres_have_the_known_viscosity_and_conductivity():
    operator, space = matrix(varied(boltzmann(1, HARD_SPHERES, "cos(x1)*M"), discretization={"degree": 21}))
    v, squared = space.nodes("v1"), (space.grid**2).sum(dim=0)
    root = torch.exp(-squared / 4) / (2 * torch.pi) ** 0.75
    inverse = torch.linalg.pinv(operator, atol=1e-8)
    stress, heat = space.project((v**2 - squared / 3) * root), space.project(v * (squared - 5) / 2 * root)
    assert -0.75 * (stress @ inverse @ stress).item() == pytest.approx(0.5627729, rel=1e-6)
    assert -(heat @ inverse @ heat).item() == pytest.approx(2.129475, rel=1e-6)


def test_an_uncertain_exponent():
    def spec(exponent):
        return varied(boltzmann(1, f"relative_speed^({exponent})/(4*pi)", "cos(x1)*M"), discretization={"degree": 6})

    uncertainty = {"variables": {"z": {"distribution": "uniform", "range": [0, 1]}}, "method": "galerkin", "modes": 3}
    exponents = [0.0, 0.37, 1.0]
    z = torch.tensor(exponents, dtype=torch.float64)[None, :, None]
    operators, _ = matrix(varied(spec("z"), uncertainty=uncertainty), z=z)
    for exponent, operator in zip(exponents, operators, strict=True):
        assert distance(operator, matrix(spec(exponent))[0]) < 1e-8
