"""Inferred parameters, against least-squares fits of closed forms to the same readings."""

import numpy as np
import pytest
from problems import varied
from readings import QUICK, noisy, with_readings
from scipy.optimize import curve_fit

import apnn
from apnn.compiler.errors import InputError, SpecError

ABSORBER = QUICK | {
    "domain": {"time": {"t": [0, 0.3]}, "space": {"x": [0, 1]}, "velocity": {"v": [-1, 1]}},
    "parameters": {"a": {"guess": 0}, "b": {"guess": 0}},
    "definitions": {"rho": "average(f)"},
    "equation": "dt(f) + v*dx(f) = -a*f",
    "initial": {"f": "1 + b*cos(2*pi*x)"},
    "boundary": {"x": "periodic"},
    "outputs": ["rho"],
}
RELAXATION = QUICK | {"extends": "bgk_relaxation", "parameters": {"Kn": {"guess": 0.5}}, "exact": None}
TIMES = np.linspace(0.05, 1, 20)


def assert_same_fit(solution, formula, at, readings, start, noise=None):
    sigma = None if noise is None else np.full(len(readings), noise)
    values, covariance = curve_fit(formula, at, readings, start, sigma, absolute_sigma=noise is not None)
    assert solution.record.trusted, solution.record.verdict
    for found, value, variance in zip(solution.record.inferred.values(), values, covariance.diagonal(), strict=True):
        assert found["value"] == pytest.approx(value, abs=0.2 * variance**0.5)
        assert found["standard_error"] == pytest.approx(variance**0.5, rel=0.03)


def fourth_moment(t, knudsen):
    return 27 / 4 - 2 * np.exp(-t / knudsen)


def test_a_coefficient_and_initial_data_are_inferred_from_zero_and_kept_in_the_run(tmp_path):
    def density(at, a, b):
        return np.exp(-a * at[0]) * (1 + b * np.cos(2 * np.pi * at[1]) * np.sinc(2 * at[0]))

    at = np.random.default_rng(0).uniform(0, [[0.3], [1]], (2, 40))
    readings = noisy(density(at, 1.5, 0.6), 0.01)
    spec = with_readings(ABSORBER, tmp_path, {"t": at[0], "x": at[1], "rho": readings}, noise=0.01)
    solution = apnn.solve(spec, steps=1200, out=tmp_path / "run")
    assert_same_fit(solution, density, at, readings, [1, 1], noise=0.01)

    loaded = apnn.load(tmp_path / "run")
    a, b = (loaded.record.inferred[name]["value"] for name in "ab")
    assert f"a = {a:.6g} ± " in loaded.record.summary()
    assert loaded.evaluate(t=at[0], x=at[1])["rho"] == pytest.approx(density(at, a, b), abs=1e-3)


def test_boundary_data_are_inferred_on_a_log_scale_with_the_noise_taken_from_the_misfit(tmp_path):
    def beam(at, a, b):
        return b * np.exp(-a * at[0] / at[1])

    slab = QUICK | {
        "domain": {"space": {"x": [0, 1]}, "velocity": {"v": [1, 2]}},
        "parameters": {"a": {"guess": 1, "scale": "log"}, "b": {"guess": 1, "scale": "log"}},
        "equation": "v*dx(f) = -a*f",
        "boundary": {"x": {"inflow": "b"}},
        "outputs": ["f"],
    }
    at = np.random.default_rng(0).uniform([[0], [1]], [[1], [2]], (2, 30))
    readings = noisy(beam(at, 2, 5), 0.05)
    solution = apnn.solve(with_readings(slab, tmp_path, {"x": at[0], "v": at[1], "f": readings}), steps=900)
    assert_same_fit(solution, beam, at, readings, [1, 1])


def test_the_knudsen_number_is_inferred(tmp_path):
    readings = noisy(fourth_moment(TIMES, 0.2), 0.01)
    solution = apnn.solve(with_readings(RELAXATION, tmp_path, {"t": TIMES, "fourth": readings}, noise=0.01), steps=500)
    assert_same_fit(solution, fourth_moment, TIMES, readings, [0.3], noise=0.01)


@pytest.mark.parametrize(
    ("changes", "noise", "steps", "words"),
    [
        ({}, 1e-4, 500, "misses the readings"),
        ({}, 0.01, 1, "Train for longer"),
        (
            {"parameters": {"a": {"guess": 1}}, "equation": "dt(f) = a*(maxwellian(rho, u, T) - f)/Kn"},
            0.01,
            700,
            "do not determine",
        ),
    ],
)
def test_a_fit_that_proves_nothing_is_not_trusted(tmp_path, changes, noise, steps, words):
    columns = {"t": TIMES, "fourth": noisy(fourth_moment(TIMES, 0.2), 0.01)}
    spec = with_readings(varied(RELAXATION, **changes), tmp_path, columns, noise=noise)
    apnn.solve(spec, steps=steps, out=tmp_path / "run")
    record = apnn.load(tmp_path / "run").record
    assert not record.trusted
    assert words in record.verdict
    assert "Kn = " in record.summary()


@pytest.mark.parametrize(
    ("parameters", "rows", "words"),
    [
        ({"c": {"guess": 1}}, 9, "nothing depends on `c`"),
        ({}, 2, "too few readings"),
        ({"c": {"range": [1, 2]}}, 9, "at which `c`"),
    ],
)
def test_readings_that_cannot_determine_the_parameters_are_refused(tmp_path, parameters, rows, words):
    columns = dict.fromkeys(["t", "x", "rho"], np.linspace(0, 0.3, rows))
    with pytest.raises(SpecError, match=words):
        apnn.compile(with_readings(varied(ABSORBER, parameters=parameters), tmp_path, columns))


def test_a_fit_takes_no_step_beyond_the_budget(tmp_path):
    spec = with_readings(RELAXATION, tmp_path, {"t": TIMES, "fourth": fourth_moment(TIMES, 0.2)})
    assert apnn.solve(spec, steps=3).record.steps == 3


def test_the_classical_solver_needs_values_for_the_guesses():
    with pytest.raises(InputError, match="infers nothing"):
        apnn.reference("transport_inverse")
    given = apnn.compile("transport_inverse", set={"base": 1.6, "amplitude": 0.7})
    assert any("readings are not used" in each.cause for each in given.compiled.diagnostics)
