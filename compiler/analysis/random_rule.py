"""The chaos basis and the Gauss rule in the random variables."""

from __future__ import annotations

import sympy

from apnn.compiler.analysis.structure import Structure
from apnn.compiler.graph import Expr, Node, coordinates, descendants, inline
from apnn.compiler.model import Model

DEFAULT_MODES = 5
NOT_POLYNOMIAL = 1000
WALL_STATE = {"T", "u"}  # they enter through a Maxwellian


def random_modes(model: Model) -> int:
    uncertainty = model.uncertainty
    return 1 if uncertainty is None or uncertainty.method == "sampling" else uncertainty.modes or DEFAULT_MODES


def random_nodes(structure: Structure) -> int:
    """Gauss nodes a variable: the fewest that make the Galerkin projection exact, or half as many again."""
    model = structure.model
    if model.uncertainty is None or model.uncertainty.method == "sampling":
        return 1
    modes = random_modes(model)
    if model.uncertainty.method == "collocation":
        return modes
    variables = [each.symbol for each in model.random_variables]
    stated = [*(balance.residual for balance in structure.balances), *structure.initial.values()]
    stated += [each.left - each.right for each in model.conditions]
    stated += [each.data[key] for each in structure.boundary for key in each.data.keys() - WALL_STATE]
    degree = max(_degree_in(inline(expr), variable) for expr in stated for variable in variables)
    walls = [sympy.Tuple(each.data["T"], *each.data["u"]) for each in structure.boundary if "T" in each.data]
    if not structure.linear or any(coordinates(wall) & set(variables) for wall in walls):
        degree = NOT_POLYNOMIAL
    return min(modes + degree // 2, 3 * modes // 2 + 1)


def _degree_in(expr: Expr, variable: Node) -> int:
    """The polynomial degree of `expr` in one coordinate, with the unknowns held fixed; large if it has none."""
    if variable not in descendants(expr):
        return 0
    if expr.is_Add or expr.is_Mul:
        return (max if expr.is_Add else sum)(_degree_in(part, variable) for part in expr.args)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return int(expr.exp) * _degree_in(expr.base, variable)
    return 1 if expr == variable else NOT_POLYNOMIAL
