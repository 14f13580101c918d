"""Least squares on the readings: the Gauss-Newton step, the standard errors, and whether to believe them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from apnn.runtime.training.check import Check

INDISTINCT = 2e-3  # a relative singular value of the scaled sensitivities that their own error could account for
SETTLED = 1e-3  # a step this small, relative to the parameter, is negligible however exact the readings are
LARGEST_SENSITIVITY_RESIDUAL = 0.1
CHANCE = 5.0  # standard deviations by which the misfit may exceed the noise


@dataclass(frozen=True)
class Fit:
    """`misfit` (readings,) is the solution less the readings, and `slopes` (readings, parameters) its derivatives by
    the parameters, each in units of its size. `residual` is the relative residual of the equations that gave them."""

    misfit: Tensor
    slopes: Tensor
    residual: float
    noise: float | None

    @property
    def freedom(self) -> int:
        return max(self.slopes.shape[0] - self.slopes.shape[1], 1)

    @property
    def scatter(self) -> float:
        """The noise that the misfit suggests."""
        return float(self.misfit.norm()) / math.sqrt(self.freedom)

    def _inverse(self) -> Tensor:
        lengths = self.slopes.norm(dim=0).clamp(min=1e-300)
        inverse: Tensor = torch.linalg.pinv(self.slopes / lengths, rtol=INDISTINCT) / lengths[:, None]
        return inverse

    def step(self) -> Tensor:
        return -self._inverse() @ self.misfit

    def errors(self) -> Tensor:
        """Standard errors. That of a parameter which others can stand in for is infinite."""
        inverse = self._inverse()
        determined = (inverse @ self.slopes).diagonal() > 0.99
        return torch.where(determined, (self.noise or self.scatter) * inverse.norm(dim=1), math.inf)

    def settled(self, share: float) -> bool:
        """Whether the next step would be within this `share` of each standard error."""
        return bool((self.step().abs() <= (share * self.errors()).clamp(min=SETTLED)).all())


def judged(check: Check, fit: Fit | None, names: list[str]) -> Check:
    """The `check` of the solution, extended to the fit. There is none if the budget ended before the first step."""
    longer = "Train for longer (--time or --steps)"
    if fit is None:
        return Check(False, f"Do not trust this run: the parameters were not fitted at all. {longer}.", check.figures)
    check = replace(check, figures=check.figures | {"misfit": fit.scatter, "sensitivity_residual": fit.residual})
    loose = [name for name, error in zip(names, fit.errors(), strict=True) if not error.isfinite()]
    if not check.trusted:
        return check
    if loose:
        cause = f"the readings do not determine {' and '.join(loose)}. Give one of them a value, or add other readings"
    elif not fit.settled(1.0) or not fit.residual <= LARGEST_SENSITIVITY_RESIDUAL:
        cause = f"the parameters have not settled. {longer}, or start from better guesses"
    elif fit.noise is not None and fit.scatter > fit.noise * (1 + CHANCE / math.sqrt(2 * fit.freedom)):
        cause = (
            f"the best fit misses the readings by {fit.scatter:.2g}, and their noise is {fit.noise:.2g}. "
            "Check the equation and the noise, or try other guesses"
        )
    else:
        return replace(check, verdict=f"{check.verdict} The inferred parameters have settled.")
    return Check(False, f"Do not trust this run: {cause}.", check.figures)
