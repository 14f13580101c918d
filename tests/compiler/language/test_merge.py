"""`extends`, `--set`, and the document that a run folder keeps."""

import dataclasses
import shutil
import subprocess
import sys

import pytest

from apnn import specs
from apnn.compiler import graph
from apnn.compiler.errors import SpecError
from apnn.compiler.language import dump_document, read_model

WALLS = "extends: slab.yaml\nboundary: {x: {lower: {diffuse: {T: 2, u: 1}}, upper: {inflow: 0}}}"


def mathematics(model):
    """The model without its places and paths."""
    return dataclasses.replace(
        model,
        places={},
        files=list(model.files),
        equations=[(each.left, each.right) for each in model.equations],
        conditions=[(each.left, each.right) for each in model.conditions],
        boundary=[(each.unknown, each.side, each.kind, each.data) for each in model.boundary],
    )


def test_mappings_merge_and_null_removes():
    model = read_model({"extends": "bgk_wave", "parameters": {"a": 2}, "scaling": None, "outputs": ["T"]})
    assert (list(model.parameters), model.knudsen, list(model.outputs)) == (["Kn", "a"], None, ["T"])


def test_the_name_is_not_inherited(write):
    assert read_model(write("extends: bgk_wave", "mine.yaml")).name == "mine"


def test_a_file_may_extend_the_library_spec_of_its_own_name(write):
    assert "Kn" in read_model(write("extends: bgk_wave.yaml", "bgk_wave.yaml")).parameters


def test_a_parameter_a_variable_and_a_side_replace_whole(write):
    write(
        WALLS + "\nparameters: {eps: {range: [0.1, 1], scale: log}}"
        "\nuncertainty: {variables: {z: {distribution: uniform, range: [0, 1], size: 2}}}",
        "base.yaml",
    )
    model = read_model(
        write("""
        extends: base.yaml
        parameters: {eps: {range: [0, 1]}}
        uncertainty: {variables: {z: {distribution: normal}}}
        boundary: {x: {lower: {diffuse: {T: 3}}}}
        """)
    )
    assert not model.parameters["eps"].log
    assert [each.symbol.label for each in model.uncertainty.variables] == ["z"]
    assert [dict(each.data) for each in model.boundary] == [{"T": 3, "u": (0,)}, {"value": 0}]


def test_a_setting_changes_only_the_key_that_it_names(write):
    model = read_model(write(WALLS), ["boundary.x.lower.diffuse.T=3", "eps=1e-8", "training.polish=1e-3"])
    assert dict(model.boundary[0].data) == {"T": 3, "u": (1,)}
    assert (model.parameters["eps"].value, model.document["training"]) == (1e-8, {"polish": 0.001})
    assert model.place("training", "polish").file == "--set"


def test_one_side_of_a_shared_condition_can_change(write):
    path = write("extends: slab.yaml\nboundary: {x: specular}")
    assert [each.kind for each in read_model(path, ["boundary.x.lower.inflow=1"]).boundary] == ["inflow", "specular"]


def test_a_new_loss_type_drops_what_it_cannot_use():
    assert read_model("bgk_wave", ["loss.type=l2"]).document["loss"] == {"type": "l2"}
    assert read_model({"extends": "bgk_wave", "loss": {"type": "apnn"}}).loss.weight is None
    assert read_model("bgk_wave", ["loss.type=weighted_l2"]).loss.weight is not None


def test_settings_can_add_an_output():
    model = read_model("bgk_wave", ["definitions.flux=[rho*u[0], max(T, 1)]", "outputs=[flux]"])
    assert list(model.outputs) == ["flux_0", "flux_1"]


def test_a_fault_is_shown_where_it_was_written(write, faults):
    (in_setting,) = faults("", "eps=2*sigma")
    assert (in_setting.place.file, in_setting.place.text, in_setting.place.column) == ("--set", "eps=2*sigma", 7)
    (in_parent,) = faults("parameters: {eps: null}")
    assert in_parent.place.file.endswith("slab.yaml") and in_parent.place.line == 9
    assert faults("", "Eps=1")[0].fix == "did you mean `eps`?"
    assert "KEY=VALUE" in faults("", "eps")[0].cause


def test_a_missing_spec_suggests_a_library_name():
    with pytest.raises(SpecError, match="did you mean `bgk_wave`"):
        read_model("bgk_wav")


@pytest.mark.parametrize("name", specs.names())
def test_a_library_spec_reads_back_from_its_document(name, write, tmp_path):
    model = read_model(name)
    for plain_name, path in model.files.items():
        shutil.copy(path, tmp_path / plain_name)
    assert mathematics(read_model(write(dump_document(model.document)))) == mathematics(model)


def test_tables_belong_to_their_file_and_travel_with_the_document(write, tmp_path):
    write("x,s\n1,3\n0,2\n", "a/data.csv")
    write("t;x;rho\n0,5;0,25;1\n", "data.csv")
    write('extends: ../slab.yaml\ndefinitions: {s: 1 + table("data.csv", x)}\ninitial: {f: s}', "a/base.yaml")
    model = read_model(write("extends: a/base.yaml\nobservations: {file: ./data.csv}"))
    (table,) = graph.find(graph.Table, *model.initial.values()).values()
    assert (table.abscissae, table.ordinates) == ((0, 1), (2, 3))
    assert model.observations.columns == {"t": (0.5,), "x": (0.25,), "rho": (1,)}
    copy = write(dump_document(model.document), "run/spec.yaml")
    for name, path in model.files.items():
        shutil.copy(path, copy.parent / name)
    assert mathematics(read_model(copy)) == mathematics(model)


def test_reading_a_spec_imports_neither_torch_nor_numpy():
    script = (
        "import sys, apnn.compiler.language as l; l.read_model('bgk_wave'); print({'torch', 'numpy'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
