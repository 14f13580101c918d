"""The `uncertainty` section."""

from __future__ import annotations

import math
from functools import partial

from apnn.compiler.graph import Axis, Coordinate, node
from apnn.compiler.language import demands, limits
from apnn.compiler.language.evaluate import Evaluator
from apnn.compiler.language.report import Reported, attempt, every, listed
from apnn.compiler.language.scope import Declaration, Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.language.values import Value, scalars
from apnn.compiler.model import RandomVariable, Uncertainty

_MOST_VARIABLES_FOR_GALERKIN = 3
# Each distribution's shape keys, with their defaults, and its support where `range` does not give it.
_DISTRIBUTIONS: dict[str, tuple[dict[str, float | None], tuple[float, float] | None]] = {
    "uniform": ({}, None),
    "beta": ({"alpha": None, "beta": None}, None),
    "normal": ({"mean": 0.0, "std": 1.0}, (-math.inf, math.inf)),
    "gamma": ({"shape": None, "scale": 1.0}, (0.0, math.inf)),
}


def declare_variables(scope: Scope, root: Item) -> None:
    if "uncertainty" in root.entries:
        for name, item in scope.section(root.entries["uncertainty"], "variables").items():
            scope.declare(name, Declaration("random variable", item, partial(_symbols, scope, name, item)))


def _symbols(scope: Scope, name: str, item: Item) -> Value:
    if "size" not in item.entries:
        return node(Coordinate(name, Axis.RANDOM))
    evaluator = Evaluator(scope, item.entries["size"])
    size = evaluator.integer(evaluator.tree(), "`size`")
    if not 1 <= size <= limits.VECTOR_LENGTH:
        cause = f"`size` must be from 1 to {limits.VECTOR_LENGTH}, and is {size}"
        raise scope.report.add(evaluator.item.place, cause, "give the number of independent entries")
    with evaluator.blaming(None):
        scope.spend(size)
    labels = [f"{name}_{index}" for index in range(size)]
    for label in labels:
        if label in scope.declarations:
            cause = f"`{label}` is already the name of an entry of `{name}`"
            raise scope.report.add(scope.declarations[label].item.key_place, cause, "rename one of them")
    return tuple(node(Coordinate(label, Axis.RANDOM)) for label in labels)


def read_uncertainty(scope: Scope, root: Item) -> Uncertainty | None:
    if "uncertainty" not in root.entries:
        return None
    section = root.entries["uncertainty"]
    groups = every(partial(_variables, scope), scope.named("random variable"))
    variables = tuple(variable for group in groups for variable in group)
    if len(variables) > limits.RANDOM_VARIABLES:
        cause = f"there are {len(variables)} random variables, and the limit is {limits.RANDOM_VARIABLES}"
        raise scope.report.add(section.entries["variables"].place, cause, "cut the expansion off sooner")
    method = section.option("method", "galerkin" if len(variables) <= _MOST_VARIABLES_FOR_GALERKIN else "sampling")
    modes = section.option("modes")
    return Uncertainty(variables, method, None if modes is None else int(modes))


def _variables(scope: Scope, name: str) -> list[RandomVariable]:
    item = scope.declarations[name].item
    entries, distribution = item.entries, item.option("distribution")
    defaults, support = _DISTRIBUTIONS[distribution]
    keys = [*defaults, *([] if support else ["range"])]
    for key in sorted(entries.keys() - {*keys, "distribution", "size"}):
        cause = f"a {distribution} distribution has no `{key}`"
        scope.report.add(entries[key].key_place, cause, f"remove it; this distribution takes {listed(keys)}")

    def setting(key: str) -> float:
        if key in entries:
            read = demands.constant if key == "mean" else demands.positive
            return float(read(scope, entries[key], f"`{key}`"))
        default = defaults[key]
        if default is None:
            raise scope.report.add(item.place, f"a {distribution} distribution needs `{key}`", f"add `{key}: 2`, say")
        return default

    shape = attempt(every, setting, defaults)
    if support is None and "range" in entries:
        lower, upper = demands.bounds(scope, entries["range"], name)
        support = float(lower), float(upper)
    elif distribution == "uniform":
        raise scope.report.add(item.place, "a uniform distribution needs `range`", "add `range: [-1, 1]`, say")
    if shape is None:
        raise Reported
    symbols = scalars(scope.value(name))
    return [RandomVariable(symbol, distribution, tuple(shape), support or (0.0, 1.0)) for symbol in symbols]
