"""Stiff exchange between equations, against the closed forms of small waves in the limit."""

import numpy as np
import pytest
from problems import structure_of, varied

import apnn

QUICK = {
    "network": {"width": 12, "features": 24, "most_features": 100},
    "training": {"points": 64, "polish_points": 512},
}
RADIATION, MIXTURE = {"extends": "grey_radiation"}, {"extends": "bgk_mixture"}
X = np.linspace(0, 1, 9)
WAVE = 1e-3 * np.sin(2 * np.pi * X)


def warnings_of(spec):
    return [each.cause for each in apnn.compile(spec).compiled.diagnostics if each.severity == "warning"]


def test_radiation_and_matter_diffuse_together_in_the_limit():
    spec = varied(RADIATION | QUICK, parameters={"eps": 1e-7}, initial={"T": "1 + 1e-3*sin(2*pi*x)"})
    rate = 4 / (3 * 2) * (2 * np.pi) ** 2 / (0.5 + 4)  # 4aT³k²/3σ over the heat capacity of both
    for solution in (apnn.solve(spec, steps=400), apnn.reference(spec, limit=True)):
        assert solution.evaluate(t=0.1, x=X)["T"] - 1 == pytest.approx(WAVE * np.exp(-0.1 * rate), abs=3e-6)
    assert not warnings_of(spec)


def test_radiation_and_matter_that_start_apart_meet_at_the_temperature_that_keeps_their_energy():
    spec = varied(RADIATION | QUICK, parameters={"eps": 0.03}, initial={"T": 0.8, "I": 1.1})
    assert structure_of(spec).exchange.departure > 0
    found = apnn.solve(spec, steps=600).evaluate(t=0.1, x=X)
    assert found["T"] == pytest.approx(1, abs=2e-3)  # T⁴ + T/2 = 1.1 + 0.8/2


def test_a_mixture_carries_sound_at_the_speed_of_its_mean_mass():
    squeezed = "(1 + 1e-3*sin(2*pi*x))"
    initial = {"f1": f"maxwellian({squeezed}, 0, {squeezed}^2)", "f2": f"maxwellian({squeezed}/2, 0, {squeezed}^2/m2)"}
    solution = apnn.solve(varied(MIXTURE | QUICK, parameters={"Kn": 1e-7}, initial=initial), steps=600)
    speed = np.sqrt(3 * 1.5 / 1.75)  # γ n T/ρ
    assert solution.evaluate(t=0.1, x=X)["n1"] - 1 == pytest.approx(WAVE * np.cos(0.2 * np.pi * speed), abs=5e-6)


def test_only_what_is_conserved_becomes_a_law():
    assert len(structure_of(MIXTURE).exchange.laws) == 4
    assert len(structure_of(varied(MIXTURE, definitions={"T": "1"})).exchange.laws) == 3


@pytest.mark.parametrize(("knudsen", "warned"), [(0.5, False), (1e-3, True)])
def test_a_coupling_that_is_not_followed_to_the_limit_is_warned_of(knudsen, warned):
    groups = {
        "extends": "transport_periodic",
        "unknowns": {"f": "kinetic", "h": "kinetic"},
        "parameters": {"eps": knudsen},
        "equation": [f"eps*dt({each}) + v*dx({each}) = (average(f + h)/2 - {each})/eps" for each in "fh"],
        "initial": {"h": "f"},
        "loss": {"type": "l2"},
    }
    assert any("not asymptotic-preserving" in cause for cause in warnings_of(groups)) == warned


@pytest.mark.parametrize(("spec", "words"), [(RADIATION, "exchange cancels"), (MIXTURE, "sums across the unknowns")])
def test_the_derivation_names_the_exchange(spec, words):
    assert words in apnn.compile(spec).compiled.markdown


@pytest.mark.parametrize(("internal", "warned"), [(1.1, False), (0.9, True)])
def test_a_lone_equation_with_no_known_equilibrium_keeps_its_laws(internal, warned):
    target = "maxwellian(rho, u, (T + T_translation)/2)*states((T + T_internal)/2)"
    spec = {
        "extends": "polyatomic_bgk",
        "parameters": {"Kn": 1e-4},
        "equation": f"dt(f) + v*dx(f) = ({target} - f)/Kn",
        "initial": {"f": f"maxwellian(1 + 0.2*sin(2*pi*x), 0, 1.1)*states({internal})"},
    }
    assert len(structure_of(spec).exchange.laws) == 3
    assert any("not asymptotic-preserving" in cause for cause in warnings_of(spec)) == warned
