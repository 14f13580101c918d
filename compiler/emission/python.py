"""The emission stage: `System` → the source of a PyTorch module."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from apnn.compiler.calculus import differentiate
from apnn.compiler.derivation.partial_moments import resolved_data
from apnn.compiler.derivation.system import System
from apnn.compiler.derivation.terms import Group, Term
from apnn.compiler.emission.arrange import gathered, naming_moments
from apnn.compiler.emission.constructor import Constructor
from apnn.compiler.emission.functions import Function
from apnn.compiler.emission.lower import Lowering
from apnn.compiler.emission.preamble import preamble
from apnn.compiler.emission.text import BODY, INDENT, Namer, literal, quoted, wrap
from apnn.compiler.graph import Expr, uses
from apnn.compiler.separation import is_kinetic, is_static
from apnn.compiler.settings import Discretization

TENSORS = "dict[str, torch.Tensor]"
REGION_SUMMARIES = {
    "interior": "The residuals that training minimises, in the variables of the network.",
    "initial": "The mismatch with the initial data.",
    "face": "The mismatch with the boundary condition; of a kinetic unknown, the incoming part counts.",
    "conditions": "The mismatch with the conditions, given the values of their functionals.",
    "periodic": "The mismatch between two opposite faces.",
}


class ModuleWriter:
    def __init__(self, system: System, discretization: Discretization) -> None:
        self.system = system
        self.model = system.structure.model
        self.discretization = discretization
        self.lower = Lowering(self.model)
        self._named = naming_moments(self.model)
        namer = Namer(())
        self._regions = {each.name: namer.name(each.name, each.name) for each in (*system.groups, *system.built_in)}
        self._gradients = {
            each.name: namer.name((each.name, "dv"), f"{each.name}_dv")
            for each in system.groups
            if _nodal_gradients(each)
        }
        self.setup = Constructor(self.model, [*self._regions.values(), *self._gradients.values(), *system.functionals])

    def source(self) -> str:
        self._set_up_projections()
        methods = [
            self._residual(),
            *map(self._region, (*self.system.groups, *self.system.built_in)),
            *(self._gradient(each) for each in self.system.groups if each.name in self._gradients),
            *map(self._integrand, self.system.functionals),
            self._start(),
            *self._fronts(),
            self._assemble(),
            self._mapping("outputs", "The outputs of the spec.", self.system.outputs),
            self._mapping("exact", "The exact solutions that the spec gives.", self.system.exact),
            *self._limit(),
            self._weighted_residuals(),
        ]
        body = "\n\n".join("\n".join(lines) for lines in [self._constructor(), *methods])
        definition = f"class Equations(CompiledEquations):\n{body}\n"
        return f"{preamble(self.model, self.discretization, self.setup.parameters, definition)}\n\n\n{definition}"

    def _constructor(self) -> list[str]:
        uses_space = any(re.search(r"\bspace\.", line) for line in self.setup.lines)
        return [
            f"{INDENT}def __init__(self, discretization: Discretization = DISCRETIZATION) -> None:",
            f'{INDENT * BODY}"""Fold the linear velocity algebra into matrices. `psi` stands for the basis."""',
            f"{INDENT * BODY}super().__init__(discretization)",
            *[f"{INDENT * BODY}space = self.space"] * uses_space,
            *self.setup.lines,
        ]

    def _set_up_projections(self) -> None:
        for unknown, system in self.system.micro_macro.items():
            split = system.split
            template = f"self.projection({quoted(unknown.label)}, invariants={{}}, equilibria={{}})"
            attribute = self.setup.attribute(
                split.remainder, f"project_{unknown.label}", template, split.invariants, split.profiles
            )
            self.setup.projections[unknown.label] = attribute

    def _method(
        self, name: str, summary: str, results: Mapping[str, Expr], arguments: str = "state: State"
    ) -> list[str]:
        """A method that returns lowered `results` by name."""
        return _definition(name, arguments, TENSORS, summary, *self._statements(results, arguments.partition(":")[0]))

    def _statements(self, results: Mapping[Any, Expr], state: str = "state") -> tuple[list[str], str]:
        """The lines that compute lowered `results`, and the mapping that holds them."""
        values = {key: gathered(value) for key, value in results.items()}
        function = Function(self.setup, values.values(), state)
        entries = ", ".join(f"{literal(key)}: {function.code(value)}" for key, value in values.items())
        return function.lines, f"{{{entries}}}"

    def _mapping(self, name: str, summary: str, values: Mapping[str, Expr]) -> list[str]:
        return self._method(name, summary, {key: self.lower(self._named(value)) for key, value in values.items()})

    def _residual(self) -> list[str]:
        residuals = {each.unknown.symbol.label: each.residual for each in self.system.structure.balances}
        summary = "The equations as written, by unknown, with a plain time derivative."
        return self._mapping("residual", summary, residuals)

    def _limit(self) -> Iterable[list[str]]:
        if self.system.limit is not None:
            summary = "The fluid limit: the conservation law of each macroscopic field, and the fields' equations."
            yield self._mapping("limit", summary, self.system.limit.residuals)

    def _region(self, group: Group) -> list[str]:
        results = {term.name: self._lowered(term) for term in group.terms if not term.gradient}
        return self._method(self._regions[group.name], REGION_SUMMARIES[group.kind], results, _arguments(group))

    def _gradient(self, group: Group) -> list[str]:
        results = {
            f"{term.name}_{index}": self.lower.pointwise(term.weight)
            * self.lower.slope_at_nodes(self._named(term.residual), v)
            for term in _nodal_gradients(group)
            for index, v in enumerate(self.model.kinetic_coordinates)
        }
        summary = "The weighted gradients in velocity of those residuals, by component, at the velocity nodes."
        return self._method(self._gradients[group.name], summary, results, _arguments(group))

    def _integrand(self, name: str) -> list[str]:
        functional = self.system.functionals[name]
        value = gathered(self.lower(self._named(functional.integrand)))
        function = Function(self.setup, [value])
        code = function.code(value)
        summary = f'What is integrated, or taken at a fixed place, to give `state("{name}")`.'
        return _definition(name, "state: State", "torch.Tensor", summary, function.lines, code)

    def _lowered(self, term: Term) -> Expr:
        """A residual; one whose weight varies from point to point comes weighted, at the velocity nodes."""
        residual = self._named(term.residual)
        if is_static(term.weight):
            return self.lower(residual)
        values = self.lower.at_nodes(residual) if is_kinetic(residual) else self.lower(residual)
        return self.lower.pointwise(term.weight) * values

    def _fronts(self) -> list[list[str]]:
        values: dict[str, Expr] = {}
        for index, front in enumerate(self.system.fronts):
            values |= {f"distance_{index}": front.distance, f"spread_{index}": front.spread}
        summary = "The signed distance from each step of the data, and the width that it has spread to."
        return [self._mapping("fronts", summary, values)] if values else []

    def _start(self) -> list[str]:
        fields = {each.name for each in self.system.variables if each.role == "field"}
        values = {}
        for name, value in self.system.start.items():
            lower = self.lower.pointwise if name in fields or value == 0 else self.lower.coefficients
            values[name] = lower(resolved_data(self.model, value))
        return self._method("start", "The initial data of the network's variables, or else a first guess.", values)

    def _assemble(self) -> list[str]:
        lines, values = self._statements({key: self.lower(value) for key, value in assembled(self.system).items()})
        summary = "The state with the spec's own unknowns added: equilibrium plus scaled remainder."
        return _definition("assemble", "state: State", "State", summary, lines, f"state.extended({values})")

    def _weighted_residuals(self) -> list[str]:
        lines, entries = [], []
        for group in self.system.groups:
            name, region = self._regions[group.name], f"sample[{quoted(group.name)}]"
            states = [f"{region}.states[{index}]" for index in range(1 + (group.kind == "periodic"))]
            given = states if group.kind == "interior" else [f"self.assemble({state})" for state in states]
            if group.kind == "conditions":
                given = [f"self.summed(sample, {literal(tuple(self.system.conditioned))})"]
            for method in filter(None, (name, self._gradients.get(group.name))):
                lines += wrap(f"{method} = ", f"self.{method}({', '.join(given)})", BODY)
            for term in group.terms:
                multiplier = f"math.sqrt({term.multiplier})*" * (term.multiplier != 1)
                entries.append(f"{quoted(term.name)}: {multiplier}{region}.weigh({self._measured(group, term)})")
        summary = "Each term of the loss is the sum of the squares of its entry here."
        return _definition("weighted_residuals", "sample: Sample", TENSORS, summary, lines, f"{{{', '.join(entries)}}}")

    def _measured(self, group: Group, term: Term) -> str:
        """Code for the entries whose squares add up to the term's integral over velocity."""
        if term in _nodal_gradients(group):
            keys = (quoted(f"{term.name}_{index}") for index in range(len(self.model.kinetic_coordinates)))
            parts = (f"self.space.nodal_norm({self._gradients[group.name]}[{key}])" for key in keys)
            return f"torch.cat([{', '.join(parts)}], dim=-1)"
        residual = (
            f"{self._regions[group.name]}[{quoted(term.name.removesuffix('_dv') if term.gradient else term.name)}]"
        )
        if not is_kinetic(term.residual):
            return residual
        if not is_static(term.weight):
            return f"self.space.nodal_norm({residual})"
        options = (
            ["weight={}"] * (term.weight != 1) + ["natural=True"] * term.natural + ["gradient=True"] * term.gradient
        )
        key = (term.weight, term.natural, term.gradient)
        norm = self.setup.attribute(
            key, "gradient_norm" if term.gradient else "norm", f"space.norm({', '.join(options)})", term.weight
        )
        return f"{norm}({residual})"


def _nodal_gradients(group: Group) -> list[Term]:
    """The gradients in velocity whose weight varies from point to point, so that no matrix gives their norm."""
    return [term for term in group.terms if term.gradient and not is_static(term.weight)]


def _arguments(group: Group) -> str:
    return "lower: State, upper: State" if group.kind == "periodic" else "state: State"


def _definition(name: str, arguments: str, returns: str, summary: str, lines: Sequence[str], result: str) -> list[str]:
    head = f"{INDENT}def {name}(self, {arguments}) -> {returns}:"
    return [head, f'{INDENT * BODY}"""{summary}"""', *lines, *wrap("return ", result, BODY)]


def assembled(system: System) -> dict[tuple[str, ...], Expr]:
    """Each split unknown in the solver's variables, with the derivatives that initial and boundary terms take of it."""
    kinetic = system.structure.model.kinetic_coordinates
    outer = [term.residual for group in system.groups if group.kind != "interior" for term in group.terms]
    values: dict[tuple[str, ...], Expr] = {}
    for unknown, micro_macro in system.micro_macro.items():
        taken = [op.derivatives for residual in outer for op in uses(residual, unknown)]
        wanted = [tuple(along for along in each if along not in kinetic) for each in [(), *taken]]
        for along in wanted:
            values[(unknown.label, *(each.label for each in along))] = reduce(differentiate, along, micro_macro.value)
    return values
