"""Solve kinetic equations with neural networks, from a YAML spec.

    solution = apnn.solve("bgk_wave", time=30)
    solution.evaluate(t=0.1, x=[0, 0.25])["rho"]

Each name is imported when it is first used, so that nothing loads torch before it has to.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apnn.compiler.errors import ApnnError, InputError, SpecError
    from apnn.problem import Problem, compile
    from apnn.runs import compare, load
    from apnn.runtime.results.solution import Solution
    from apnn.runtime.results.sweep import Sweep
    from apnn.solvers import reference, solve
    from apnn.sweeps import sweep

__all__ = [
    "ApnnError",
    "InputError",
    "Problem",
    "Solution",
    "SpecError",
    "Sweep",
    "compare",
    "compile",
    "load",
    "reference",
    "solve",
    "sweep",
]

_HOMES = {
    **dict.fromkeys(("ApnnError", "InputError", "SpecError"), "apnn.compiler.errors"),
    **dict.fromkeys(("Problem", "compile"), "apnn.problem"),
    **dict.fromkeys(("solve", "reference"), "apnn.solvers"),
    **dict.fromkeys(("load", "compare"), "apnn.runs"),
    "Solution": "apnn.runtime.results.solution",
    "Sweep": "apnn.runtime.results.sweep",
    "sweep": "apnn.sweeps",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("apnn-compile")
    if name not in _HOMES:
        raise AttributeError(f"module 'apnn' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
