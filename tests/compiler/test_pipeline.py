"""The settings, their schema, and the spec with every default pinned."""

import dataclasses
import typing

import pytest
import yaml
from problems import BGK, BOLTZMANN, COUETTE, FOKKER_PLANCK, INFLOW, TRANSPORT, VLASOV_POISSON, varied

from apnn import specs
from apnn.compiler.errors import SpecError
from apnn.compiler.language import dump_document
from apnn.compiler.pipeline import compile_spec
from apnn.compiler.settings import AxisBasis, Discretization, FrontShape, Network, Training

JSON_TYPES = {int: "integer", float: "number", bool: "boolean", tuple: "array", dict: "object"}


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("network", Network),
        ("discretization", Discretization),
        ("axis_basis", AxisBasis),
        ("front", FrontShape),
        ("training", Training),
    ],
)
def test_the_schema_states_the_fields_of_the_settings(name, record):
    stated, hints = specs.schema()["$defs"][name]["properties"], typing.get_type_hints(record)
    assert set(stated) == {each.name for each in dataclasses.fields(record) if each.metadata.get("stated", True)}
    for key, schema in stated.items():
        assert schema["description"]
        if typing.get_origin(hints[key]) is typing.Literal:
            assert schema["enum"] == list(typing.get_args(hints[key]))
        else:
            assert schema["type"] == JSON_TYPES[typing.get_origin(hints[key]) or hints[key]]


@pytest.mark.parametrize(
    "spec",
    [
        TRANSPORT,
        COUETTE,
        INFLOW,
        varied(BGK, initial={"f": "maxwellian(2 + tanh(100*x), 0, 1)"}, boundary={"x": "neumann"}),
        FOKKER_PLANCK,
        VLASOV_POISSON,
        {"extends": "transport_uncertain"},
        varied(BOLTZMANN, uncertainty={"modes": None}),
        varied(BGK, loss={"weight": None}, initial={"f": "maxwellian(2 + sin(2*pi*x), [0.3, 0, 0], 0.3)"}),
        varied(BGK, initial={"f": "maxwellian(1, 0, 5.5 + 5*sin(2*pi*x))"}),
    ],
)
def test_the_pinned_spec_compiles_to_the_same_problem(spec, tmp_path):
    compiled = compile_spec(spec)
    (tmp_path / "pinned.yaml").write_text(dump_document(compiled.document), encoding="utf-8")
    again = compile_spec(tmp_path / "pinned.yaml")
    assert (again.settings, again.source) == (compiled.settings, compiled.source)
    pinned = yaml.safe_load((tmp_path / "pinned.yaml").read_text(encoding="utf-8"))
    assert pinned["loss"]["type"] == compiled.system.loss.type
    assert ("weight" in pinned["loss"]) == (pinned["loss"]["type"] == "weighted_l2")
    assert again.document == compiled.document


def test_a_whole_number_may_be_written_with_an_exponent():
    settings = compile_spec(TRANSPORT, ["training.steps=1e3", "discretization.axes.v.size=8.0"]).settings
    assert [repr(settings.training.steps), repr(settings.discretization.axes["v"].size)] == ["1000", "8"]


def test_a_parameter_may_be_a_vector_or_follow_a_random_variable():
    common = [
        "uncertainty={variables: {z: {distribution: uniform, range: [-1, 1]}}}",
        "initial.f=maxwellian(density, flow, 1)",
    ]
    as_parameters, as_definitions = (
        compile_spec("bgk_wave", [*common, f"{section}={{density: 2 + z, flow: [Kn, 0.1*z, 0]}}"])
        for section in ("parameters", "definitions")
    )
    assert as_parameters.system.start == as_definitions.system.start
    assert "flow" in as_parameters.latex


def test_an_exact_value_that_cannot_be_emitted_is_refused_beforehand():
    with pytest.raises(SpecError, match="does not separate"):
        compile_spec(TRANSPORT, ["exact.f=average(exp(x*v*v'))"])
