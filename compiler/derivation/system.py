"""The derivation stage: `Structure` → `System`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import sympy
from sympy import S

from apnn.compiler.analysis.ansatz import is_unsplit
from apnn.compiler.analysis.fronts import Front, find_fronts
from apnn.compiler.analysis.scaling import Balance
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.decimals import exact
from apnn.compiler.derivation.boundaries import without_quiet_walls
from apnn.compiler.derivation.functionals import Functionals, Reduction, summed_out, with_unit, zero_means
from apnn.compiler.derivation.limit import Limit, find_limit
from apnn.compiler.derivation.micro_macro import Decomposition, MicroMacro
from apnn.compiler.derivation.partial_moments import with_resolved_jumps
from apnn.compiler.derivation.split import find_split, initial_state
from apnn.compiler.derivation.terms import Group, TermBuilder
from apnn.compiler.derivation.widening import widened
from apnn.compiler.errors import refusal
from apnn.compiler.graph import Expr, Integral, Node, Unknown, find, squared_norm, substitute
from apnn.compiler.layout import Variable
from apnn.compiler.model import Loss
from apnn.compiler.normal_form import Normaliser

WEIGHT_FACTOR = sympy.Rational(1, 10)


@dataclass(frozen=True)
class System:
    """What a solver has to satisfy, in the `variables` that it provides.

    `start` holds each variable's initial data, with its `fronts` widening in time, or else a first guess.
    `outputs` and `exact` are in the variables, and in the `functionals`, which stand in them as unknowns.
    `departure` is the relative distance of the initial data from equilibrium. `loss` has no default left open.
    `groups` make up the loss; the network satisfies those of `built_in` by construction.
    """

    structure: Structure
    loss: Loss
    decomposition: Decomposition
    variables: tuple[Variable, ...]
    start: Mapping[str, Expr]
    departure: float
    free_start: tuple[str, ...]  # the unknowns whose first remainder is left to the loss
    fronts: tuple[Front, ...]
    groups: tuple[Group, ...]
    built_in: tuple[Group, ...]
    outputs: Mapping[str, Expr]
    exact: Mapping[str, Expr]
    functionals: Mapping[str, Reduction]

    @property
    def conditioned(self) -> list[str]:
        """The functionals that the conditions hold."""
        residuals = [term.residual for group in self.groups if group.kind == "conditions" for term in group.terms]
        return [op.label for op in find(Unknown, *residuals).values()]

    @property
    def micro_macro(self) -> Mapping[Node, MicroMacro]:
        return self.decomposition.systems

    @cached_property
    def limit(self) -> Limit | None:
        """The closed fluid equations at ε → 0, if there are any."""
        return find_limit(self.structure, self.decomposition)


def derive(structure: Structure) -> System:
    model = structure.model
    fronts = find_fronts(without_quiet_walls(structure))
    unsplit = is_unsplit(structure, fronts)
    fresh = _fresh_names({each.symbol.label for each in model.unknowns} | set(model.parameters))
    decomposition = Decomposition(structure, [] if unsplit else list(structure.collisions), fresh)
    loss = _settled_loss(structure, unsplit)
    variables, start, departure = _variables(structure, decomposition, loss.constraints == "soft")
    evolving = {each.unknown.symbol.label for each in structure.balances if each.evolves}
    free_start = tuple(
        v.unknown for v in variables if v.role == "remainder" and v.unknown in evolving and not v.evolves
    )
    functionals = Functionals(model, lambda value: with_resolved_jumps(model, decomposition.rewrite(value)), fresh)
    conditions = [functionals.condition(each.left - each.right, each.place) for each in model.conditions]
    groups, built_in = TermBuilder(structure, decomposition, loss).groups(bool(free_start), fronts, conditions)
    centred = zero_means(structure)
    normalise = Normaliser(model)
    outputs = {name: centred(value) for name, value in model.outputs.items()}
    summed = {name: summed_out(model, value) for name, value in outputs.items()}
    # A basis that is isotropic in a pair of coordinates holds no marginal along one of them.
    ranges = [*summed.values(), *(op.over for op in find(Integral, *outputs.values()).values())]
    if any(len(set(structure.symmetry.isotropic) & set(over)) == 1 for over in ranges):
        structure = replace(structure, symmetry=replace(structure.symmetry, isotropic=()))
    return System(
        structure=structure,
        loss=loss,
        decomposition=decomposition,
        variables=variables,
        start={name: widened(model, value, fronts) for name, value in start.items()},
        fronts=fronts,
        departure=departure,
        free_start=free_start,
        groups=groups,
        built_in=built_in,
        outputs={
            name: with_unit(functionals.local(value, model.place("outputs")), summed[name])
            for name, value in outputs.items()
        },
        exact={name: with_unit(normalise(value), summed.get(name, ())) for name, value in model.exact.items()},
        functionals=functionals.found,
    )


def _fresh_names(taken: set[str]) -> Callable[[str], str]:
    """A function that gives `rho`, then `rho_`, `rho_2`, …, and never a name that is `taken`."""

    def fresh(label: str) -> str:
        numbered = (f"{label}_{count}" for count in itertools.count(2))
        name = next(each for each in itertools.chain([label, f"{label}_"], numbered) if each not in taken)
        taken.add(name)
        return name

    return fresh


def _settled_loss(structure: Structure, unsplit: bool) -> Loss:
    model = structure.model
    loss = model.loss
    lacking = [
        each for each in structure.balances if each.unknown.kinetic and each.unknown.symbol not in structure.collisions
    ]
    plain: Literal["l2", "weighted_l2"] = "l2" if model.velocity.measure.is_finite else "weighted_l2"
    if loss.type == "apnn" and lacking:
        cause = (
            f"the APNN loss needs a collision term with conserved moments and a known equilibrium, "
            f"and the equation of '{lacking[0].unknown.symbol.label}' has none"
        )
        raise refusal(model.place("loss", "type"), cause, f"use 'type: {plain}'")
    if loss.type is None:
        loss = replace(loss, type=plain if lacking or unsplit else "apnn")
    if loss.type != "weighted_l2":
        return loss
    return replace(loss, weight=_default_weight(structure) if loss.weight is None else Normaliser(model)(loss.weight))


def _default_weight(structure: Structure) -> Expr:
    """1 + α|v − ū|^β, in thermal speeds about the flow of the data. β = 4 is admissible in up to three dimensions."""
    model = structure.model
    scales = {v: structure.spreads[v].scale(model.bounds(v)) for v in model.velocity.components}
    variance = exact(max(scale.variance for scale in scales.values()), digits=1)
    peculiar = [v - exact(scale.center, digits=2) for v, scale in scales.items()]
    return 1 + WEIGHT_FACTOR * (squared_norm(peculiar) / variance) ** 2


def _variables(
    structure: Structure, decomposition: Decomposition, soft: bool
) -> tuple[tuple[Variable, ...], dict[str, Expr], float]:
    variables: list[Variable] = []
    start: dict[str, Expr] = {}
    departure = structure.exchange.departure
    for balance in structure.balances:
        unknown, evolves = balance.unknown, balance.evolves
        label = unknown.symbol.label
        # With soft constraints the initial data reach the network through the loss alone.
        given = unknown.symbol in structure.initial and not (soft and evolves)
        system = decomposition.systems.get(unknown.symbol)
        if system is None:
            positive = unknown.positive and not unknown.kinetic
            variables.append(Variable(label, "kinetic" if unknown.kinetic else "field", label, positive, evolves))
            start[label] = structure.initial[unknown.symbol] if given else _first_guess(structure, balance)
            continue
        split = system.split
        variables += [Variable(each.label, "field", label, bool(each.is_positive), evolves) for each in split.macro]
        variables += [Variable(each.label, "field", label, evolves=False) for each in system.multipliers]
        values = dict(zip(split.macro, split.reference, strict=True))
        values |= dict.fromkeys((*system.multipliers, split.remainder), S.Zero)
        if given:
            state, distance = initial_state(structure, split, balance.epsilon)
            values |= state
            departure = max(departure, distance)
        # An equilibrium that follows a field without initial data leaves the first remainder to the loss.
        is_known = not find(Unknown, values[split.remainder])
        values[split.remainder] = values[split.remainder] if is_known else S.Zero
        variables.append(Variable(split.remainder.label, "remainder", label, evolves=evolves and is_known))
        start |= {variable.label: value for variable, value in values.items()}
    return tuple(variables), start, departure


def _first_guess(structure: Structure, balance: Balance) -> Expr:
    """Where an unknown without built-in data starts: at 0, unless it is positive or its equation has no value there."""
    unknown, probe = balance.unknown.symbol, structure.probe
    if not balance.unknown.kinetic:
        return S(int(balance.unknown.positive))
    empty = probe.evaluator(lambda op: probe.generic(op) * (op.label != unknown.label))
    if np.isfinite(empty(balance.residual)).all():
        return S.Zero
    if unknown in structure.initial:
        return structure.initial[unknown]
    if unknown in structure.collisions:
        split = find_split(structure, unknown, lambda label: f"{label}_guess")
        guess = substitute(split.equilibrium, dict(zip(split.macro, split.reference, strict=True)))
        if not find(Unknown, guess):
            return guess
    cause = f"the equation has no value at {unknown.label} = 0, so it needs a starting guess"
    raise refusal(balance.place, cause, f"add, say, `initial: {{{unknown.label}: maxwellian(1, 0, 1)}}`")
