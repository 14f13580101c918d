"""Files are read back by other means than wrote them: netCDF4 itself, NumPy, and the VTK format's rules."""

import base64
from xml.etree import ElementTree

import netCDF4
import numpy as np
import pytest
import xarray
from problems import gas, varied
from solutions import DIFFUSION, known

import apnn
from apnn.runtime.results import grids
from apnn.runtime.results.table import csv_pieces

NAME = '=1+1 <b>"ρ" & $x$'


@pytest.fixture(scope="module")
def line():
    return known(DIFFUSION | {"name": NAME}, lambda t, x: {"rho": 1 + t * x}).with_outputs(ρ="2*rho", odd="v*f")


@pytest.fixture(scope="module")
def plane():
    solution = known("transport_2d", lambda t, x, y: {"rho": t + 2 * x + 4 * y})
    return solution.with_outputs(pair="[rho, x]")


def read_grid(path):
    """The axes, the arrays as (Z, Y, X, components), and the field data."""

    def content(array):
        raw = base64.b64decode(array.text)
        assert int.from_bytes(raw[:8], "little") == len(raw) - 8
        return raw[8:-1].decode() if array.get("type") == "String" else np.frombuffer(raw[8:], "<f8")

    grid = ElementTree.parse(path).find("RectilinearGrid")
    shape = [int(last) + 1 for last in grid.get("WholeExtent").split()[::-2]]
    arrays = {
        each.get("Name"): content(each).reshape(*shape, int(each.get("NumberOfComponents")))
        for each in grid.find("Piece/PointData")
    }
    fields = {each.get("Name"): content(each) for each in grid.find("FieldData")}
    return [content(each).tolist() for each in grid.find("Piece/Coordinates")], arrays, fields


def test_netcdf_has_named_dimensions_and_enough_to_solve_again(line, tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "SLAB_POINTS", 7)
    line.export(tmp_path / "a.nc", points=4, t=[0, 0.05, 0.1], distributions=True)
    with netCDF4.Dataset(tmp_path / "a.nc") as file:
        assert (file["ρ"].dimensions, file["f"].dimensions) == (("t", "x"), ("t", "x", "v"))
        rho = 1 + np.outer(file["t"][:], file["x"][:])
        np.testing.assert_allclose(file["ρ"][:], 2 * rho)
        np.testing.assert_allclose(file["odd"][:], rho[..., None] * file["v"][:], atol=1e-12)
        assert (file.title, file.method, file.trusted, file["eps"][:], file["t"].axis) == (
            NAME,
            "network",
            1,
            1e-6,
            "T",
        )
        (tmp_path / "again.yaml").write_text(file.spec)
    assert (
        apnn.compile(tmp_path / "again.yaml").compiled.document
        == apnn.compile(DIFFUSION | {"name": NAME}).compiled.document
    )
    xarray.testing.assert_identical(
        xarray.load_dataset(tmp_path / "a.nc"), line.to_xarray(points=4, t=[0, 0.05, 0.1], distributions=True)
    )


def test_a_csv_file_reads_back_as_a_table_of_the_run(plane, tmp_path):
    plane.export(tmp_path / "a.csv", t=0.1, points=3, distributions=True)
    rows = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)
    assert len(rows) == 27
    np.testing.assert_allclose(rows["f"], rows["t"] + 2 * rows["x"] + 4 * rows["y"])
    np.testing.assert_allclose(rows["omega_1"], np.sin(rows["azimuth"]))
    assert apnn.compare(plane, tmp_path / "a.csv").absolute["f"]["Linf"] < 1e-12


def test_numbers_in_csv_read_back_exactly():
    values = np.random.default_rng(0).integers(2**63, size=500).view(np.float64)
    parts = [{"a": values[np.isfinite(values)], "b": np.array(-0.0)}, {"a": np.array([np.nan, -np.inf]), "b": 1e22}]
    header, *lines = b"".join(csv_pieces(parts)).decode().splitlines()
    assert header == "a,b"
    np.testing.assert_array_equal([float(each.split(",")[0]) for each in lines], [*parts[0]["a"], np.nan, -np.inf])


def test_a_series_has_a_grid_for_each_time_with_vectors(plane, tmp_path):
    plane.export(tmp_path / "a&b.pvd", t=[0.1, 0], x=[1, 0.5, 0], y=[0, 1])
    steps = ElementTree.parse(tmp_path / "a&b.pvd").findall("Collection/DataSet")
    assert [float(each.get("timestep")) for each in steps] == [0, 0.1]
    axes, arrays, fields = read_grid(tmp_path / steps[1].get("file"))
    assert axes == [[0, 0.5, 1], [0, 1], [0]]
    np.testing.assert_allclose(arrays["rho"][0, :, :, 0], [[0.1, 1.1, 2.1], [4.1, 5.1, 6.1]])
    np.testing.assert_allclose(arrays["pair"][0, 1, 1], [5.1, 0.5, 0])
    assert fields["TimeValue"] == 0.1


def test_one_grid_may_span_time_and_phase_space(line, tmp_path):
    line.export(tmp_path / "a.vtr", t=[0, 0.1], x=[0.5], v=[-1, 0, 1])
    axes, arrays, fields = read_grid(tmp_path / "a.vtr")
    assert axes == [[0.5], [0, 0.1], [-1, 0, 1]]
    np.testing.assert_allclose(arrays["odd"][:, :, 0, 0], np.outer([-1, 0, 1], [1, 1.05]), atol=1e-12)
    assert (fields["title"], fields["AxisTitleForZ"]) == (NAME, "v")


def test_statistics_of_the_distribution_lie_on_the_grid():
    uncertainty = {"variables": {"z": {"distribution": "uniform", "range": [0, 1]}}, "method": "galerkin", "modes": 3}
    spec = varied(DIFFUSION, uncertainty=uncertainty, definitions={"sigma": "1 + z"})
    dataset = known(spec, lambda t, x, z: {"rho": z * x}).with_outputs(odd="v*f").to_xarray(t=0, v=[-1, 0.5], points=3)
    np.testing.assert_allclose(dataset["odd_mean"], dataset.x * dataset.v / 2, atol=1e-12)
    np.testing.assert_allclose(dataset["odd_std"], dataset.x * abs(dataset.v) / np.sqrt(12), atol=1e-12)


def test_listed_velocities_are_numbered():
    velocity = {"v": {"values": [[1, 0], [0, 1], [-1, 0], [0, -1]], "weights": [0.25] * 4}}
    spec = varied(DIFFUSION, domain={"velocity": velocity}, equation="eps*dt(f) + v[0]*dx(f) = (rho - f)/eps")
    solution = known(spec, lambda t, x: {"rho": 2 + 0 * x}).with_outputs(side="v[1]*f")
    dataset = solution.to_xarray(t=0, x=0, distributions=True)
    assert dataset["side"].dims == ("velocity_index",)
    np.testing.assert_allclose(dataset["side"], [0, 2, 0, -2], atol=1e-12)
    with pytest.raises(apnn.InputError, match="either by velocity_index or by"):
        solution.evaluate(t=0, x=0, velocity_index=1, v_0=0)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xlsx", {}, "ends in .nc"),
        ("a.pvd", {"distributions": True, "points": 2}, "three axes at most, and this one has x, vx, vy, vz"),
        ("a.nc", {"t": [[0, 0.1]]}, "a list of numbers"),
        ("a.nc", {"points": 0}, "at least one point"),
    ],
)
def test_a_refused_export_writes_nothing(tmp_path, name, options, message):
    solution = known(gas(["vx", "vy", "vz"]), lambda t, x: {"rho": 1 + 0 * x, "ux": 0 * x, "T": 1 + 0 * x})
    with pytest.raises(apnn.InputError, match=message):
        solution.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
