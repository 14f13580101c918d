import math
from functools import reduce

import pytest
import torch
from formulas import distance, normal, size, slope
from hypothesis import given
from hypothesis import strategies as st

from apnn.compiler.settings import AxisBasis, Discretization
from apnn.runtime.velocity.maps import Matrix
from apnn.runtime.velocity.space import VelocitySpace


def hermite_space(degree, names="xyz", **symmetry):
    return VelocitySpace(Discretization(dict.fromkeys(names, AxisBasis("hermite", degree + 1)), degree, **symmetry))


FULL = hermite_space(6)
REDUCED = hermite_space(6, even=("y", "z"), isotropic=("y", "z"))
LINE = hermite_space(30, "x")
MIXED = VelocitySpace(
    Discretization({"x": AxisBasis("uniform", 40, range=(-8, 8)), "y": AxisBasis("hermite", 7)}, 6, even=("y",))
)
SPACES = {"full": FULL, "reduced": REDUCED, "line": LINE, "mixed": MIXED}
spaces = st.sampled_from(list(SPACES.values()))
every_space = pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)


def bell(velocity):
    return math.prod(map(normal, velocity))


def number(value):
    return torch.full((1, 1, 1), value, dtype=torch.float64, requires_grad=True)


def invariants(space):
    return [1.0, space.nodes("x"), (space.grid**2).sum(dim=0)]


def test_sizes():
    assert FULL.size == math.comb(6 + 3, 3)
    assert REDUCED.size == 7 + 5 + 3 + 1  # polynomials in x times those in y² + z²
    assert MIXED.size == 40 * 4


@every_space
def test_projection_undoes_evaluation(space):
    identity = torch.eye(space.size, dtype=torch.float64)
    assert distance(space.project(space.values(identity)), identity) < 1e-10


@pytest.mark.parametrize("space", [FULL, REDUCED], ids=["full", "reduced"])
def test_values_and_slopes_of_an_isotropic_function(space):
    def function(x, y, z):
        return (1 + x**3 + x * (y**2 + z**2) ** 2 - 0.1 * (y**2 + z**2) ** 3) * bell((x, y, z))

    coefficients = space.project(function(*space.grid))
    anywhere = torch.randn(3, 9, dtype=torch.float64)
    assert distance(coefficients @ space.functions_at(anywhere.numpy()), function(*anywhere)) < 1e-12
    x, y, z = (each.clone().requires_grad_() for each in space.grid)
    assert distance(coefficients @ space.basis("x", "z"), slope(slope(function(x, y, z), x), z)) < 1e-12


@given(spaces, st.floats(-0.5, 0.5), st.floats(0.7, 1.3))
def test_a_maxwellian_has_its_moments(space, mean, temperature):
    dimensions = len(space.names)
    values = space.values(space.maxwellian([mean, *[0.0] * (dimensions - 1)], temperature)())
    moments = [space.integrate(values * invariant).item() for invariant in invariants(space)]
    assert moments == pytest.approx([1, mean, mean**2 + dimensions * temperature], abs=1e-8)


def test_a_maxwellian_has_its_values():
    assert distance(LINE.values(LINE.maxwellian([0.4], 0.8)()), normal(LINE.nodes("x"), 0.4, 0.8)) < 1e-9


@pytest.mark.parametrize(("in_mean", "in_temperature"), [(0, 0), (1, 0), (0, 1), (2, 1), (1, 2)])
def test_derivatives_of_a_maxwellian_agree_with_autograd_and_across_bases(in_mean, in_temperature):
    mean, temperature = number(0.3), number(1.2)
    full, reduced = (space.maxwellian([mean, 0.0, 0.0], temperature) for space in (FULL, REDUCED))
    derivative = full((in_mean, 0, 0), in_temperature)
    assert distance(derivative, reduce(slope, [mean] * in_mean + [temperature] * in_temperature, full())) < 1e-12
    assert distance(REDUCED.values(reduced((in_mean, 0, 0), in_temperature)), FULL.values(derivative)) < 1e-11


def test_operators_act_as_the_hermite_recurrences_say():
    ladder = torch.arange(1, LINE.size, dtype=torch.float64).sqrt().diag(1)
    v = LINE.nodes("x")
    assert distance(LINE.operator(lambda psi: v * psi()).dense(), ladder + ladder.T) < 1e-12
    fokker_planck = LINE.operator(lambda psi: psi() + v * psi("x") + psi("x", "x"))
    assert fokker_planck.diagonal
    assert distance(fokker_planck.entries, -torch.arange(LINE.size)) < 1e-12


def test_norms():
    space = VelocitySpace(Discretization({"x": AxisBasis("legendre", 5)}, 4))
    v = space.nodes("x")
    square = space.project(v**2)
    for options, integral in [({}, 2 / 5), ({"weight": v}, 2 / 7), ({"gradient": True}, 8 / 3)]:
        assert space.norm(**options)(square).square().sum().item() == pytest.approx(integral)
    v = LINE.nodes("x")
    assert LINE.norm(natural=True)(LINE.project(v**2 * normal(v))).square().sum().item() == pytest.approx(3)


def test_the_weighted_norm_of_a_maxwellian():
    v = LINE.nodes("x")
    squared = LINE.norm(weight=v**2)(LINE.project(normal(v))).square().sum().item()
    assert squared == pytest.approx(3 / (8 * math.sqrt(math.pi)), rel=1e-10)


def test_reflection_and_scattering():
    x, y, z = FULL.grid
    assert distance(FULL.reflect(x + y**3 * z, "y"), x - y**3 * z) < 1e-13
    v = LINE.nodes("x")
    assert distance(LINE.scatter(v * normal(v), v[:, None] * v**2), v**2) < 1e-12


@given(spaces, st.integers(0, 1000), st.floats(-0.3, 0.3))
def test_a_projection_splits_off_the_conserved_moments(space, seed, drift):
    around = bell([space.grid[0] - drift, *space.grid[1:]])
    projection = space.projection(invariants(space), [each * around for each in invariants(space)])
    f = torch.randn(space.size, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    micro = projection.micro(f)
    assert distance(projection.micro(micro), micro) < 1e-10
    assert size(projection.micro(space.project(around))) < 1e-10
    for invariant in invariants(space):
        assert size(space.integrate(space.values(micro) * invariant)) < 1e-9
    fluid_norm = space.norm(natural=True)(f - micro).norm().item()
    assert projection.macro(f).norm().item() == pytest.approx(fluid_norm)


@given(st.lists(st.sampled_from([0.0, 1.0, -2.5]), min_size=4, max_size=4))
def test_a_matrix_acts_the_same_whether_or_not_it_is_diagonal(entries):
    dense, vector = torch.tensor(entries).reshape(2, 2), torch.tensor([2.0, 3.0])
    assert torch.equal(Matrix(dense)(vector), vector @ dense)
