"""Each stated limit is enforced, and arbitrary input gives a model or a clean refusal."""

import contextlib
import json
import math
from pathlib import Path

import pytest
from arbitrary import CASES, documents
from hypothesis import given, settings
from hypothesis import strategies as st

from apnn.compiler.errors import SpecError
from apnn.compiler.language import dump_document, limits, read_model
from apnn.compiler.language.load import load_text
from apnn.compiler.language.report import Report
from apnn.compiler.language.tree import Source

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def definitions(first, step, count):
    steps = (step.replace("NEXT", str(index + 1)).replace("THIS", str(index)) for index in range(count))
    return "definitions:\n" + "".join(f"  {line}\n" for line in (*steps, first))


def defined(expression):
    return f"definitions: {{a: {json.dumps(expression)}}}"


NORMAL = "distribution: normal"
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
    "30000 operations": defined("sum(sum(sin(i*x + j), i, 1, 999), j, 1, 999)"),
    "parts": definitions("a0: x", "aNEXT: aTHIS + sin(aTHIS)", 60),
    "digits": definitions("a0: 1.1", "aNEXT: aTHIS*aTHIS", 60),
    "100 levels": definitions("a300: x", "aTHIS: aNEXT + 1", 300),
    "order above 8": defined("dx(" * 9 + "rho" + ")" * 9),
    "1001 random variables": f"uncertainty: {{variables: {{a: {{{NORMAL}, size: 1000}}, b: {{{NORMAL}}}}}}}",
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


@pytest.mark.parametrize("kind", CASES)
@seeded
@given(st.data())
def test_any_input_is_read_or_refused(tmp_path_factory, kind, data):
    with contextlib.suppress(SpecError):
        read_model(*data.draw(CASES[kind]).written(tmp_path_factory.getbasetemp()))


@seeded
@given(documents)
def test_a_dumped_document_reads_back(value):
    source = Source("dump", dump_document({"key": value}), Path())
    assert load_text(source, Report()).plain() == {"key": value}
