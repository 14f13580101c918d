"""The body of `__init__`: all that is computed once, when the equations are bound to a velocity space."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import sympy
from sympy import S

from apnn.compiler.emission.printer import TorchPrinter
from apnn.compiler.emission.text import BODY, Namer, literal, quoted, wrap
from apnn.compiler.gaussians import with_plain_gaussians
from apnn.compiler.graph import (
    COS_THETA,
    RELATIVE_SPEED,
    Axis,
    Boltzmann,
    Constant,
    Coordinate,
    EdgeFlux,
    Expr,
    Gaussian,
    Integral,
    Named,
    Node,
    Primed,
    Resolved,
    Table,
    Trace,
    Unit,
    Unknown,
    axes,
    find,
    inline,
    leaves,
    node,
)
from apnn.compiler.model import Model
from apnn.compiler.separation import expand_over, is_kinetic, is_static, join, separate, written_out

GLOBALS = ("math", "torch", "gamma", "NAME", "DISCRETIZATION", "Equations", "CompiledEquations", "Interpolant")
IMPORTED = ("annotations", "AxisBasis", "Discretization", "Sample", "State")
ARGUMENTS = ("self", "state", "space", "psi", "lower", "upper", "sample", "discretization")
RESERVED = (*GLOBALS, *IMPORTED, *ARGUMENTS)


def _labels(coordinates: Iterable[Node]) -> str:
    return literal(tuple(each.label for each in coordinates))


class Constructor:
    """A user's name is never an attribute, so none can hide one of `nn.Module`: parameters are module constants."""

    def __init__(self, model: Model, methods: Iterable[str]) -> None:
        self.model = model
        self.lines: list[str] = []
        self.projections: dict[str, str] = {}  # the attribute for each split unknown
        constants = Namer(RESERVED)
        self.parameters = {
            name: constants.name(name, name) for name, p in model.parameters.items() if p.kind == "fixed"
        }
        self._attributes = Namer(methods)
        self._locals = self.scope()
        self._bells: dict[Expr, Expr] = {}
        self._printer = TorchPrinter(self._special)

    def scope(self) -> Namer:
        """The names of one function's variables."""
        return Namer((*RESERVED, *self.parameters.values()))

    def attribute(self, key: Hashable, wish: str, template: str, *exprs: Expr | tuple[Expr, ...]) -> str:
        """The attribute that holds `template`, filled with the code of fixed expressions. It is set up on first use."""
        if key not in self._attributes:
            filling = [f"[{', '.join(map(self.code, e))}]" if isinstance(e, tuple) else self.code(e) for e in exprs]
            body = template.format(*filling) if exprs else template
            self.lines += wrap(f"self.{self._attributes.name(key, wish)} = ", body, BODY)
        return f"self.{self._attributes.name(key, wish)}"

    def code(self, expr: Expr) -> str:
        return self._printer.code(self._with_named_bells(expr))

    def constant(self, target: Node) -> str:
        """The code of a parameter or a fixed integral, which reads the same in `__init__` and in every method."""
        op = target.op
        if isinstance(op, Constant):
            return self.parameters[op.label]
        assert isinstance(op, Integral), f"no code for {op}"
        if self.model.is_marginal(op):
            return self.attribute(target, "integral", f"float(space.marginal({{}}, {_labels(op.over)})[0])", op.operand)
        return self.attribute(target, "integral", "float(space.integrate({}))", op.operand)

    def table(self, op: Table, argument: str) -> str:
        data = f"Interpolant({literal(op.abscissae)}, {literal(op.ordinates)})"
        interpolant = self.attribute((op.abscissae, op.ordinates), "table", data)
        return f"{interpolant}({argument}, {op.order})" if op.order else f"{interpolant}({argument})"

    def _with_named_bells(self, expr: Expr) -> Expr:
        """`expr` as polynomials times Gaussians, each of which is worked out once under a name."""
        if not find(Gaussian, expr) and not expr.has(sympy.exp):
            return expr
        plain = with_plain_gaussians(expr)
        if axes(expr) - {Axis.VELOCITY}:
            return plain
        terms = separate(plain, self.model.velocity.components)
        named = sympy.Add(*(value * self._named_bell(factor, value) for factor, value in terms.items()))
        bells = {leaf for bell in self._bells.values() for leaf in leaves(bell)}
        by_bell = expand_over(named, lambda part: bool(bells & set(leaves(part))))
        return join({bell: sympy.factor_terms(polynomial) for bell, polynomial in by_bell.items()})

    def _named_bell(self, factor: Expr, coefficient: Expr) -> Expr:
        for bell in (part for part in sympy.Mul.make_args(factor) if isinstance(part, sympy.exp)):
            if bell not in self._bells:
                self._bells[bell] = self._name(bell, coefficient)
            return factor.xreplace({bell: self._bells[bell]})
        return factor

    def _name(self, bell: Expr, coefficient: Expr) -> Expr:
        """`bell` in terms of the user's definition of it, or else normalised as in its first use."""
        label, scale = "gaussian", (2 * sympy.pi) ** S(coefficient.as_powers_dict().get(sympy.pi, 0))
        for name, value in self.model.definitions.items():
            if is_static(value) and axes(value) == {Axis.VELOCITY} and not find(Integral, value):
                terms = separate(inline(value), self.model.velocity.components)
                if list(terms) == [bell] and terms[bell].is_number:
                    label, scale = name, terms[bell]
                    break
        return node(Named(label, scale * sympy.exp(sympy.factor_terms(bell.exp), evaluate=False))) / scale

    def _local(self, key: Node, wish: str, code: str) -> str:
        if key not in self._locals:
            self.lines += wrap(f"{self._locals.name(key, wish)} = ", code, BODY)
        return self._locals.name(key, wish)

    def _special(self, expr: Expr) -> str | None:
        if not isinstance(expr, Node):
            return None
        match op := expr.op:
            case Coordinate(axis=Axis.COLLISION):
                return self._locals.name(expr, op.label)
            case Coordinate(axis=Axis.PRIMED):
                own = op.label.removesuffix("'")
                return self._local(expr, f"{own}_prime", f"space.nodes({quoted(own)})[:, None]")
            case Coordinate():
                return self._local(expr, op.label, f"space.nodes({quoted(op.label)})")
            case Unknown():
                return f"psi({', '.join(quoted(along.label) for along in op.derivatives)})"
            case Gaussian():
                return self._local(expr, "gaussian", self._printer.code(written_out(expr)))
            case Named():
                return self._local(expr, op.label, self._printer.code(op.operand))
            case Table():
                return self.table(op, self.code(op.operand))
            case Trace():
                return f"space.reflect({self.code(op.operand)}, {quoted(op.along.label)})"
            case EdgeFlux():
                return f"space.edge_flux({self.code(op.operand)}, {quoted(op.along.label)})"
            case Resolved():
                function = f"lambda {self.code(op.along)}: {self.code(op.operand)}"
                return f"space.resolved({quoted(op.along.label)}, {function}{', data=True' * op.data})"
            case Boltzmann():
                arguments = ", ".join(map(self.code, (RELATIVE_SPEED, COS_THETA)))
                return f"space.boltzmann({self.code(op.operand)}, lambda {arguments}: {self.code(op.kernel)})"
            case Integral(is_kernel=True):
                primed = {leaf: leaf.op.operand for leaf in leaves(op.operand) if isinstance(leaf.op, Primed)}
                scattered, kernel = sympy.Mul(*primed.values()), op.operand / sympy.Mul(*primed)
                return f"space.scatter({self.code(scattered)}, {self.code(kernel)})"
            case Integral() if is_kinetic(expr):
                return f"space.marginal({self.code(op.operand)}, {_labels(op.over)})"
            case Unit():
                return f"space.unit({_labels(op.over)})"
        assert not is_kinetic(expr), f"no code for {op}"
        return self.constant(expr)
