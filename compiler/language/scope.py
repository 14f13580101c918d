"""The names of a spec and what they stand for. A name is worked out on first use, so that order does not matter."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from apnn.compiler.graph import Expr, Node, twin
from apnn.compiler.language import limits
from apnn.compiler.language.arithmetic import Arithmetic
from apnn.compiler.language.attachments import Attachments
from apnn.compiler.language.parse import Syntax, is_name
from apnn.compiler.language.report import Fault, Report, Reported
from apnn.compiler.language.tree import Item
from apnn.compiler.language.values import Value
from apnn.compiler.model import VelocityKind

if TYPE_CHECKING:
    from apnn.compiler.language.calls import Builtin

Role = Literal["coordinate", "unknown", "parameter", "random variable", "definition"]


@dataclass(frozen=True)
class Declaration:
    """A user's name. A definition with `arguments` has no value of its own, and is expanded where it is called."""

    role: Role
    item: Item
    build: Callable[[], Value]
    arguments: tuple[str, ...] | None = None


@dataclass
class Frame:
    """The coordinates. Each group in `measures` is integrated as one: an interval, or the entries of a direction.

    Bounds and measures may use parameters, so they are functions, which are called once all names are declared.
    """

    time: tuple[Node, ...] = ()
    space: tuple[Node, ...] = ()
    velocity: tuple[Node, ...] = ()
    internal: tuple[Node, ...] = ()
    kind: VelocityKind = "box"
    bounds: dict[Node, Callable[[], tuple[Expr, Expr]]] = field(default_factory=dict)
    measures: dict[tuple[Node, ...], Callable[[], Expr]] = field(default_factory=dict)

    @property
    def kinetic(self) -> tuple[Node, ...]:
        return self.velocity + self.internal

    @property
    def coordinates(self) -> tuple[Node, ...]:
        return self.time + self.space + self.kinetic

    @property
    def twins(self) -> dict[Node, Node]:
        return {each: twin(each) for each in self.kinetic}

    def ends(self, coordinate: Node) -> tuple[float, float]:
        """The bounds as numbers; the whole line for a coordinate that has none of its own."""
        if coordinate not in self.bounds:
            return -math.inf, math.inf
        lower, upper = self.bounds[coordinate]()
        return float(lower), float(upper)


class Scope:
    def __init__(self, report: Report, builtins: Mapping[str, Builtin]) -> None:
        self.report = report
        self.builtins = builtins
        self.frame = Frame()
        self.arithmetic = Arithmetic()
        self.attachments = Attachments()
        self.declarations: dict[str, Declaration] = {}
        self.implicit: dict[str, Value] = {}  # names that a user's own take precedence over
        self.trees: dict[Item, Syntax] = {}
        self.complete = True  # false where a faulty section may have declared more names
        self.depth = 0
        self._values: dict[str, Value | None] = {}
        self._active: list[str] = []
        self._operations = 0

    def section(self, parent: Item, key: str) -> dict[str, Item]:
        """The entries of a section that declares names."""
        try:
            return parent.section(key)
        except Reported:
            self.complete = False
            return {}

    def declare(self, name: str, declaration: Declaration) -> bool:
        place = declaration.item.key_place
        if not is_name(name):
            fix = "use letters, digits and `_`, starting with a letter; `and`, `or` and `not` are taken"
            self.report.add(place, f"`{name}` cannot be a name", fix)
            self.complete = False
        elif name in self.declarations:
            first = self.declarations[name]
            where = f"{first.item.key_place.file}:{first.item.key_place.line}"
            self.report.add(place, f"`{name}` is already the name of the {first.role} at {where}", "rename one of them")
            self._values[name] = None
        else:
            self.declarations[name] = declaration
            return True
        return False

    def named(self, *roles: Role) -> list[str]:
        return [name for name, each in self.declarations.items() if each.role in roles and each.arguments is None]

    def value(self, name: str) -> Value:
        if name not in self.declarations:
            return self.implicit[name]
        if name not in self._values:
            with self.expanding(name):
                try:
                    self._values[name] = self.declarations[name].build()
                except Reported:
                    self._values[name] = None
        value = self._values[name]
        if value is None:
            raise Reported
        return value

    @contextmanager
    def expanding(self, name: str) -> Iterator[None]:
        if name in self._active:
            cycle = " → ".join([*self._active[self._active.index(name) :], name])
            raise Fault(f"`{name}` depends on itself: {cycle}", "break the cycle, or make one of them an unknown")
        self._active.append(name)
        try:
            yield
        finally:
            self._active.pop()

    def exhaust(self) -> None:
        """Stop all symbolic work, which would only meet the same limit again."""
        if self._operations > limits.OPERATIONS:
            raise Reported
        self._operations = limits.OPERATIONS + 1

    def afford(self, operations: int) -> None:
        """Refuse now what would pass the limit later."""
        if self._operations + operations > limits.OPERATIONS:
            self.spend(operations)

    def spend(self, operations: int) -> None:
        """Count symbolic work, so that no spec can ask for an endless amount."""
        if self._operations > limits.OPERATIONS:
            raise Reported
        self._operations += operations
        if self._operations > limits.OPERATIONS:
            cause = f"writing out the spec takes more than {limits.OPERATIONS} operations"
            raise Fault(cause, "shorten its sums, and the definitions that call one another several times")
