"""Checks that every name in a syntax tree means something, whether or not the tree is ever evaluated."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from apnn.compiler.language.parse import Syntax
from apnn.compiler.language.report import Fault, counted, listed, suggest
from apnn.compiler.language.scope import Scope

_OUT_OF_SCOPE = (
    (re.compile(r"(nonlinear_|full_)?boltzmann(_\w+)?|Q|collision(_operator)?", re.I), "nonlinear Boltzmann operator"),
    (re.compile(r"(\w+_)?landau(_\w+)?", re.I), "Landau operator"),
)
_OTHER_SPELLINGS = {
    "gamma": "gamma_function(x)",
    "heaviside": "where(x > 0, 1, 0)",
    "piecewise": "where(condition, a, b)",
    "if": "where(condition, a, b)",
    "pow": "a^b",
    "laplacian": "div(grad(…))",
    "diff": "dx(f), dt(f) and so on",
    "int": "integral(…)",
    "mean": "average(…)",
    "delta": "a narrow Gaussian; a distribution cannot be represented",
    "dirac": "a narrow Gaussian; a distribution cannot be represented",
}
_OTHER_VALUES = {"e": "exp(x) for e^x", "oo": "inf", "infinity": "inf", "infty": "inf"}
_STEADY = "the problem is steady; add `time: {t: [0, 1]}` under `domain`"


class UnknownName(Fault):
    """Not worth reporting where a faulty section may have declared the name."""


def name_faults(scope: Scope, tree: Syntax, local: Collection[str]) -> Iterator[tuple[Syntax, Fault]]:
    if tree.kind in ("name", "call"):
        fault = _value_fault(scope, tree.name, local) if tree.kind == "name" else _call_fault(scope, tree, local)
        if fault:
            yield tree, fault
    if tree.kind == "call" and tree.name == "sum" and not is_defined_function(scope, "sum"):
        if len(tree.children) != 4:
            return
        body, index, *bounds = tree.children
        if index.kind != "name" or index.primed:
            yield index, Fault("the second argument of `sum` names the index", "write sum(expr, i, first, last)")
            return
        yield from name_faults(scope, body, {*local, index.name})
        children = tuple(bounds)
    else:
        children = tree.children
    for child in children:
        yield from name_faults(scope, child, local)


def is_defined_function(scope: Scope, name: str) -> bool:
    return name in scope.declarations and scope.declarations[name].arguments is not None


def is_derivative(scope: Scope, name: str) -> bool:
    return name in _derivatives(scope)


def _derivatives(scope: Scope) -> list[str]:
    names = [f"d{coordinate.label}" for coordinate in scope.frame.coordinates]
    return [*names, "dv"] if len(scope.frame.velocity) == 1 and "v" not in scope.declarations else names


def _value_fault(scope: Scope, name: str, local: Collection[str]) -> Fault | None:
    if name in local:
        return None
    if is_defined_function(scope, name):
        arguments = ", ".join(scope.declarations[name].arguments or ())
        return Fault(f"`{name}` takes arguments", f"write {name}({arguments})")
    if name in scope.declarations or name in scope.implicit:
        return None
    if name in scope.builtins or is_derivative(scope, name):
        usage = scope.builtins[name].usage if name in scope.builtins else f"{name}(f)"
        return Fault(f"`{name}` is a function", f"write {usage}")
    return UnknownName(f"`{name}` is not defined", _fix_for_value(scope, name, local))


def _fix_for_value(scope: Scope, name: str, local: Collection[str]) -> str:
    known = [*local, *scope.declarations, *scope.implicit]
    fix = suggest(name, known, "declare it under `parameters` or `definitions`")
    stem, _, suffix = name.rpartition("_")
    if name.lower() in _OTHER_VALUES:
        fix = f"write {_OTHER_VALUES[name.lower()]}"
    elif name.lower() in scope.builtins and len(name) > 1:
        fix = f"for the function, write {scope.builtins[name.lower()].usage}; otherwise, {fix}"
    elif stem in known and suffix.isdecimal():
        fix = f"write {stem}[{suffix}] for an entry; otherwise, {fix}"
    elif stem in known and is_derivative(scope, f"d{suffix}"):
        fix = f"write d{suffix}({stem}) for a derivative; otherwise, {fix}"
    elif name.startswith("d") and name[1:] in known:
        fix = f"write a derivative as dx(f), and an integral as integral(f), with no `{name}`"
    elif name == "t" and not scope.frame.time:
        fix = _STEADY
    for cut in range(1, min(len(name), 30)):
        if name[:cut] in known and name[cut:] in known:
            fix = f"if it is a product, a `*` is missing: write `{name[:cut]}*{name[cut:]}`; otherwise, {fix}"
    return fix


def _call_fault(scope: Scope, call: Syntax, local: Collection[str]) -> Fault | None:
    name, given = call.name, len(call.children)
    if is_defined_function(scope, name):
        arguments = scope.declarations[name].arguments or ()
        usage, fits = f"{name}({', '.join(arguments)})", given == len(arguments)
    elif is_derivative(scope, name):
        usage, fits = f"{name}(expr); nest it for a higher derivative", given == 1
    elif name in scope.builtins:
        usage, fits = scope.builtins[name].usage, scope.builtins[name].accepts(given)
    else:
        return _unknown_function(scope, name, local)
    return None if fits else Fault(f"`{name}` does not take {counted(given, 'argument')}", f"write {usage}")


def _unknown_function(scope: Scope, name: str, local: Collection[str]) -> Fault:
    if name in local or name in scope.declarations or name in scope.implicit:
        fix = f"write `{name}*(…)` for a product, `{name}` alone for its value, or at({name}, x, 0) to fix a coordinate"
        return Fault(f"`{name}` is not a function, so a `*` may be missing", fix)
    for pattern, operator in _OUT_OF_SCOPE:
        if pattern.fullmatch(name):
            fix = "use linearized_boltzmann(h, B), or a BGK or Fokker-Planck model"
            return UnknownName(f"`{name}` is not defined, and the {operator} is not supported", fix)
    return UnknownName(f"there is no function `{name}`", _fix_for_function(scope, name))


def _fix_for_function(scope: Scope, name: str) -> str:
    if name.lower() in _OTHER_SPELLINGS:
        return f"write {_OTHER_SPELLINGS[name.lower()]}"
    if name == "dt" and not scope.frame.time:
        return _STEADY
    derivatives = _derivatives(scope)
    functions = [*scope.builtins, *(each for each in scope.declarations if is_defined_function(scope, each))]
    callables = {*functions, *derivatives}
    for factor in scope.declarations:
        if (rest := name.removeprefix(factor)) in callables:
            return f"a `*` may be missing: write `{factor}*{rest}`"
    if name.startswith("d") and len(name) <= 4 and not any(sorted(name) == sorted(each) for each in functions):
        return f"the derivatives here are {listed([*derivatives, 'grad', 'div', 'grad_v', 'div_v'])}"
    return suggest(name, functions + derivatives, f"define it under `definitions`, as `{name}(a): …`")
