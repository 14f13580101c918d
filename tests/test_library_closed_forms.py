"""Specs of the library against closed forms. The classical solver runs the same compiled equations as training does."""

import numpy as np
import pytest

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
