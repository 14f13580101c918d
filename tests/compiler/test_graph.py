import copy
import os
import subprocess
import sys

import sympy
from symbols import F, T, V, X

from apnn.compiler import graph
from apnn.compiler.graph import Axis, Constant, Coordinate, Integral, Named, Primed, Trace, Unknown, node

DENSITY = node(Named("rho", node(Integral(F, (V,)))))


def test_nodes_are_equal_exactly_when_their_records_are():
    assert node(Integral(V * F, (V,))) == node(Integral(F * V, (V,)))
    operands = [X, 2 * X, X / 2, X**2, X + 2, 2**X, sympy.sin(X), sympy.cos(X)]
    assert len({node(Named("a", operand)) for operand in operands}) == len(operands)
    assert node(Constant("x")) != X


def test_a_users_name_means_nothing_to_sympy():
    assert sympy.log(node(Constant("E"))) != 1
    assert node(Constant("I")) ** 2 != -1


def test_names_are_the_same_in_every_process():
    script = (
        "from apnn.compiler.graph import *\n"
        "x, t = node(Coordinate('x', Axis.SPACE)), node(Coordinate('t', Axis.TIME))\n"
        "print(node(Named('a', x*t + x + 1)).name)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True, timeout=60)
    assert printed.strip() == node(Named("a", X * T + X + 1)).name


def test_a_copy_keeps_its_record():
    assert copy.deepcopy(DENSITY).op == DENSITY.op


def test_operators_bind_and_free_coordinates():
    twin = node(Coordinate("v'", Axis.PRIMED))
    assert graph.coordinates(DENSITY) == {T, X}
    assert graph.coordinates(node(Primed(F, (V,), (twin,)))) == {T, X, twin}
    assert graph.coordinates(node(Trace(F, X, sympy.S.One))) == {T, V}
    assert graph.coordinates(node(Trace(F, V, -V))) == {T, X, V}
    assert graph.axes(graph.maxwellian(1, [X], sympy.S.One, (V,))) == {Axis.SPACE, Axis.VELOCITY}


def test_descendants_come_after_their_parts():
    assert graph.leaves(2 * DENSITY) == (DENSITY,)
    assert graph.descendants(2 * DENSITY) == (F, DENSITY.op.operand, DENSITY)
    assert graph.find(Unknown, DENSITY) == {F: F.op}


def test_rewriting_reaches_every_depth():
    assert graph.inline(graph.substitute(DENSITY + F, {F: V**2})) == node(Integral(V**2, (V,))) + V**2
