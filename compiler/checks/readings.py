"""Whether the `observations` can determine the `guess` parameters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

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
    read = [name for name in columns if name in model.outputs]
    needed = {each.label for name in read for each in coordinates(model.outputs[name])}
    needed |= {each.symbol.label for each in model.random_variables}
    if absent := sorted(needed - {*columns, *guessed}):
        yield Diagnostic(place, f"the readings do not say at which `{absent[0]}` they were taken", "add that column")
    count = sum(len(columns[name]) for name in read)
    if count < len(guessed) + (model.observations.noise is None):
        cause = f"too few readings ({count}) to give values and standard errors for {', '.join(guessed)}"
        yield Diagnostic(place, cause, "give one for each parameter, and one more if there is no `noise`")
    used = {each.label for statement in stated for each in coordinates(statement.expr)}
    for name in (name for name in guessed if name not in used):
        cause = f"nothing depends on `{name}`, so it cannot be inferred"
        yield Diagnostic(model.place("parameters", name), cause, "use it in the equation or the data, or remove it")
