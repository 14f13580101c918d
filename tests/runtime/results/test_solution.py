import numpy as np
import pytest
import torch
from problems import gas, varied
from solutions import DIFFUSION, known

from apnn import InputError, SpecError, reference
from apnn.runtime.moments import moments_read
from apnn.runtime.results import outputs


def fluid(t, x):
    return {"rho": 1 + t * torch.sin(x), "u": 0.1 * x, "T": 1 + t}


@pytest.fixture(scope="module")
def solution():
    spec = varied(gas(["v"]), definitions={"wall": "2*x", "three": 3}, outputs=["rho", "T", "wall", "three"])
    return known(spec | {"discretization": {"degree": 24}}, fluid)


def test_coordinates_broadcast_across_chunks(solution):
    t, x = np.linspace(0, 0.1, 7)[:, None], np.linspace(0, 1, outputs.CHUNK_POINTS // 3)
    values = solution.evaluate(t=t, x=x)
    assert list(values) == ["rho", "T", "wall", "three"]
    assert {each.shape for each in values.values()} == {(7, len(x))}
    np.testing.assert_allclose(values["rho"], 1 + t * np.sin(x))
    np.testing.assert_allclose(values["wall"], 2 * x + 0 * t)
    np.testing.assert_array_equal(values["three"], 3)


def test_only_the_outputs_that_the_coordinates_determine(solution):
    assert solution.evaluate(x=0.25) == {"wall": 0.5, "three": 3}
    with pytest.raises(InputError, match="rho needs t"):
        solution.evaluate(x=0.25, outputs=["rho"])


def test_velocities_give_the_distribution(solution):
    v = np.linspace(-3, 3, 13)
    expected = (1 + 0.1 * np.sin(0.5)) * np.exp(-((v - 0.05) ** 2) / 2.2) / np.sqrt(2.2 * np.pi)
    np.testing.assert_allclose(solution.evaluate(t=0.1, x=0.5, v=v)["f"], expected, atol=1e-6)


def test_a_product_of_places_and_velocities_gives_what_its_single_points_do(solution, monkeypatch):
    monkeypatch.setattr(outputs, "CHUNK_VELOCITIES", 4)
    at = {"t": np.array([0, 0.1])[:, None, None], "v": np.linspace(-2, 2, 7)[:, None], "x": np.array([0.1, 0.5, 0.9])}
    single = dict(zip(at, np.broadcast_arrays(*at.values()), strict=True))
    found = solution.evaluate(at)
    for name, values in solution.evaluate(single).items():
        np.testing.assert_allclose(found[name], values, rtol=1e-12, strict=True)


def test_added_outputs_may_hold_moments_and_derivatives_and_build_on_each_other(solution):
    extended = solution.with_outputs(energy="integral(v^2*f)").with_outputs("u", slope="dx(rho)", twice="2*energy")
    values = extended.evaluate(t=0.1, x=0.5)
    assert values["twice"] == pytest.approx(2 * (1 + 0.1 * np.sin(0.5)) * (1.1 + 0.05**2))
    assert values["slope"] == pytest.approx(0.1 * np.cos(0.5))
    assert values["u"] == pytest.approx(0.05)
    assert "energy" not in solution.outputs


def test_an_added_output_cannot_change_the_problem(solution):
    with pytest.raises(InputError, match="already defines 'T'"):
        solution.with_outputs(T="1")
    with pytest.raises(SpecError, match=r"--expr.*`Kn`.* at spec.yaml:"):
        solution.with_outputs(Kn="1")
    with pytest.raises(InputError, match="cannot name an output"):
        solution.with_outputs(**{"a.b": "1"})


def test_tensors_in_give_differentiable_tensors_out(solution):
    x = torch.tensor([0.0, 0.3, 1.0], requires_grad=True)
    (slope,) = torch.autograd.grad(solution.evaluate(t=0.1, x=x)["rho"].sum(), x)
    torch.testing.assert_close(slope, 0.1 * x.cos())
    with pytest.raises(InputError, match="autograd does not reach v"):
        solution.evaluate(t=0.1, x=0.5, v=x)


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ({"t": 0.2, "x": 0}, "t = 0.2 is outside the domain, where t runs from 0 to 0.1"),
        ({"t": 0, "x": [0, np.nan]}, "x = nan is outside"),
        ({"t": 0, "y": 0}, "'y' is not a coordinate"),
        ({"t": 0, "x": 0, "Kn": 1}, "for Kn = 0.1 alone"),
        ({"t": [0, 0.1], "x": [0, 0.5, 1]}, "do not broadcast"),
        ({"t": "soon", "x": 0}, "must be a number"),
        ({"t": [], "x": 0}, "no points"),
    ],
)
def test_bad_points_are_refused(solution, at, message):
    with pytest.raises(InputError, match=message):
        solution.evaluate(at)


def test_a_rounded_bound_counts_as_the_bound(solution):
    assert solution.evaluate(t=0.100001, x=0.5) == solution.evaluate(t=0.1, x=0.5)


def test_xarray_has_named_axes(solution):
    dataset = solution.to_xarray(x=[0.25, 0.5])
    assert dict(dataset.sizes) == {"t": 11, "x": 2}
    np.testing.assert_allclose(dataset["rho"], (1 + dataset.t * np.sin(dataset.x)))
    assert solution.to_xarray(t=0.1)["T"].dims == ("x",)
    assert dataset.attrs["method"] == "network"


def test_errors_against_exact_cover_outputs_and_unknowns():
    solution = known(varied(DIFFUSION, exact={"f": "2 + x"}), lambda t, x: {"rho": 1.01 * (2 + x)})
    solution.measure_exact_errors()
    assert solution.record.exact_errors["f"] == pytest.approx(0.01)
    solution = known(varied(DIFFUSION, exact={"f": "1 + v"}), lambda t, x: {"rho": 1 + 0 * x})
    solution.measure_exact_errors()
    assert solution.record.exact_errors["f"] == pytest.approx(0.5)
    solution = known(varied(DIFFUSION, exact={"rho": 2}), lambda t, x: {"rho": 2 + x})
    solution.measure_exact_errors()
    assert solution.record.exact_errors == pytest.approx({"rho": 1 / np.sqrt(12)}, rel=1e-3)


def test_chunks_are_smaller_where_an_output_needs_the_velocity_nodes():
    plain = known("boltzmann_kernel", None)
    space = plain.equations.space
    assert plain.evaluator().rows == outputs.CHUNK_NUMBERS // space.size
    nodal = plain.with_outputs(mass="integral(abs(h))")
    assert nodal.evaluator().rows == outputs.CHUNK_NUMBERS // len(space.weights)


def test_a_classical_solution_gives_the_same_moments_at_many_points_as_at_few(monkeypatch):
    spec = varied(DIFFUSION, parameters={"eps": 0.5}, discretization={"degree": 6})
    solution = reference(spec, tolerance=0.01).with_outputs(flux="average(v*f)", slope="dx(average(v^2*f))")
    assert moments_read(solution.compiled.layout, solution.equations)
    at = solution.domain.scatter(["t", "x"], 100)
    few = solution.evaluate(at)
    monkeypatch.setattr(outputs, "CHUNK_POINTS", 9)
    torch.testing.assert_close(solution.evaluate(at), few, rtol=1e-10, atol=1e-13)
