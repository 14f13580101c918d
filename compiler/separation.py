"""Separation of variables: an expression as a sum of (function of velocity) × (coefficient free of velocity).

    σ(x) (ρ − f) + v ∂ₓf   →   {1: σ ρ,  f: −σ,  v ∂ₓf: 1}

This is what lets integrals be done by hand and linear velocity algebra fold into matrices. A product of
exponentials that is a Maxwellian comes out as a `Gaussian` node, however the user spelled it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce

import sympy
from sympy import S

from apnn.compiler.gaussians import log_density, with_plain_gaussians
from apnn.compiler.graph import (
    CACHE_SIZE,
    Axis,
    Expr,
    Gaussian,
    Node,
    Unknown,
    axes,
    find,
    inline,
    leaves,
    maxwellian,
    squared_norm,
)

KINETIC = frozenset({Axis.VELOCITY, Axis.INTERNAL, Axis.PRIMED})
POINTWISE = frozenset({Axis.TIME, Axis.SPACE, Axis.RANDOM, Axis.PARAMETER})
HIGHEST_EXPANDED_POWER = 8
MOST_TERMS = 600  # past this a product is left whole, and is evaluated at the velocity nodes
_PARTIAL = (sympy.log, sympy.asin, sympy.acos, sympy.acosh, sympy.atanh, sympy.gamma)  # not finite on all the line

Terms = dict[Expr, Expr]  # factor → coefficient


def is_kinetic(expr: Expr) -> bool:
    return bool(axes(expr) & KINETIC)


def is_static(expr: Expr) -> bool:
    """Whether `expr` is known once and for all: the same at every point, whatever the solution."""
    return not axes(expr) & POINTWISE and not find(Unknown, expr)


def split_number(expr: Expr) -> tuple[Expr, Expr]:
    """`expr` as a number, such as √2/π, times the rest."""
    return split_product(expr, lambda part: part.is_number)


def split_product(product: Expr, test: Callable[[Expr], object]) -> tuple[Expr, Expr]:
    """The factors of `product` that pass `test`, and the others."""
    passed, others = sympy.sift(sympy.Mul.make_args(product), lambda part: bool(test(part)), binary=True)
    return sympy.Mul(*passed), sympy.Mul(*others)


def collect(pairs: Iterable[tuple[Expr, Expr]]) -> Terms:
    """Add up the coefficients of equal factors."""
    parts: dict[Expr, list[Expr]] = defaultdict(list)
    for factor, coefficient in pairs:
        number, factor = split_number(factor)
        parts[factor].append(number * coefficient)
    sums = {factor: sympy.Add(*coefficients) for factor, coefficients in parts.items()}
    return {factor: coefficient for factor, coefficient in sums.items() if coefficient != 0}


def join(terms: Terms) -> Expr:
    return sympy.Add(*(coefficient * factor for factor, coefficient in terms.items()))


def expand_over(expr: Expr, varies: Callable[[Expr], bool]) -> Terms:
    """Multiply out just the sums that `varies` holds for; the coefficients are the parts where it does not."""

    def expand(part: Expr) -> Terms:
        if not varies(part):
            return collect([(S.One, part)])
        if part.is_Add:
            return collect(pair for term in part.args for pair in expand(term).items())
        if part.is_Mul:
            return reduce(_multiply, map(expand, part.args))
        if part.is_Pow and not varies(part.exp):
            return _power(part, expand(part.base), varies)
        if isinstance(part, sympy.Piecewise) and len(part.args) == 2 and part.args[1].cond is S.true:
            (chosen, condition), (otherwise, _) = part.args
            if {chosen, otherwise} != {S.Zero, S.One} and _is_finite(chosen) and _is_finite(otherwise):
                inside = sympy.Piecewise((1, condition), (0, True))
                outside = sympy.Piecewise((0, condition), (1, True))
                return expand(inside * chosen + outside * otherwise)
        return {part: S.One}

    return expand(expr)


def _is_finite(branch: Expr) -> bool:
    """Whether a branch can be evaluated where its condition fails, to be multiplied by zero there."""
    branch = branch.xreplace({leaf: inline(leaf) for leaf in leaves(branch) if not find(Unknown, leaf)})
    roots = (power for power in branch.atoms(sympy.Pow) if not (power.exp.is_Integer and power.exp > 0))
    return not branch.has(*_PARTIAL) and all(power.base.is_positive for power in roots)


def _multiply(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > MOST_TERMS:
        return {join(left) * join(right): S.One}
    return collect((a * b, p * q) for a, p in left.items() for b, q in right.items())


def _power(power: Expr, base: Terms, varies: Callable[[Expr], bool]) -> Terms:
    exponent = power.exp
    if len(base) == 1:
        ((factor, coefficient),) = base.items()
        if exponent.is_Integer:
            return {factor**exponent: coefficient**exponent}
        logarithms = [_logarithm(part) for part in sympy.Mul.make_args(factor)]
        if None not in logarithms:
            argument = expand_over(exponent * sympy.Add(*logarithms), varies)
            constant = _exponential(argument.pop(S.One, S.Zero))
            return {sympy.exp(join(argument)): constant * coefficient**exponent}
        if coefficient.is_positive:
            return {factor**exponent: coefficient**exponent}
    elif exponent.is_Integer and 1 < exponent <= HIGHEST_EXPANDED_POWER:
        return reduce(_multiply, [base] * int(exponent))
    return {power: S.One}


def _logarithm(part: Expr) -> Expr | None:
    """The logarithm of an exponential, of a plain Gaussian or of a power of one."""
    if isinstance(part, sympy.exp):
        return part.exp
    base, exponent = part.as_base_exp()
    if isinstance(base, Node) and isinstance(op := base.op, Gaussian) and op.is_plain:
        return log_density(op, exponent)
    return None


def written_out(expr: Expr) -> Expr:
    """`expr` with each `Gaussian` that stands in it as an exponential, times a polynomial if it is differentiated."""
    plain = with_plain_gaussians(expr)
    gaussians = (leaf for leaf in leaves(plain) if isinstance(leaf.op, Gaussian))
    return plain.xreplace({leaf: sympy.exp(_logarithm(leaf)) for leaf in gaussians})


@lru_cache(maxsize=CACHE_SIZE)
def _separate(expr: Expr, velocity: tuple[Node, ...]) -> tuple[tuple[Expr, Expr], ...]:
    pairs = []
    for factor, coefficient in expand_over(expr, is_kinetic).items():
        gaussians = [leaf.op for leaf in leaves(factor) if isinstance(leaf.op, Gaussian)]
        if len(gaussians) > 1 and not all(each.is_plain for each in gaussians):  # so that ∂M/M cancels
            pairs += [(part, share * coefficient) for part, share in _separate(with_plain_gaussians(factor), velocity)]
        else:
            merged, constant = _merge_exponentials(factor, velocity)
            pairs.append((merged, constant * coefficient))
    return tuple(collect(pairs).items())


def separate(expr: Expr, velocity: tuple[Node, ...]) -> Terms:
    """`expr` by its functions of velocity. Each holds at most one exponential of velocity or one `Gaussian`."""
    return dict(_separate(expr, velocity))


@lru_cache(maxsize=CACHE_SIZE)
def _merge_exponentials(factor: Expr, velocity: tuple[Node, ...]) -> tuple[Expr, Expr]:
    """`factor` with its exponentials made one, and the constant that this sets free."""
    parts = sympy.Mul.make_args(factor)
    logarithms = {part: _logarithm(part) if axes(part) & KINETIC != {Axis.INTERNAL} else None for part in parts}
    exponentials = [part for part, logarithm in logarithms.items() if logarithm is not None]
    if not exponentials:
        return factor, S.One
    if len(exponentials) == 1 and isinstance(exponentials[0], Node) and not is_static(exponentials[0]):
        return factor, S.One
    rest = sympy.Mul(*(part for part, logarithm in logarithms.items() if logarithm is None))
    argument = expand_over(sympy.Add(*(logarithms[part] for part in exponentials)), is_kinetic)
    constant = argument.pop(S.One, S.Zero)
    internal = [term for term in argument if axes(term) & KINETIC == {Axis.INTERNAL}]
    rest *= sympy.exp(join({term: argument.pop(term) for term in internal}))
    shape = _isotropic_shape(argument, velocity)
    # Divided by a Maxwellian that varies, the product may grow with the speed, and has no temperature.
    divided = any(part.is_Pow and part.exp.is_negative and not is_static(part) for part in exponentials)
    if shape is None or divided or is_static(join(argument)):
        return rest * sympy.exp(join(argument)), _exponential(constant)
    mean, temperature = shape
    peak = sympy.expand(constant + squared_norm(mean) / (2 * temperature), log=False)
    mass = (2 * sympy.pi * temperature) ** sympy.Rational(len(velocity), 2)
    return rest * maxwellian(S.One, mean, temperature, velocity), _exponential(peak) * mass


def _exponential(argument: Expr) -> Expr:
    return sympy.Mul(*map(sympy.exp, sympy.Add.make_args(argument)))


def _axis_shapes(argument: Terms, velocity: tuple[Node, ...]) -> list[tuple[Expr, Expr]] | None:
    """Mean and variance along each axis if `argument` is Σ −(vⱼ − uⱼ)²/2Tⱼ plus a constant."""
    if set(argument) - {S.One, *velocity} != {v**2 for v in velocity}:
        return None
    variances = [-1 / (2 * argument[v**2]) for v in velocity]
    if any(each.is_negative for each in variances):
        return None
    return [(argument.get(v, S.Zero) * variance, variance) for v, variance in zip(velocity, variances, strict=True)]


def _isotropic_shape(argument: Terms, velocity: tuple[Node, ...]) -> tuple[tuple[Expr, ...], Expr] | None:
    shapes = _axis_shapes(argument, velocity)
    if shapes is None or len({variance for _, variance in shapes}) > 1 or not _is_temperature(shapes[0][1]):
        return None
    return tuple(mean for mean, _ in shapes), shapes[0][1]


def _is_temperature(variance: Expr) -> bool:
    """Not if it has a minus sign, nor if it divides by what is apt to vanish, as that of exp(−t v²) does."""
    given = (part for part in sympy.Mul.make_args(variance) if not find(Unknown, part) and not is_static(part))
    powers = (factor.as_base_exp() for part in given for factor in sympy.Mul.make_args(inline(part)))
    singular = any(exponent.is_negative and not (base.is_Add or base.is_positive) for base, exponent in powers)
    return not singular and not variance.could_extract_minus_sign()


def without(factor: Expr, part: Expr) -> Expr:
    """`factor` less one of its own factors. SymPy's division would not cancel exp(a + b)."""
    return sympy.Mul(*(each for each in sympy.Mul.make_args(factor) if each != part))


def envelope(factor: Expr, velocity: tuple[Node, ...]) -> tuple[Expr, list[tuple[Expr, Expr]]] | None:
    """The Gaussian part of a separated factor, with its mean and variance along each axis."""
    for part in sympy.Mul.make_args(factor):
        if isinstance(part, Node) and isinstance(part.op, Gaussian):
            return part, [(mean, part.op.temperature) for mean in part.op.mean]
        if isinstance(part, sympy.exp) and (shapes := _axis_shapes(expand_over(part.exp, is_kinetic), velocity)):
            return part, shapes
    return None
