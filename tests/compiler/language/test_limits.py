"""Each stated limit is enforced, and arbitrary input gives a model or a clean refusal."""

import contextlib
import json
import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apnn import specs
from apnn.compiler.errors import SpecError
from apnn.compiler.language import dump_document, limits, read_model
from apnn.compiler.language.check import BUILTINS
from apnn.compiler.language.load import load_text
from apnn.compiler.language.report import Report
from apnn.compiler.language.tree import Source

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def definitions(first, step, count):
    steps = (step.replace("NEXT", str(index + 1)).replace("THIS", str(index)) for index in range(count))
    return "definitions:\n" + "".join(f"  {line}\n" for line in (*steps, first))


def defined(expression):
    return f"definitions: {{a: {json.dumps(expression)}}}"


TOO_MUCH = {
    "larger than 200 kB": "#" * limits.FILE_BYTES,
    "more than 20 levels": "training: " + "[" * 500 + "]" * 500,
    "more than 100 aliases": "name: &a x\noutputs: [" + "*a, " * 101 + "]",
    "more than 5000 values": definitions("", "aNEXT: &aNEXT [*aTHIS, *aTHIS]", 30).replace("*a0", "1"),
    "longer than": defined("x+" * 5000 + "x"),
    "more than 40 levels": defined("(" * 2000 + "x" + ")" * 2000),
    "exponent": defined("9^9^9"),
    "floating point": defined("exp(exp(exp(100)))"),
    "too large or too small": defined("1e999999999"),
    "1000 terms": defined("sum(x, i, 0, 1e9)"),
    "operations": defined("outer(outer(identity(30), identity(30)), identity(30))"),
    "parts": definitions("a0: x", "aNEXT: aTHIS + sin(aTHIS)", 60),
    "digits": definitions("a0: 1.1", "aNEXT: aTHIS*aTHIS", 60),
    "100 levels": definitions("a300: x", "aTHIS: aNEXT + 1", 300),
    "indices": defined("[[[[[1]]]]]"),
}


@pytest.mark.parametrize("words", TOO_MUCH)
def test_limits(faults, words):
    (fault,) = faults(TOO_MUCH[words])
    assert words in fault.cause


def test_powers_that_would_be_costly_to_take_exactly_go_over_to_floating_point(gas, at_point):
    (power,) = gas("exp(x - 0.123456789012*log(12)) + exp(-999999*log(1e300))")
    assert at_point(power, x=1) == pytest.approx(math.e * 12**-0.123456789012)


def test_extends_may_not_be_endless(write):
    for index in range(limits.EXTENDS_DEPTH + 2):
        write(f"extends: {index + 1}.yaml", f"{index}.yaml")
    with pytest.raises(SpecError, match="deep"):
        read_model(write("extends: 0.yaml"))
    write("extends: spec.yaml", "0.yaml")
    with pytest.raises(SpecError, match="cycle"):
        read_model(write("extends: 0.yaml"))


ATOMS = ["0", "1", "2", "-1", "0.5", "1e300", "inf", "pi", "x", "t", "v", "vx", "v'", "f", "f'", "u", "Kn", "i"]
FUNCTIONS = [*BUILTINS, "dt", "dx", "dvx"]
expressions = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/^<", "==", "and"]), inner),
        st.builds("{}[{}]".format, inner, inner),
        st.builds("[{}, {}]".format, inner, inner),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), st.lists(inner, min_size=1, max_size=3).map(", ".join)),
    ),
    max_leaves=8,
)
words = st.sampled_from(["1e-3", "010", "on", "null", "a, b", "f(a", "x]", "f'", ".inf", "a: b", " ", "<<"]) | st.text()
documents = st.recursive(
    words | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@seeded
@given(expressions | st.text("xv1.e+-*/^()[],'\"<= ρ²", max_size=12))
def test_any_expression_is_read_or_refused(gas, expression):
    with contextlib.suppress(SpecError):
        gas(expression)


@seeded
@given(st.sampled_from(list(read_model("boltzmann_kernel").places)[1:]), documents)
def test_any_value_under_any_key_is_read_or_refused(path, value):
    with contextlib.suppress(SpecError):
        read_model("boltzmann_kernel", [f"{'.'.join(map(str, path))}={json.dumps(value)}"])


@seeded
@given(st.integers(0, 600), st.integers(0, 10), st.text("\n\t :,-[]{}()&*#!|>'\"%?a1\\", max_size=4))
def test_any_damage_to_a_file_is_read_or_refused(tmp_path_factory, start, length, inserted):
    text = specs.path("bgk_wave").read_text(encoding="utf-8")
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_text(text[:start] + inserted + text[start + length :], encoding="utf-8")
    with contextlib.suppress(SpecError):
        read_model(path)


@seeded
@given(documents)
def test_a_dumped_document_reads_back(value):
    source = Source("dump", dump_document({"key": value}), Path())
    assert load_text(source, Report()).plain() == {"key": value}
