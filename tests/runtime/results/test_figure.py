import numpy as np
import pytest
import torch
from problems import varied
from solutions import DIFFUSION, known

import apnn

BOX = varied(
    DIFFUSION,
    domain={"space": {"y": [0, 1], "z": [0, 1]}},
    boundary={"y": "periodic", "z": "periodic"},
)
UNCERTAIN = varied(
    DIFFUSION,
    uncertainty={"variables": {"z": {"distribution": "uniform", "range": [0, 1]}}, "method": "galerkin", "modes": 3},
    definitions={"sigma": "1 + z"},
)


@pytest.fixture(scope="module")
def solution():
    return known(DIFFUSION | {"name": r"costs $5 or $\frac"}, lambda t, x: {"rho": 1 + t * x})


def panels(figure):
    return {axes.get_title(): axes for axes in figure.axes if axes.get_title()}


def test_profiles_maps_and_distributions_show_the_solution(solution):
    drawn = panels(solution.plot(kinds=["profiles", "velocity"]))
    for line, t in zip(drawn["rho"].lines, [0, 0.05, 0.1], strict=True):
        assert line.get_label() == f"t = {t}"
        np.testing.assert_allclose(line.get_ydata(), 1 + t * line.get_xdata())
    np.testing.assert_allclose(drawn["f\nx = 0.5"].lines[-1].get_ydata(), 1.05)
    (image,) = panels(solution.plot(kinds=["maps"]))["rho"].collections
    np.testing.assert_allclose(image.get_array(), 1 + image.get_coordinates().prod(axis=-1))


def test_a_table_sets_the_times_and_is_laid_over_the_curves(solution, tmp_path):
    (tmp_path / "data.csv").write_text("t,x,rho\n0.02,0.5,1\n0.02,1,1\n")
    drawn = panels(solution.plot(kinds=["profiles"], against=tmp_path / "data.csv"))
    np.testing.assert_array_equal(drawn["rho\nt = 0.02"].lines[1].get_xydata(), [[0.5, 1], [1, 1]])
    np.testing.assert_allclose(drawn["rho: this run − the other"].lines[0].get_ydata(), [0.01, 0.02])


def test_another_solution_gives_circles_and_differences(solution):
    other = known(DIFFUSION, lambda t, x: {"rho": 1 + 0 * x})
    drawn = panels(solution.plot(kinds=["profiles"], at={"t": 0.1}, against=other))
    np.testing.assert_allclose(drawn["rho\nt = 0.1"].lines[1].get_ydata(), 1)
    (line,) = drawn["rho: this run − the other\nt = 0.1"].lines
    np.testing.assert_allclose(line.get_ydata(), 0.1 * line.get_xdata(), atol=1e-14)


def test_slices_of_a_box_go_through_its_peak_unless_told():
    box = known(BOX, lambda t, x, y, z: {"rho": torch.exp(-9 * ((x - 0.25) ** 2 + (y - 0.75) ** 2 + (z - 0.5) ** 2))})
    titles = [f"rho\n{cut}, t = 0.1" for cut in ("z = 0.5", "y = 0.75", "x = 0.25")]
    assert list(panels(box.plot(kinds=["maps"]))) == titles
    assert list(panels(box.plot(kinds=["maps"], at={"y": 0.1}))) == ["rho\ny = 0.1, t = 0.1"]


def test_a_family_is_drawn_across_its_parameter():
    family = known(varied(DIFFUSION, parameters={"eps": {"range": [0.1, 0.5]}}), lambda t, x, eps: {"rho": eps * x + t})
    lines = panels(family.plot(kinds=["profiles"]))["rho\nt = 0.1"].lines
    assert [line.get_label() for line in lines] == [f"eps = 0.{digit}" for digit in range(1, 6)]
    np.testing.assert_allclose(lines[1].get_ydata(), 0.2 * lines[1].get_xdata() + 0.1)


def test_an_output_is_drawn_over_its_own_coordinates(solution):
    extended = solution.with_outputs(mass="integral(rho, x)", total="integral(rho, x, t)")
    drawn = panels(extended.plot(outputs=["mass", "total"]))
    assert list(drawn) == ["mass", "outputs that are one number"]
    (line,) = drawn["mass"].lines
    np.testing.assert_allclose(line.get_ydata(), 1 + line.get_xdata() / 2, rtol=1e-12)
    assert drawn["outputs that are one number"].texts[0].get_text() == "total = 0.1025"


def test_a_direction_is_drawn_by_its_angle():
    disc = known("transport_2d", lambda t, x, y: {"rho": 1 + 0 * x}).with_outputs(side="omega[1]*f")
    axes = disc.plot(kinds=["velocity"], outputs=["side"], at={"t": 0}).axes[0]
    assert axes.get_xlabel() == "azimuth"
    np.testing.assert_allclose(axes.lines[0].get_ydata(), np.sin(axes.lines[0].get_xdata()), atol=1e-3)


def test_readings_are_drawn_against_the_run():
    fitted = known("transport_inverse", lambda t, x: {"rho": 1 + x})
    table = fitted.compiled.layout.observations.columns
    misfit = fitted.plot(kinds=["readings"]).axes[0].lines[1]
    np.testing.assert_allclose(misfit.get_ydata(), np.subtract(table["rho"], 1) - table["x"], atol=1e-14)


def test_a_notebook_shows_a_figure_without_pyplot(solution):
    assert solution.plot(kinds=["profiles"])._repr_png_().startswith(b"\x89PNG")


def test_a_band_runs_between_two_quantiles():
    figure = known(UNCERTAIN, lambda t, x, z: {"rho": z + 0 * x}).plot(kinds=["profiles"], at={"x": [0.5]})
    (band,) = figure.axes[0].collections
    heights = band.get_paths()[0].vertices[:, 1]
    assert [heights.min(), heights.max()] == pytest.approx([0.05, 0.95], abs=5e-3)


@pytest.mark.parametrize(("name", "signature"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_files_are_written_whatever_the_name_of_the_spec(solution, tmp_path, name, signature):
    solution.plot(tmp_path / name, kinds=["profiles"])
    assert (tmp_path / name).read_bytes().startswith(signature)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.png", "a.pdf"])
def test_signs_that_no_font_has_give_no_warning(tmp_path, name, caplog):
    figure = known(DIFFUSION | {"name": "稀薄気体 희박"}, lambda t, x: {"rho": x}).plot(
        tmp_path / name, kinds="profiles"
    )
    assert figure.get_suptitle().startswith("稀薄気体 희박")
    assert not [each for each in caplog.records if each.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"out": "spec.yaml"}, "ends in .png or .pdf"),
        ({"kinds": ["pie"]}, "choose from profiles"),
        ({"kinds": ["loss"]}, "not trained"),
        ({"kinds": ["readings"]}, "no observations"),
        ({"kinds": ["maps"], "at": {"t": 0}}, "too few coordinates"),
        ({"at": {"t": 7}}, "outside the domain"),
    ],
)
def test_bad_requests_are_refused(solution, arguments, message):
    with pytest.raises(apnn.InputError, match=message):
        solution.plot(**arguments)
