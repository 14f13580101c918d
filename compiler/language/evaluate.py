"""Stage 5: syntax trees become scalars, vectors and matrices of the intermediate form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import sympy

from apnn.compiler import graph
from apnn.compiler.errors import SpecError
from apnn.compiler.graph import Axis, Expr, Primed, node
from apnn.compiler.language import limits, shapes
from apnn.compiler.language.arithmetic import NOT_COMPARABLE, TOO_DEEP, literal
from apnn.compiler.language.calls import Call
from apnn.compiler.language.differential import derivative_by_name
from apnn.compiler.language.names import UnknownName, is_defined_function, is_derivative, name_faults
from apnn.compiler.language.parse import Syntax, SyntaxFault, parse
from apnn.compiler.language.report import Fault, Reported, every
from apnn.compiler.language.scope import Scope
from apnn.compiler.language.tree import Item
from apnn.compiler.language.values import Value, as_scalar, describe, entrywise, is_scalar, scalars

_RELATIONS = {"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge, "==": sympy.Eq, "!=": sympy.Ne}


@dataclass(frozen=True)
class Evaluator:
    """Evaluates the expression in `item`. `local` holds a definition's arguments and the indices of sums."""

    scope: Scope
    item: Item
    local: Mapping[str, Value] = field(default_factory=dict)

    def whole(self) -> Value:
        """The value of the item, which may be a YAML list of expressions."""
        if not isinstance(self.item.value, list):
            return self.value(self.tree())
        with self.blaming(None):
            return shapes.stack(every(lambda element: replace(self, item=element).whole(), self.item.value))

    def tree(self) -> Syntax:
        """The item's syntax, with all its names known."""
        scope, item = self.scope, self.item
        if item not in scope.trees:
            with self.blaming(None):
                scope.spend(len(item.text) // 10)
            try:
                tree = parse(item.text)
            except SyntaxFault as fault:
                raise scope.report.add(item.within(fault.start, fault.end), fault.cause, fault.fix) from None
            self._check_names(tree)
            scope.trees[item] = tree
        return scope.trees[item]

    def _check_names(self, tree: Syntax) -> None:
        """Each distinct fault is reported where it first stands."""
        scope = self.scope
        causes: set[str] = set()
        for part, fault in name_faults(scope, tree, self.local):
            if fault.cause not in causes and (scope.complete or not isinstance(fault, UnknownName)):
                end = part.start + len(part.words[0]) if part.words else part.end
                scope.report.add(self.item.within(part.start, end), fault.cause, fault.fix)
            causes.add(fault.cause)
        if causes:
            raise Reported

    @contextmanager
    def blaming(self, tree: Syntax | None) -> Iterator[None]:
        """Report a fault at `tree`, or at the whole item."""
        try:
            yield
        except Fault as fault:
            place = self.item.within(tree.start, tree.end) if tree else self.item.place
            raise self.scope.report.add(place, fault.cause, fault.fix) from None
        except SpecError as error:  # in a table, which has places of its own
            raise self.scope.report.include(error) from None

    def value(self, tree: Syntax) -> Value:
        self.scope.depth += 1
        try:
            with self.blaming(tree):
                if self.scope.depth > limits.EXPANDED_DEPTH:
                    self.scope.exhaust()
                    raise Fault(*TOO_DEEP)
                return self._checked_value(tree)
        finally:
            self.scope.depth -= 1

    def _checked_value(self, tree: Syntax) -> Value:
        try:
            result = self._value(tree)
            self.scope.spend(1 if tree.kind == "name" else len(scalars(result)))
            return result if tree.kind == "name" else entrywise(self.scope.arithmetic.checked, result)
        except RecursionError:  # how many frames a level takes inside SymPy cannot be known beforehand
            raise Fault(*TOO_DEEP) from None

    def scalar(self, tree: Syntax, role: str) -> Expr:
        with self.blaming(tree):
            return as_scalar(self.value(tree), role)

    def integer(self, tree: Syntax, role: str) -> int:
        with self.blaming(tree):
            arithmetic, expr = self.scope.arithmetic, self.scalar(tree, role)
            number = None if arithmetic.estimate(expr) is None else arithmetic.estimate(arithmetic.exact(expr))
            if number is None or not number.is_integer():
                raise Fault(f"{role} must be a whole number", "use integers, fixed parameters and the indices of sums")
            return int(number)

    def condition(self, tree: Syntax) -> sympy.Basic:
        """A SymPy boolean. Comparisons of constants are decided here."""
        with self.blaming(tree):
            match tree.kind:
                case "group":
                    return self.condition(tree.children[0])
                case "negation":
                    return sympy.Not(self.condition(tree.children[0]))
                case "conjunction":
                    return sympy.And(*map(self.condition, tree.children))
                case "disjunction":
                    return sympy.Or(*map(self.condition, tree.children))
                case "comparison":
                    sides = [self.scalar(child, "each side of a comparison") for child in tree.children]
                    return sympy.And(*map(self._compare, tree.words, sides, sides[1:]))
            raise Fault("this is not a condition", "write a comparison, such as x < 0 or 0 < x < 1")

    def _compare(self, sign: str, left: Expr, right: Expr) -> sympy.Basic:
        self.scope.spend(limits.FUNCTION_COST)
        numbers = [self.scope.arithmetic.estimate(side) for side in (left, right)]
        try:
            return _RELATIONS[sign](*((left, right) if None in numbers else numbers))
        except TypeError:
            raise Fault(*NOT_COMPARABLE) from None

    def _value(self, tree: Syntax) -> Value:
        children, frame = tree.children, self.scope.frame
        match tree.kind:
            case "number":
                return literal(tree.words[0])
            case "name":
                value = self.local[tree.name] if tree.name in self.local else self.scope.value(tree.name)
                return entrywise(self._prime, value) if tree.primed else value
            case "call":
                return self._call(tree)
            case "group":
                return self.value(children[0])
            case "vector":
                return shapes.stack(every(self.value, children))
            case "signed":
                return self._term(tree.words[0], children[0])
            case "sum":
                return shapes.add(frame, every(self._term, ("+", *tree.words), children))
            case "product":
                return shapes.multiply(every(self._factor, ("*", *tree.words), children))
            case "power":
                base = self.value(children[0])
                if not is_scalar(base):
                    raise Fault(f"{describe(base)} has no powers", "write norm(v)^2 or dot(a, b)")
                self.scope.spend(limits.FUNCTION_COST // 4)
                return self.scope.arithmetic.power(scalars(base)[0], self.scalar(children[1], "an exponent"))
            case "index":
                value = self.value(children[0])
                for index in children[1:]:
                    value = shapes.entry(frame, value, self.integer(index, "an index"))
                return value
            case "string":
                raise Fault("quoted text is not a value", 'remove the quotes; only table("file.csv", x) takes them')
            case "equation":
                raise Fault("an expression belongs here, not an equation", "keep only the right side")
        raise Fault("a condition is not a number", "write where(condition, 1, 0)")

    def _term(self, sign: str, tree: Syntax) -> Value:
        return self.value(tree) if sign == "+" else entrywise(lambda entry: -entry, self.value(tree))

    def _factor(self, sign: str, tree: Syntax) -> Value:
        if sign == "*":
            return self.value(tree)
        with self.blaming(tree):
            return self.scope.arithmetic.power(self.scalar(tree, "a divisor"), sympy.S.NegativeOne)

    def _call(self, tree: Syntax) -> Value:
        scope, name = self.scope, tree.name
        call = Call(self, tree)
        if is_defined_function(scope, name):
            declaration = scope.declarations[name]
            arguments = dict(zip(declaration.arguments or (), call.values(), strict=True))
            with scope.expanding(name):
                result = Evaluator(scope, declaration.item, arguments).whole()
        elif is_derivative(scope, name):
            if tree.primed:
                raise Fault("a derivative cannot be primed", f"define `slope: {name}(f)`, and write slope'")
            result = derivative_by_name(call)
        else:
            scope.spend(limits.FUNCTION_COST)
            result = scope.builtins[name].apply(call)
        if not tree.primed:
            return result
        if any(graph.coordinates(each) & set(scope.frame.kinetic) for each in scalars(tuple(call.values()))):
            fix = f"prime the arguments instead, as in {name}(v'); a derivative is written dv(…)"
            raise Fault("a primed function of the velocity is ambiguous", fix)
        return entrywise(self._prime, result)

    def _prime(self, expr: Expr) -> Expr:
        twins = self.scope.frame.twins
        if Axis.PRIMED in graph.axes(expr):
            raise Fault("this already depends on the primed velocity", "remove the prime")
        if expr in twins:
            return twins[expr]
        if not graph.coordinates(expr) & twins.keys():
            return expr
        return node(Primed(expr, tuple(twins), tuple(twins.values())))
