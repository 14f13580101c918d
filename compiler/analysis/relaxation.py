"""A relaxation ν (E − f) whose target E is written out in the moments that it conserves, whatever its shape.

    Maxwellian(ρ, u, T) exp(−I/T)/T,  with T from ∫ v² f and ∫ I f   →   E(∫ f, ∫ v f, ∫ (v² + 2 I) f)

That is enough for a micro-macro split, with the conserved moments themselves as the macroscopic fields.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import sympy
from sympy import S

from apnn.compiler.analysis.collision import Collision, Relaxation
from apnn.compiler.analysis.exchange import cancelling
from apnn.compiler.analysis.probe import TOLERANCE, Probe, relative_size
from apnn.compiler.analysis.scaling import Balance
from apnn.compiler.calculus import derivative_of, put_in
from apnn.compiler.decimals import exact
from apnn.compiler.graph import Constant, Expr, Integral, Node, Unknown, find, node, substitute
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import is_kinetic, is_static


def find_relaxation(probe: Probe, balance: Balance, initial: Mapping[Node, Expr]) -> Collision | None:
    unknown, generic = balance.unknown.symbol, probe.evaluator()
    frequency = derivative_of(balance.stiff, unknown)
    if unknown not in initial or frequency == 0 or is_kinetic(frequency):
        return None
    target = -balance.stiff.xreplace({unknown: S.Zero}) / frequency
    tests = {each: op.operand / unknown for each, op in find(Integral, target).items() if find(Unknown, each)}
    if S.One not in tests.values() or not all(map(is_static, tests.values())):
        return None
    moments = sorted(tests, key=lambda each: (sympy.count_ops(tests[each]), tests[each] != 1, str(tests[each])))
    rows = cancelling(probe, [(balance, tests[each]) for each in moments])
    invariants = [sympy.Add(*(share * tests[each] for share, each in zip(row, moments, strict=True))) for row in rows]
    if invariants[:1] != [1]:
        return None
    # The moment that leads an invariant stands for all of it. The target must not miss the others.
    amounts = tuple(node(Constant(f"moment_{index}")) for index in range(len(rows)))
    leading = {moments[row.index(1)]: amount for row, amount in zip(rows, amounts, strict=True)}
    relaxation = Relaxation(frequency, substitute(target, dict.fromkeys(moments, S.Zero) | leading), amounts, ())
    integrate = Normaliser(probe.model).integrate
    rebuilt = relaxation.equilibrium([integrate(each * unknown) for each in invariants])
    if not relative_size(generic(rebuilt - target), generic(target)) < 10 * TOLERANCE:
        return None
    means = [float(generic(integrate(each * initial[unknown])).mean()) for each in invariants]
    typical = tuple(exact(each, digits=2) if abs(each) > TOLERANCE * abs(means[0]) else S.Zero for each in means)
    shape = relaxation.equilibrium(typical)
    rate = float(np.mean(generic(put_in(frequency, {unknown: shape}))))
    if not (is_static(shape) and (generic(shape) >= 0).all() and rate > 0):
        return None
    return Collision(tuple(invariants), S.One, None, rate=rate, relaxation=replace(relaxation, typical=typical))
