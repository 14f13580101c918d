import io
import json
import runpy
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import xarray
import yaml
from solutions import DIFFUSED, DIFFUSION, QUICK, command

import apnn
from apnn import cli, specs


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heat.yaml").write_text(json.dumps(DIFFUSION | {"exact": {"rho": DIFFUSED}}))
    Path("quick.yaml").write_text(json.dumps(DIFFUSION | QUICK | {"name": "../a b"}))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "reference"
    apnn.reference(DIFFUSION, out=out)
    return out


def table(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True, ndmin=1)


def diffused(rows):
    return 1 + 0.5 * np.exp(-4 * np.pi**2 * rows["t"] / 3) * np.cos(2 * np.pi * rows["x"])


def test_from_a_spec_to_a_checked_picture(capsys, reference):
    status, summary, messages = command(capsys, "solve", "heat.yaml", "--steps", 150, "--seed", 3, "--plot")
    assert status == 0
    assert messages.endswith("saved runs/heat\nwrote runs/heat/solution.png\n")
    assert Path("runs/heat/solution.png").read_bytes().startswith(b"\x89PNG")
    assert command(capsys, "show", "runs/heat") == (0, summary, "")
    record = json.loads(command(capsys, "show", "runs/heat", "--json")[1])
    assert (record["method"], record["seed"], record["trusted"]) == ("network", 3, True)
    assert record["exact_errors"]["rho"] < 1e-2
    comparison = json.loads(command(capsys, "compare", "runs/heat", reference, "--json")[1])
    assert comparison["relative"]["rho"]["L2"] == pytest.approx(record["exact_errors"]["rho"], rel=0.2)


def test_a_run_that_fails_its_check_is_saved_and_exits_3(capsys):
    status, _, messages = command(capsys, "solve", "quick.yaml", "--steps", 1)
    assert status == 3
    assert "Do not trust" in messages
    status, values, messages = command(capsys, "evaluate", "runs/a_b", "--grid", 3)
    assert (status, len(table(values))) == (0, 9)
    assert "Do not trust" in messages


def test_the_limit_is_a_run_like_any_other(capsys):
    assert command(capsys, "reference", "heat.yaml", "--limit", "--set", "eps=1")[0] == 0
    rows = table(command(capsys, "evaluate", "runs/heat-limit", "--grid")[1])
    assert len(rows) == 11 * 101
    np.testing.assert_allclose(rows["rho"], diffused(rows), atol=1e-4)


def test_points_come_back_in_order_with_their_outputs(capsys, reference):
    Path("points.csv").write_text("x;label;t\n0,7;b;0,1\n0,2;a;0\n0,7;b;0,1\n")
    status, text, messages = command(capsys, "evaluate", reference, "--at", "points.csv", "--expr", "twice = 2*rho")
    rows = table(text)
    assert (status, messages, rows.dtype.names) == (0, "", ("x", "t", "rho", "twice"))
    assert rows["x"].tolist() == [0.7, 0.2, 0.7]
    np.testing.assert_allclose(rows["twice"], 2 * diffused(rows), atol=1e-4)


@pytest.mark.parametrize("axes", [["t=0,0.1", "x=0:1:3"], ["x=::3,t=0:0.1:2"], ["3", "--grid", "t=0,0.1"]])
def test_grids(capsys, reference, axes):
    rows = table(command(capsys, "evaluate", reference, "--grid", *axes)[1])
    assert rows[["t", "x"]].tolist() == [(t, x) for t in (0, 0.1) for x in (0, 0.5, 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve nothing.yaml", "neither a file nor a library spec"),
        ("solve quick.yaml --set esp=1", "eps"),
        ("solve quick.yaml --time 0", "positive number of seconds"),
        ("solve quick.yaml --time nan", "positive number of seconds"),
        ("solve quick.yaml --steps 0", "at least 1"),
        ("solve quick.yaml --steps many", "Invalid value"),
        ("solve quick.yaml --seed -1", "seed must be"),
        ("solve quick.yaml --device cuda:99", "no device 'cuda:99'"),
        ("solve quick.yaml --out heat.yaml --force", "is a file"),
        ("solve quick.yaml --out . --force", "working folder"),
        ("solve quick.yaml --out RUN", "--force"),
        ("compile quick.yaml --out RUN", "--force"),
        ("reference quick.yaml --tolerance -1", "tolerance"),
        ("show .", "not a run"),
        ("evaluate RUN", "either --at"),
        ("evaluate RUN --at missing.csv", "cannot be read"),
        ("evaluate RUN --grid t=1", "outside the domain"),
        ("evaluate RUN --grid x=0:1", "not a new axis"),
        ("evaluate RUN --grid x=0:1:0", "FIRST:LAST:COUNT"),
        ("evaluate RUN --grid x=left", "not a value of x"),
        ("evaluate RUN --grid 100000", "limit is"),
        ("evaluate RUN --grid --expr q=rho*", "--expr:1"),
        ("evaluate RUN --grid --sobol", "has none"),
        ("plot RUN --out heat.yaml", "ends in .png"),
        ("export RUN --out heat.yaml", "ends in .nc"),
        ("export RUN t=5", "outside the domain"),
        ("export RUN --distributions --out all.vtr 2000", "limit is"),
        ("new heat", "exists"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(capsys, reference, arguments, message):
    before = {path: path.read_bytes() for path in [*Path().iterdir(), *reference.iterdir()]}
    status, data, messages = command(capsys, *(reference if each == "RUN" else each for each in arguments.split()))
    assert (status, data) == (2, "")
    assert message in messages
    assert {path: path.read_bytes() for path in [*Path().iterdir(), *reference.iterdir()]} == before


def test_validate_reports_on_every_spec(capsys):
    Path("bad.yaml").write_text("extends: heat.yaml\ndefinitions:\n  sigma: 1 + y\n")
    status, text, _ = command(capsys, "validate", "bad.yaml", "heat.yaml", "--json")
    bad, good = json.loads(text)
    assert (status, bad["valid"], good["valid"]) == (2, False, True)
    assert [bad["diagnostics"][0][key] for key in ("file", "line", "column")] == ["bad.yaml", 3, 14]
    assert command(capsys, "validate", "heat.yaml")[:2] == (0, "heat.yaml: valid\n")


def test_compiling_again_renews_the_module_and_keeps_other_files(capsys):
    assert command(capsys, "compile", "heat.yaml")[0] == 0
    Path("compiled/heat/mine.py").touch()
    assert command(capsys, "compile", "heat.yaml", "--set", "eps=0.25")[0] == 0
    assert Path("compiled/heat/equations.py").read_text() == apnn.compile("heat.yaml", set={"eps": 0.25}).source
    assert "Equations" in runpy.run_path("compiled/heat/equations.py")
    files = {"equations.py", "derivation.md", "derivation.tex", "mine.py"}
    assert {each.name for each in Path("compiled/heat").iterdir()} == files


def test_new_writes_a_whole_spec_that_follows_the_schema(capsys):
    assert [line.split()[0] for line in command(capsys, "list")[1].splitlines()] == specs.names()
    assert command(capsys, "new", "mine", "--from", "transport_uncertain", "--set", "eps=0.5")[0] == 0
    document = yaml.safe_load(Path("mine.yaml").read_text())
    assert (document["name"], document["parameters"], "extends" in document) == ("mine", {"eps": 0.5}, False)
    jsonschema.validate(document, json.loads(command(capsys, "schema")[1]))
    assert command(capsys, "validate", "mine.yaml")[0] == 0


def test_version_and_help(capsys):
    assert command(capsys, "--version")[:2] == (0, f"apnn {apnn.__version__}\n")
    for each in cli.APNN.registered_commands:
        assert f"  apnn {each.name}" in command(capsys, each.name, "--help")[1].partition("\n")[2]


def test_plot_and_export_write_into_the_run(capsys, reference):
    run = shutil.copytree(reference, "copy")
    assert command(capsys, "plot", run, "--kind", "profiles")[0] == 0
    assert command(capsys, "export", run, 5, "t=0.1", "--expr", "twice=2*rho")[0] == 0
    assert {"solution.png", "report.html"} <= {each.name for each in Path(run).iterdir()}
    dataset = xarray.load_dataset("copy/solution.nc")
    assert dict(dataset.sizes) == {"x": 5}
    np.testing.assert_allclose(dataset["twice"], 2 * diffused(dataset), atol=1e-4)
