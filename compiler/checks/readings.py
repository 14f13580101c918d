"""Whether the `observations` can determine the `guess` parameters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from apnn.compiler.checks.scan import Scan
from apnn.compiler.checks.statements import Statement
from apnn.compiler.errors import Diagnostic
from apnn.compiler.graph import coordinates
from apnn.compiler.model import Model


def of_model(model: Model, stated: Sequence[Statement]) -> Iterator[Diagnostic]:
    if model.observations is None:
        return
    place, columns = model.place("observations"), model.observations.columns
    guessed = [name for name, each in model.parameters.items() if each.kind == "guess"]
    if not guessed:
        fix = "write a parameter as `{guess: 1}`, or remove them with `observations: null`"
        yield Diagnostic(place, "no parameter has a `guess`, so the readings are not used", fix, "warning")
        return
    yield from _signs(model)
    read = [name for name in columns if name in model.outputs]
    needed = {each.label for name in read for each in coordinates(model.outputs[name])}
    needed |= {each.symbol.label for each in model.random_variables}
    if absent := sorted(needed - {*columns, *guessed}):
        yield Diagnostic(place, f"the readings do not say at which `{absent[0]}` they were taken", "add that column")
    count = sum(len(columns[name]) for name in read)
    if count < len(model.inferred) + (model.observations.noise is None):
        cause = f"too few readings ({count}) to give values and standard errors for {', '.join(model.inferred)}"
        yield Diagnostic(place, cause, "give one for each, and one more if there is no `noise`")
    felt = [each.expr for each in stated if each.role != "output"] + [model.outputs[name] for name in read]
    used = {each.label for expr in felt for each in coordinates(expr)}
    used |= {each.name for each in model.fields if each.coefficients[0].symbol.label in used}
    for name in model.inferred:
        if name not in used:
            cause = f"nothing depends on `{name}`, so it cannot be inferred"
            section = "parameters" if name in model.parameters else "unknowns"
            yield Diagnostic(model.place(section, name), cause, "use it in the equation or the data, or remove it")


def _signs(model: Model) -> Iterator[Diagnostic]:
    """A positive field is its guess times an exponential, so the guess has to be positive."""
    for each in model.fields:
        if each.positive and (lowest := Scan(model).lowest(model.outputs[each.name])).value <= 0:
            cause = f"the guess for `{each.name}` must be positive, and is not{lowest.where}"
            yield Diagnostic(model.place("unknowns", each.name, "guess"), cause, "raise it, or remove `positive`")
