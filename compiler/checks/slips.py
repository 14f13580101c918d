"""Specs that are valid, but probably not what their author meant."""

from __future__ import annotations

import re
from collections.abc import Iterator

from apnn.compiler.analysis.structure import Structure
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import Gaussian, Unknown, descendants, find, leaves
from apnn.compiler.language.report import nearest
from apnn.compiler.model import Model


def of_model(model: Model) -> Iterator[Diagnostic]:
    """A misspelt name in a variant adds a parameter or a definition, where it was to replace one."""
    mathematics = (value for key, value in model.document.items() if key not in ("name", "description"))
    used = {word for value in mathematics for word in _words(value)} | model.outputs.keys()
    own = (model.place().file, "--set")
    places = {
        name: (section, model.place(section, name))
        for section in ("parameters", "definitions")
        for name in model.given(section)
        if name.isidentifier()
    }
    for name, (section, place) in places.items():
        if name in used or place.file not in own:
            continue
        match = nearest(name, (other for other, (_, at) in places.items() if at.file != place.file and other in used))
        if match or section == "parameters":
            fix = f"did you mean `{match}`?" if match else "use it, or remove it"
            yield Diagnostic(place, f"nothing uses `{name}`", fix, "warning")


def _words(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _words(part)
    elif isinstance(value, str):
        yield from re.findall(r"\w+", value)


def of_structure(structure: Structure) -> Iterator[Diagnostic]:
    yield from _idle_knudsen(structure)
    yield from _lost_moments(structure)


def _idle_knudsen(structure: Structure) -> Iterator[Diagnostic]:
    model = structure.model
    if model.knudsen is not None and not any(model.knudsen in descendants(each.epsilon) for each in structure.balances):
        cause = f"no term becomes stiff as `{model.knudsen.label}` goes to zero"
        fix = f"divide the collision term by `{model.knudsen.label}`, or remove `scaling`"
        yield Diagnostic(model.place("scaling", "knudsen"), cause, fix, "warning")


def _lost_moments(structure: Structure) -> Iterator[Diagnostic]:
    model, balance = structure.model, structure.balances[0]
    # A mixture, or a gas with internal energy, passes its moments on; and a bath has a temperature of its own.
    if len(structure.balances) > 1 or model.internal:
        return
    if any(len(each.polynomials) > 1 + len(model.velocity.components) for each in structure.collisions.values()):
        return
    gaussians = (leaf.op for leaf in leaves(balance.residual) if isinstance(leaf.op, Gaussian))
    if any(find(Unknown, each.temperature) for each in gaussians):
        cause = "this relaxes to a Maxwellian of the unknown's own moments, but does not conserve them"
        fix = (
            "check the brackets of the collision term, and that u = integral(v*f)/rho and "
            f"T = integral(norm(v - u)^2*f)/({len(model.velocity.components)}*rho)"
        )
        yield Diagnostic(balance.place, cause, fix, "warning")
