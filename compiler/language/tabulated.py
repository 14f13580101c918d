"""`table("file.csv", x)`: a function that is given by its values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from apnn.compiler import graph
from apnn.compiler.errors import refusal
from apnn.compiler.language import limits
from apnn.compiler.language.calls import Builtin, Call
from apnn.compiler.language.report import Fault, listed
from apnn.compiler.language.values import Value

if TYPE_CHECKING:
    from apnn.compiler.tables import Table


def _table(call: Call) -> Value:
    file, _, *named = call.arguments
    if file.kind != "string" or [each.kind for each in named] not in ([], ["string"]):
        cause = "`table` takes a file name in quotes, a value, and perhaps a column's name in quotes"
        raise Fault(cause, 'write table("file.csv", x) or table("file.csv", x, "sigma")')
    with call.blaming(0):
        name, table = call.scope.attachments.read(call.evaluator.item, file.start + 1, file.end - 1)
        over, of = _columns(call, name, table, [each.words[0][1:-1] for each in named])
        columns = table.select([over, of]).columns
        if not 2 <= len(columns[over]) <= limits.TABLE_ROWS:
            cause = f"`{name}` has {len(columns[over])} rows of numbers, and `table` takes 2 to {limits.TABLE_ROWS}"
            raise Fault(cause, "give as many rows as linear interpolation needs")
        call.scope.spend(len(columns[over]) // 10)
        order = columns[over].argsort(kind="stable")
        abscissae, ordinates = (tuple(columns[each][order].tolist()) for each in (over, of))
        for row, before, value in zip(order[1:], abscissae, abscissae[1:], strict=False):
            if value == before:
                cause = f"{over} = {value:g} comes twice, and `table` interpolates over this column"
                raise refusal(table.place(row, over), cause, "keep one row for each value")
    return graph.node(graph.Table(call.scalar(1), name, abscissae, ordinates))


def _columns(call: Call, name: str, table: Table, named: list[str]) -> tuple[str, str]:
    """The column to interpolate over, which is named as the argument is or else comes first, and that of the values."""
    headings, argument = table.headings, call.arguments[1]
    others = [each for each in headings if each not in named]
    if len(headings) < 2 or not others:
        raise Fault(f"`{name}` has too few columns of numbers", "give it one for the argument, and one for the values")
    written = argument.name if argument.kind == "name" else ""
    alike = [each for each in others if each == written] or [each for each in others if each.lower() == written.lower()]
    over = (alike or others)[0]
    values = named or [each for each in others if each != over]
    if len(values) > 1:
        cause = f"it is unclear which of the columns {listed(values)} of `{name}` holds the values"
        raise Fault(cause, f'name it, as in table("{name}", {written or "x"}, "{values[0]}")')
    return over, values[0]


BUILTINS = (Builtin('table("file.csv", x, …)', _table),)
