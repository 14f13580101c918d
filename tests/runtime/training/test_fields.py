"""Fields without an equation, inferred from readings that closed forms made."""

import numpy as np
import pytest
import torch
from problems import varied
from readings import QUICK, noisy, with_readings

import apnn
from apnn.compiler.errors import SpecError
from apnn.runtime.training.smoothing import penalties

SLAB = QUICK | {
    "domain": {"space": {"x": [0, 1]}, "velocity": {"v": [1, 2]}},
    "unknowns": {"f": "kinetic", "a": {"type": "field", "positive": True, "modes": 6}},
    "parameters": {"b": {"guess": 1}},
    "equation": "v*dx(f) = -a*f",
    "boundary": {"x": {"inflow": "b"}},
    "outputs": ["f"],
}
AT = np.random.default_rng(0).uniform([[0], [1]], [[1], [2]], (2, 80))


def slab(folder, **changes):
    """The absorption is 1 + 2x², and the inflow 2."""
    x, v = AT
    readings = noisy(2 * np.exp(-(x + 2 * x**3 / 3) / v), 0.002)
    return with_readings(varied(SLAB, **changes), folder, {"x": x, "v": v, "f": readings}, noise=0.002)


def test_a_field_is_inferred_beside_a_parameter_and_kept_in_the_run(tmp_path):
    apnn.solve(slab(tmp_path), steps=1500, out=tmp_path / "run")
    solution, x = apnn.load(tmp_path / "run"), np.linspace(0.1, 0.9, 5)
    assert solution.record.trusted, solution.record.verdict
    assert solution.evaluate(x=x)["a"] == pytest.approx(1 + 2 * x**2, rel=0.03)
    error = np.linalg.norm(solution.evaluate(x=x)["a"] - 1 - 2 * x**2) / np.linalg.norm(1 + 2 * x**2)
    assert error / 10 < solution.record.estimates["a"] < 10 * error
    truth = {"b": 2} | {f"a({at:g})": 1 + 2 * at**2 for at in x}
    assert list(solution.record.inferred) == list(truth)
    for name, found in solution.record.inferred.items():
        assert abs(found["value"] - truth[name]) < 4 * found["standard_error"] < 0.1 * truth[name]


@pytest.mark.parametrize("noise", [0.05, None])
def test_the_smoothing_keeps_noise_out_of_a_derivative(noise):
    """Integrals of 1 + cos 2πx/2 are read, and 20 harmonics are sought."""
    x, waves = torch.linspace(0, 1, 60, dtype=torch.float64), torch.arange(21, dtype=torch.float64)
    slopes = x[:, None] * torch.sinc(2 * waves * x[:, None])
    truth = torch.zeros_like(waves).index_copy(0, torch.tensor([0, 1]), waves.new_tensor([1, 0.5]))
    readings = torch.from_numpy(noisy((slopes @ truth).numpy(), 0.05))
    weights = penalties(slopes, -readings, 0 * truth, [waves], noise)
    plain, smoothed = (
        torch.linalg.solve(slopes.T @ slopes + each.diag() ** 2, slopes.T @ readings) for each in (0 * weights, weights)
    )
    assert (smoothed - truth).norm() < 0.2 < 1 < (plain - truth).norm()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"unknowns": {"a": {"of": ["v"]}}}, "`v` is neither"),
        ({"unknowns": {"a": {"guess": 0}}}, "must be positive"),
        ({"unknowns": {"a": {"guess": "x - 0.5"}}}, "must be positive"),
        ({"unknowns": {"a": {"guess": "integral(f)"}}}, "may depend only on `x`"),
        ({"unknowns": {"a": {"modes": 40}}}, "at most 15 modes"),
        ({"unknowns": {"f": {"type": "kinetic", "guess": 1}}}, "`f` is not one"),
        ({"equation": "v*dx(f) = -f"}, "nothing depends on `a`"),
    ],
)
def test_a_field_that_cannot_be_inferred_is_refused(tmp_path, changes, words):
    with pytest.raises(SpecError, match=words):
        apnn.compile(slab(tmp_path, **changes))


def test_a_field_needs_readings():
    with pytest.raises(SpecError, match="no readings to infer `a`"):
        apnn.compile(varied(SLAB, unknowns={"a": {"guess": 1}}, parameters={"b": 2}))
