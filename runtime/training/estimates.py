"""Least squares on the readings: the Gauss-Newton step, the standard errors, and whether to believe them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from apnn.runtime.trust import LONGER, Check

INDISTINCT = 2e-3  # a relative singular value of the scaled sensitivities that their own error could account for
SETTLED = 1e-3  # a step this small, relative to the parameter, is negligible however exact the readings are
LARGEST_SENSITIVITY_RESIDUAL = 0.1
CHANCE = 5.0  # standard deviations by which the misfit may exceed the noise


@dataclass(frozen=True)
class Fit:
    """`misfit` (readings,) is the solution less the readings, and `slopes` (readings, parameters) its derivatives by
    the parameters, each in units of its size. `residual` is the relative residual of the equations that gave them.

    The fit minimises |misfit|² + |penalties × place|², with `place` the parameters in those units.
    """

    misfit: Tensor
    slopes: Tensor
    residual: float
    noise: float | None
    penalties: Tensor
    place: Tensor

    @property
    def freedom(self) -> float:
        """The number of readings, less the share of each parameter that they and not the penalties determine."""
        return max(len(self.misfit) - float((self._inverse[:, : len(self.misfit)] @ self.slopes).trace()), 1.0)

    @property
    def scatter(self) -> float:
        """The noise that the misfit suggests."""
        return float(self.misfit.norm()) / math.sqrt(self.freedom)

    @property
    def cost(self) -> float:
        return float(self._deviations.norm())

    @property
    def _deviations(self) -> Tensor:
        return torch.cat([self.misfit, self.penalties * self.place])

    @property
    def _jacobian(self) -> Tensor:
        return torch.cat([self.slopes, self.penalties.diag()])

    @cached_property
    def _inverse(self) -> Tensor:
        lengths = self._jacobian.norm(dim=0).clamp(min=1e-300)
        inverse: Tensor = torch.linalg.pinv(self._jacobian / lengths, rtol=INDISTINCT) / lengths[:, None]
        return inverse

    def step(self) -> Tensor:
        return -self._inverse @ self._deviations

    def errors(self, gradients: Tensor) -> Tensor:
        """Standard errors of quantities with these `gradients` (quantities, parameters).

        It is infinite for one that depends on a parameter which others can stand in for.
        """
        loose = ((self._inverse @ self._jacobian).diagonal() <= 0.99) & (self.penalties == 0)
        spread = (self.noise or self.scatter) * (gradients @ self._inverse).norm(dim=1)
        return torch.where((gradients[:, loose] != 0).any(dim=1), math.inf, spread)

    @property
    def parameter_errors(self) -> Tensor:
        return self.errors(torch.ones_like(self.place).diag())

    def settled(self, share: float) -> bool:
        """Whether the next step would be within this `share` of each standard error."""
        return bool((self.step().abs() <= (share * self.parameter_errors).clamp(min=SETTLED)).all())


def judged(check: Check, fit: Fit | None, names: list[str], uncertainty: Mapping[str, float]) -> Check:
    """The `check` of the solution, extended to the fit. There is none if the budget ended before the first step.

    `uncertainty` is what the noise of the readings adds to the relative error of some outputs.
    """
    if fit is None:
        return replace(check, fault=f"the parameters were not fitted at all. {LONGER}")
    figures = check.figures | {"misfit": fit.scatter, "sensitivity_residual": fit.residual}
    check = replace(check.widened(uncertainty), figures=figures, fault=check.fault or _fault(fit, names))
    settled = "The inferred parameters have settled; their noise counts in the estimates of what was read or inferred."
    return replace(check, notes=(*check.notes, settled)) if check.trusted else check


def _fault(fit: Fit, names: list[str]) -> str | None:
    loose = dict.fromkeys(name for name, error in zip(names, fit.parameter_errors, strict=True) if not error.isfinite())
    if loose:
        return f"the readings do not determine {' and '.join(loose)}. Give one of them a value, or add other readings"
    if not fit.settled(1.0) or not fit.residual <= LARGEST_SENSITIVITY_RESIDUAL:
        return f"the parameters have not settled. {LONGER}, or start from better guesses"
    if fit.noise is not None and fit.scatter > fit.noise * (1 + CHANCE / math.sqrt(2 * fit.freedom)):
        return (
            f"the best fit misses the readings by {fit.scatter:.2g}, and their noise is {fit.noise:.2g}. "
            f"Check the equation and the noise, or try other guesses{' or more `modes`' * bool(fit.penalties.any())}"
        )
    return None
