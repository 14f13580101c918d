"""The JSON Schema as an editor uses it: on one file, read as plain YAML 1.2."""

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from apnn import specs
from apnn.compiler.language.schema import editor_schema


def complaints(text):
    document = YAML(typ="safe", pure=True).load(text)
    return [each.message for each in Draft202012Validator(editor_schema()).iter_errors(document)]


@pytest.mark.parametrize("schema", [specs.schema(), editor_schema()], ids=["merged", "as written"])
def test_the_schema_is_valid_and_describes_every_key(schema):
    def undescribed(part):
        if isinstance(part, dict):
            yield from (key for key, each in part.get("properties", {}).items() if not each.get("description"))
        for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
            yield from undescribed(each)

    Draft202012Validator.check_schema(schema)
    assert not list(undescribed(schema))


def test_an_editor_accepts_the_library():
    found = {name: complaints(specs.path(name).read_text(encoding="utf-8")) for name in specs.names()}
    assert not {name: each for name, each in found.items() if each}


def test_an_editor_accepts_a_variant_that_states_little_and_removes_keys():
    assert not complaints("{extends: sod, scaling: null, domain: {time: {t: [0, 1]}}, boundary: {x: {upper: null}}}")


@pytest.mark.parametrize(
    "text",
    [
        "{domain: {time: {t: [0, 1]}}, equation: dt(f) = -f}",
        "{domain: {velocity: {v: real}}}",
        "{extends: sod, boundry: {x: periodic}}",
        "{extends: sod, loss: {type: l3}}",
        "{extends: sod, training: {steps: 0}}",
    ],
)
def test_an_editor_marks_a_fault(text):
    assert complaints(text)
