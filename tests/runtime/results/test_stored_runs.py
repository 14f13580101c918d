"""A saved run keeps its meaning. If this fails, old weights now stand for another function: see docs/runs.md."""

import json

import pytest
import yaml
from solutions import DIFFUSION, QUICK
from stored_runs import HOME, SOLVERS, VALUES, values

import apnn
from apnn.runtime.network import encoding, layers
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


@pytest.mark.parametrize(
    ("name", "module", "constant", "value"),
    [
        ("front", encoding, "FAN", 3.01),
        ("uncertain", encoding, "SLOWEST_RATE", 0.51),  # it shapes the initial layer alone
        ("walls", encoding, "DECAY", 1.51),
        ("front", layers, "FRONT_REACH", 4.4),
    ],
)
def test_a_run_is_refused_by_code_that_would_give_other_values(name, module, constant, value, monkeypatch):
    monkeypatch.setattr(module, constant, value)
    with pytest.raises(apnn.InputError, match=r"does not give the values of f .* Open it with apnn \d"):
        apnn.load(HOME / name)


@pytest.mark.parametrize("name", ["front", "uncertain", "classical"])
def test_the_witness_holds_the_unknowns(name):
    witness = json.loads((HOME / name / "witness.json").read_text())
    found = apnn.load(HOME / name).evaluate(witness["points"], outputs=list(witness["values"]))
    assert witness["values"] == {key: pytest.approx(each, rel=1e-9, abs=1e-11) for key, each in found.items()}


def test_a_run_names_the_outputs_that_its_spec_left_to_the_default(tmp_path):
    compiled = apnn.compile(DIFFUSION | QUICK | {"outputs": None, "definitions": {"j": "[average(v*f), rho]"}}).compiled
    files = take_snapshot(compiled)
    assert yaml.safe_load(files["spec.yaml"])["outputs"] == ["rho", "j_0", "j_1"]
    assert compile_snapshot(files, tmp_path).model.outputs == compiled.model.outputs
