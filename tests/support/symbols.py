"""Nodes to build expressions from, and their numerical values."""

import numpy as np

from apnn.compiler.analysis.numeric import Evaluator
from apnn.compiler.graph import Axis, Coordinate, Unknown, node

T = node(Coordinate("t", Axis.TIME))
X = node(Coordinate("x", Axis.SPACE))
V, W = (node(Coordinate(name, Axis.VELOCITY)) for name in "vw")
F = node(Unknown("f", (T, X, V)))


def value(expr, t=0.3, x=0.7, v=0.4, w=-0.9):
    return np.squeeze(Evaluator({T: t, X: x, V: v, W: w})(expr))
