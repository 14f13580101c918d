"""Small specs to vary, and ways to look at what they give."""

import textwrap

import pytest

from apnn.compiler import graph
from apnn.compiler.errors import SpecError
from apnn.compiler.language import read_model

SLAB = """\
domain:
  time: {t: [0, 1]}
  space: {x: [0, 1]}
  velocity: {v: [-1, 1]}
parameters:
  eps: 0.1
definitions:
  rho: average(f)
equation: dt(f) + v*dx(f) = (rho - f)/eps
initial:
  f: 1
boundary:
  x: periodic
"""


@pytest.fixture
def write(tmp_path):
    """Writes a spec beside `slab.yaml`, and gives its path."""
    (tmp_path / "slab.yaml").write_text(SLAB, encoding="utf-8")

    def write_spec(text, name="spec.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_spec


@pytest.fixture
def slab(write):
    """Reads the slab with changes. The changes start on line 2."""
    return lambda changes="", *settings: read_model(write("extends: slab.yaml\n" + textwrap.dedent(changes)), settings)


@pytest.fixture
def faults(slab):
    """The diagnostics for the slab with changes."""

    def diagnostics(changes="", *settings):
        with pytest.raises(SpecError) as caught:
            slab(changes, *settings)
        assert all(each.fix for each in caught.value.diagnostics)
        return caught.value.diagnostics

    return diagnostics


@pytest.fixture(scope="session")
def gas():
    """The scalars of an expression in a 1D3V gas, with definitions written out."""

    def scalars(expression, **definitions):
        spec = {"extends": "bgk_wave", "definitions": {"result": expression, **definitions}, "outputs": ["result"]}
        return [graph.inline(each) for each in read_model(spec).outputs.values()]

    return scalars


@pytest.fixture(scope="session")
def at_point():
    """The value of a pointwise expression, with its nodes given by label."""

    def value(expr, **point):
        expr = graph.inline(expr)
        return float(expr.xreplace({leaf: point[leaf.label] for leaf in graph.leaves(expr)}))

    return value
