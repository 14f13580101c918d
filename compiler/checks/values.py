"""Coefficients, data and collision rates, tried over the whole domain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import sympy
from sympy import S

from apnn.compiler.analysis.probe import relative_size
from apnn.compiler.analysis.scaling import Balance
from apnn.compiler.analysis.structure import Structure, moments_vanish
from apnn.compiler.calculus import derivative_of, put_in
from apnn.compiler.checks.scan import FAR, Extreme, Scan, describe
from apnn.compiler.checks.statements import Statement
from apnn.compiler.errors import Diagnostic, Place
from apnn.compiler.graph import (
    CACHE_SIZE,
    COS_THETA,
    RELATIVE_SPEED,
    Boltzmann,
    Derivative,
    Expr,
    Gaussian,
    Integral,
    Named,
    Node,
    Primed,
    Trace,
    Unknown,
    coordinates,
    descendants,
    find,
    leaves,
    operands,
)
from apnn.compiler.model import Model

ROUNDING = 1e-9
LINES = 16
NOTICEABLE_JUMP = 1e-4
LARGEST_JUMP = 1e-2  # of initial data that the network starts from
_OPAQUE = (Unknown, Integral, Boltzmann, Trace, Derivative, Primed)
_STAIRS = (sympy.floor, sympy.ceiling, sympy.Mod)
JUMPS = (sympy.Piecewise, sympy.sign, *_STAIRS)


def is_explicit(expr: Expr) -> bool:
    """Whether `expr` can be evaluated point by point, without solving or integrating anything."""
    return not any(isinstance(each.op, _OPAQUE) for each in descendants(expr))


def holds(expr: Expr, *functions: type) -> bool:
    """Whether one of SymPy's `functions` stands in `expr`, or in a definition that it uses."""
    return any(each.has(*functions) for each in (expr, *(op.operand for op in find(Named, expr).values())))


@lru_cache(maxsize=CACHE_SIZE)
def explicit_parts(expr: Expr) -> tuple[Expr, ...]:
    """The largest explicit parts of `expr`, but for those in a branch that need not hold everywhere."""
    if is_explicit(expr):
        return (expr,)
    if isinstance(expr, sympy.Piecewise):
        return ()
    parts = list(expr.args)
    if isinstance(expr, Node):  # a Boltzmann kernel has checks of its own
        parts = [expr.op.operand] if isinstance(expr.op, Boltzmann) else list(operands(expr.op))
    elif (expr.is_Add or expr.is_Mul) and (together := list(filter(is_explicit, parts))):
        parts = [expr.func(*together), *(part for part in parts if part not in together)]
    return tuple(dict.fromkeys(each for part in parts for each in explicit_parts(part)))


def of_statements(model: Model, stated: Sequence[Statement]) -> Iterator[Diagnostic]:
    for statement in stated:
        parts = explicit_parts(statement.expr)
        scan = Scan(model, fixed=statement.fixed, inside=True)
        point = next((found for part in parts if (found := _singularity(scan, part)) is not None), None)
        if point is not None and (coldest := _coldest(scan, statement.expr)):
            yield too_cold(statement.place, coldest)
        elif point is not None:
            subject = "a coefficient of this equation" if statement.role == "equation" else "this"
            fix = "look for a division by zero, or log or sqrt of a negative number; `where` can guard it"
            yield Diagnostic(statement.place, f"{subject} has no finite value{describe(point)}", fix)
        elif statement.role in ("initial", "equation"):
            yield from _periodicity(scan, statement, parts)


def too_cold(place: Place, coldest: Extreme) -> Diagnostic:
    cause = f"a temperature must be positive, and this one is {coldest.value:.3g}{coldest.where}"
    return Diagnostic(place, cause, "keep it above zero over the whole domain")


def _coldest(scan: Scan, expr: Expr) -> Extreme | None:
    """Where a Maxwellian in `expr` has no positive temperature."""
    extremes = (scan.lowest(op.temperature) for op in find(Gaussian, expr).values() if is_explicit(op.temperature))
    return next((each for each in extremes if each.value <= 0), None)


def _singularity(scan: Scan, part: Expr) -> dict[str, float] | None:
    point = scan.undefined(part)
    for base in _denominators(part) if point is None else ():
        extreme = scan.lowest(base)
        if extreme.value < 0 < extreme.largest:
            return dict(scan.lowest(base**2).point)
    return point


@lru_cache(maxsize=CACHE_SIZE)
def _denominators(expr: Expr) -> tuple[Expr, ...]:
    """The continuous functions that `expr` divides by wherever it is evaluated."""
    if isinstance(expr, Node):
        return _denominators(expr.op.operand) if isinstance(expr.op, Named) else ()
    divides = expr.is_Pow and expr.exp.is_negative and not expr.base.is_positive and not holds(expr.base, *JUMPS)
    inner = () if isinstance(expr, sympy.Piecewise) else (base for part in expr.args for base in _denominators(part))
    return tuple(dict.fromkeys([*([expr.base] if divides else []), *inner]))


def _periodicity(scan: Scan, statement: Statement, parts: Sequence[Expr]) -> Iterator[Diagnostic]:
    model = scan.model
    for along in dict.fromkeys(each.coordinate for each in model.boundary if each.kind == "periodic"):
        jump = max((_jump(scan, part, along) for part in parts if along in coordinates(part)), default=0.0)
        if jump <= NOTICEABLE_JUMP:
            continue
        subject = "these data differ" if statement.role == "initial" else "a coefficient of this equation differs"
        cause = f"`{along.label}` is periodic, but {subject} between its two ends, by {jump:.2g} of the largest value"
        built_in = statement.role == "initial" and model.time is not None and model.loss.constraints == "auto"
        if built_in and jump > LARGEST_JUMP:
            fix = f"make them periodic in `{along.label}`; if the jump is meant, write `constraints: soft` under `loss`"
            yield Diagnostic(statement.place, cause, fix)
        else:
            yield Diagnostic(statement.place, cause, "check the wave numbers against the domain's length", "warning")


def _jump(scan: Scan, part: Expr, along: Node) -> float:
    free = scan.free(part)
    units = scan.units(free)
    lower, upper = (scan.values(part, free, np.where([c == along for c in free], end, units)) for end in (0, 1))
    return relative_size(upper - lower, scan.values(part, free, units))


def jumps(scan: Scan, part: Expr, along: Node, kinds: tuple[type, ...] = _STAIRS) -> bool:
    """Whether one of these `kinds` makes `part` jump along a coordinate: its steps do not shrink on a finer line."""
    if along not in coordinates(part) or not holds(part, *kinds):
        return False
    free = scan.free(part)
    starts = scan.units(free)[:LINES, None]

    def largest_step(count: int) -> float:
        lines = np.where([c == along for c in free], np.linspace(0, 1, count)[:, None], starts)
        values = scan.values(part, free, lines.reshape(-1, len(free))).reshape(LINES, count)
        return relative_size(np.diff(values), values)

    return largest_step(2048) > max(0.75 * largest_step(512), LARGEST_JUMP)


def of_structure(structure: Structure) -> Iterator[Diagnostic]:
    for balance in structure.balances:
        yield from _initial_sign(structure, balance)
        if balance.unknown.symbol in structure.collisions:
            yield from _collision_rate(structure.model, balance)
            yield from _fast_sound(structure, balance)


def _initial_sign(structure: Structure, balance: Balance) -> Iterator[Diagnostic]:
    unknown = balance.unknown
    data = structure.initial.get(unknown.symbol)
    matters = unknown.positive or (unknown.kinetic and not structure.linear)
    if data is None or not matters or not is_explicit(data):
        return
    extreme = Scan(structure.model).lowest(data)
    place = structure.model.place("initial", unknown.symbol.label)
    if unknown.positive and not unknown.kinetic and extreme.value <= 0:
        cause = f"`{unknown.symbol.label}` is declared positive, but this is {extreme.value:.3g}{extreme.where}"
        yield Diagnostic(place, cause, "raise the data above zero, or drop `positive`")
    elif extreme.value < -NOTICEABLE_JUMP * abs(extreme.largest):
        cause = f"these data fall to {extreme.value:.3g}{extreme.where}, but a distribution is never negative"
        yield Diagnostic(place, cause, "lower the amplitude of the perturbation", "warning")


def _collision_rate(model: Model, balance: Balance) -> Iterator[Diagnostic]:
    unknown, stiff = balance.unknown.symbol, balance.stiff
    kernels = {leaf: op.kernel for leaf, op in find(Boltzmann, stiff).items() if leaf in leaves(stiff)}
    diffusions = [-derivative_of(stiff, unknown, v, v) for v in model.velocity.components]
    if kernels:
        rates = [-sympy.Add(*(stiff.diff(leaf) * kernel for leaf, kernel in kernels.items()))]
    else:
        rates = [each for each in diffusions if each != 0] or [derivative_of(stiff, unknown)]
    scan = Scan(model, FAR, {RELATIVE_SPEED: 1.0, COS_THETA: 0.3})
    for rate in dict.fromkeys(rates):
        # Of a rate such as σ(x) ρ only σ is known, and the fault is that it changes sign.
        factors = sympy.Mul.make_args(sympy.factor_terms(rate))
        extreme = scan.lowest(sympy.Mul(*filter(is_explicit, factors)))
        tolerance = NOTICEABLE_JUMP if kernels else ROUNDING
        if extreme.value < -tolerance * min(extreme.size, 1.0) and (is_explicit(rate) or extreme.largest > 0):
            cause = f"the collision rate is negative{extreme.where}, where the solution would grow without bound"
            yield Diagnostic(balance.place, cause, positivity_advice(model, rate))


def positivity_advice(model: Model, expr: Expr) -> str:
    for variable in model.random_variables:
        if variable.symbol in coordinates(expr) and variable.distribution in ("normal", "gamma"):
            name = variable.symbol.label
            return f"the {variable.distribution} variable `{name}` is unbounded: use exp({name}), or a bounded one"
    return "keep it at or above zero over the whole domain, and the ranges of parameters and random variables"


def _fast_sound(structure: Structure, balance: Balance) -> Iterator[Diagnostic]:
    unknown = balance.unknown.symbol
    if balance.middle == S.Zero or not balance.evolves or unknown not in structure.initial:
        return
    collision = structure.collisions[unknown]
    if len(collision.polynomials) <= 1:
        return
    if not moments_vanish(structure, collision, put_in(balance.middle, structure.initial)):
        cause = (
            "in the diffusive scaling these data break ∇·u = 0 or the Boussinesq relation (uniform pressure), "
            "so the solution oscillates at frequency 1/ε, which is hard to train for a small ε"
        )
        fix = "start from a divergence-free velocity and a uniform pressure, or use the acoustic scaling"
        yield Diagnostic(structure.model.place("initial", unknown.label), cause, fix, "warning")
