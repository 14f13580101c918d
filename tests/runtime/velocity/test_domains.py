"""Discrete velocities, directions and internal coordinates, and moments over part of a domain."""

import math

import numpy as np
import pytest
import torch
from scipy import special
from scipy.special import erfc

import apnn
from apnn.compiler.errors import SpecError
from apnn.compiler.pipeline import compile_spec
from apnn.runtime.results.domain import Domain
from tests.support.problems import TRANSPORT, built, gas, varied


def relaxing(velocity, initial, **definitions):
    """f relaxes to its mean at the rate 1."""
    return {
        "domain": {"time": {"t": [0, 1]}, "velocity": velocity},
        "definitions": {"rho": "average(f)"} | definitions,
        "equation": "dt(f) = rho - f",
        "initial": {"f": initial},
        "outputs": ["rho", *definitions],
    }


@pytest.mark.parametrize(
    ("velocity", "point", "second_moment", "half_flux"),
    [
        ({"c": "circle"}, (0.6, -0.8), 1 / 2, 1 / math.pi),
        ({"c": "circle"}, (0.0, 1.0), 1 / 2, 1 / math.pi),
        ({"c": "sphere"}, (-2 / 7, 3 / 7, 6 / 7), 1 / 3, 1 / 4),
        (
            {"c": {"values": [[1, 0], [0, 1], [-1, 0], [0, -1], [0, 0]], "weights": [1, 1, 1, 1, 4]}},
            (0, 1),
            1 / 4,
            1 / 8,
        ),
    ],
)
def test_a_distribution_on_a_set_of_velocities(velocity, point, second_moment, half_flux):
    spec = relaxing(velocity, "c_0 + c_1^2", beam="average(where(c_1 > 0, c_1, 0)*rho)", flux="average(c_0*f)")
    found = apnn.reference(spec).evaluate({f"c_{i}": c for i, c in enumerate(point)}, t=1)
    assert found["rho"] == pytest.approx(second_moment, abs=1e-7)
    assert found["beam"] == pytest.approx(half_flux * second_moment, abs=1e-7)
    assert found["flux"] == pytest.approx(second_moment / math.e, abs=1e-6)
    assert found["f"] == pytest.approx(second_moment + (point[0] + point[1] ** 2 - second_moment) / math.e, abs=1e-4)


def test_a_peaked_kernel_on_the_sphere_damps_the_flux_by_its_mean_cosine():
    """The Henyey-Greenstein kernel has no value for some vectors that are not directions."""
    spec = varied(
        relaxing({"c": "sphere"}, "1 + c_2", flux="3*average(c_2*f)"),
        equation="dt(f) = average(0.91*(1.09 - 0.6*dot(c, c'))^(-1.5)*f') - f",
    )
    assert apnn.reference(spec, tolerance=1e-3).evaluate(t=1)["flux"] == pytest.approx(math.exp(-0.7), abs=1e-4)


def decay_on_a_circle(eps, wave_number, time):
    """What is left of an isotropic plane wave of `transport_2d`, as a sum over the number of collisions."""
    half, rate, frequency = np.arange(100) / 2, eps**-2, wave_number / eps
    terms = (rate**2 * time / (2 * frequency)) ** half * special.jv(half, frequency * time) / special.gamma(half + 0.5)
    return math.sqrt(math.pi) * math.exp(-rate * time) * terms.sum()


def test_a_wave_between_mirrors_on_two_axes_decays_as_it_would_without_them():
    found = apnn.reference("transport_2d").evaluate(t=0.1, x=0, y=0)
    assert found["rho"] == pytest.approx(1 + decay_on_a_circle(0.1, math.sqrt(2) * math.pi, 0.1) / 2, abs=5e-4)


def test_a_wave_on_the_circle_decays_as_its_dispersion_relation_says():
    spec = {"extends": "transport_2d", "boundary": {"x": "periodic", "y": "periodic"}}
    found = apnn.reference(varied(spec, initial={"f": "cos(2*pi*(x + y))"}), tolerance=1e-3).evaluate(t=0.1, x=0, y=0)
    assert found["rho"] == pytest.approx(decay_on_a_circle(0.1, 2 * math.sqrt(2) * math.pi, 0.1), abs=1e-5)


@pytest.mark.parametrize("eps", [0.1, 1e-6])
def test_goldstein_taylor_between_mirrors_obeys_the_telegraph_equation(eps):
    assert apnn.reference("goldstein_taylor", set=[f"eps={eps}"]).record.exact_errors["rho"] < 1e-5


def test_a_discrete_velocity_takes_its_own_values_only():
    v = Domain(compile_spec("goldstein_taylor"))["v"]
    assert v.spaced(101).tolist() == [-1, 1]
    assert "is one of -1, 1" in v.first_outside(np.array([1, 0.5]))[1]


@pytest.mark.parametrize("delta", [2, 3])
def test_the_temperatures_of_a_polyatomic_gas_relax_to_their_weighted_mean(delta):
    uniform = ["initial.f=maxwellian(1, 0, 1.1)*states(0.9)", "domain.space=null", "boundary=null"]
    settings = [*uniform, f"delta={delta}", "equation=dt(f) = (maxwellian(rho, u, T)*states(T) - f)/Kn"]
    solution = apnn.reference("polyatomic_bgk", set=[*settings, "outputs=[T_translation, T_internal]"])
    mean, found = (1.1 + 0.9 * delta) / (1 + delta), solution.evaluate(t=0.1)
    assert found["T_translation"] == pytest.approx(mean + (1.1 - mean) / math.e, abs=1e-5)
    assert found["T_internal"] == pytest.approx(mean + (0.9 - mean) / math.e, abs=1e-5)
    start = math.exp(-0.25 / 2.2 - 2 / 0.9) / math.sqrt(2.2 * math.pi) * (2 / 0.9) ** (delta / 2) / 2
    assert solution.evaluate(t=0, v=0.5, I=2)["f"] == pytest.approx(start / math.gamma(delta / 2), rel=2e-3)


def test_an_infinite_internal_range_is_cut_only_where_the_data_or_the_user_say():
    spec = varied(relaxing({"v": [-1, 1]}, "1", rho="integral(f)"), domain={"internal": {"e": [0, "inf"]}})
    with pytest.raises(SpecError, match="no data decay along `e`"):
        compile_spec(spec)
    assert compile_spec(spec, ["discretization.axes.e.range=[0, 5]"]).settings.discretization.axes["e"].range == (0, 5)


def test_a_bounded_internal_coordinate_is_averaged_over():
    spec = varied(relaxing({"v": [-1, 1]}, "v + e^2"), domain={"internal": {"e": [0, 3]}})
    found = apnn.reference(spec).evaluate(t=1, v=0.5, e=1)
    assert (found["rho"], found["f"]) == pytest.approx((3, 3 - 1.5 / math.e), abs=1e-5)


@pytest.mark.parametrize("edge", [0, 0.7])
@pytest.mark.parametrize(
    "axis",
    [{}, {"basis": "uniform", "size": 40, "range": [-8, 8]}, {"basis": "half_range", "size": 48, "range": [-8, 8]}],
)
def test_a_half_range_flux_is_accurate_in_every_basis(axis, edge):
    spec = varied(
        gas(["v"]),
        definitions={"flux": f"integral(where(v > {edge}, v*f, 0))"},
        network={"ansatz": "unsplit"},
        discretization={"axes": {"v": axis}},
        outputs=["flux"],
    )
    equations = built(spec)[1]
    f = equations.space.maxwellian([0.3], 1.1)().reshape(1, 1, -1)
    gap = (edge - 0.3) / math.sqrt(2.2)
    expected = 0.15 * erfc(gap) + math.sqrt(1.1 / (2 * math.pi)) * math.exp(-(gap**2))
    assert equations.outputs(lambda name: f)["flux"].item() == pytest.approx(expected, abs=2e-6)


def test_a_half_range_flux_is_accurate_in_legendre_polynomials():
    spec = varied(TRANSPORT, definitions={"flux": "integral(max(v, 0)*f)"}, network={"ansatz": "unsplit"})
    equations = built(varied(spec, outputs=["flux"]))[1]
    f = equations.space.project(torch.exp(equations.space.grid[0])).reshape(1, 1, -1)
    assert equations.outputs(lambda name: f)["flux"].item() == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize(
    ("spec", "setting", "words"),
    [
        ("goldstein_taylor", "v.size=4", "settles the basis"),
        ("transport_2d", "omega_0.size=30", "multiple of 4"),
        ("transport_periodic", "v.basis=azimuth", "does not suit"),
        ("polyatomic_bgk", "I.basis=legendre", "does not suit"),
    ],
)
def test_a_basis_that_does_not_suit_the_domain_is_refused(spec, setting, words):
    with pytest.raises(SpecError, match=words):
        compile_spec(spec, [f"discretization.axes.{setting}"])
