"""A saved run keeps its meaning. If this fails, old weights now stand for another function: see docs/runs.md."""

import json

import pytest
import yaml
from solutions import DIFFUSION, QUICK
from stored_runs import HOME, SOLVERS, VALUES, values

import apnn
from apnn.runtime.network.encoding import Encoding
from apnn.runtime.results.snapshot import compile_snapshot, take_snapshot


@pytest.mark.parametrize("name", SOLVERS)
def test_a_stored_run_gives_the_numbers_that_it_gave(name, monkeypatch):
    solution, stored = apnn.load(HOME / name), json.loads((HOME / name / VALUES).read_text())
    expected = {key: pytest.approx(each, rel=1e-9, abs=1e-11) for key, each in stored["values"].items()}
    assert values(solution, stored["points"]) == expected
    if solution.record.method == "network":  # and they would show a slight change of the inputs
        encode = Encoding.__call__
        monkeypatch.setattr(Encoding, "__call__", lambda *given: {k: 1.001 * v for k, v in encode(*given).items()})
        assert values(solution, stored["points"]) != expected


def test_a_run_names_the_outputs_that_its_spec_left_to_the_default(tmp_path):
    compiled = apnn.compile(DIFFUSION | QUICK | {"outputs": None, "definitions": {"j": "[average(v*f), rho]"}}).compiled
    files = take_snapshot(compiled)
    assert yaml.safe_load(files["spec.yaml"])["outputs"] == ["rho", "j_0", "j_1"]
    assert compile_snapshot(files, tmp_path).model.outputs == compiled.model.outputs
