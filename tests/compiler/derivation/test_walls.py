"""What walls send back, against closed forms and the published Couette flow."""

import math

import pytest
import torch

import apnn
from apnn.compiler.errors import SpecError
from apnn.compiler.pipeline import compile_spec
from apnn.runtime.state import State
from tests.support.problems import BOLTZMANN, TRANSPORT, built, gas, varied

WALLS = ["specular", {"diffuse": {"T": "1.2 + t"}}, {"maxwell": {"accommodation": "0.3 + t", "T": 0.8}}]
SLIDING = {"maxwell": {"accommodation": 0.6, "T": "1 + 0.2*x", "u": ["0.3*x", 0]}}
SQUARE = varied(
    gas(["vx", "vy"], "maxwellian(1, 0, 1)"),
    domain={"space": {"y": [0, 1]}},
    equation="dt(f) + dot(v, grad(f)) = (maxwellian(rho, u, T) - f)/Kn",
    boundary={"x": "specular", "y": SLIDING},
)
CUBE = {
    "domain": {"time": {"t": [0, 1]}, "space": {c: [0, 1] for c in "xyz"}, "velocity": {"omega": "sphere"}},
    "equation": "dt(f) + dot(omega, grad(f)) = average(f) - f",
    "initial": {"f": 1},
    "boundary": {c: {"maxwell": {"accommodation": 0.5}} for c in "xyz"},
    "outputs": ["f"],
}
AT = {name: torch.full((1, 1, 1), 0.5, dtype=torch.float64) for name in "txyz"}


def mismatch(equations, face, values):
    """The residual of a face at the velocity nodes, for a distribution given there."""
    coefficients = equations.space.project(values).reshape(1, 1, -1)
    (residual,) = getattr(equations, face)(State(AT, lambda key: coefficients)).values()
    return equations.space.values(residual).flatten()


def bell(space, temperature, drift=0.0):
    squares = (space.grid[0] - drift) ** 2 + space.grid[1:].square().sum(dim=0)
    return torch.exp(-squares / (2 * temperature)) / (2 * math.pi * temperature) ** (len(space.grid) / 2)


@pytest.mark.parametrize(
    ("spec", "face", "axis", "inward"),
    [
        *((varied(gas(["vx", "vy", "vz"]), boundary={"x": wall}), "boundary_x_lower", 0, 1) for wall in WALLS),
        (varied(TRANSPORT, boundary={"x": {"diffuse": {}}}), "boundary_x_upper", 0, -1),
        (SQUARE, "boundary_y_upper", 1, -1),
        *((CUBE, f"boundary_{name}_lower", axis, 1) for axis, name in enumerate("xyz")),
    ],
)
def test_a_wall_lets_no_mass_through(spec, face, axis, inward):
    equations = built(spec)[1]
    space = equations.space
    arriving = space.values(torch.rand(space.size, generator=torch.Generator().manual_seed(0), dtype=torch.float64))
    speed = inward * space.grid[axis]
    obeying = arriving - (speed > 0) * mismatch(equations, face, arriving)
    assert abs(space.integrate(speed * obeying)) < 1e-11 * space.integrate((speed * arriving).abs())
    assert mismatch(equations, face, obeying)[speed > 0].abs().max() < 1e-10


def test_a_sliding_wall_returns_its_maxwellian_and_the_mirror_image():
    equations = built(SQUARE)[1]
    space = equations.space
    vy = space.grid[1]
    arriving = bell(space, 0.9, 0.2) * (vy > 0) * (1 + vy)
    flux = math.sqrt(0.9 / (2 * math.pi)) + 0.9 / 2
    expected = 0.4 * bell(space, 0.9, 0.2) * (1 - vy) + 0.6 * flux * math.sqrt(2 * math.pi / 1.1) * bell(
        space, 1.1, 0.15
    )
    assert (mismatch(equations, "boundary_y_upper", arriving) + expected)[vy < 0].abs().max() < 1e-6


@pytest.mark.parametrize("wall", ["specular", {"diffuse": {"T": 1.3}}, {"maxwell": {"accommodation": 0.4, "T": 1.3}}])
def test_a_gas_at_the_equilibrium_of_its_walls_stays_there(wall):
    spec = varied(gas(["v"], "maxwellian(2, 0, 1.3)"), boundary={"x": wall})
    found = apnn.reference(spec).evaluate(t=0.1, x=[0, 0.3, 1])
    assert found["rho"] == pytest.approx(2, abs=1e-5)
    assert found["T"] == pytest.approx(1.3, abs=1e-5)


@pytest.mark.parametrize(("temperature", "fronts"), [("1 + t", 0), ("1 + x", 1), (1.5, 2)])
def test_only_a_wall_that_contradicts_the_initial_data_launches_a_front(temperature, fronts):
    spec = varied(gas(["v"], "maxwellian(2 + x, 0, 1)"), boundary={"x": {"diffuse": {"T": temperature}}})
    assert len(compile_spec(spec).system.fronts) == fronts


def test_a_gas_keeps_its_mass_as_the_walls_heat_it():
    spec = varied(
        gas(["v"], "maxwellian(1, 0, 1)"),
        definitions={"mass": "integral(f, x, v)"},
        boundary={"x": {"maxwell": {"accommodation": 0.7, "T": "1 + 3*t"}}},
        outputs=["mass", "T"],
    )
    found = apnn.reference(spec, tolerance=1e-2).evaluate(t=0.1, x=0)
    assert found["mass"] == pytest.approx(1, abs=1e-5)
    assert found["T"] > 1.05


@pytest.mark.parametrize(("weight", "profile"), [("1", "M"), ("sqrt(M)", "sqrt(M)"), ("M", "1")])
def test_a_linearized_wall_drives_the_published_couette_flow(weight, profile):
    """The perturbation of f is weight × h. One wall is written out, so that the problem is not closed."""
    spec = {
        "domain": {"space": {"x": [-0.5, 0.5]}, "velocity": {"vx": "real", "vy": "real"}},
        "unknowns": {"h": "kinetic"},
        "definitions": {
            "M": "maxwellian(1, 0, 0.5)",
            "u": f"integral(v*{weight}*h)",
            "slip": "u[1]",
            "stress": f"integral(vx*vy*{weight}*h)",
        },
        "equation": f"vx*dx(h) = (integral({weight}*h) + 2*dot(u, v))*{profile} - h",
        "boundary": {"x": {"lower": {"inflow": f"-vy*{profile}"}, "upper": {"diffuse": {"T": 0.5, "u": [0, 0.5]}}}},
        "discretization": {"axes": {"vy": {"size": 2}}},
        "outputs": ["slip", "stress"],
    }
    found = apnn.reference(spec, tolerance=1e-2).evaluate(x=0.5)
    assert (found["slip"], found["stress"]) == pytest.approx((0.25186134, -0.16946258), rel=1e-3)


def test_a_linearized_wall_is_the_derivative_of_the_full_one():
    spec = varied(
        gas(["v"], "0"),
        definitions={"M": "maxwellian(1, 0, 1)", "u": "integral(v*f)", "T": "integral((v^2 - 1)*f)"},
        equation="dt(f) + v*dx(f) = (M*(rho + u*v + T*(v^2 - 1)/2) - f)/Kn",
        boundary={"x": {"diffuse": {"T": 1.25}}},
    )
    equations = built(spec)[1]
    space, step = equations.space, 1e-5
    warm, cool = (bell(space, T) / math.sqrt(T) for T in (1 + step, 1 - step))  # at equal fluxes
    emitted = -mismatch(equations, "boundary_x_lower", 0 * warm)
    assert (emitted - 0.25 * (warm - cool) / (2 * step)).abs().max() < 1e-6


def test_a_mirror_is_exact_in_the_basis_of_the_boltzmann_operator():
    equations = built(varied(BOLTZMANN, boundary={"x": "specular"}))[1]
    v1, root = equations.space.grid[0], bell(equations.space, 2.0)
    assert (mismatch(equations, "boundary_x_lower", (1 + v1 + v1**2) * root) - 2 * v1 * root).abs().max() < 1e-12


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (varied(gas(["v"]), boundary={"x": {"diffuse": {"u": 0.1}}}), "along its normal"),
        (varied(TRANSPORT, boundary={"x": {"diffuse": {"T": 2}}}), "isotropic"),
        (varied(TRANSPORT, domain={"velocity": {"v": [-1, 2]}}, boundary={"x": "specular"}), "not symmetric"),
        (
            varied(TRANSPORT, domain={"velocity": {"v": {"values": [-1, 2]}}}, boundary={"x": "specular"}),
            "not symmetric",
        ),
        (varied(TRANSPORT, domain={"internal": {"e": [0, 1]}}, boundary={"x": {"diffuse": {}}}), "re-emitted"),
    ],
)
def test_an_unsound_wall_is_refused(spec, words):
    with pytest.raises(SpecError, match=words):
        compile_spec(spec)
