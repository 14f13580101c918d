"""Functions that jump in velocity: at a wall, at the ends of a range, and in the data."""

import numpy as np
import pytest
import torch
from problems import FOKKER_PLANCK, built, gas, varied

import apnn
from apnn.compiler.errors import SpecError
from apnn.compiler.settings import AxisBasis, Discretization
from apnn.runtime.state import State
from apnn.runtime.velocity.space import VelocitySpace

BAND = {"domain": {"time": {"t": [0, 0.1]}, "velocity": {"v": [0, 1]}}, "initial": {"f": "1 + cos(pi*v)"}}


def test_hard_spheres_slip_and_jump_in_temperature_at_a_diffuse_wall_as_published():
    """The half-space problems, solved by the eigenvectors of the operator. Sone's values are 1.2540 and 2.4001."""
    space = built({"extends": "hard_sphere_couette"})[1].space
    collide = space.operator(lambda psi: space.boltzmann(psi(), lambda speed, _: speed / (8 * np.sqrt(2 * np.pi))))
    collisions, speed = collide.dense().numpy().T, space.operator(lambda psi: space.grid[0] * psi()).dense().numpy()
    squares, weights = space.grid.square().sum(dim=0), space.norm().dense().numpy().diagonal() ** 2
    root = torch.exp(-squares / 4) / (2 * np.pi) ** 0.75
    shear, heat, mass = (space.project(each * root).numpy() for each in (space.grid[1], (squares - 5) / 2, 1))
    rates, shapes = np.linalg.eig(collisions / speed.diagonal()[:, None])
    free = np.column_stack([shear, heat, mass, shapes[:, rates.real < -1e-2].real])
    found, incoming = [], speed.diagonal() > 0
    for index, gradient in enumerate((shear, heat)):
        far = np.linalg.lstsq(collisions, speed @ gradient, rcond=1e-10)[0]
        far -= sum(each * (each * weights @ far) for each in (speed @ mass, shear))
        found.append(np.linalg.lstsq(free[incoming], -far[incoming], rcond=None)[0][index])
    assert found == pytest.approx([1.2540, 2.4001], rel=1.5e-3)
    assert found[0] == pytest.approx(1.2540, rel=3e-4)


@pytest.mark.parametrize("wall", [{"diffuse": {"T": 1.1}}, {"maxwell": {"accommodation": 0.4, "T": 1.1}}])
def test_hard_spheres_at_the_temperature_of_their_walls_stay_there(wall):
    equations = built({"extends": "hard_sphere_couette", "boundary": {"x": {"lower": wall, "upper": wall}}})[1]
    space, squares = equations.space, equations.space.grid.square().sum(dim=0)
    warm = space.project(0.1 * (squares - 3) / 2 * torch.exp(-squares / 4) / (2 * np.pi) ** 0.75).reshape(1, 1, -1)
    state = State({"x": torch.zeros(1, 1, 1, dtype=torch.float64)}, lambda key: warm * (len(key) == 1))
    for method in (equations.residual, equations.boundary_x_lower, equations.boundary_x_upper):
        assert all(each.abs().max() < 1e-7 for each in method(state).values())


def test_a_force_carries_particles_through_zero_velocity():
    space = VelocitySpace(Discretization({"v": AxisBasis("half_range", 30, damping=1.0, range=(-8.0, 8.0))}, 0))
    (v,) = space.grid
    beam = torch.exp(-(v**2) / 2) * (v > 0)
    pushed = space.operator(lambda psi: psi("v"))(beam)
    assert [float(space.integrate(v**n * pushed)) for n in range(3)] == pytest.approx(
        [0, -np.sqrt(np.pi / 2), -2], abs=1e-9
    )


def test_nothing_diffuses_through_the_ends_of_a_velocity_range():
    v = np.linspace(0, 1, 5)
    found = apnn.reference(varied(BAND, equation="dt(f) = dv(dv(f))")).evaluate(t=0.1, v=v)
    assert found["f"] == pytest.approx(1 + np.cos(np.pi * v) * np.exp(-0.1 * np.pi**2), abs=1e-5)


def test_a_box_in_velocity_has_its_exact_moments():
    spec = varied(gas(["v"], "maxwellian(1, 0, 1) + where(abs(v) < 0.77, 1, 0)"), loss={"type": "apnn"})
    start = built(spec)[1].start(State({name: torch.zeros(1, 1, 1, dtype=torch.float64) for name in "tx"}, {}))
    assert float(start["rho"]) == pytest.approx(2.54, rel=1e-4)
    assert float(start["T"]) == pytest.approx((1 + 2 * 0.77**3 / 3) / 2.54, rel=1e-4)


def test_a_grid_for_narrow_data_holds_the_maxwellian_of_the_bath():
    spec = varied(FOKKER_PLANCK, initial={"f": "erf((v + 1)/0.3) - erf((v - 1)/0.3)"})
    compiled = apnn.compile(spec).compiled
    assert compiled.system.micro_macro
    assert compiled.settings.discretization.axes["v"].range[1] > 5


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (varied(FOKKER_PLANCK, initial={"f": "where(abs(v) < 1, 1, 0)"}), "a jump of the initial data in `v`"),
        (varied(FOKKER_PLANCK, initial={"f": "max(1 - v^2, 0)"}), "a kink of the initial data in `v`"),
        (varied(BAND, equation="dt(f) + dv(f) = 0"), "needs a condition at v = 0"),
        (varied(BAND, equation="dt(f) + dv(f) = 0", boundary={"v": "periodic"}), "differs between its two ends"),
        (varied(FOKKER_PLANCK, boundary={"v": "periodic"}), "no finite range"),
    ],
)
def test_what_has_no_meaning_under_a_velocity_derivative_is_refused(spec, words):
    with pytest.raises(SpecError, match=words):
        apnn.compile(spec)
