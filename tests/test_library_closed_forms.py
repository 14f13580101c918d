"""Specs of the library against closed forms. The classical solver runs the same compiled equations as training does."""

import numpy as np
import pytest
from scipy import integrate, optimize, special

import apnn

X = np.linspace(0, 2 * np.pi, 9)


def test_two_beams_relax_exponentially():
    assert max(apnn.reference("bgk_relaxation").record.exact_errors.values()) < 1e-6


def test_linearized_sound_has_the_adiabatic_speed():
    found = apnn.reference("linearized_bgk", set={"Kn": 1e-7}).evaluate(t=2, x=X)
    assert found["rho"] == pytest.approx(np.cos(X) * np.cos(2 * np.sqrt(3)), abs=1e-4)


def test_the_stress_of_es_bgk_relaxes_at_the_rate_of_its_viscosity():
    spec = {
        "extends": "es_bgk",
        "domain": {"space": None},
        "boundary": None,
        "definitions": {"shear": "P[0][0] - P[1][1]"},
        "equation": "dt(f) = Pr*rho*(target - f)/Kn",
        "initial": {"f": "maxwellian(1, 0, 1)*(1 + (vx^2 - vy^2)/40)"},
        "outputs": ["shear"],
    }
    assert apnn.reference(spec).evaluate(t=0.05)["shear"] == pytest.approx(0.1 * np.exp(-0.05 / 0.03), rel=1e-3)


def test_electrons_in_the_boltzmann_distribution_carry_no_current():
    found = apnn.reference("semiconductor", set={"initial.f": "exp(-cos(x)/2)*M"}).evaluate(t=0.5, x=X)
    assert found["rho"] == pytest.approx(np.exp(-np.cos(X) / 2), abs=1e-5)
    assert found["current"] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("options", [{"set": {"Kn": 1e-7}}, {"limit": True}])
def test_sound_in_a_polyatomic_gas_has_the_speed_of_its_degrees_of_freedom(options):
    squeezed, x = "(1 + 1e-4*sin(2*pi*x))", X / (2 * np.pi)
    initial = {"f": f"maxwellian({squeezed}, 0, {squeezed}^(2/3))*states({squeezed}^(2/3))"}
    found = apnn.reference({"extends": "polyatomic_bgk", "initial": initial}, **options).evaluate(t=0.2, x=x)
    assert found["rho"] - 1 == pytest.approx(1e-4 * np.sin(X) * np.cos(0.4 * np.pi * np.sqrt(5 / 3)), abs=2e-7)


def test_the_flow_rate_through_a_channel_is_the_published_one():
    assert apnn.reference("poiseuille").evaluate(y=0)["G"] == pytest.approx(1.538678, rel=1e-5)


def test_a_thick_film_conducts_heat_by_fouriers_law():
    conductivity = integrate.quad(lambda w: w**2 * np.cos(np.pi * w / 3) ** 2 / (0.05 + w**2) / 3, 0, 1)[0]
    found = apnn.reference("phonon_film", set={"Kn": 1e-4}).evaluate(x=0.5)
    assert found["q"] == pytest.approx(1e-4 * conductivity, rel=2e-3)


def test_bacteria_gather_at_the_rate_of_keller_and_segel():
    found = apnn.reference("chemotaxis", set={"eps": 1e-6, "initial.f": "(1 + 1e-4*cos(x))/2"}).evaluate(t=1, x=X)
    assert found["rho"] - 1 == pytest.approx(1e-4 * np.cos(X) * np.exp((3 / 2 - 1) / 3), abs=2e-7)


def test_identical_oscillators_lock_with_the_order_of_a_von_mises_distribution():
    spec = {
        "extends": "kuramoto",
        "domain": {"time": {"t": [0, 20]}, "internal": None},
        "parameters": {"spread": None},
        "definitions": {"g": 1, "omega": 0},
    }
    order = optimize.brentq(lambda r: special.i1(8 * r) / special.i0(8 * r) - r, 0.1, 1)  # K/D = 8
    assert apnn.reference(spec).evaluate(t=20)["r"] == pytest.approx(order, rel=1e-5)


def test_opinions_keep_their_mean_while_their_variance_relaxes():
    t = np.linspace(0, 2, 5)
    found = apnn.reference("opinion").evaluate(t=t)
    mean, settled = found["m"][0], 0.2 * (1 - found["m"][0] ** 2) / 2.2
    assert found["m"] == pytest.approx(mean, abs=1e-6)
    assert found["variance"] == pytest.approx(settled + (found["variance"][0] - settled) * np.exp(-2.2 * t), abs=1e-6)


def test_friction_cools_a_gas_in_the_velocities_that_its_basis_keeps_even():
    spec = {
        "extends": "bgk_wave",
        "domain": {"space": None},
        "boundary": None,
        "equation": "dt(f) - div_v(v*f) = (maxwellian(rho, u, T) - f)/Kn",
        "initial": {"f": "maxwellian(1, 0, 1)"},
    }
    found = apnn.reference(spec).evaluate(t=0.1)
    assert (found["rho"], found["T"]) == pytest.approx((1, np.exp(-0.2)), rel=1e-5)


def test_a_relative_perturbation_may_be_absorbed():
    spec = {
        "domain": {"time": {"t": [0, 1]}, "velocity": {"v": "real"}},
        "definitions": {"rho": "integral(exp(-v^2)*f)/sqrt(pi)"},
        "equation": "dt(f) = rho - 1.5*f",
        "initial": {"f": "1 + v^2"},
    }
    assert apnn.reference(spec).evaluate(t=1)["rho"] == pytest.approx(1.5 * np.exp(-0.5), rel=1e-6)
