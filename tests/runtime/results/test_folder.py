import errno
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import yaml
from problems import gas
from solutions import DIFFUSION, QUICK

import apnn
from apnn.runtime.results import destination, folder

X = np.linspace(0, 1, 9)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A run whose spec names a table, which is then deleted."""
    home = tmp_path_factory.mktemp("saved")
    (home / "my sigma.csv").write_text("x,sigma\n0,1\n0.5,2\n1,1\n")
    spec = DIFFUSION | QUICK | {"definitions": {"sigma": f'table("{home}/my sigma.csv", x)'}}
    solution = apnn.solve(spec, steps=3, seed=7, out=home / "run")
    (home / "my sigma.csv").unlink()
    return solution, home / "run"


@pytest.fixture
def run(saved, tmp_path):
    return Path(shutil.copytree(saved[1], tmp_path / "run"))


def forge(run, name, content):
    """Change a file, and its checksum to match."""
    original = folder.read_run(run)
    for each, data in folder.Run(original.record, {**original.files, name: content}).contents().items():
        (run / each).write_bytes(data)


def test_a_moved_run_gives_the_same_numbers_and_record(saved, run):
    loaded, original = apnn.load(run), saved[0]
    np.testing.assert_array_equal(loaded.evaluate(t=0.1, x=X)["rho"], original.evaluate(t=0.1, x=X)["rho"])
    assert loaded.evaluate(x=0.25, outputs=["sigma"]) == {"sigma": 1.5}
    assert loaded.record == original.record
    assert (loaded.record.seed, loaded.record.steps, loaded.history["step"][-1]) == (7, 3, 3)
    assert loaded.history["loss"][-1] == pytest.approx(sum(loaded.record.loss.values()))
    assert {each.name for each in run.iterdir()} == {*folder.OWN_FILES, "my_sigma.csv"}


def test_the_saved_spec_pins_the_defaults(tmp_path):
    solution = apnn.solve(gas(["v"]) | QUICK | {"loss": {"type": "weighted_l2"}}, steps=1, out=tmp_path / "run")
    document = yaml.safe_load((tmp_path / "run/spec.yaml").read_text())
    assert {"weight", "norm"} <= document["loss"].keys()
    assert document["discretization"]["degree"] == solution.compiled.settings.discretization.degree
    assert apnn.load(tmp_path / "run").compiled.settings == solution.compiled.settings


def test_git_may_change_the_line_ends(run):
    for name in ("spec.yaml", "run.json", "history.csv", "my_sigma.csv"):
        (run / name).write_bytes((run / name).read_bytes().replace(b"\n", b"\r\n"))
    assert apnn.load(run).history["phase"][-1] == "final"


@pytest.mark.parametrize("name", ["spec.yaml", "weights.safetensors", "my_sigma.csv", "run.json"])
def test_a_cut_or_missing_file_is_named(run, name):
    (run / name).write_bytes((run / name).read_bytes()[:-5])
    with pytest.raises(apnn.InputError, match=f"damaged: {name}"):
        apnn.load(run)
    (run / name).unlink()
    with pytest.raises(apnn.InputError, match=name):
        apnn.load(run)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "run format 2.*Upgrade"),
        ({"checks": {"residual": "small"}}, r"damaged: in run.json, at \$.checks.residual"),
        ({"files": {"spec.yaml": "", "weights.safetensors": "", "../other": ""}}, "damaged: in run.json"),
    ],
)
def test_a_foreign_record_is_refused(run, change, message):
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | change))
    with pytest.raises(apnn.InputError, match=message):
        apnn.load(run)


@pytest.mark.parametrize("weights", [b"not tensors", safetensors.torch.save({"other": torch.ones(2)})])
def test_weights_of_something_else_are_refused(run, weights):
    forge(run, "weights.safetensors", weights)
    with pytest.raises(apnn.InputError, match="does not fit the spec"):
        apnn.load(run)


@pytest.mark.parametrize("witness", [b"", b"[]", b'{"points": {"y": [0]}, "values": {"f": [1]}}'])
def test_a_witness_of_something_else_is_refused(run, witness):
    forge(run, "witness.json", witness)
    with pytest.raises(apnn.InputError, match=r"damaged: witness\.json does not fit"):
        apnn.load(run)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text, outside: text + "extends: bgk_wave\n",
        lambda text, outside: text.replace("my_sigma.csv", str(outside)),
        lambda text, outside: text.replace('("my_sigma.csv"', "( '../outside.csv'"),
        lambda text, outside: text + f"observations: {{file: {outside}}}\n",
    ],
)
def test_the_spec_of_a_run_cannot_reach_outside(run, edit):
    outside = Path(shutil.copy(run / "my_sigma.csv", run.parent / "outside.csv"))
    forge(run, "spec.yaml", edit((run / "spec.yaml").read_text(), outside).encode())
    with pytest.raises(apnn.SpecError, match=r"run/spec.yaml:\d+.*(may not extend|not a file of this run)"):
        apnn.load(run)


def test_a_link_cannot_reach_outside(run):
    (run / "my_sigma.csv").symlink_to((run / "my_sigma.csv").rename(run.parent / "outside.csv"))
    with pytest.raises(apnn.InputError, match="leads out of the folder"):
        apnn.load(run)


def test_only_force_replaces_a_run_and_nothing_replaces_other_files(saved, run, tmp_path):
    (run / "old.png").touch()
    with pytest.raises(apnn.InputError, match="--force"):
        saved[0].save(run)
    saved[0].save(run, force=True)
    assert not (run / "old.png").exists()
    for out in (tmp_path, run / "spec.yaml", run / "spec.yaml" / "below", tmp_path / ("long" * 100)):
        with pytest.raises(apnn.InputError, match="--out"):
            saved[0].save(out, force=True)
    assert list(tmp_path.iterdir()) == [run]
    assert apnn.load(run).record == saved[0].record


@pytest.mark.parametrize(
    "names", [["checkpoint.zip"], ["run.json", "spec.yaml"], ["equations.py", "derivation.md", "derivation.tex"]]
)
def test_force_spares_a_folder_that_only_shares_some_names(saved, tmp_path, names):
    for name in [*names, "thesis.tex"]:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("policy.pth", "of another program")
    with pytest.raises(apnn.InputError, match="no part of a run"):
        saved[0].save(tmp_path, force=True)
    assert {each.name for each in tmp_path.iterdir()} == {*names, "thesis.tex"}


@pytest.mark.parametrize("lost", ["spec.yaml", "weights.safetensors"])
def test_force_replaces_a_run_that_has_lost_a_file(saved, run, lost):
    (run / lost).unlink()
    saved[0].save(run, force=True)
    assert apnn.load(run).record == saved[0].record


def test_an_export_spares_the_tables_of_any_run(saved, run):
    forge(run, "readings.csv", b"x,rho\n")
    for name in ("readings.csv", "history.csv"):
        with pytest.raises(apnn.InputError, match="part of a run"):
            saved[0].export(run / name)
    assert folder.read_run(run).files["readings.csv"] == b"x,rho\n"


def test_a_full_disk_leaves_the_earlier_run(saved, run, monkeypatch):
    def fail(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(apnn.ApnnError, match="No space left"):
        saved[0].save(run, force=True)
    assert list(run.parent.iterdir()) == [run]
    assert folder.read_run(run).record == saved[0].record


def test_a_folder_taken_during_training_loses_neither_run(tmp_path):
    def take(report):
        (tmp_path / "run").mkdir(exist_ok=True)
        (tmp_path / "run/theirs").touch()

    with pytest.raises(apnn.ApnnError, match="the result is in"):
        apnn.solve(DIFFUSION | QUICK, steps=1, out=tmp_path / "run", callback=take)
    assert [each.name for each in (tmp_path / "run").iterdir()] == ["theirs"]
    assert apnn.load(next(tmp_path.glob("run.new-*"))).record.steps == 1


@pytest.mark.parametrize(
    ("name", "safe"), [("../../etc", "etc"), ("..", "spec"), ("Sod's tube: ε=1", "Sod_s_tube_ε=1"), ("-x\n", "x")]
)
def test_a_name_becomes_one_part_of_a_path(name, safe):
    assert destination.folder_name(name) == safe
