"""Arbitrary input for the spec reader, shared by the property tests and `benchmarks/fuzz.py`."""

import json
from dataclasses import dataclass
from functools import cache

from hypothesis import strategies as st

from apnn import specs
from apnn.compiler.language import read_model
from apnn.compiler.language.build import BUILTINS


@dataclass(frozen=True)
class Case:
    """The bytes of a spec and of a table beside it, and settings."""

    spec: bytes
    settings: tuple[str, ...] = ()
    table: bytes = b"x,y\n0,1\n1,2\n"

    def written(self, folder):
        """The arguments for `read_model`."""
        (folder / "arbitrary.yaml").write_bytes(self.spec)
        (folder / "data.csv").write_bytes(self.table)
        return folder / "arbitrary.yaml", self.settings


NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "1e-300", "1e300", "999", "inf", "pi"]
NAMES = ["x", "t", "v", "vx", "v'", "f", "f'", "u", "rho", "T", "Kn", "i", "cos_theta", '"data.csv"']
USAGES = [each.usage for each in BUILTINS.values()] + ["dt(f)", "dx(f)", "dvx(f)"]
ROLES = ["{result: X}, outputs: [result]", "{a: X}, initial: {f: 'a*maxwellian(1, 0, 1)'}", "{T: X}", "{u: X}"]


def calls(inner):
    """Most have as many arguments as the function takes, so that they get as far as being worked out."""

    def call(usage, extra):
        count = usage.count(",") + 1 - usage.endswith("…)") + extra
        arguments = st.lists(inner, min_size=count, max_size=count)
        return arguments.map(lambda each: f"{usage.partition('(')[0]}({', '.join(each)})")

    return st.tuples(st.sampled_from(USAGES), st.sampled_from([0] * 7 + [1])).flatmap(lambda pair: call(*pair))


expressions = st.recursive(
    st.sampled_from(NUMBERS + NAMES),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/^+*<", "==", "and"]), inner),
        st.builds("{}[{}]".format, inner, inner),
        st.builds("[{}, {}, {}]".format, inner, inner, inner),
        st.builds("where({} < {}, {}, {})".format, inner, inner, inner, inner),
        st.builds("sum({}, i, 0, {})".format, inner, st.sampled_from(NUMBERS)),
        calls(inner),
    ),
    max_leaves=10,
)
scribbles = st.lists(st.sampled_from([*NUMBERS, *NAMES, *"+-*/^()[],.'<= ²", "sin", " not "]), max_size=12).map("".join)

KEYWORDS = ["real", "sphere", "kinetic", "field", "periodic", "diffuse", "inflow", "lower", "range", "guess", "values"]
AWKWARD = ["1e-3", "010", "on", "null", "a, b", "f(a", "x]", "f'", ".inf", "a: b", " ", "<<", "type", "size", "x"]
words = st.sampled_from(KEYWORDS + AWKWARD) | st.text()
documents = st.recursive(
    words | st.booleans() | st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
library = st.sampled_from(specs.names())


def with_expression(role, expression):
    return Case(f"{{extends: bgk_wave, definitions: {role.replace('X', json.dumps(expression))}}}".encode())


@cache
def keys_of(name):
    return [".".join(path) for path in read_model(name).places if path and all(isinstance(key, str) for key in path)]


@st.composite
def settings(draw):
    name = draw(library)
    key = draw(st.sampled_from(keys_of(name))) + draw(st.sampled_from(["", "", "", *(f".{each}" for each in KEYWORDS)]))
    value = draw((documents | expressions).map(json.dumps) | scribbles)
    return Case(f"extends: {name}".encode(), (f"{key}={value}",))


def damaged(draw, data, marks):
    for _ in range(draw(st.integers(1, 3))):
        start, length = draw(st.integers(0, len(data))), draw(st.integers(0, 10))
        data = (
            data[:start]
            + draw(st.text(marks, max_size=4).map(str.encode) | st.binary(max_size=3))
            + data[start + length :]
        )
    return data


@st.composite
def files(draw):
    return Case(damaged(draw, specs.path(draw(library)).read_bytes(), "\n\t :,-[]{}()&*#!|>'\"%?=a1\\"))


@st.composite
def tables(draw):
    use = draw(st.sampled_from(["observations: {file: data.csv}", 'initial:\n  f: table("data.csv", x, "rho")']))
    table = damaged(draw, b"t,x,rho\n0,0.25,1\n0.05,0.5,1.5\n0.1,0.75,2\n", '\n\r\t ,;|"#.e-1x')
    return Case(f"extends: transport_inflow\n{use}".encode(), table=table)


CASES = {
    "expressions": st.builds(with_expression, st.sampled_from(ROLES), expressions | expressions | scribbles),
    "settings": settings(),
    "files": files(),
    "tables": tables(),
}
