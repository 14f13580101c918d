"""Inverts a linearized collision operator L in closed form, on the functions that streaming makes of an equilibrium.

L g = σ (g − ⟨g⟩),  source v ∂ₓρ   →   g = −v ∂ₓρ/σ
"""

from __future__ import annotations

from collections.abc import Callable

import sympy
from sympy import S

from apnn.compiler.analysis.probe import TOLERANCE, relative_size
from apnn.compiler.analysis.structure import Structure
from apnn.compiler.calculus import derivative_of, put_in
from apnn.compiler.derivation.split import Split
from apnn.compiler.gaussians import with_plain_gaussians
from apnn.compiler.graph import Axis, Boltzmann, Expr, axes, find
from apnn.compiler.normal_form import Normaliser
from apnn.compiler.separation import Terms, is_static, separate

LARGEST_SPAN = 16


def cancelling_moments(structure: Structure) -> Callable[[Expr], Expr | None]:
    """A rule for `Normaliser`: a fixed function with no elementary integral may still cancel, as an odd one does."""
    probe = structure.probe

    def known_moment(factor: Expr) -> Expr | None:
        fixed = is_static(factor) and not find(Boltzmann, factor)
        return S.Zero if fixed and probe.cancels(probe(factor), 1e-13) else None

    return known_moment


class Inverse:
    """`operator` is L applied to the remainder of `split`."""

    def __init__(self, structure: Structure, split: Split, operator: Expr, normalise: Normaliser) -> None:
        self.structure = structure
        self.split = split
        self.operator = operator
        self.normalise = normalise

    def solve(self, source: Expr) -> Expr | None:
        """The g with L g + `source` = 0 and no conserved moments, if it is elementary."""
        if find(Boltzmann, self.operator):
            return None
        found = self._in_span(source)
        return self._by_division(source) if found is None else found

    def _apply(self, function: Expr) -> Expr:
        return self.normalise(put_in(self.operator, {self.split.remainder: function}))

    def _terms(self, expr: Expr) -> Terms:
        return separate(with_plain_gaussians(expr), self.normalise.velocity)

    def _in_span(self, source: Expr) -> Expr | None:
        """Solve in the least space that holds the source's functions of velocity, and that L maps to itself."""
        given = self._terms(source)
        images: dict[Expr, Terms] = {}
        pending = list(given)
        while pending:
            if len(images) == LARGEST_SPAN:
                return None
            factor = pending.pop(0)
            images[factor] = self._terms(self._apply(factor))
            pending += [each for each in images[factor] if each not in images and each not in pending]
        amplitudes = {factor: sympy.Dummy() for factor in images}
        trial = sympy.Add(*(amplitude * factor for factor, amplitude in amplitudes.items()))
        conditions = [
            given.get(factor, S.Zero) + sum(amplitudes[each] * image.get(factor, 0) for each, image in images.items())
            for factor in images
        ]
        conditions += [
            sum(amplitude * self.normalise.integrate(invariant * factor) for factor, amplitude in amplitudes.items())
            for invariant in self.split.invariants
        ]
        for solution in sympy.linsolve(conditions, list(amplitudes.values())) if amplitudes else [()]:
            found = trial.xreplace(dict(zip(amplitudes.values(), solution, strict=True)))
            return None if found.has(sympy.Dummy) else found
        return None

    def _by_division(self, source: Expr) -> Expr | None:
        """Divide by the collision frequency, which is enough if the gain term annihilates the result."""
        frequency = derivative_of(self.operator, self.split.remainder)
        if frequency == 0 or not self.split.linear:
            return None
        found = -source / sympy.factor(frequency)
        evaluate = self.structure.probe.evaluator()
        differential = any(derivative_of(self.operator, self.split.remainder, v) != 0 for v in self.normalise.kinetic)
        if differential or Axis.PRIMED in axes(found):
            return None
        if relative_size(evaluate(self._apply(found) + source), evaluate(source)) > TOLERANCE:
            return None
        pairs = zip(self.split.invariants, self.split.profiles, strict=True)
        return found - sum(self.normalise.integrate(invariant * found) * profile for invariant, profile in pairs)
