"""What the compiler found, in a few plain lines."""

from __future__ import annotations

import re
from collections.abc import Iterator

import sympy

from apnn.compiler.calculus import derivative_of
from apnn.compiler.checks.sizes import chaos_size
from apnn.compiler.derivation.system import System
from apnn.compiler.documents.asymptotics import kinetic_equations
from apnn.compiler.documents.fluid import limit_name
from apnn.compiler.documents.formulas import Formulas
from apnn.compiler.graph import Boltzmann, Expr, Gaussian, Node, find, leaves, squared_norm
from apnn.compiler.language.report import counted
from apnn.compiler.settings import Settings

MOST_TERMS_NAMED = 8


def plain(expr: Expr) -> str:
    """An expression in coordinates and unknowns, in the spec's own syntax."""
    return str(expr.xreplace({leaf: sympy.Symbol(_name(leaf)) for leaf in leaves(expr)})).replace("**", "^")


def _name(leaf: Node) -> str:
    if not isinstance(op := leaf.op, Gaussian):
        return leaf.label
    mean = (
        "0" if not any(op.mean) else plain(op.mean[0]) if len(op.mean) == 1 else f"[{', '.join(map(plain, op.mean))}]"
    )
    return f"maxwellian(1, {mean}, {plain(op.temperature)})"


def summary(system: System, settings: Settings) -> str:
    model = system.structure.model
    rows = [("problem", _problem(system)), *_collisions(system), *_asymptotics(system), *numerics(system, settings)]
    title = re.sub(r"\s+", " ", "".join(letter if letter.isprintable() else " " for letter in model.name))
    return "\n".join([title, *(f"  {label:<12} {words}" for label, words in rows)])


def _problem(system: System) -> str:
    structure = system.structure
    model = structure.model
    kind = f"{'linear' if structure.linear else 'nonlinear'}, {'time-dependent' if model.time else 'steady'}"
    unknowns = ", ".join(each.symbol.label + " (field)" * (not each.kinetic) for each in model.unknowns)
    ranges = [name for name, each in model.parameters.items() if each.kind == "range"]
    family = f", over a range of {', '.join(ranges)}" * bool(ranges)
    family += f", inferring {', '.join(model.inferred)}" * bool(model.inferred)
    return f"{kind}, {len(model.space)}D{len(model.velocity.components)}V, for {unknowns}{family}"


def _collisions(system: System) -> Iterator[tuple[str, str]]:
    structure = system.structure
    velocity = structure.model.velocity.components
    for balance in (each for each in structure.balances if each.unknown.kinetic):
        unknown = balance.unknown.symbol
        if (laws := structure.exchange.laws) and balance in structure.exchange.balances:
            shared = f"exchange between {unknown.label} and other unknowns, with {len(laws)} shared conservation laws"
            alone = f"on {unknown.label}, with no known equilibrium and {len(laws)} conservation laws"
            yield "collisions", shared if len(structure.exchange.balances) > 1 else alone
            continue
        if (collision := structure.collisions.get(unknown)) is None:
            yield "collisions", f"none with conserved moments and a known equilibrium act on {unknown.label}"
            continue
        diffuses = any(derivative_of(balance.stiff, unknown, v, v) != 0 for v in velocity)
        kind = "diffusion in velocity" if diffuses else "relaxation or scattering"
        kind = "linearized Boltzmann operator" if find(Boltzmann, balance.stiff) else kind
        yield (
            "collisions",
            f"{kind} on {unknown.label}, at a typical rate of {collision.rate:.3g}"
            + (f"/{plain(balance.stiffness)}" * (balance.stiffness != 1)),
        )
        squared = plain(squared_norm(velocity)) if len(velocity) > 1 else "|v|^2"
        polynomials = ", ".join(map(plain, collision.polynomials)).replace(squared, "|v|^2")
        yield "invariants", polynomials + ", times a Gaussian" * (collision.weight != 1)
        if (derived := system.micro_macro.get(unknown)) is not None:
            split = derived.split
            fields = ", ".join(each.label for each in split.macro)
            shape = "constant in velocity" if collision.profile == 1 else "fixed functions of velocity"
            yield "equilibrium", f"{shape}, with coefficients {fields}" if split.linear else plain(split.equilibrium)


def _asymptotics(system: System) -> Iterator[tuple[str, str]]:
    structure = system.structure
    knudsen = structure.model.knudsen
    if structure.regime is not None and knudsen is not None:
        diffusive = any(each.equation.middle != 0 for each in system.micro_macro.values())
        yield "regime", f"{'diffusive' if diffusive else structure.regime.replace('_', '-')}, in {knudsen.label}"
    if name := limit_name(system, kinetic_equations(system, Formulas(structure.model))):
        yield "limit", name
    names = [term.name for group in system.groups for term in group.terms]
    more = f" and {len(names) - MOST_TERMS_NAMED} more" * (len(names) > MOST_TERMS_NAMED)
    yield "loss", f"{system.loss.type} in {system.loss.norm}: {', '.join(names[:MOST_TERMS_NAMED])}{more}"


def numerics(system: System, settings: Settings) -> Iterator[tuple[str, str]]:
    model, discretization, network = system.structure.model, settings.discretization, settings.network
    axes = ", ".join(f"{name} {axis.basis.replace('_', '-')} {axis.size}" for name, axis in discretization.axes.items())
    even = f"; even in {', '.join(discretization.even)}" * bool(discretization.even)
    isotropic = f"; isotropic in {', '.join(discretization.isotropic)}" * bool(discretization.isotropic)
    yield (
        "velocity",
        f"{discretization.size} functions on {discretization.nodes} nodes ({axes}{even}{isotropic})",
    )
    if model.uncertainty is not None:
        polynomials, nodes = chaos_size(model, discretization)
        basis = f", {counted(polynomials, 'polynomial')} on {nodes} nodes" * (model.uncertainty.method != "sampling")
        yield "uncertainty", f"{counted(len(model.random_variables), 'variable')} by {model.uncertainty.method}{basis}"
    shape = f"{counted(network.depth, 'layer')} of {network.width}, {network.features} features"
    yield "network", f"{network.type}, {network.ansatz}, {shape}"
