"""Turns lowered expressions into the statements of one function, computing each shared part once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable

import sympy

from apnn.compiler.emission.arrange import width
from apnn.compiler.emission.constructor import Constructor
from apnn.compiler.emission.lower import (
    PSI,
    Apply,
    AtNodes,
    Combine,
    GroupNodes,
    Marginal,
    Moment,
    Project,
    ProjectProduct,
    Quadrature,
)
from apnn.compiler.emission.printer import TorchPrinter
from apnn.compiler.emission.text import BODY, literal, quoted, wrap
from apnn.compiler.graph import (
    Boltzmann,
    Coordinate,
    Expr,
    Frozen,
    Gaussian,
    Named,
    Node,
    Projection,
    Resolved,
    Table,
    Trace,
    Unit,
    Unknown,
    find,
    operands,
    record,
)
from apnn.compiler.separation import KINETIC


class Function:
    """The body of one method, which is given `results` to compute. Their code comes from `code`."""

    def __init__(self, setup: Constructor, results: Iterable[Expr], state: str = "state") -> None:
        self.setup = setup
        self._state = state  # the argument that has the coordinates
        self._reads: list[list[str]] = []  # statements, each by its lines
        self._steps: list[str] = []
        self._locals = setup.scope()
        self._printer = TorchPrinter(self._special)
        self._uses: Counter[Expr] = Counter()
        for result in results:
            self._count(result)

    @property
    def lines(self) -> list[str]:
        return [*(line for statement in sorted(self._reads) for line in statement), *self._steps]

    def code(self, expr: Expr) -> str:
        return self._printer.code(expr)

    def _count(self, expr: Expr) -> None:
        self._uses[expr] += 1
        if self._uses[expr] == 1 or _is_reciprocal(expr):
            for part in operands(expr.op) if isinstance(expr, Node) else expr.args:
                self._count(part)

    def _read(self, key: Hashable, wish: str, source: str) -> str:
        if key not in self._locals:
            self._reads.append(wrap(f"{self._locals.name(key, wish)} = ", source, BODY))
        return self._locals.name(key, wish)

    def _keep(self, key: Hashable, wish: str, code: str) -> str:
        self._steps += wrap(f"{self._locals.name(key, wish)} = ", code, BODY)
        return self._locals.name(key, wish)

    def _special(self, expr: Expr) -> str | None:
        if expr in self._locals:
            return self._locals.name(expr, "")
        if not isinstance(expr, Node):
            shared = self._uses[expr] > 1 and isinstance(expr, sympy.Expr) and width(expr) and not _is_reciprocal(expr)
            return self._keep(expr, "part", self._printer.spell(expr)) if shared else None
        op = expr.op
        match op:
            case Coordinate():
                source = "self.space.nodes({})" if op.axis in KINETIC else self._state + ".at[{}]"
                return self._read(expr, op.label, source.format(quoted(op.label)))
            case GroupNodes():
                return self._read(expr, op.label, f"self.space.nodes({quoted(op.label)}, among={literal(op.group)})")
            case Unknown():
                return self._unknown(expr, op, "state")
            case Trace():
                side = "lower" if float(op.value) == self.setup.model.bounds(op.along)[0] else "upper"
                return self._unknown(expr, record(op.operand), side)
            case Named():
                return self._keep(expr, op.label, self.code(op.operand))
            case Gaussian():
                return self._gaussian(expr, op)
        code, wish = self._operation(expr)
        return self._keep(expr, wish, code) if self._uses[expr] > 1 and width(expr) else code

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
        by_mean = (f"_du{v.label.removeprefix('v')}" * n for v, n in zip(op.velocity, op.mean_orders, strict=True))
        suffix = "".join(by_mean) + "_dT" * op.temperature_order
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
            case ProjectProduct():
                code = f"space.product({literal(op.groups)})"
                product = setup.attribute((ProjectProduct, op.groups), "product", code)
                return f"{product}({', '.join(map(self.code, op.factors))})", "projected"
            case Quadrature():
                return f"self.space.integrate({self.code(op.operand)})", "integral"
            case Marginal():
                code = f"self.space.marginal({self.code(op.operand)}, {literal(op.over)})"
                return code if op.kinetic else f"{code}[..., :1]", "marginal"
            case Unit():
                return f"self.space.unit({literal(tuple(each.label for each in op.over))})", "unit"
            case Resolved():  # in an integrand that folds into no matrix
                return f"({self.code(op.operand)})", "part"
            case Frozen():
                return f"({self.code(op.operand)}).detach()", "frozen"
            case Table():
                return setup.table(op, self.code(op.operand)), "tabulated"
        return setup.constant(target), "value"


def _is_reciprocal(expr: Expr) -> bool:
    """A division costs no more than the product with a reciprocal that is kept."""
    return bool(expr.is_Pow and expr.exp.is_Number and expr.exp < 0)


def _describe(operator: Expr, prefix: str, otherwise: str) -> str:
    """A name for an operator: `times_vx` for vx ψ, `moment_vx_vy` for ∫ vx vy ψ."""
    if find(Boltzmann, operator):
        return "boltzmann"
    powers = {base: power for base, power in operator.as_powers_dict().items() if getattr(base, "label", "") != PSI}
    differentiated = any(op.derivatives for op in find(Unknown, operator).values())
    if isinstance(operator, Node) and isinstance(operator.op, Unknown) and differentiated and prefix == "times":
        return "_".join(["d", *(along.label for along in operator.op.derivatives)])
    if differentiated or not all(isinstance(base, Node) and isinstance(base.op, Coordinate) for base in powers):
        return otherwise
    return "_".join([prefix, *(f"{base.label}{power if power != 1 else ''}" for base, power in powers.items())])
