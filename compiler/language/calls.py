"""What a built-in function is, and what it is given."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from apnn.compiler.graph import Expr
from apnn.compiler.language.parse import Syntax
from apnn.compiler.language.report import every
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.values import Value

if TYPE_CHECKING:
    from apnn.compiler.language.evaluate import Evaluator


@dataclass(frozen=True)
class Call:
    """The arguments come unevaluated, because `sum` and `where` choose which to evaluate, and how often."""

    evaluator: Evaluator
    tree: Syntax

    @property
    def scope(self) -> Scope:
        return self.evaluator.scope

    @property
    def arguments(self) -> tuple[Syntax, ...]:
        return self.tree.children

    def value(self, position: int) -> Value:
        return self.evaluator.value(self.arguments[position])

    def values(self) -> list[Value]:
        return every(self.evaluator.value, self.arguments)

    def scalar(self, position: int, role: str = "") -> Expr:
        return self.evaluator.scalar(self.arguments[position], role or f"the argument of `{self.tree.name}`")

    def scalars(self) -> list[Expr]:
        return every(self.scalar, range(len(self.arguments)))

    def blaming(self, position: int) -> AbstractContextManager[None]:
        return self.evaluator.blaming(self.arguments[position])


@dataclass(frozen=True)
class Builtin:
    """`usage` shows the arguments, and ends in `…)` where more may follow."""

    usage: str
    apply: Callable[[Call], Value]

    @property
    def name(self) -> str:
        return self.usage.partition("(")[0]

    def accepts(self, count: int) -> bool:
        shown = self.usage.count(",") + 1
        return count >= shown - 1 if self.usage.endswith("…)") else count == shown
