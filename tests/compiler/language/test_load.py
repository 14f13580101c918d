"""YAML as people write it, and where messages point."""

from fractions import Fraction

import numpy as np
import pytest

from apnn.compiler import graph
from apnn.compiler.errors import SpecError
from apnn.compiler.language import read_model


def pointed_at(diagnostic):
    place = diagnostic.place
    return place.text[place.column - 1 :][: place.length]


@pytest.mark.parametrize(("written", "value"), [("1e-3", 0.001), ("010", 10), ("1.", 1), (".5", 0.5), ("2/3", 2 / 3)])
def test_numbers_mean_what_they_say(slab, written, value):
    assert slab(f"parameters: {{eps: {written}}}").parameters["eps"].value == value


def test_words_that_yaml_takes_for_booleans_are_names(slab, at_point):
    model = slab("parameters: {on: 2, no: 3, y: 5}\ndefinitions: {off: on, n: off*no*y}\noutputs: [off, n]")
    assert at_point(model.outputs["n"], on=2, no=3, y=5) == 30


def test_commas_and_indices_stay_in_their_expression(slab):
    model = slab("""
        domain: {space: {x: [min(0, 1), max(2, 3)]}}
        definitions: {g(a, b): a*b, w: [1, 2], p: g(w[1], 4)}
        boundary: {x: {inflow: maxwellian(1, 0, 1)}}
        outputs: [p]
    """)
    assert (model.space[0].lower, model.space[0].upper, model.outputs["p"]) == (0, 3, 8)
    assert isinstance(model.boundary[0].data["value"].op, graph.Gaussian)


def test_a_file_from_windows_reads_alike(write):
    clean = write("extends: slab.yaml\nname: ρ\ninitial:\n  f: >\n    1 +\n    x\n")
    expected = read_model(clean)
    clean.write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"))
    assert read_model(clean).document == expected.document


def test_anchors_and_merge_keys(slab):
    model = slab("boundary: {x: {lower: {diffuse: &wall {T: 2}}, upper: {diffuse: {<<: *wall, u: 1}}}}")
    assert [(each.data["T"], each.data["u"]) for each in model.boundary] == [(2, (0,)), (2, (1,))]


def test_python_values_serve_in_a_mapping():
    model = read_model(
        {
            "extends": "transport_periodic",
            "domain": {"space": {"x": np.array([0, 2.5])}, "internal": {"I": (0, float("inf"))}},
            "parameters": {"eps": np.float64(1e-8), "third": Fraction(1, 3)},
            "definitions": {"rho": "integral(f)"},
        }
    )
    assert (model.space[0].upper, model.internal[0].upper) == (2.5, np.inf)
    assert [each.value for each in model.parameters.values()] == [1e-8, 1 / 3]


@pytest.mark.parametrize(
    ("changes", "cause", "line", "word"),
    [
        ("parameters:\n  a: 1\n  a: 2", "given twice", 4, "a"),
        ("boundary: {x: {inflow: 0,5}}", "a comma ends a value", 2, "5"),
        ("parameters: {eps:1}", "one word", 2, "eps:1"),
        ("parameters:\n\teps: 1", "tab", 3, "\t"),
        ("definitions:\n  a: [1, 0]*2", "not valid YAML", 3, "*"),
        ("name: a\n---\nname: b", "second YAML document", 3, "---"),
        ("name: !!python/name:len a", "tags", 2, "!!python/name:len a"),
        ("initial:\n  f: 1 + sigma", "not defined", 3, "sigma"),
        ('initial: {f: "1 +  sigma"}', "not defined", 2, "sigma"),
        ("definitions:\n  a: 'integral(f''*v''*sigma)'", "not defined", 3, "sigma"),
        ("initial:\n  f: >  # sigma\n    1 + x\n\n      + sigma", "not defined", 6, "sigma"),
        ("initial:\n  f: 1 + x\n     + sigma", "not defined", 4, "sigma"),
        ("scalling: {knudsen: eps}", "no key `scalling`", 2, "scalling"),
    ],
)
def test_a_message_points_at_the_fault(faults, changes, cause, line, word):
    (fault,) = faults(changes)
    assert cause in fault.cause
    assert (fault.place.line, pointed_at(fault)) == (line, word)


def test_a_long_line_is_shown_around_the_fault(faults):
    (fault,) = faults("initial: {f: " + "x + " * 200 + "sigma" + " + x" * 200 + "}")
    _, shown, marks, _ = str(fault).splitlines()
    assert len(shown) < 200 and shown.index("sigma") == marks.index("^^^^^")


def test_every_fault_comes_in_one_pass_and_none_cascades(faults):
    found = faults("""
        paramters: {a: 1}
        definitions:
          b: 2 a
          c: b + a
          d: cso(x) + nothing
        initial: {f: c*d}
        boundary: {x: {lower: {inflw: 1}, upper: specular}}
        loss: {type: l3}
        outputs: [c, rh0]
    """)
    assert [pointed_at(each) for each in found] == ["paramters", "a", "cso", "nothing", "inflw", "l3", "rh0"]
    assert [found[index].fix for index in (0, 2, 4, 6)] == [
        f"did you mean `{word}`?" for word in ("parameters", "cos", "inflow", "rho")
    ]


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"- a", "mapping"), (b"name: \xe9", "UTF-8")])
def test_a_file_that_is_no_spec(tmp_path, content, cause):
    (tmp_path / "spec.yaml").write_bytes(content)
    with pytest.raises(SpecError, match=cause):
        read_model(tmp_path / "spec.yaml")
