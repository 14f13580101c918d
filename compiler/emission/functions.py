"""Turns lowered expressions into the statements of one function, computing each shared part once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import lru_cache

import sympy

from apnn.compiler.emission.lower import PSI, Apply, AtNodes, Combine, Moment, Project, Quadrature
from apnn.compiler.emission.printer import TorchPrinter
from apnn.compiler.emission.text import Namer, literal, quoted, wrap
from apnn.compiler.graph import (
    CACHE_SIZE,
    COS_THETA,
    RELATIVE_SPEED,
    Axis,
    Boltzmann,
    Constant,
    Coordinate,
    Expr,
    Frozen,
    Gaussian,
    Integral,
    Named,
    Node,
    Primed,
    Projection,
    Table,
    Trace,
    Unknown,
    axis_of,
    find,
    leaves,
    operands,
)
from apnn.compiler.model import Model
from apnn.compiler.separation import KINETIC, is_static, written_out

RESERVED = ("self", "state", "space", "torch", "math", "psi", "lower", "upper", "sample", "gamma", "discretization")
BODY = 2  # the indentation of a method's statements


@lru_cache(maxsize=CACHE_SIZE)
def is_tensor(expr: Expr) -> bool:
    """Whether the code for `expr` gives a tensor, and not a float."""
    if not isinstance(expr, Node):
        return any(map(is_tensor, leaves(expr)))
    if isinstance(expr.op, Named | Table):
        return is_tensor(expr.op.operand)
    return not isinstance(expr.op, Constant) and not (
        isinstance(expr.op, Integral) and is_static(expr) and axis_of(expr.op.over[0]) is not Axis.PRIMED
    )


class Setup:
    """The body of `__init__`: all that is computed once, when the equations are bound to a velocity space."""

    def __init__(self, model: Model, reserved: Iterable[str]) -> None:
        self.model = model
        self.lines: list[str] = []
        self.projections: dict[str, str] = {}  # the attribute for each split unknown
        self._attributes = Namer(reserved)
        self._locals = Namer(RESERVED)
        self._printer = TorchPrinter(self._special, is_tensor)

    def attribute(self, key: Hashable, wish: str, template: str, *exprs: Expr | tuple[Expr, ...]) -> str:
        """The attribute that holds `template`, filled with the code of fixed expressions. It is set up on first use."""
        if key not in self._attributes:
            filling = [f"[{', '.join(map(self.code, e))}]" if isinstance(e, tuple) else self.code(e) for e in exprs]
            body = template.format(*filling) if exprs else template
            self.lines += wrap(f"self.{self._attributes.name(key, wish)} = ", body, BODY)
        return f"self.{self._attributes.name(key, wish)}"

    def code(self, expr: Expr) -> str:
        return str(self._printer.doprint(expr))

    def shared(self, target: Node) -> str | None:
        """The code of the nodes that read the same in `__init__` and in every method."""
        op = target.op
        if isinstance(op, Constant):
            return self.attribute(target, op.label, repr(self.model.parameters[op.label].value))
        if isinstance(op, Integral) and not is_tensor(target):
            return self.attribute(target, "integral", "float(space.integrate({}))", op.operand)
        return None

    def table(self, op: Table, argument: str) -> str:
        data = f"Interpolant({literal(op.abscissae)}, {literal(op.ordinates)})"
        return f"{self.attribute((op.abscissae, op.ordinates), 'table', data)}({argument}{f', {op.order}' * bool(op.order)})"

    def _special(self, expr: Expr) -> str | None:
        if not isinstance(expr, Node):
            return None
        op = expr.op
        match op:
            case Coordinate(axis=Axis.COLLISION):
                return self._locals.name(expr, op.label)
            case Coordinate():
                if expr not in self._locals:
                    nodes = f"space.nodes({quoted(op.label.rstrip(chr(39)))})"
                    name = self._locals.name(expr, op.label.replace("'", "_prime"))
                    self.lines += wrap(f"{name} = ", nodes + "[:, None]" * (op.axis is Axis.PRIMED), BODY)
                return self._locals.name(expr, op.label)
            case Unknown():
                return f"psi({', '.join(quoted(along.label) for along in op.derivatives)})"
            case Gaussian():
                return f"({self.code(written_out(expr))})"
            case Named():
                return f"({self.code(op.operand)})"
            case Table():
                return self.table(op, self.code(op.operand))
            case Trace():
                return f"space.reflect({self.code(op.operand)}, {quoted(op.along.label)})"
            case Boltzmann():
                arguments = ", ".join(map(self.code, (RELATIVE_SPEED, COS_THETA)))
                return f"space.boltzmann({self.code(op.operand)}, lambda {arguments}: {self.code(op.kernel)})"
            case Integral() if axis_of(op.over[0]) is Axis.PRIMED:
                primed = [leaf for leaf in leaves(op.operand) if isinstance(leaf.op, Primed)]
                scattered = sympy.Mul(*(find(Primed, leaf)[leaf].operand for leaf in primed))
                return f"space.scatter({self.code(scattered)}, {self.code(op.operand / sympy.Mul(*primed))})"
        return self.shared(expr)


class Function:
    """The body of one method, which is given `results` to compute. Their code comes from `code`."""

    def __init__(self, setup: Setup, results: Iterable[Expr]) -> None:
        self.setup = setup
        self._reads: list[str] = []
        self._steps: list[str] = []
        self._locals = Namer(RESERVED)
        self._printer = TorchPrinter(self._special, is_tensor)
        self._uses: Counter[Expr] = Counter()
        for result in results:
            self._count(result)

    @property
    def lines(self) -> list[str]:
        return [*sorted(self._reads), *self._steps]

    def code(self, expr: Expr) -> str:
        return str(self._printer.doprint(expr))

    def _count(self, expr: Expr) -> None:
        self._uses[expr] += 1
        if self._uses[expr] == 1:
            for part in operands(expr.op) if isinstance(expr, Node) else expr.args:
                self._count(part)

    def _read(self, key: Hashable, wish: str, source: str) -> str:
        if key not in self._locals:
            self._reads += wrap(f"{self._locals.name(key, wish)} = ", source, BODY)
        return self._locals.name(key, wish)

    def _keep(self, key: Hashable, wish: str, code: str) -> str:
        self._steps += wrap(f"{self._locals.name(key, wish)} = ", code, BODY)
        return self._locals.name(key, wish)

    def _special(self, expr: Expr) -> str | None:
        if expr in self._locals:
            return self._locals.name(expr, "")
        if not isinstance(expr, Node):
            shared = self._uses[expr] > 1 and isinstance(expr, sympy.Expr) and is_tensor(expr)
            return self._keep(expr, "part", self._printer.spell(expr)) if shared else None
        op = expr.op
        match op:
            case Coordinate():
                source = "self.space.nodes({})" if op.axis in KINETIC else "state.at[{}]"
                return self._read(expr, op.label, source.format(quoted(op.label)))
            case Unknown():
                return self._unknown(expr, op, "state")
            case Trace():
                side = "lower" if float(op.value) == self.setup.model.bounds(op.along)[0] else "upper"
                return self._unknown(expr, find(Unknown, op.operand)[op.operand], side)
            case Named():
                return self._keep(expr, op.label, self.code(op.operand))
            case Gaussian():
                return self._gaussian(expr, op)
        code, wish = self._operation(expr)
        return self._keep(expr, wish, code) if self._uses[expr] > 1 and is_tensor(expr) else code

    def _unknown(self, key: Node, op: Unknown, state: str) -> str:
        along = [each.label for each in op.derivatives]
        wish = "_".join([op.label, *["".join(along)] * bool(along), *[state] * (state != "state")])
        return self._read(key, wish, f"{state}({', '.join(map(quoted, (op.label, *along)))})")

    def _gaussian(self, key: Node, op: Gaussian) -> str:
        family = (op.mean, op.temperature)
        if family not in self._locals:
            mean = ", ".join(map(self.code, op.mean))
            self._keep(family, "maxwellian", f"self.space.maxwellian([{mean}], {self.code(op.temperature)})")
        options = [f"mean={literal(op.mean_orders)}"] * any(op.mean_orders)
        options += [f"temperature={op.temperature_order}"] * bool(op.temperature_order)
        suffix = (
            "".join(f"_du{axis}" * order for axis, order in enumerate(op.mean_orders)) + "_dT" * op.temperature_order
        )
        return self._keep(key, f"M{suffix}", f"{self._locals.name(family, '')}({', '.join(options)})")

    def _operation(self, target: Node) -> tuple[str, str]:
        """The code of a node, and a name for it should it be needed twice."""
        op, setup = target.op, self.setup
        match op:
            case Apply():
                name = _describe(op.operator, "times", "operator")
                matrix = setup.attribute((Apply, op.operator), name, "space.operator(lambda psi: {})", op.operator)
                return f"{matrix}({self.code(op.operand)})", name
            case Moment():
                name = _describe(op.operator, "moment", "moment")
                vector = setup.attribute((Moment, op.operator), name, "space.moment(lambda psi: {})", op.operator)
                return f"{vector}({self.code(op.operand)})", name
            case Combine():
                profiles = setup.attribute((Combine, op.profiles), "profiles", "space.profiles({})", op.profiles)
                return f"{profiles}({', '.join(map(self.code, op.amplitudes))})", "combination"
            case Projection():
                return f"{setup.projections[op.label]}.{op.part}({self.code(op.operand)})", op.part
            case AtNodes():
                return f"self.space.values({self.code(op.operand)})", "values"
            case Project():
                return f"self.space.project({self.code(op.operand)})", "projected"
            case Quadrature():
                return f"self.space.integrate({self.code(op.operand)})", "integral"
            case Frozen():
                return f"({self.code(op.operand)}).detach()", "frozen"
            case Table():
                return setup.table(op, self.code(op.operand)), "tabulated"
        code = setup.shared(target)
        assert code is not None, f"no code for {op}"
        return code, "value"


def _describe(operator: Expr, prefix: str, otherwise: str) -> str:
    """A name for an operator: `times_vx` for vx ψ, `moment_vx_vy` for ∫ vx vy ψ."""
    if find(Boltzmann, operator):
        return "boltzmann"
    powers = {base: power for base, power in operator.as_powers_dict().items() if getattr(base, "label", "") != PSI}
    differentiated = any(op.derivatives for op in find(Unknown, operator).values())
    if differentiated or not all(isinstance(base, Node) and isinstance(base.op, Coordinate) for base in powers):
        return otherwise
    return "_".join([prefix, *(f"{base.label}{power if power != 1 else ''}" for base, power in powers.items())])
